package desired

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
)

// Dependencies returns the names of the Plugins that a Plugin waits for.
func Dependencies(plugin *greenhouse.Plugin) []string {
	var names []string
	for _, item := range plugin.Spec.WaitFor {
		name := item.PluginRef.Name
		if item.PluginRef.PluginPreset != "" {
			name = PluginName(item.PluginRef.PluginPreset, plugin.Spec.ClusterName)
		}
		names = append(names, name)
	}
	return names
}

// AwaitDependency holds the release back for another Plugin, unless it is held already.
func (t *Target) AwaitDependency(name, state string) {
	if t.Hold == nil {
		t.Hold = obstacle(ReasonDependencyNotReady, "waiting for Plugin %q, which %s", name, state)
	}
}

func (t *Target) awaitDependencies(ctx context.Context, hub client.Reader) error {
	names := Dependencies(t.Plugin)
	for i, item := range t.Plugin.Spec.WaitFor {
		switch ref := item.PluginRef; {
		case (ref.Name == "") == (ref.PluginPreset == ""):
			return obstacle(ReasonInvalidRelease, "waitFor[%d].pluginRef: set exactly one of name and pluginPreset", i)
		case ref.PluginPreset != "" && t.Plugin.Spec.ClusterName == "":
			return obstacle(ReasonInvalidRelease, "waitFor[%d].pluginRef: a preset has no Plugin on the hub; use name", i)
		case slices.Contains(names[:i], names[i]):
			return obstacle(ReasonInvalidRelease, "waitFor[%d] names Plugin %q a second time; remove it", i, names[i])
		}
	}
	seen := map[string]*greenhouse.Plugin{}
	if err := findCycle(ctx, hub, t.Plugin, []string{t.Plugin.Name}, seen); err != nil {
		return err
	}
	for _, name := range names {
		switch dependency := seen[name]; {
		case dependency == nil:
			t.AwaitDependency(name, "does not exist")
		case dependency.DeletionTimestamp != nil || !dependency.Status.StatusConditions.Get(meta.Ready).IsTrue():
			t.AwaitDependency(name, "is not Ready")
		}
	}
	return nil
}

// findCycle follows waitFor from plugin, and returns an *Obstacle if that leads back to the start of the trail.
func findCycle(ctx context.Context, hub client.Reader, plugin *greenhouse.Plugin, trail []string, seen map[string]*greenhouse.Plugin) error {
	for _, name := range Dependencies(plugin) {
		trail := append(slices.Clip(trail), name)
		if name == trail[0] {
			return obstacle(ReasonDependencyCycle, "waitFor forms a cycle: %s; remove one of these entries", strings.Join(trail, " -> "))
		}
		if _, visited := seen[name]; visited || name == "" {
			continue
		}
		next := &greenhouse.Plugin{}
		err := hub.Get(ctx, client.ObjectKey{Namespace: plugin.Namespace, Name: name}, next)
		if seen[name] = nil; err == nil {
			seen[name] = next
			err = findCycle(ctx, hub, next, trail, seen)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
