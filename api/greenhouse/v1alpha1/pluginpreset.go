package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/graft-fleet/graft/api/meta"
)

// Conditions of a PluginPreset, beside those in package meta.
const (
	PluginSkipped            = "PluginSkipped"
	PluginFailed             = "PluginFailed"
	PluginDefinitionNotFound = "PluginDefinitionNotFound"
	ClusterListEmpty         = "ClusterListEmpty"
	AllPluginsReady          = "AllPluginsReady"
	// RolloutHalted is present while the preset limits how many clusters take a change at once.
	RolloutHalted = "RolloutHalted"
)

// PluginPresetSpec says which clusters get which Plugin.
type PluginPresetSpec struct {
	// Plugin is the template of each Plugin.
	Plugin PluginTemplate `json:"plugin"`
	// ClusterSelector chooses among the Clusters of the namespace.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`
	// ClusterOptionOverrides replaces or adds options for single clusters.
	ClusterOptionOverrides []ClusterOptionOverride `json:"clusterOptionOverrides,omitempty"`
	// WaitFor is copied to each Plugin.
	WaitFor []WaitForItem `json:"waitFor,omitempty"`
	// DeletionPolicy Retain keeps the Plugins when the preset is deleted.
	// +kubebuilder:default=Delete
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// PluginTemplate is a Plugin's spec without its cluster and dependencies.
type PluginTemplate struct {
	PluginSettings `json:",inline"`

	OptionValues []PresetOptionValue `json:"optionValues,omitempty"`
}

// PresetOptionValue sets one Helm value, from exactly one of Value, ValueFrom and Expression.
type PresetOptionValue struct {
	// Name is the value's path, as for helm --set-json.
	Name      string                `json:"name"`
	Value     *apiextensionsv1.JSON `json:"value,omitempty"`
	ValueFrom *PresetValueSource    `json:"valueFrom,omitempty"`
	// Expression is YAML text with ${...} placeholders in CEL.
	Expression *string `json:"expression,omitempty"`
}

// PresetValueSource says where a preset's value comes from.
//
// +kubebuilder:validation:XValidation:rule="has(self.secret) != has(self.ref)",message="set exactly one of secret and ref"
type PresetValueSource struct {
	Secret *meta.SecretKeyReference `json:"secret,omitempty"`
	// Ref is stored, and never resolved.
	Ref *ValueReference `json:"ref,omitempty"`
}

// ValueReference points at other Plugins or presets.
type ValueReference struct {
	// +kubebuilder:validation:Enum=Plugin;PluginPreset
	Kind       string                `json:"kind,omitempty"`
	Name       string                `json:"name,omitempty"`
	Selector   *metav1.LabelSelector `json:"selector,omitempty"`
	Expression string                `json:"expression"`
}

// ClusterOptionOverride holds one cluster's own options.
type ClusterOptionOverride struct {
	ClusterName string              `json:"clusterName"`
	Overrides   []PresetOptionValue `json:"overrides"`
}

// PluginPresetStatus sums up a preset's Plugins.
type PluginPresetStatus struct {
	StatusConditions        meta.StatusConditions `json:"statusConditions,omitempty,omitzero"`
	TotalPlugins            int                   `json:"totalPlugins,omitempty"`
	ReadyPlugins            int                   `json:"readyPlugins,omitempty"`
	FailedPlugins           int                   `json:"failedPlugins,omitempty"`
	PluginDefinitionVersion string                `json:"pluginDefinitionVersion,omitempty"`
	PluginStatuses          []ManagedPluginStatus `json:"pluginStatuses,omitempty"`
}

// ManagedPluginStatus is the Ready condition of one of a preset's Plugins.
type ManagedPluginStatus struct {
	PluginName     string         `json:"pluginName,omitempty"`
	ReadyCondition meta.Condition `json:"readyCondition,omitempty"`
}

// PluginPreset gives every matching Cluster a Plugin.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=pp
// +kubebuilder:printcolumn:name=Definition,type=string,JSONPath=`.spec.plugin.pluginDefinitionRef.name`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.status.pluginDefinitionVersion`
// +kubebuilder:printcolumn:name=Plugins,type=integer,JSONPath=`.status.totalPlugins`
// +kubebuilder:printcolumn:name=Failed,type=integer,JSONPath=`.status.failedPlugins`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.statusConditions.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.statusConditions.conditions[?(@.type=="Ready")].message`
type PluginPreset struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PluginPresetSpec   `json:"spec,omitempty"`
	Status PluginPresetStatus `json:"status,omitempty,omitzero"`
}

// PluginPresetList is a list of PluginPresets.
//
// +kubebuilder:object:root=true
type PluginPresetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PluginPreset `json:"items"`
}
