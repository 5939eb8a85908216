package onboarding_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/issuers"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
)

const (
	hubIssuer, newIssuer, theirIssuer = "https://hub.example", "https://new.example", "https://their.example"

	ownConfigMap = "ci-greenhouse-auth"
)

func issuer(url, prefix string) string {
	return fmt.Sprintf("- issuer: {url: %q, audiences: [greenhouse]}\n  claimMappings: {username: {claim: sub, prefix: %q}}\n", url, prefix)
}

func authentication(entries ...string) kv {
	return kv{"config.yaml": "apiVersion: apiserver.config.k8s.io/v1beta1\nkind: AuthenticationConfiguration\njwt:\n" + strings.Join(entries, "")}
}

func (f *fixture) setIssuers(entries ...string) {
	f.Helper()
	configMap := &corev1.ConfigMap{ObjectMeta: f.named("auth"), Data: authentication(entries...)}
	if err := f.hub.Update(f.Context(), configMap); err != nil {
		f.must(f.hub.Create(f.Context(), configMap))
	}
}

func (f *fixture) gardenConfigMap(name string, data kv) *corev1.ConfigMap {
	f.Helper()
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.project.Namespace, Name: name}, Data: data}
	f.must(f.garden.Create(f.Context(), configMap))
	return configMap
}

func naming(configMap string) map[string]any {
	return map[string]any{"kubernetes": map[string]any{"kubeAPIServer": map[string]any{"structuredAuthentication": map[string]any{"configMapName": configMap}}}}
}

// trusts waits until a garden ConfigMap has exactly these issuers.
func (f *fixture) trusts(name string, urls ...string) (configMap *corev1.ConfigMap) {
	f.Helper()
	f.eventually(func() error {
		configMap = &corev1.ConfigMap{}
		if err := f.garden.Get(f.Context(), client.ObjectKey{Namespace: f.project.Namespace, Name: name}, configMap); err != nil {
			return err
		}
		list, err := issuers.Parse(configMap.Data["config.yaml"])
		f.must(err)
		return differ(urls, issuers.URLs(list))
	})
	return configMap
}

func (f *fixture) read(shoot *garden.Shoot) *unstructured.Unstructured {
	f.Helper()
	object, err := shoot.Get(f.Context())
	f.must(err)
	return object
}

var configMapField = []string{"spec", "kubernetes", "kubeAPIServer", "structuredAuthentication", "configMapName"}

func (f *fixture) pointsAt(shoot *garden.Shoot, configMap string) {
	f.Helper()
	f.eventually(func() error {
		name, _, _ := unstructured.NestedString(f.read(shoot).Object, configMapField...)
		return differ(configMap, name)
	})
}

func (f *fixture) reconciled(shoot *garden.Shoot, times int) {
	f.Helper()
	f.eventually(func() error {
		got, err := shoot.Reconciles(f.Context())
		f.must(err)
		return differ(times, got)
	})
}

func (f *fixture) gardenWrites(resource string) int {
	return len(f.requests(f.fleet.Garden.ControlPlane, func(r sandbox.Request) bool { return r.IsWrite() && r.Resource == resource }))
}

func TestPointingAShootAtItsIssuersChangesOnlyThatField(t *testing.T) {
	f := newFixture(t)
	shoot := f.shoot("web", garden.ShootOptions{
		Annotations: kv{"gardener.cloud/operation": "rotate-ca-start"},
		Spec:        map[string]any{"kubernetes": map[string]any{"kubeAPIServer": map[string]any{"tlsMinVersion": "1.3", "big": int64(1<<53 + 1)}}},
	})
	want := f.read(shoot)
	f.must(unstructured.SetNestedField(want.Object, ownConfigMap, configMapField...))
	f.setIssuers(issuer(hubIssuer, "greenhouse:"))
	f.run(spec{AuthenticationConfigMapName: "auth"})

	f.pointsAt(shoot, ownConfigMap)
	got := f.read(shoot)
	f.equal([]any{want.Object["spec"], want.GetAnnotations(), want.GetLabels()}, []any{got.Object["spec"], got.GetAnnotations(), got.GetLabels()})
	f.equal("ci", f.trusts(ownConfigMap, hubIssuer).Labels[shootgrafter.LabelCareInstruction])
	f.event(corev1.EventTypeNormal, "OIDCConfigured", "web")
	hubConfigMap := &corev1.ConfigMap{}
	f.must(f.hub.Get(f.Context(), f.key("auth"), hubConfigMap))
	f.equal("true", hubConfigMap.Labels[shootgrafter.LabelAuthConfigMap])
}

