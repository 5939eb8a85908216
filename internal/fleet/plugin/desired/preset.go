package desired

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/fleet/propagation"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// Manager is the field manager of all that the plugins controller writes to the hub.
const Manager = "graft-plugin"

// PluginName returns the name of a preset's Plugin on a cluster.
func PluginName(preset, cluster string) string { return preset + "-" + cluster }

// Member is a preset's Plugin on one matching cluster.
type Member struct {
	Cluster *greenhouse.Cluster
	// Live is nil if the Plugin does not exist. Want is nil if nothing is to be written.
	Live, Want *greenhouse.Plugin
	// Foreign says that Live is not the preset's, and Err why Want could not be worked out.
	Foreign bool
	Err     error
}

// Changed reports whether Want has to be written.
func (m *Member) Changed() bool { return m.Want != nil && !equality.Semantic.DeepEqual(m.Live, m.Want) }

// Fleet is what a preset asks for.
type Fleet struct {
	// Definition is nil if it is missing. No Plugin is then written.
	Definition *Definition
	// SelectorErr says why the selector is unusable. There are then no members, and no Plugin goes.
	SelectorErr error
	// Members are sorted by cluster.
	Members []*Member
	// Unmatched are the Plugins to delete, and Kept those that keep-unmatched saves.
	Unmatched, Kept []*greenhouse.Plugin
}

// Selector returns a preset's cluster selector. An empty one would install everywhere, and is refused.
func Selector(preset *greenhouse.PluginPreset) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(&preset.Spec.ClusterSelector)
	if err != nil {
		return nil, fmt.Errorf("spec.clusterSelector is invalid: %w", err)
	}
	if selector.Empty() {
		return nil, fmt.Errorf("spec.clusterSelector is empty; to select every cluster, require that the label %s exists", greenhouse.LabelCluster)
	}
	return selector, nil
}

// Expand works out a preset's Plugins, as they are once any staged rollout has ended.
// flags reads the feature flags, and only if the preset has an expression.
func (s Settings) Expand(ctx context.Context, hub, flags client.Reader, preset *greenhouse.PluginPreset) (*Fleet, error) {
	definition, err := GetDefinition(ctx, hub, DefinitionKey(preset.Namespace, preset.Spec.Plugin.PluginDefinitionRef))
	if err != nil {
		return nil, err
	}
	selector, selectorErr := Selector(preset)
	fleet := &Fleet{Definition: definition, SelectorErr: selectorErr}
	if selector == nil {
		return fleet, nil
	}
	var clusters greenhouse.ClusterList
	var plugins greenhouse.PluginList
	if err := errors.Join(
		hub.List(ctx, &clusters, client.InNamespace(preset.Namespace), client.UnsafeDisableDeepCopy),
		hub.List(ctx, &plugins, client.InNamespace(preset.Namespace), OfPreset(preset), client.UnsafeDisableDeepCopy),
	); err != nil {
		return nil, err
	}
	t := newTemplate(s, preset, definition, sync.OnceValue(func() error { return s.checkExpressionsEnabled(ctx, flags) }))
	matches := map[string]bool{}
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		// The Plugins of a Cluster that is being deleted go with it, under its own deletion policy.
		if matches[cluster.Name] = cluster.DeletionTimestamp != nil; !matches[cluster.Name] && selector.Matches(labels.Set(cluster.Labels)) {
			member, err := t.member(ctx, hub, cluster)
			if err != nil {
				return nil, err
			}
			fleet.Members, matches[cluster.Name] = append(fleet.Members, member), true
		}
	}
	slices.SortFunc(fleet.Members, func(a, b *Member) int { return cmp.Compare(a.Cluster.Name, b.Cluster.Name) })
	for i := range plugins.Items {
		plugin := &plugins.Items[i]
		switch matched, exists := matches[plugin.Spec.ClusterName]; {
		case matched || plugin.DeletionTimestamp != nil:
		case plugin.Name != PluginName(preset.Name, plugin.Spec.ClusterName):
			// A person's copy of one of the preset's Plugins still has its label.
		case exists && KeepsUnmatched(preset):
			fleet.Kept = append(fleet.Kept, plugin.DeepCopy())
		default:
			fleet.Unmatched = append(fleet.Unmatched, plugin.DeepCopy())
		}
	}
	return fleet, nil
}

// OfPreset selects a preset's Plugins.
func OfPreset(preset *greenhouse.PluginPreset) client.MatchingLabels {
	return client.MatchingLabels{greenhouse.LabelPluginPreset: LabelValue(preset.Name)}
}

