package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/graft-fleet/graft/api/meta"
)

// Conditions of a ClusterKubeconfig, beside Ready.
const (
	KubeconfigCreated         = "Created"
	KubeconfigReconcileFailed = "ReconcileFailed"
)

// ClusterKubeconfigSpec holds the kubeconfig.
type ClusterKubeconfigSpec struct {
	Kubeconfig Kubeconfig `json:"kubeconfig,omitempty,omitzero"`
}

// Kubeconfig is the part of kubectl's file format that a sign-in through OIDC needs.
type Kubeconfig struct {
	APIVersion     string              `json:"apiVersion,omitempty"`
	Kind           string              `json:"kind,omitempty"`
	CurrentContext string              `json:"current-context,omitempty"`
	Clusters       []KubeconfigCluster `json:"clusters,omitempty"`
	Users          []KubeconfigUser    `json:"users,omitempty"`
	Contexts       []KubeconfigContext `json:"contexts,omitempty"`
	Preferences    *Preferences        `json:"preferences,omitempty"`
}

// Preferences is allowed in a kubeconfig, and always empty.
type Preferences struct{}

// KubeconfigCluster is a named API server.
type KubeconfigCluster struct {
	Name    string           `json:"name"`
	Cluster KubeconfigServer `json:"cluster"`
}

// KubeconfigServer is an API server's address and CA.
type KubeconfigServer struct {
	Server                   string `json:"server,omitempty"`
	CertificateAuthorityData []byte `json:"certificate-authority-data,omitempty"`
}

// KubeconfigUser is a named way to sign in.
type KubeconfigUser struct {
	Name string           `json:"name"`
	User KubeconfigSignIn `json:"user,omitempty"`
}

// KubeconfigSignIn is a way to sign in.
type KubeconfigSignIn struct {
	AuthProvider          *AuthProvider `json:"auth-provider,omitempty"`
	ClientCertificateData []byte        `json:"client-certificate-data,omitempty"`
	ClientKeyData         []byte        `json:"client-key-data,omitempty"`
}

// AuthProvider names kubectl's provider and holds its settings.
type AuthProvider struct {
	Name   string            `json:"name"`
	Config map[string]string `json:"config,omitempty"`
}

// KubeconfigContext is a named pair of a cluster and a user.
type KubeconfigContext struct {
	Name    string                  `json:"name"`
	Context KubeconfigContextTarget `json:"context,omitempty"`
}

// KubeconfigContextTarget pairs a cluster with a user.
type KubeconfigContextTarget struct {
	Cluster   string `json:"cluster"`
	User      string `json:"user"`
	Namespace string `json:"namespace,omitempty"`
}

// ClusterKubeconfigStatus says whether the kubeconfig is current.
type ClusterKubeconfigStatus struct {
	StatusConditions meta.StatusConditions `json:"statusConditions,omitempty,omitzero"`
}

// ClusterKubeconfig is the kubeconfig with which people sign in to the Cluster of the same name.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=ckc;cluster-kubeconfigs
// +kubebuilder:printcolumn:name=Server,type=string,JSONPath=`.spec.kubeconfig.clusters[0].cluster.server`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.statusConditions.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.statusConditions.conditions[?(@.type=="Ready")].message`
type ClusterKubeconfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ClusterKubeconfigSpec   `json:"spec,omitempty,omitzero"`
	Status ClusterKubeconfigStatus `json:"status,omitempty,omitzero"`
}

// ClusterKubeconfigList is a list of ClusterKubeconfigs.
//
// +kubebuilder:object:root=true
type ClusterKubeconfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterKubeconfig `json:"items"`
}
