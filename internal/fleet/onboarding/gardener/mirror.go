package gardener

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/fleet/remote"
)

const (
	// watchLength is short because a server checks a credential only when a watch starts.
	watchLength = time.Minute
	firstRetry  = 200 * time.Millisecond
	lastRetry   = 10 * time.Second
)

// mirror is the store of a client-go reflector. Unlike an informer, it knows whether it is current.
type mirror[T client.Object] struct {
	kind    T
	request func() *rest.Request
	// beforeList runs before each full read.
	beforeList func(context.Context) error
	// trim returns what to keep of an object, or false.
	trim          func(T) (T, bool)
	changed       func(name string)
	healthChanged func()

	mu    sync.RWMutex // Guards the three below.
	items map[string]T
	lists int
	err   error
}

func (m *mirror[T]) get(name string) T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.items[name]
}

func (m *mirror[T]) all() []T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Values(m.items))
}

func (m *mirror[T]) health() (lists int, err error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.lists, m.err
}

func (m *mirror[T]) report(err error) {
	m.mu.Lock()
	changed := err != nil || m.err != nil
	m.err = err
	m.mu.Unlock()
	if changed {
		m.healthChanged()
	}
}

// run keeps the mirror current until ctx ends.
func (m *mirror[T]) run(ctx context.Context) {
	source := &cache.ListWatch{ListWithContextFunc: m.list, WatchFuncWithContext: m.watch}
	for pause := firstRetry; ctx.Err() == nil; pause = min(2*pause, lastRetry) {
		started := time.Now()
		reflector := cache.NewReflector(cache.ToListWatcherWithWatchListSemantics(source, m), m.kind, m, 0)
		if err := reflector.ListAndWatchWithContext(ctx); err != nil && ctx.Err() == nil {
			if cause := errors.Unwrap(err); cause != nil {
				err = cause // The wrapper only names a Go type.
			}
			m.report(err)
		}
		if time.Since(started) > watchLength {
			pause = firstRetry
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(pause, 0.2)):
		}
	}
}

// load fills the mirror once.
func (m *mirror[T]) load(ctx context.Context) error {
	var items []any
	err := pager.New(m.list).EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		items = append(items, item)
		return nil
	})
	if err != nil {
		return err
	}
	return m.Replace(items, "")
}

func (m *mirror[T]) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.Continue == "" && m.beforeList != nil {
		if err := m.beforeList(ctx); err != nil {
			return nil, err
		}
	}
	// A lagging replica's answer could put back a CA that has been rotated out.
	options.ResourceVersion = ""
	return m.request().VersionedParams(&options, metav1.ParameterCodec).Timeout(requestTimeout).Do(ctx).Get()
}

func (m *mirror[T]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch, options.TimeoutSeconds = true, new(int64(watchLength.Seconds()))
	// The server ends the watch, unless the connection has gone silent.
	ctx, cancel := context.WithCancel(ctx)
	time.AfterFunc(watchLength+requestTimeout, cancel)
	stream, err := m.request().VersionedParams(&options, metav1.ParameterCodec).MaxRetries(1).Watch(ctx)
	if _, open := stream.(*watch.StreamWatcher); err == nil && !open {
		err = errors.New("the connection was closed, or timed out") // client-go gives an empty watch, and no error.
	}
	m.report(err)
	if err != nil {
		// The reflector would retry some causes by itself, up to a minute apart.
		return nil, errors.New(remote.Describe(err))
	}
	return stream, nil
}

// IsWatchListSemanticsUnSupported turns streaming lists off, which not every Gardener serves.
func (m *mirror[T]) IsWatchListSemanticsUnSupported() bool { return true }

func (m *mirror[T]) Add(obj any) error { return m.Update(obj) }

func (m *mirror[T]) Update(obj any) error {
	item, keep := m.trim(obj.(T))
	if !keep {
		return m.Delete(obj)
	}
	m.mu.Lock()
	m.items[item.GetName()] = item
	m.mu.Unlock()
	m.changed(item.GetName())
	return nil
}

func (m *mirror[T]) Delete(obj any) error {
	name := obj.(T).GetName()
	m.mu.Lock()
	_, had := m.items[name]
	delete(m.items, name)
	m.mu.Unlock()
	if had {
		m.changed(name)
	}
	return nil
}

func (m *mirror[T]) Replace(objects []any, _ string) error {
	items := make(map[string]T, len(objects))
	for _, obj := range objects {
		if item, keep := m.trim(obj.(T)); keep {
			items[item.GetName()] = item
		}
	}
	m.mu.Lock()
	m.items = items
	m.lists++
	m.mu.Unlock()
	m.healthChanged()
	return nil
}

func (m *mirror[T]) Resync() error { return nil }
