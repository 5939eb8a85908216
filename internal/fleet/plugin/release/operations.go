package release

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	chartcommon "helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/kube"
	releasecommon "helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"

	"github.com/graft-fleet/graft/internal/fleet/plugin/charts"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
)

// operation is what the session's hooks into Helm need to know about the action under way.
type operation struct {
	// progress is the release's status while the operation waits.
	progress   string
	serverSide bool
	// renders is true for an install or upgrade, whose manifest is new.
	renders bool
	// chart is what its revision records.
	chart *helmchart.Chart
	// before is the history when the operation began.
	before desired.History
	// crds are those of the chart's crds folders. One that an earlier manifest had has moved, and is not dropped.
	crds      kube.ResourceList
	binary    []byte
	deleteErr error
}

// begin returns Helm's configuration for an operation.
func (s *session) begin(progress string, serverSide bool) *action.Configuration {
	s.current = operation{progress: progress, serverSide: serverSide, before: s.history}
	s.Writing(progress)
	config := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	config.KubeClient, config.Releases = kubeClient{s}, s.storage()
	config.Capabilities = chartcommon.DefaultCapabilities
	return config
}

func isServerSide(revision *desired.Revision) bool {
	return revision.ApplyMethod == string(helmrelease.ApplyMethodServerSideApply)
}

// deploy installs or upgrades. An error means that no revision records the failure.
func (s *session) deploy(chart *charts.Chart, step desired.Step) error {
	install, last := step.Operation == desired.Install, s.history.Last()
	revision := 1
	if last != nil {
		revision = last.Version + 1
	}
	s.transport.installing = last == nil
	var config *action.Configuration
	if install {
		config = s.begin("pending-install", true)
	} else {
		config = s.begin("pending-upgrade", isServerSide(last))
	}
	s.current.renders, s.current.binary = true, s.Target.Values.Binary()
	err := s.prepare(chart, !install || last != nil)
	if err == nil && chart.NeedsCapabilities {
		config.Capabilities, err = s.kinds.capabilities()
	}
	if err != nil {
		return err
	}
	labels := map[string]string{
		desired.LabelRevision: strconv.Itoa(revision),
		desired.LabelAttempt:  strconv.Itoa(step.Failures + 1),
		desired.LabelReset:    s.Target.ResetToken(),
	}
	err = s.run(config, chart, install, s.Target.Values.ForHelm(), labels, action.DryRunNone)
	if made := s.history.Last(); made != nil && made.Version == revision {
		if made.Info.Status == desired.StatusDeployed || made.Info.Status == desired.StatusFailed {
			return nil
		}
		return failf("the outcome of revision %d could not be stored", revision)
	}
	if _, described := errors.AsType[*failure](err); described || err == nil {
		return err
	}
	// An error that is the same with other secrets does not depend on them, and can be shown whole.
	if len(desired.SecretNames(s.Target.Plugin)) > 0 {
		if twin := s.run(config, chart, install, s.Target.Values.WithoutSecrets(), labels, action.DryRunServer); twin == nil || twin.Error() != err.Error() {
			return failf("the chart does not render with the values from Secrets (%s); the cause is withheld, as it may quote one", templateName.FindString(err.Error()))
		}
	}
	return failf("%s", strings.ReplaceAll(err.Error(), detailMark, " - "))
}

// run gives Helm no context of its own: on one that ends, it would return while its work goes on.
func (s *session) run(config *action.Configuration, chart *charts.Chart, install bool, values map[string]any, labels map[string]string, dryRun action.DryRunStrategy) error {
	loaded, err := s.render(config, chart, install, values)
	if err != nil {
		return err
	}
	ctx := context.WithoutCancel(s.ctx)
	if install {
		// Replace retries in place. Unlike an upgrade it runs the install hooks, which have not yet succeeded.
		a := action.NewInstall(config)
		a.ReleaseName, a.Namespace, a.Labels, a.DryRunStrategy, a.Replace = s.name, s.namespace, labels, dryRun, true
		a.TakeOwnership, a.SkipCRDs, a.SkipSchemaValidation = true, true, true
		a.WaitStrategy, a.WaitForJobs, a.Timeout = kube.StatusWatcherStrategy, true, s.Timeout
		_, err = a.RunWithContext(ctx, loaded, values)
		return err
	}
	a := action.NewUpgrade(config)
	a.Namespace, a.Labels, a.DryRunStrategy, a.ResetValues, a.MaxHistory = s.namespace, labels, dryRun, true, maxHistory
	a.TakeOwnership, a.SkipSchemaValidation = true, true
	a.WaitStrategy, a.WaitForJobs, a.Timeout = kube.StatusWatcherStrategy, true, s.Timeout
	_, err = a.RunWithContext(ctx, s.name, loaded, values)
	return err
}

