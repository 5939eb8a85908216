// Package v1alpha1 holds CareInstruction, under shoot-grafter's group, names and fields.
//
// +kubebuilder:object:generate=true
// +groupName=shoot-grafter.cloudoperators.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of CareInstruction.
var GroupVersion = schema.GroupVersion{Group: "shoot-grafter.cloudoperators.dev", Version: "v1alpha1"}

// AddToScheme registers CareInstruction.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &CareInstruction{}, &CareInstructionList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
