package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// OnePasswordItem keeps a Secret of the same name in step with an item in 1Password.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=opi
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Version",type=integer,priority=1,JSONPath=`.status.itemVersion`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type OnePasswordItem struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Type is the Secret's type. Empty means Opaque.
	Type string              `json:"type,omitempty"`
	Spec OnePasswordItemSpec `json:"spec,omitempty"`
	// +optional
	Status OnePasswordItemStatus `json:"status,omitzero"`
}

// OnePasswordItemSpec names an item.
type OnePasswordItemSpec struct {
	// ItemPath is vaults/VAULT/items/ITEM, each by title or id.
	ItemPath string `json:"itemPath,omitempty"`
}

// OnePasswordItemStatus says what the Secret holds. It has no value of the item.
type OnePasswordItemStatus struct {
	// Conditions has one entry, Ready.
	Conditions []Condition `json:"conditions,omitempty"`
	// ItemPath is the path, as ids, of the item that the Secret holds.
	ItemPath string `json:"itemPath,omitempty"`
	// ItemVersion is the version of that item.
	ItemVersion int64 `json:"itemVersion,omitempty"`
	// SkippedKeys names up to 50 fields, URLs and files that are empty, or whose label gives no key.
	SkippedKeys []string `json:"skippedKeys,omitempty"`
	// CollidedKeys names up to 50 keys for which the item has more than one value.
	CollidedKeys []string `json:"collidedKeys,omitempty"`
	// ObservedSyncRequest is the last value of the annotation graft.dev/sync-request that was handled.
	ObservedSyncRequest string `json:"observedSyncRequest,omitempty"`
}

// Condition is one aspect of a OnePasswordItem's state.
type Condition struct {
	// Type names the aspect.
	Type string `json:"type"`
	// Status is True or False.
	Status metav1.ConditionStatus `json:"status"`
	// LastTransitionTime is when Status last changed.
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitempty"`
	// Reason is a fixed word for the cause.
	Reason string `json:"reason,omitempty"`
	// Message explains a failure to a person.
	Message string `json:"message,omitempty"`
	// ObservedGeneration is the generation that the condition describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// Ready returns the Ready condition. An absent one has an empty Status.
func (s *OnePasswordItemStatus) Ready() Condition {
	for _, condition := range s.Conditions {
		if condition.Type == "Ready" {
			return condition
		}
	}
	return Condition{Type: "Ready"}
}

// OnePasswordItemList is a list of OnePasswordItems.
//
// +kubebuilder:object:root=true
type OnePasswordItemList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []OnePasswordItem `json:"items"`
}
