package release

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// releaseWriters are the managers under which a release's own manifest may have been written.
var releaseWriters = []string{ownership.ManagerHelmController, ownership.ManagerHelm, ownership.ManagerGreenhouse}

// repairDrift restores a revision's objects, and writes only those that differ. One that fails does not stop the rest.
func (s *session) repairDrift(revision *desired.Revision) error {
	infos, err := s.objectsOf(revision)
	if err != nil {
		return err
	}
	if err := forEach(infos, func(info *resource.Info) error { _, err := s.live(info); return err }); err != nil {
		return err
	}
	var repaired []string
	for _, info := range infos {
		change, repairErr := s.repair(info)
		if err = cmp.Or(err, failedOn("repair", info, repairErr)); repairErr == nil && change.ChangesValues() {
			repaired = append(repaired, change.String())
		}
	}
	if len(repaired) > 0 {
		s.event("DriftCorrected", s.Target.Values.Mask(desired.Enumerate(repaired, "; ")))
	}
	return err
}

func (s *session) repair(info *resource.Info) (apply.Change, error) {
	want := objectOf(info)
	ignored := ignoredPaths(s.Target.Plugin.Spec.IgnoreDifferences, want)
	live, err := s.live(info)
	if err != nil || info.Name == "" || slices.Contains(ignored, "") || s.isAnothers(live) || s.confine(info) != nil || isLeftAlone(want, live) {
		return apply.Change{}, err
	}
	setKeys(want, "labels", map[string]string{ownership.HelmManagedByLabel: ownership.HelmManagedByValue})
	setKeys(want, "annotations", map[string]string{ownership.HelmReleaseNameAnnotation: s.name, ownership.HelmReleaseNamespaceAnnotation: s.namespace})
	applier, err := s.applier()
	if err != nil {
		return apply.Change{}, err
	}
	if live == nil {
		return applier.Apply(s.ctx, &unstructured.Unstructured{}, apply.Intent{Object: want})
	}
	for _, pointer := range ignored {
		steps := strings.Split(strings.TrimPrefix(pointer, "/"), "/")
		if kindOf(want) == "Secret" && steps[0] == "stringData" {
			steps[0] = "data"
		}
		keepLive(want.Object, live.Object, steps)
	}
	intent := apply.Intent{Object: want, Force: true, Repeated: true}
	plan, err := applier.Plan(live, intent)
	if err != nil || !slices.ContainsFunc(plan.Fields, isDrift) {
		return apply.Change{}, err
	}
	if items := editedPorts(plan, want, live); len(items) > 0 {
		intent.Adopt = []apply.Adoption{{Fields: items}}
	}
	return applier.Apply(s.ctx, live, intent)
}

// editedPorts returns the ports whose number or protocol someone has edited. To the server each is
// another item, which it refuses beside the restored one of the same name.
func editedPorts(plan apply.Change, want, live *unstructured.Unstructured) []apply.Path {
	nameAt := func(path apply.Path, obj *unstructured.Unstructured) (name any, found bool) {
		item, found := path.Lookup(obj.Object)
		fields, _ := item.(map[string]any)
		return fields["name"], found
	}
	var items []apply.Path
	for _, field := range plan.Fields {
		last := len(field.Path) - 1
		if field.Op != apply.OpAdd || last < 1 || field.Path[last].Key == nil || field.Path[:last].Name() != "ports" {
			continue
		}
		missing, _ := field.New.(map[string]any)
		for _, entry := range live.GetManagedFields() {
			for _, path := range apply.Updated(live, entry.Manager, field.Path[:last]) {
				if len(path) <= last {
					continue
				}
				name, found := nameAt(path[:last+1], live)
				if _, wanted := nameAt(path[:last+1], want); found && !wanted && reflect.DeepEqual(name, missing["name"]) {
					items = append(items, path[:last+1])
				}
			}
		}
	}
	return items
}

// isDrift tells a change by someone else from a default or a webhook's work: whoever changes a value becomes its owner.
func isDrift(field apply.FieldChange) bool {
	// The server fills a field such as clusterIP: "", and after a client-side apply it has no owner.
	if field.Op == apply.OpSet && len(field.Owners) == 0 && (field.New == "" || field.New == int64(0)) {
		return false
	}
	isWriter := func(manager string) bool { return slices.Contains(releaseWriters, manager) }
	return (field.Op == apply.OpAdd || field.Op == apply.OpSet) && !slices.ContainsFunc(field.Owners, isWriter)
}

func isLeftAlone(want, live *unstructured.Unstructured) bool {
	for _, obj := range []*unstructured.Unstructured{want, live} {
		if obj != nil && (obj.GetDeletionTimestamp() != nil ||
			obj.GetLabels()[ownership.FluxDriftDetectionKey] == "disabled" || obj.GetAnnotations()[ownership.FluxDriftDetectionKey] == "disabled") {
			return true
		}
	}
	// Such a Job is meant to disappear, and would otherwise run again at every check.
	_, expires, _ := unstructured.NestedFieldNoCopy(want.Object, "spec", "ttlSecondsAfterFinished")
	return live == nil && expires && kindOf(want) == "Job.batch"
}

func ignoredPaths(rules []greenhouse.IgnoreDifference, obj *unstructured.Unstructured) []string {
	var paths []string
	if obj.Object["aggregationRule"] != nil {
		paths = append(paths, "/rules")
	}
	gvk := obj.GroupVersionKind()
	for _, rule := range rules {
		if matches(rule.Group, gvk.Group) && matches(rule.Version, gvk.Version) && matches(rule.Kind, gvk.Kind) && matches(rule.Name, obj.GetName()) {
			paths = append(paths, rule.Paths...)
		}
	}
	return paths
}

// matches reads a pattern as Flux does: as a regular expression for the whole value.
func matches(pattern, value string) bool {
	matched, _ := regexp.MatchString("^(?:"+pattern+")$", value) // An invalid pattern is plain text.
	return matched || pattern == "" || pattern == value
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

// keepLive returns want with the live value at a JSON Pointer, so that a repair elsewhere in the object keeps it.
func keepLive(want, live any, pointer []string) any {
	if len(pointer) == 0 {
		return live
	}
	switch want := want.(type) {
	case map[string]any:
		key := unescapePointer.Replace(pointer[0])
		liveFields, _ := live.(map[string]any)
		if _, wanted := want[key]; wanted {
			if want[key] = keepLive(want[key], liveFields[key], pointer[1:]); want[key] == nil {
				delete(want, key)
			}
		}
	case []any:
		liveItems, _ := live.([]any)
		if i, err := strconv.Atoi(pointer[0]); err == nil && i >= 0 && i < min(len(want), len(liveItems)) {
			want[i] = keepLive(want[i], liveItems[i], pointer[1:])
		}
	}
	return want
}

func setKeys(obj *unstructured.Unstructured, field string, keys map[string]string) {
	all, _, _ := unstructured.NestedNullCoercingStringMap(obj.Object, "metadata", field)
	if all == nil {
		all = map[string]string{}
	}
	maps.Copy(all, keys)
	_ = unstructured.SetNestedStringMap(obj.Object, all, "metadata", field) // Metadata that is no map is refused by the server.
}
