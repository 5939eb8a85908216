package onboarding_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/fleet/propagation"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
	"github.com/graft-fleet/graft/pkg/ownership"
)

func selecting(labels kv, expression string) *shootgrafter.ShootSelector {
	return &shootgrafter.ShootSelector{LabelSelector: &metav1.LabelSelector{MatchLabels: labels}, Expression: expression}
}

func TestSelectedShootsBecomeClusterSecrets(t *testing.T) {
	f := newFixture(t)
	web := f.shoot("web", garden.ShootOptions{Labels: kv{"tier": "prod", "team": "shop", "private": "x"}})
	f.shoot("api", garden.ShootOptions{Labels: kv{"tier": "prod"}, Workerless: true})
	f.shoot("far", garden.ShootOptions{Labels: kv{"tier": "prod"}, Spec: map[string]any{"region": "mars"}})
	f.shoot("dev", garden.ShootOptions{Labels: kv{"tier": "dev"}})
	f.run(spec{
		ShootSelector:    selecting(kv{"tier": "prod"}, `object.spec.region == "local"`),
		PropagateLabels:  []string{"tier", "team", "unset"},
		AdditionalLabels: kv{"team": "platform", "zone": "a", shootgrafter.LabelCareInstruction: "other"},
		AdditionalAnnotations: kv{
			"note": "hello", greenhouse.AnnotationPropagateAnnotations: "note", greenhouse.AnnotationAPIServerURL: "https://elsewhere.invalid",
		},
	})

	secret := f.secret("web", hasCA(web.CA), isFor(web),
		hasAnnotation(greenhouse.AnnotationAPIServerURL, web.URL), hasAnnotation(greenhouse.AnnotationWorkerless, ""),
		hasAnnotation(greenhouse.AnnotationPropagateLabels, shootgrafter.LabelCareInstruction+",team,tier,unset,zone"),
		hasAnnotation(shootgrafter.AnnotationManagedKeys, "greenhouse.sap/propagate-annotations,note,"+greenhouse.AnnotationAPIServerURL),
		hasAnnotation("note", "hello"), hasAnnotation(greenhouse.AnnotationPropagateAnnotations, "note"))
	f.equal(kv{"tier": "prod", "team": "shop", "zone": "a", shootgrafter.LabelCareInstruction: "ci"}, secret.Labels)
	f.equal(corev1.SecretType(greenhouse.SecretTypeOIDC), secret.Type)
	f.secret("api", hasAnnotation(greenhouse.AnnotationWorkerless, "true"), hasLabels(kv{"tier": "prod", "team": "platform", "zone": "a"}))
	f.listed("ci", "web", failed, "waiting for the hub to create the Cluster")
	f.must(f.noSecret("far"))
	f.must(f.noSecret("dev"))
	f.event(corev1.EventTypeNormal, "SecretCreated", "web")
	f.event(corev1.EventTypeNormal, "SecretCreated", "api")

	f.playGreenhouse("web")
	f.playGreenhouse("api")
	f.setConditions("api", meta.False(meta.Ready, "", "the token was refused"))
	f.listed("ci", "api", failed, "the token was refused")
	status := f.listed("ci", "web", onboarded).Status
	f.equal([]shootgrafter.ShootStatus{
		{Name: "api", Status: failed, Message: "the token was refused"},
		{Name: "far", Status: excluded, Message: "filtered out by CEL expression"},
		{Name: "web", Status: onboarded},
	}, status.Shoots)
	f.equal([]int{3, 2, 1}, []int{status.TotalTargetShootCount, status.CreatedClusters, status.FailedClusters})
	f.condition("ci", meta.Ready, metav1.ConditionFalse, "ShootsReconciledError", "api", "the token was refused")

	f.setConditions("api", meta.True(meta.Ready, "", ""))
	f.ready()
	f.condition("ci", shootgrafter.GardenClusterAccessReady, metav1.ConditionTrue, "GardenClusterAccessReady")
	f.condition("ci", shootgrafter.ShootControllerStarted, metav1.ConditionTrue, "Started")
	f.condition("ci", shootgrafter.ShootsReconciled, metav1.ConditionTrue, "Reconciled")
}

