package manifest_test

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/graft-fleet/graft/internal/manifest"
)

// Any text is refused with a line, or gives objects that are read back the same once written.
func FuzzRead(f *testing.F) {
	const head = "apiVersion: v1\nkind: A\n"
	for _, seed := range []string{
		head + "a: &a {b: [1, 0x1f, 1e3, 1_0, no, ~, !!binary eA==]}\nc: {<<: *a}\n---\n" + head + "d: |+\n  x\n\n",
		"%YAML 1.1\n---\n" + head + "...\n", `{"apiVersion":"v1","kind":"AList","items":[{"a":1.5,"b":18446744073709551616}]}`, "\xff\xfea\x00",
	} {
		f.Add(seed)
	}
	placed := regexp.MustCompile(`^f:[1-9][0-9]*: `)
	f.Fuzz(func(t *testing.T, text string) {
		objects, err := manifest.Read("f", strings.NewReader(text))
		if err != nil {
			if !placed.MatchString(err.Error()) {
				t.Errorf("%q: no line in: %v", text, err)
			}
			return
		}
		written, err := manifest.Stream(manifest.Contents(objects))
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		again, err := manifest.Read("f", bytes.NewReader(written))
		before, _ := json.Marshal(manifest.Contents(objects))
		after, _ := json.Marshal(manifest.Contents(again))
		if err != nil || !bytes.Equal(before, after) {
			t.Errorf("%q was written as %q, and %s became %s: %v", text, written, before, after, err)
		}
	})
}
