package desired

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/fleet/remote"
)

const maxReleaseNameLength = 53

// hubDefinitions are the ClusterPluginDefinitions that an organization may install into its own namespace of the hub.
var hubDefinitions = []string{
	"alerts", "doop", "heureka", "kube-monitoring", "kubeconfig-generator", "perses",
	"permission-manager", "repo-guard", "service-proxy", "teams2slack", "thanos",
}

// Target is all that the hub says about one Plugin's release.
type Target struct {
	Settings Settings
	// Plugin is a copy with its defaults.
	Plugin *greenhouse.Plugin
	// Cluster is nil for the hub. Either it or Definition may be missing, which is an Obstacle.
	Cluster    *greenhouse.Cluster
	Definition *Definition
	// Values is set whenever there is a chart and no Obstacle.
	Values *Values
	// Obstacle forbids any work on the release.
	Obstacle *Obstacle
	// Hold forbids an install or upgrade. Drift is still repaired.
	Hold *Obstacle
	// Change identifies the inputs, if a staged rollout has admitted them.
	Change string
}

// Chart returns the chart to install, or nil if there is none.
func (t *Target) Chart() *greenhouse.HelmChartReference {
	if t.Definition == nil {
		return nil
	}
	return t.Definition.Spec.HelmChart
}

// Resolve reads what a Plugin refers to. An error is a failed read, and says nothing about the release.
func (s Settings) Resolve(ctx context.Context, hub client.Reader, plugin *greenhouse.Plugin) (*Target, error) {
	t := &Target{Settings: s, Plugin: plugin.DeepCopy()}
	var err error
	if t.Cluster, err = ClusterOf(ctx, hub, plugin); err != nil {
		return nil, err
	}
	if t.Definition, err = GetDefinition(ctx, hub, DefinitionKey(plugin.Namespace, plugin.Spec.PluginDefinitionRef)); err != nil {
		return nil, err
	}
	Default(t.Plugin, t.Definition)
	if t.Obstacle = t.check(); t.Obstacle == nil && t.Chart() != nil {
		if err = t.resolveValues(ctx, hub); err == nil {
			err = t.awaitDependencies(ctx, hub)
		}
		if found, ok := errors.AsType[*Obstacle](err); ok {
			t.Obstacle = found
		} else if err != nil {
			return nil, err
		}
	}
	return t, t.awaitRollout(ctx, hub)
}

// ClusterOf returns a Plugin's Cluster, or nil if it names none or one that does not exist.
func ClusterOf(ctx context.Context, hub client.Reader, plugin *greenhouse.Plugin) (*greenhouse.Cluster, error) {
	if plugin.Spec.ClusterName == "" {
		return nil, nil
	}
	cluster := &greenhouse.Cluster{}
	if err := hub.Get(ctx, client.ObjectKey{Namespace: plugin.Namespace, Name: plugin.Spec.ClusterName}, cluster); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return cluster, nil
}

// Connect returns the connection to a Cluster. An unusable Secret is an *Obstacle.
func Connect(ctx context.Context, hub client.Reader, pool *remote.Pool, cluster *greenhouse.Cluster) (*remote.Conn, error) {
	var secret corev1.Secret
	err := hub.Get(ctx, client.ObjectKeyFromObject(cluster), &secret)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("read the Secret of Cluster %q: %w", cluster.Name, err)
	}
	var kubeconfig []byte
	var conn *remote.Conn
	if err == nil {
		kubeconfig, err = remote.KubeconfigOf(&secret)
	}
	if err == nil {
		conn, err = pool.Get(cluster.UID, kubeconfig)
	}
	if err != nil {
		return nil, obstacle(ReasonNoAccess, "Cluster %q has no usable credential: %v", cluster.Name, err)
	}
	return conn, nil
}

