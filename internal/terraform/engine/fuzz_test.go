package engine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func FuzzParsePath(f *testing.F) {
	for _, seed := range []string{"status.conditions[0].type", `metadata.annotations["a.b/c"]`, "data[tls.crt]", `a["\u00e9\""]`, "a..b", "a[99999999999999999999]", "[", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		steps, err := ParsePath(text)
		if err != nil {
			return
		}
		var spelled strings.Builder
		for _, step := range steps {
			fmt.Fprintf(&spelled, "[%#v]", step)
		}
		if again, err := ParsePath(spelled.String()); err != nil || len(steps) == 0 || !cmp.Equal(steps, again) {
			t.Errorf("%q is %v, and %q is %v, %v", text, steps, spelled.String(), again, err)
		}
	})
}

func FuzzParseID(f *testing.F) {
	for _, seed := range []string{"apiVersion=v1,kind=ConfigMap,namespace=default,name=x", "name=x, kind=Node,apiVersion=v1\r\n", "name=x ,kind = Node,apiVersion=v1", "a/b", "name==,,", "apiVersion=//,kind=0,name=0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		id, err := ParseID(text)
		if err != nil {
			return
		}
		if again, err := ParseID(FormatID(id)); err != nil || again != id || IdentityOf(Stub(id).Object) != id || Stub(id).GroupVersionKind().Kind == "" {
			t.Errorf("%q is %+v, and then %+v, %v", text, id, again, err)
		}
	})
}
