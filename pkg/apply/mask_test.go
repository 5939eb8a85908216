package apply_test

import (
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
		if got := apply.MaskValues(text, data); got != strings.ReplaceAll(want, "X", apply.Masked) {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestOnlyASecretsValuesAreMaskedInEitherField(t *testing.T) {
	const text = "UExBTlRF, PLANTED, in-plain and not*base64"
	for kind, want := range map[string]string{"Secret": "X, X, X and X", "ConfigMap": text} {
		object := map[string]any{
			"apiVersion": "v1", "kind": kind,
			"data": map[string]any{"a": "UExBTlRFRHZhbHVl", "b": "not*base64"}, "stringData": map[string]any{"a": "in-plain-text"},
		}
		if got := apply.MaskValuesOf(text, object); got != strings.ReplaceAll(want, "X", apply.Masked) {
			t.Errorf("%s: got %q", kind, got)
		}
	}
}
