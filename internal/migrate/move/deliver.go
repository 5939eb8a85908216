package move

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/internal/parallel"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// Manager is the field manager of what a migration writes, until it passes to the source's managers.
const Manager = "graft-migrate"

// patience bounds the wait for a controller of the target.
const patience = 30 * time.Second

// The waves. Each is complete before the next begins.
const (
	waveDefinitions = iota
	waveFoundations
	waveBindings
	waveOthers
	waveWorkloads
	waveGates
)

func waveOf(it *item) int {
	switch kind, _, _ := strings.Cut(it.id.Kind, "."); {
	case kind == "Namespace" || it.id.Kind == cluster.CRDKind:
		return waveDefinitions
	case it.id.Kind == "Service" && !hasPinnedAddress(it.Object), it.Object["type"] == ownership.AccountTokenSecretType,
		kind == "RoleBinding", kind == "ClusterRoleBinding":
		return waveBindings
	case slices.Contains([]string{"ServiceAccount", "Secret", "ConfigMap", "PersistentVolumeClaim", "Role", "ClusterRole", "LimitRange",
		"NetworkPolicy"}, kind), it.id.Kind == "Service", it.id.Kind == cluster.ConstraintsKind, classOf(it.id.Kind) != nil:
		return waveFoundations
	// A new quota refuses everything until its controller has counted.
	case kind == "ResourceQuota" || strings.HasSuffix(kind, "WebhookConfiguration"):
		return waveGates
	case len(ownership.PodSpecs(it.Object)) > 0:
		return waveWorkloads
	}
	return waveOthers
}

func hasPinnedAddress(service map[string]any) bool {
	return !slices.Contains([]string{"", "None"}, cluster.Text(service, "spec", "clusterIP")) ||
		ownership.Path{"spec", "healthCheckNodePort"}.In(service) != nil ||
		slices.ContainsFunc(cluster.Items(service, "spec", "ports"), func(port any) bool { return ownership.Path{"nodePort"}.In(port) != nil })
}

// delivery writes items to the target.
type delivery struct {
	Options
	target  *cluster.Cluster
	client  client.Client
	applier *apply.Applier
	items   map[ownership.ID]*item
	// types has the target's own, and those that CRDs among the items bring.
	types cluster.Types
	// found is what the target had of the items.
	found map[ownership.ID]ownership.Outcome
	// revisions has the Helm records among those, by their release.
	revisions map[ownership.ID][]ownership.ID
}

func deliver(ctx context.Context, target *cluster.Cluster, options Options, items []*item, report *Report) error {
	d := &delivery{
		Options: options, target: target, items: map[ownership.ID]*item{}, types: target.Types,
		found: map[ownership.ID]ownership.Outcome{}, revisions: map[ownership.ID][]ownership.ID{},
	}
	defer report.fill(items, target.Types)
	waves := make([][]*item, waveGates+1)
	for _, it := range items {
		if it.Object != nil {
			wave := waveOf(it)
			d.items[it.id], waves[wave] = it, append(waves[wave], it)
		}
	}
	for _, it := range waves[waveDefinitions] {
		d.types = d.types.With(it.Object)
	}
	if err := d.connect(); err != nil {
		return err
	}
	var mu sync.Mutex
	done := 0
	for wave := range waves {
		if err := d.look(ctx, wave, waves); err != nil {
			return fmt.Errorf("destination: %w", err)
		}
		err := parallel.Each(waves[wave], target.Concurrency, func(it *item) error {
			it.result = d.write(ctx, it)
			mu.Lock()
			defer mu.Unlock()
			if done++; options.Progress != nil {
				options.Progress("applying", done, len(d.items))
			}
			return ctx.Err()
		})
		if err == nil && wave == waveDefinitions && !d.DryRun {
			err = d.awaitDefinitions(ctx, waves[wave])
		}
		if err != nil {
			return fmt.Errorf("%w; run the same command again to go on", err)
		}
	}
	return d.verify(ctx, slices.Concat(waves...))
}

func (d *delivery) connect() error {
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, t := range d.types {
		version, scope := schema.GroupVersion{Group: t.Group, Version: t.Version}, meta.RESTScopeRoot
		if t.Namespaced {
			scope = meta.RESTScopeNamespace
		}
		mapper.AddSpecific(version.WithKind(t.Kind), version.WithResource(t.Name), version.WithResource(t.SingularName), scope)
	}
	c, err := client.New(d.target.Config, client.Options{HTTPClient: d.target.HTTP, Mapper: mapper, Scheme: scheme.Scheme})
	if err != nil {
		return err
	}
	// An older target would otherwise drop the fields that it does not know.
	d.client = client.WithFieldValidation(c, metav1.FieldValidationStrict)
	d.applier = d.applierFor(Manager)
	return nil
}

func (d *delivery) applierFor(manager string) *apply.Applier {
	options := []apply.Option{apply.WithOverride("pass --take-over")}
	if d.DryRun {
		options = append(options, apply.WithDryRun())
	}
	return apply.New(d.client, manager, options...)
}

// look reads the target before the first wave, and again for all the rest once their namespaces exist.
func (d *delivery) look(ctx context.Context, wave int, waves [][]*item) error {
	members := waves[waveDefinitions]
	if wave == waveFoundations {
		members = slices.DeleteFunc(slices.Concat(waves[wave:]...), func(it *item) bool {
			namespace := d.items[ownership.ID{Kind: "Namespace", Name: it.id.Namespace}]
			return namespace != nil && namespace.result.Action == Created
		})
	} else if wave != waveDefinitions {
		return nil
	}
	found, err := d.find(ctx, members)
	for _, o := range d.clean(slices.Collect(maps.Values(found))...) {
		if d.found[o.ID] = o; ownership.IsHelmRecord(o.Source) {
			d.revisions[releaseOf(o.Source)] = append(d.revisions[releaseOf(o.Source)], o.ID)
		}
	}
	waves[wave] = slices.DeleteFunc(waves[wave], func(it *item) bool {
		waits := len(d.continued(it)) > 0
		if waits {
			waves[wave+1] = append(waves[wave+1], it)
		}
		return waits
	})
	return err
}

