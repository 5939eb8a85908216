package desired

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/internal/parallel"
)

const previewTimeout = 10 * time.Second

// Action is what the controller would do with a release.
type Action string

// The actions. ActionUnknown is for a release that may exist and could not be read.
const (
	ActionInstall   Action = "install"
	ActionUpgrade   Action = "upgrade"
	ActionUninstall Action = "uninstall"
	ActionKeep      Action = "keep"
	ActionBlocked   Action = "blocked"
	ActionUnknown   Action = "unknown"
)

// Release is one line of a preview. It holds no value of any option.
type Release struct {
	// Cluster is empty for the hub, and for a problem with a whole preset, which has no Plugin either.
	Cluster   string `json:"cluster,omitempty"`
	Plugin    string `json:"plugin,omitempty"`
	Preset    string `json:"preset,omitempty"`
	Name      string `json:"releaseName,omitempty"`
	Namespace string `json:"releaseNamespace,omitempty"`
	Action    Action `json:"action"`
	Reason    string `json:"reason"`
	// ChangedValues are the options whose values differ from those deployed.
	ChangedValues []string `json:"changedValues,omitempty"`
	// RetypedSecrets are the secrets that Flux deployed as a number, a boolean or unquoted, and the next upgrade will not.
	RetypedSecrets []string `json:"retypedSecrets,omitempty"`
	// Unread says why the release could not be read in its cluster.
	Unread string `json:"unread,omitempty"`
}

// PreviewOptions configure a preview.
type PreviewOptions struct {
	Settings
	// Pool reads the releases in the managed clusters. It may be nil.
	Pool *remote.Pool
	// Concurrency bounds the releases that are read at once.
	Concurrency int
}

// Preview returns what the controller would do with each release of a namespace, sorted by cluster and Plugin.
// It writes nothing, and fetches no chart. A Cluster without a UID counts as one that will be Ready and empty.
func Preview(ctx context.Context, hub client.Reader, namespace string, options PreviewOptions) ([]Release, error) {
	var presets greenhouse.PluginPresetList
	snapshot, err := newSnapshot(ctx, hub, namespace)
	if err == nil {
		err = hub.List(ctx, &presets, client.InNamespace(namespace))
	}
	if err != nil {
		return nil, err
	}
	p := &preview{PreviewOptions: options, hub: snapshot, settled: map[string]Release{}, unmatched: map[string]bool{}}
	var releases []Release
	for i := range presets.Items {
		problems, err := p.expand(ctx, &presets.Items[i])
		if err != nil {
			return nil, err
		}
		releases = append(releases, problems...)
	}
	all := slices.Collect(maps.Values(p.hub.plugins))
	byRelease := map[string][]*greenhouse.Plugin{}
	for _, plugin := range all {
		definition, err := GetDefinition(ctx, p.hub, DefinitionKey(namespace, plugin.Spec.PluginDefinitionRef))
		if err != nil {
			return nil, err
		}
		Default(plugin, definition)
		byRelease[ReleaseKey(plugin)] = append(byRelease[ReleaseKey(plugin)], plugin)
	}
	delete(byRelease, "")
	lines, err := parallel.Map(all, options.Concurrency, func(plugin *greenhouse.Plugin) (Release, error) {
		rivals := slices.DeleteFunc(slices.Clone(byRelease[ReleaseKey(plugin)]), func(other *greenhouse.Plugin) bool { return other == plugin })
		return p.release(ctx, Claim{Plugin: plugin, Rivals: rivals, Hub: p.hub})
	})
	if err != nil {
		return nil, err
	}
	releases = slices.DeleteFunc(append(releases, lines...), func(r Release) bool { return r.Action == "" })
	slices.SortFunc(releases, func(a, b Release) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Plugin, b.Plugin), cmp.Compare(a.Preset, b.Preset))
	})
	return releases, nil
}

type preview struct {
	PreviewOptions
	// hub has the Plugins as their presets would write them.
	hub *snapshot
	// settled has the verdicts that a preset gives, and unmatched the Plugins that it would delete.
	settled   map[string]Release
	unmatched map[string]bool
}