// Default gives a Plugin its finalizer, its labels and the defaults of its spec. definition may be nil.
func Default(plugin *greenhouse.Plugin, definition *Definition) {
	if !slices.Contains(plugin.Finalizers, greenhouse.FinalizerCleanup) {
		plugin.Finalizers = append(plugin.Finalizers, greenhouse.FinalizerCleanup)
	}
	spec := &plugin.Spec
	spec.DisplayName = cmp.Or(spec.DisplayName, strings.ReplaceAll(plugin.Name, "-", " "))
	setLabel(plugin, greenhouse.LabelCluster, spec.ClusterName)
	LabelWithDefinition(plugin, spec.PluginDefinitionRef)
	if definition == nil {
		return
	}
	SetFlag(plugin, greenhouse.LabelUIPlugin, definition.Spec.UIApplication != nil)
	if chart := definition.Spec.HelmChart; chart != nil {
		spec.ReleaseNamespace = cmp.Or(spec.ReleaseNamespace, plugin.Namespace)
		name := chart.Name[strings.LastIndex(chart.Name, "/")+1:]
		if plugin.Status.HelmReleaseStatus != nil {
			name = plugin.Name
		}
		// The name is immutable, so one that Helm would refuse is reported and not stored.
		if spec.ReleaseName == "" && isReleaseName(name) {
			spec.ReleaseName = name
		}
	}
}

func isReleaseName(name string) bool {
	return len(name) <= maxReleaseNameLength && len(validation.IsDNS1123Subdomain(name)) == 0
}

// HasRelease reports whether a Plugin names a release that could exist.
func HasRelease(plugin *greenhouse.Plugin) bool {
	return isReleaseName(plugin.Spec.ReleaseName) && len(validation.IsDNS1123Label(plugin.Spec.ReleaseNamespace)) == 0
}

// LabelWithDefinition sets the label that names the definition of a Plugin or preset.
func LabelWithDefinition(obj metav1.Object, ref greenhouse.PluginDefinitionReference) {
	label, other := greenhouse.LabelPluginDefinition, greenhouse.LabelClusterPluginDefinition
	if ref.Kind == greenhouse.KindClusterPluginDefinition {
		label, other = other, label
	}
	delete(obj.GetLabels(), other)
	setLabel(obj, label, ref.Name)
}

// SetFlag sets a label to "true", or removes it.
func SetFlag(obj metav1.Object, label string, on bool) {
	if on {
		setLabel(obj, label, "true")
	} else {
		delete(obj.GetLabels(), label)
	}
}

func setLabel(obj metav1.Object, label, value string) {
	// Greenhouse's Organization controller replaces all labels of its Plugin whenever that changes.
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil && owner.Kind == "Organization" {
		return
	}
	if obj.GetLabels() == nil {
		obj.SetLabels(map[string]string{})
	}
	obj.GetLabels()[label] = LabelValue(value)
}

// LabelValue returns a name as it is, or shortened if a label cannot hold it.
func LabelValue(name string) string {
	if len(validation.IsValidLabelValue(name)) == 0 {
		return name
	}
	digest := shortDigest(name)
	if keep := validation.LabelValueMaxLength - len(digest); len(name) > keep && len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name[:keep] + digest
	}
	return digest
}

// IsSuspended reports whether all work on an object is to stop.
func IsSuspended(obj metav1.Object) bool {
	_, found := obj.GetAnnotations()[greenhouse.AnnotationSuspend]
	return found
}

// IsRetained reports whether a Plugin's release is to outlive it.
func IsRetained(plugin *greenhouse.Plugin) bool {
	return plugin.Spec.DeletionPolicy == greenhouse.DeletionPolicyRetain ||
		strings.EqualFold(plugin.Annotations[greenhouse.AnnotationPluginDeletion], string(greenhouse.DeletionPolicyRetain))
}

