package onboarding_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
)

func TestStrangersSecretIsLeftUntouchedAndReported(t *testing.T) {
	f := newFixture(t)
	types := map[string]corev1.SecretType{"opaque": corev1.SecretTypeOpaque, "static": greenhouse.SecretTypeOIDC}
	versions := kv{}
	for name, secretType := range types {
		secret := &corev1.Secret{ObjectMeta: f.named(name), Type: secretType, StringData: kv{"password": "x"}}
		f.must(f.hub.Create(f.Context(), secret))
		versions[name] = secret.ResourceVersion
		f.shoot(name, garden.ShootOptions{})
	}
	f.createCluster("claimed", kv{shootgrafter.LabelCareInstruction: "other"})
	f.shoot("claimed", garden.ShootOptions{})
	f.run(spec{EnableRBAC: new(true)})
	f.listed("ci", "claimed", failed, "Cluster managed by different CareInstruction: other")
	for name := range types {
		f.listed("ci", name, failed, "conflict", "already exists")
		f.equal(versions[name], f.secret(name).ResourceVersion)
	}
	f.equal(0, f.gardenWrites("shoots"))

	f.must(f.hub.Delete(f.Context(), f.secret("opaque")))
	f.secret("opaque", func(s *corev1.Secret) error { return differ("ci", s.Labels[shootgrafter.LabelCareInstruction]) })
}

func TestLoserOfANameWritesNothingAndShowsFailed(t *testing.T) {
	f := newFixture(t)
	second := f.secondProject()
	shoots := map[string]*garden.Shoot{
		"ci":    f.shoot("prod", garden.ShootOptions{Server: f.server()}),
		"other": f.shoot("prod", garden.ShootOptions{Server: f.server(), Namespace: second}),
	}
	f.setIssuers(issuer(hubIssuer, "greenhouse:"))
	f.instruct("other", spec{GardenNamespace: second, EnableRBAC: new(true), AuthenticationConfigMapName: "auth"})
	f.run(spec{EnableRBAC: new(true), AuthenticationConfigMapName: "auth"})

	winner := f.secret("prod", isBound).Labels[shootgrafter.LabelCareInstruction]
	loser := kv{"ci": "other", "other": "ci"}[winner]
	f.playGreenhouse("prod")
	f.listed(winner, "prod", onboarded)
	ci := f.listed(loser, "prod", failed, "Cluster managed by different CareInstruction: "+winner)
	f.equal(0, ci.Status.CreatedClusters)
	f.secret("prod", isFor(shoots[winner]))
	f.equal(0, len(f.requests(f.fleet.Garden.ControlPlane, func(r sandbox.Request) bool { return r.IsWrite() && r.Namespace == shoots[loser].Namespace })))
}

func TestRelabellingMovesAShootToAnotherInstruction(t *testing.T) {
	f := newFixture(t)
	f.shoot("web", garden.ShootOptions{})
	f.run(spec{AdditionalLabels: kv{"old": "1"}})
	uid := f.secret("web").UID
	f.instruct("other", spec{AdditionalLabels: kv{"new": "1"}})
	f.listed("other", "web", failed, "different CareInstruction: ci")

	f.patch(&corev1.Secret{}, "web", person, `{"metadata":{"labels":{"shoot-grafter.cloudoperators.dev/careinstruction":"other"}}}`)
	f.equal(uid, f.secret("web", hasLabels(kv{"new": "1"})).UID)
	f.listed("ci", "web", failed, "different CareInstruction: other")
}

func TestShootsThatShareANameNeedATemplate(t *testing.T) {
	f := newFixture(t)
	second := f.secondProject()
	first, twin := f.shoot("prod", garden.ShootOptions{}), f.shoot("prod", garden.ShootOptions{Namespace: second})
	f.instruct("apart", spec{AdditionalGardenNamespaces: []string{second, second}, ClusterNameTemplate: "{namespace}-{shoot}"})
	f.instruct("typo", spec{ClusterNameTemplate: "{project}-{shoot}"})
	f.run(spec{AdditionalGardenNamespaces: []string{second}})

	f.secret("prod", isFor(first))
	f.equal(2, f.listed("ci", second+"/prod", failed, first.Namespace+"/prod", "clusterNameTemplate").Status.TotalTargetShootCount)
	f.secret(first.Namespace+"-prod", isFor(first))
	f.secret(second+"-prod", isFor(twin))
	f.listed("typo", "{project}-prod", failed, "spec.clusterNameTemplate")

	f.must(first.Delete(f.Context()))
	f.secret("prod", isFor(twin))
	f.eventually(func() error { return f.noSecret(first.Namespace + "-prod") })
}
