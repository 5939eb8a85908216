package apply

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Conflict is a field to which another manager gave another value.
type Conflict struct {
	Field   string `json:"field"`
	Manager string `json:"manager"`
	// ByUpdate says that the manager wrote the field by update, and not by server-side apply.
	ByUpdate bool `json:"byUpdate,omitempty"`
}

// ConflictError says that an apply was refused, and nothing was written, because others own some of its fields.
type ConflictError struct {
	Object    Ref
	Conflicts []Conflict
	// Override is the applier's way to force, such as "pass --take-over".
	Override string
}

func (e *ConflictError) Error() string {
	fields := make([]string, len(e.Conflicts))
	for i, conflict := range e.Conflicts {
		fields[i] = fmt.Sprintf("%s is owned by %q", conflict.Field, conflict.Manager)
	}
	remedy := "stop setting it on one side"
	if e.Override != "" {
		remedy = fmt.Sprintf("stop setting it, or %s to own it", e.Override)
	}
	return fmt.Sprintf("%s: %s; %s", e.Object, strings.Join(fields, ", "), remedy)
}

// conflictsIn returns the field conflicts in a server's answer.
func conflictsIn(err error) []Conflict {
	var status apierrors.APIStatus
	if !errors.As(err, &status) || status.Status().Details == nil {
		return nil
	}
	var conflicts []Conflict
	for _, cause := range status.Status().Details.Causes {
		if cause.Type != metav1.CauseTypeFieldManagerConflict {
			continue
		}
		manager := strings.TrimPrefix(cause.Message, "conflict with ")
		byUpdate := false
		if quoted, err := strconv.QuotedPrefix(manager); err == nil {
			// The server names an API version only for an update.
			byUpdate = strings.Contains(manager[len(quoted):], " using ")
			manager, _ = strconv.Unquote(quoted)
		}
		conflicts = append(conflicts, Conflict{Field: cause.Field, Manager: manager, ByUpdate: byUpdate})
	}
	return conflicts
}

// ExistsError says that a write was meant to create an object, and that the name is taken.
type ExistsError struct{ Object Ref }

func (e *ExistsError) Error() string { return fmt.Sprintf("%s already exists", e.Object) }

// FightError says that a write was held back because another writer keeps undoing it.
type FightError struct {
	// Change is the write that was held back.
	Change     Change
	RetryAfter time.Duration
}

func (e *FightError) Error() string {
	subject, writers := "it", "another writer"
	for _, field := range e.Change.Fields {
		if field.ChangesValue() && len(field.Path) > 0 && e.Change.Action == Configured {
			subject = field.Path.String()
			if len(field.Owners) > 0 {
				writers = strconv.Quote(strings.Join(field.Owners, ", "))
			}
			break
		}
	}
	return fmt.Sprintf("%s: %s keeps changing %s back, so writes are slowed; stop one of the two", e.Change.Object, writers, subject)
}
