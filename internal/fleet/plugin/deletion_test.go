package plugin_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
)

func TestDeletingAFailedInstallKeepsWhatItAdopted(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	a.put(&corev1.ConfigMap{ObjectMeta: w.named("existing"), Data: pairs("precious", "data")})
	time.Sleep(time.Second) // The resolution of creation times.
	w.define("templates/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: existing}}",
		"templates/service.yaml", "{apiVersion: v1, kind: Service, metadata: {name: invalid}}")
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitPlugin("p", "Ready=False/FluxHelmReleaseStalled")
	if len(a.configMap("existing").Annotations) == 0 || a.configMap("p") == nil {
		t.Fatal("the install did not get as far as the ConfigMaps")
	}
	remove[greenhouse.Plugin](w, "p")
	awaitGone[greenhouse.Plugin](w, "p")
	a.wantRevisions("p", "")
	if kept := a.configMap("existing"); kept == nil || kept.Data["precious"] != "data" || len(kept.Annotations) > 0 || a.configMap("p") != nil {
		t.Errorf("adopted: %v; installed: %v", kept, a.configMap("p"))
	}
}

func TestRetainCountsInTheEditThatEndsAMatchOrPrecedesADeletion(t *testing.T) {
	for name, deleted := range map[string]bool{"unmatched": false, "deleted": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a := w.cluster("a")
			w.define()
			w.create(w.newPreset())
			w.start()
			w.awaitPreset("Ready=True")
			w.stop()
			edit(w, "app", func(p *greenhouse.PluginPreset) {
				p.Spec.Plugin.DeletionPolicy, p.Spec.ClusterSelector.MatchLabels = greenhouse.DeletionPolicyRetain, pairs("tier", "dev")
			})
			w.wantPreview(w.client, true, "a app-a keep: the cluster no longer matches the preset, and its deletion policy is Retain")
			if deleted {
				remove[greenhouse.PluginPreset](w, "app")
			}
			w.start()
			awaitGone[greenhouse.Plugin](w, "app-a")
			a.wantRevisions("app", "deployed")
		})
	}
}

func TestPresetLeavesAPersonsCopyOfItsPlugin(t *testing.T) {
	w := newWorld(t)
	w.cluster("a")
	b := w.cluster("b", "tier", "dev")
	w.define()
	copied := w.newPlugin("mine", "b")
	copied.Labels = pairs(greenhouse.LabelPluginPreset, "app")
	w.create(copied)
	w.create(w.newPreset())
	w.start()
	w.awaitPreset("Ready=True")
	w.awaitPlugin("mine", "Ready=True")
	b.wantRevisions("mine", "deployed")
}

func TestShardLetsGoOfThePluginsOfAClusterThatIsGone(t *testing.T) {
	w := newWorld(t)
	w.shard = "blue"
	a := w.cluster("a", meta.LabelShard, "blue")
	w.define()
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitPlugin("p", "Ready=True")
	remove[greenhouse.Cluster](w, "a")
	remove[greenhouse.Plugin](w, "p")
	awaitGone[greenhouse.Plugin](w, "p")
	a.wantRevisions("p", "deployed")
}

func TestRetainingClusterKeepsTheReleasesOfPluginsDeletedWithIt(t *testing.T) {
	for name, tc := range map[string]struct {
		deleteFirst func(*world)
		revisions   string
	}{
		"the Cluster": {func(w *world) {
			remove[greenhouse.Cluster](w, "a")
			w.awaitPlugin("p", "Ready=False", "being deleted")
		}, "deployed"},
		"the namespace": {func(w *world) {
			w.must(w.client.Delete(w.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.org}}))
		}, "deployed"},
		"the Plugin alone": {func(*world) {}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a := w.cluster("a")
			edit(w, "a", func(c *greenhouse.Cluster) {
				c.Finalizers, c.Annotations = []string{greenhouse.FinalizerCleanup}, pairs(greenhouse.AnnotationPluginDeletion, "retain")
			})
			w.define()
			w.create(w.newPlugin("p", "a"))
			w.start()
			p := w.awaitPlugin("p", "Ready=True")
			tc.deleteFirst(w)
			w.must(client.IgnoreNotFound(w.client.Delete(t.Context(), p)))
			awaitGone[greenhouse.Plugin](w, "p")
			a.wantRevisions("p", tc.revisions)
		})
	}
}
