package onboarding_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/graft-fleet/graft/api/crds"
	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func TestBadSelectorNamesItsFieldAndKeepsWhatWasOnboarded(t *testing.T) {
	f := newFixture(t)
	shoot := f.shoot("web", garden.ShootOptions{})
	f.run(spec{AdditionalLabels: kv{"team": "shop"}})
	uid := f.secret("web").UID

	f.patchSpec(`{"shootSelector":{"expression":"object.spec.region = 1"}}`)
	f.condition("ci", meta.Ready, metav1.ConditionFalse, "ShootControllerError", "spec.shootSelector.expression", "correct", "column 20")
	f.listed("ci", "web", excluded, "CEL evaluation failed: ")
	f.event(corev1.EventTypeWarning, "CELFilterError", "web")
	f.patchSpec(`{"shootSelector":{"expression":null,"labelSelector":{"matchExpressions":[{"key":"a","operator":"Like"}]}}}`)
	f.condition("ci", meta.Ready, metav1.ConditionFalse, "ShootControllerError", "spec.shootSelector.labelSelector", "Like")

	f.shoot("new", garden.ShootOptions{})
	f.must(shoot.SetCA(f.Context(), f.fleet.Hub.CA.PEM))
	f.equal(uid, f.secret("web", hasCA(f.fleet.Hub.CA.PEM), hasLabels(kv{"team": "shop"})).UID)
	f.must(f.noSecret("new"))
	f.patchSpec(`{"shootSelector":null}`)
	f.secret("new")
}

func TestInvalidKeyNamesItsFieldAndRemovesNothing(t *testing.T) {
	f := newFixture(t)
	f.shoot("web", garden.ShootOptions{})
	f.run(spec{AdditionalLabels: kv{"team": "shop", "zone": "a"}, AdditionalAnnotations: kv{"note": "x"}})
	before := f.secret("web")

	f.patchSpec(`{"additionalLabels":{"team":null,"te am":"shop","zone":"not valid","fine":"1"},"additionalAnnotations":{"note":null,"no/t/e":"x"},"propagateLabels":["tier*"]}`)
	f.condition("ci", meta.Ready, metav1.ConditionFalse, "ShootControllerError", `spec.additionalLabels: correct or remove "te am"`,
		"spec.additionalLabels[zone]", `spec.additionalAnnotations: correct or remove "no/t/e"`, "spec.propagateLabels", "prefix/*")
	f.secret("web", hasLabels(kv{"team": "shop", "zone": "a", "fine": "1"}), hasAnnotation("note", "x"),
		hasAnnotation(greenhouse.AnnotationPropagateLabels, "fine,"+before.Annotations[greenhouse.AnnotationPropagateLabels]))
	f.shoot("new", garden.ShootOptions{})
	f.secret("new", hasLabels(kv{"fine": "1"}))

	f.patchSpec(`{"additionalLabels":{"te am":null,"zone":null},"additionalAnnotations":null,"propagateLabels":null}`)
	f.secret("web", hasLabels(kv{"fine": "1"}), hasAnnotation("note", ""))
}

func TestSpecIsNeverRewritten(t *testing.T) {
	f := newFixture(t)
	shoot := f.shoot("web", garden.ShootOptions{})
	f.run(spec{EnableRBAC: new(false)})
	f.playGreenhouse("web")
	ci := f.ready()
	f.equal([]string{shootgrafter.Finalizer}, ci.Finalizers)
	f.equal(int64(1), ci.Generation)
	f.equal(new(false), ci.Spec.EnableRBAC)
	f.equal(0, shoot.AdminKubeconfigs())
}

func TestInstructionAndItsSecretsBelongToOneShard(t *testing.T) {
	f := newFixture(t)
	f.shoot("web", garden.ShootOptions{})
	for name, s := range map[string]spec{
		"blue":  {ClusterNameTemplate: "blue-{shoot}"},
		"split": {ClusterNameTemplate: "split-{shoot}", AdditionalLabels: kv{meta.LabelShard: "green"}},
	} {
		ci := f.instruction(name, s)
		ci.Labels = kv{meta.LabelShard: "blue"}
		f.must(f.hub.Create(f.Context(), ci))
	}
	f.shard = "blue"
	f.run(spec{})
	f.secret("blue-web", hasLabels(kv{meta.LabelShard: "blue"}))
	f.secret("split-web", hasLabels(kv{meta.LabelShard: "green"}))
	f.settle()
	f.must(f.noSecret("web"))

	f.patch(&shootgrafter.CareInstruction{}, "ci", person, `{"metadata":{"labels":{"graft.dev/shard":"blue"}}}`)
	f.secret("web", hasLabels(kv{meta.LabelShard: "blue"}))
}