func TestOnlyIssuersThatWereAddedAreRemoved(t *testing.T) {
	f := newFixture(t)
	f.gardenConfigMap("theirs", authentication("# Our own people.\n"+issuer(theirIssuer, "staff:")))
	shoot := f.shoot("web", garden.ShootOptions{Spec: naming("theirs")})
	f.setIssuers(issuer(hubIssuer, "greenhouse:"))
	f.run(spec{AuthenticationConfigMapName: "auth"})
	f.trusts("theirs", hubIssuer, theirIssuer)
	f.reconciled(shoot, 1)

	f.setIssuers(issuer(newIssuer, "greenhouse:"))
	f.trusts("theirs", newIssuer, theirIssuer)
	f.reconciled(shoot, 2)

	f.must(f.hub.Delete(f.Context(), &corev1.ConfigMap{ObjectMeta: f.named("auth")}))
	f.condition("ci", meta.Ready, metav1.ConditionFalse, "ShootsReconciledError", "spec.authenticationConfigMapName", "create it")
	f.event(corev1.EventTypeWarning, "OIDCConfigurationFailed", "web")
	f.trusts("theirs", newIssuer, theirIssuer)

	f.patchSpec(`{"authenticationConfigMapName":null}`)
	f.must(expect.Contains(f.trusts("theirs", theirIssuer).Data["config.yaml"], "# Our own people."))
	f.reconciled(shoot, 3)
	f.secret("web", hasAnnotation(shootgrafter.AnnotationShootAccess, ""))
}

func TestSharedConfigMapIsWrittenOnceAndEachShootTriggeredOnceAcrossARestart(t *testing.T) {
	f := newFixture(t)
	var shoots []*garden.Shoot
	for i := range 8 {
		shoots = append(shoots, f.shoot(fmt.Sprint("shoot-", i), garden.ShootOptions{}))
	}
	f.setIssuers(issuer(hubIssuer, "greenhouse:"))
	f.run(spec{AuthenticationConfigMapName: "auth"})
	for _, shoot := range shoots {
		f.pointsAt(shoot, ownConfigMap)
	}
	// These miss the edit, so the rollout is certain to be half done at the restart.
	for _, shoot := range shoots[4:] {
		f.must(shoot.SetHibernated(f.Context(), true))
		f.listed("ci", shoot.Name, failed, "hibernated")
	}
	f.setIssuers(issuer(newIssuer, "greenhouse:"))
	f.reconciled(shoots[0], 1)
	f.stop()
	for _, shoot := range shoots[4:] {
		f.must(shoot.SetHibernated(f.Context(), false))
	}
	f.start()
	for _, shoot := range shoots {
		f.reconciled(shoot, 1)
	}
	f.settle()
	for _, shoot := range shoots {
		f.reconciled(shoot, 1)
	}
	f.trusts(ownConfigMap, newIssuer)
	f.equal(2, f.gardenWrites("configmaps"))
}

func TestIssuerInOtherFormattingIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	f.gardenConfigMap("theirs", authentication(`  # For the hub.
  - claimMappings:
      groups: {claim: "", prefix: null}
      username: {prefix: 'greenhouse:', claim: sub}
    issuer:
      audiences:
        - greenhouse
      url: https://hub.example
`))
	f.shoot("web", garden.ShootOptions{Spec: naming("theirs")})
	f.setIssuers(issuer(hubIssuer, "greenhouse:"))
	f.run(spec{AuthenticationConfigMapName: "auth"})
	f.playGreenhouse("web")
	f.ready()
	f.settle()
	f.equal(0, f.gardenWrites("configmaps")+f.gardenWrites("shoots"))
}

