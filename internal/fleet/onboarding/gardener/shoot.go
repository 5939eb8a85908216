// Package gardener reads and patches Shoots through Gardener's API, without depending on one version of its types.
package gardener

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// GroupVersion is the API of Shoots.
var GroupVersion = schema.GroupVersion{Group: "core.gardener.cloud", Version: "v1beta1"}

// AnnotationOperation holds the operations that are asked of a Shoot, separated by semicolons.
const AnnotationOperation = "gardener.cloud/operation"

// Shoot is what onboarding needs of a Shoot, and its JSON. One that comes from a Project is read-only.
type Shoot struct {
	metav1.TypeMeta
	metav1.ObjectMeta

	// URL is the external address of the API server. It is empty early in the Shoot's creation.
	URL string
	// Addresses are all that serve the API with the cluster's CA.
	Addresses  []string
	Workerless bool
	// Hibernated is true from the wish to hibernate until the wake-up has finished.
	Hibernated bool
	// Failed means that Gardener has given up, and ignores a request to reconcile.
	Failed bool
	// Confined means that changes are rolled out only in the maintenance window.
	Confined bool
	// AuthenticationConfigMap names the ConfigMap with the issuers that the API server trusts.
	AuthenticationConfigMap string

	raw []byte
}

type shootJSON struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta
	Spec     struct {
		Provider    struct{ Workers []struct{} }
		Hibernation struct{ Enabled bool }
		Maintenance struct{ ConfineSpecUpdateRollout bool }
		Kubernetes  struct {
			KubeAPIServer struct {
				StructuredAuthentication struct{ ConfigMapName string }
			}
		}
	}
	Status struct {
		AdvertisedAddresses []struct{ Name, URL string }
		Hibernated          bool
		LastOperation       struct{ State string }
	}
}

// UnmarshalJSON reads a Shoot as Gardener serves it.
func (s *Shoot) UnmarshalJSON(data []byte) error {
	var in shootJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	in.Metadata.ManagedFields = nil
	*s = Shoot{
		TypeMeta:                in.TypeMeta,
		ObjectMeta:              in.Metadata,
		Workerless:              len(in.Spec.Provider.Workers) == 0,
		Hibernated:              in.Spec.Hibernation.Enabled || in.Status.Hibernated,
		Failed:                  in.Status.LastOperation.State == "Failed",
		Confined:                in.Spec.Maintenance.ConfineSpecUpdateRollout,
		AuthenticationConfigMap: in.Spec.Kubernetes.KubeAPIServer.StructuredAuthentication.ConfigMapName,
		raw:                     bytes.Clone(data),
	}
	for _, address := range in.Status.AdvertisedAddresses {
		if address.Name == "external" {
			s.URL = address.URL
		}
		if slices.Contains([]string{"external", "internal", "unmanaged"}, address.Name) {
			s.Addresses = append(s.Addresses, address.URL)
		}
	}
	return nil
}

// DeepCopyObject makes Shoot a runtime.Object.
func (s *Shoot) DeepCopyObject() runtime.Object {
	out := *s
	out.ObjectMeta, out.Addresses = *s.DeepCopy(), slices.Clone(s.Addresses)
	return &out
}

// Key returns the Shoot's namespace and name.
func (s *Shoot) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: s.Namespace, Name: s.Name}
}

// Content returns the whole Shoot, with numbers as float64.
func (s *Shoot) Content() map[string]any {
	content := map[string]any{}
	_ = json.Unmarshal(s.raw, &content) // UnmarshalJSON has accepted it.
	// The items of an aggregated server's list lack these two.
	content["apiVersion"], content["kind"] = GroupVersion.String(), "Shoot"
	return content
}

// WithReconcile returns the operation annotation that asks for a reconcile and keeps what is pending.
// It returns false while an operation is pending that Gardener does not combine with a reconcile.
func (s *Shoot) WithReconcile() (string, bool) {
	const reconcile = "reconcile"
	var operations []string
	for operation := range strings.SplitSeq(s.Annotations[AnnotationOperation], ";") {
		if operation = strings.TrimSpace(operation); operation != "" {
			operations = append(operations, operation)
		}
	}
	if slices.Contains(operations, reconcile) {
		return s.Annotations[AnnotationOperation], true
	}
	if slices.ContainsFunc(operations, func(operation string) bool { return !strings.HasPrefix(operation, "rotate-") }) {
		return "", false
	}
	return strings.Join(append(operations, reconcile), ";"), true
}

type shootList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Shoot `json:"items"`
}

func (l *shootList) DeepCopyObject() runtime.Object {
	out := *l
	out.Items = slices.Clone(l.Items)
	return &out
}
