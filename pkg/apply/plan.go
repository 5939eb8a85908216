package apply

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// plan is an intent compared with the live object.
type plan struct {
	Change
	want *unstructured.Unstructured
	live map[string]any
	// managers are the live object's entries after adoption.
	managers []managerEntry
}

// Plan returns what Apply would change, and makes no request. live is as for Apply, and is not modified.
//
// It errs on the side of a write: an atomic list that lacks the server's defaults counts as changed,
// unless the intent is marked Repeated.
func (a *Applier) Plan(live client.Object, intent Intent) (Change, error) {
	p, err := a.plan(live, intent)
	if err != nil {
		return Change{}, err
	}
	return p.Change, nil
}

// Plan is [Applier.Plan] for a caller that has no client to write with.
func Plan(scheme *runtime.Scheme, manager string, live client.Object, intent Intent) (Change, error) {
	return (&Applier{scheme: scheme, manager: manager}).Plan(live, intent)
}

func (a *Applier) plan(live client.Object, intent Intent) (*plan, error) {
	want, err := normalize(intent.Object, a.scheme)
	if err != nil {
		return nil, err
	}
	p := &plan{Change: Change{Object: refOf(want), Action: Created}, want: want}
	if Exists(live) {
		if live.GetName() != want.GetName() {
			return nil, fmt.Errorf("%s: the live object is named %q", p.Object, live.GetName())
		}
		if p.live, err = runtime.DefaultUnstructuredConverter.ToUnstructured(live); err != nil {
			return nil, fmt.Errorf("%s: %w", p.Object, err)
		}
		if p.managers, err = parseManagers(live); err != nil {
			return nil, fmt.Errorf("%s: %w", p.Object, err)
		}
		disowned := disown(p.managers, a.manager, intent.Disown)
		p.managers, p.Adopted = adopt(p.managers, a.manager, want.GetAPIVersion(), p.live, intent.Adopt)
		p.Adopted = p.Adopted || disowned
		p.Action = Unchanged
		p.shelterUnownedKeys(a.manager)
	}
	// An adopted field was not written from this intent, so owning it proves nothing.
	repeated := intent.Repeated && !p.Adopted
	p.Fields = p.compare(a.manager, repeated, func() map[string]any {
		if p.Action == Created {
			return nil
		}
		return canonical(want, a.scheme)
	})
	p.fillValues(p.live, want.Object)
	if p.Action == Unchanged && (p.Adopted || len(p.Fields) > 0) {
		p.Action = Configured
	}
	return p, nil
}

// keyMapsOf returns the maps of an object whose keys stand alone, with no default among them.
func keyMapsOf(object Ref) []Path {
	paths := []Path{Field("metadata", "labels"), Field("metadata", "annotations")}
	if object.isSecret() || (object.Group == "" && object.Kind == "ConfigMap") {
		paths = append(paths, Field("data"), Field("binaryData"))
	}
	return paths
}

// shelterUnownedKeys keeps an empty map in the intent where the live one has keys that nobody owns,
// such as a webhook's. The server removes a map whole when the last owned key leaves it.
func (p *plan) shelterUnownedKeys(manager string) {
	own := slices.IndexFunc(p.managers, func(e managerEntry) bool { return e.isApplyOf(manager) })
	if own < 0 {
		return
	}
	for _, path := range keyMapsOf(p.Object) {
		if wanted, _ := path.Lookup(p.want.Object); wanted != nil || !p.managers[own].touches(path) {
			continue
		}
		found, _ := path.Lookup(p.live)
		keys, _ := found.(map[string]any)
		parent, _ := path[:len(path)-1].Lookup(p.want.Object)
		for key := range keys {
			if len(ownersAmong(p.managers, slices.Concat(path, Field(key)))) == 0 {
				parent.(map[string]any)[path.Name()] = map[string]any{}
				break
			}
		}
	}
}

// Exists reports whether an object came from the server, rather than from a read that found nothing.
func Exists(live client.Object) bool { return live != nil && live.GetResourceVersion() != "" }
