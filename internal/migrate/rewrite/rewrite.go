// Package rewrite makes the changes that a user asks for on the way to another cluster.
package rewrite

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/graft-fleet/graft/pkg/ownership"
)

// OriginalReplicasAnnotation is where crane notes the size of a workload that it scaled down.
const OriginalReplicasAnnotation = "crane.konveyor.io/original-replicas"

// Rules are the changes. Each map goes from the old name to the new.
type Rules struct {
	Namespaces, Registries, StorageClasses, Claims, PullSecrets map[string]string

	AddAnnotations    map[string]string
	RemoveAnnotations []string
	// Downscale stops the workloads that mount a claim.
	Downscale bool
}

// ParseMap reads pairs such as "a=b". A value may hold the separator.
func ParseMap(pairs []string, separator string) (map[string]string, error) {
	parsed := map[string]string{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, separator)
		if key, value = strings.TrimSpace(key), strings.TrimSpace(value); !found || key == "" {
			return nil, fmt.Errorf("%q is not a pair; write OLD%sNEW", pair, separator)
		}
		if other, taken := parsed[key]; taken && other != value {
			return nil, fmt.Errorf("%q is given twice", key)
		}
		parsed[key] = value
	}
	return parsed, nil
}

// Apply changes the copy of a kept object in place.
func (r *Rules) Apply(o *ownership.Outcome) {
	if o.Object == nil {
		return
	}
	for _, spec := range ownership.PodSpecs(o.Object) {
		r.podSpec(spec.In(o.Object))
	}
	r.kind(o)
	r.namespace(o)
	r.downscale(o)
	for _, key := range r.RemoveAnnotations {
		each(o.Object, "metadata annotations", func(annotations map[string]any) { delete(annotations, key) })
	}
	for key, value := range r.AddAnnotations {
		Annotate(o.Object, key, value)
	}
}

func (r *Rules) podSpec(spec any) {
	for _, list := range []string{"containers", "initContainers"} {
		edit(spec, list+" *", "image", r.image)
	}
	edit(spec, "volumes * image", "reference", r.image)
	edit(spec, "volumes * persistentVolumeClaim", "claimName", lookup(r.Claims))
	edit(spec, "volumes * ephemeral volumeClaimTemplate spec", "storageClassName", lookup(r.StorageClasses))
	edit(spec, "imagePullSecrets *", "name", lookup(r.PullSecrets))
}

func (r *Rules) kind(o *ownership.Outcome) {
	switch o.ID.Kind {
	case "PersistentVolumeClaim":
		edit(o.Object, "metadata", "name", lookup(r.Claims))
		r.storageClass(o.Object, o.Source)
	case "StatefulSet.apps":
		each(o.Object, "spec volumeClaimTemplates *", func(claim map[string]any) {
			r.storageClass(claim, claim)
			old, _ := ownership.Path{"metadata", "name"}.In(claim).(string)
			if renamed, found := r.Claims[old]; found {
				edit(claim, "metadata", "name", lookup(r.Claims))
				for _, mounts := range []string{"containers * volumeMounts", "initContainers * volumeMounts", "containers * volumeDevices"} {
					edit(o.Object, "spec template spec "+mounts+" *", "name", lookup(map[string]string{old: renamed}))
				}
			}
		})
	case "ServiceAccount":
		edit(o.Object, "imagePullSecrets *", "name", lookup(r.PullSecrets))
	case "BuildConfig.build.openshift.io", "ImageStream.image.openshift.io":
		for _, path := range []string{"spec output to", "spec strategy * from", "spec source images * from", "spec tags * from"} {
			each(o.Object, path, func(reference map[string]any) {
				if reference["kind"] == "DockerImage" {
					edit(reference, "", "name", r.image)
				}
			})
		}
		for _, path := range []string{"spec output pushSecret", "spec strategy * pullSecret", "spec source images * pullSecret"} {
			edit(o.Object, path, "name", lookup(r.PullSecrets))
		}
	}
}

// storageClass goes by the class at the source, which the copy lacks if it was the default.
func (r *Rules) storageClass(claim, source map[string]any) {
	class, _ := ownership.Path{"spec", "storageClassName"}.In(source).(string)
	if mapped, found := r.StorageClasses[class]; found {
		each(claim, "spec", func(spec map[string]any) { spec["storageClassName"] = mapped })
	}
	edit(claim, "metadata annotations", ownership.StorageClassAnnotation, lookup(r.StorageClasses))
}

// image replaces the longest prefix of whole segments. An image that already has the new prefix stays.
func (r *Rules) image(image string) string {
	for end := len(image); end > 0; end = strings.LastIndexByte(image[:end], '/') {
		if mapped, found := r.Registries[image[:end]]; found {
			if strings.HasPrefix(mapped, image[:end]+"/") && strings.HasPrefix(image, mapped+"/") {
				return image
			}
			return strings.TrimPrefix(mapped+image[end:], "/")
		}
	}
	return image
}

func (r *Rules) downscale(o *ownership.Outcome) {
	if !r.Downscale || len(ClaimsOf(o.Object)) == 0 && (ownership.Path{"spec", "volumeClaimTemplates", "0"}).In(o.Object) == nil {
		return
	}
	switch o.ID.Kind {
	case "Pod":
		o.Object, o.Reason = nil, "it mounts a claim, and downscale-workloads is set"
	case "Deployment.apps", "StatefulSet.apps", "ReplicaSet.apps", "ReplicationController", "DeploymentConfig.apps.openshift.io":
		each(o.Object, "spec", func(spec map[string]any) {
			count := "1"
			if spec["replicas"] != nil {
				count = fmt.Sprint(spec["replicas"])
			}
			if count != "0" {
				Annotate(o.Object, OriginalReplicasAnnotation, count)
				spec["replicas"] = int64(0)
			}
		})
	}
}

// ClaimsOf returns the names of the claims that an object's Pods mount.
func ClaimsOf(obj map[string]any) []string {
	names := map[string]bool{}
	for _, spec := range ownership.PodSpecs(obj) {
		each(spec.In(obj), "volumes * persistentVolumeClaim", func(claim map[string]any) {
			if name, isText := claim["claimName"].(string); isText {
				names[name] = true
			}
		})
	}
	return slices.Sorted(maps.Keys(names))
}

// Annotate sets an annotation.
func Annotate(obj map[string]any, key, value string) {
	for _, step := range []string{"metadata", "annotations"} {
		next, isMap := obj[step].(map[string]any)
		if !isMap {
			next = map[string]any{}
			obj[step] = next
		}
		obj = next
	}
	obj[key] = value
}

// each visits the maps at a path of keys with spaces between them. "*" stands for every item or key.
func each(value any, path string, visit func(map[string]any)) {
	step, rest, _ := strings.Cut(path, " ")
	fields, isMap := value.(map[string]any)
	switch items, _ := value.([]any); {
	case path == "" && isMap:
		visit(fields)
	case step == "*":
		for _, item := range items {
			each(item, rest, visit)
		}
		for _, field := range fields {
			each(field, rest, visit)
		}
	case isMap:
		each(fields[step], rest, visit)
	}
}

func edit(value any, path, key string, change func(string) string) {
	each(value, path, func(fields map[string]any) {
		if text, isText := fields[key].(string); isText {
			fields[key] = change(text)
		}
	})
}

func lookup(names map[string]string) func(string) string {
	return func(name string) string {
		if mapped, found := names[name]; found {
			return mapped
		}
		return name
	}
}
