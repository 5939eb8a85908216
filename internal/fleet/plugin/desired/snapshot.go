package desired

import (
	"context"
	"errors"
	"reflect"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
)

// snapshot is a hub as a preview sees it: what a namespace has many of is listed once, and any other object is read once.
type snapshot struct {
	client.Reader
	namespace    string
	plugins      map[string]*greenhouse.Plugin
	clusters     map[string]*greenhouse.Cluster
	helmReleases map[string]*unstructured.Unstructured
	// read maps a snapshotKey to the function that returns that object.
	read sync.Map
}

type snapshotKey struct {
	reflect.Type
	client.ObjectKey
}

func newSnapshot(ctx context.Context, hub client.Reader, namespace string) (*snapshot, error) {
	var plugins greenhouse.PluginList
	var clusters greenhouse.ClusterList
	var helmReleases unstructured.UnstructuredList
	helmReleases.SetGroupVersionKind(NewHelmRelease().GroupVersionKind().GroupVersion().WithKind("HelmReleaseList"))
	within := client.InNamespace(namespace)
	err := hub.List(ctx, &helmReleases, within)
	if apimeta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		err = nil
	}
	if err = errors.Join(err, hub.List(ctx, &plugins, within), hub.List(ctx, &clusters, within)); err != nil {
		return nil, err
	}
	s := &snapshot{Reader: hub, namespace: namespace, plugins: byName(plugins.Items), clusters: byName(clusters.Items), helmReleases: byName(helmReleases.Items)}
	return s, nil
}

// listed is a pointer to an object of a list.
type listed[T any] interface {
	*T
	client.Object
	DeepCopy() *T
}

func byName[T any, P listed[T]](items []T) map[string]*T {
	all := map[string]*T{}
	for i := range items {
		all[P(&items[i]).GetName()] = P(&items[i]).DeepCopy()
	}
	return all
}

func getListed[T any, P listed[T]](all map[string]*T, name string, into *T) error {
	if all[name] == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, name)
	}
	*into = *P(all[name]).DeepCopy()
	return nil
}

func (s *snapshot) Get(ctx context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	if key.Namespace == s.namespace {
		switch obj := obj.(type) {
		case *greenhouse.Plugin:
			return getListed(s.plugins, key.Name, obj)
		case *greenhouse.Cluster:
			return getListed(s.clusters, key.Name, obj)
		case *unstructured.Unstructured:
			return getListed(s.helmReleases, key.Name, obj)
		}
	}
	read, _ := s.read.LoadOrStore(snapshotKey{reflect.TypeOf(obj), key}, sync.OnceValues(func() (client.Object, error) {
		fresh, _ := obj.DeepCopyObject().(client.Object)
		return fresh, s.Reader.Get(ctx, key, fresh)
	}))
	found, err := read.(func() (client.Object, error))()
	if err == nil {
		reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(found.DeepCopyObject()).Elem())
	}
	return err
}
