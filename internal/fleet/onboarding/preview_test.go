package onboarding_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/fleet/onboarding"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

func (f *fixture) previewer() *onboarding.Previewer {
	previewer := &onboarding.Previewer{Hub: f.hub, Pool: f.pool(), Rules: ownership.Default()}
	f.Cleanup(previewer.Close)
	return previewer
}

func TestPreviewsOfOneProjectReadItOnce(t *testing.T) {
	f := newFixture(t)
	teams := []string{"a", "b", "c"}
	for _, team := range teams {
		f.shoot(team, garden.ShootOptions{Labels: kv{"team": team}})
	}
	previewer := f.previewer()
	for _, team := range teams {
		previews, err := previewer.Preview(f.Context(), f.instruction(team, spec{ShootSelector: selecting(kv{"team": team}, "")}))
		f.must(err)
		if len(previews) != 1 || previews[0].Shoot != team || previews[0].Action != onboarding.Onboard {
			t.Errorf("team %s got %+v", team, previews)
		}
	}
	f.equal(1, len(f.requests(f.fleet.Garden.ControlPlane, func(r sandbox.Request) bool { return r.Verb == "list" && r.Resource == "shoots" })))
}

func TestPreviewWritesNothingAndForetellsTheController(t *testing.T) {
	f := newFixture(t)
	f.shoot("same", garden.ShootOptions{})
	relabelled := f.shoot("relabelled", garden.ShootOptions{Labels: kv{"tier": "prod"}})
	moved, deleted := f.shoot("moved", garden.ShootOptions{}), f.shoot("deleted", garden.ShootOptions{})
	s := spec{PropagateLabels: []string{"tier"}, ShootSelector: selecting(nil, `object.metadata.name != "unwanted"`)}
	f.run(s)
	for _, name := range []string{"same", "relabelled", "moved", "deleted"} {
		f.playGreenhouse(name)
	}
	f.ready()
	f.stop()
	f.must(relabelled.Patch(f.Context(), `{"metadata":{"labels":null}}`))
	f.must(moved.SetAddress(f.Context(), moved.URL+"/moved"))
	f.must(deleted.Delete(f.Context()))
	f.asShootGrafter(ownership.ManagerShootGrafter, f.shoot("adopted", garden.ShootOptions{}), kv{"stale": "1"}, kv{"stale": "1"}, "stale")
	for _, name := range []string{"new", "unwanted", "garden"} {
		f.shoot(name, garden.ShootOptions{})
	}
	f.shoot("early", garden.ShootOptions{NoAddress: true})

	previewer := f.previewer()
	var previews []onboarding.ShootPreview
	f.noWrites(func() {
		var err error
		previews, err = previewer.Preview(f.Context(), f.instruction("ci", s))
		f.must(err)
	})
	got := kv{}
	for _, p := range previews {
		got[p.Cluster] = string(p.Action) + " " + string(p.Change.Action)
		if p.Cluster == "relabelled" {
			f.equal(`- .metadata.labels.tier: "prod"`, p.Change.Fields[0].String())
		}
		if p.Action != onboarding.Offboard && p.Change.Action == "" && p.Reason == "" {
			t.Errorf("%s has no reason", p.Cluster)
		}
	}
	f.equal(kv{
		"same": "unchanged unchanged", "relabelled": "update configured", "moved": "update configured", "adopted": "update configured",
		"new": "onboard created", "deleted": "offboard deleted", "unwanted": "exclude ", "garden": "conflict ", "early": "blocked ",
	}, got)

	f.start()
	for _, p := range previews {
		if p.Change.Action == apply.Deleted {
			f.eventually(func() error { return f.noSecret(p.Cluster) })
		} else if want := p.Secret; want != nil {
			f.secret(p.Cluster, func(s *corev1.Secret) error {
				return differ([]any{want.Labels, want.Annotations, want.Data}, []any{s.Labels, s.Annotations, s.Data})
			})
		}
	}

	_, err := previewer.Preview(f.Context(), f.instruction("ci", spec{ShootSelector: selecting(nil, "1 +")}))
	if err == nil || expect.Contains(err.Error(), "spec.shootSelector.expression") != nil {
		t.Errorf("a bad expression gave %v", err)
	}
}
