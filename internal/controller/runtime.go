// Package controller holds what all of graft's controllers run on: one manager, its caches and its client.
package controller

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrl "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/scheme"
	"github.com/graft-fleet/graft/internal/wary"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// DefaultConcurrency is how many requests an operator has under way to its own cluster.
const DefaultConcurrency = 16

// Options configure a Runtime. The zero value works, apart from the manager's default ports.
type Options struct {
	// Manager needs a namespace and a RenewDeadline if it has LeaderElection.
	Manager manager.Options
	// Namespaces limits every cache. Empty means all.
	Namespaces  []string
	Shard       string
	Concurrency int
	Rules       *ownership.Catalogue
}

// Runtime is shared by the controllers of one process.
type Runtime struct {
	Manager manager.Manager
	// Client reads from caches. Its Get never returns an object older than this process's last write to it,
	// while its List may lag. It gets Secrets and ConfigMaps through the sparse caches, and cannot list them.
	Client client.Client
	// Direct reads from the API server.
	Direct     client.Reader
	Secrets    *Sparse
	ConfigMaps *Sparse
	Rules      *ownership.Catalogue
	Shard      string
	// Concurrency bounds the requests under way to the operator's own cluster.
	Concurrency int
}

// NewRuntime builds the manager. The caller adds controllers, and then starts Manager.
func NewRuntime(config *rest.Config, options Options) (*Runtime, error) {
	rt := &Runtime{Rules: options.Rules, Shard: options.Shard, Concurrency: cmp.Or(options.Concurrency, DefaultConcurrency)}
	if rt.Rules == nil {
		rt.Rules = ownership.Default()
	}
	config = wary.Config(config)
	options.Manager.Scheme = scheme.New()
	options.Manager.Cache.DefaultNamespaces = namespaceConfigs(options.Namespaces)

	var held *lease
	var err error
	if options.Manager.LeaderElection {
		// The Lease must not queue behind the controllers' requests.
		if held, err = newLease(config, options.Manager); err != nil {
			return nil, fmt.Errorf("prepare the Lease: %w", err)
		}
		options.Manager.LeaderElectionResourceLockInterface = held
	}
	if rt.Manager, err = manager.New(Bounded(config, rt.Concurrency), options.Manager); err != nil {
		return nil, fmt.Errorf("connect to %s: %w", config.Host, err)
	}
	if held != nil {
		if err := rt.Manager.Add(held); err != nil {
			return nil, err
		}
	}
	rt.Direct = rt.Manager.GetAPIReader()
	if rt.Secrets, err = NewSparse(rt.Manager, &corev1.Secret{}, options.Namespaces); err != nil {
		return nil, err
	}
	if rt.ConfigMaps, err = NewSparse(rt.Manager, &corev1.ConfigMap{}, options.Namespaces); err != nil {
		return nil, err
	}
	rt.Client = NewClient(rt.Manager, rt.Manager.GetCache(), rt.Secrets, rt.ConfigMaps)
	return rt, nil
}

// InShard reports whether an object is this operator's. One without --shard has the objects without the label.
func (rt *Runtime) InShard(obj metav1.Object) bool {
	return obj.GetLabels()[meta.LabelShard] == rt.Shard
}

// ControllerOptions returns options with that many workers, whose retries are at most a minute apart.
func ControllerOptions(workers int) ctrl.Options {
	return ctrl.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, time.Minute),
	}
}

func namespaceConfigs(namespaces []string) map[string]cache.Config {
	if len(namespaces) == 0 {
		return nil
	}
	configs := map[string]cache.Config{}
	for _, namespace := range namespaces {
		configs[namespace] = cache.Config{}
	}
	return configs
}
