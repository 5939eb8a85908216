package cluster

import (
	"cmp"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/graft-fleet/graft/pkg/ownership"
)

// Failure is something that could not be read.
type Failure struct {
	Type Type
	// Name is empty for a list.
	Namespace, Name string
	Err             error
}

// What names the type or object.
func (f Failure) What() string {
	what := strings.TrimSuffix(f.Type.String()+"/"+f.Name, "/")
	if f.Namespace != "" {
		what += " in " + f.Namespace
	}
	return what
}

// adminTypes are the platform's own types that its admin role may list, by resource or by group.
var adminTypes = []string{
	"configmaps", "secrets", "services", "endpoints", "serviceaccounts", "persistentvolumeclaims", "pods", "replicationcontrollers",
	"limitranges", "resourcequotas", "apps", "batch", "autoscaling", "policy", "networking.k8s.io", "rbac.authorization.k8s.io",
	"route.openshift.io", "apps.openshift.io", "build.openshift.io", "image.openshift.io", "template.openshift.io",
}

// openShiftGroups come with OpenShift under other names than its own, and serve its nodes and network.
var openShiftGroups = []string{
	"metal3.io", "k8s.ovn.org", "whereabouts.cni.cncf.io", "ipam.cluster.x-k8s.io", "infrastructure.cluster.x-k8s.io",
}

// isPlatforms reports whether a group is part of Kubernetes or of OpenShift, whose roles are known.
func isPlatforms(group string) bool {
	return scheme.Scheme.IsGroupRegistered(group) || strings.HasSuffix(group, ".openshift.io") || slices.Contains(openShiftGroups, group)
}

// Harmless reports whether a failure can hide nothing that the namespace's people made. That holds for a kind that
// only machines write, and for what the platform keeps from every namespace admin. Of an add-on's kind, only
// the user can say it.
func (s *Snapshot) Harmless(f Failure, catalogue *ownership.Catalogue) bool {
	ignored := slices.ContainsFunc(s.query.IgnoreUnread, func(pattern string) bool {
		matches, _ := path.Match(pattern, f.Type.String()) // A bad pattern ignores nothing.
		return matches
	})
	switch t := f.Type; {
	case ignored, strings.HasSuffix(t.Group, "metrics.k8s.io"), t.Namespaced && catalogue.DropsAll(t.KindName()):
		return true
	case !apierrors.IsForbidden(f.Err):
		return false
	case !t.Namespaced:
		return true
	default:
		return isPlatforms(t.Group) && !slices.Contains(adminTypes, cmp.Or(t.Group, t.Name)) && !s.hides(f)
	}
}

// hides reports whether a failed list is known to have held something: an object that was read names it as its owner.
func (s *Snapshot) hides(f Failure) bool {
	return slices.ContainsFunc(s.Objects, func(object map[string]any) bool {
		return Text(object, "metadata", "namespace") == f.Namespace && slices.ContainsFunc(Items(object, "metadata", "ownerReferences"), func(owner any) bool {
			return Text(owner, "kind") == f.Type.Kind && strings.HasPrefix(Text(owner, "apiVersion"), f.Type.Group+"/")
		})
	})
}