// KeepsUnmatched reports whether a cluster that stops matching keeps its Plugin. A misspelt value uninstalls nothing.
func KeepsUnmatched(preset *greenhouse.PluginPreset) bool {
	value, found := preset.Annotations[meta.AnnotationKeepUnmatched]
	return found && !strings.EqualFold(value, "false")
}

// template makes one preset's Plugins.
type template struct {
	settings            Settings
	preset              *greenhouse.PluginPreset
	definition          *Definition
	overrides           map[string][]greenhouse.PresetOptionValue
	labels, annotations map[string]string
	expressionsEnabled  func() error
	evaluator           evaluator
}

func newTemplate(s Settings, preset *greenhouse.PluginPreset, definition *Definition, expressionsEnabled func() error) *template {
	t := &template{
		settings: s, preset: preset, definition: definition, expressionsEnabled: expressionsEnabled,
		overrides: map[string][]greenhouse.PresetOptionValue{}, evaluator: evaluator{},
	}
	// The first entry for a cluster counts.
	for _, entry := range slices.Backward(preset.Spec.ClusterOptionOverrides) {
		t.overrides[entry.ClusterName] = entry.Overrides
	}
	t.labels, t.annotations = propagation.From(preset)
	if value, found := preset.Annotations[meta.AnnotationRequiresNodes]; found {
		t.annotations[meta.AnnotationRequiresNodes] = value
	}
	return t
}

func (t *template) member(ctx context.Context, hub client.Reader, cluster *greenhouse.Cluster) (*Member, error) {
	m := &Member{Cluster: cluster}
	key := client.ObjectKey{Namespace: t.preset.Namespace, Name: PluginName(t.preset.Name, cluster.Name)}
	plugin := &greenhouse.Plugin{}
	if err := hub.Get(ctx, key, plugin); err == nil {
		m.Live, plugin = plugin, plugin.DeepCopy()
		m.Foreign = plugin.Labels[greenhouse.LabelPluginPreset] != LabelValue(t.preset.Name) || plugin.Spec.ClusterName != cluster.Name
	} else if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if m.Foreign || plugin.DeletionTimestamp != nil || t.definition == nil {
		return m, nil
	}
	plugin.Namespace, plugin.Name = key.Namespace, key.Name
	if m.Err = t.fillSpec(plugin, cluster); m.Err == nil {
		t.fillMetadata(plugin)
		Default(plugin, t.definition)
		m.Want = plugin
	}
	return m, nil
}

func (t *template) fillSpec(plugin *greenhouse.Plugin, cluster *greenhouse.Cluster) error {
	options, err := t.options(cluster)
	if err != nil {
		return err
	}
	old := plugin.Spec
	// The server spells JSON in its own way, which must not count as a change.
	if !slices.EqualFunc(old.OptionValues, options, sameOption) {
		plugin.Spec.OptionValues = options
	}
	spec := &plugin.Spec
	spec.PluginSettings, spec.ClusterName, spec.WaitFor = *t.preset.Spec.Plugin.PluginSettings.DeepCopy(), cluster.Name, slices.Clone(t.preset.Spec.WaitFor)
	spec.PluginDefinitionRef.Kind = kindOf(spec.PluginDefinitionRef)
	spec.DeletionPolicy = cmp.Or(spec.DeletionPolicy, greenhouse.DeletionPolicyDelete)
	if old.ReleaseName != "" || (plugin.Status.HelmReleaseStatus != nil && old.ReleaseNamespace != "") {
		spec.ReleaseName = old.ReleaseName
	}
	if spec.ReleaseNamespace = cmp.Or(spec.ReleaseNamespace, old.ReleaseNamespace); old.ReleaseNamespace != "" && spec.ReleaseNamespace != old.ReleaseNamespace {
		return fmt.Errorf("the release is in namespace %q and cannot move; restore releaseNamespace, or delete the Plugin to reinstall it", old.ReleaseNamespace)
	}
	return nil
}

func sameOption(a, b greenhouse.PluginOptionValue) bool {
	return a.Name == b.Name && reflect.DeepEqual(a.ValueFrom, b.ValueFrom) && shortDigest(decode(a.Value)) == shortDigest(decode(b.Value))
}

