package v1alpha1

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/graft-fleet/graft/api/meta"
)

// Conditions of a Cluster, beside those in package meta.
const (
	KubeConfigValid          = "KubeConfigValid"
	PermissionsVerified      = "PermissionsVerified"
	ManagedResourcesDeployed = "ManagedResourcesDeployed"
	AllNodesReady            = "AllNodesReady"
	PayloadSchedulable       = "PayloadSchedulable"
)

// ReasonWorkerlessCluster is why PayloadSchedulable is False on a cluster that can have no nodes.
const ReasonWorkerlessCluster = "WorkerlessCluster"

// AccessModeDirect is the only access mode.
const AccessModeDirect = "direct"

// ClusterMode says whether a cluster can run workloads.
//
// +kubebuilder:validation:Enum=Default;Workerless
type ClusterMode string

// The modes of a Cluster.
const (
	ModeDefault    ClusterMode = "Default"
	ModeWorkerless ClusterMode = "Workerless"
)

const maxClusterNameLength = 40

// ValidateClusterName checks the limits that keep exposed services' host names valid and unambiguous.
func ValidateClusterName(name string) error {
	switch {
	case len(name) > maxClusterNameLength:
		return fmt.Errorf("cluster name %q has %d characters; use at most %d", name, len(name), maxClusterNameLength)
	case strings.Contains(name, "--"):
		return fmt.Errorf("cluster name %q contains \"--\"; use single dashes", name)
	}
	return nil
}

// ClusterSpec says how the hub reaches and uses a cluster.
type ClusterSpec struct {
	// AccessMode is how the hub reaches the cluster.
	// +kubebuilder:validation:Enum=direct
	AccessMode string `json:"accessMode"`
	// KubeConfig holds the settings of the hub's credential.
	KubeConfig ClusterCredential `json:"kubeConfig,omitempty,omitzero"`
	// Mode is Workerless for a cluster that has no nodes, and so gets no Plugins.
	// +kubebuilder:default=Default
	Mode ClusterMode `json:"mode,omitempty"`
}

// ClusterCredential holds the settings of the hub's credential for a cluster.
type ClusterCredential struct {
	// MaxTokenValidity is the lifetime that the hub asks for, in hours.
	// +kubebuilder:default=72
	// +kubebuilder:validation:Minimum=24
	// +kubebuilder:validation:Maximum=72
	MaxTokenValidity int32 `json:"maxTokenValidity,omitempty"`
}

// ClusterStatus is what the hub last saw of a cluster.
type ClusterStatus struct {
	StatusConditions meta.StatusConditions `json:"statusConditions,omitempty,omitzero"`
	// KubernetesVersion is the API server's version, or "unknown" while it is unreachable.
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// BearerTokenExpirationTimestamp is when the hub's token expires.
	BearerTokenExpirationTimestamp *metav1.Time `json:"bearerTokenExpirationTimestamp,omitempty"`
	// Nodes counts the nodes outside the control plane.
	Nodes *Nodes `json:"nodes,omitempty"`
	// DiscoveryCache lists the API groups that the cluster serves.
	DiscoveryCache *DiscoveryCache `json:"discoveryCache,omitempty"`
}

// Nodes sums up a cluster's nodes.
type Nodes struct {
	Total int `json:"total,omitempty"`
	Ready int `json:"ready,omitempty"`
	// +listType=map
	// +listMapKey=name
	NotReady []NodeStatus `json:"notReady,omitempty"`
}

// NodeStatus says why a node is not ready.
type NodeStatus struct {
	Name               string       `json:"name"`
	Message            string       `json:"message,omitempty"`
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitempty"`
}

// DiscoveryCache lists a cluster's API groups.
type DiscoveryCache struct {
	// Groups is sorted, and has the core group as "".
	Groups []string `json:"groups,omitempty"`
	// Hash is the hex SHA-256 of Groups, joined by commas.
	Hash string `json:"hash,omitempty"`
}

// Cluster is a Kubernetes cluster that the hub manages. The Secret of the same name holds its credentials.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=AccessMode,type=string,JSONPath=`.spec.accessMode`,priority=1
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.statusConditions.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.status.kubernetesVersion`
// +kubebuilder:printcolumn:name=Nodes,type=integer,JSONPath=`.status.nodes.ready`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.statusConditions.conditions[?(@.type=="Ready")].message`
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ClusterSpec   `json:"spec,omitempty"`
	Status ClusterStatus `json:"status,omitempty,omitzero"`
}

// ClusterList is a list of Clusters.
//
// +kubebuilder:object:root=true
type ClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Cluster `json:"items"`
}

// RetainsReleases reports whether a Cluster's releases outlive it.
func (c *Cluster) RetainsReleases() bool {
	return strings.EqualFold(c.Annotations[AnnotationPluginDeletion], string(DeletionPolicyRetain))
}
