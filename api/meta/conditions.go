// Package meta holds what graft's API groups share: conditions, references and graft's own keys.
//
// +kubebuilder:object:generate=true
package meta

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Conditions that several kinds have.
const (
	Ready         = "Ready"
	Delete        = "Delete"
	OwnerLabelSet = "OwnerLabelSet"
)

// Reasons of the Delete condition.
const (
	ReasonPendingDeletion = "PendingDeletion"
	ReasonFailingDeletion = "FailingDeletion"
	ReasonDeleted         = "Deleted"
)

// maxMessageBytes keeps a remote server's long answer from bloating a status.
const maxMessageBytes = 4096

// Condition is one aspect of an object's state.
type Condition struct {
	// Type names the aspect.
	Type string `json:"type"`
	// Status is True, False or Unknown.
	Status metav1.ConditionStatus `json:"status"`
	// Reason is a fixed word for the cause.
	Reason string `json:"reason,omitempty"`
	// LastTransitionTime is when Status last changed.
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
	// Message explains the cause to a person.
	Message string `json:"message,omitempty"`
}

// True returns a condition with status True.
func True(conditionType, reason, message string) Condition {
	return Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: reason, Message: message}
}

// False returns a condition with status False.
func False(conditionType, reason, message string) Condition {
	return Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, Message: message}
}

// Unknown returns a condition with status Unknown.
func Unknown(conditionType, reason, message string) Condition {
	return Condition{Type: conditionType, Status: metav1.ConditionUnknown, Reason: reason, Message: message}
}

// IsTrue reports whether the status is True.
func (c Condition) IsTrue() bool { return c.Status == metav1.ConditionTrue }

// IsFalse reports whether the status is False.
func (c Condition) IsFalse() bool { return c.Status == metav1.ConditionFalse }

// StatusConditions is the list of an object's conditions.
type StatusConditions struct {
	// +listType=map
	// +listMapKey=type
	Conditions []Condition `json:"conditions,omitempty"`
}

// Get returns the condition of a type. An absent one has an empty Status.
func (s *StatusConditions) Get(conditionType string) Condition {
	if i := s.index(conditionType); i >= 0 {
		return s.Conditions[i]
	}
	return Condition{Type: conditionType}
}

// Set adds or replaces conditions. The transition time moves only with the status.
func (s *StatusConditions) Set(conditions ...Condition) {
	for _, c := range conditions {
		c.Message = Shorten(c.Message, maxMessageBytes)
		c.LastTransitionTime = metav1.Now().Rfc3339Copy()
		i := s.index(c.Type)
		if i < 0 {
			s.Conditions = append(s.Conditions, c)
			continue
		}
		if s.Conditions[i].Status == c.Status {
			c.LastTransitionTime = s.Conditions[i].LastTransitionTime
		}
		s.Conditions[i] = c
	}
}

// Remove drops the conditions of the given types.
func (s *StatusConditions) Remove(conditionTypes ...string) {
	s.Conditions = slices.DeleteFunc(s.Conditions, func(c Condition) bool { return slices.Contains(conditionTypes, c.Type) })
}

func (s *StatusConditions) index(conditionType string) int {
	return slices.IndexFunc(s.Conditions, func(c Condition) bool { return c.Type == conditionType })
}

// Shorten fits a text into limit bytes. It also drops invalid ones, which the server would replace,
// so that the stored text would never compare equal.
func Shorten(text string, limit int) string {
	const ellipsis = "..."
	if len(text) > limit {
		text = text[:limit-len(ellipsis)] + ellipsis
	}
	return strings.ToValidUTF8(text, "")
}
