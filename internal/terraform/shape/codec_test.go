package shape

import (
	"testing"
	"unicode/utf8"
)

func FuzzAValueMeansTheSameAfterItsWayToTheServerAndBack(f *testing.F) {
	for _, seed := range []string{"0", "-1", "0644", "0o644", "25%", "1000m", "1.5Gi", "1e3", "1e999999999", "1e-999999999", "9223372036854775808", "é"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if text == "" || !utf8.ValidString(text) {
			t.Skip("Terraform's strings are UTF-8, and an empty one is not sent")
		}
		for _, c := range []codec{decimal, octal, intOrString, quantity, plainBytes} {
			n := &Node{codec: c}
			if sent, err := n.encode(text); err == nil && !n.sameScalar(text, n.decode(sent)) {
				t.Errorf("codec %d sends %q as %v, and reads that as %q", c, text, sent, n.decode(sent))
			}
		}
	})
}
