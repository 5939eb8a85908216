package secrets

import (
	"cmp"
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/internal/secrets/vault"
	"github.com/graft-fleet/graft/pkg/ownership"
)

const (
	kindItem       = "OnePasswordItem"
	kindDeployment = "Deployment"
)

// source asks for a Secret: a OnePasswordItem, or an annotated Deployment.
type source struct {
	client.Object
	// item is nil for a Deployment.
	item *onepassword.OnePasswordItem
	// name is the Secret's, and itemName what a Deployment's annotation says.
	name, itemName, path string

	// found and err are the result of the lookup, and then of the pass.
	found vault.Found
	err   error
}

// sourceOf returns nil for an object that asks for no Secret.
func sourceOf(obj client.Object) *source {
	switch obj := obj.(type) {
	case *onepassword.OnePasswordItem:
		return &source{Object: obj, item: obj, name: obj.Name, path: obj.Spec.ItemPath}
	case *appsv1.Deployment:
		asked := itemAnnotations(obj)
		itemName := asked[onepassword.AnnotationItemName]
		if name := secretNameFor(itemName); name != "" {
			return &source{Object: obj, name: name, itemName: itemName, path: asked[onepassword.AnnotationItemPath]}
		}
	}
	return nil
}

// itemAnnotations returns a Deployment's annotations, or its pod template's if it names no item itself.
func itemAnnotations(d *appsv1.Deployment) map[string]string {
	if d.Annotations[onepassword.AnnotationItemPath] != "" || d.Annotations[onepassword.AnnotationItemName] != "" {
		return d.Annotations
	}
	return d.Spec.Template.Annotations
}

func (s *source) key() client.ObjectKey {
	return client.ObjectKey{Namespace: s.GetNamespace(), Name: s.name}
}

func (s *source) syncRequest() string { return s.GetAnnotations()[onepassword.AnnotationSyncRequest] }

func (s *source) leaving() bool { return s.GetDeletionTimestamp() != nil }

func (s *source) reference() metav1.OwnerReference {
	ref := metav1.OwnerReference{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: kindDeployment, Name: s.GetName(), UID: s.GetUID()}
	if s.item != nil {
		ref.APIVersion, ref.Kind = onepassword.GroupVersion.String(), kindItem
	}
	return ref
}

func (s *source) owns(secret *corev1.Secret) bool {
	return slices.ContainsFunc(secret.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == s.GetUID() })
}

func (s *source) secretType() corev1.SecretType {
	if s.item == nil || s.item.Type == "" {
		return corev1.SecretTypeOpaque
	}
	return corev1.SecretType(s.item.Type)
}

// parse checks all that can be checked without 1Password.
func (s *source) parse() (vault.Path, error) {
	path, err := vault.ParsePath(s.path)
	if err != nil {
		return path, problemf(onepassword.ReasonInvalidSpec, "%v", err)
	}
	if len(validation.IsDNS1123Subdomain(s.name)) > 0 {
		return path, problemf(onepassword.ReasonInvalidSpec, "%q is no name for a Secret; put a letter or digit on both sides of each dot", s.name)
	}
	if s.secretType() == corev1.SecretTypeServiceAccountToken {
		return path, problemf(onepassword.ReasonInvalidSpec, "type %s is refused, since Kubernetes would put a token into the Secret", s.item.Type)
	}
	if text := s.GetAnnotations()[onepassword.AnnotationAutoRestart]; s.item != nil && text != "" {
		if _, err := parseBool(text); err != nil {
			return path, problemf(onepassword.ReasonInvalidSpec, "the annotation %s is %.50q; set it to true or false", onepassword.AnnotationAutoRestart, text)
		}
	}
	return path, nil
}

// sourcesOf returns all that ask for a Secret: its OnePasswordItem, and then Deployments from the oldest.
func (r *reconciler) sourcesOf(ctx context.Context, key client.ObjectKey) ([]*source, error) {
	var sources []*source
	item := &onepassword.OnePasswordItem{}
	if err := r.client.Get(ctx, key, item); err == nil {
		sources = append(sources, sourceOf(item))
	} else if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	var deployments appsv1.DeploymentList
	if err := r.cache.List(ctx, &deployments, client.InNamespace(key.Namespace), client.MatchingFields{indexAsksFor: key.Name}); err != nil {
		return nil, err
	}
	slices.SortFunc(deployments.Items, func(a, b appsv1.Deployment) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for i := range deployments.Items {
		sources = append(sources, sourceOf(&deployments.Items[i]))
	}
	return sources, nil
}

// leaderOf returns the source whose item the Secret holds. One that has the Secret keeps it from a newcomer.
func leaderOf(sources []*source, secret *corev1.Secret) *source {
	owners := map[types.UID]bool{}
	for _, ref := range secret.OwnerReferences {
		owners[ref.UID] = true
	}
	rank := func(s *source) int {
		switch owns := owners[s.GetUID()]; {
		case owns && s.item != nil:
			return 0
		case owns && s.found.Path() == secret.Annotations[onepassword.AnnotationItemPath]:
			return 1
		case owns:
			return 2
		case s.found.ID != "":
			return 3
		}
		return 4
	}
	return slices.MinFunc(sources, func(a, b *source) int { return cmp.Compare(rank(a), rank(b)) })
}

// sortMetadata splits a OnePasswordItem's labels and annotations into those for its Secret, and those that stay behind.
func sortMetadata(rules *ownership.Catalogue, item *onepassword.OnePasswordItem, copyAnnotations bool) (copied, left metav1.ObjectMeta, err error) {
	copied.Labels, copied.Annotations = maps.Clone(item.Labels), maps.Clone(item.Annotations)
	if len(item.Labels)+len(item.Annotations) == 0 {
		return copied, left, nil
	}
	metadata, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&item.ObjectMeta)
	if err != nil {
		return copied, left, err
	}
	inspection := rules.Inspect(map[string]any{"apiVersion": onepassword.GroupVersion.String(), "kind": kindItem, "metadata": metadata})
	leave := func(keys map[string]string, judge func(string) ownership.Verdict) map[string]string {
		behind := map[string]string{}
		for key, value := range keys {
			if !judge(key).Travels() {
				behind[key] = value
				delete(keys, key)
			}
		}
		return behind
	}
	left.Labels, left.Annotations = leave(copied.Labels, inspection.Label), leave(copied.Annotations, inspection.Annotation)
	maps.DeleteFunc(copied.Annotations, func(key, _ string) bool {
		reserved := slices.Contains(markKeys, key) || key == onepassword.AnnotationPendingRollouts
		return reserved || (!copyAnnotations && key != onepassword.AnnotationAutoRestart)
	})
	return copied, left, nil
}
