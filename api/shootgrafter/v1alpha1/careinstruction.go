package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/graft-fleet/graft/api/meta"
)

// Conditions of a CareInstruction, beside those in package meta.
const (
	GardenClusterAccessReady = "GardenClusterAccessReady"
	ShootControllerStarted   = "ShootControllerStarted"
	ShootsReconciled         = "ShootsReconciled"
)

// ShootState is the outcome for one Shoot.
//
// +kubebuilder:validation:Enum=Onboarded;Failed;Excluded
type ShootState string

// The outcomes for a Shoot.
const (
	ShootOnboarded ShootState = "Onboarded"
	ShootFailed    ShootState = "Failed"
	ShootExcluded  ShootState = "Excluded"
)

// CareInstructionSpec says which Shoots of which garden become Clusters.
//
// +kubebuilder:validation:XValidation:rule="(has(self.clusterNameTemplate) ? self.clusterNameTemplate : '{shoot}') == (has(oldSelf.clusterNameTemplate) ? oldSelf.clusterNameTemplate : '{shoot}')",message="clusterNameTemplate is immutable"
type CareInstructionSpec struct {
	// GardenClusterKubeConfigSecretName is the Secret and key with the garden's kubeconfig. It wins over GardenClusterName.
	GardenClusterKubeConfigSecretName *meta.SecretKeyReference `json:"gardenClusterKubeConfigSecretName,omitempty"`
	// GardenClusterName is a Ready Cluster of this namespace that is the garden.
	GardenClusterName string `json:"gardenClusterName,omitempty"`
	// GardenNamespace is the project namespace whose Shoots are onboarded.
	GardenNamespace string `json:"gardenNamespace"`
	// AdditionalGardenNamespaces are further project namespaces, read with the same credential.
	AdditionalGardenNamespaces []string `json:"additionalGardenNamespaces,omitempty"`
	// ClusterNameTemplate names each Cluster, with the placeholders {namespace} and {shoot}. The default is {shoot}.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.size() == 0 || self.contains('{shoot}')",message="clusterNameTemplate must contain {shoot}"
	ClusterNameTemplate string `json:"clusterNameTemplate,omitempty"`
	// ShootSelector chooses Shoots. Without it, all are chosen.
	ShootSelector *ShootSelector `json:"shootSelector,omitempty"`
	// PropagateLabels are the Shoot labels to copy: exact keys, or prefix/*.
	PropagateLabels []string `json:"propagateLabels,omitempty"`
	// PropagateAnnotations are the Shoot annotations to copy: exact keys, or prefix/*.
	PropagateAnnotations []string `json:"propagateAnnotations,omitempty"`
	// AdditionalLabels go on each Secret and Cluster. A propagated Shoot label wins.
	AdditionalLabels map[string]string `json:"additionalLabels,omitempty"`
	// AdditionalAnnotations go on each Secret.
	AdditionalAnnotations map[string]string `json:"additionalAnnotations,omitempty"`
	// AuthenticationConfigMapName is a ConfigMap of this namespace whose config.yaml holds the issuers that each Shoot must trust.
	AuthenticationConfigMapName string `json:"authenticationConfigMapName,omitempty"`
	// EnableRBAC binds the hub's identity to cluster-admin in each Shoot.
	// +kubebuilder:default=true
	EnableRBAC *bool `json:"enableRBAC,omitempty"`
}

// ShootSelector chooses Shoots by label, and then by expression.
type ShootSelector struct {
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
	// Expression is CEL over "object", the whole Shoot. An error or a result other than true excludes the Shoot.
	// +kubebuilder:validation:MaxLength=1024
	Expression string `json:"expression,omitempty"`
}

// CareInstructionStatus is the outcome for each Shoot.
type CareInstructionStatus struct {
	StatusConditions meta.StatusConditions `json:"statusConditions,omitempty,omitzero"`
	Shoots           []ShootStatus         `json:"shoots,omitempty"`
	// TotalTargetShootCount counts the Shoots that match the label selector, before the expression.
	TotalTargetShootCount int `json:"totalTargetShootCount,omitempty"`
	// CreatedClusters counts the Clusters with this CareInstruction's label.
	CreatedClusters int `json:"createdClusters,omitempty"`
	// FailedClusters counts those of them that are not Ready.
	FailedClusters int `json:"failedClusters,omitempty"`
	// ShootControllerRestartCount counts the restarts of the Shoot watch.
	ShootControllerRestartCount int `json:"shootControllerRestartCount,omitempty"`
}

// ShootStatus is the outcome for one Shoot.
type ShootStatus struct {
	Name    string     `json:"name"`
	Status  ShootState `json:"status"`
	Message string     `json:"message,omitempty"`
}

// CareInstruction onboards the Shoots of a Gardener project as Clusters of its namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=ci
// +kubebuilder:printcolumn:name=GardenCluster,type=string,JSONPath=`.spec.gardenClusterName`
// +kubebuilder:printcolumn:name=GardenNamespace,type=string,JSONPath=`.spec.gardenNamespace`
// +kubebuilder:printcolumn:name=Shoots,type=integer,JSONPath=`.status.totalTargetShootCount`
// +kubebuilder:printcolumn:name=Clusters,type=integer,JSONPath=`.status.createdClusters`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.statusConditions.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.statusConditions.conditions[?(@.type=="Ready")].message`
type CareInstruction struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   CareInstructionSpec   `json:"spec,omitempty"`
	Status CareInstructionStatus `json:"status,omitempty,omitzero"`
}

// CareInstructionList is a list of CareInstructions.
//
// +kubebuilder:object:root=true
type CareInstructionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CareInstruction `json:"items"`
}
