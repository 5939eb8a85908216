package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Sparse caches a kind that is too large, or too private, to hold in full.
//
// It holds whole objects only for its selections and for names that were asked for. Of the rest it
// knows the name, labels and version, which is enough to tell when a named object changes.
// Nothing is watched until it is used.
type Sparse struct {
	mgr        manager.Manager
	kind       client.Object
	gvk        schema.GroupVersionKind
	namespaces []string
	names      cache.Cache
	// selections, by type, and the selector of names change until the manager starts, and are read-only afterwards.
	selections map[string]cache.Cache
	unselected struct{ fields.Selector }
	// fetched maps a client.ObjectKey to an object that was read by name.
	fetched  sync.Map
	evicting sync.Once
}

// NewSparse returns a cache for the kind of obj in some namespaces, or in all.
func NewSparse(mgr manager.Manager, obj client.Object, namespaces []string) (*Sparse, error) {
	gvk, err := mgr.GetClient().GroupVersionKindFor(obj)
	if err != nil {
		return nil, err
	}
	s := &Sparse{mgr: mgr, kind: obj, gvk: gvk, namespaces: namespaces, selections: map[string]cache.Cache{}}
	s.unselected.Selector = fields.Everything()
	s.names, err = NewCache(mgr, namespaces, cache.Options{DefaultTransform: keepNameAndLabels, DefaultFieldSelector: &s.unselected})
	return s, err
}

// NewCache adds a further cache to a manager, for some namespaces or for all.
func NewCache(mgr manager.Manager, namespaces []string, options cache.Options) (cache.Cache, error) {
	options.HTTPClient, options.Scheme, options.Mapper = mgr.GetHTTPClient(), mgr.GetScheme(), mgr.GetRESTMapper()
	options.DefaultNamespaces = namespaceConfigs(namespaces)
	c, err := cache.New(mgr.GetConfig(), options)
	if err != nil {
		return nil, fmt.Errorf("build a cache: %w", err)
	}
	return c, mgr.Add(startFirst{c})
}

// startFirst makes the manager start and sync a cache before any controller.
type startFirst struct{ cache.Cache }

func (s startFirst) GetCache() cache.Cache { return s.Cache }

func keepNameAndLabels(in any) (any, error) {
	if obj, ok := in.(*metav1.PartialObjectMetadata); ok {
		obj.Annotations, obj.ManagedFields, obj.OwnerReferences, obj.Finalizers = nil, nil, nil, nil
	}
	return in, nil
}

// SelectType holds the Secrets of one type in full, and returns their cache for lists, indexes and watches.
// It must be called before the manager starts. A type never changes, so each Secret is in one watch only.
func (s *Sparse) SelectType(ctx context.Context, secretType string) (cache.Cache, error) {
	if selection := s.selections[secretType]; selection != nil {
		return selection, nil
	}
	selection, err := NewCache(s.mgr, s.namespaces, cache.Options{DefaultFieldSelector: fields.OneTermEqualSelector("type", secretType)})
	if err != nil {
		return nil, err
	}
	if _, err := selection.GetInformer(ctx, s.kind); err != nil {
		return nil, fmt.Errorf("watch %ss: %w", s.gvk.Kind, err)
	}
	s.selections[secretType] = selection
	var others []fields.Selector
	for selected := range s.selections {
		others = append(others, fields.OneTermNotEqualSelector("type", selected))
	}
	s.unselected.Selector = fields.AndSelectors(others...)
	return selection, nil
}

// Version returns an object's resourceVersion, without a request.
func (s *Sparse) Version(ctx context.Context, key client.ObjectKey) (string, error) {
	obj := s.kind.DeepCopyObject().(client.Object)
	err := s.getSelected(ctx, key, obj)
	if apierrors.IsNotFound(err) {
		obj = s.partial()
		err = s.names.Get(ctx, key, obj)
	}
	return obj.GetResourceVersion(), err
}

func (s *Sparse) getSelected(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	for _, selection := range s.selections {
		if err := selection.Get(ctx, key, obj); !apierrors.IsNotFound(err) {
			return err
		}
	}
	return apierrors.NewNotFound(schema.GroupResource{Resource: s.gvk.Kind}, key.Name)
}

// Get reads one object. Outside the selections that costs one request for each version of it.
func (s *Sparse) Get(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	if err := s.getSelected(ctx, key, obj); !apierrors.IsNotFound(err) {
		return err
	}
	current := s.partial()
	err := s.names.Get(ctx, key, current)
	if err != nil {
		return err
	}
	found, _ := s.fetched.Load(key)
	if held, ok := found.(client.Object); ok && !older(held, current) {
		copyInto(obj, held)
		return nil
	}
	if err := s.mgr.GetAPIReader().Get(ctx, key, obj); err != nil {
		return err
	}
	s.evicting.Do(func() { err = s.evictOnChange(ctx) })
	s.fetched.Store(key, obj.DeepCopyObject())
	return err
}

func (s *Sparse) evictOnChange(ctx context.Context) error {
	evict := func(obj any) {
		if name, err := toolscache.DeletionHandlingObjectToName(obj); err == nil {
			s.fetched.Delete(name.AsNamespacedName())
		}
	}
	informer, err := s.names.GetInformer(context.WithoutCancel(ctx), s.partial())
	if err == nil {
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: evict, UpdateFunc: func(old, _ any) { evict(old) }})
	}
	return err
}

// Source reports each change of any object of the kind. The handler may rely on its name and labels only.
func (s *Sparse) Source(toRequests handler.MapFunc) source.SyncingSource {
	return &sparseSource{sparse: s, handler: handler.EnqueueRequestsFromMapFunc(toRequests)}
}

func (s *Sparse) partial() *metav1.PartialObjectMetadata {
	obj := &metav1.PartialObjectMetadata{}
	obj.SetGroupVersionKind(s.gvk)
	return obj
}

type sparseSource struct {
	sparse  *Sparse
	handler handler.EventHandler
	started []source.SyncingSource
}

func (s *sparseSource) String() string { return "sparse source: " + s.sparse.gvk.Kind }

func (s *sparseSource) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	s.started = append(s.started, source.Kind[client.Object](s.sparse.names, s.sparse.partial(), s.handler))
	for _, selection := range s.sparse.selections {
		s.started = append(s.started, source.Kind(selection, s.sparse.kind, s.handler))
	}
	var errs []error
	for _, each := range s.started {
		errs = append(errs, each.Start(ctx, queue))
	}
	return errors.Join(errs...)
}

func (s *sparseSource) WaitForSync(ctx context.Context) error {
	var errs []error
	for _, each := range s.started {
		errs = append(errs, each.WaitForSync(ctx))
	}
	return errors.Join(errs...)
}
