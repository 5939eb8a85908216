package secrets

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/api/meta"
	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
)

// Indexes by a Secret's name.
const (
	indexAsksFor = "asksFor"
	indexUses    = "uses"
)

type workloadKind struct {
	object client.Object
	list   client.ObjectList
}

var workloadKinds = map[string]workloadKind{
	kindDeployment: {&appsv1.Deployment{}, &appsv1.DeploymentList{}},
	"StatefulSet":  {&appsv1.StatefulSet{}, &appsv1.StatefulSetList{}},
	"DaemonSet":    {&appsv1.DaemonSet{}, &appsv1.DaemonSetList{}},
}

// workloadKey names a workload. Kind is a key of workloadKinds.
type workloadKey struct{ Kind, Namespace, Name string }

func (k workloadKey) objectKey() client.ObjectKey {
	return client.ObjectKey{Namespace: k.Namespace, Name: k.Name}
}

func (k workloadKey) empty() client.Object {
	return workloadKinds[k.Kind].object.DeepCopyObject().(client.Object)
}

func templateOf(workload any) *corev1.PodTemplateSpec {
	switch w := workload.(type) {
	case *appsv1.Deployment:
		return &w.Spec.Template
	case *appsv1.StatefulSet:
		return &w.Spec.Template
	case *appsv1.DaemonSet:
		return &w.Spec.Template
	}
	return nil
}

// secretsUsedBy returns the sorted names of the Secrets that a workload reads or asks for.
func secretsUsedBy(workload client.Object) []string {
	var names []string
	if s := sourceOf(workload); s != nil {
		names = append(names, s.name)
	}
	pod := &templateOf(workload).Spec
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, env := range container.Env {
			if env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil {
				names = append(names, env.ValueFrom.SecretKeyRef.Name)
			}
		}
		for _, from := range container.EnvFrom {
			if from.SecretRef != nil {
				names = append(names, from.SecretRef.Name)
			}
		}
	}
	for _, volume := range pod.Volumes {
		if volume.Secret != nil {
			names = append(names, volume.Secret.SecretName)
		}
		if volume.Projected == nil {
			continue
		}
		for _, projected := range volume.Projected.Sources {
			if projected.Secret != nil {
				names = append(names, projected.Secret.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// trimWorkload keeps of a cached workload what this controller reads. The Secrets that it uses become
// one list, so that secretsUsedBy gives the same answer for a trimmed workload and a whole one.
func trimWorkload(in any) (any, error) {
	template := templateOf(in)
	if template == nil {
		return in, nil
	}
	workload := in.(client.Object)
	keep := func(from map[string]string, keys ...string) (kept map[string]string) {
		for _, key := range keys {
			if value, found := from[key]; found {
				if kept == nil {
					kept = map[string]string{}
				}
				kept[key] = value
			}
		}
		return kept
	}
	annotations := []string{onepassword.AnnotationItemPath, onepassword.AnnotationItemName, onepassword.AnnotationAutoRestart, onepassword.AnnotationSyncRequest}
	var used []corev1.EnvFromSource
	for _, name := range secretsUsedBy(workload) {
		used = append(used, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}})
	}
	*template = corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Annotations: keep(template.Annotations, append(annotations, onepassword.AnnotationLastRestarted)...)}}
	if len(used) > 0 {
		template.Spec.Containers = []corev1.Container{{EnvFrom: used}}
	}
	workload.SetAnnotations(keep(workload.GetAnnotations(), annotations...))
	workload.SetLabels(keep(workload.GetLabels(), meta.LabelShard))
	workload.SetManagedFields(nil)
	workload.SetOwnerReferences(nil)
	switch w := in.(type) {
	case *appsv1.Deployment:
		w.Spec, w.Status = appsv1.DeploymentSpec{Template: *template}, appsv1.DeploymentStatus{}
	case *appsv1.StatefulSet:
		w.Spec, w.Status = appsv1.StatefulSetSpec{Template: *template}, appsv1.StatefulSetStatus{}
	case *appsv1.DaemonSet:
		w.Spec, w.Status = appsv1.DaemonSetSpec{Template: *template}, appsv1.DaemonSetStatus{}
	}
	return in, nil
}

// usersOf returns the cached workloads of a kind that use a Secret. Callers must not modify them.
func (r *reconciler) usersOf(ctx context.Context, key client.ObjectKey, kind string) (users []client.Object, err error) {
	list := workloadKinds[kind].list.DeepCopyObject().(client.ObjectList)
	if err := r.cache.List(ctx, list, client.InNamespace(key.Namespace), client.MatchingFields{indexUses: key.Name}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	err = apimeta.EachListItem(list, func(item runtime.Object) error {
		if user := item.(client.Object); user.GetDeletionTimestamp() == nil {
			users = append(users, user)
		}
		return nil
	})
	return users, err
}
