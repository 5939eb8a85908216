package yamltext_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/graft-fleet/graft/pkg/yamltext"
)

func TestAFaultHasItsOwnLine(t *testing.T) {
	const tab = ": a tab in the indentation"
	for text, want := range map[string]string{
		"\ta: 1\n":                                          "line 1" + tab,
		"a:\n\tb: 1\nc: 2\n":                                "line 2" + tab,
		"a:\n  b: 1\n\n\n\tc: 2\nd: 3\n":                    "line 5" + tab,
		"x: 0\na:\n  b: 1\n \tc: 2\n":                       "line 4" + tab,
		"a:\n- b\n\t- c\n":                                  "line 3" + tab,
		"a:\n  b: 'x'\n\tc: 2\n":                            "line 3" + tab,
		"x: 0\na: |\n  all:\n  \tmake\n  more\n\tb\n":       "line 6" + tab,
		"x: 0\na: @b\nc: |\n  all:\n  \tmake\n":             "line 2: found character that cannot start",
		"x: 0\na:\n  b: 1\n  c:\n    d: 2\n   e: 3\nf: 4\n": "line 6: did not find expected key",
		"a: 1\nb: 2\nc: *d\ne: 3\n":                         "line 3: an alias without an anchor",
		"a:\u00a01\nb: 2\n":                                 "line 2: mapping values are not allowed in this context; there is a no-break space",
		"a: 1\nb: c: d\ne: 3":                               "line 2: mapping values are not allowed",
	} {
		for _, ending := range []string{"\n", "\r\n"} {
			if _, err := yamltext.Parse([]byte(strings.ReplaceAll(text, "\n", ending))); !strings.HasPrefix(fmt.Sprint(err), want) {
				t.Errorf("%q: %v, want %s", text, err, want)
			}
		}
	}
}

func TestAliasesAreWeighed(t *testing.T) {
	long := "a: &a " + strings.Repeat("x", 100_000) + "\nb: "
	for text, refused := range map[string]bool{
		long + "[*a, *a]": false, long + "[" + strings.Repeat("*a,", 200) + "]": true, "a: &a [*a]": true, "a: [&, *": false,
		strings.Repeat(long+"["+strings.Repeat("*a,", 70)+"]\n---\n", 2): true,
	} {
		if err := yamltext.CheckAliases([]byte(text)); (err != nil) != refused {
			t.Errorf("%.20q of %d bytes: %v", text, len(text), err)
		}
	}
}
