package move

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/internal/parallel"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// class is a cluster-wide kind that objects name, and do not work without.
type class struct {
	kind string
	// inPod is the field of a Pod specification that names one, and in has other such fields, by kind.
	inPod string
	in    map[string][]string
	// remedy is for a kind that stands for a cluster's own storage or controllers, and is never brought.
	remedy string
	// note goes with one that is brought.
	note string
}

const (
	storageClassKind = "StorageClass.storage.k8s.io"
	installIt        = "install it there, with the controller that serves it"
)

var classes = []class{
	{kind: "PriorityClass.scheduling.k8s.io", inPod: "priorityClassName"},
	{kind: "RuntimeClass.node.k8s.io", inPod: "runtimeClassName", note: "the target's nodes need its handler"},
	{kind: "IngressClass.networking.k8s.io", note: "the target needs its controller",
		in: map[string][]string{"Ingress.networking.k8s.io": {"spec ingressClassName"}}},
	{kind: storageClassKind, remedy: "create it there, or pass --storage-class-map and delete the claims that this run made",
		inPod: "volumes * ephemeral volumeClaimTemplate spec storageClassName",
		in: map[string][]string{
			claimKind:          {"spec storageClassName", "metadata annotations " + ownership.StorageClassAnnotation},
			"StatefulSet.apps": {"spec volumeClaimTemplates * spec storageClassName"},
		}},
	{kind: "PersistentVolume", remedy: "create it there, with its data", in: map[string][]string{claimKind: {"spec volumeName"}}},
	{kind: "VolumeAttributesClass.storage.k8s.io", remedy: installIt, in: map[string][]string{
		claimKind: {"spec volumeAttributesClassName"}, "StatefulSet.apps": {"spec volumeClaimTemplates * spec volumeAttributesClassName"},
	}},
	{kind: "VolumeSnapshotClass.snapshot.storage.k8s.io", remedy: installIt,
		in: map[string][]string{"VolumeSnapshot.snapshot.storage.k8s.io": {"spec volumeSnapshotClassName"}}},
	{kind: "GatewayClass.gateway.networking.k8s.io", remedy: installIt,
		in: map[string][]string{"Gateway.gateway.networking.k8s.io": {"spec gatewayClassName"}}},
	{kind: "DeviceClass.resource.k8s.io", remedy: installIt, in: map[string][]string{
		"ResourceClaim.resource.k8s.io":         {"spec devices requests * exactly deviceClassName"},
		"ResourceClaimTemplate.resource.k8s.io": {"spec spec devices requests * exactly deviceClassName"},
	}},
	{kind: "CSIDriver.storage.k8s.io", remedy: installIt, inPod: "volumes * csi driver"},
}

func classOf(kind string) *class {
	if at := slices.IndexFunc(classes, func(c class) bool { return c.kind == kind }); at >= 0 {
		return &classes[at]
	}
	return nil
}

// classesOf returns the cluster-wide objects that an item's copy names.
func classesOf(it *item) []ownership.ID {
	var ids []ownership.ID
	specs := ownership.PodSpecs(it.Object)
	for _, c := range classes {
		add := func(from ownership.Path, field string) {
			for _, path := range from.With(strings.Fields(field)...).Expand(it.Object) {
				if name := cluster.Text(it.Object, path...); name != "" {
					ids = append(ids, ownership.ID{Kind: c.kind, Name: name})
				}
			}
		}
		for _, field := range c.in[it.id.Kind] {
			add(nil, field)
		}
		for _, spec := range specs {
			if c.inPod != "" {
				add(spec, c.inPod)
			}
		}
	}
	return ids
}

// classItems returns an item for each class that the copies need, and that is to be brought or reported.
func classItems(ctx context.Context, source, target *cluster.Cluster, options Options, items []*item) ([]*item, error) {
	users := map[ownership.ID]ownership.ID{}
	for _, it := range slices.Backward(items) {
		it.classes = classesOf(it)
		for _, id := range it.classes {
			users[id] = it.id
		}
	}
	found, err := parallel.Map(slices.SortedFunc(maps.Keys(users), ownership.ID.Compare), source.Concurrency, func(id ownership.ID) (*item, error) {
		return classItem(ctx, source, target, options, id, users[id])
	})
	return slices.DeleteFunc(found, func(it *item) bool { return it == nil }), err
}

func classItem(ctx context.Context, source, target *cluster.Cluster, options Options, id, user ownership.ID) (*item, error) {
	c := classOf(id.Kind)
	original, err := source.GetKind(ctx, options.atSource(id))
	unread := apierrors.IsForbidden(err)
	if err != nil && !unread {
		return nil, fmt.Errorf("source: read %s: %w", id, err)
	}
	if original != nil && c.remedy == "" && !options.within && !ownership.InstalledByTool(original) && !strings.HasPrefix(id.Name, "system-") {
		o := options.Catalogue.Clean([]map[string]any{original}, ownership.CleanOptions{})[0]
		if o.Object != nil {
			withoutDefaultMark(&o)
			if c.note != "" {
				o.Notes = append(o.Notes, c.note)
			}
			return newItem(o), nil
		}
	}
	it := &item{id: id}
	switch present, err := target.GetKind(ctx, id); {
	case present != nil, options.within && options.atSource(id) == id:
		return nil, nil
	case original == nil && !unread:
		// Such a name can work without an object, as a class of volumes that are made by hand does.
		return nil, nil
	case apierrors.IsForbidden(err):
		it.result = Result{Action: Skipped, Reason: "you may not read it on the target"}
		it.Notes = []string{fmt.Sprintf("%s needs it; have an administrator see that the target has it", user)}
	case err != nil:
		return nil, fmt.Errorf("destination: read %s: %w", id, err)
	case c.remedy != "":
		it.result = Result{Action: Absent, Reason: fmt.Sprintf("%s needs it, and the target lacks it; %s", user, c.remedy)}
	default:
		it.result = Result{Action: Absent, Reason: fmt.Sprintf("%s needs it, and the target lacks it; create it there, or install what brings it", user)}
	}
	return it, nil
}

// atSource undoes the map of storage classes.
func (o Options) atSource(id ownership.ID) ownership.ID {
	for _, old := range slices.Sorted(maps.Keys(o.Rules.StorageClasses)) {
		if id.Kind == storageClassKind && o.Rules.StorageClasses[old] == id.Name {
			return ownership.ID{Kind: id.Kind, Name: old}
		}
	}
	return id
}

// withoutDefaultMark keeps a class from changing other people's objects on the target.
func withoutDefaultMark(o *ownership.Outcome) {
	annotations, _ := ownership.Path{"metadata", "annotations"}.In(o.Object).(map[string]any)
	if o.Object["globalDefault"] == true || annotations[ownership.DefaultIngressClassAnnotation] == "true" {
		o.Notes = append(o.Notes, "it is the source's default class, and is not made the target's")
	}
	delete(o.Object, "globalDefault")
	delete(annotations, ownership.DefaultIngressClassAnnotation)
}
