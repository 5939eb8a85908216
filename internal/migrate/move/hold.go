package move

import (
	"context"
	"slices"
	"strings"

	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/internal/migrate/rewrite"
	"github.com/graft-fleet/graft/pkg/ownership"
)

const claimKind = "PersistentVolumeClaim"

// holdBack marks the workloads that would start on an empty disk.
func holdBack(ctx context.Context, source *cluster.Cluster, snapshot *cluster.Snapshot, options Options, items []*item) error {
	all := make([]ownership.Outcome, len(items))
	moving := make(map[ownership.ID]*item, len(items))
	for i, it := range items {
		if all[i] = it.Outcome; it.Object != nil {
			moving[it.ID] = it
		}
	}
	// A selector may hide the claim, the Pod that mounts it, and any controller between that Pod and a selected object.
	if options.Query.Selector != "" {
		var err error
		if snapshot, err = source.Gather(ctx, cluster.Query{Namespaces: options.Query.Namespaces, NamespacedOnly: true}); err != nil {
			return err
		}
		all = append(all, options.Catalogue.Clean(snapshot.Objects, ownership.CleanOptions{})...)
	}
	controllers := make(map[ownership.ID]ownership.ID, len(all))
	for _, o := range all {
		controllers[o.ID] = o.Controller
	}
	data := claimsIn(snapshot)
	for _, o := range all {
		// What a controller made does not move, so the object at the top of its chain has to wait.
		const longestChain = 10
		id := o.ID
		for hops := 0; moving[id] == nil && hops < longestChain; hops++ {
			id = controllers[id]
		}
		if it := moving[id]; it != nil && !staysFinished(it) {
			it.waitsFor = append(it.waitsFor, data.mountedBy(o)...)
		}
	}
	for _, it := range moving {
		slices.Sort(it.waitsFor)
		it.waitsFor = slices.Compact(it.waitsFor)
	}
	return nil
}

// staysFinished reports whether the item is a Job whose copy will not run.
func staysFinished(it *item) bool {
	return ownership.JobFinished(it.Source) && ownership.Path{"spec", "suspend"}.In(it.Object) == true
}

// claims are those that hold data at the source.
type claims struct {
	bound map[ownership.ID]bool
	// numbered has the bound claims by their name less its last digits, as a StatefulSet's are TEMPLATE-SET-ORDINAL.
	numbered map[ownership.ID][]string
	// unknown has the namespaces whose claims could not be read.
	unknown map[string]bool
}

func claimsIn(snapshot *cluster.Snapshot) claims {
	c := claims{map[ownership.ID]bool{}, map[ownership.ID][]string{}, map[string]bool{}}
	for _, failure := range snapshot.Failures {
		c.unknown[failure.Namespace] = c.unknown[failure.Namespace] || failure.Type.KindName() == claimKind
	}
	for _, object := range snapshot.Objects {
		if id := ownership.IDOf(object); id.Kind == claimKind && cluster.Text(object, "status", "phase") == "Bound" {
			stem := ownership.ID{Namespace: id.Namespace, Name: strings.TrimRight(id.Name, "0123456789")}
			c.bound[id], c.numbered[stem] = true, append(c.numbered[stem], id.Name)
		}
	}
	return c
}

func (c claims) mountedBy(o ownership.Outcome) []string {
	namespace := o.ID.Namespace
	names := slices.DeleteFunc(rewrite.ClaimsOf(o.Source), func(name string) bool {
		return !c.bound[ownership.ID{Kind: claimKind, Namespace: namespace, Name: name}] && !c.unknown[namespace]
	})
	for _, template := range cluster.Items(o.Source, "spec", "volumeClaimTemplates") {
		stem := cluster.Text(template, "metadata", "name") + "-" + o.ID.Name + "-"
		if names = append(names, c.numbered[ownership.ID{Namespace: namespace, Name: stem}]...); c.unknown[namespace] {
			names = append(names, stem+"*")
		}
	}
	return names
}
