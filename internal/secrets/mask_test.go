package secrets

import (
	"errors"
	"strings"
	"testing"

	"github.com/graft-fleet/graft/pkg/apply"
)

func TestARefusalShowsNoValueAndNoPieceOfOne(t *testing.T) {
	data := map[string][]byte{"pin": []byte("42"), "short": []byte("abcd"), "pem": []byte("first-line\nsecond-line"), "empty": nil}
	for text, want := range map[string]string{
		"the pin 42 is weak (422)":      "the pin X is weak (422)",
		"the pin NDI= is weak":          "the pin X is weak",
		"no xabcdx":                     "no xXx",
		`"first-line\nsecond-line" bad`: `"X" bad`,
		"line 2: second-l...":           "line 2: X...",
		"starts with Zmlyc3Qt":          "starts with X",
		"quota exceeded":                "quota exceeded",
	} {
		if got := withoutValues(errors.New(text), data).Error(); got != strings.ReplaceAll(want, "X", apply.Masked) {
			t.Errorf("%q became %q", text, got)
		}
	}
}
