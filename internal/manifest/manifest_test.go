package manifest_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/graft-fleet/graft/internal/manifest"
)

func TestRead(t *testing.T) {
	const a, b = "apiVersion: v1\nkind: A\nmetadata: {name: größe}\n", "apiVersion: v1\nkind: B\nsize: 9007199254740993\n"
	const both = "A größe <nil>, B  9007199254740993, "
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "---\n" + b)
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for name, tc := range map[string]struct{ text, want string }{
		"a stream with empty documents":  {"---\n# note\n---\n" + a + "--- # next\n" + b + "---\n", both},
		"a byte order mark and CRLF":     {"\ufeff" + strings.ReplaceAll(a+"---\n"+b, "\n", "\r\n"), both},
		"joined files, each with a mark": {"\ufeff" + a + "---\r\n\ufeff" + b + "\ufeff---\n", both},
		"a fault after blank documents":  {"---\n---\n# note\n...\n--- # next\n- 1\n", "f.yaml:6: this is no Kubernetes object"},
		"keys that mean the same":        {a + "x: {'true': 1, on: 2}\n", `key "true" is given twice, since on without quotes`},
		"a null key":                     {a + "x: {~: 1}\n", "f.yaml:4: a key must be a text"},
		"UTF-16":                         {utf16, both},
		"a list":                         {`{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"A"}]}`, "A  <nil>, "},
		"a typed list":                   {`{"apiVersion":"v1","kind":"AList","items":[{"size":1}]}`, "A  1, "},
		"an empty list":                  {"apiVersion: v1\nkind: List\nitems: null\n---\n" + a, "A größe <nil>, "},
		"a JSON stream":                  {`{"apiVersion":"v1","kind":"A"}` + "\n" + `{"apiVersion":"v1","kind":"B","size":18446744073709551616}`, "A  <nil>, B  18446744073709551616, "},
		"flow style and a directive":     {"%YAML 1.1\n---\n{apiVersion: v1, kind: A, <<: {size: 2}}\n", "A  2, "},
		"broken flow style":              {"{kind: A,\n b: [}", "did not find expected"},
		"broken JSON":                    {"{\n\"kind\": \"A\"\n\"b\": [}", "f.yaml:3: invalid character"},
		"a duplicate key in JSON":        {"{\"kind\": \"A\",\n\"kind\": \"B\"}", `f.yaml:2: key "kind" is given twice`},
		"another encoding":               {a + "x: gr\xf6\n", "f.yaml:4: this is not UTF-8"},
		"deep nesting":                   {a + "x: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "nested deeper"},
		"an alias bomb":                  {a + bomb, "aliases expand"},
		"aliases in many documents":      {strings.Repeat(a+"x: &x "+strings.Repeat("x", 10_000)+"\ny: ["+strings.Repeat("*x,", 500)+"]\n---\n", 3), "aliases expand"},
		"a huge object":                  {`{"apiVersion":"v1","kind":"A","a":[` + strings.Repeat("1,", 500_000) + "1]}", "f.yaml:1: the object has more than the limit"},
		"deep JSON":                      {`{"a":` + strings.Repeat("[", 20_000), "nested deeper"},
		"a duplicate key":                {a + "---\n" + b + "size: 1\n", `f.yaml:8: key "size" is given twice`},
		"a tab":                          {a + "---\nkind: B\nspec:\n\tx: 1\n", "f.yaml:7: a tab"},
		"no object":                      {a + "---\n- 1\n", "f.yaml:5: this is no Kubernetes object"},
	} {
		t.Run(name, func(t *testing.T) {
			objects, err := manifest.Read("f.yaml", strings.NewReader(tc.text))
			got := ""
			for _, object := range objects {
				got += fmt.Sprintf("%s %s %v, ", object.GetKind(), object.GetName(), object.Object["size"])
			}
			if got != tc.want && (err == nil || !strings.Contains(err.Error(), tc.want)) {
				t.Errorf("got %q and %v, want %q", got, err, tc.want)
			}
		})
	}
}

func TestKeysAreReadAsByKubectl(t *testing.T) {
	for _, key := range []string{"on", "'on'", "N", "010", "08", "0x1f", "1_0", "+1", "1.10", "1e3", "0.123456789012", "1.2.3", "2026-01-02", "!!str yes", "12:30"} {
		text := "data: {" + key + ": a}"
		var theirs any
		ours, err := manifest.ReadValue("f.yaml", strings.NewReader(text))
		if err != nil || yaml.Unmarshal([]byte(text), &theirs) != nil || !reflect.DeepEqual(ours, theirs) {
			t.Errorf("%s: got %v and %v, want %v", key, ours, err, theirs)
		}
	}
}

func TestLinkedFoldersAreReadOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("app", 0o700), os.Mkdir("base", 0o700), os.WriteFile("base/a.yaml", nil, 0o600), os.WriteFile("outside.yaml", nil, 0o600),
		os.Symlink("../base", "app/one"), os.Symlink("../base", "app/two"), os.Symlink("../app", "base/back"), os.Symlink("..", "app/up")); err != nil {
		t.Fatal(err)
	}
	if files, err := manifest.Files("app"); err != nil || fmt.Sprint(files) != "[app/one/a.yaml]" {
		t.Errorf("got %v, %v", files, err)
	}
}

func TestTextIsWrittenSoThatGraftAndKubectlReadItBack(t *testing.T) {
	pieces := []string{"on", "No", "y", "null", "~", "0", "1", "08", "0x1", "0o7", "1e3", "1_0", ".", ":", "30", "-", " ", "\n", "\t", "\r", "#",
		"---", "2026-01-02", "ö", "\u2028", "<<", "=", "'", `"`, "{", "*", "\x00", ".inf"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		text := ""
		for range random.IntN(5) {
			text += pieces[random.IntN(len(pieces))]
		}
		written, err := manifest.YAML(map[string]any{"apiVersion": "v1", "kind": "A", "data": map[string]any{text: text}})
		if err != nil {
			t.Fatal(err)
		}
		var theirs struct{ Data map[string]any }
		ours, err := manifest.Read("f.yaml", strings.NewReader(string(written)))
		if err != nil || yaml.Unmarshal(written, &theirs) != nil || theirs.Data[text] != text || ours[0].Object["data"].(map[string]any)[text] != text {
			t.Fatalf("%q was written as\n%s\nand read as %q, %v", text, written, theirs.Data, err)
		}
	}
}