func (t *template) options(cluster *greenhouse.Cluster) ([]greenhouse.PluginOptionValue, error) {
	given := slices.Clone(t.preset.Spec.Plugin.OptionValues)
	for _, override := range t.overrides[cluster.Name] {
		if i := slices.IndexFunc(given, func(each greenhouse.PresetOptionValue) bool { return each.Name == override.Name }); i >= 0 {
			given[i] = override
		} else {
			given = append(given, override)
		}
	}
	variables := sync.OnceValues(func() (*Values, error) {
		return newValues(t.settings.injected(t.preset.Namespace, t.preset.Labels[greenhouse.LabelOwnedBy], cluster))
	})
	var options []greenhouse.PluginOptionValue
	for _, each := range given {
		option, err := t.option(each, variables)
		if err != nil {
			return nil, fmt.Errorf("option %q: %w", each.Name, err)
		}
		options = append(options, option)
	}
	return options, nil
}

func (t *template) option(given greenhouse.PresetOptionValue, variables func() (*Values, error)) (greenhouse.PluginOptionValue, error) {
	option := greenhouse.PluginOptionValue{Name: given.Name, Value: given.Value.DeepCopy()}
	sources := slices.DeleteFunc([]bool{given.Value != nil, given.ValueFrom != nil, given.Expression != nil}, func(set bool) bool { return !set })
	switch {
	case len(sources) != 1:
		return option, errors.New("set exactly one of value, valueFrom and expression")
	case given.Value != nil:
		return option, nil
	case given.ValueFrom != nil && given.ValueFrom.Secret == nil:
		return option, errors.New("valueFrom.ref is not supported; use valueFrom.secret or an expression")
	case given.ValueFrom != nil:
		option.ValueFrom = &greenhouse.ValueSource{Secret: given.ValueFrom.Secret.DeepCopy()}
		return option, nil
	}
	if err := t.expressionsEnabled(); err != nil {
		return option, err
	}
	values, err := variables()
	if err == nil {
		option.Value, err = t.evaluator.evaluate(*given.Expression, values.tree)
	}
	return option, err
}

func (t *template) fillMetadata(plugin *greenhouse.Plugin) {
	record := propagation.RecordOf(plugin)
	plugin.Labels = replaceKeys(plugin, plugin.Labels, t.labels, record.LabelKeys, apply.Label)
	plugin.Annotations = replaceKeys(plugin, plugin.Annotations, t.annotations,
		append(record.AnnotationKeys, greenhouse.AnnotationPropagationRecord, meta.AnnotationRequiresNodes), apply.Annotation)
	setLabel(plugin, greenhouse.LabelPluginPreset, t.preset.Name)
	if !IsStaged(t.preset) {
		delete(plugin.Annotations, meta.AnnotationAdmittedChange)
	}
	if !metav1.IsControlledBy(plugin, t.preset) {
		others := slices.DeleteFunc(plugin.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Controller != nil && *ref.Controller })
		plugin.OwnerReferences = append(others, *metav1.NewControllerRef(t.preset, greenhouse.GroupVersion.WithKind("PluginPreset")))
	}
}

// replaceKeys sets the wanted keys, and removes those that were copied earlier unless a person has set them too.
func replaceKeys(plugin *greenhouse.Plugin, keys, want map[string]string, copied []string, path func(string) apply.Path) map[string]string {
	isPerson := func(manager string) bool { return manager != Manager && manager != ownership.ManagerGreenhouse }
	for _, key := range copied {
		_, present := keys[key]
		if _, wanted := want[key]; present && !wanted && !slices.ContainsFunc(apply.Owners(plugin, path(key)), isPerson) {
			delete(keys, key)
		}
	}
	if keys == nil {
		keys = map[string]string{}
	}
	maps.Copy(keys, want)
	return keys
}

// RetainsPlugins reports whether a preset's Plugins are to outlive it.
func RetainsPlugins(preset *greenhouse.PluginPreset) bool {
	return preset.Spec.DeletionPolicy == greenhouse.DeletionPolicyRetain || slices.Contains(preset.Finalizers, metav1.FinalizerOrphanDependents)
}

// InheritRetain gives a Plugin that is about to go its preset's wish to retain the release. One edit can both
// make that wish and end the match, and the preset then never updates the Plugin.
func InheritRetain(plugin *greenhouse.Plugin, preset *greenhouse.PluginPreset) {
	if preset.Spec.Plugin.DeletionPolicy == greenhouse.DeletionPolicyRetain {
		plugin.Spec.DeletionPolicy = greenhouse.DeletionPolicyRetain
	}
}
