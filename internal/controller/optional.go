package controller

import (
	"context"
	"sync"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

const optionalKindInterval = 10 * time.Second

// Optional is a kind whose CRD may be absent, or be installed while the operator runs.
type Optional struct {
	rt   *Runtime
	kind client.Object

	mu      sync.Mutex // Guards the two below.
	served  bool
	checked time.Time
}

// Optional returns the optional kind of obj.
func (rt *Runtime) Optional(obj client.Object) *Optional { return &Optional{rt: rt, kind: obj} }

// Served reports whether the kind exists, and so can be read. An error means that this is not known.
func (o *Optional) Served() (bool, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.served || time.Since(o.checked) < optionalKindInterval {
		return o.served, nil
	}
	_, err := o.rt.Client.IsObjectNamespaced(o.kind)
	if err != nil && !apimeta.IsNoMatchError(err) {
		return false, err
	}
	o.served, o.checked = err == nil, time.Now()
	return o.served, nil
}

// Source watches the kind from the moment at which it exists.
func (o *Optional) Source(h handler.EventHandler) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		go func() {
			err := wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) {
				served, _ := o.Served() // A failed look is repeated.
				return served, nil
			})
			if err != nil {
				return
			}
			if err := source.Kind(o.rt.Manager.GetCache(), o.kind, h).Start(ctx, queue); err != nil {
				log.FromContext(ctx).Error(err, "watch an optional kind")
			}
		}()
		return nil
	})
}
