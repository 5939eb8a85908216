package plugin

import (
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/internal/fleet/plugin/release"
)

const statusUnknown = "unknown"

// statusOfPlugin changes only what the pass has learnt, so a blocked Plugin still shows its last release.
func statusOfPlugin(target *desired.Target, state visit, owner meta.Condition) *greenhouse.PluginStatus {
	status := target.Plugin.Status.DeepCopy()
	conditions := &status.StatusConditions
	conditions.Remove(greenhouse.Suspended)
	if target.Definition != nil {
		spec := target.Definition.Spec
		status.UIApplication, status.Weight, status.Description = spec.UIApplication, spec.Weight, spec.Description
	}
	obstacle, outcome := target.Obstacle, state.outcome
	if obstacle == nil && outcome != nil && state.progress == "" {
		obstacle = outcome.Obstacle
	}
	var ready meta.Condition
	switch {
	case obstacle != nil:
		ready = reportObstacle(status, obstacle)
	case target.Chart() == nil:
		conditions.Set(meta.Unknown(greenhouse.HelmReleaseCreated, "PluginDefinitionNotBackedByHelmChart", "the definition has no chart"))
		conditions.Remove(greenhouse.HelmReleaseDeployed, greenhouse.ExposedServicesSynced)
		status.Version, status.HelmChart, status.ExposedServices = target.Definition.Spec.Version, nil, nil
		ready = meta.True(meta.Ready, "", "")
	case state.progress != "" && (outcome == nil || !outcome.Failed || outcome.Obstacle != nil):
		ready = reportProgress(status, state.progress)
	default:
		ready = reportOutcome(status, target, outcome)
	}
	// The forced upgrade of retyped secrets lasts until the request is echoed, so the echo waits for an outcome.
	if state.progress == "" {
		status.LastReconciledAt = target.Plugin.Annotations[greenhouse.AnnotationReconcile]
	}
	answerRollout(conditions, target, obstacle, outcome)
	if ready.IsTrue() {
		ready = meta.True(meta.Ready, "", "ready")
	} else {
		ready = meta.False(meta.Ready, ready.Reason, ready.Message)
	}
	conditions.Set(owner, ready)
	return status
}

func reportObstacle(status *greenhouse.PluginStatus, obstacle *desired.Obstacle) meta.Condition {
	created := meta.False(greenhouse.HelmReleaseCreated, obstacle.Reason, obstacle.Message)
	status.StatusConditions.Set(created)
	if obstacle.Reason == desired.ReasonConflict {
		// What Greenhouse may have shown here was the other Plugin's release.
		status.HelmReleaseStatus, status.Version, status.ExposedServices = &greenhouse.HelmReleaseStatus{Status: statusUnknown}, "", nil
		status.StatusConditions.Remove(greenhouse.HelmReleaseDeployed, greenhouse.ExposedServicesSynced)
	}
	return created
}

func reportProgress(status *greenhouse.PluginStatus, progress string) meta.Condition {
	deployed := meta.Unknown(greenhouse.HelmReleaseDeployed, "Progressing", "waiting for the chart to render, or for the release's hooks and objects")
	status.StatusConditions.Set(meta.True(greenhouse.HelmReleaseCreated, "", ""), deployed)
	if status.HelmReleaseStatus == nil {
		status.HelmReleaseStatus = &greenhouse.HelmReleaseStatus{}
	}
	status.HelmReleaseStatus.Status = progress
	return deployed
}

func reportOutcome(status *greenhouse.PluginStatus, target *desired.Target, outcome *release.Outcome) meta.Condition {
	conditions := &status.StatusConditions
	conditions.Set(meta.True(greenhouse.HelmReleaseCreated, "", ""), outcome.Deployed)
	status.HelmReleaseStatus, status.ExposedServices = outcome.Status.DeepCopy(), maps.Clone(outcome.Exposed)
	if outcome.Synced.Type != "" {
		conditions.Set(outcome.Synced)
	} else {
		conditions.Set(meta.False(greenhouse.ExposedServicesSynced, "", "no revision is deployed"))
	}
	if outcome.Current {
		status.Version, status.HelmChart = target.Definition.Spec.Version, target.Chart().DeepCopy()
	}
	if len(outcome.Retyped) > 0 {
		conditions.Set(meta.True(greenhouse.SecretsRetyped, "DeployedByFlux", fmt.Sprintf(
			"Flux read these secrets as numbers, booleans or quoted text: %s. The next upgrade passes their exact text; to make it now, change the annotation %s",
			desired.Enumerate(outcome.Retyped, ", "), greenhouse.AnnotationReconcile)))
	} else {
		conditions.Remove(greenhouse.SecretsRetyped)
	}
	return outcome.Deployed
}

// answerRollout tells a staged preset how the admitted change went. A verdict stands until the next one.
func answerRollout(conditions *meta.StatusConditions, target *desired.Target, obstacle *desired.Obstacle, outcome *release.Outcome) {
	if target.Plugin.Annotations[meta.AnnotationAdmittedChange] == "" {
		conditions.Remove(greenhouse.ChangeApplied)
	}
	if target.Change == "" {
		return
	}
	answer := desired.AnswerTo(target.Plugin, target.Change)
	switch {
	case obstacle == nil && (target.Chart() == nil || (outcome != nil && outcome.Current)):
		answer = metav1.ConditionTrue
	case answer == metav1.ConditionTrue:
	case obstacle != nil || (outcome != nil && outcome.Failed):
		answer = metav1.ConditionFalse
	}
	conditions.Set(desired.ChangeCondition(target.Change, answer))
}

// announce makes an event of each new failure, and of retyped secrets.
func (r *plugins) announce(plugin *greenhouse.Plugin, status *greenhouse.PluginStatus) {
	before := plugin.Status.StatusConditions
	if retyped := status.StatusConditions.Get(greenhouse.SecretsRetyped); retyped.IsTrue() && !before.Get(retyped.Type).IsTrue() {
		r.events.Warn(plugin, retyped.Type, "%s", retyped.Message)
	}
	deployed := status.StatusConditions.Get(greenhouse.HelmReleaseDeployed)
	if deployed.IsFalse() && !isWaiting(deployed) && deployed.Reason != before.Get(deployed.Type).Reason {
		r.events.Warn(plugin, deployed.Reason, "%s", deployed.Message)
	}
}

func isWaiting(condition meta.Condition) bool {
	return condition.Reason == desired.ReasonDependencyNotReady || condition.Reason == desired.ReasonRolloutPending
}

func resultOf(status *greenhouse.PluginStatus, state visit) string {
	switch ready := status.StatusConditions.Get(meta.Ready); {
	case state.running || isWaiting(ready):
		return ""
	case ready.IsTrue():
		return "success"
	}
	return "error"
}
