package apply_test

import (
	"bytes"
	"os/exec"
	"testing"

	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

func TestTakingOverFromKubectlDropsStaleKeysAndRollsNothing(t *testing.T) {
	f := newFixture(t)
	old := f.deployment("", "ports: [{containerPort: 80}]")
	old.SetLabels(map[string]string{"stale": "x"})
	manifest, err := old.MarshalJSON()
	f.must(err)
	kubectl := exec.Command(sandboxtest.Program(t, "kubectl"), "--kubeconfig", f.cp.KubeconfigPath, "--cache-dir", t.TempDir(), "apply", "-f", "-")
	kubectl.Stdin = bytes.NewReader(manifest)
	if out, err := kubectl.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	f.patchAs("kubectl-label", old, `{"metadata":{"labels":{"person":"y"}}}`)
	before := f.live(old)

	want := f.deployment("", "ports: [{containerPort: 80}]")
	intent := apply.Intent{Object: want, Adopt: []apply.Adoption{{Managers: []string{ownership.ManagerClientSideApply}}}}
	change, err := f.applier.Apply(t.Context(), f.live(want), intent)
	f.must(err)
	after := f.live(want)
	f.equal(true, change.Adopted)
	f.equal(before.GetUID(), after.GetUID())
	f.equal(before.Object["spec"], after.Object["spec"])
	f.equal(map[string]string{"person": "y"}, after.GetLabels())
	f.equal(0, len(after.GetAnnotations()))
	f.settled(intent)
}

func TestAdoptionTakesOnlyTheNamedFields(t *testing.T) {
	stale := []apply.Path{apply.Label("stale"), apply.Label("applied")}
	for name, tc := range map[string]struct {
		adoption   apply.Adoption
		untracked  bool
		keepsStale bool
	}{
		"from a predecessor":              {adoption: apply.Adoption{Managers: []string{"old"}, Fields: stale}},
		"from whoever updated them":       {adoption: apply.Adoption{Fields: stale}},
		"when nobody owns them":           {adoption: apply.Adoption{Fields: stale}, untracked: true},
		"not from another manager":        {adoption: apply.Adoption{Managers: []string{"older"}}, keepsStale: true},
		"nothing, when nothing was named": {keepsStale: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			want := f.configMap("data: {a: '1'}")
			f.createAs("old", f.configMap("metadata: {labels: {stale: x, unknown: z}}"))
			labels := map[string]string{"unknown": "z"}
			if tc.untracked {
				f.patchAs("old", want, `{"metadata":{"managedFields":[{}]}}`)
			} else {
				f.applyAs("person", f.configMap("metadata: {labels: {applied: z}}"))
				labels["applied"] = "z"
			}
			if tc.keepsStale {
				labels["stale"] = "x"
			}
			intent := apply.Intent{Object: want, Adopt: []apply.Adoption{tc.adoption}}
			_, err := f.applier.Apply(t.Context(), f.live(want), intent)
			f.must(err)
			f.equal(labels, f.live(want).GetLabels())
			f.settled(intent)
		})
	}
}
