package release

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// builtIn lists kinds that every cluster serves, so that most charts need no discovery.
var builtIn = map[string]struct{ namespaced, clusterScoped []string }{
	"v1":                              {[]string{"ConfigMap", "Secret", "Service", "ServiceAccount", "Pod", "PersistentVolumeClaim"}, []string{"Namespace"}},
	"apps/v1":                         {namespaced: []string{"Deployment", "DaemonSet", "StatefulSet"}},
	"batch/v1":                        {namespaced: []string{"Job", "CronJob"}},
	"policy/v1":                       {namespaced: []string{"PodDisruptionBudget"}},
	"networking.k8s.io/v1":            {namespaced: []string{"Ingress", "NetworkPolicy"}},
	"rbac.authorization.k8s.io/v1":    {[]string{"Role", "RoleBinding"}, []string{"ClusterRole", "ClusterRoleBinding"}},
	"apiextensions.k8s.io/v1":         {clusterScoped: []string{"CustomResourceDefinition"}},
	"admissionregistration.k8s.io/v1": {clusterScoped: []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}},
}

// kinds maps kinds to resources, and asks the cluster about one group version at a time.
type kinds struct {
	discovery *discovery.DiscoveryClient
	known     *apimeta.DefaultRESTMapper
}

func newKinds(config *rest.Config, client *http.Client) (*kinds, error) {
	found, err := discovery.NewDiscoveryClientForConfigAndClient(config, client)
	return &kinds{discovery: found, known: apimeta.NewDefaultRESTMapper(nil)}, err
}

// mapping returns nil if the cluster does not serve the kind in that version.
func (k *kinds) mapping(gvk schema.GroupVersionKind) (*apimeta.RESTMapping, error) {
	if mapping, err := k.known.RESTMapping(gvk.GroupKind(), gvk.Version); err == nil {
		return mapping, nil
	}
	switch group := builtIn[gvk.GroupVersion().String()]; {
	case slices.Contains(group.namespaced, gvk.Kind):
		k.known.Add(gvk, apimeta.RESTScopeNamespace)
	case slices.Contains(group.clusterScoped, gvk.Kind):
		k.known.Add(gvk, apimeta.RESTScopeRoot)
	case gvk.Version == "":
		return nil, nil
	default:
		list, err := k.discovery.ServerResourcesForGroupVersion(gvk.GroupVersion().String())
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		if err != nil || !k.learn(gvk, list) {
			return nil, failed("discover "+gvk.GroupVersion().String(), err)
		}
	}
	return k.known.RESTMapping(gvk.GroupKind(), gvk.Version)
}

func (k *kinds) learn(gvk schema.GroupVersionKind, list *metav1.APIResourceList) bool {
	i := slices.IndexFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == gvk.Kind && !strings.Contains(r.Name, "/") })
	if i < 0 {
		return false
	}
	var scope apimeta.RESTScope = apimeta.RESTScopeRoot
	if list.APIResources[i].Namespaced {
		scope = apimeta.RESTScopeNamespace
	}
	resource := gvk.GroupVersion().WithResource(list.APIResources[i].Name)
	k.known.AddSpecific(gvk, resource, resource, scope)
	return true
}

// anyVersion finds a kind that an old manifest names in a version that is gone. It returns nil if the kind is gone too.
func (k *kinds) anyVersion(kind schema.GroupKind) (*apimeta.RESTMapping, error) {
	groups, err := k.discovery.ServerGroups()
	if err != nil {
		return nil, failed("discover the API groups", err)
	}
	if len(groups.Groups) == 0 {
		return nil, failf("the cluster lists no API groups")
	}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			if group.Name != kind.Group {
				break
			}
			if mapping, err := k.mapping(kind.WithVersion(version.Version)); mapping != nil || err != nil {
				return mapping, err
			}
		}
	}
	return nil, nil
}

// capabilities is read anew for each operation, since another release may just have added an API.
func (k *kinds) capabilities() (*common.Capabilities, error) {
	version, err := k.discovery.ServerVersion()
	if err != nil {
		return nil, failed("read the cluster's version", err)
	}
	versions, err := action.GetVersionSet(k.discovery)
	if err != nil {
		return nil, failed("discover the cluster's APIs", err)
	}
	return &common.Capabilities{
		KubeVersion: common.KubeVersion{Version: version.GitVersion, Major: version.Major, Minor: version.Minor},
		APIVersions: versions,
		HelmVersion: common.DefaultCapabilities.HelmVersion,
	}, nil
}

func notServed(gvk schema.GroupVersionKind) error {
	return &failure{summary: fmt.Sprintf("the cluster does not serve %s in %s; install its CRD first, with waitFor", gvk.Kind, gvk.GroupVersion())}
}
