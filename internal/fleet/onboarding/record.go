package onboarding

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
)

// origin identifies the Shoot that a Secret was made for. Offboarding needs it as proof.
type origin struct {
	Garden    string    `json:"garden"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

func (o origin) key() types.NamespacedName {
	return types.NamespacedName{Namespace: o.Namespace, Name: o.Name}
}

// originOf returns a Secret's record. shoot-grafter wrote none, and an unreadable one counts as none.
func originOf(secret *corev1.Secret) (origin, bool) {
	o := readRecord[origin](secret, shootgrafter.AnnotationShoot)
	if o.Garden == "" || o.Namespace == "" || o.Name == "" || o.UID == "" {
		return origin{}, false
	}
	return o, true
}

// access records what was done to let the hub into a Shoot, so that a restart has nothing to repeat.
type access struct {
	// Subjects may be in the binding. Each is recorded before it is added, so that it can always be withdrawn.
	Subjects []string `json:"subjects,omitempty"`
	// Reached is true once the Shoot has been sent a request for them.
	Reached bool `json:"reached,omitempty"`
	// Bound is true while the binding is believed to hold them.
	Bound bool `json:"bound,omitempty"`
	// Checked names the Cluster's last loss of access after which the binding was checked.
	Checked string `json:"checked,omitempty"`
	// Issuers are the URLs that the Shoot may trust on the hub's behalf.
	Issuers []string `json:"issuers,omitempty"`
	// Deferred is the Shoot's generation when a change of issuers was left for its maintenance window.
	Deferred int64 `json:"deferred,omitempty"`
}

func readRecord[T any](secret *corev1.Secret, annotation string) T {
	var record, none T
	if json.Unmarshal([]byte(secret.Annotations[annotation]), &record) != nil {
		return none
	}
	return record
}

// encodeRecord returns "" for a record that says nothing.
func encodeRecord(record any) string {
	text, _ := json.Marshal(record) // Records hold only strings, numbers and booleans.
	if string(text) == "{}" {
		return ""
	}
	return string(text)
}
