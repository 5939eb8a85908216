package move

import (
	"cmp"
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/internal/migrate/drift"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// merge adds what people put into an object that the target made first. The target's own entries stay.
func (d *delivery) merge(ctx context.Context, it *item, live ownership.Outcome, object *unstructured.Unstructured, lacking []drift.Field) (Result, error) {
	p := d.pastOf(it, live)
	lacking, contested := p.sort(lacking)
	if len(contested) == 0 {
		contested = slices.DeleteFunc(lacking, func(f drift.Field) bool { return f.Op == apply.OpRemove || f.Op == apply.OpAdd || p.wrote(f.Path) })
	}
	if slices.ContainsFunc(contested, func(f drift.Field) bool { return f.Path[0] == "roleRef" }) {
		return Result{Action: Conflict, Reason: "the target has a binding of this name to another role, and a binding's role cannot change"}, nil
	}
	if len(contested) > 0 && !d.TakeOver {
		return conflict(pathsOf(contested)), nil
	}
	merged := runtime.DeepCopyJSON(live.Source)
	// A selector hides subjects that the source still has.
	if d.Query.Selector == "" || it.id.Kind != cluster.ClusterRoleBindingKind {
		p.removeDropped(merged)
	}
	merged, _ = overlay(merged, p.wanted(it.Object, p.inspection)).(map[string]any)
	if live.Object == nil && it.id.Kind == cluster.RoleBindingKind {
		// The platform never repairs its bindings, so a default subject that the source lacks was removed on purpose.
		wanted := referencesIn(cluster.Items(it.Object, "subjects"), it.id.Namespace)
		merged["subjects"] = slices.DeleteFunc(cluster.Items(merged, "subjects"), func(subject any) bool {
			return cluster.Text(subject, "kind") != "User" && !wanted.has[wanted.key(subject)]
		})
	}
	adds := !drift.SameJSON(merged, object.Object)
	// The target's own record stays.
	if record := recordPath.In(object.Object); it.record != "" && (record == nil || p.recordIntact) || it.emptyRecord && record == nil {
		merged = withAnnotation(merged, ownership.LastAppliedAnnotation, it.record)
	}
	if drift.SameJSON(merged, object.Object) {
		return Result{Action: Unchanged}, nil
	}
	merged = p.next(it).onto(merged)
	_, err := d.applier.Edit(ctx, object, func() {
		if object.Object = merged; it.emptyRecord {
			track(object)
		}
	})
	switch {
	case adds:
		return Result{Action: Merged}, err
	case apierrors.IsForbidden(err):
		// All that is missing is the record, and the worst that follows is a warning from kubectl.
		it.stored = &unstructured.Unstructured{Object: live.Source}
		return Result{Action: Unchanged}, nil
	}
	return Result{Action: Unchanged}, err
}

// referenceLists are those to which the target and the source each add items.
var referenceLists = []string{"subjects", "secrets", "imagePullSecrets", "finalizers"}

// removeDropped takes out of a copy of the live object what an earlier run added and the source no longer has.
func (p *past) removeDropped(object map[string]any) {
	for key, l := range p.onTarget {
		if _, kept := p.onSource[key]; !kept && p.asWritten(l) {
			parent, _ := l.path[:len(l.path)-1].In(object).(map[string]any)
			delete(parent, l.path[len(l.path)-1])
		}
	}
	for _, name := range referenceLists {
		if items := cluster.Items(object, name); items != nil {
			object[name] = slices.DeleteFunc(items, func(item any) bool { return cluster.Text(item, "name") == "" && cluster.Text(item) == "" })
		}
	}
}

// overlay writes additions over a value. Lists of references are united, since a partial one would erase the rest.
func overlay(base, additions any) any {
	fields, isMap := base.(map[string]any)
	more, addsMap := additions.(map[string]any)
	if !isMap || !addsMap {
		return additions
	}
	namespace := cluster.Text(fields, "metadata", "namespace")
	for _, name := range slices.Sorted(maps.Keys(more)) {
		if !slices.Contains(referenceLists, name) {
			fields[name] = overlay(fields[name], more[name])
			continue
		}
		present := referencesIn(cluster.Items(fields, name), namespace)
		for _, entry := range cluster.Items(more, name) {
			if key := present.key(entry); !present.has[key] {
				fields[name], present.has[key] = append(cluster.Items(fields, name), entry), true
			}
		}
	}
	return fields
}

// references is a set of references, each of which may leave out the namespace.
type references struct {
	namespace string
	has       map[[4]string]bool
}

func referencesIn(list []any, namespace string) references {
	set := references{namespace, make(map[[4]string]bool, len(list))}
	for _, entry := range list {
		set.has[set.key(entry)] = true
	}
	return set
}

func (r references) key(entry any) [4]string {
	return [4]string{cluster.Text(entry), cluster.Text(entry, "kind"), cmp.Or(cluster.Text(entry, "namespace"), r.namespace), cluster.Text(entry, "name")}
}
