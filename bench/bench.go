package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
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
	jobTimeout       = 15 * time.Minute
)

// bench is one job's servers. Its methods panic with a failure, which run turns into an error.
type bench struct {
	ctx      context.Context
	binaries string
	size     int

	dir   string
	fleet *fleet.Fleet
	hub   client.Client
	stops []func() error
	// earlierWrites are those of a job's set-up.
	earlierWrites int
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
	defer func() {
		cause := recover()
		cancel()
		for _, stop := range slices.Backward(b.stops) {
			err = errors.Join(err, stop())
		}
		if failed, ok := cause.(failure); ok {
			err = errors.Join(failed.error, err)
		} else if cause != nil {
			panic(cause)
		}
	}()
	b.dir = get(os.MkdirTemp("", "graft-bench-"))
	b.stops = append(b.stops, func() error { return os.RemoveAll(b.dir) })
	b.fleet = get(fleet.Start(b.ctx, fleet.Options{Dir: b.dir}))
	b.stops = append(b.stops, b.fleet.Stop)
	must(b.fleet.Hub.InstallCRDs(b.ctx, crds.All()))
	b.hub = get(client.New(b.fleet.Hub.Config, client.Options{Scheme: scheme.Get()}))
	b.namespace(organization)
	job(b)
	return nil
}

func (b *bench) report(what, format string, args ...any) {
	fmt.Printf("  %-34s %s\n", what, fmt.Sprintf(format, args...))
}

func (b *bench) namespace(name string) {
	must(b.hub.Create(b.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

func (b *bench) apply(format string, args ...any) {
	must(b.fleet.Hub.Apply(b.ctx, fmt.Appendf(nil, format, args...)))
}

// each calls do for each of n objects, 16 at a time, and returns the time that took.
func (b *bench) each(n int, do func(int) error) time.Duration {
	var group errgroup.Group
	group.SetLimit(floorConcurrency)
	started := time.Now()
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	must(group.Wait())
	return time.Since(started)
}

// expect starts to watch a kind in a namespace. The returned function waits until n objects have each been done.
func (b *bench) expect(kind client.Object, namespace string, n int, done func(client.Object) bool) (wait func()) {
	ctx, cancel := context.WithCancel(b.ctx)
	watched := get(cache.New(b.fleet.Hub.Config, cache.Options{Scheme: scheme.Get(), DefaultNamespaces: map[string]cache.Config{namespace: {}}}))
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
		must(b.ctx.Err())
	}
}

func (b *bench) startOperator(controllers string) *sandbox.Process {
	cmd := exec.Command(filepath.Join(b.binaries, "graft-operator"), "run", "--controllers", controllers, "--kubeconfig", b.fleet.Hub.KubeconfigPath,
		"--dns-domain", "example.com", "--metrics-bind-address", "0", "--health-probe-bind-address", "0")
	operator := get(sandbox.StartProcess(cmd, filepath.Join(b.dir, "operator.log")))
	b.stops = append(b.stops, func() error { _ = operator.Kill(); return nil })
	return operator
}

// timeGraft reports the best of three runs of a graft command.
func (b *bench) timeGraft(args ...string) {
	best := jobTimeout
	for range 3 {
		cmd := exec.CommandContext(b.ctx, filepath.Join(b.binaries, "graft"), append(args, "--kubeconfig", b.fleet.Hub.KubeconfigPath)...)
		started := time.Now()
		if out, err := cmd.CombinedOutput(); err != nil {
			must(fmt.Errorf("%s: %w: %s", cmd, err, out))
		}
		best = min(best, time.Since(started))
	}
	b.report("graft "+strings.Join(args, " "), "%.2f s", best.Seconds())
}

// requests counts the operator's requests to a server, and the writes among them.
func requests(server *sandbox.ControlPlane) (all, writes int) {
	for _, request := range get(server.Requests()) {
		if strings.HasPrefix(request.UserAgent, "graft-operator") {
			if all++; request.IsWrite() {
				writes++
			}
		}
	}
	return all, writes
}

// settledWrites returns the operator's writes to the hub, once they have stopped.
func (b *bench) settledWrites() int {
	for before := -1; ; time.Sleep(3 * time.Second) {
		must(b.ctx.Err())
		_, writes := requests(b.fleet.Hub.ControlPlane)
		if writes == before {
			return writes
		}
		before = writes
	}
}

// finish reports the operator's hub writes and memory, and the writes of a restart. It returns the new operator.
func (b *bench) finish(operator *sandbox.Process, controllers string) *sandbox.Process {
	writes := b.settledWrites()
	b.report("hub writes an object", "%.2f", float64(writes-b.earlierWrites)/float64(b.size))
	// Only Linux has this file.
	if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", operator.PID())); err == nil {
		b.report("peak memory", "%d MiB", get(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1])))>>10)
	}
	must(operator.Stop(time.Minute))
	operator = b.startOperator(controllers)
	time.Sleep(3*time.Second + time.Duration(b.size)*10*time.Millisecond)
	b.report("hub writes of a restart", "%d", b.settledWrites()-writes)
	return operator
}

// addUnrelatedSecrets fills another namespace with 5,000 Secrets of 10 kB, which an operator must not hold.
func (b *bench) addUnrelatedSecrets() {
	b.namespace("unrelated")
	data := map[string][]byte{"blob": make([]byte, 10_000)}
	b.each(5000, func(i int) error {
		return b.hub.Create(b.ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "unrelated", Name: fmt.Sprint("s", i)}, Data: data})
	})
}
