package cluster

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

const bySecretName = "graft.dev/kubeconfig-secrets"

// publisher gives each Cluster the ClusterKubeconfig with which people sign in to it.
type publisher struct{ *hub }

// failure is why a ClusterKubeconfig is not current.
type failure struct {
	reason string
	cause  error
}

func setupPublisher(ctx context.Context, h *hub) error {
	p := &publisher{h}
	err := h.Manager.GetFieldIndexer().IndexField(ctx, &greenhouse.Cluster{}, bySecretName, func(cluster client.Object) []string {
		override, _ := overrideOf(cluster) // A malformed override refers to nothing.
		return append(override.secretNames(), cluster.GetName())
	})
	if err != nil {
		return fmt.Errorf("watch Clusters: %w", err)
	}
	return builder.ControllerManagedBy(h.Manager).Named("cluster-kubeconfig").
		WithOptions(controller.ControllerOptions(h.Concurrency)).
		For(&greenhouse.ClusterKubeconfig{}).
		Watches(&greenhouse.Cluster{}, &handler.EnqueueRequestForObject{}).
		Watches(&greenhouse.Organization{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, organization client.Object) []reconcile.Request {
			return h.RequestsFor(ctx, &greenhouse.ClusterList{}, client.InNamespace(organization.GetName()))
		}), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(h.Secrets.Source(p.clustersThatUse)).
		Complete(p)
}

func (p *publisher) clustersThatUse(ctx context.Context, secret client.Object) []reconcile.Request {
	options := []client.ListOption{client.InNamespace(secret.GetNamespace())}
	var organization greenhouse.Organization
	_ = p.Client.Get(ctx, client.ObjectKey{Name: secret.GetNamespace()}, &organization) // Without one, no Secret is its.
	if oidc := oidcOf(&organization); oidc == nil || (oidc.ClientIDReference.Name != secret.GetName() && oidc.ClientSecretReference.Name != secret.GetName()) {
		options = append(options, client.MatchingFields{bySecretName: secret.GetName()})
	}
	return p.RequestsFor(ctx, &greenhouse.ClusterList{}, options...)
}

func (p *publisher) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cluster, secret, err := p.read(ctx, request.NamespacedName)
	if err != nil || !apply.Exists(cluster) || cluster.DeletionTimestamp != nil || !p.InShard(cluster) {
		return reconcile.Result{}, err
	}
	if ready := cluster.Status.StatusConditions.Get(meta.Ready); !ready.IsFalse() && len(secret.Data[greenhouse.SecretKeyHubKubeconfig]) == 0 {
		// The supervisor is about to derive the key, or to say why it cannot.
		return reconcile.Result{}, nil
	}
	return controller.Retry(p.publish(ctx, cluster, secret))
}

func (p *publisher) publish(ctx context.Context, cluster *greenhouse.Cluster, secret *corev1.Secret) error {
	live := &greenhouse.ClusterKubeconfig{}
	if err := client.IgnoreNotFound(p.Client.Get(ctx, client.ObjectKeyFromObject(cluster), live)); err != nil {
		return err
	}
	labels, err := p.labelsOf(cluster)
	if err != nil {
		return err
	}
	want := &greenhouse.ClusterKubeconfig{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: cluster.Name, Labels: labels, OwnerReferences: referenceTo(cluster)},
		Spec:       *live.Spec.DeepCopy(),
	}
	kubeconfig, failed := p.kubeconfigFor(ctx, cluster, secret)
	switch {
	case failed == nil:
		want.Spec.Kubeconfig = kubeconfig
	case failed.reason == "":
		return failed.cause
	}
	_, err = p.applier.Apply(ctx, live, apply.Intent{Object: want, Force: true, Adopt: []apply.Adoption{{
		Managers: []string{ownership.ManagerGreenhouse},
		Fields:   []apply.Path{apply.Field("metadata", "labels"), apply.Field("metadata", "ownerReferences")},
	}}})
	if err != nil {
		if controller.IsStale(err) || !apply.Exists(live) {
			return err
		}
		failed = &failure{"PatchError", err}
	}
	return errors.Join(err, p.applier.EditStatus(ctx, live, func() { live.Status.StatusConditions.Set(publishedConditions(cluster, failed)...) }))
}

