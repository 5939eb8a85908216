package manifest

import (
	"strings"
	"testing"
)

func TestOnlyAFloodOfValuesIsRefusedUnparsed(t *testing.T) {
	many := func(text string) string { return strings.Repeat(text, maxTokens+1) }
	for name, tc := range map[string]struct {
		text string
		want bool
	}{
		"a flow list":         {"a: it's # \"\nb: |\n  '\nx: &x [" + many("a,") + "]", true},
		"empty items":         {"x:\n" + many("-\n"), true},
		"JSON":                {`{"a\"":[` + many("1,") + "1]}", true},
		"a block text":        {"- x: |\n" + many("   a\n"), false},
		"a quoted text":       {"x: 'it''s [" + many("a,") + "'", false},
		"a plain text":        {"x: a [" + many("a,"), false},
		"comments":            {many("#\n"), false},
		"a list of much data": {"items:\n" + strings.Repeat("- metadata: {}\n  x: ["+strings.Repeat("a,", maxTokens/3)+"]\n", 4), false},
	} {
		if got := oversized([]byte(tc.text)); got != tc.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}