// expand applies a preset to the snapshot, and returns the problems that have no Plugin of their own.
func (p *preview) expand(ctx context.Context, preset *greenhouse.PluginPreset) ([]Release, error) {
	if IsSuspended(preset) || preset.DeletionTimestamp != nil {
		return nil, nil
	}
	fleet, err := p.Expand(ctx, p.hub, p.hub, preset)
	if err != nil {
		return nil, err
	}
	if fleet.SelectorErr != nil {
		return []Release{{Preset: preset.Name, Action: ActionBlocked, Reason: fleet.SelectorErr.Error()}}, nil //nolint:nilerr // It is the preview's finding.
	}
	var problems []Release
	for _, m := range fleet.Members {
		line := Release{Cluster: m.Cluster.Name, Plugin: PluginName(preset.Name, m.Cluster.Name), Preset: preset.Name, Action: ActionBlocked}
		switch {
		case m.Want != nil:
			p.hub.plugins[m.Want.Name] = m.Want
			continue
		case m.Foreign:
			line.Reason = "a Plugin of that name exists and is not this preset's"
		case m.Err != nil:
			line.Reason = m.Err.Error()
		case fleet.Definition == nil:
			line.Reason = MissingDefinition(preset.Spec.Plugin.PluginDefinitionRef).Message
		default:
			continue
		}
		if m.Live == nil || m.Foreign {
			problems = append(problems, line)
		} else {
			p.settled[line.Plugin] = line
		}
	}
	for _, plugin := range fleet.Kept {
		p.settled[plugin.Name] = Release{Action: ActionKeep, Reason: "the cluster no longer matches, and the preset keeps unmatched releases"}
	}
	for _, plugin := range fleet.Unmatched {
		InheritRetain(plugin, preset)
		p.hub.plugins[plugin.Name], p.unmatched[plugin.Name] = plugin, true
	}
	return problems, nil
}

// release returns a line without an Action for a Plugin that has no chart.
func (p *preview) release(ctx context.Context, claim Claim) (Release, error) {
	plugin := claim.Plugin
	line := Release{
		Cluster: plugin.Spec.ClusterName, Plugin: plugin.Name, Preset: plugin.Labels[greenhouse.LabelPluginPreset],
		Name: plugin.Spec.ReleaseName, Namespace: plugin.Spec.ReleaseNamespace,
	}
	target, err := p.Resolve(ctx, p.hub, plugin)
	if err != nil {
		return line, err
	}
	verdict, settled := p.settled[plugin.Name]
	going := p.unmatched[plugin.Name] || plugin.DeletionTimestamp != nil
	switch {
	case settled:
		return line.with(verdict.Action, verdict.Reason), nil
	case IsSuspended(plugin):
		return line.with(ActionKeep, "the Plugin is suspended"), nil
	case going:
		line, err = p.removal(ctx, line, target, claim)
	case target.Obstacle != nil:
		return line.with(ActionBlocked, target.Obstacle.Message), nil //nolint:nilerr // It is the preview's finding.
	case target.Chart() == nil:
		return line, nil
	default:
		line, err = p.deployment(ctx, line, target, claim)
	}
	if err == nil && line.Action != "" && line.Action != ActionBlocked && (!going || !IsRetained(plugin)) {
		_, err = CheckFlux(ctx, p.hub, client.ObjectKeyFromObject(plugin))
	}
	found, blocked := errors.AsType[*Obstacle](err)
	switch {
	case !blocked:
		return line, err
	case line.Action == "":
		return line.with(ActionBlocked, found.Message), nil
	}
	return line.with(ActionBlocked, fmt.Sprintf("%s. After that, %s: %s", found.Message, line.Action, line.Reason)), nil
}

func (r Release) with(action Action, reason string) Release {
	r.Action, r.Reason = action, reason
	return r
}

func (p *preview) removal(ctx context.Context, line Release, target *Target, claim Claim) (Release, error) {
	plugin, cause := claim.Plugin, "the cluster no longer matches the preset"
	if plugin.DeletionTimestamp != nil {
		cause = "the Plugin is being deleted"
	}
	switch {
	case !HasRelease(plugin):
		return line, nil
	case IsRetained(plugin):
		return line.with(ActionKeep, cause+", and its deletion policy is Retain"), nil
	case target.Cluster == nil && (plugin.Spec.ClusterName != "" || p.CheckHub(plugin) != nil):
		return line.with(ActionKeep, cause+", and its cluster is out of reach"), nil //nolint:nilerr // It is the preview's finding.
	}
	history, err := p.history(ctx, target, &claim)
	if err != nil {
		line.Unread = err.Error()
	} else if mine, err := claim.MayUninstall(ctx, history); !mine {
		return line.with(ActionKeep, cause+", and it has no release of its own"), err
	}
	return line.with(ActionUninstall, cause), nil
}

