package cluster_test

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// asGreenhouse edits an object as Greenhouse does: whole, by update.
func (f *fixture) asGreenhouse(obj client.Object, name string, edit func()) {
	f.Helper()
	f.must(f.hub.Get(f.Context(), client.ObjectKey{Namespace: f.org, Name: name}, obj))
	edit()
	f.must(f.hub.Update(f.Context(), obj, client.FieldOwner(ownership.ManagerGreenhouse)))
}

func TestGreenhousesObjectsAreAdoptedInPlaceAndCanGoBack(t *testing.T) {
	f := newFixture(t)
	// A real token comes from a first run, whose objects are then replaced by ones that Greenhouse wrote.
	f.register(f.kubeconfigSecret("seed", f.managed.Config))
	f.stop()
	secret := &corev1.Secret{ObjectMeta: f.named("c"), Type: greenhouse.SecretTypeKubeconfig, Data: await[corev1.Secret](f, "seed", nil).Data}
	secret.Labels, secret.Annotations = kv{"env": "prod"}, kv{greenhouse.AnnotationPropagateLabels: "env"}
	peer := client.WithFieldOwner(f.hub, ownership.ManagerGreenhouse)
	old := &greenhouse.Cluster{ObjectMeta: f.named("c"), Spec: greenhouse.ClusterSpec{AccessMode: "direct"}}
	old.Finalizers = []string{greenhouse.FinalizerCleanup}
	old.Labels = kv{"env": "prod", "stale": "x", greenhouse.LabelCluster: "c"}
	old.Annotations = kv{greenhouse.AnnotationConnectivity: "kubeconfig", "gone": "x",
		greenhouse.AnnotationPropagationRecord: `{"labelKeys":["stale","env"],"annotationKeys":["gone"]}`}
	f.must(peer.Create(t.Context(), old))
	owner := []metav1.OwnerReference{{APIVersion: "greenhouse.sap/v1alpha1", Kind: "Cluster", Name: "c", UID: old.UID}}
	published := &greenhouse.ClusterKubeconfig{ObjectMeta: f.named("c")}
	published.Labels, published.OwnerReferences = old.Labels, owner
	secret.Finalizers, secret.OwnerReferences = old.Finalizers, owner
	f.must(errors.Join(peer.Create(t.Context(), secret), peer.Create(t.Context(), published)))
	f.patch(&greenhouse.Cluster{}, "c", `{"metadata":{"labels":{"person":"p"}},"spec":{"kubeConfig":{"maxTokenValidity":72}}}`)

	f.start()
	f.awaitLabels("c", kv{"env": "prod", "person": "p"})
	c := f.awaitCondition("c", meta.True(meta.Ready, "", ""))
	f.equal(kv{greenhouse.AnnotationConnectivity: "kubeconfig", greenhouse.AnnotationPropagationRecord: `{"labelKeys":["env"]}`}, c.Annotations)
	adopted := await[corev1.Secret](f, "c", nil)
	f.equal([]any{old.UID, secret.UID, published.UID}, []any{c.UID, adopted.UID, f.awaitKubeconfig("c", nil).UID})
	f.equal(secret.Data, adopted.Data)
	f.staysQuiet(f.restart)

	// Back under Greenhouse, which drops a key by the record and propagates another. Then forward again.
	f.stop()
	f.asGreenhouse(c, "c", func() {
		delete(c.Labels, "env")
		c.Labels["later"], c.Annotations[greenhouse.AnnotationPropagationRecord] = "x", `{"labelKeys":["later"]}`
	})
	f.start()
	f.awaitLabels("c", kv{"env": "prod", "person": "p"})
	f.must(f.hub.Delete(t.Context(), adopted))
	f.awaitDeleted("c")
}