func releaseOf(record map[string]any) ownership.ID {
	id := ownership.IDOf(record)
	id.Name = cluster.Text(record, "metadata", "labels", "name")
	return id
}

// continued returns the revisions on the target that a new Helm record would follow. Helm takes the highest
// for what is installed, so none may be added to a history that has gone its own way.
func (d *delivery) continued(it *item) []ownership.ID {
	if d.found[it.id].Source != nil || !ownership.IsHelmRecord(it.Object) {
		return nil
	}
	return slices.SortedFunc(slices.Values(d.revisions[releaseOf(it.Object)]), ownership.ID.Compare)
}

// find leaves a kind that it may not read to the writes, which then report each object.
func (d *delivery) find(ctx context.Context, items []*item) (map[ownership.ID]map[string]any, error) {
	objects := make([]map[string]any, len(items))
	for i, it := range items {
		objects[i] = it.Object
	}
	reader := *d.target
	reader.Types = d.types
	found, err := reader.Find(ctx, objects)
	if apierrors.IsForbidden(err) {
		return found, nil
	}
	return found, err
}

func (d *delivery) clean(objects ...map[string]any) []ownership.Outcome {
	return d.Catalogue.Clean(objects, ownership.CleanOptions{Alone: true, Keep: []ownership.Class{ownership.ClassOwned, ownership.ClassDerived}})
}

// prerequisites returns the objects without which an item must not be written.
func (d *delivery) prerequisites(it *item, t cluster.Type) []*item {
	ids := []ownership.ID{{Kind: "Namespace", Name: it.id.Namespace}, {Kind: cluster.CRDKind, Name: t.String()}}
	// Bound to someone else's role of that name, the subjects would get other rights.
	switch role := cluster.Text(it.Object, "roleRef", "name"); cluster.Text(it.Object, "roleRef", "kind") {
	case "Role":
		ids = append(ids, ownership.ID{Kind: cluster.RoleKind, Namespace: it.id.Namespace, Name: role})
	case "ClusterRole":
		ids = append(ids, ownership.ID{Kind: cluster.ClusterRoleKind, Name: role})
	}
	if account := accountOf(it); account.Name != "" {
		ids = append(ids, account)
	}
	var items []*item
	for _, id := range slices.Concat(ids, it.classes, d.continued(it)) {
		if other := d.items[id]; other != nil && other != it {
			items = append(items, other)
		}
	}
	return items
}

// accountOf returns the account that has to exist before a Pod or a token Secret can.
func accountOf(it *item) ownership.ID {
	id := ownership.ID{Kind: "ServiceAccount", Namespace: it.id.Namespace}
	if it.id.Kind == "Pod" {
		id.Name = cmp.Or(cluster.Text(it.Object, "spec", "serviceAccountName"), "default")
	} else if it.Object["type"] == ownership.AccountTokenSecretType {
		id.Name = cluster.Text(it.Object, "metadata", "annotations", ownership.AccountNameAnnotation)
	}
	return id
}

// await polls an object of the target until ready accepts it.
func (d *delivery) await(ctx context.Context, id ownership.ID, limit time.Duration, ready func(map[string]any) bool) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	pauses := wait.Backoff{Duration: 20 * time.Millisecond, Factor: 1.5, Cap: 500 * time.Millisecond, Steps: math.MaxInt}
	return pauses.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		object, err := d.target.GetKind(ctx, id)
		return object != nil && ready(object), err
	})
}

// awaitDefinitions waits only once all CRDs are written, since a server with replicas takes five seconds for each.
func (d *delivery) awaitDefinitions(ctx context.Context, items []*item) error {
	return parallel.Each(items, d.target.Concurrency, func(it *item) error {
		if it.id.Kind == cluster.CRDKind && !it.result.Action.Missing() {
			if err := d.await(ctx, it.id, patience, established); err != nil {
				it.result = failed("the target has not established it: %v", err)
			}
		}
		return ctx.Err()
	})
}

func established(crd map[string]any) bool {
	return slices.ContainsFunc(cluster.Items(crd, "status", "conditions"), func(condition any) bool {
		return cluster.Text(condition, "type") == "Established" && cluster.Text(condition, "status") == "True"
	})
}

// verify looks again for what was written, since a controller may have deleted it at once.
func (d *delivery) verify(ctx context.Context, items []*item) error {
	if d.DryRun {
		return nil
	}
	groups := map[[2]string][]*item{}
	for _, it := range items {
		if action := it.result.Action; action == Created || action == Merged || action == Updated {
			key := [2]string{it.id.Kind, it.id.Namespace}
			groups[key] = append(groups[key], it)
		}
	}
	return parallel.Each(slices.Collect(maps.Values(groups)), d.target.Concurrency, func(group []*item) error {
		t, _ := d.types.Of(group[0].Object)
		names, err := d.target.Names(ctx, t, group[0].id.Namespace)
		if apierrors.IsForbidden(err) {
			return nil
		} else if err != nil {
			return fmt.Errorf("verify %s on the destination: %w", t, err)
		}
		for _, it := range group {
			if !names[it.id.Name] {
				it.result = Result{Action: Failed, Reason: "it was written, and something on the target has deleted it"}
			}
		}
		return nil
	})
}
