// Package move copies what people made in namespaces from one cluster to another.
package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/internal/migrate/rewrite"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// Options say what to move, and how.
type Options struct {
	Catalogue *ownership.Catalogue
	Query     cluster.Query
	Rules     rewrite.Rules

	DryRun bool
	// TakeOver overwrites the differing fields of other people's objects.
	TakeOver bool
	// DataMoved applies the workloads that mount bound claims.
	DataMoved bool
	// NoEmptyRecords leaves the objects that have no last-applied record without one.
	NoEmptyRecords bool
	// Progress, if set, is told of each step.
	Progress func(phase string, done, total int)

	// knowsAllFields says that the target is no older than the source. An older one would pass over the
	// fields that it lacks in protobuf, and refuses them only in JSON.
	knowsAllFields bool
	// within says that the copy stays in the source's cluster, whose cluster-wide objects must not change.
	within     bool
	sourceHost string
}

// item is one object on its way.
type item struct {
	ownership.Outcome
	// id is the object's identity on the target.
	id ownership.ID
	// waitsFor names the claims whose data must be there first.
	waitsFor []string
	// classes are the cluster-wide objects that the copy names.
	classes []ownership.ID
	result  Result

	// origin tells this object's source from others that have one of its name.
	origin []string
	// rules are the changes that were made to the copy, if any.
	rules *rewrite.Rules
	// record is kubectl's last-applied record for the copy. emptyRecord says that it gets one although that is "".
	record      string
	emptyRecord bool
	// managers are those of the source that bear on the copy.
	managers []metav1.ManagedFieldsEntry
	memory   memory
	// stored is the object on the target, as it was last seen during the write.
	stored metav1.Object
}

func (it *item) withRecord() map[string]any {
	if it.record == "" && !it.emptyRecord {
		return it.Object
	}
	return withAnnotation(it.Object, ownership.LastAppliedAnnotation, it.record)
}

func newItem(o ownership.Outcome) *item {
	it := &item{Outcome: o, id: o.ID, origin: []string{cluster.Text(o.Source, "metadata", "uid")}, result: Result{Action: Dropped, Reason: o.Reason}}
	if o.Object != nil {
		it.id, it.result = ownership.IDOf(o.Object), Result{Action: Failed, Reason: "the run ended before its turn"}
	}
	return it
}

// Run migrates. It only reads the source. With an error, there may also be a report of what was done.
func Run(ctx context.Context, source, target *cluster.Cluster, options Options) (*Report, error) {
	if options.Progress != nil {
		options.Query.Progress = func(done, total int) { options.Progress("reading", done, total) }
	}
	snapshot, err := source.Gather(ctx, options.Query)
	if err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	if options.within = sameCluster(ctx, source, target, snapshot); options.within && len(options.Rules.Namespaces) == 0 {
		return nil, errors.New("the source and the destination are the same; name another cluster, or pass --to-namespace")
	}
	report := &Report{DryRun: options.DryRun, NotRead: []NotRead{}}
	for _, failure := range snapshot.Failures {
		report.NotRead = append(report.NotRead, NotRead{failure.What(), failure.Err.Error(), snapshot.Harmless(failure, options.Catalogue)})
	}
	options.knowsAllFields, options.sourceHost = target.IsAtLeast(ctx, source), source.Config.Host
	items := plan(snapshot, target.Types, options, report)
	if !options.DataMoved {
		if err := holdBack(ctx, source, snapshot, options, items); err != nil {
			return nil, fmt.Errorf("source: %w", err)
		}
	}
	needed, err := classItems(ctx, source, target, options, items)
	if err != nil {
		return nil, err
	}
	return report, deliver(ctx, target, options, append(needed, items...), report)
}

// Check asks a cluster whether it would accept objects as they are, and stores nothing.
func Check(ctx context.Context, target *cluster.Cluster, catalogue *ownership.Catalogue, objects []map[string]any) (*Report, error) {
	var items []*item
	for _, o := range catalogue.Clean(objects, ownership.CleanOptions{Alone: true}) {
		o.Object, o.Notes, o.Needs = o.Source, nil, nil
		items = append(items, newItem(o))
	}
	report := &Report{DryRun: true}
	return report, deliver(ctx, target, Options{Catalogue: catalogue, DryRun: true, TakeOver: true}, items, report)
}

// sameCluster reports whether the destination is the source, under whatever address.
func sameCluster(ctx context.Context, source, target *cluster.Cluster, snapshot *cluster.Snapshot) bool {
	return source.Config.Host == target.Config.Host || slices.ContainsFunc(snapshot.Namespaces, func(namespace map[string]any) bool {
		other, _ := target.GetKind(ctx, ownership.IDOf(namespace)) // Who may not read it is caught by the address.
		return other != nil && cluster.Text(other, "metadata", "uid") == cluster.Text(namespace, "metadata", "uid")
	})
}

// plan cleans and rewrites all that was gathered.
func plan(snapshot *cluster.Snapshot, target cluster.Types, options Options, report *Report) []*item {
	for _, note := range snapshot.Notes {
		report.ToDo = append(report.ToDo, Note{Text: note})
	}
	var items []*item
	for _, o := range options.Catalogue.Clean(slices.Concat(snapshot.Namespaces, snapshot.ClusterWide, snapshot.Objects), ownership.CleanOptions{}) {
		switch {
		case o.ID.Kind == cluster.ConstraintsKind:
			narrowConstraint(&o, snapshot, target)
		case o.ID.Kind == cluster.ClusterRoleBindingKind && o.Object != nil:
			o.Object["subjects"] = slices.DeleteFunc(cluster.Items(o.Object, "subjects"), func(subject any) bool { return !snapshot.Concerns(subject) })
			o.Shared = true
			if options.within {
				(&unstructured.Unstructured{Object: o.Object}).SetName(o.ID.Name + "-" + options.Rules.Namespaces[options.Query.Namespaces[0]])
			}
		case o.ID.Kind == "Namespace":
			o.Shared = true
		}
		var rules *rewrite.Rules
		if !options.within || o.ID.Kind != cluster.ClusterRoleKind && o.ID.Kind != cluster.CRDKind {
			rules = &options.Rules
			rules.Apply(&o)
		}
		it := newItem(o)
		it.rules, it.origin, items = rules, options.originOf(o, snapshot), append(items, it)
	}
	return items
}

// originOf names a cluster-wide object, or the namespace of any other, which may itself be deleted and made again.
func (options Options) originOf(o ownership.Outcome, snapshot *cluster.Snapshot) (origin []string) {
	name := func(object map[string]any) string {
		// A Namespace that could not be read has no UID.
		return cmp.Or(cluster.Text(object, "metadata", "uid"), options.sourceHost+" "+cluster.Text(object, "metadata", "name"))
	}
	for _, namespace := range snapshot.Namespaces {
		switch called := cluster.Text(namespace, "metadata", "name"); {
		case o.ID.Kind == cluster.ClusterRoleBindingKind:
			// Each namespace, and each copy of one, brings other subjects.
			origin = append(origin, name(namespace)+options.Rules.Namespaces[called])
		case called == o.ID.Namespace:
			origin = append(origin, name(namespace))
		}
	}
	if slices.Sort(origin); origin == nil {
		return []string{name(o.Source)}
	}
	return origin
}