func TestRolloutKeepsPendingOperationsAndSaysWhatItWaitsFor(t *testing.T) {
	f := newFixture(t)
	const operation = "gardener.cloud/operation"
	f.gardenConfigMap("theirs", authentication(issuer(theirIssuer, "staff:")))
	rotating := f.shoot("rotating", garden.ShootOptions{Spec: naming("theirs"), Annotations: kv{operation: "rotate-ca-start"}})
	busy := f.shoot("busy", garden.ShootOptions{Spec: naming("theirs"), Annotations: kv{operation: "maintain"}})
	broken := f.shoot("broken", garden.ShootOptions{Spec: naming("theirs")})
	f.must(broken.PatchStatus(f.Context(), `{"status":{"lastOperation":{"state":"Failed"}}}`))
	confined := f.shoot("confined", garden.ShootOptions{Spec: map[string]any{"maintenance": map[string]any{"confineSpecUpdateRollout": true}}})
	f.setIssuers(issuer(hubIssuer, "greenhouse:"))
	f.run(spec{AuthenticationConfigMapName: "auth"})

	f.reconciled(rotating, 1)
	f.listed("ci", "busy", failed, `pending operation "maintain"`)
	f.listed("ci", "broken", failed, "retry")
	f.listed("ci", "confined", failed, "maintenance window")
	f.pointsAt(confined, ownConfigMap)
	f.noWrites(f.restart)
	f.reconciled(confined, 0)
	for shoot, want := range map[*garden.Shoot]string{rotating: "rotate-ca-start", busy: "maintain", broken: ""} {
		f.equal(want, f.read(shoot).GetAnnotations()[operation])
	}

	f.must(busy.Patch(f.Context(), `{"metadata":{"annotations":{"gardener.cloud/operation":null}}}`))
	f.reconciled(busy, 1)
	f.must(confined.Patch(f.Context(), `{"metadata":{"annotations":{"gardener.cloud/operation":"reconcile"}}}`))
	f.playGreenhouse("confined")
	f.await("ci", func(ci *shootgrafter.CareInstruction) error {
		return differ(shootgrafter.ShootStatus{Name: "confined", Status: onboarded}, ci.Status.Shoots[2])
	})
}

func TestBindingFollowsTheUsernamePrefix(t *testing.T) {
	f := newFixture(t)
	f.gardenConfigMap("theirs", authentication(issuer(hubIssuer, "hub:")))
	f.shoot("web", garden.ShootOptions{Server: f.server(), Spec: naming("theirs")})
	f.run(spec{EnableRBAC: new(true)})
	f.bound(f.server(), f.user("web"))
	f.listed("ci", "web", failed, `prefix "hub:"`, "spec.authenticationConfigMapName")

	f.setIssuers(issuer(hubIssuer, "hub:"))
	f.patchSpec(`{"authenticationConfigMapName":"auth"}`)
	f.bound(f.server(), "hub:system:serviceaccount:"+f.org+":web")
}

func TestWriterThatKeepsUndoingTheIssuersIsBrakedAndReported(t *testing.T) {
	f := newFixture(t)
	theirs := authentication(issuer(theirIssuer, "staff:"))
	f.gardenConfigMap("theirs", theirs)
	f.shoot("web", garden.ShootOptions{Spec: naming("theirs")})
	f.setIssuers(issuer(hubIssuer, "greenhouse:"))
	f.run(spec{AuthenticationConfigMapName: "auth"})
	undo := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"data":{"config.yaml":%q}}`, theirs["config.yaml"]))
	for range 5 {
		f.must(f.garden.Patch(f.Context(), f.trusts("theirs", hubIssuer, theirIssuer), undo))
	}
	f.listed("ci", "web", failed, "another writer keeps changing ConfigMap")
	f.trusts("theirs", theirIssuer)
}
