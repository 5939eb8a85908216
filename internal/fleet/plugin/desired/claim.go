package desired

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// ReleaseKey is equal for the Plugins of a namespace that name the same release. It is empty if there is none.
func ReleaseKey(plugin *greenhouse.Plugin) string {
	if !HasRelease(plugin) {
		return ""
	}
	return plugin.Spec.ClusterName + "/" + plugin.Spec.ReleaseNamespace + "/" + plugin.Spec.ReleaseName
}

// OriginOf returns what the labels on a Plugin's objects name. They are Flux's, whose HelmRelease has the Plugin's name.
func OriginOf(plugin *greenhouse.Plugin) client.ObjectKey {
	return client.ObjectKey{Namespace: plugin.Namespace, Name: LabelValue(plugin.Name)}
}

// Origin returns the Plugin or HelmRelease that made the latest revision. It is empty if the manifest does not say.
func (h History) Origin() client.ObjectKey {
	if last := h.Last(); last != nil {
		if objects, _ := last.Objects(); len(objects) > 0 {
			labels := objects[0].GetLabels()
			return client.ObjectKey{Namespace: labels[ownership.FluxReleaseNamespaceLabel], Name: labels[ownership.FluxReleaseNameLabel]}
		}
	}
	return client.ObjectKey{}
}

// HasDeployed reports whether a Plugin's status shows that it made or adopted a release.
func HasDeployed(plugin *greenhouse.Plugin) bool {
	return plugin.Status.HelmReleaseStatus != nil && !plugin.Status.HelmReleaseStatus.FirstDeployed.IsZero()
}

// Claim is a Plugin's wish to manage a release.
type Claim struct {
	Plugin *greenhouse.Plugin
	// Rivals are the other Plugins with the same ReleaseKey.
	Rivals []*greenhouse.Plugin
	// Hub must see all namespaces. Cluster reads the cluster of the release.
	Hub, Cluster client.Reader
}

// Check returns an *Obstacle if the release is another's.
func (c Claim) Check(ctx context.Context, history History) error {
	origin := history.Origin()
	rank := func(plugin *greenhouse.Plugin) int {
		return slices.Index([]bool{HasDeployed(plugin) && OriginOf(plugin) == origin, HasDeployed(plugin), OriginOf(plugin) == origin, true}, true)
	}
	// A Plugin that a preview proposes is the youngest.
	now := time.Now()
	created := func(plugin *greenhouse.Plugin) time.Time {
		if plugin.CreationTimestamp.IsZero() {
			return now
		}
		return plugin.CreationTimestamp.Time
	}
	first := slices.MinFunc(append(slices.Clip(c.Rivals), c.Plugin), func(a, b *greenhouse.Plugin) int {
		return cmp.Or(rank(a)-rank(b), created(a).Compare(created(b)), cmp.Compare(a.Name, b.Name))
	})
	if first != c.Plugin {
		return c.conflict(fmt.Sprintf("Plugin %q", first.Name))
	}
	if origin == OriginOf(c.Plugin) || len(validation.IsDNS1123Subdomain(origin.Name)) > 0 || len(validation.IsDNS1123Label(origin.Namespace)) > 0 {
		return nil
	}
	for _, reader := range []client.Reader{c.Hub, c.Cluster} {
		if _, err := CheckFlux(ctx, reader, origin); err != nil {
			return err
		}
	}
	return c.checkOtherCluster(ctx, origin)
}

// MayUninstall reports whether there is a release that the Plugin made or adopted, and that is no other's now.
func (c Claim) MayUninstall(ctx context.Context, history History) (bool, error) {
	if len(history) == 0 || (!HasDeployed(c.Plugin) && history.Origin() != OriginOf(c.Plugin)) {
		return false, nil
	}
	err := c.Check(ctx, history)
	if _, others := errors.AsType[*Obstacle](err); others {
		return false, nil
	}
	return err == nil, err
}

// checkOtherCluster finds an owner that reaches the same API server through another Cluster object.
func (c Claim) checkOtherCluster(ctx context.Context, origin client.ObjectKey) error {
	list := greenhouse.PluginList{Items: make([]greenhouse.Plugin, 1)}
	var err error
	if len(origin.Name) == validation.LabelValueMaxLength {
		err = c.Hub.List(ctx, &list, client.InNamespace(origin.Namespace)) // The name may have been shortened.
	} else {
		err = c.Hub.Get(ctx, origin, &list.Items[0])
	}
	// An operator that is confined to some namespaces has no rivals in the others.
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return fmt.Errorf("look for Plugin %s, which made the release: %w", origin, err)
	}
	mine := c.Plugin.Spec
	for i := range list.Items {
		other := &list.Items[i]
		isRival := other.Namespace == c.Plugin.Namespace && other.Spec.ClusterName == mine.ClusterName
		if OriginOf(other) == origin && !isRival && other.Spec.ReleaseName == mine.ReleaseName && other.Spec.ReleaseNamespace == mine.ReleaseNamespace {
			return c.conflict("Plugin " + origin.String())
		}
	}
	return nil
}

func (c Claim) conflict(owner string) *Obstacle {
	return obstacle(ReasonConflict, "release %s/%s belongs to %s; recreate this Plugin with another releaseName, or delete one of the two",
		c.Plugin.Spec.ReleaseNamespace, c.Plugin.Spec.ReleaseName, owner)
}

// NewHelmRelease returns an empty HelmRelease of Flux.
func NewHelmRelease() *unstructured.Unstructured {
	release := &unstructured.Unstructured{}
	release.SetAPIVersion("helm.toolkit.fluxcd.io/v2")
	release.SetKind("HelmRelease")
	return release
}

// CheckFlux returns a HelmRelease and an *Obstacle if one of that name exists and is not suspended.
func CheckFlux(ctx context.Context, reader client.Reader, key client.ObjectKey) (*unstructured.Unstructured, error) {
	release := NewHelmRelease()
	if err := reader.Get(ctx, key, release); apierrors.IsNotFound(err) || apimeta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("look for Flux's HelmRelease %s: %w", key, err)
	}
	if suspended, _, _ := unstructured.NestedBool(release.Object, "spec", "suspend"); suspended {
		return nil, nil
	}
	return release, obstacle(ReasonManagedByFlux, "Flux's HelmRelease %s still manages the release; set its spec.suspend to true, and only then delete it", key)
}
