package controller

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// writeMemory is far longer than a healthy watch lags.
const writeMemory = time.Minute

// NewClient returns a client that reads from caches, and whose Get sees its own writes.
// Without that, a pass that follows a write at once would decide from the older object and write again.
func NewClient(mgr manager.Manager, cached client.Reader, sparse ...*Sparse) client.Client {
	c := &freshClient{Client: mgr.GetClient(), direct: mgr.GetAPIReader(), cached: cached, sparse: map[reflect.Type]*Sparse{}, written: cache.NewExpiring()}
	for _, s := range sparse {
		c.sparse[reflect.TypeOf(s.kind)] = s
	}
	return c
}

type freshClient struct {
	client.Client
	direct, cached client.Reader
	sparse         map[reflect.Type]*Sparse
	// written maps a writeKey to the server's answer, until the cache has caught up.
	written *cache.Expiring
}

// lostAnswer stands in for the answer to a write that may have been stored.
type lostAnswer struct{ cause error }

type writeKey struct {
	goType reflect.Type
	kind   schema.GroupVersionKind
	client.ObjectKey
}

func (c *freshClient) keyOf(key client.ObjectKey, obj client.Object) writeKey {
	kind, _ := c.GroupVersionKindFor(obj) // An unknown kind fails in the request itself.
	return writeKey{reflect.TypeOf(obj), kind, key}
}

func (c *freshClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, options ...client.GetOption) error {
	id := c.keyOf(key, obj)
	// Looked up first, since a concurrent Get drops it once the cache has caught up.
	found, recent := c.written.Get(id)
	if _, lost := found.(*lostAnswer); lost {
		return c.reread(ctx, id, found, obj)
	}
	var err error
	if s := c.sparse[id.goType]; s != nil {
		err = s.Get(ctx, key, obj)
	} else {
		err = c.cached.Get(ctx, key, obj, options...)
	}
	if !recent {
		return err
	}
	written, _ := found.(client.Object)
	// The write that removes the last finalizer deletes the object, and its answer has the version from before.
	ended := written.GetDeletionTimestamp() != nil && len(written.GetFinalizers()) == 0
	switch {
	case err == nil && !older(obj, written) && (!ended || obj.GetUID() != written.GetUID()):
		if latest, _ := c.written.Get(id); latest == found {
			c.written.Delete(id)
		}
	case err == nil && obj.GetUID() == written.GetUID() && written.GetDeletionTimestamp() == nil:
		copyInto(obj, written)
	case err == nil || apierrors.IsNotFound(err):
		// Only the server can tell an object that is new from one that is gone.
		reflect.ValueOf(obj).Elem().SetZero()
		obj.GetObjectKind().SetGroupVersionKind(id.kind)
		return c.direct.Get(ctx, key, obj)
	}
	return err
}

// reread finds out what came of a write without an answer. A status that was decided from the older object
// could leave that write in place, and no controller wakes for a change of its own status.
func (c *freshClient) reread(ctx context.Context, id writeKey, lost any, obj client.Object) error {
	err := c.direct.Get(ctx, id.ObjectKey, obj)
	if latest, _ := c.written.Get(id); latest == lost && err == nil {
		c.written.Set(id, obj.DeepCopyObject(), writeMemory)
	}
	return err
}

func (c *freshClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	switch list.(type) {
	case *corev1.SecretList, *corev1.ConfigMapList:
		return fmt.Errorf("%T is not cached in full; list a selection of the sparse cache", list)
	}
	return c.cached.List(ctx, list, options...)
}

func (c *freshClient) Create(ctx context.Context, obj client.Object, options ...client.CreateOption) error {
	return c.remember(obj, len((&client.CreateOptions{}).ApplyOptions(options).DryRun) > 0, c.Client.Create(ctx, obj, options...))
}

func (c *freshClient) Patch(ctx context.Context, obj client.Object, patch client.Patch, options ...client.PatchOption) error {
	return c.remember(obj, len((&client.PatchOptions{}).ApplyOptions(options).DryRun) > 0, c.Client.Patch(ctx, obj, patch, options...))
}

func (c *freshClient) Status() client.SubResourceWriter {
	return statusWriter{c.Client.Status(), c}
}

type statusWriter struct {
	client.SubResourceWriter
	client *freshClient
}

func (w statusWriter) Patch(ctx context.Context, obj client.Object, patch client.Patch, options ...client.SubResourcePatchOption) error {
	dryRun := len((&client.SubResourcePatchOptions{}).ApplyOptions(options).DryRun) > 0
	return w.client.remember(obj, dryRun, w.SubResourceWriter.Patch(ctx, obj, patch, options...))
}

func (c *freshClient) remember(obj client.Object, dryRun bool, err error) error {
	id := c.keyOf(client.ObjectKeyFromObject(obj), obj)
	switch refusal, answered := errors.AsType[*apierrors.StatusError](err); {
	case dryRun:
	case err == nil:
		c.written.Set(id, obj.DeepCopyObject(), writeMemory)
	case !answered || refusal.Status().Code >= http.StatusInternalServerError:
		c.written.Set(id, &lostAnswer{err}, writeMemory)
	}
	return err
}

func older(a, b client.Object) bool {
	order, err := resourceversion.CompareResourceVersion(a.GetResourceVersion(), b.GetResourceVersion())
	return err == nil && order < 0
}

func copyInto(target, source client.Object) {
	reflect.ValueOf(target).Elem().Set(reflect.ValueOf(source.DeepCopyObject()).Elem())
}
