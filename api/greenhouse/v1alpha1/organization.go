package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/graft-fleet/graft/api/meta"
)

// OrganizationSpec holds an organization's settings. Fields that graft does not read are preserved.
//
// +kubebuilder:pruning:PreserveUnknownFields
type OrganizationSpec struct {
	Authentication *Authentication `json:"authentication,omitempty"`
}

// Authentication says how an organization's people sign in.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Authentication struct {
	OIDC *OIDCConfig `json:"oidc,omitempty"`
	SCIM *SCIMConfig `json:"scim,omitempty"`
}

// SCIMConfig is for Greenhouse's Organization controller, which relies on the CRD for this default.
//
// +kubebuilder:pruning:PreserveUnknownFields
type SCIMConfig struct {
	// +kubebuilder:default=basic
	AuthType string `json:"authType,omitempty"`
}

// OIDCConfig is the OIDC client that goes into each ClusterKubeconfig.
//
// +kubebuilder:pruning:PreserveUnknownFields
type OIDCConfig struct {
	// Issuer is the identity provider's URL.
	Issuer                string                  `json:"issuer"`
	ClientIDReference     meta.SecretKeyReference `json:"clientIDReference"`
	ClientSecretReference meta.SecretKeyReference `json:"clientSecretReference"`
}

// OrganizationStatus belongs to other controllers, and is preserved.
//
// +kubebuilder:pruning:PreserveUnknownFields
type OrganizationStatus struct {
	StatusConditions meta.StatusConditions `json:"statusConditions,omitempty,omitzero"`
}

// Organization is a tenant of the hub. Its objects live in the namespace of the same name.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=org
// +kubebuilder:printcolumn:name=Description,type=string,JSONPath=`.spec.description`
// +kubebuilder:printcolumn:name=Issuer,type=string,JSONPath=`.spec.authentication.oidc.issuer`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Organization struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   OrganizationSpec   `json:"spec,omitempty"`
	Status OrganizationStatus `json:"status,omitempty,omitzero"`
}

// OrganizationList is a list of Organizations.
//
// +kubebuilder:object:root=true
type OrganizationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Organization `json:"items"`
}
