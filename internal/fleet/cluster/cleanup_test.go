package cluster_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
)

// addPlugin creates a Plugin whose finalizer only the test removes.
func (f *fixture) addPlugin(name, cluster string) {
	f.apply(`{apiVersion: greenhouse.sap/v1alpha1, kind: Plugin, metadata: {name: ` + name + `, namespace: ORG, finalizers: [greenhouse.sap/cleanup]},
spec: {pluginDefinitionRef: {name: d}, clusterName: ` + cluster + `, releaseName: web, releaseNamespace: addons}}`)
	f.must(f.hub.Status().Patch(f.Context(), &greenhouse.Plugin{ObjectMeta: f.named(name)},
		client.RawPatch("application/merge-patch+json", []byte(`{"status":{"helmReleaseStatus":{"status":"deployed"}}}`))))
}

func (f *fixture) awaitDeleted(name string) {
	f.Helper()
	f.awaitGone(name, &greenhouse.Cluster{}, &corev1.Secret{}, &greenhouse.ClusterKubeconfig{})
}

func TestDeletionWaitsForPluginsAndThenWithdrawsTheAccount(t *testing.T) {
	for name, tc := range map[string]struct {
		deleted client.Object
		retain  string
	}{
		"of the Secret":             {deleted: &corev1.Secret{}},
		"of the Cluster":            {deleted: &greenhouse.Cluster{}},
		"of a Cluster that retains": {deleted: &greenhouse.Cluster{}, retain: "Retain"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.register(f.kubeconfigSecret("c", f.managed.Config))
			f.addPlugin("own", "c")
			f.addPlugin("others", "elsewhere")
			if tc.retain != "" {
				f.patch(&greenhouse.Cluster{}, "c", `{"metadata":{"annotations":{"greenhouse.sap/plugin-deletion":"retain"}}}`)
			}
			f.patch(tc.deleted, "c", "{}")
			f.must(f.hub.Delete(t.Context(), tc.deleted))

			f.awaitCondition("c", meta.False(meta.Delete, meta.ReasonPendingDeletion, "own"))
			plugin := await[greenhouse.Plugin](f, "own", nil)
			f.equal(true, plugin.DeletionTimestamp != nil && f.isBound())
			f.equal(tc.retain, plugin.Annotations[greenhouse.AnnotationPluginDeletion])

			f.patch(plugin, "own", `{"metadata":{"finalizers":null}}`)
			f.awaitDeleted("c")
			f.equal(false, f.isBound())
			f.equal(true, await[greenhouse.Plugin](f, "others", nil).DeletionTimestamp == nil)
			_, err := f.managed.Client.CoreV1().Namespaces().Get(t.Context(), f.org, metav1.GetOptions{})
			f.must(err)
		})
	}
}

func TestAnUnreachableClusterIsDeletedAndItsReleasesAreReported(t *testing.T) {
	f := newFixture(t)
	proxy := f.proxy()
	c := f.register(f.kubeconfigSecret("c", proxy.Config(f.managed.Config)))
	f.addPlugin("p", "c")
	proxy.Refuse()
	f.must(f.hub.Delete(t.Context(), c))
	f.awaitDeleted("c")
	f.awaitEvent("ReleasesLeftBehind", "addons/web")
	f.awaitEvent("AccountLeftBehind", f.org+"/greenhouse")
	f.equal("Retain", await[greenhouse.Plugin](f, "p", nil).Annotations[greenhouse.AnnotationPluginDeletion])
}

func TestTheBindingIsSharedUntilItsLastUserGoes(t *testing.T) {
	one, two := organizationFor(t, ownCluster(t)), organizationFor(t, ownCluster(t))
	first := one.register(one.kubeconfigSecret("first", one.managed.Config))
	second := one.register(one.kubeconfigSecret("second", one.proxy().Config(one.managed.Config)))
	third := one.register(one.kubeconfigSecret("third", one.managed.Config))
	other := two.register(two.kubeconfigSecret("c", two.managed.Config))

	one.must(one.hub.Delete(t.Context(), first))
	one.awaitDeleted("first")
	one.equal(true, one.isBound())

	one.must(one.hub.Delete(t.Context(), second))
	one.must(one.hub.Delete(t.Context(), third))
	one.awaitDeleted("second")
	one.awaitDeleted("third")
	one.equal([]bool{false, true}, []bool{one.isBound(), two.isBound()})

	two.must(two.hub.Delete(t.Context(), other))
	two.awaitDeleted("c")
	_, err := two.managed.Client.RbacV1().ClusterRoleBindings().Get(t.Context(), "greenhouse", metav1.GetOptions{})
	two.equal(true, apierrors.IsNotFound(err))
}
