// Package release brings one Helm release to the state that its Plugin asks for.
package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/fleet/plugin/charts"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/internal/fleet/remote"
)

// Job is one visit to a release. It makes at most one revision.
type Job struct {
	Target *desired.Target
	Claim  desired.Claim
	Conn   *remote.Conn
	Charts *charts.Store
	// Timeout bounds the wait for each hook, and for the objects.
	Timeout time.Duration
	// Wanted ends when the chart or values are out of date. The wait for the objects then ends early.
	Wanted context.Context
	// Turn waits until the Job may use the processor and the cluster, and returns the function that ends its turn.
	Turn func(context.Context) (yield func())
	// Writing is called when a Helm operation begins, and Waiting when it has to wait. Both get the release's status.
	Writing, Waiting func(status string)
}

// Outcome is what a Job found or did. Its texts hold no secret.
type Outcome struct {
	// Obstacle, if set, is all that is known.
	Obstacle *desired.Obstacle
	// Deployed is the HelmReleaseDeployed condition, and Status the release's.
	Deployed meta.Condition
	Status   greenhouse.HelmReleaseStatus
	// Current says that the wanted chart and values are deployed, and Failed that a try to deploy them failed.
	Current, Failed bool
	// Retry asks for another Job after a pause, and Continue for one at once.
	Retry, Continue bool
	// Synced is the ExposedServicesSynced condition, if a revision is deployed.
	Synced  meta.Condition
	Exposed map[string]greenhouse.ExposedService
	// Retyped names the secret options that are deployed as Flux read them.
	Retyped []string
	Events  []Event
}

// Event is something that a Job did, and that the status will not show.
type Event struct{ Reason, Message string }

func (s *session) event(reason, message string) {
	s.outcome.Events = append(s.outcome.Events, Event{reason, message})
}

// Sync installs, upgrades, rolls back or repairs the release, whichever is due.
func (j *Job) Sync(ctx context.Context) Outcome { return j.visit(ctx, (*session).sync) }

// Uninstall removes the release if it is this Plugin's. Current in the outcome says that nothing is left to do.
func (j *Job) Uninstall(ctx context.Context) Outcome {
	return j.visit(ctx, func(s *session) error {
		err := s.readHistory(false)
		mine := false
		if err == nil {
			mine, err = j.Claim.MayUninstall(ctx, s.history)
		}
		if mine {
			err = s.uninstall()
		}
		if s.outcome.Current = err == nil; err != nil {
			s.fail("HelmUninstallFailed", s.publish(err.Error()))
		}
		return nil
	})
}

func (j *Job) visit(ctx context.Context, do func(*session) error) Outcome {
	turn := &turn{take: j.Turn}
	turn.awaitTurn(ctx)
	defer turn.yield()
	s, err := newSession(ctx, j, turn)
	if err == nil {
		err = do(s)
	}
	if err == nil {
		return s.outcome
	}
	found, ok := errors.AsType[*desired.Obstacle](err)
	if !ok {
		found = &desired.Obstacle{Reason: desired.ReasonNoAccess, Message: s.publishIf(true, err.Error())}
	}
	return Outcome{Obstacle: found, Retry: true}
}

// sync returns an error only if it could not get as far as the release.
func (s *session) sync() error {
	chart, step, err := s.decide()
	if err != nil {
		return err
	}
	defer s.describe()
	if step.Operation == desired.Unlock {
		s.event("ReleaseUnlocked", fmt.Sprintf("revision %d was left %s", s.history.Last().Version, s.history.Last().Info.Status))
		if err := s.unlock(); err != nil {
			return err
		}
		step = s.Target.Next(s.history, chart)
	}
	switch step.Operation {
	case desired.Keep:
		s.succeed(step)
		s.checkDrift()
	case desired.Rollback:
		err := s.rollback()
		s.reportFailure(step)
		if err != nil {
			s.outcome.Retry = true
			s.outcome.Deployed.Message += "; " + s.publishIf(false, err.Error())
		}
	case desired.GiveUp:
		s.reportFailure(step)
		s.checkDrift()
	default:
		return s.change(step)
	}
	return nil
}

// decide reads as little as it can: for a settled release, one revision and no chart.
func (s *session) decide() (chart desired.ChartID, step desired.Step, err error) {
	chart = s.Target.ChartID()
	ref := *s.Target.Chart()
	for _, liveOnly := range []bool{true, false} {
		if liveOnly && !s.Target.Plugin.Status.StatusConditions.Get(greenhouse.HelmReleaseDeployed).IsTrue() {
			continue
		}
		if err = s.readHistory(liveOnly); err != nil {
			return chart, step, err
		}
		if step = s.Target.Next(s.history, chart); step.Operation == desired.Keep {
			return chart, step, s.Claim.Check(s.ctx, s.history)
		}
	}
	if err = s.Claim.Check(s.ctx, s.history); err != nil {
		return chart, step, err
	}
	// The chart's own name and version count, which a range or a sloppy index does not give.
	fetched, err := s.fetch(ref)
	if err == nil {
		return fetched.ID, s.Target.Next(s.history, fetched.ID), nil
	}
	// While the repository is down, the deployed chart will do for a range that it is in.
	if deployed := s.history.Deployed(); deployed != nil {
		have := deployed.Chart.Metadata
		if next := s.Target.Next(s.history, have); next.Operation == desired.Keep && have.Name == chart.Name && desired.IsRange(ref.Version) && desired.InRange(have.Version, ref.Version) {
			return have, next, nil
		}
	}
	// A release that is held back needs no chart.
	if s.Target.Hold != nil {
		err = nil
	}
	return chart, step, err
}

