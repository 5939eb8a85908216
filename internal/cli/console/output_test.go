package console

import "testing"

func TestTextStaysText(t *testing.T) {
	for in, want := range map[string]string{
		"größe 'a' \"b\"":  "größe 'a' \"b\"",
		"\x1b[2Jcleared":   `\x1b[2Jcleared`,
		"one\ntwo\tthree":  "one two three",
		"over\rwritten":    `over\rwritten`,
		"turned\u202eover": `turned\u202eover`,
	} {
		if got := Text(in); got != want {
			t.Errorf("Text(%q) = %q, want %q", in, got, want)
		}
	}
}
