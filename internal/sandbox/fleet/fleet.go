// Package fleet runs a hub, a stand-in for Gardener and Shoot API servers, all on one etcd.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
)

// Options describe a fleet.
type Options struct {
	// Dir receives a kubeconfig, and a folder with keys and logs, for each server. It is required.
	Dir string
	// Etcd is a store to share. The default is a private one.
	Etcd *sandbox.Etcd
	// NoAudit turns every server's audit log off. It is for benchmarks.
	NoAudit bool
}

// Fleet is a running hub and garden. Neither has a controller manager until the caller starts one.
type Fleet struct {
	Hub    *Hub
	Garden *garden.Garden

	opts    Options
	ownEtcd *sandbox.Etcd

	mu      sync.Mutex // Guards servers.
	servers map[string]func() (*sandbox.ControlPlane, error)
}

// Start starts the hub and the garden. ctx bounds only the start: the caller must call Stop.
func Start(ctx context.Context, opts Options) (_ *Fleet, err error) {
	if err := os.MkdirAll(opts.Dir, 0o700); err != nil {
		return nil, err
	}
	f := &Fleet{opts: opts, servers: map[string]func() (*sandbox.ControlPlane, error){}}
	if opts.Etcd == nil {
		if f.ownEtcd, err = sandbox.StartEtcd(ctx, opts.Dir); err != nil {
			return nil, err
		}
		f.opts.Etcd = f.ownEtcd
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		f.Hub, err = StartHub(ctx, f.member("hub", sandbox.Options{}))
		return err
	})
	group.Go(func() (err error) {
		f.Garden, err = garden.Start(ctx, f.member("garden", sandbox.Options{}))
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, errors.Join(err, f.Stop())
	}
	return f, nil
}

func (f *Fleet) member(name string, opts sandbox.Options) sandbox.Options {
	opts.Name, opts.Dir, opts.Etcd = name, f.opts.Dir, f.opts.Etcd
	opts.NoAudit = opts.NoAudit || f.opts.NoAudit
	return opts
}

// Server returns the API server of that name, which the first call starts with its options. It has no
// nodes. Unless opts has an AuthenticationConfig, such as garden.NoIssuers, it trusts the hub's tokens.
func (f *Fleet) Server(ctx context.Context, name string, opts sandbox.Options) (*sandbox.ControlPlane, error) {
	if name == f.Hub.Name || name == f.Garden.Name {
		return nil, fmt.Errorf("the name %q is taken", name)
	}
	if opts.AuthenticationConfig == nil {
		opts.AuthenticationConfig = f.Hub.AuthenticationConfig(UsernamePrefix)
	}
	f.mu.Lock()
	start, known := f.servers[name]
	if !known {
		start = sync.OnceValues(func() (*sandbox.ControlPlane, error) {
			server, err := sandbox.Start(ctx, f.member(name, opts))
			if err == nil {
				f.Garden.AddServer(server)
			}
			return server, err
		})
		f.servers[name] = start
	}
	f.mu.Unlock()
	return start()
}

// Stop ends every server. It may be called more than once.
func (f *Fleet) Stop() (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, start := range f.servers {
		if server, startErr := start(); startErr == nil {
			err = errors.Join(err, server.Stop())
		}
	}
	if f.Garden != nil {
		err = errors.Join(err, f.Garden.Stop())
	}
	if f.Hub != nil {
		err = errors.Join(err, f.Hub.Stop())
	}
	if f.ownEtcd != nil {
		err = errors.Join(err, f.ownEtcd.Stop())
	}
	return err
}
