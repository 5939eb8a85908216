package typed

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/internal/terraform/shape"
	"github.com/graft-fleet/graft/pkg/apply"
)

// leaveForeignKeys keeps others' keys out of a write. The predecessor read them into state, from where
// ignore_changes copies them into the configuration. Once claimed, they would leave with the ignore_changes.
//
// stored is the object of the prior state. After the write, call unmask to take the keys out of mask.
func leaveForeignKeys(write *engine.Write, stored schema.Values, mask shape.Mask) (unmask func()) {
	places := [][]string{{"data"}, {"binaryData"}}
	for _, path := range engine.MetadataPaths {
		places = append(places, slices.Concat(path, []string{"metadata", "labels"}), slices.Concat(path, []string{"metadata", "annotations"}))
	}
	amend, left := write.Amend, map[int][]string{}
	write.Amend = func(intent schema.Values, live *unstructured.Unstructured) {
		for i, place := range places {
			keys, masked := schema.As[schema.Values](intent, place...), maskOfKeys(mask, place)
			for key, v := range keys {
				path := slices.Concat(place, []string{key})
				if masked[key] != nil && schema.Get(write.Previous, path...) == nil && schema.Get(stored, path...) == v && isForeign(live, path) {
					delete(keys, key)
					left[i] = append(left[i], key)
				}
			}
		}
		amend(intent, live)
	}
	return func() {
		for i, keys := range left {
			for _, key := range keys {
				delete(maskOfKeys(mask, places[i]), key)
			}
		}
	}
}

func isForeign(live *unstructured.Unstructured, path []string) bool {
	owners := apply.Owners(live, apply.Field(path...))
	return len(owners) > 0 && !slices.ContainsFunc(owners, func(owner string) bool { return slices.Contains(engine.Creators, owner) })
}

// maskOfKeys returns the part of mask for the map at a path of the API object.
func maskOfKeys(mask shape.Mask, path []string) schema.Values {
	for _, name := range path {
		mask = schema.Get(mask, shape.SnakeCase(name))
	}
	return schema.As[schema.Values](mask)
}
