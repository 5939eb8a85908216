package preview

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
)

// offboarding returns a run that needs no server, with clusters that each have a Plugin and lose their Secret,
// and the Plugin "stays" of another.
func offboarding(clusters int) (*run, *Organization) {
	r, org := &run{hub: newOverlay(nil)}, &Organization{Name: "acme", secrets: map[string]*corev1.Secret{}}
	add := func(name string) {
		stored := metav1.ObjectMeta{Namespace: org.Name, Name: name, ResourceVersion: "1"}
		r.hub.put(&greenhouse.Cluster{ObjectMeta: stored})
		r.hub.put(&greenhouse.Plugin{ObjectMeta: stored, Spec: greenhouse.PluginSpec{ClusterName: name}})
	}
	add("stays")
	for i := range clusters {
		name := fmt.Sprint("leaves-", i)
		add(name)
		org.secrets[name] = nil
	}
	r.hub.listed[listing{kind: kindOf(&greenhouse.Cluster{})}], r.hub.listed[listing{kind: kindOf(&greenhouse.Plugin{})}] = true, true
	for _, secretType := range []string{greenhouse.SecretTypeKubeconfig, greenhouse.SecretTypeOIDC} {
		r.hub.listed[listing{kind: kindOf(&corev1.Secret{}), fields: "type=" + secretType}] = true
	}
	return r, org
}

func TestOffboardingDeletesOnlyItsClustersPluginsAtACostThatFollowsTheirNumber(t *testing.T) {
	allocations := func(clusters int) float64 {
		return testing.AllocsPerRun(1, func() {
			r, org := offboarding(clusters)
			if err := r.register(t.Context(), org, nil); err != nil || len(org.Clusters) != clusters {
				t.Fatalf("%d of %d Clusters change: %v", len(org.Clusters), clusters, err)
			}
			var plugins greenhouse.PluginList
			if err := r.hub.List(t.Context(), &plugins, client.InNamespace(org.Name)); err != nil || len(plugins.Items) != clusters+1 {
				t.Fatalf("%d Plugins: %v", len(plugins.Items), err)
			}
			for _, plugin := range plugins.Items {
				if deleted := plugin.DeletionTimestamp != nil; deleted == (plugin.Name == "stays") {
					t.Errorf("Plugin %s: deleted is %t", plugin.Name, deleted)
				}
			}
		})
	}
	if few, many := allocations(30), allocations(300); many > 15*few {
		t.Errorf("%.0f allocations for 30 clusters, and %.0f for 300", few, many)
	}
}
