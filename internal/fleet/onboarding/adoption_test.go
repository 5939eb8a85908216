package onboarding_test

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/propagation"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// asShootGrafter stands in for shoot-grafter v0.4: it writes a Shoot's Secret by update, adds labels and
// never removes one, and removes the annotations that its list names.
func (f *fixture) asShootGrafter(manager string, shoot *garden.Shoot, labels, annotations kv, propagateLabels string) *corev1.Secret {
	f.Helper()
	secret := &corev1.Secret{ObjectMeta: f.named(shoot.Name), Type: greenhouse.SecretTypeOIDC}
	secret.Labels, secret.Annotations = kv{}, kv{}
	err := f.hub.Get(f.Context(), f.key(shoot.Name), secret)
	f.must(client.IgnoreNotFound(err))
	for _, key := range propagation.Split(secret.Annotations[shootgrafter.AnnotationManagedKeys]) {
		delete(secret.Annotations, key)
	}
	maps.Copy(secret.Labels, labels)
	maps.Copy(secret.Annotations, annotations)
	secret.Labels[shootgrafter.LabelCareInstruction] = "ci"
	secret.Annotations[shootgrafter.AnnotationManagedKeys] = strings.Join(slices.Sorted(maps.Keys(annotations)), ",")
	secret.Annotations[greenhouse.AnnotationPropagateLabels] = propagateLabels + "," + shootgrafter.LabelCareInstruction
	secret.Annotations[greenhouse.AnnotationAPIServerURL] = shoot.URL
	secret.Data = map[string][]byte{"ca.crt": []byte(base64.StdEncoding.EncodeToString(shoot.CA))}
	if err == nil {
		f.must(f.hub.Update(f.Context(), secret, client.FieldOwner(manager)))
	} else {
		f.must(f.hub.Create(f.Context(), secret, client.FieldOwner(manager)))
	}
	return secret
}

func TestShootGraftersSecretIsAdoptedInPlace(t *testing.T) {
	for manager, leftovers := range map[string]kv{
		ownership.ManagerShootGrafter: {},
		// Under another name only the lists prove anything, and they lack a label that left the spec long ago.
		"renamed-binary": {"forgotten": "1"},
	} {
		t.Run(manager, func(t *testing.T) {
			f := newFixture(t)
			shoot := f.shoot("web", garden.ShootOptions{Labels: kv{"a.example/kept": "1"}})
			before := f.asShootGrafter(manager, shoot, kv{"team": "shop", "stale": "1", "forgotten": "1", "a.example/kept": "1", "a.example/left": "1"},
				kv{"note": "x", "old-note": "y"}, "a.example/*,team,stale")
			f.playGreenhouse("web")
			f.patch(&corev1.Secret{}, "web", person, `{"metadata":{"labels":{"mine":"1","a.example/mine":"1"},"annotations":{"mine":"1"}}}`)

			f.run(spec{PropagateLabels: []string{"a.example/*"}, AdditionalLabels: kv{"team": "shop"}, AdditionalAnnotations: kv{"note": "x"}})
			want := kv{"team": "shop", "a.example/kept": "1", "mine": "1", "a.example/mine": "1"}
			maps.Copy(want, leftovers)
			after := f.secret("web", isFor(shoot), hasLabels(want), hasCA(shoot.CA), hasAnnotation("old-note", ""), hasAnnotation("mine", "1"),
				hasAnnotation(greenhouse.AnnotationTokenLastUpdated, "today"), hasAnnotation(shootgrafter.AnnotationManagedKeys, "note"))
			f.equal(before.UID, after.UID)
			f.equal("hub", string(after.Data[greenhouse.SecretKeyHubKubeconfig]))
			f.ready()
			f.noWrites(f.restart)

			f.patchSpec(`{"additionalLabels":null,"additionalAnnotations":null}`)
			delete(want, "team")
			f.secret("web", hasLabels(want), hasAnnotation("note", ""))
		})
	}
}

