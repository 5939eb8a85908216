package plugin

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
)

// delete uninstalls whatever the gate says: a cluster that turned workerless still has its releases.
func (r *plugins) delete(ctx context.Context, plugin *greenhouse.Plugin, cluster *greenhouse.Cluster) (reconcile.Result, error) {
	key := client.ObjectKeyFromObject(plugin)
	if !controllerutil.ContainsFinalizer(plugin, greenhouse.FinalizerCleanup) {
		r.visits.stop(key)
		return reconcile.Result{}, nil
	}
	leave, err := r.leavesRelease(ctx, plugin, cluster)
	if err != nil {
		return reconcile.Result{}, err
	}
	// Suspension holds a deletion, but must not hold that of a Cluster which has been given up.
	clusterGoing := plugin.Spec.ClusterName != "" && (cluster == nil || cluster.DeletionTimestamp != nil)
	if desired.IsSuspended(plugin) && (!leave || !clusterGoing) {
		return reconcile.Result{}, r.suspend(ctx, plugin)
	}
	if leave {
		r.visits.stop(key)
		if err := r.suspendFlux(ctx, plugin); err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{}, r.finishDeletion(ctx, plugin, &plugin.Status.StatusConditions)
	}
	state, err := r.visit(ctx, &desired.Target{Settings: r.settings, Plugin: plugin.DeepCopy(), Cluster: cluster}, true)
	obstacle, blocked := errors.AsType[*desired.Obstacle](err)
	if err != nil && !blocked {
		return reconcile.Result{}, err
	}
	var failure string
	switch outcome := state.outcome; {
	case blocked:
		failure = obstacle.Message
	case outcome == nil:
	case outcome.Current:
		return reconcile.Result{}, r.finishDeletion(ctx, plugin, &plugin.Status.StatusConditions)
	case outcome.Obstacle != nil:
		failure = outcome.Obstacle.Message
	default:
		failure = outcome.Deployed.Message
	}
	return state.next(), r.reportDeletion(ctx, plugin, failure)
}

func (r *plugins) reportDeletion(ctx context.Context, plugin *greenhouse.Plugin, failure string) error {
	defer observePlugin(plugin, "")
	return r.applier.EditStatus(ctx, plugin, func() {
		conditions := &plugin.Status.StatusConditions
		conditions.Remove(greenhouse.Suspended)
		if failure != "" {
			message := fmt.Sprintf("%s; to leave the release behind, set the annotation %s: Retain", failure, greenhouse.AnnotationPluginDeletion)
			conditions.Set(meta.False(meta.Delete, meta.ReasonFailingDeletion, message),
				meta.False(greenhouse.HelmReleaseDeployed, "HelmUninstallFailed", failure), meta.False(meta.Ready, "HelmUninstallFailed", message))
		} else if conditions.Get(meta.Delete).Status == "" {
			const message = "the release is being uninstalled"
			conditions.Set(meta.False(meta.Delete, meta.ReasonPendingDeletion, message), meta.False(meta.Ready, meta.ReasonPendingDeletion, message))
		}
	})
}

// leavesRelease reports whether a deletion can end without a word to the cluster.
func (r *plugins) leavesRelease(ctx context.Context, plugin *greenhouse.Plugin, cluster *greenhouse.Cluster) (bool, error) {
	if desired.IsRetained(plugin) || !desired.HasRelease(plugin) {
		return true, nil
	}
	retained, err := r.goesWithRetainer(ctx, plugin, cluster)
	if retained || err != nil {
		return retained, err
	}
	if plugin.Spec.ClusterName == "" {
		return r.settings.CheckHub(plugin) != nil, nil
	}
	if cluster == nil {
		if cluster, err = desired.ClusterOf(ctx, r.rt.Direct, plugin); cluster != nil {
			err = fmt.Errorf("the cache does not have Cluster %q yet", cluster.Name)
		}
		return err == nil, err
	}
	// A Ready cluster is asked. Another is not waited for unless something may have been installed.
	status := plugin.Status.HelmReleaseStatus
	mayHaveRelease := desired.HasDeployed(plugin) || r.visits.peek(client.ObjectKeyFromObject(plugin)).wrote ||
		(status != nil && status.Status != statusUnknown && !isWaiting(plugin.Status.StatusConditions.Get(greenhouse.HelmReleaseDeployed)))
	return !mayHaveRelease && !cluster.Status.StatusConditions.Get(meta.Ready).IsTrue(), nil
}

// goesWithRetainer reports whether a Plugin is deleted together with a Cluster or preset that retains it. A foreground
// deletion, or that of a namespace, takes the Plugin before either has had its say.
func (r *plugins) goesWithRetainer(ctx context.Context, plugin *greenhouse.Plugin, cluster *greenhouse.Cluster) (bool, error) {
	preset, err := desired.PresetOf(ctx, r.rt.Client, plugin)
	byPreset := preset != nil && (desired.RetainsPlugins(preset) || preset.Spec.Plugin.DeletionPolicy == greenhouse.DeletionPolicyRetain)
	byCluster := cluster != nil && cluster.RetainsReleases()
	switch {
	case err != nil || (!byPreset && !byCluster):
		return false, err
	case byPreset && preset.DeletionTimestamp != nil, byCluster && cluster.DeletionTimestamp != nil:
		return true, nil
	}
	var namespace corev1.Namespace
	if err := r.rt.Direct.Get(ctx, client.ObjectKey{Name: plugin.Namespace}, &namespace); err != nil {
		return false, fmt.Errorf("find out whether the namespace is being deleted: %w", err)
	}
	return namespace.DeletionTimestamp != nil, nil
}

// suspendFlux saves a retained release: the HelmRelease goes with its Plugin, and Flux would then uninstall.
func (r *plugins) suspendFlux(ctx context.Context, plugin *greenhouse.Plugin) error {
	helmRelease, err := r.checkFlux(ctx, plugin)
	if helmRelease == nil {
		return err
	}
	if !metav1.IsControlledBy(helmRelease, plugin) {
		return nil
	}
	_, err = r.applier.Edit(ctx, helmRelease, func() { _ = unstructured.SetNestedField(helmRelease.Object, true, "spec", "suspend") })
	return err
}
