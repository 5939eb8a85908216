package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/graft-fleet/graft/api/meta"
)

// The two kinds of definition.
const (
	KindPluginDefinition        = "PluginDefinition"
	KindClusterPluginDefinition = "ClusterPluginDefinition"
)

// Conditions of a definition, beside Ready.
const (
	HelmChartReady      = "HelmChartReady"
	OCIReplicationReady = "OCIReplicationReady"
)

// OptionType is the type of an option's value.
//
// +kubebuilder:validation:Enum=string;secret;bool;int;list;map
type OptionType string

// The types of an option.
const (
	OptionString OptionType = "string"
	OptionSecret OptionType = "secret"
	OptionBool   OptionType = "bool"
	OptionInt    OptionType = "int"
	OptionList   OptionType = "list"
	OptionMap    OptionType = "map"
)

// PluginDefinitionSpec describes an add-on.
//
// +kubebuilder:validation:XValidation:rule="has(self.helmChart) || has(self.uiApplication)",message="set helmChart or uiApplication"
type PluginDefinitionSpec struct {
	// Version is the definition's own version, separate from the chart's.
	Version string `json:"version"`
	// HelmChart is the chart that Plugins install.
	HelmChart *HelmChartReference `json:"helmChart,omitempty"`
	// UIApplication is the add-on's page in a dashboard.
	UIApplication *UIApplicationReference `json:"uiApplication,omitempty"`
	// Options declares the Helm values that Plugins may or must set.
	Options []PluginOption `json:"options,omitempty"`

	DisplayName    string `json:"displayName,omitempty"`
	Description    string `json:"description,omitempty"`
	Weight         *int32 `json:"weight,omitempty"`
	Icon           string `json:"icon,omitempty"`
	DocsURL        string `json:"docsURL,omitempty"`
	DocMarkDownURL string `json:"docMarkDownUrl,omitempty"`
}

// HelmChartReference locates a chart.
type HelmChartReference struct {
	Name string `json:"name"`
	// Repository is the URL of an HTTP index, or an oci:// address under which Name lies.
	Repository string `json:"repository"`
	Version    string `json:"version"`
}

// UIApplicationReference locates a dashboard page.
type UIApplicationReference struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	URL     string `json:"url,omitempty"`
}

// PluginOption declares one Helm value.
type PluginOption struct {
	// Name is the value's path, as for helm --set-json.
	Name string     `json:"name"`
	Type OptionType `json:"type"`
	// Required makes a Plugin fail if the option has neither a value nor a default.
	Required bool `json:"required"`
	// Default applies to Plugins that set no value.
	Default     *apiextensionsv1.JSON `json:"default,omitempty"`
	Description string                `json:"description,omitempty"`
	DisplayName string                `json:"displayName,omitempty"`
	// Regex is a hint for dashboards, and is not enforced.
	Regex string `json:"regex,omitempty"`
}

// PluginDefinitionStatus says whether the chart could be fetched.
type PluginDefinitionStatus struct {
	StatusConditions meta.StatusConditions `json:"statusConditions,omitempty,omitzero"`
	// LastSyncedArtifact is written by Greenhouse's OCI mirroring. graft leaves it as it is.
	LastSyncedArtifact *SyncedArtifact `json:"lastSyncedArtifact,omitempty"`
}

// SyncedArtifact is a mirrored chart.
type SyncedArtifact struct {
	Registry  string `json:"registry"`
	ChartName string `json:"chartName"`
	Version   string `json:"version"`
	Digest    string `json:"digest,omitempty"`
	// +kubebuilder:validation:Enum=Replicated;Failed;Skipped
	ReplicationStatus string `json:"replicationStatus"`
}

// PluginDefinition describes an add-on for one organization.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=pd
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name=Chart,type=string,JSONPath=`.spec.helmChart.name`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.statusConditions.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.statusConditions.conditions[?(@.type=="Ready")].message`
type PluginDefinition struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PluginDefinitionSpec   `json:"spec,omitempty"`
	Status PluginDefinitionStatus `json:"status,omitempty,omitzero"`
}

// ClusterPluginDefinition describes an add-on for every organization.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=cpd
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name=Chart,type=string,JSONPath=`.spec.helmChart.name`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.statusConditions.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.statusConditions.conditions[?(@.type=="Ready")].message`
type ClusterPluginDefinition struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PluginDefinitionSpec   `json:"spec,omitempty"`
	Status PluginDefinitionStatus `json:"status,omitempty,omitzero"`
}

// PluginDefinitionList is a list of PluginDefinitions.
//
// +kubebuilder:object:root=true
type PluginDefinitionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PluginDefinition `json:"items"`
}

// ClusterPluginDefinitionList is a list of ClusterPluginDefinitions.
//
// +kubebuilder:object:root=true
type ClusterPluginDefinitionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterPluginDefinition `json:"items"`
}
