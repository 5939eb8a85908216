package plugin_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/controller/controllertest"
)

func TestSecondPluginForOneReleaseConflictsAndUninstallsNothing(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.clusterVia("alias", a.server, a.server.Config)
	w.define()
	create := func(name, cluster string) {
		p := w.newPlugin(name, cluster, value("greeting", fmt.Sprintf("%q", name)))
		p.Spec.ReleaseName = ""
		w.create(p)
	}
	create("owner", "a")
	w.start()
	w.awaitPlugin("owner", "Ready=True")
	for name, cluster := range pairs("another", "a", "aliased", "alias") {
		create(name, cluster)
		w.awaitPlugin(name, "HelmReleaseCreated=False/ReleaseConflict", "owner")
		remove[greenhouse.Plugin](w, name)
		awaitGone[greenhouse.Plugin](w, name)
	}
	a.wantRevisions("app", "deployed")
	a.awaitData("app", "greeting", "owner")

	create("heir", "a")
	w.awaitPlugin("heir", "Ready=False/ReleaseConflict")
	remove[greenhouse.Plugin](w, "owner")
	a.awaitData("app", "greeting", "heir")
}

func TestAnotherReleasesObjectIsNeverAdopted(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define("templates/shared.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}}")
	w.create(w.newPlugin("first", "a"))
	w.start()
	w.awaitPlugin("first", "Ready=True")
	w.create(w.newPlugin("second", "a"))
	w.awaitPlugin("second", "Ready=False/InstallFailed", "shared belongs to Helm release "+w.org+"/first")
	a.wantRevisions("second", "")
}

func TestRetainKeepsTheReleaseForItsNextPlugin(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define()
	p := w.newPlugin("p", "a")
	p.Spec.DeletionPolicy = greenhouse.DeletionPolicyRetain
	w.create(p)
	w.start()
	w.awaitPlugin("p", "Ready=True")
	remove[greenhouse.Plugin](w, "p")
	awaitGone[greenhouse.Plugin](w, "p")

	// One that never got to the release does not take it along.
	waiting := w.newPlugin("waiting", "a", value("greeting", `"other"`))
	waiting.Spec.ReleaseName, waiting.Spec.WaitFor = "p", []greenhouse.WaitForItem{{PluginRef: greenhouse.PluginReference{Name: "nothing"}}}
	w.create(waiting)
	w.awaitPlugin("waiting", "Ready=False/DependencyNotReady")
	remove[greenhouse.Plugin](w, "waiting")
	awaitGone[greenhouse.Plugin](w, "waiting")

	next := w.newPlugin(strings.Repeat("long", 20), "a")
	next.Spec.ReleaseName = "p"
	w.create(next)
	w.awaitRevision(next.Name, 1)
	w.setValues(next.Name, value("greeting", `"new"`))
	w.awaitRevision(next.Name, 2)
	remove[greenhouse.Plugin](w, next.Name)
	awaitGone[greenhouse.Plugin](w, next.Name)
	a.wantRevisions("p", "")
}

func TestDriftIsRepairedExceptWhereIgnored(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define("templates/deployment.yaml", deployment, "templates/more.yaml", `
{apiVersion: v1, kind: Secret, metadata: {name: s, labels: null}, stringData: {mine: a, theirs: b}}
---
{apiVersion: v1, kind: Service, metadata: {name: svc}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: listed}}]}`)
	p := w.newPlugin("p", "a", value("replicas", "1"))
	p.Spec.IgnoreDifferences = []greenhouse.IgnoreDifference{
		{Group: "apps", Kind: "Deployment", Paths: []string{"/spec/replicas"}}, {Kind: "Secret", Name: "s", Paths: []string{"/data/theirs"}},
	}
	w.create(p)
	w.start()
	a.makeReady("p", 1, 1)
	w.awaitPlugin("p", "Ready=True")
	a.patch(&appsv1.Deployment{}, "p", `{"spec": {"replicas": 7}}`)
	a.patch(&corev1.Secret{}, "s", `{"stringData": {"theirs": "kept"}}`)
	a.patch(&corev1.ConfigMap{}, "p", `{"data": {"added": "by a person"}}`)
	w.restartQuietly(a)

	a.patch(&appsv1.Deployment{}, "p", `{"spec": {"template": {"spec": {"containers": [{"name": "c", "image": "two"}]}}}}`)
	a.patch(&corev1.Secret{}, "s", `{"stringData": {"mine": "changed"}}`)
	a.patch(&corev1.ConfigMap{}, "p", `{"data": {"greeting": "changed", "chart": null}}`)
	w.must(a.Delete(t.Context(), a.configMap("listed")))
	w.eventually(func() error {
		var d appsv1.Deployment
		var s corev1.Secret
		w.must(a.Get(t.Context(), client.ObjectKey{Namespace: w.org, Name: "p"}, &d))
		w.must(a.Get(t.Context(), client.ObjectKey{Namespace: w.org, Name: "s"}, &s))
		data, container := a.configMap("p").Data, d.Spec.Template.Spec.Containers[0]
		got := fmt.Sprintln(*d.Spec.Replicas, container.Image, len(container.Env), string(s.Data["mine"]), string(s.Data["theirs"]), data["greeting"], data["chart"], data["added"], a.configMap("listed") != nil)
		if got != "7 one 2 a kept chart 1.0.0 by a person true\n" {
			return fmt.Errorf("have %s; %s", got, w.summary())
		}
		return nil
	})
	w.awaitEvent("DriftCorrected")
	a.awaitVisits(2)
	a.wantRevisions("p", "deployed")
	w.restartQuietly(a)
}

