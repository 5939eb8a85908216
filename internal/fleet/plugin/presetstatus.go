package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
)

const (
	// maxStatusesBytes is a third of what etcd takes for one object.
	maxStatusesBytes = 512 << 10
	// statusEntryBytes is the JSON around one entry's texts.
	statusEntryBytes = 140
	maxQuotedBytes   = 200
)

func statusOfPreset(preset *greenhouse.PluginPreset, fleet *desired.Fleet, rollout *desired.Rollout, owner meta.Condition) *greenhouse.PluginPresetStatus {
	status := preset.Status.DeepCopy()
	var skipped, failed []string
	var entries []greenhouse.ManagedPluginStatus
	expected := 0
	status.ReadyPlugins = 0
	for _, m := range fleet.Members {
		name := desired.PluginName(preset.Name, m.Cluster.Name)
		if m.Foreign {
			skipped = append(skipped, name)
			continue
		}
		if expected++; m.Err != nil {
			failed = append(failed, name+": "+shorten(m.Err.Error()))
		}
		if m.Live == nil {
			continue
		}
		if ready := m.Live.Status.StatusConditions.Get(meta.Ready); ready.Status != "" {
			ready.Message = shorten(ready.Message)
			entries = append(entries, greenhouse.ManagedPluginStatus{PluginName: name, ReadyCondition: ready})
			status.ReadyPlugins += int(oneIf(ready.IsTrue()))
		}
	}
	status.TotalPlugins, status.FailedPlugins, status.PluginStatuses = len(entries), len(entries)-status.ReadyPlugins, fitStatuses(entries)

	notFound := meta.False(greenhouse.PluginDefinitionNotFound, "", "")
	writeFailed := problem(greenhouse.PluginFailed, "PluginReconcileFailed", "", failed)
	if status.PluginDefinitionVersion = ""; fleet.Definition != nil {
		status.PluginDefinitionVersion = fleet.Definition.Spec.Version
	} else {
		message := desired.MissingDefinition(preset.Spec.Plugin.PluginDefinitionRef).Message
		notFound = meta.True(greenhouse.PluginDefinitionNotFound, greenhouse.PluginDefinitionNotFound, message)
		writeFailed = meta.True(greenhouse.PluginFailed, greenhouse.PluginDefinitionNotFound, message)
	}
	empty := clusterListCondition(fleet)
	allReady := meta.False(greenhouse.AllPluginsReady, "", fmt.Sprintf("%d of %d Plugins are ready", status.ReadyPlugins, expected))
	ready := meta.False(meta.Ready, "", allReady.Message)
	if expected > 0 && status.ReadyPlugins == expected {
		allReady, ready = meta.True(greenhouse.AllPluginsReady, "", allReady.Message), meta.True(meta.Ready, "", "ready")
	}
	problems := []meta.Condition{notFound, writeFailed, empty}
	conditions := &status.StatusConditions
	if conditions.Remove(greenhouse.Suspended); rollout == nil {
		conditions.Remove(greenhouse.RolloutHalted)
	} else {
		halted := rolloutCondition(rollout, expected)
		if problems = append(problems, halted); ready.IsTrue() && rollout.Done < expected {
			ready = meta.False(meta.Ready, "RolloutProgressing", halted.Message)
		}
	}
	if i := slices.IndexFunc(problems, meta.Condition.IsTrue); i >= 0 {
		ready = meta.False(meta.Ready, problems[i].Reason, problems[i].Message)
	}
	conditions.Set(problems...)
	conditions.Set(problem(greenhouse.PluginSkipped, "", "these Plugins exist and are not this preset's: ", skipped), allReady, owner, ready)
	return status
}

// problem is a condition that is True if there are any items.
func problem(conditionType, reason, introduction string, items []string) meta.Condition {
	if len(items) == 0 {
		return meta.False(conditionType, "", "")
	}
	return meta.True(conditionType, reason, introduction+desired.Enumerate(items, "; "))
}

func clusterListCondition(fleet *desired.Fleet) meta.Condition {
	if fleet.SelectorErr != nil {
		return meta.True(greenhouse.ClusterListEmpty, "InvalidClusterSelector", fleet.SelectorErr.Error())
	}
	var notes, kept []string
	condition := meta.False(greenhouse.ClusterListEmpty, "", "")
	if len(fleet.Members) == 0 {
		condition, notes = meta.True(greenhouse.ClusterListEmpty, "", ""), []string{"no cluster matches spec.clusterSelector"}
	}
	for _, plugin := range fleet.Kept {
		kept = append(kept, plugin.Spec.ClusterName)
	}
	if slices.Sort(kept); len(kept) > 0 {
		notes = append(notes, "kept on clusters that no longer match: "+desired.Enumerate(kept, ", "))
	}
	condition.Message = strings.Join(notes, "; ")
	return condition
}

func rolloutCondition(rollout *desired.Rollout, total int) meta.Condition {
	clusters := func(members []*desired.Member) string {
		names := make([]string, len(members))
		for i, m := range members {
			names[i] = m.Cluster.Name
		}
		return desired.Enumerate(names, ", ")
	}
	progress := fmt.Sprintf("%d of %d clusters have the change", rollout.Done, total)
	switch {
	case rollout.Invalid != nil:
		return meta.True(greenhouse.RolloutHalted, "InvalidMaxUnavailable", rollout.Invalid.Error())
	case len(rollout.Failed) > 0:
		cause := rollout.Failed[0].Live.Status.StatusConditions.Get(meta.Ready).Message
		return meta.True(greenhouse.RolloutHalted, "PluginFailed", fmt.Sprintf("the rollout failed on %s, and %s: %s", clusters(rollout.Failed), progress, shorten(cause)))
	case len(rollout.Active) > 0:
		return meta.False(greenhouse.RolloutHalted, "Progressing", progress+"; now on "+clusters(rollout.Active))
	case len(rollout.Queued) > 0:
		return meta.False(greenhouse.RolloutHalted, "Progressing", progress+"; these cannot take it yet: "+clusters(rollout.Queued))
	}
	return meta.False(greenhouse.RolloutHalted, "Complete", progress)
}

// fitStatuses keeps as many entries as fit, those that are not ready first, and sorts them by name.
func fitStatuses(entries []greenhouse.ManagedPluginStatus) []greenhouse.ManagedPluginStatus {
	slices.SortStableFunc(entries, func(a, b greenhouse.ManagedPluginStatus) int {
		return cmp.Compare(oneIf(a.ReadyCondition.IsTrue()), oneIf(b.ReadyCondition.IsTrue()))
	})
	size := 0
	for i, entry := range entries {
		if size += statusEntryBytes + len(entry.PluginName) + len(entry.ReadyCondition.Reason) + len(entry.ReadyCondition.Message); size > maxStatusesBytes {
			entries = entries[:i]
			break
		}
	}
	slices.SortFunc(entries, func(a, b greenhouse.ManagedPluginStatus) int { return cmp.Compare(a.PluginName, b.PluginName) })
	return entries
}

func shorten(text string) string { return meta.Shorten(text, maxQuotedBytes) }

// sameVerdicts reports whether two sets of conditions differ in their messages at most.
func sameVerdicts(a, b meta.StatusConditions) bool {
	return slices.EqualFunc(a.Conditions, b.Conditions, func(a, b meta.Condition) bool {
		return a.Type == b.Type && a.Status == b.Status && a.Reason == b.Reason
	})
}