func TestGoingBackToShootGrafterAndReturning(t *testing.T) {
	f := newFixture(t)
	shoot := f.shoot("web", garden.ShootOptions{Server: f.server()})
	f.run(spec{EnableRBAC: new(true), AdditionalLabels: kv{"team": "shop"}, AdditionalAnnotations: kv{"from-graft": "1"}})
	uid := f.secret("web", isBound).UID
	f.playGreenhouse("web")
	f.equal([]string{shootgrafter.Finalizer}, f.ready().Finalizers)
	f.stop()

	f.asShootGrafter(ownership.ManagerShootGrafter, shoot, kv{"team": "data", "theirs": "1"}, kv{"from-them": "1"}, "team,theirs")
	f.secret("web", hasAnnotation("from-graft", ""), hasAnnotation("from-them", "1"))

	f.start()
	f.equal(uid, f.secret("web", hasLabels(kv{"team": "shop"}), hasAnnotation("from-graft", "1"), hasAnnotation("from-them", "")).UID)
	f.bound(f.server(), f.user("web"))
	f.noWrites(f.restart)
}

func TestSecretWithoutARecordIsTiedByItsEndpointAndNeverDeleted(t *testing.T) {
	f := newFixture(t)
	adopt := func(shoot garden.Shoot) *corev1.Secret {
		return f.asShootGrafter(ownership.ManagerShootGrafter, &shoot, kv{"tier": "prod"}, nil, "tier")
	}
	selected := garden.ShootOptions{Labels: kv{"tier": "prod"}}
	moved, unmatched := f.shoot("moved", selected), f.shoot("unmatched", garden.ShootOptions{})
	namesake := f.shoot("namesake", selected)
	adopt(garden.Shoot{Name: "moved", URL: moved.URL + "/before", CA: moved.CA})
	adopt(*unmatched)
	untouched := []*corev1.Secret{
		adopt(garden.Shoot{Name: "namesake", URL: namesake.URL + "/another", CA: f.fleet.Hub.CA.PEM}),
		adopt(garden.Shoot{Name: "orphan", URL: namesake.URL + "/gone", CA: moved.CA}),
	}
	f.run(spec{ShootSelector: selecting(kv{"tier": "prod"}, "")})

	f.secret("moved", isFor(moved), hasAnnotation(greenhouse.AnnotationAPIServerURL, moved.URL))
	f.secret("unmatched", isFor(unmatched), hasLabels(kv{"tier": "prod"}))
	f.listed("ci", "namesake", failed, "another API server")
	f.listed("ci", "orphan", excluded, "no record", "kept")
	f.equal(untouched, []*corev1.Secret{f.secret("namesake"), f.secret("orphan")})

	f.patch(&corev1.Secret{}, "namesake", person, `{"metadata":{"annotations":{"oidc.greenhouse.sap/api-server-url":null}}}`)
	f.secret("namesake", isFor(namesake), hasCA(namesake.CA))
}

func TestShootGraftersIssuersAreAdoptedWithoutAWriteToTheGarden(t *testing.T) {
	f := newFixture(t)
	f.gardenConfigMap(ownConfigMap, authentication(issuer(hubIssuer, "greenhouse:"), issuer(theirIssuer, "unknown:")))
	shoot := f.shoot("web", garden.ShootOptions{Spec: naming(ownConfigMap)})
	f.asShootGrafter(ownership.ManagerShootGrafter, shoot, nil, nil, "")
	f.setIssuers(issuer(hubIssuer, "greenhouse:"))
	f.run(spec{AuthenticationConfigMapName: "auth"})
	f.secret("web", isFor(shoot))
	f.settle()
	f.equal(0, f.gardenWrites("configmaps")+f.gardenWrites("shoots"))

	f.setIssuers(issuer(newIssuer, "greenhouse:"))
	f.trusts(ownConfigMap, newIssuer, theirIssuer)
	f.reconciled(shoot, 1)
}
