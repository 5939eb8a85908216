// Package v1alpha1 holds the hub's kinds, under Greenhouse's group, names and fields.
//
// +kubebuilder:object:generate=true
// +groupName=greenhouse.sap
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "greenhouse.sap", Version: "v1alpha1"}

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Cluster{}, &ClusterList{},
		&ClusterKubeconfig{}, &ClusterKubeconfigList{},
		&Organization{}, &OrganizationList{},
		&PluginDefinition{}, &PluginDefinitionList{},
		&ClusterPluginDefinition{}, &ClusterPluginDefinitionList{},
		&Plugin{}, &PluginList{},
		&PluginPreset{}, &PluginPresetList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
