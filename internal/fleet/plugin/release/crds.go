package release

import (
	"bytes"
	"context"
	"time"

	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/graft-fleet/graft/internal/fleet/plugin/charts"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

const crdTimeout = time.Minute

// applyCRDs creates the CRDs of a chart's crds folders. With replace it also updates those that exist.
func (s *session) applyCRDs(files []charts.File, replace bool) error {
	var written kube.ResourceList
	for _, file := range files {
		objects, err := desired.ParseManifest(bytes.NewReader(file.Data))
		if err != nil {
			return failf("%s: %v", file.Name, err)
		}
		infos, err := s.locate(objects, false)
		if err != nil {
			return err
		}
		s.current.crds = append(s.current.crds, infos...)
		for _, info := range infos {
			changed, err := s.applyCRD(info, replace)
			if err != nil {
				return failedOn("write", info, err)
			}
			if changed {
				written = append(written, info)
			}
		}
	}
	if err := (waiter{s}).Wait(written, crdTimeout); err != nil {
		return err
	}
	return s.awaitDiscovery(written)
}

func (s *session) applyCRD(info *resource.Info, replace bool) (bool, error) {
	live, err := s.live(info)
	if err != nil || (live != nil && (!replace || s.isAnothers(live))) {
		return false, err
	}
	want := objectOf(info)
	intent := apply.Intent{Object: want, Force: true, Adopt: []apply.Adoption{{Managers: []string{ownership.ManagerHelmController}}}}
	s.markOrigin(want)
	if live == nil {
		live = &unstructured.Unstructured{}
	}
	applier, err := s.applier()
	if err != nil {
		return false, err
	}
	change, err := applier.Apply(s.ctx, live, intent)
	info.Object = live
	return change.Action != apply.Unchanged, err
}

// awaitDiscovery waits until new kinds are listed, which follows their CRD's Established condition.
func (s *session) awaitDiscovery(crds kube.ResourceList) error {
	ctx, cancel := context.WithTimeout(s.ctx, crdTimeout)
	defer cancel()
	for _, info := range crds {
		for _, gvk := range servedKinds(objectOf(info)) {
			for {
				mapping, err := s.kinds.mapping(gvk)
				if err != nil {
					return err
				}
				if mapping != nil {
					break
				}
				if s.transport.forget(); sleep(ctx, 100*time.Millisecond) != nil {
					return notServed(gvk)
				}
			}
		}
	}
	return nil
}

func servedKinds(crd *unstructured.Unstructured) []schema.GroupVersionKind {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	found, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	versions, _ := found.([]any)
	var served []schema.GroupVersionKind
	for _, each := range versions {
		version, _ := each.(map[string]any)
		if name, _ := version["name"].(string); version["served"] == true {
			served = append(served, schema.GroupVersionKind{Group: group, Version: name, Kind: kind})
		}
	}
	return served
}
