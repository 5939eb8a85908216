package release

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/kube"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"

	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

func refOf(info *resource.Info) apply.Ref {
	kind := info.Mapping.GroupVersionKind
	return apply.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: info.Namespace, Name: info.Name}
}

func objectOf(info *resource.Info) *unstructured.Unstructured {
	obj, _ := info.Object.(*unstructured.Unstructured)
	return obj
}

// locate says where copies of the objects belong. With lenient, which suits old manifests, it leaves out kinds that are gone.
// Of an object that is there twice, as when two subcharts bring it, the last counts.
func (s *session) locate(objects []*unstructured.Unstructured, lenient bool) (kube.ResourceList, error) {
	var infos kube.ResourceList
	places := map[apply.Ref]int{}
	for _, obj := range objects {
		gvk := obj.GroupVersionKind()
		mapping, err := s.kinds.mapping(gvk)
		if mapping == nil && err == nil {
			if err = notServed(gvk); lenient {
				mapping, err = s.kinds.anyVersion(gvk.GroupKind())
			}
		}
		if err != nil {
			return nil, err
		}
		if mapping == nil {
			continue
		}
		info, err := s.infoFor(obj.DeepCopy(), mapping)
		if err != nil {
			return nil, err
		}
		if at, repeated := places[refOf(info)]; repeated && info.Name != "" {
			infos[at] = info
		} else {
			places[refOf(info)], infos = len(infos), append(infos, info)
		}
	}
	return infos, nil
}

func (s *session) infoFor(obj *unstructured.Unstructured, mapping *apimeta.RESTMapping) (_ *resource.Info, err error) {
	version := mapping.GroupVersionKind.GroupVersion()
	if s.clients[version] == nil {
		config := rest.CopyConfig(s.Conn.Config)
		config.ContentConfig = resource.UnstructuredPlusDefaultContentConfig()
		config.GroupVersion, config.APIPath = &version, "/apis"
		if version.Group == "" {
			config.APIPath = "/api"
		}
		if s.clients[version], err = rest.RESTClientForConfigAndClient(config, s.http); err != nil {
			return nil, err
		}
	}
	namespace := ""
	if mapping.Scope.Name() == apimeta.RESTScopeNameNamespace {
		namespace = cmp.Or(obj.GetNamespace(), s.namespace)
	}
	obj.SetNamespace(namespace)
	obj.SetGroupVersionKind(mapping.GroupVersionKind)
	if kindOf(obj) == "Secret" {
		_ = apply.FoldStringData(obj.Object) // What cannot be folded is refused by the server.
	}
	return &resource.Info{Client: s.clients[version], Mapping: mapping, Namespace: namespace, Name: obj.GetName(), Object: obj}, nil
}

// objectsOf locates a revision's objects.
func (s *session) objectsOf(revision *desired.Revision) (kube.ResourceList, error) {
	objects, err := revision.Objects()
	if err != nil {
		return nil, failed("read the stored manifest", err)
	}
	return s.locate(objects, true)
}

// live returns an object as it is in the cluster, or nil.
func (s *session) live(info *resource.Info) (*unstructured.Unstructured, error) {
	if info.Name == "" {
		return nil, nil
	}
	found, err := resource.NewHelper(info.Client, info.Mapping).Get(info.Namespace, info.Name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	obj, _ := found.(*unstructured.Unstructured)
	return obj, failedOn("read", info, err)
}

// releaseOf returns the release that Helm's annotations give an object to, or "".
func releaseOf(obj *unstructured.Unstructured) string {
	if obj == nil {
		return ""
	}
	annotations := obj.GetAnnotations()
	if annotations[ownership.HelmReleaseNameAnnotation] == "" {
		return ""
	}
	return annotations[ownership.HelmReleaseNamespaceAnnotation] + "/" + annotations[ownership.HelmReleaseNameAnnotation]
}

func (s *session) owns(obj *unstructured.Unstructured) bool {
	return releaseOf(obj) == s.namespace+"/"+s.name
}

func (s *session) isAnothers(obj *unstructured.Unstructured) bool {
	return releaseOf(obj) != "" && !s.owns(obj)
}

// confine refuses an object that a tenant's Plugin on the hub may not touch.
func (s *session) confine(info *resource.Info) error {
	if s.Target.Confined() && info.Namespace != s.namespace {
		return failf("%s is outside namespace %q, to which an organization's Plugins on the hub are limited", refOf(info), s.namespace)
	}
	return nil
}

// leftovers returns the objects that revisions since the last good one brought, and that are not in keep.
// An object that existed before a failed revision adopted it is someone's data, and is not among them.
func (s *session) leftovers(history desired.History, keep kube.ResourceList) (kube.ResourceList, error) {
	seen := map[apply.Ref]bool{}
	for _, info := range keep {
		seen[refOf(info)] = true
	}
	deployed := history.Deployed()
	var found kube.ResourceList
	for _, revision := range sinceLastGood(history) {
		infos, err := s.objectsOf(revision)
		if err != nil {
			return nil, err
		}
		for _, info := range infos {
			if seen[refOf(info)] || s.confine(info) != nil {
				continue
			}
			seen[refOf(info)] = true
			live, err := s.live(info)
			if err != nil {
				return nil, err
			}
			if s.owns(live) && !isKept(live) && !isKept(objectOf(info)) && (revision == deployed || !createdBefore(live, revision.Created)) {
				info.Object = live
				found = append(found, info)
			}
		}
	}
	return found, nil
}

func sinceLastGood(history desired.History) desired.History {
	for i, revision := range slices.Backward(history) {
		switch revision.Info.Status {
		case desired.StatusDeployed:
			return history[i:]
		case desired.StatusUninstalled:
			return history[i+1:]
		}
	}
	return history
}

func createdBefore(obj *unstructured.Unstructured, moment time.Time) bool {
	return obj.GetCreationTimestamp().Time.Before(moment)
}

func isKept(obj *unstructured.Unstructured) bool {
	return strings.EqualFold(strings.TrimSpace(obj.GetAnnotations()[ownership.HelmResourcePolicyAnnotation]), kube.KeepPolicy)
}

// outlivesUninstall is true for any resource policy, since Helm's uninstall deletes only objects that have none.
func outlivesUninstall(info *resource.Info) bool {
	_, set := objectOf(info).GetAnnotations()[ownership.HelmResourcePolicyAnnotation]
	return set
}

// remove deletes the very objects that were read, dependents first.
func (s *session) remove(infos kube.ResourceList) error {
	for _, info := range slices.Backward(infos) {
		applier, err := s.applier()
		if err == nil {
			_, err = applier.Delete(s.ctx, objectOf(info))
		}
		if err != nil {
			return failedOn("delete", info, err)
		}
	}
	return nil
}

// disown takes the release's marks off an object, so that no uninstall deletes it.
func (s *session) disown(info *resource.Info) error {
	live, err := s.live(info)
	if err != nil || !s.owns(live) || s.confine(info) != nil {
		return err
	}
	applier, err := s.applier()
	if err == nil {
		_, err = applier.Edit(s.ctx, live, func() {
			unstructured.RemoveNestedField(live.Object, "metadata", "annotations", ownership.HelmReleaseNameAnnotation)
			unstructured.RemoveNestedField(live.Object, "metadata", "annotations", ownership.HelmReleaseNamespaceAnnotation)
		})
	}
	return failedOn("release", info, err)
}