func (t *Target) check() *Obstacle {
	spec := t.Plugin.Spec
	if spec.ClusterName != "" {
		if found := checkAccess(spec.ClusterName, t.Cluster); found != nil {
			return found
		}
	}
	if t.Definition == nil {
		return MissingDefinition(spec.PluginDefinitionRef)
	}
	if err := t.Definition.Validate(); err != nil {
		return obstacle(ReasonNoDefinition, "%s %q is invalid: %v", kindOf(spec.PluginDefinitionRef), spec.PluginDefinitionRef.Name, err)
	}
	switch {
	case t.Chart() == nil:
		return nil
	case !HasRelease(t.Plugin):
		return obstacle(ReasonInvalidRelease, "releaseName %q and releaseNamespace %q must be lower-case DNS names, the first of at most %d characters",
			spec.ReleaseName, spec.ReleaseNamespace, maxReleaseNameLength)
	case t.Cluster == nil:
		return t.Settings.CheckHub(t.Plugin)
	}
	return checkPayload(t.Plugin, t.Cluster)
}

// isFuture tells a Cluster that a preview proposes, which has no status to go by.
func isFuture(cluster *greenhouse.Cluster) bool { return cluster.UID == "" }

func checkAccess(name string, cluster *greenhouse.Cluster) *Obstacle {
	if cluster == nil {
		return obstacle(ReasonNoAccess, "Cluster %q does not exist", name)
	}
	if cluster.DeletionTimestamp != nil {
		return obstacle(ReasonNoAccess, "Cluster %q is being deleted", name)
	}
	if !isFuture(cluster) && !cluster.Status.StatusConditions.Get(meta.Ready).IsTrue() {
		return obstacle(ReasonNoAccess, "Cluster %q is not Ready", name)
	}
	return nil
}

// checkPayload is the gate. It looks at the mode too, since the condition may be older.
func checkPayload(plugin *greenhouse.Plugin, cluster *greenhouse.Cluster) *Obstacle {
	const remedy = `to install anyway, set the annotation ` + meta.AnnotationRequiresNodes + `: "false"`
	schedulable := cluster.Status.StatusConditions.Get(greenhouse.PayloadSchedulable)
	switch {
	case strings.EqualFold(plugin.Annotations[meta.AnnotationRequiresNodes], "false"):
	case cluster.Spec.Mode == greenhouse.ModeWorkerless:
		return obstacle(ReasonNotSchedulable, "Cluster %q is workerless; %s", cluster.Name, remedy)
	case !isFuture(cluster) && !schedulable.IsTrue():
		return obstacle(ReasonNotSchedulable, "Cluster %q cannot run workloads (%s); %s", cluster.Name,
			cmp.Or(schedulable.Message, schedulable.Reason, "PayloadSchedulable is not True"), remedy)
	}
	return nil
}

// CheckHub says whether a Plugin may act on the hub itself, where it has the operator's rights.
func (s Settings) CheckHub(plugin *greenhouse.Plugin) *Obstacle {
	ref := plugin.Spec.PluginDefinitionRef
	switch {
	case !s.AllowHubPlugins:
		return obstacle(ReasonHubNotAllowed, "set spec.clusterName; a Plugin for the hub itself needs the operator's flag --allow-hub-plugins")
	case plugin.Namespace == s.adminNamespace():
	case ref.Kind != greenhouse.KindClusterPluginDefinition || !slices.Contains(hubDefinitions, ref.Name):
		return obstacle(ReasonHubNotAllowed, "set spec.clusterName; outside namespace %q the hub takes only these ClusterPluginDefinitions: %s",
			s.adminNamespace(), strings.Join(hubDefinitions, ", "))
	case plugin.Spec.ReleaseNamespace != plugin.Namespace:
		return obstacle(ReasonHubNotAllowed, "on the hub, releaseNamespace must be the Plugin's own namespace %q", plugin.Namespace)
	}
	return nil
}

// Confined reports whether all of the release's objects must be in the Plugin's own namespace.
func (t *Target) Confined() bool {
	return t.Plugin.Spec.ClusterName == "" && t.Plugin.Namespace != t.Settings.adminNamespace()
}

func (t *Target) resolveValues(ctx context.Context, hub client.Reader) error {
	injected := t.Settings.injected(t.Plugin.Namespace, t.Plugin.Labels[greenhouse.LabelOwnedBy], t.Cluster)
	options, err := resolveOptions(ctx, hub, t.Plugin, t.Definition.Spec.Options, injected)
	if err != nil {
		return err
	}
	t.Values, err = newValues(options)
	return err
}