// labelsOf returns a Cluster's labels, without those by which a GitOps tool would claim, and then prune, the copy.
func (p *publisher) labelsOf(cluster *greenhouse.Cluster) (map[string]string, error) {
	metadata, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&cluster.ObjectMeta)
	if err != nil {
		return nil, err
	}
	inspection := p.Rules.Inspect(map[string]any{"kind": "Cluster", "metadata": metadata}).WithConfiguredLabels(shootgrafter.LabelCareInstruction)
	labels := map[string]string{}
	for key, value := range cluster.Labels {
		if inspection.Label(key).Owner != ownership.Tracking {
			labels[key] = value
		}
	}
	return labels, nil
}

// kubeconfigFor gives a failure without a reason for a read that failed, which is retried and not reported.
func (p *publisher) kubeconfigFor(ctx context.Context, cluster *greenhouse.Cluster, secret *corev1.Secret) (greenhouse.Kubeconfig, *failure) {
	var none greenhouse.Kubeconfig
	settings, err := oidcSettings(ctx, p.Client, cluster)
	switch {
	case errors.As(err, new(*controller.MissingError)):
		return none, &failure{"OIDCInfoError", err}
	case err != nil:
		return none, &failure{cause: err}
	case !apply.Exists(secret):
		return none, &failure{"SecretDataError", fmt.Errorf("there is no cluster Secret %q; create it", cluster.Name)}
	case len(secret.Data[greenhouse.SecretKeyHubKubeconfig]) == 0:
		return none, &failure{"KubeconfigMissing", fmt.Errorf("the Secret has no key %s yet; the Cluster's Ready condition says why", greenhouse.SecretKeyHubKubeconfig)}
	}
	current, err := remote.Parse(secret.Data[greenhouse.SecretKeyHubKubeconfig])
	if errors.As(err, new(*remote.SyntaxError)) {
		return none, &failure{"KubeconfigLoadError", err}
	} else if err != nil {
		return none, &failure{"KubeconfigInvalid", err}
	}
	name, user := cluster.Name, "oidc@"+cluster.Name
	return greenhouse.Kubeconfig{
		APIVersion: "v1", Kind: "Config", CurrentContext: name,
		Clusters: []greenhouse.KubeconfigCluster{{Name: name, Cluster: greenhouse.KubeconfigServer{
			Server: current.Cluster.Server, CertificateAuthorityData: current.Cluster.CertificateAuthorityData,
		}}},
		Users:    []greenhouse.KubeconfigUser{{Name: user, User: greenhouse.KubeconfigSignIn{AuthProvider: &greenhouse.AuthProvider{Name: "oidc", Config: settings}}}},
		Contexts: []greenhouse.KubeconfigContext{{Name: name, Context: greenhouse.KubeconfigContextTarget{Cluster: name, User: user, Namespace: "default"}}},
	}, nil
}

func publishedConditions(cluster *greenhouse.Cluster, failed *failure) []meta.Condition {
	if failed == nil {
		return []meta.Condition{
			meta.True(meta.Ready, "Complete", unusedOverrides(cluster)),
			meta.False(greenhouse.KubeconfigReconcileFailed, "ReadyState", ""),
			meta.False(greenhouse.KubeconfigCreated, "ReadyState", ""),
		}
	}
	return []meta.Condition{
		meta.False(meta.Ready, "ReconcileFailed", failed.cause.Error()),
		meta.True(greenhouse.KubeconfigReconcileFailed, failed.reason, failed.cause.Error()),
	}
}
