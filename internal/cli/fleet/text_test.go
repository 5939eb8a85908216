package fleet

import (
	"strings"
	"testing"
	"unicode"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/cli/fleet/preview"
	"github.com/graft-fleet/graft/internal/fleet/overview"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/pkg/apply"
)

func TestTenantsTextStaysText(t *testing.T) {
	const hostile = "\x1b[2J\r\u009b31m\x7f\u202e"
	printed := map[string]*strings.Builder{"wide": {}, "json": {}, "preview": {}, "kubeconfig": {}}
	fleet := overview.Fleet{Clusters: []overview.Cluster{{Name: "a", Why: hostile, Version: hostile, Shard: hostile}, {Name: "b", Ready: true, Warnings: []string{hostile}}}}
	for _, format := range []string{"wide", "json"} {
		if err := (statusView{format: format}).write(printed[format], fleet); err != nil {
			t.Fatal(err)
		}
	}
	printed["preview"].WriteString(describePreview(&preview.Result{Ignored: []string{hostile}, Organizations: []*preview.Organization{{
		Clusters: []apply.Change{{Fields: []apply.FieldChange{{Path: apply.Annotation(hostile), Op: apply.OpAdd, New: hostile}}}},
		Releases: []desired.Release{{Name: hostile, Reason: hostile, Unread: hostile}},
	}}}))
	unready := greenhouse.ClusterKubeconfig{}
	unready.Status.StatusConditions.Set(meta.False(meta.Ready, "Broken", hostile))
	merge([]greenhouse.ClusterKubeconfig{unready}, authKubelogin, printed["kubeconfig"])
	for name, out := range printed {
		if text := out.String(); !strings.Contains(text, "[2J") || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("%s printed %q", name, text)
		}
	}
}
