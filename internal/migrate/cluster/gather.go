package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/graft-fleet/graft/internal/parallel"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// Query says what to gather.
type Query struct {
	Namespaces []string
	// Selector limits the namespaced objects.
	Selector string
	// SkipCRDGroups and IncludeCRDGroups overrule the choice of the groups whose CRDs are read.
	SkipCRDGroups, IncludeCRDGroups []string
	// IgnoreUnread has patterns for the types that the user knows to hold nothing of theirs.
	IgnoreUnread []string
	// ForExport reads as crane does: whole image tags, and no CRD that a tool manages.
	ForExport bool
	// NamespacedOnly leaves out cluster-wide objects. MayBeMissing takes a missing namespace as empty.
	NamespacedOnly, MayBeMissing bool
	// Progress, if set, is told of each list that is done.
	Progress func(done, total int)
}

// Snapshot is what was gathered, each part in order.
type Snapshot struct {
	// Namespaces has an object for each one asked for. One that could not be read has only its name.
	Namespaces []map[string]any
	Objects    []map[string]any
	// ClusterWide holds the bindings, roles, constraints and CRDs that concern the objects.
	ClusterWide []map[string]any
	Failures    []Failure
	Notes       []string

	query    Query
	accounts map[ownership.ID]bool
	mu       sync.Mutex
}

// Gather reads namespaces and the cluster-wide objects that they need.
func (c *Cluster) Gather(ctx context.Context, query Query) (*Snapshot, error) {
	s := &Snapshot{query: query, Failures: slices.Clone(c.Undiscovered), accounts: map[ownership.ID]bool{}}
	var err error
	if s.Namespaces, err = parallel.Map(query.Namespaces, c.Concurrency, func(name string) (map[string]any, error) { return c.namespace(ctx, s, name) }); err != nil {
		return nil, err
	}
	if err := c.listNamespaced(ctx, s); err != nil {
		return nil, err
	}
	s.Namespaces = slices.DeleteFunc(s.Namespaces, func(namespace map[string]any) bool { return namespace == nil })
	if !query.NamespacedOnly {
		if err := errors.Join(c.gatherRBAC(ctx, s), c.gatherCRDs(ctx, s)); err != nil {
			return nil, err
		}
	}
	Sort(s.Objects)
	Sort(s.ClusterWide)
	slices.Sort(s.Notes)
	slices.SortFunc(s.Failures, func(a, b Failure) int { return strings.Compare(a.What(), b.What()) })
	return s, nil
}

// Sort orders objects by identity.
func Sort(objects []map[string]any) {
	type keyed struct {
		id     ownership.ID
		object map[string]any
	}
	sorted := make([]keyed, len(objects))
	for i, object := range objects {
		sorted[i] = keyed{ownership.IDOf(object), object}
	}
	slices.SortStableFunc(sorted, func(a, b keyed) int { return a.id.Compare(b.id) })
	for i := range sorted {
		objects[i] = sorted[i].object
	}
}

// failed records a failure that the run can go on without, and returns any other.
func (s *Snapshot) failed(f Failure) error {
	if f.Err == nil {
		return nil
	}
	_, unreachable := errors.AsType[net.Error](f.Err)
	if unreachable || errors.Is(f.Err, context.Canceled) || apierrors.IsTimeout(f.Err) || apierrors.IsUnauthorized(f.Err) {
		return fmt.Errorf("read %s: %w", f.What(), f.Err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Failures = append(s.Failures, f)
	return nil
}

func (c *Cluster) namespace(ctx context.Context, s *Snapshot, name string) (map[string]any, error) {
	t, _ := c.Types.Named("Namespace")
	namespace, err := c.Get(ctx, t, "", name)
	switch {
	case apierrors.IsForbidden(err):
		return map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}, s.failed(Failure{Type: t, Name: name, Err: err})
	case err == nil && namespace == nil && !s.query.MayBeMissing:
		return nil, fmt.Errorf("namespace %q not found at %s", name, c.Config.Host)
	}
	return namespace, err
}

func (c *Cluster) listNamespaced(ctx context.Context, s *Snapshot) error {
	var lists []Failure
	for _, t := range c.Types {
		complete := !slices.ContainsFunc([]string{"list", "create", "get", "delete"}, func(verb string) bool { return !slices.Contains(t.Verbs, verb) })
		if t.Preferred && t.Namespaced && complete && t.KindName() != "Event" && t.KindName() != "Event.events.k8s.io" {
			for _, namespace := range s.query.Namespaces {
				lists = append(lists, Failure{Type: t, Namespace: namespace})
			}
		}
	}
	done, readable := 0, map[string]bool{}
	err := parallel.Each(lists, c.Concurrency, func(list Failure) error {
		objects, err := c.List(ctx, list.Type, list.Namespace, s.query.Selector)
		if kind := list.Type.KindName(); err == nil && s.query.ForExport && (kind == "ImageStreamTag.image.openshift.io" || kind == "ImageTag.image.openshift.io") {
			// Their lists leave out the image.
			objects, err = parallel.Map(objects, 1, func(tag map[string]any) (map[string]any, error) {
				return c.Get(ctx, list.Type, list.Namespace, ownership.IDOf(tag).Name)
			})
			objects = slices.DeleteFunc(objects, func(tag map[string]any) bool { return tag == nil })
		}
		s.mu.Lock()
		s.Objects, readable[list.Namespace] = append(s.Objects, objects...), readable[list.Namespace] || err == nil
		if done++; s.query.Progress != nil {
			s.query.Progress(done, len(lists))
		}
		s.mu.Unlock()
		list.Err = err
		return s.failed(list)
	})
	for _, namespace := range s.query.Namespaces {
		if at := slices.IndexFunc(s.Failures, func(f Failure) bool { return f.Namespace == namespace }); err == nil && !readable[namespace] && at >= 0 {
			return fmt.Errorf("nothing in namespace %q can be listed: %w", namespace, s.Failures[at].Err)
		}
	}
	return err
}