// gauges returns the organization's series, as "name shoot".
func (f *fixture) gauges() map[string]float64 {
	families, err := metrics.Registry.Gather()
	f.must(err)
	values := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			labels := kv{}
			for _, pair := range metric.GetLabel() {
				labels[pair.GetName()] = pair.GetValue()
			}
			if labels["namespace"] == f.org && labels["care_instruction"] == "ci" && labels["garden_namespace"] == f.project.Namespace {
				values[strings.TrimSpace(family.GetName()+" "+labels["shoot_name"])] = metric.GetGauge().GetValue()
			}
		}
	}
	return values
}

func TestSeriesDisappearWithTheirShootOrInstruction(t *testing.T) {
	f := newFixture(t)
	f.shoot("web", garden.ShootOptions{})
	api := f.shoot("api", garden.ShootOptions{})
	f.run(spec{})
	f.playGreenhouse("web")
	f.createCluster("api", f.secret("api").Labels)
	want := map[string]float64{
		"shoot_grafter_total_target_shoots": 2, "shoot_grafter_created_clusters": 2, "shoot_grafter_failed_clusters": 1,
		"shoot_grafter_shoot_onboarded web": 1, "shoot_grafter_shoot_onboarded api": 0,
	}
	check := func() error { return differ(want, f.gauges()) }
	f.eventually(check)

	f.must(api.Delete(f.Context()))
	want = map[string]float64{
		"shoot_grafter_total_target_shoots": 1, "shoot_grafter_created_clusters": 1, "shoot_grafter_failed_clusters": 0, "shoot_grafter_shoot_onboarded web": 1,
	}
	f.eventually(check)

	f.must(f.hub.Delete(f.Context(), f.ready()))
	want = nil
	f.eventually(check)
}

func TestDeletingAnInstructionKeepsAllThatItMade(t *testing.T) {
	f := newFixture(t)
	shoot := f.shoot("web", garden.ShootOptions{})
	f.run(spec{})
	f.playGreenhouse("web")
	f.ready()
	f.patch(&shootgrafter.CareInstruction{}, "ci", person, fmt.Sprintf(`{"metadata":{"finalizers":[%q,"a.example/hold"]}}`, shootgrafter.Finalizer))
	f.must(f.hub.Delete(f.Context(), f.ready()))
	f.condition("ci", meta.Delete, metav1.ConditionFalse, "PendingDeletion")
	f.await("ci", func(ci *shootgrafter.CareInstruction) error { return differ([]string{"a.example/hold"}, ci.Finalizers) })
	f.noWrites(func() { f.must(shoot.Delete(f.Context())) })
	f.secret("web")
}

func TestManyShootsCanBeToldApartInFewEvents(t *testing.T) {
	f := newFixture(t)
	var names []string
	for i := range 60 {
		names = append(names, f.shoot(fmt.Sprintf("shoot-%02d", i), garden.ShootOptions{}).Name)
	}
	f.run(spec{})
	f.eventually(func() error {
		var notes string
		for _, event := range f.events("SecretCreated") {
			notes += event.Note
		}
		return expect.Contains(notes, names...)
	})
	if events := len(f.events("SecretCreated")); events > len(names)/2 {
		t.Errorf("%d events for %d Shoots", events, len(names))
	}
}

// The hub has no Cluster CRD, and a CareInstruction CRD that prunes the newer status field as shoot-grafter's does.
func TestWorksWithoutTheClusterKindAndUnderAnOlderCRD(t *testing.T) {
	t.Parallel()
	hub := sandboxtest.Fleet(t).Server(t, "second")
	for definition := range bytes.SplitSeq(crds.All(), []byte("\n---\n")) {
		if bytes.Contains(definition, []byte("name: careinstructions.")) {
			if err := hub.InstallCRDs(t.Context(), bytes.ReplaceAll(definition, []byte("shootControllerRestartCount"), []byte("unrelated"))); err != nil {
				t.Fatal(err)
			}
		}
	}
	f := newOrganizationIn(t, hub)
	shoot := f.shoot("web", garden.ShootOptions{})
	f.run(spec{})
	f.listed("ci", "web", failed, "waiting for the hub to create the Cluster")

	f.setCredential("garden", []byte("broken"))
	f.condition("ci", shootgrafter.GardenClusterAccessReady, metav1.ConditionFalse, "GardenClusterAccessError")
	f.setCredential("garden", f.project.Admin.Kubeconfig)
	ci := f.condition("ci", shootgrafter.GardenClusterAccessReady, metav1.ConditionTrue, "GardenClusterAccessReady")
	f.equal(0, ci.Status.ShootControllerRestartCount)
	f.noWrites(f.restart)

	f.must(shoot.Delete(f.Context()))
	f.eventually(func() error { return f.noSecret("web") })
	f.equal(0, len(f.requests(hub, func(r sandbox.Request) bool { return r.Code == 403 })))
}
