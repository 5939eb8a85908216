package manifest_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/graft-fleet/graft/internal/manifest"
)

func TestRead(t *testing.T) {
	const a, b = "apiVersion: v1\nkind: A\nmetadata: {name: größe}\n", "apiVersion: v1\nkind: B\nsize: 9007199254740993\n"
	const both = "A größe <nil>, B  9007199254740993, "
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "---\n" + b)
	for name, tc := range map[string]struct{ text, want string }{
		"a stream with empty documents": {"---\n# note\n---\n" + a + "--- # next\n" + b + "---\n", both},
		"a byte order mark and CRLF":    {"\ufeff" + strings.ReplaceAll(a+"---\n"+b, "\n", "\r\n"), both},
		"UTF-16":                        {utf16, both},
		"a list":                        {`{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"A"}]}`, "A  <nil>, "},
		"a duplicate key":               {a + "---\n" + b + "size: 1\n", `f.yaml:8: key "size" is given twice`},
		"a tab":                         {a + "---\nkind: B\nspec:\n\tx: 1\n", "f.yaml:7: a tab"},
		"no object":                     {a + "---\n- 1\n", "f.yaml:5: this is no Kubernetes object"},
	} {
		t.Run(name, func(t *testing.T) {
			objects, err := manifest.Read("f.yaml", strings.NewReader(tc.text))
			got := ""
			for _, object := range objects {
				got += fmt.Sprintf("%s %s %v, ", object.GetKind(), object.GetName(), object.Object["size"])
			}
			if got != tc.want && !strings.Contains(fmt.Sprint(err), tc.want) {
				t.Errorf("got %q and %v, want %q", got, err, tc.want)
			}
		})
	}
}
