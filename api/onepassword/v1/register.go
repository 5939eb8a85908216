// Package v1 holds OnePasswordItem, under the 1Password operator's group, names and fields.
//
// +kubebuilder:object:generate=true
// +groupName=onepassword.com
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of OnePasswordItem.
var GroupVersion = schema.GroupVersion{Group: "onepassword.com", Version: "v1"}

// AddToScheme registers OnePasswordItem.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &OnePasswordItem{}, &OnePasswordItemList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