func (p *preview) deployment(ctx context.Context, line Release, target *Target, claim Claim) (Release, error) {
	history, err := p.history(ctx, target, &claim)
	if err != nil {
		line.Unread = err.Error()
	}
	if line.Unread != "" && HasDeployed(claim.Plugin) {
		return line.with(ActionUnknown, "the release could not be read"), nil
	}
	if err := claim.Check(ctx, history); err != nil {
		return line, err
	}
	chart, deployed := target.ChartID(), history.Deployed()
	if deployed != nil && deployed.Chart.Metadata.Name == chart.Name && InRange(deployed.Chart.Metadata.Version, chart.Version) &&
		(IsRange(chart.Version) || strings.TrimPrefix(chart.Version, "v") == strings.TrimPrefix(deployed.Chart.Metadata.Version, "v")) {
		chart = deployed.Chart.Metadata
	}
	step := target.Next(history, chart)
	line.ChangedValues, line.RetypedSecrets = step.Changed, step.Retyped
	line = line.with(explain(step, chart, deployed))
	fetch := target.Definition.Status.StatusConditions.Get(greenhouse.HelmChartReady)
	switch {
	case line.Action == ActionKeep || line.Action == ActionBlocked:
	case fetch.IsFalse() && strings.HasPrefix(fetch.Message, DescribeChart(*target.Chart())+":"):
		line = line.with(ActionBlocked, fetch.Message)
	case target.Hold != nil:
		line.Reason += "; first " + target.Hold.Message
	}
	return line, nil
}

func explain(step Step, chart ChartID, deployed *Revision) (Action, string) {
	switch {
	case step.Operation == GiveUp:
		return ActionBlocked, fmt.Sprintf("%d tries with this chart and these values have failed", step.Failures)
	case deployed == nil:
		return ActionInstall, fmt.Sprintf("chart %s %s is not deployed", chart.Name, chart.Version)
	}
	var reasons []string
	if before := deployed.Chart.Metadata; before != chart {
		reasons = append(reasons, fmt.Sprintf("chart %s %s becomes %s %s", before.Name, before.Version, chart.Name, chart.Version))
	}
	if len(step.Changed) > 0 {
		reasons = append(reasons, "values differ: "+Enumerate(step.Changed, ", "))
	}
	action := ActionUpgrade
	if step.Operation == Keep {
		action, reasons = ActionKeep, []string{"chart and values are as deployed"}
	} else if len(reasons) == 0 {
		reasons = []string{"the latest revision did not succeed, or a new one was asked for"}
	}
	if len(step.Retyped) > 0 {
		reasons = append(reasons, "an upgrade passes these secrets as exact text, which Flux did not: "+Enumerate(step.Retyped, ", "))
	}
	return action, strings.Join(reasons, "; ")
}

// history reads a release, and gives the claim its way into the cluster.
func (p *preview) history(ctx context.Context, target *Target, claim *Claim) (History, error) {
	claim.Cluster = p.hub.Reader
	switch cluster := target.Cluster; {
	case cluster == nil:
	case isFuture(cluster):
		return nil, nil
	case p.Pool == nil:
		return nil, errors.New("the managed clusters were not asked")
	default:
		conn, err := Connect(ctx, p.hub, p.Pool, cluster)
		if err != nil {
			return nil, err
		}
		claim.Cluster = conn.Client
	}
	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	var secrets corev1.SecretList
	spec := claim.Plugin.Spec
	if err := claim.Cluster.List(ctx, &secrets, client.InNamespace(spec.ReleaseNamespace), client.MatchingLabelsSelector{Selector: HistorySelector(spec.ReleaseName)}); err != nil {
		return nil, err
	}
	return HistoryOf(secrets.Items)
}