func (s *session) fetch(ref greenhouse.HelmChartReference) (*charts.Chart, error) {
	resume := s.yieldIfSlow()
	chart, err := s.Charts.Get(s.ctx, ref)
	resume()
	if err != nil {
		return nil, &desired.Obstacle{Reason: desired.ReasonNoDefinition, Message: remote.Stable(err.Error())}
	}
	return chart, nil
}

func (s *session) change(step desired.Step) error {
	deployed := s.history.Deployed()
	if hold := cmp.Or(s.Target.Hold, s.Target.Settings.CheckDomain(deployed)); hold != nil {
		s.outcome.Deployed, s.outcome.Status.Status = meta.False(greenhouse.HelmReleaseDeployed, hold.Reason, hold.Message), "progressing"
		if hold.Reason == desired.ReasonRolloutPending && deployed != nil && deployed == s.history.Last() {
			s.reportDeployed(deployed)
		}
		s.checkDrift()
		return nil
	}
	chart, err := s.fetch(*s.Target.Chart())
	if err != nil {
		return err
	}
	if err := s.deploy(chart, step); err != nil {
		s.fail(failureReason(step.Operation == desired.Install), s.publish(err.Error()))
		return nil
	}
	if names := append(step.Changed, step.Retyped...); deployed != nil && !deployed.ByGraft() && len(names) > 0 {
		s.event("ValuesDiffer", fmt.Sprintf("revision %d, which graft did not make, had other values for: %s", deployed.Version, desired.Enumerate(names, ", ")))
	}
	next := s.Target.Next(s.history, chart.ID)
	switch {
	case s.history.Last().Info.Status == desired.StatusDeployed:
		s.succeed(desired.Step{})
	case next.Failed != nil:
		s.reportFailure(next)
		s.outcome.Continue = next.Operation == desired.Rollback
	default:
		s.fail(failureReason(step.Operation == desired.Install), s.publish(s.history.Last().Info.Description))
	}
	return nil
}

func failureReason(install bool) string {
	if install {
		return "InstallFailed"
	}
	return "UpgradeFailed"
}

func (s *session) checkDrift() {
	if last := s.history.Last(); last != nil && last.Info.Status == desired.StatusDeployed {
		if err := s.repairDrift(last); err != nil {
			// The deployed revision may hold secrets that the Plugin no longer names.
			message := s.publishIf(s.outcome.Current && len(desired.SecretNames(s.Target.Plugin)) == 0, err.Error())
			if s.outcome.Retry = true; s.outcome.Deployed.IsTrue() {
				s.outcome.Deployed = meta.False(greenhouse.HelmReleaseDeployed, "DriftCorrectionFailed", message)
			}
		}
	}
}

func (s *session) succeed(step desired.Step) {
	s.outcome.Current, s.outcome.Retyped = true, step.Retyped
	s.reportDeployed(s.history.Last())
}

// reportDeployed and reportFailure go by the stored history alone, so that a restart finds the same words.
func (s *session) reportDeployed(revision *desired.Revision) {
	reason := "UpgradeSucceeded"
	if strings.HasPrefix(revision.Info.Description, "Install") {
		reason = "InstallSucceeded"
	}
	chart := revision.Chart.Metadata
	s.outcome.Status.Status = desired.StatusDeployed
	s.outcome.Deployed = meta.True(greenhouse.HelmReleaseDeployed, reason,
		fmt.Sprintf("revision %d of release %s/%s has chart %s %s", revision.Version, s.namespace, s.name, chart.Name, chart.Version))
}

func (s *session) reportFailure(step desired.Step) {
	last := s.history.Last()
	reason, message := failureReason(s.history.Deployed() == nil), s.publish(step.Failed.Info.Description)
	switch {
	case !last.IsRollback():
	case last.Info.Status == desired.StatusDeployed:
		reason, message = "RollbackSucceeded", message+"; the release was rolled back"
	default:
		reason, message = "RollbackFailed", message+"; the rollback failed too: "+s.publishIf(false, last.Info.Description)
	}
	spent := step.Failures >= desired.MaxAttempts && (last.IsRollback() || s.history.Deployed() == nil)
	if spent {
		reason = "FluxHelmReleaseStalled"
		message = fmt.Sprintf("gave up after %d tries; change the chart, its values or the annotation %s: %s", step.Failures, greenhouse.AnnotationReconcile, message)
	}
	s.fail(reason, message)
	s.outcome.Retry = !spent
}

func (s *session) fail(reason, message string) {
	s.outcome.Failed, s.outcome.Retry = true, true
	s.outcome.Deployed, s.outcome.Status.Status = meta.False(greenhouse.HelmReleaseDeployed, reason, message), desired.StatusFailed
}

// describe adds what the history says. The times also show that the release is this Plugin's to uninstall.
func (s *session) describe() {
	plugin, last := s.Target.Plugin, s.history.Last()
	if last == nil || (!s.outcome.Current && !desired.HasDeployed(plugin) && s.history.Origin() != desired.OriginOf(plugin)) {
		return
	}
	s.outcome.Status.FirstDeployed, s.outcome.Status.LastDeployed = parseTime(last.Info.FirstDeployed), parseTime(last.Info.LastDeployed)
	if deployed := s.history.Deployed(); deployed != nil {
		s.outcome.Exposed, s.outcome.Synced = s.Target.Exposed(deployed)
	}
}

func parseTime(text string) *metav1.Time {
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil || parsed.IsZero() {
		return nil
	}
	return new(metav1.NewTime(parsed).Rfc3339Copy())
}