func TestPresetOverwritesItsPluginsAndLeavesOthersAlone(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.cluster("b")
	w.create(w.newPlugin("app-b", "b"))
	preset := w.newPreset(greenhouse.AnnotationPropagateLabels, "team, x.io/*")
	preset.Labels = pairs("team", "t", "x.io/y", "z", "other", "o")
	w.create(preset)
	w.start()
	w.awaitPreset("PluginFailed=True/PluginDefinitionNotFound")
	w.define()
	w.awaitPreset("PluginSkipped=True", "app-b")
	w.awaitPreset("Ready=True")

	edit(w, "app-a", func(p *greenhouse.Plugin) { p.Spec.DisplayName, p.Labels["mine"] = "changed", "yes" })
	edit(w, "app", func(p *greenhouse.PluginPreset) { delete(p.Labels, "team"); p.Spec.Plugin.ReleaseName = "renamed" })
	w.eventually(func() error {
		p := get[greenhouse.Plugin](w, "app-a")
		if got := fmt.Sprint(p.Spec.DisplayName, p.Spec.ReleaseName, p.Labels["team"], p.Labels["other"], p.Labels["x.io/y"], p.Labels["mine"]); got != "app aappzyes" {
			return fmt.Errorf("have %q", got)
		}
		return nil
	})
	edit(w, "app", func(p *greenhouse.PluginPreset) { p.Spec.Plugin.ReleaseNamespace = "elsewhere" })
	w.awaitPreset("Ready=False/PluginReconcileFailed", "cannot move")

	// A selector that cannot be used proves nothing about any cluster.
	edit(w, "app", func(p *greenhouse.PluginPreset) { p.Spec.ClusterSelector = metav1.LabelSelector{} })
	w.awaitPreset("ClusterListEmpty=True/InvalidClusterSelector", "is empty")
	edit(w, "app", func(p *greenhouse.PluginPreset) {
		p.Spec.ClusterSelector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "tier", Operator: "Near"}}
		p.Spec.DeletionPolicy = greenhouse.DeletionPolicyRetain
	})
	w.awaitPreset("Ready=False/InvalidClusterSelector", "Near")
	remove[greenhouse.PluginPreset](w, "app")
	awaitGone[greenhouse.PluginPreset](w, "app")
	if p := get[greenhouse.Plugin](w, "app-a"); len(p.OwnerReferences) > 0 || p.DeletionTimestamp != nil || p.Labels[greenhouse.LabelPluginPreset] != "app" {
		t.Errorf("not retained: %+v", p.ObjectMeta)
	}
	a.wantRevisions("app", "deployed")
}

func TestKeepUnmatchedKeepsTheRelease(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define()
	w.create(w.newPreset(meta.AnnotationKeepUnmatched, "true"))
	w.start()
	w.awaitPreset("Ready=True")
	edit(w, "a", func(c *greenhouse.Cluster) { c.Labels = nil })
	w.awaitPreset("ClusterListEmpty=True", "no longer match: a")
	a.wantRevisions("app", "deployed")
	annotate[greenhouse.PluginPreset](w, "app", meta.AnnotationKeepUnmatched, "false")
	awaitGone[greenhouse.Plugin](w, "app-a")
	a.wantRevisions("app", "")
}

func TestPluginBelongsToTheShardOfItsCluster(t *testing.T) {
	w := newWorld(t)
	a, b := w.cluster("a"), w.cluster("b", meta.LabelShard, "blue")
	w.define()
	w.create(w.newPreset())
	w.start()
	w.awaitPlugin("app-a", "Ready=True")
	w.awaitPreset("AllPluginsReady=False", "1 of 2")
	b.wantUntouched()
	w.stop()

	w.upgradeDefinition("2.0.0")
	before := len(controllertest.Writes(t, w.hub))
	w.shard, w.options.DriftInterval = "blue", 100*time.Millisecond
	w.start()
	w.awaitPlugin("app-b", "Ready=True")
	b.awaitVisits(2)
	a.wantRevisions("app", "deployed")
	for _, write := range controllertest.Writes(t, w.hub)[before:] {
		if write.Name != "app-b" {
			t.Errorf("the shard wrote %s", write)
		}
	}
}

func TestRetainPresetKeepsReleasesInAForegroundDeletion(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define()
	preset := w.newPreset()
	preset.Spec.DeletionPolicy = greenhouse.DeletionPolicyRetain
	w.create(preset)
	w.start()
	w.awaitPreset("Ready=True")
	w.stop()
	// The test stands in for the garbage collector.
	remove[greenhouse.PluginPreset](w, "app")
	remove[greenhouse.Plugin](w, "app-a")
	w.start()
	awaitGone[greenhouse.PluginPreset](w, "app")
	awaitGone[greenhouse.Plugin](w, "app-a")
	a.wantRevisions("app", "deployed")
}

func TestEditedPortIsRestoredAndAnAddedOneStays(t *testing.T) {
	w := newWorld(t)
	w.options.DriftInterval = 200 * time.Millisecond
	a := w.cluster("a")
	w.define("templates/service.yaml", "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: 80}]}}")
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitPlugin("p", "Ready=True")
	service := &corev1.Service{ObjectMeta: w.named("web")}
	w.must(a.Patch(t.Context(), service, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"ports":[{"name":"http","port":81},{"name":"mine","port":82}]}}`))))
	w.eventually(func() error {
		w.must(a.Get(t.Context(), client.ObjectKeyFromObject(service), service))
		ports := map[string]int32{}
		for _, port := range service.Spec.Ports {
			ports[port.Name] = port.Port
		}
		if len(ports) != 2 || ports["http"] != 80 || ports["mine"] != 82 {
			return fmt.Errorf("have %v; %s", ports, w.summary())
		}
		return nil
	})
	w.awaitRevision("p", 1)
}
