// Package cluster turns a cluster Secret into a Cluster, keeps the hub's access to it alive,
// and derives the ClusterKubeconfig with which people sign in.
//
// Three controllers share that work, so that a silent cluster never holds up what happens in the hub alone:
// the registrar, the supervisor and the publisher.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/pkg/apply"
)

// FieldManager is the manager of all that this package writes.
const FieldManager = "graft-cluster"

// Defaults of Options.
const (
	DefaultRenewBefore   = 20 * time.Hour
	DefaultDeletionGrace = 30 * time.Second
)

// Options configure the controllers.
type Options struct {
	Pool *remote.Pool
	// RenewBefore is how long before its expiry a token is replaced.
	RenewBefore time.Duration
	// DeletionGrace is how long a deleted Cluster may be unreachable before its releases are left behind.
	DeletionGrace time.Duration
}

// hub is the three controllers' view of the hub.
type hub struct {
	*controller.Runtime
	applier *apply.Applier
	// secrets holds the cluster Secrets, by type.
	secrets map[corev1.SecretType]cache.Cache
}

// Setup adds the controllers to a runtime.
func Setup(ctx context.Context, rt *controller.Runtime, options Options) error {
	options.RenewBefore = cmp.Or(options.RenewBefore, DefaultRenewBefore)
	options.DeletionGrace = cmp.Or(options.DeletionGrace, DefaultDeletionGrace)
	h := &hub{Runtime: rt, applier: apply.New(rt.Client, FieldManager), secrets: map[corev1.SecretType]cache.Cache{}}
	for _, secretType := range []corev1.SecretType{greenhouse.SecretTypeKubeconfig, greenhouse.SecretTypeOIDC} {
		var err error
		if h.secrets[secretType], err = rt.Secrets.SelectType(ctx, string(secretType)); err != nil {
			return err
		}
	}
	return errors.Join(setupRegistrar(h), setupSupervisor(h, options), setupPublisher(ctx, h))
}

// secretSource reports the cluster Secrets of one type under their own names, which are their Clusters' too.
func (h *hub) secretSource(secretType corev1.SecretType) source.Source {
	return source.Kind[client.Object](h.secrets[secretType], &corev1.Secret{}, &handler.EnqueueRequestForObject{})
}

// read returns a Cluster and its Secret. Each is empty if it does not exist.
func (h *hub) read(ctx context.Context, key client.ObjectKey) (*greenhouse.Cluster, *corev1.Secret, error) {
	cluster, secret := &greenhouse.Cluster{}, &corev1.Secret{}
	if err := client.IgnoreNotFound(h.Client.Get(ctx, key, cluster)); err != nil {
		return nil, nil, fmt.Errorf("read the Cluster: %w", err)
	}
	if err := client.IgnoreNotFound(h.Client.Get(ctx, key, secret)); err != nil {
		return nil, nil, fmt.Errorf("read the cluster Secret: %w", err)
	}
	if !IsClusterSecret(secret) {
		secret = &corev1.Secret{}
	}
	return cluster, secret, nil
}
