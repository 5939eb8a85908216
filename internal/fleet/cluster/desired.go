package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/fleet/propagation"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

var connectivity = map[corev1.SecretType]string{greenhouse.SecretTypeKubeconfig: "kubeconfig", greenhouse.SecretTypeOIDC: "oidc"}

// IsClusterSecret reports whether a Secret yields a Cluster.
func IsClusterSecret(secret *corev1.Secret) bool { return connectivity[secret.Type] != "" }

func markedWorkerless(secret *corev1.Secret) bool {
	value, found := secret.Annotations[greenhouse.AnnotationWorkerless]
	return found && value != "false"
}

// Intent returns what a Secret makes of its Cluster. live is empty if there is no Cluster yet.
func Intent(secret *corev1.Secret, live *greenhouse.Cluster) apply.Intent {
	labels, annotations := propagation.From(secret)
	labels[greenhouse.LabelCluster] = secret.Name
	if shard, found := secret.Labels[meta.LabelShard]; found {
		labels[meta.LabelShard] = shard
	}
	annotations[greenhouse.AnnotationConnectivity] = connectivity[secret.Type]
	want := &greenhouse.Cluster{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: secret.Namespace, Name: secret.Name, Labels: labels, Annotations: annotations,
			Finalizers: []string{greenhouse.FinalizerCleanup},
		},
		Spec: greenhouse.ClusterSpec{AccessMode: greenhouse.AccessModeDirect},
	}
	// A stored Cluster without a mode is under a CRD that lacks the field, and would refuse it.
	if markedWorkerless(secret) && (!apply.Exists(live) || live.Spec.Mode != "") {
		want.Spec.Mode = greenhouse.ModeWorkerless
	}
	return apply.Intent{Object: want, Force: true, Adopt: []apply.Adoption{
		propagation.Adoption(live, FieldManager),
		{Managers: []string{ownership.ManagerGreenhouse}, Fields: []apply.Path{apply.Field("spec", "mode")}},
	}}
}

func ownerReference(apiVersion, kind string, owner metav1.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: owner.GetName(), UID: owner.GetUID()}}
}

func referenceTo(cluster *greenhouse.Cluster) []metav1.OwnerReference {
	return ownerReference(greenhouse.GroupVersion.String(), "Cluster", cluster)
}

func isOwnedBy(obj, owner metav1.Object) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
}
