package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/api/crds"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/fleet"
	"github.com/graft-fleet/graft/internal/scheme"
)

const (
	organization = "acme"
	// floorConcurrency is how many requests the raw client, and each peer, has under way.
	floorConcurrency = 16
	jobTimeout       = 30 * time.Minute
)

// bench is one job's servers. Its methods panic with a failure, which run turns into an error.
type bench struct {
	settings
	ctx   context.Context
	abort context.CancelCauseFunc
	size  int
	// bars are the job's comparisons, for the chart.
	bars []bar

	dir   string
	fleet *fleet.Fleet
	hub   client.Client
	// servers are those that an operator may talk to.
	servers []*sandbox.ControlPlane
	stops   []func() error
}

type failure struct{ error }

func must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

func (b *bench) run(job func(*bench)) (err error) {
	var cancel context.CancelFunc
	b.ctx, cancel = context.WithTimeout(b.ctx, jobTimeout)
	b.ctx, b.abort = context.WithCancelCause(b.ctx)
	defer func() {
		cause := recover()
		cancel()
		err = b.stop()
		if failed, ok := cause.(failure); ok {
			err = errors.Join(failed.error, err)
		} else if cause != nil {
			panic(cause)
		}
	}()
	b.freshServers()
	job(b)
	return nil
}

func (b *bench) onStop(stop func() error) { b.stops = append(b.stops, stop) }

func (b *bench) stop() (err error) {
	for _, stop := range slices.Backward(b.stops) {
		err = errors.Join(err, stop())
	}
	b.stops = nil
	return err
}

// freshServers ends all that runs, so that no contender meets what another left behind.
func (b *bench) freshServers() {
	must(b.stop())
	dir := get(os.MkdirTemp("", "graft-bench-"))
	b.onStop(func() error { return os.RemoveAll(dir) })
	b.dir, b.fleet = dir, get(fleet.Start(b.ctx, fleet.Options{Dir: dir}))
	b.onStop(b.fleet.Stop)
	must(b.fleet.Hub.InstallCRDs(b.ctx, crds.All()))
	b.hub = clientOf(b.fleet.Hub.ControlPlane)
	b.servers = []*sandbox.ControlPlane{b.fleet.Hub.ControlPlane, b.fleet.Garden.ControlPlane}
	b.namespace(organization)
}

// managedServer starts the one API server that stands behind all of a job's clusters.
func (b *bench) managedServer(nodes ...string) *sandbox.ControlPlane {
	server := get(b.fleet.Server(b.ctx, "managed", sandbox.Options{}))
	must(server.AddNodes(b.ctx, nodes...))
	b.servers = append(b.servers, server)
	return server
}

func clientOf(server *sandbox.ControlPlane) client.Client {
	return get(client.New(server.Config, client.Options{Scheme: scheme.Get()}))
}

func (b *bench) write(name, format string, args ...any) string {
	path := filepath.Join(b.dir, name)
	must(os.MkdirAll(filepath.Dir(path), 0o700))
	must(os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
	return path
}

func (b *bench) expectCount(what string, found, wanted int) {
	if found != wanted {
		must(fmt.Errorf("found %d %s, want %d", found, what, wanted))
	}
}

func (b *bench) namespace(name string) {
	must(b.hub.Create(b.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

func (b *bench) apply(format string, args ...any) {
	must(b.fleet.Hub.Apply(b.ctx, fmt.Appendf(nil, format, args...)))
}

// each calls do for each of n objects, 16 at a time.
func (b *bench) each(n int, do func(int) error) timing {
	var group errgroup.Group
	group.SetLimit(floorConcurrency)
	stop := stopwatch()
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	must(group.Wait())
	return stop()
}

// expect starts to watch a kind in a namespace of the hub. The returned function waits until n objects have each been done.
func (b *bench) expect(kind client.Object, namespace string, n int, done func(client.Object) bool) (wait func()) {
	return b.expectIn(b.fleet.Hub.ControlPlane, kind, namespace, n, done)
}

func (b *bench) expectIn(server *sandbox.ControlPlane, kind client.Object, namespace string, n int, done func(client.Object) bool) (wait func()) {
	ctx, cancel := context.WithCancel(b.ctx)
	watched := get(cache.New(server.Config, cache.Options{Scheme: scheme.Get(), DefaultNamespaces: map[string]cache.Config{namespace: {}}}))
	seen := map[string]bool{}
	note := func(item any) {
		if obj := item.(client.Object); done(obj) {
			if seen[obj.GetName()] = true; len(seen) == n {
				cancel()
			}
		}
	}
	get(get(watched.GetInformer(ctx, kind)).AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: note, UpdateFunc: func(_, obj any) { note(obj) }}))
	go func() { _ = watched.Start(ctx) }() // It fails only when started twice.
	watched.WaitForCacheSync(ctx)
	return func() {
		<-ctx.Done()
		must(context.Cause(b.ctx))
	}
}

// addUnrelatedSecrets fills another namespace with 5,000 Secrets of 10 kB, which an operator must not hold.
func (b *bench) addUnrelatedSecrets() {
	b.namespace("unrelated")
	data := map[string][]byte{"blob": make([]byte, 10_000)}
	b.each(5000, func(i int) error {
		return b.hub.Create(b.ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "unrelated", Name: fmt.Sprint("s", i)}, Data: data})
	})
}
