package preview

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/graft-fleet/graft/internal/scheme"
)

// overlay reads the hub as it would be: the live objects, under those that the preview has put.
// It remembers what it reads, so the controllers' functions cost no more requests here than from a cache.
type overlay struct {
	live client.Reader

	mu sync.Mutex // Guards objects and listed.
	// objects has nil for one that is known to be absent.
	objects map[schema.GroupVersionKind]map[client.ObjectKey]client.Object
	listed  map[listing]bool
}

type listing struct {
	kind              schema.GroupVersionKind
	namespace, fields string
}

func newOverlay(live client.Reader) *overlay {
	return &overlay{live: live, objects: map[schema.GroupVersionKind]map[client.ObjectKey]client.Object{}, listed: map[listing]bool{}}
}

func kindOf(obj runtime.Object) schema.GroupVersionKind {
	kind, _ := apiutil.GVKForObject(obj, scheme.Get()) // An unknown kind fails in the live read.
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	return kind
}

func (o *overlay) set(kind schema.GroupVersionKind, key client.ObjectKey, obj client.Object, replace bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.objects[kind] == nil {
		o.objects[kind] = map[client.ObjectKey]client.Object{}
	}
	if _, known := o.objects[kind][key]; replace || !known {
		o.objects[kind][key] = obj
	}
}

func (o *overlay) put(obj client.Object) {
	o.set(kindOf(obj), client.ObjectKeyFromObject(obj), obj, true)
}

func (o *overlay) Get(ctx context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	kind := kindOf(obj)
	o.mu.Lock()
	held, known := o.objects[kind][key]
	known = known || o.listed[listing{kind: kind, namespace: key.Namespace}] || o.listed[listing{kind: kind}]
	o.mu.Unlock()
	switch {
	case known && held == nil:
		return apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, key.Name)
	case known && reflect.TypeOf(held) == reflect.TypeOf(obj):
		reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(held.DeepCopyObject()).Elem())
		return nil
	}
	err := o.live.Get(ctx, key, obj)
	if err == nil {
		o.set(kind, key, obj.DeepCopyObject().(client.Object), false)
	} else if apierrors.IsNotFound(err) {
		o.set(kind, key, nil, false)
	}
	return err
}

func (o *overlay) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	wanted := (&client.ListOptions{}).ApplyOptions(options)
	id := listing{kind: kindOf(list), namespace: wanted.Namespace}
	if wanted.FieldSelector != nil {
		id.fields = wanted.FieldSelector.String()
	}
	if err := o.load(ctx, id, list, wanted.FieldSelector); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	var items []runtime.Object
	for _, obj := range o.objects[id.kind] {
		if obj != nil && matches(obj, wanted) {
			items = append(items, obj.DeepCopyObject())
		}
	}
	slices.SortFunc(items, func(x, y runtime.Object) int {
		a, b := x.(client.Object), y.(client.Object)
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return apimeta.SetList(list, items)
}

func (o *overlay) load(ctx context.Context, id listing, list client.ObjectList, byField fields.Selector) error {
	o.mu.Lock()
	listed := o.listed[id] || o.listed[listing{kind: id.kind, fields: id.fields}]
	o.mu.Unlock()
	if listed {
		return nil
	}
	if err := o.live.List(ctx, list, &client.ListOptions{Namespace: id.namespace, FieldSelector: byField}); err != nil {
		return err
	}
	err := apimeta.EachListItemWithAlloc(list, func(item runtime.Object) error {
		o.set(id.kind, client.ObjectKeyFromObject(item.(client.Object)), item.(client.Object), false)
		return nil
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	o.listed[id] = true
	return err
}

func matches(obj client.Object, wanted *client.ListOptions) bool {
	return (wanted.Namespace == "" || obj.GetNamespace() == wanted.Namespace) &&
		(wanted.LabelSelector == nil || wanted.LabelSelector.Matches(labels.Set(obj.GetLabels()))) &&
		(wanted.FieldSelector == nil || wanted.FieldSelector.Matches(selectable(obj)))
}

func selectable(obj client.Object) fields.Set {
	set := fields.Set{"metadata.name": obj.GetName()}
	if secret, ok := obj.(*corev1.Secret); ok {
		set["type"] = string(secret.Type)
	}
	return set
}
