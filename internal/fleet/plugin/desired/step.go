package desired

import (
	"strconv"
	"strings"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
)

// MaxAttempts is the first try and three retries.
const MaxAttempts = 4

// Operation is what to do next with a release.
type Operation int

// The operations.
const (
	// Keep means that the wanted chart and values are deployed.
	Keep Operation = iota
	// Install also retries a failed install, in place.
	Install
	Upgrade
	// Unlock marks a revision as failed whose operation never ended.
	Unlock
	Rollback
	// GiveUp means that the retries are spent.
	GiveUp
)

// Step is the next operation, with its grounds.
type Step struct {
	Operation Operation
	// Comparison is with the deployed revision, if there is one.
	Comparison
	// Failed is the latest try with the wanted chart and values, if it failed, and Failures counts such tries.
	Failed   *Revision
	Failures int
}

// ChartID returns the wanted chart as far as it is known without fetching it.
func (t *Target) ChartID() ChartID {
	name := t.Chart().Name
	return ChartID{Name: name[strings.LastIndex(name, "/")+1:], Version: t.Chart().Version}
}

// ResetToken changes with the reconcile annotation.
func (t *Target) ResetToken() string {
	return shortDigest(t.Plugin.Annotations[greenhouse.AnnotationReconcile])
}

// Next decides from the release's own history, so that a restart neither repeats nor forgets a try.
func (t *Target) Next(history History, chart ChartID) Step {
	var step Step
	last, deployed := history.Last(), history.Deployed()
	if deployed != nil {
		step.Comparison = t.Values.Compare(deployed)
	}
	if last == nil || last.Info.Status == StatusUninstalled {
		step.Operation = Install
		return step
	}
	if status := last.Info.Status; status != StatusDeployed && status != StatusFailed && status != StatusSuperseded {
		step.Operation = Unlock
		return step
	}
	requested := t.Plugin.Annotations[greenhouse.AnnotationReconcile]
	forced := requested != "" && requested != t.Plugin.Status.LastReconciledAt
	if last == deployed && last.Chart.Metadata == chart && len(step.Changed) == 0 && (len(step.Retyped) == 0 || !forced) {
		return step
	}
	step.Failed, step.Failures = t.failures(history, chart)
	switch {
	case step.Failed == last && deployed != nil:
		step.Operation = Rollback
	case step.Failures >= MaxAttempts:
		step.Operation = GiveUp
	case deployed == nil && last.Info.Status == StatusFailed:
		step.Operation = Install
	default:
		step.Operation = Upgrade
	}
	return step
}

func (t *Target) failures(history History, chart ChartID) (*Revision, int) {
	tried := history.latest(func(r *Revision) bool { return !r.IsRollback() })
	// A rollback that fails marks the failed revision as superseded.
	failed := tried != nil && (tried.Info.Status == StatusFailed || strings.HasPrefix(tried.Info.Description, `Upgrade "`))
	if !failed || tried.Chart.Metadata != chart || len(t.Values.Compare(tried).Changed) > 0 {
		return nil, 0
	}
	count := 0
	if tried.ByGraft() && tried.Labels[LabelReset] == t.ResetToken() {
		count, _ = strconv.Atoi(tried.Labels[LabelAttempt])
	}
	if strings.Contains(tried.Info.Description, Interrupted) {
		return nil, max(count-1, 0)
	}
	return tried, count
}
