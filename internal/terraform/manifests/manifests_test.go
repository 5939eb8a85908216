package manifests

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/pkg/apply"
)

const document = "apiVersion: v1\nkind: X\nmetadata:\n  name: x\n"

func TestDecodingNamesTheFaultOfABadManifest(t *testing.T) {
	aliases := "a0: &a0 [x, x]\n"
	for i := range 40 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for name, tc := range map[string]struct{ text, want string }{
		"a duplicate key":      {document + "kind: Y\n", "manifest:5"},
		"a tab":                {document + "spec:\n\ta: b\n", "manifest:6"},
		"aliases that explode": {document + aliases, "alias"},
		"endless nesting":      {document + "spec: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000), "nest"},
		"no metadata":          {"apiVersion: v1\nkind: X\n", "lacks metadata"},
	} {
		if _, err := decodeOne(tc.text); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

func FuzzADecodedManifestEncodesToItself(f *testing.F) {
	for _, seed := range []string{"", "data: {a: 'yes', b: '0644', c: \"a\\nb\", d: 8e7}", "spec: [9007199254740993, 0.1, null, é]\r\n", "a: &x {b: 1}\nc: {<<: *x}", "a: [{'<<': {b: 1}}]", "---\n" + document} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		objects, err := decodeAll(document + body)
		if err != nil {
			return
		}
		text, err := encode(objects)
		if err != nil {
			return
		}
		again, err := decodeAll(text)
		// As JSON, 8e7 equals 80000000, as it does in Terraform.
		first, _ := json.Marshal(objects)
		second, _ := json.Marshal(again)
		if diff := cmp.Diff(string(first), string(second)); err != nil || diff != "" {
			t.Errorf("%v (-first +again):\n%s\nfrom:\n%s", err, diff, text)
		}
	})
}

func FuzzAWaitOrAComputedFieldTakesAnyPath(f *testing.F) {
	for _, seed := range [][2]string{{"status.items[0].a", "^1$"}, {`metadata["name"]`, "*"}, {"status.items[7]", ""}, {"status.items.a", "("}, {"[0][0]", "x{1000}"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, path, pattern string) {
		object := engine.Stub(schema.Identity{APIVersion: "v1", Kind: "X", Name: "x"})
		object.Object["status"] = schema.Values{"items": []any{schema.Values{"a": int64(1)}, nil}}
		check, err := fieldMatches(path, pattern)
		if err != nil {
			return
		}
		if _, err := check(object.Object); err != nil {
			t.Errorf("%q ends the wait: %v", path, err)
		}
		if pending, _ := check(schema.Values{}); pending == "" {
			t.Errorf("%q matches an empty object", path)
		}
		observed := apply.Observe(object.Object, object, nil)
		if ignore(observed, []string{path}); observed.Changed() {
			t.Errorf("ignoring %q makes drift", path)
		}
	})
}
