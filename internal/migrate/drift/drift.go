package drift

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/internal/migrate/rewrite"
	"github.com/graft-fleet/graft/internal/parallel"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// State is how the two sides of an object differ.
type State string

// The states. The left side is the files or the source, and the right the cluster or the destination.
const (
	Changed   State = "changed"
	OnlyLeft  State = "only-left"
	OnlyRight State = "only-right"
)

// Object is an object that differs.
type Object struct {
	ID     ownership.ID `json:"object"`
	State  State        `json:"state"`
	Fields []Field      `json:"fields,omitempty"`
}

// Report lists the objects that differ.
type Report struct {
	Same      int      `json:"same"`
	Different []Object `json:"different"`
	// NotRead names the types that a namespace admin may not list, which are left out.
	NotRead []string `json:"notRead,omitempty"`
}

var toCompare = ownership.CleanOptions{ToCompare: true}

// Files compares manifests with the objects of the same names in a cluster. namespace is for those that name none.
func Files(ctx context.Context, catalogue *ownership.Catalogue, manifests []map[string]any, live *cluster.Cluster, namespace string) (*Report, error) {
	for i, manifest := range manifests {
		metadata, _ := manifest["metadata"].(map[string]any)
		if cluster.Text(metadata, "name") == "" {
			return nil, fmt.Errorf("a %s has no name, so it cannot be compared", manifest["kind"])
		}
		t, served := live.Types.Of(manifest)
		if served && !t.Namespaced {
			delete(metadata, "namespace")
		} else if served && cluster.Text(metadata, "namespace") == "" {
			metadata["namespace"] = namespace
		}
		manifests[i] = Canonical(manifest)
	}
	left := slices.DeleteFunc(catalogue.Clean(manifests, toCompare), func(o ownership.Outcome) bool { return o.Object == nil })
	wanted := make([]map[string]any, len(left))
	for i := range left {
		wanted[i] = left[i].Object
	}
	found, err := live.Find(ctx, wanted)
	if err != nil {
		return nil, err
	}
	// The files vouch for these objects, whatever controller has since claimed them.
	options := toCompare
	options.Keep = []ownership.Class{ownership.ClassOwned, ownership.ClassDerived}
	return compareAll(ctx, catalogue, left, catalogue.Clean(slices.Collect(maps.Values(found)), options), live)
}

// Clusters compares namespaces in two clusters. rules say how the source's objects were meant to change.
func Clusters(ctx context.Context, catalogue *ownership.Catalogue, source, destination *cluster.Cluster, query cluster.Query, rules rewrite.Rules) (*Report, error) {
	var notRead []string
	var sides [2][]ownership.Outcome
	var snapshots [2]*cluster.Snapshot
	unread := map[string]bool{}
	err := parallel.Each([]int{0, 1}, 2, func(i int) (err error) {
		q := query
		q.NamespacedOnly = true
		if i == 1 && len(rules.Namespaces) > 0 {
			q.Namespaces = slices.Collect(maps.Values(rules.Namespaces))
		}
		q.MayBeMissing = i == 1
		if snapshots[i], err = []*cluster.Cluster{source, destination}[i].Gather(ctx, q); err == nil {
			sides[i] = catalogue.Clean(slices.Concat(snapshots[i].Namespaces, snapshots[i].Objects), toCompare)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, snapshot := range snapshots {
		for _, failure := range snapshot.Failures {
			if !snapshot.Harmless(failure, catalogue) {
				return nil, fmt.Errorf("read %s: %w; if it holds nothing of yours, pass --ignore-unread %s", failure.What(), failure.Err, failure.Type)
			}
			notRead, unread[failure.Type.KindName()] = append(notRead, failure.What()), true
		}
	}
	for i := range sides[0] {
		rules.Apply(&sides[0][i])
	}
	for i := range sides {
		sides[i] = slices.DeleteFunc(sides[i], func(o ownership.Outcome) bool { return unread[o.ID.Kind] })
	}
	report, err := compareAll(ctx, catalogue, sides[0], sides[1], destination)
	if err == nil {
		slices.Sort(notRead)
		report.NotRead = slices.Compact(notRead)
	}
	return report, err
}

func compareAll(ctx context.Context, catalogue *ownership.Catalogue, left, right []ownership.Outcome, live *cluster.Cluster) (*Report, error) {
	report := &Report{Different: []Object{}}
	others, schemas := map[ownership.ID]ownership.Outcome{}, map[string]map[string]any{}
	for _, o := range right {
		others[o.ID] = o
	}
	paired := map[ownership.ID]bool{}
	for _, o := range left {
		if o.Object == nil {
			continue
		}
		id := ownership.IDOf(o.Object)
		other, found := others[id]
		if paired[id] = true; !found {
			report.Different = append(report.Different, Object{ID: id, State: OnlyLeft})
			continue
		}
		schema, known := schemas[id.Kind]
		if !known {
			var err error
			if schema, err = live.Schema(ctx, other.Source); err != nil && !apierrors.IsForbidden(err) {
				return nil, err
			}
			schemas[id.Kind] = schema
		}
		theirs := SideOf(other)
		theirs.Schema = schema
		if fields := Compare(catalogue, SideOf(o), theirs); len(fields) > 0 {
			report.Different = append(report.Different, Object{id, Changed, fields})
		} else {
			report.Same++
		}
	}
	for id, o := range others {
		if !paired[id] && o.Object != nil {
			report.Different = append(report.Different, Object{ID: id, State: OnlyRight})
		}
	}
	slices.SortFunc(report.Different, func(a, b Object) int { return a.ID.Compare(b.ID) })
	return report, nil
}

// SideOf returns an outcome to compare. Of a dropped object, people wrote nothing but the name.
func SideOf(o ownership.Outcome) Side {
	if o.Object == nil {
		return Side{Source: o.Source, Clean: map[string]any{
			"apiVersion": o.Source["apiVersion"], "kind": o.Source["kind"], "metadata": map[string]any{"name": o.ID.Name},
			"roleRef": o.Source["roleRef"], "subjects": o.Source["subjects"],
		}}
	}
	return Side{Clean: o.Object, Source: o.Source}
}
