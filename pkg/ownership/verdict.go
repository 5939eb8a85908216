package ownership

import "strings"

// Owner is the kind of writer that a key belongs to.
type Owner string

const (
	// Unknown means that nothing explains the key. It is treated as a person's.
	Unknown Owner = "unknown"
	// Person is someone's intent, set by hand or through a deployment tool.
	Person Owner = "person"
	// Machine is written by a controller, the API server or admission.
	Machine Owner = "machine"
	// Tracking marks the object as a tool's. The tool would claim a copy too.
	Tracking Owner = "tracking"
	// OneShot asks a tool to act once.
	OneShot Owner = "one-shot"

	// either appears in rules only: managers and the last-applied record decide.
	either Owner = "either"
)

// Source is where a piece of evidence comes from.
type Source string

// The sources of evidence, strongest first.
const (
	SourceConfigured    Source = "configured"
	SourceCatalogue     Source = "catalogue"
	SourceManagedFields Source = "managedFields"
	SourceLastApplied   Source = "last-applied"
	SourceSelector      Source = "selector"
)

// Evidence is one fact behind a verdict. It never holds a value of the object.
type Evidence struct {
	Source Source `json:"source"`
	Detail string `json:"detail"`
}

func (e Evidence) String() string { return string(e.Source) + ": " + e.Detail }

// Verdict says who owns a key, and why.
type Verdict struct {
	Owner Owner `json:"owner"`
	// Writer names the machine or tool, if it is known. For a person it is the
	// tool that they used, and for a one-shot request the tool that is asked.
	Writer string `json:"writer,omitempty"`
	// Informational marks a machine's key that describes the object to people,
	// such as a Shoot's health or a Node's zone.
	Informational bool `json:"informational,omitempty"`
	// Selected marks a template's label that the object's selector depends on.
	Selected bool `json:"selected,omitempty"`
	// Unverified means that the deciding rule was not confirmed against its writer.
	Unverified bool       `json:"unverified,omitempty"`
	Evidence   []Evidence `json:"evidence,omitempty"`
}

// Travels reports whether the key belongs on a copy: it is a person's, or
// unknown, or a tracking label that a selector depends on.
func (v Verdict) Travels() bool {
	switch v.Owner {
	case Machine, OneShot:
		return false
	case Tracking:
		return v.Selected
	default:
		return true
	}
}

// Bookkeeping reports whether the key means nothing on another object, so that
// even a wildcard which matches it should leave it behind.
func (v Verdict) Bookkeeping() bool { return !v.Travels() && !v.Informational }

// String gives the owner, the writer and the evidence on one line.
func (v Verdict) String() string {
	text := string(v.Owner)
	if v.Writer != "" {
		text += " (" + v.Writer + ")"
	}
	if v.Unverified {
		text += ", unverified"
	}
	if len(v.Evidence) == 0 {
		return text
	}
	facts := make([]string, len(v.Evidence))
	for i, e := range v.Evidence {
		facts[i] = e.String()
	}
	return text + " [" + strings.Join(facts, "; ") + "]"
}