func TestShootStatusUpdateWritesNothingAndHubKeysSurviveChanges(t *testing.T) {
	f := newFixture(t)
	shoot := f.shoot("web", garden.ShootOptions{})
	f.run(spec{PropagateLabels: []string{"tier"}, AdditionalLabels: kv{"a": "1", "b": "2", "c": "3", "d": "4"}})
	f.playGreenhouse("web")
	f.ready()
	f.noWrites(func() {
		for progress := range 5 {
			f.must(shoot.PatchStatus(f.Context(), fmt.Sprintf(`{"status":{"lastOperation":{"state":"Processing","progress":%d}}}`, progress)))
		}
	})

	rotating := slices.Concat(shoot.CA, f.fleet.Hub.CA.PEM)
	f.must(shoot.SetCA(f.Context(), rotating))
	secret := f.secret("web", hasCA(rotating), hasAnnotation(greenhouse.AnnotationTokenLastUpdated, "today"))
	f.equal("hub", string(secret.Data[greenhouse.SecretKeyHubKubeconfig]))
	f.event(corev1.EventTypeNormal, "SecretUpdated", "web")
}

func TestNewAddressDropsTheHubKubeconfigInOneWrite(t *testing.T) {
	f := newFixture(t)
	shoot := f.shoot("web", garden.ShootOptions{})
	f.run(spec{AdditionalLabels: kv{"a": "1"}})
	f.playGreenhouse("web")
	f.ready()
	secretWrites := func() int {
		return len(f.requests(f.hubServer, func(r sandbox.Request) bool { return r.IsWrite() && r.Resource == "secrets" }))
	}
	before := secretWrites()

	f.must(shoot.SetAddress(f.Context(), shoot.URL+"/moved"))
	secret := f.secret("web", hasAnnotation(greenhouse.AnnotationAPIServerURL, shoot.URL+"/moved"), hasCA(shoot.CA))
	f.equal(1, len(secret.Data))
	f.noWrites(f.restart)
	f.equal(before+1, secretWrites())

	f.patchSpec(`{"additionalLabels":{"a":"2"}}`)
	f.secret("web", hasLabels(kv{"a": "2"}), hasAnnotation(greenhouse.AnnotationAPIServerURL, shoot.URL+"/moved"))
}

func TestOnlyTheOnboardersOwnKeysAreRemoved(t *testing.T) {
	f := newFixture(t)
	shoot := f.shoot("web", garden.ShootOptions{Labels: kv{"tier": "prod", "zone": "a"}})
	f.run(spec{PropagateLabels: []string{"tier", "zone"}, AdditionalLabels: kv{"team": "shop"}, AdditionalAnnotations: kv{"note": "x"}})
	f.secret("web")
	f.patch(&corev1.Secret{}, "web", person, `{"metadata":{"labels":{"mine":"1"},"annotations":{"mine":"1"}}}`)

	f.must(shoot.Patch(f.Context(), `{"metadata":{"labels":{"tier":null}}}`))
	f.secret("web", hasLabels(kv{"zone": "a", "team": "shop", "mine": "1"}))
	f.patchSpec(`{"propagateLabels":null,"additionalLabels":null,"additionalAnnotations":null}`)
	secret := f.secret("web", hasLabels(kv{"mine": "1"}), hasAnnotation("note", ""), hasAnnotation("mine", "1"))
	if keys, present := secret.Annotations[shootgrafter.AnnotationManagedKeys]; !present || keys != "" {
		t.Errorf("the list of managed keys is %q (present: %v), want it present and empty", keys, present)
	}
}