// rollback restores the deployed revision. It makes one try, whatever comes of it.
func (s *session) rollback() error {
	deployed, failedRevision := s.history.Deployed(), s.history.Last()
	a := action.NewRollback(s.begin("failed", isServerSide(deployed)))
	a.Version, a.MaxHistory = deployed.Version, maxHistory
	a.WaitStrategy, a.WaitForJobs, a.Timeout = kube.StatusWatcherStrategy, true, s.Timeout
	err := a.Run(s.name)
	if s.history.Last().Version == failedRevision.Version {
		return failed("the rollback", err)
	}
	if status := s.history.Last().Info.Status; status != desired.StatusDeployed && status != desired.StatusFailed {
		return s.unlock()
	}
	return nil
}

// unlock marks the latest revision as failed, so that Helm accepts another.
func (s *session) unlock() error {
	releases, last := s.storage(), s.history.Last()
	found, err := releases.Get(s.name, last.Version)
	if record, ok := found.(*helmrelease.Release); ok && err == nil {
		record.SetStatus(releasecommon.StatusFailed, fmt.Sprintf("Found %s: %v", last.Info.Status, failf(desired.Interrupted)))
		err = releases.Update(record)
	}
	return failed("unlock the release", err)
}

// uninstall deletes the history last, and only once each object is known to be gone. Helm would delete it
// even if it could not read or remove some of them.
func (s *session) uninstall() error {
	a := action.NewUninstall(s.begin("progressing", true))
	a.KeepHistory, a.WaitStrategy, a.Timeout = true, kube.StatusWatcherStrategy, s.Timeout
	releases, before := s.storage(), s.history
	last := before.Last()
	if last.Info.Status != desired.StatusUninstalled {
		if err := s.settleFailed(last); err != nil {
			return err
		}
		if _, err := a.Run(s.name); err != nil {
			return failed("the uninstall", errors.Join(s.current.deleteErr, err))
		}
	}
	if err := s.confirmRemoval(last); err != nil {
		return err
	}
	for _, revision := range before {
		if _, err := releases.Delete(s.name, revision.Version); err != nil {
			return failed("delete the release's history", err)
		}
	}
	return nil
}

// settleFailed prepares the uninstall of a revision that never succeeded. Helm would leave the objects that only
// earlier revisions have, and delete those that this one merely adopted, which are someone's data.
func (s *session) settleFailed(last *desired.Revision) error {
	if last.Info.Status == desired.StatusDeployed {
		return nil
	}
	listed, err := s.objectsOf(last)
	if err != nil {
		return err
	}
	older, err := s.leftovers(s.history, listed)
	if err == nil {
		err = s.remove(slices.DeleteFunc(older, outlivesUninstall))
	}
	// An uninstall that has begun no longer shows how its revision had ended.
	if err != nil || last.Info.Status == string(releasecommon.StatusUninstalling) {
		return err
	}
	brought, err := s.leftovers(s.history, nil)
	if err != nil {
		return err
	}
	return forEach(listed.Difference(brought), s.disown)
}

func (s *session) confirmRemoval(last *desired.Revision) error {
	s.transport.forget()
	asDeployed := *last
	asDeployed.Info.Status = desired.StatusDeployed
	left, err := s.leftovers(desired.History{&asDeployed}, nil)
	if left = slices.DeleteFunc(left, outlivesUninstall); err == nil {
		err = s.remove(left)
	}
	if err != nil {
		return err
	}
	return waiter{s}.WaitForDelete(left, s.Timeout)
}
