package move

import (
	"fmt"
	"slices"
	"strings"

	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// Action is what became of an object.
type Action string

// The actions. After the last four, the object has not arrived.
const (
	Created   Action = "created"
	Merged    Action = "merged"
	Updated   Action = "updated"
	Unchanged Action = "unchanged"
	Dropped   Action = "dropped"
	// Skipped is for a Namespace, CRD or class that the target has, and that is not this user's to change.
	Skipped Action = "skipped"
	Held    Action = "held"
	// Absent is for a class that objects need, and that a migration cannot bring.
	Absent   Action = "absent"
	Conflict Action = "conflict"
	Failed   Action = "failed"
)

// Actions lists the actions in the order of a summary.
func Actions() []Action {
	return []Action{Created, Merged, Updated, Unchanged, Dropped, Skipped, Held, Absent, Conflict, Failed}
}

// Missing reports whether the object was meant to arrive, and has not.
func (a Action) Missing() bool { return a == Held || a == Absent || a == Conflict || a == Failed }

// Result is the fate of one object.
type Result struct {
	ID     ownership.ID `json:"object"`
	Action Action       `json:"action"`
	Reason string       `json:"reason,omitempty"`
}

// Note is something for a person to know or do.
type Note struct {
	ID   ownership.ID `json:"object,omitzero"`
	Text string       `json:"text"`
}

// NotRead is a type or object of the source that could not be read.
type NotRead struct {
	What  string `json:"what"`
	Error string `json:"error"`
	// Expected is true if it can hold nothing that the namespace's people made, or if the user has said so.
	Expected bool `json:"expected"`
}

// Report is the outcome of a run. It never holds a Secret's value.
type Report struct {
	DryRun bool `json:"dryRun"`
	// Complete is true if everything arrived.
	Complete bool           `json:"complete"`
	Counts   map[Action]int `json:"counts"`
	Objects  []Result       `json:"objects"`
	// Grants lists the cluster-wide rights that the namespaces' accounts get.
	Grants  []Note    `json:"grants,omitempty"`
	NotRead []NotRead `json:"notRead"`
	ToDo    []Note    `json:"toDo,omitempty"`
}

func (r *Report) fill(items []*item, served cluster.Types) {
	r.Counts, r.Complete = map[Action]int{}, !slices.ContainsFunc(r.NotRead, func(n NotRead) bool { return !n.Expected })
	for _, it := range items {
		it.result.ID = it.id
		r.Objects = append(r.Objects, it.result)
		r.Counts[it.result.Action]++
		r.Complete = r.Complete && !it.result.Action.Missing()
		for _, text := range slices.Concat(it.Notes, served.Unmet(it.Needs)) {
			r.ToDo = append(r.ToDo, Note{it.id, text})
		}
		if it.id.Kind == cluster.ConstraintsKind && !it.result.Action.Missing() {
			for _, name := range slices.Concat(cluster.Items(it.Object, "users"), cluster.Items(it.Object, "groups")) {
				r.Grants = append(r.Grants, Note{it.id, "may be used by " + cluster.Text(name)})
			}
		}
		if it.id.Kind == cluster.ClusterRoleBindingKind && it.Object != nil && !it.result.Action.Missing() {
			for _, subject := range cluster.Items(it.Object, "subjects") {
				name := strings.TrimPrefix(cluster.Text(subject, "namespace")+"/"+cluster.Text(subject, "name"), "/")
				r.Grants = append(r.Grants, Note{it.id, fmt.Sprintf("grants ClusterRole %s, in the whole cluster, to %s %s",
					cluster.Text(it.Object, "roleRef", "name"), cluster.Text(subject, "kind"), name)})
			}
		}
	}
}
