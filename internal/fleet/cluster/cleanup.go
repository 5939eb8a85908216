package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/pkg/apply"
)

const retain = string(greenhouse.DeletionPolicyRetain)

func clusterOfLeavingPlugin(_ context.Context, obj client.Object) []reconcile.Request {
	if plugin := obj.(*greenhouse.Plugin); plugin.DeletionTimestamp != nil && plugin.Spec.ClusterName != "" {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: plugin.Namespace, Name: plugin.Spec.ClusterName}}}
	}
	return nil
}

// cleanUp takes one step of a Cluster's deletion: its Plugins, then the hub's account in it, then the hub's objects.
func (v visit) cleanUp(ctx context.Context) error {
	reachable := v.record.seen.conn != nil && v.record.seen.admin
	if reachable {
		v.record.stuckSince = time.Time{}
	} else if v.record.stuckSince.IsZero() {
		v.record.stuckSince = time.Now()
	}
	givingUp := !reachable && time.Since(v.record.stuckSince) >= v.DeletionGrace

	plugins, err := v.deletePlugins(ctx, givingUp)
	if err != nil {
		return err
	}
	if len(plugins) > 0 && !givingUp {
		return v.setDelete(ctx, meta.False(meta.Delete, meta.ReasonPendingDeletion, "waiting for Plugins to be deleted: "+strings.Join(plugins, ", ")))
	}
	if holdsAccount(v.secret) {
		if !reachable && !givingUp {
			return v.setDelete(ctx, meta.False(meta.Delete, meta.ReasonPendingDeletion, "waiting to withdraw the hub's account: "+v.record.seen.problem()))
		}
		if err := v.leaveAccount(ctx, reachable); err != nil {
			v.record.nextVisit = time.Time{}
			return v.setDelete(ctx, meta.False(meta.Delete, meta.ReasonFailingDeletion, "withdraw the hub's account: "+remote.Describe(err)))
		}
	}
	if err := v.deleteHubObjects(ctx); err != nil {
		return err
	}
	if err := v.setDelete(ctx, meta.True(meta.Delete, meta.ReasonDeleted, "")); err != nil {
		return err
	}
	return v.applier.RemoveFinalizer(ctx, v.cluster, greenhouse.FinalizerCleanup)
}

func (v visit) setDelete(ctx context.Context, condition meta.Condition) error {
	return v.applier.EditStatus(ctx, v.cluster, func() { v.cluster.Status.StatusConditions.Set(condition) })
}

