package cluster

import (
	"context"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/graft-fleet/graft/internal/migrate/rewrite"
	"github.com/graft-fleet/graft/internal/parallel"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// Kinds, as an [ownership.ID] spells them.
const (
	RoleKind               = "Role.rbac.authorization.k8s.io"
	RoleBindingKind        = "RoleBinding.rbac.authorization.k8s.io"
	ClusterRoleKind        = "ClusterRole.rbac.authorization.k8s.io"
	ClusterRoleBindingKind = "ClusterRoleBinding.rbac.authorization.k8s.io"
	CRDKind                = "CustomResourceDefinition.apiextensions.k8s.io"
	ConstraintsKind        = "SecurityContextConstraints.security.openshift.io"
)

// constraintRolePrefix starts the name of the role that lets its subjects use a constraint.
const constraintRolePrefix = "system:openshift:scc:"

// Text returns the string at a path, or "".
func Text(value any, path ...string) string {
	text, _ := ownership.Path(path).In(value).(string)
	return text
}

// Items returns the list at a path, or nil.
func Items(value any, path ...string) []any {
	items, _ := ownership.Path(path).In(value).([]any)
	return items
}

// Concerns reports whether a binding's subject is one of the gathered accounts, or their group.
func (s *Snapshot) Concerns(subject any) bool {
	if Text(subject, "kind") == rbacv1.ServiceAccountKind {
		return s.hasAccount(Text(subject, "namespace"), Text(subject, "name"))
	}
	return s.hasAccount(rewrite.AccountOf(Text(subject, "name")))
}

func (s *Snapshot) hasAccount(namespace, name string) bool {
	return slices.Contains(s.query.Namespaces, namespace) && (s.query.Selector == "" || s.accounts[ownership.ID{Namespace: namespace, Name: name}])
}

// listClusterWide lists a kind if the cluster serves it.
func (c *Cluster) listClusterWide(ctx context.Context, s *Snapshot, kind, selector string) ([]map[string]any, error) {
	t, served := c.Types.Named(kind)
	if !served {
		return nil, nil
	}
	objects, err := c.List(ctx, t, "", selector)
	return objects, s.failed(Failure{Type: t, Err: err})
}

func (c *Cluster) getClusterWide(ctx context.Context, s *Snapshot, kind string, names map[string]bool) ([]map[string]any, error) {
	t, _ := c.Types.Named(kind)
	objects, err := parallel.Map(slices.Sorted(maps.Keys(names)), c.Concurrency, func(name string) (map[string]any, error) {
		object, err := c.GetKind(ctx, ownership.ID{Kind: kind, Name: name})
		return object, s.failed(Failure{Type: t, Name: name, Err: err})
	})
	return slices.DeleteFunc(objects, func(object map[string]any) bool { return object == nil }), err
}

func (c *Cluster) gatherRBAC(ctx context.Context, s *Snapshot) error {
	for _, object := range s.Objects {
		if id := ownership.IDOf(object); id.Kind == "ServiceAccount" {
			s.accounts[ownership.ID{Namespace: id.Namespace, Name: id.Name}], s.accounts[ownership.ID{Namespace: id.Namespace}] = true, true
		}
	}
	bindings, err := c.listClusterWide(ctx, s, ClusterRoleBindingKind, "")
	if err != nil {
		return err
	}
	s.ClusterWide = slices.DeleteFunc(bindings, func(binding map[string]any) bool { return !slices.ContainsFunc(Items(binding, "subjects"), s.Concerns) })
	bound := map[string]bool{}
	for _, object := range slices.Concat(s.Objects, s.ClusterWide) {
		if Text(object, "roleRef", "kind") == "ClusterRole" {
			bound[Text(object, "roleRef", "name")] = true
		}
	}
	if err := c.gatherRoles(ctx, s, bound); err != nil {
		return err
	}
	for _, object := range slices.Concat(s.Objects, s.ClusterWide) {
		for _, rule := range Items(object, "rules") {
			if slices.Contains(Items(rule, "resources"), any("securitycontextconstraints")) {
				for _, name := range Items(rule, "resourceNames") {
					bound[constraintRolePrefix+Text(name)] = true
				}
			}
		}
	}
	constraints, err := c.listClusterWide(ctx, s, ConstraintsKind, "")
	for _, constraint := range constraints {
		named := slices.ContainsFunc(slices.Concat(Items(constraint, "users"), Items(constraint, "groups")), func(name any) bool {
			return s.hasAccount(rewrite.AccountOf(Text(name)))
		})
		if named || bound[constraintRolePrefix+ownership.IDOf(constraint).Name] {
			s.ClusterWide = append(s.ClusterWide, constraint)
		}
	}
	return err
}

// gatherRoles adds the named roles and those that they aggregate, except for what is built into a cluster.
func (c *Cluster) gatherRoles(ctx context.Context, s *Snapshot, names map[string]bool) error {
	// Every cluster has these, and a namespace admin may not read them.
	maps.DeleteFunc(names, func(name string, _ bool) bool {
		return slices.Contains([]string{"admin", "edit", "view", "cluster-admin"}, name)
	})
	queue, err := c.getClusterWide(ctx, s, ClusterRoleKind, names)
	for seen := map[string]bool{}; err == nil && len(queue) > 0; queue = queue[1:] {
		name := ownership.IDOf(queue[0]).Name
		outcome := ownership.Default().Clean(queue[:1], ownership.CleanOptions{Keep: []ownership.Class{ownership.ClassOwned}})[0]
		if seen[name] || outcome.Object == nil {
			continue
		}
		seen[name], s.ClusterWide = true, append(s.ClusterWide, queue[0])
		var role rbacv1.ClusterRole
		if runtime.DefaultUnstructuredConverter.FromUnstructured(queue[0], &role) != nil || role.AggregationRule == nil {
			continue
		}
		for _, selector := range role.AggregationRule.ClusterRoleSelectors {
			parsed, badSelector := metav1.LabelSelectorAsSelector(&selector)
			if badSelector == nil && err == nil {
				var parts []map[string]any
				parts, err = c.listClusterWide(ctx, s, ClusterRoleKind, parsed.String())
				queue = append(queue, parts...)
			}
		}
	}
	return err
}

func (c *Cluster) gatherCRDs(ctx context.Context, s *Snapshot) error {
	names, seen := map[string]bool{}, map[string]bool{}
	for _, object := range s.Objects {
		if kind := ownership.IDOf(object).Kind; !seen[kind] {
			seen[kind] = true
			if t, _ := c.Types.Named(kind); s.query.wantsCRDs(t.Group) {
				names[t.String()] = true
			}
		}
	}
	crds, err := c.getClusterWide(ctx, s, CRDKind, names)
	for _, crd := range crds {
		object := unstructured.Unstructured{Object: crd}
		if !slices.Contains(s.query.IncludeCRDGroups, Text(crd, "spec", "group")) &&
			(ownership.InstalledByOperator(crd) || s.query.ForExport && object.GetLabels()[ownership.HelmManagedByLabel] != "") {
			s.Notes = append(s.Notes, "CRD "+object.GetName()+" is left out, as an operator or a tool installs it; install that on the target")
		} else {
			s.ClusterWide = append(s.ClusterWide, crd)
		}
	}
	return err
}

var builtinGroups = []string{
	"", "apps", "batch", "autoscaling", "policy", "extensions", "networking.k8s.io", "rbac.authorization.k8s.io", "storage.k8s.io",
	"coordination.k8s.io", "discovery.k8s.io", "resource.k8s.io", "certificates.k8s.io", "scheduling.k8s.io", "metrics.k8s.io",
	"operators.coreos.com", "packages.operators.coreos.com", "monitoring.coreos.com",
}

func (q Query) wantsCRDs(group string) bool {
	return slices.Contains(q.IncludeCRDGroups, group) ||
		!slices.Contains(q.SkipCRDGroups, group) && !slices.Contains(builtinGroups, group) && !strings.HasSuffix(group, ".openshift.io")
}