func TestWildcardsAreSpelledOutInOrderAndLeaveBookkeepingBehind(t *testing.T) {
	f := newFixture(t)
	f.shoot("web", garden.ShootOptions{
		Labels: kv{
			"a.example/z": "1", "a.example/b": "2", "a.example.org/c": "3", "shoot.gardener.cloud/status": "healthy",
			"argocd.argoproj.io/instance": "app", shootgrafter.LabelCareInstruction: "theirs", meta.LabelShard: "theirs",
		},
		Annotations: kv{
			"a.example/note": "n", "gardener.cloud/created-by": "someone", "gardener.cloud/timestamp": "now", "gardener.cloud/purpose": "p",
			ownership.LastAppliedAnnotation: "{}", greenhouse.AnnotationOIDCOverride: "{}", greenhouse.AnnotationWorkerless: "true",
			greenhouse.AnnotationPluginDeletion: "Retain", greenhouse.AnnotationAPIServerURL: "https://elsewhere.invalid",
		},
	})
	f.run(spec{
		PropagateLabels: []string{"a.example/*", "shoot.gardener.cloud/*", "argocd.argoproj.io/*", "graft.dev/*", shootgrafter.LabelCareInstruction},
		PropagateAnnotations: []string{
			"a.example/*", "gardener.cloud/*", "kubectl.kubernetes.io/*", "greenhouse.sap/*", "gardener.cloud/created-by",
			greenhouse.AnnotationPluginDeletion, greenhouse.AnnotationWorkerless, greenhouse.AnnotationAPIServerURL,
		},
		AdditionalAnnotations: kv{"team": "shop", "private": "x", greenhouse.AnnotationPropagateAnnotations: "team"},
	})
	f.secret("web", hasAnnotation(greenhouse.AnnotationWorkerless, ""), hasAnnotation(greenhouse.AnnotationOIDCOverride, ""))
	f.patch(&corev1.Secret{}, "web", person, `{"metadata":{"labels":{"a.example/mine":"4"}}}`)
	secret := f.secret("web", hasAnnotation(greenhouse.AnnotationPropagateLabels,
		"a.example/b,a.example/mine,a.example/z,"+shootgrafter.LabelCareInstruction+",shoot.gardener.cloud/status"))

	labels, annotations := propagation.From(secret)
	delete(annotations, greenhouse.AnnotationPropagationRecord)
	f.equal(secret.Labels, labels)
	f.equal("ci", labels[shootgrafter.LabelCareInstruction])
	f.equal(kv{
		"a.example/note": "n", "gardener.cloud/created-by": "someone", "gardener.cloud/purpose": "p",
		greenhouse.AnnotationPluginDeletion: "Retain", "team": "shop",
	}, annotations)
}

func TestShootThatStopsMatchingIsKeptCurrentAndListedOnce(t *testing.T) {
	f := newFixture(t)
	byLabel := f.shoot("by-label", garden.ShootOptions{Labels: kv{"tier": "prod"}})
	byCEL := f.shoot("by-cel", garden.ShootOptions{Labels: kv{"tier": "prod"}})
	f.run(spec{ShootSelector: selecting(kv{"tier": "prod"}, `object.status.lastOperation.state == "Succeeded"`), PropagateLabels: []string{"tier"}})
	f.playGreenhouse("by-label")
	f.playGreenhouse("by-cel")

	f.must(byLabel.Patch(f.Context(), `{"metadata":{"labels":{"tier":null}}}`))
	f.must(byCEL.PatchStatus(f.Context(), `{"status":{"lastOperation":{"state":"Processing"}}}`))
	for _, shoot := range []*garden.Shoot{byLabel, byCEL} {
		f.listed("ci", shoot.Name, excluded)
		f.must(shoot.SetCA(f.Context(), f.fleet.Hub.CA.PEM))
		f.must(shoot.SetAddress(f.Context(), shoot.URL+"/moved"))
		f.secret(shoot.Name, hasCA(f.fleet.Hub.CA.PEM), hasAnnotation(greenhouse.AnnotationAPIServerURL, shoot.URL+"/moved"), hasLabels(kv{"tier": "prod"}))
	}
	f.equal(1, f.ready().Status.TotalTargetShootCount)
}

func TestShootThatStartsMatchingIsOnboardedAndAnUnmatchedOneStillOffboarded(t *testing.T) {
	f := newFixture(t)
	shoot := f.shoot("late", garden.ShootOptions{})
	f.run(spec{ShootSelector: selecting(kv{"tier": "prod"}, "")})
	f.ready()
	f.must(shoot.Patch(f.Context(), `{"metadata":{"labels":{"tier":"prod"}}}`))
	f.secret("late")

	f.must(shoot.Patch(f.Context(), `{"metadata":{"labels":null}}`))
	f.listed("ci", "late", excluded)
	f.restart()
	f.must(shoot.Delete(f.Context()))
	f.eventually(func() error { return f.noSecret("late") })
}