// deletePlugins returns the names of the Cluster's Plugins that still exist.
func (v visit) deletePlugins(ctx context.Context, givingUp bool) ([]string, error) {
	if served, err := v.plugins.Served(); !served {
		return nil, err
	}
	var list greenhouse.PluginList
	if err := v.Client.List(ctx, &list, client.InNamespace(v.cluster.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list Plugins: %w", err)
	}
	keep := givingUp || v.cluster.RetainsReleases()
	var names, releases []string
	for i := range list.Items {
		// The label can be stale or copied, and a Plugin with no clusterName is the hub's.
		if list.Items[i].Spec.ClusterName != v.cluster.Name {
			continue
		}
		plugin := list.Items[i].DeepCopy()
		names = append(names, plugin.Name)
		if plugin.Status.HelmReleaseStatus != nil {
			releases = append(releases, cmp.Or(plugin.Spec.ReleaseNamespace, plugin.Namespace)+"/"+cmp.Or(plugin.Spec.ReleaseName, plugin.Name))
		}
		if keep {
			_, err := v.applier.Edit(ctx, plugin, func() { metav1.SetMetaDataAnnotation(&plugin.ObjectMeta, greenhouse.AnnotationPluginDeletion, retain) })
			if client.IgnoreNotFound(err) != nil {
				return nil, err
			}
		}
		if _, err := v.applier.Delete(ctx, plugin); err != nil {
			return nil, err
		}
	}
	slices.Sort(names)
	if givingUp && len(releases) > 0 {
		v.reportLeftBehind(ctx, "ReleasesLeftBehind", "the Helm releases "+strings.Join(slices.Sorted(slices.Values(releases)), ", "))
	}
	return names, nil
}

// reportLeftBehind also logs, since an event expires and the Cluster is about to go.
func (v visit) reportLeftBehind(ctx context.Context, reason, what string) {
	v.events.Warn(v.cluster, reason, "the cluster could not be reached, so it keeps %s", what)
	log.FromContext(ctx).Info("deleted an unreachable Cluster", "leftBehind", what, "cause", v.record.seen.problem())
}

// holdsAccount reports whether a Secret has a token of an account in its cluster, and has not let go of it.
func holdsAccount(secret *corev1.Secret) bool {
	return secret.Type == greenhouse.SecretTypeKubeconfig && len(secret.Data[greenhouse.SecretKeyHubKubeconfig]) > 0 &&
		slices.Contains(secret.Finalizers, greenhouse.FinalizerCleanup)
}

// leaveAccount withdraws the organization's account, unless another of its Clusters is the same cluster.
func (v visit) leaveAccount(ctx context.Context, reachable bool) error {
	v.leaving.Lock()
	shared, err := v.sharesAccount(ctx)
	if shared {
		// Done under the lock, so that of two that leave together, the second is the last.
		err = v.deleteHubObjects(ctx)
	}
	v.leaving.Unlock()
	switch {
	case shared || err != nil:
		return err
	case !reachable:
		v.reportLeftBehind(ctx, "AccountLeftBehind", fmt.Sprintf("the ServiceAccount %s/%s in the ClusterRoleBinding %s", v.cluster.Namespace, hubUser, hubUser))
		return nil
	}
	return withdrawAccount(ctx, v.record.seen.conn, v.cluster.Namespace)
}

// sharesAccount goes by the account's UID in the tokens, since one cluster can have several addresses.
func (v visit) sharesAccount(ctx context.Context) (bool, error) {
	var list corev1.SecretList
	if err := v.secrets[greenhouse.SecretTypeKubeconfig].List(ctx, &list, client.InNamespace(v.secret.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return false, err
	}
	own := storedCredential(v.secret)
	account := own.claims().Kubernetes.ServiceAccount.UID
	for i := range list.Items {
		other := storedCredential(&list.Items[i])
		sameAccount := account != "" && other.claims().Kubernetes.ServiceAccount.UID == account
		sameServer := own.server != nil && other.leadsTo(own.server)
		if list.Items[i].Name == v.secret.Name || (!sameAccount && !sameServer) {
			continue
		}
		var current corev1.Secret
		if err := v.Direct.Get(ctx, client.ObjectKeyFromObject(&list.Items[i]), &current); client.IgnoreNotFound(err) != nil {
			return false, err
		}
		if holdsAccount(&current) {
			return true, nil
		}
	}
	return false, nil
}

// deleteHubObjects does not wait for the garbage collector: a Secret that lingered would bring its Cluster back.
func (v visit) deleteHubObjects(ctx context.Context) error {
	key := client.ObjectKeyFromObject(v.cluster)
	published := &greenhouse.ClusterKubeconfig{}
	if err := client.IgnoreNotFound(v.Client.Get(ctx, key, published)); err != nil {
		return err
	}
	orphaning := slices.Contains(v.cluster.Finalizers, metav1.FinalizerOrphanDependents)
	for _, dependent := range []client.Object{published, v.secret} {
		if isOwnedBy(dependent, v.cluster) && !orphaning {
			if _, err := v.applier.Delete(ctx, dependent); err != nil {
				return err
			}
		}
	}
	var secret corev1.Secret
	if err := v.Direct.Get(ctx, key, &secret); err != nil || !apply.Exists(v.secret) || secret.UID != v.secret.UID {
		return client.IgnoreNotFound(err)
	}
	return v.applier.RemoveFinalizer(ctx, &secret, greenhouse.FinalizerCleanup)
}
