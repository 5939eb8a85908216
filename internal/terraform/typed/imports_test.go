package typed

import (
	"strings"
	"testing"
)

func FuzzParseID(f *testing.F) {
	for _, seed := range []string{"default/x", "x", "/x", "a/", "a/b/c", " default/x\r\n", "system:auth-delegator", ""} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, clusterScoped bool) {
		id, err := parseID(text, clusterScoped)
		if err == nil && (id.Name == "" || (clusterScoped && id.Namespace != "") || idOf(id) != strings.TrimPrefix(strings.TrimSpace(text), "/")) {
			t.Errorf("%q is %+v", text, id)
		}
	})
}