func TestEditedOrDeletedSecretIsRestoredWithoutAShootEvent(t *testing.T) {
	f := newFixture(t)
	shoot := f.shoot("web", garden.ShootOptions{})
	f.run(spec{AdditionalLabels: kv{"team": "shop"}})
	first := f.secret("web")
	f.patch(&corev1.Secret{}, "web", person, `{"metadata":{"labels":{"team":"x"},"annotations":{"oidc.greenhouse.sap/api-server-url":null}},"data":{"ca.crt":"eA=="}}`)
	f.secret("web", hasLabels(kv{"team": "shop"}), hasCA(shoot.CA), hasAnnotation(greenhouse.AnnotationAPIServerURL, shoot.URL))

	f.patch(&corev1.Secret{}, "web", ownership.ManagerGreenhouse, `{"metadata":{"finalizers":["greenhouse.sap/cleanup"]}}`)
	f.must(f.hub.Delete(f.Context(), first))
	f.listed("ci", "web", failed, "being deleted")
	f.patch(&corev1.Secret{}, "web", ownership.ManagerGreenhouse, `{"metadata":{"finalizers":null}}`)
	f.secret("web", func(s *corev1.Secret) error { return differ(false, s.UID == first.UID) }, hasCA(shoot.CA))
}

func TestEveryShootThatCannotBeOnboardedIsListedWithItsCause(t *testing.T) {
	f := newFixture(t)
	noAddress := f.shoot("no-address", garden.ShootOptions{NoAddress: true})
	f.must(noAddress.SetAddresses(f.Context(), garden.Address{Name: "internal", URL: noAddress.URL}))
	noCA := f.shoot("no-ca", garden.ShootOptions{NoCA: true})
	emptyCA := f.shoot("empty-ca", garden.ShootOptions{NoCA: true})
	f.must(emptyCA.SetCA(f.Context(), nil))
	f.shoot("two--dashes", garden.ShootOptions{})
	refused := f.shoot("refused", garden.ShootOptions{})
	f.shoot("fine", garden.ShootOptions{})
	f.run(spec{})
	f.secret("refused")
	f.patch(&corev1.Secret{}, "refused", person, `{"immutable":true}`)
	f.must(refused.SetCA(f.Context(), f.fleet.Hub.CA.PEM))

	for shoot, reason := range (kv{"no-address": "APIServerURLMissing", "no-ca": "CAConfigMapFetchFailed", "empty-ca": "CADataMissing", "refused": "SecretOperationFailed"}) {
		f.event(corev1.EventTypeWarning, reason, shoot)
	}
	f.listed("ci", "no-address", failed, "external address")
	f.listed("ci", "two--dashes", failed, "single dashes")
	var names []string
	for _, entry := range f.listed("ci", "refused", failed, "immutable").Status.Shoots {
		names = append(names, entry.Name)
	}
	f.equal([]string{"empty-ca", "fine", "no-address", "no-ca", "refused", "two--dashes"}, names)
	f.secret("fine")

	f.must(noAddress.SetAddress(f.Context(), noAddress.URL))
	f.must(noCA.SetCA(f.Context(), noCA.CA))
	f.must(emptyCA.SetCA(f.Context(), emptyCA.CA))
	for _, shoot := range []*garden.Shoot{noAddress, noCA, emptyCA} {
		f.secret(shoot.Name, hasCA(shoot.CA))
	}
}

func TestWriterThatKeepsDeletingASecretIsBrakedAndReported(t *testing.T) {
	f := newFixture(t)
	f.shoot("web", garden.ShootOptions{})
	f.run(spec{})
	f.await("ci", func(ci *shootgrafter.CareInstruction) error {
		f.must(client.IgnoreNotFound(f.hub.Delete(f.Context(), &corev1.Secret{ObjectMeta: f.named("web")})))
		return expect.Contains(fmt.Sprint(ci.Status.Shoots), "another writer keeps changing Secret")
	})
}

func TestPersonsEntriesStayInTheListOfAnnotationsToPropagate(t *testing.T) {
	const list = greenhouse.AnnotationPropagateAnnotations
	f := newFixture(t)
	f.shoot("web", garden.ShootOptions{Annotations: kv{"note": "n"}})
	f.run(spec{})
	f.secret("web")
	f.patch(&corev1.Secret{}, "web", person, `{"metadata":{"annotations":{"mine":"m","`+list+`":"mine"}}}`)
	f.patchSpec(`{"propagateAnnotations":["note"]}`)
	f.secret("web", hasAnnotation(list, "mine,note"))
	f.patchSpec(`{"propagateAnnotations":null}`)
	f.secret("web", hasAnnotation(list, "mine"), hasAnnotation("note", ""), hasAnnotation("mine", "m"))
}
