package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/graft-fleet/graft/api/meta"
)

// Conditions of a Plugin, beside those in package meta.
const (
	HelmReleaseCreated    = "HelmReleaseCreated"
	HelmReleaseDeployed   = "HelmReleaseDeployed"
	ExposedServicesSynced = "ExposedServicesSynced"
	Suspended             = "Suspended"
	// ChangeApplied is a Plugin's answer to its preset's staged rollout.
	ChangeApplied = "ChangeApplied"
	// SecretsRetyped is True while a release has values that Flux read from a Secret as a number, a boolean or quoted text.
	SecretsRetyped = "SecretsRetyped"
)

// DeletionPolicy says what happens to what an object made when the object is deleted.
//
// +kubebuilder:validation:Enum=Delete;Retain
type DeletionPolicy string

// The deletion policies.
const (
	DeletionPolicyDelete DeletionPolicy = "Delete"
	DeletionPolicyRetain DeletionPolicy = "Retain"
)

// PluginSettings is what a Plugin and a preset's template have in common.
type PluginSettings struct {
	// PluginDefinitionRef names the add-on.
	PluginDefinitionRef PluginDefinitionReference `json:"pluginDefinitionRef"`
	// DisplayName is shown in dashboards. It defaults to the name, with spaces for dashes.
	DisplayName string `json:"displayName,omitempty"`
	// ReleaseName is the Helm release's name. It defaults to the chart's name.
	// +kubebuilder:validation:MaxLength=53
	// +kubebuilder:validation:XValidation:rule="oldSelf.size() == 0 || self == oldSelf",message="releaseName is immutable"
	ReleaseName string `json:"releaseName,omitempty"`
	// ReleaseNamespace is the Helm release's namespace in the cluster. It defaults to the Plugin's namespace.
	ReleaseNamespace string `json:"releaseNamespace,omitempty"`
	// IgnoreDifferences names fields that drift repair leaves alone.
	IgnoreDifferences []IgnoreDifference `json:"ignoreDifferences,omitempty"`
	// DeletionPolicy Retain keeps the release when the Plugin is deleted.
	// +kubebuilder:default=Delete
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// PluginSpec says which add-on goes to which cluster, and with what values.
//
// +kubebuilder:validation:XValidation:rule="(has(self.clusterName) && self.clusterName.size() > 0) ? (has(oldSelf.clusterName) && self.clusterName == oldSelf.clusterName) : (!has(oldSelf.clusterName) || oldSelf.clusterName.size() == 0)",message="clusterName is immutable"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.releaseNamespace) || oldSelf.releaseNamespace.size() == 0 || (has(self.releaseNamespace) && self.releaseNamespace == oldSelf.releaseNamespace)",message="releaseNamespace is immutable"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.releaseName) || oldSelf.releaseName.size() == 0 || has(self.releaseName)",message="releaseName is immutable"
type PluginSpec struct {
	PluginSettings `json:",inline"`

	// ClusterName is the Cluster to install on. Empty means the hub.
	ClusterName string `json:"clusterName,omitempty"`
	// OptionValues are the Helm values.
	OptionValues []PluginOptionValue `json:"optionValues,omitempty"`
	// WaitFor names Plugins that must be ready before this one is installed or upgraded.
	WaitFor []WaitForItem `json:"waitFor,omitempty"`
}

// PluginDefinitionReference names a definition of either kind.
type PluginDefinitionReference struct {
	Name string `json:"name,omitempty"`
	// +kubebuilder:validation:Enum=PluginDefinition;ClusterPluginDefinition
	// +kubebuilder:default=PluginDefinition
	Kind string `json:"kind,omitempty"`
}

// PluginOptionValue sets one Helm value, from exactly one of Value and ValueFrom.
type PluginOptionValue struct {
	// Name is the value's path, as for helm --set-json.
	Name      string                `json:"name"`
	Value     *apiextensionsv1.JSON `json:"value,omitempty"`
	ValueFrom *ValueSource          `json:"valueFrom,omitempty"`
}

// ValueSource says where a value comes from.
//
// +kubebuilder:validation:XValidation:rule="has(self.secret)",message="secret must be set"
type ValueSource struct {
	Secret *meta.SecretKeyReference `json:"secret,omitempty"`
}

// WaitForItem is one dependency.
type WaitForItem struct {
	PluginRef PluginReference `json:"pluginRef"`
}

// PluginReference names a Plugin by exactly one of Name and PluginPreset.
type PluginReference struct {
	Name string `json:"name,omitempty"`
	// PluginPreset means that preset's Plugin on the same cluster.
	PluginPreset string `json:"pluginPreset,omitempty"`
}

// IgnoreDifference exempts fields of the matching objects from drift repair. An empty selector field matches all.
type IgnoreDifference struct {
	Group   string `json:"group,omitempty"`
	Version string `json:"version,omitempty"`
	Kind    string `json:"kind,omitempty"`
	Name    string `json:"name,omitempty"`
	// Paths are JSON Pointers.
	Paths []string `json:"paths"`
}

// PluginStatus is the state of a Plugin's release.
type PluginStatus struct {
	StatusConditions meta.StatusConditions `json:"statusConditions,omitempty,omitzero"`
	// Version is the definition's version, once it is deployed.
	Version           string                  `json:"version,omitempty"`
	HelmChart         *HelmChartReference     `json:"helmChart,omitempty"`
	UIApplication     *UIApplicationReference `json:"uiApplication,omitempty"`
	Weight            *int32                  `json:"weight,omitempty"`
	Description       string                  `json:"description,omitempty"`
	HelmReleaseStatus *HelmReleaseStatus      `json:"helmReleaseStatus,omitempty"`
	// ExposedServices maps URLs to the Services and Ingresses that the release exposes.
	ExposedServices map[string]ExposedService `json:"exposedServices,omitempty"`
	// ImageReplication is written by Greenhouse's OCI mirroring. graft leaves it as it is.
	ImageReplication []string `json:"imageReplication,omitempty"`
	// LastReconciledAt echoes the last handled value of the reconcile annotation.
	LastReconciledAt string `json:"lastReconciledAt,omitempty"`
}

// HelmReleaseStatus is the state of a Helm release.
type HelmReleaseStatus struct {
	// Status is unknown, progressing, pending-install, pending-upgrade, deployed, failed or suspended.
	Status               string       `json:"status"`
	FirstDeployed        *metav1.Time `json:"firstDeployed,omitempty"`
	LastDeployed         *metav1.Time `json:"lastDeployed,omitempty"`
	PluginOptionChecksum string       `json:"pluginOptionChecksum,omitempty"`
	Diff                 string       `json:"diff,omitempty"`
}

// ExposedService is a Service or Ingress that a release exposes.
type ExposedService struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Port      int32  `json:"port,omitempty"`
	Protocol  string `json:"protocol,omitempty"`
	// +kubebuilder:validation:Enum=service;ingress
	// +kubebuilder:default=service
	Type string `json:"type"`
}

// Plugin is one Helm release of an add-on on one cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Definition,type=string,JSONPath=`.spec.pluginDefinitionRef.name`
// +kubebuilder:printcolumn:name=Cluster,type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name=Release,type=string,JSONPath=`.spec.releaseName`,priority=1
// +kubebuilder:printcolumn:name=Release Namespace,type=string,JSONPath=`.spec.releaseNamespace`,priority=1
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.statusConditions.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.statusConditions.conditions[?(@.type=="Ready")].message`
type Plugin struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PluginSpec   `json:"spec,omitempty"`
	Status PluginStatus `json:"status,omitempty,omitzero"`
}

// PluginList is a list of Plugins.
//
// +kubebuilder:object:root=true
type PluginList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Plugin `json:"items"`
}
