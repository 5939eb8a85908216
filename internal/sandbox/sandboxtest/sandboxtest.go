// Package sandboxtest shares real control planes between the tests of one process.
//
//	func TestMain(m *testing.M) { sandboxtest.Main(m) }
package sandboxtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/graft-fleet/graft/internal/sandbox"
)

const eventuallyTimeout = 90 * time.Second

// state is what the tests of this process share.
var state struct {
	dir    string   // Set by Main before any test runs.
	values sync.Map // From key to a function that returns the one result for that key.

	mu    sync.Mutex
	stops []func() error
}

// Main runs the tests, stops everything that they started through this package, and exits.
func Main(m *testing.M) {
	if os.Getenv("GRAFT_TEST_LOG") == "" {
		log.SetLogger(logr.Discard())
	}
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandboxtest:", err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	if state.dir, err = os.MkdirTemp("", "graft-test-"); err != nil {
		return 0, err
	}
	code = m.Run()
	state.mu.Lock()
	defer state.mu.Unlock()
	for _, stop := range slices.Backward(state.stops) {
		err = errors.Join(err, stop())
	}
	return code, errors.Join(err, os.RemoveAll(state.dir))
}

// once returns the value for key, which the first caller makes. Main stops it if it can be stopped.
// The context is not the test's, since the value outlives that test.
func once[T any](t testing.TB, key string, create func(context.Context) (T, error)) T {
	t.Helper()
	if state.dir == "" {
		t.Fatal("this package needs: func TestMain(m *testing.M) { sandboxtest.Main(m) }")
	}
	get, _ := state.values.LoadOrStore(key, sync.OnceValues(func() (T, error) {
		value, err := create(context.Background())
		if stopper, ok := any(value).(interface{ Stop() error }); ok && err == nil {
			state.mu.Lock()
			defer state.mu.Unlock()
			state.stops = append(state.stops, stopper.Stop)
		}
		return value, err
	}))
	value, err := get.(func() (T, error))()
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func sharedEtcd(t testing.TB) *sandbox.Etcd {
	t.Helper()
	return once(t, "etcd", func(ctx context.Context) (*sandbox.Etcd, error) { return sandbox.StartEtcd(ctx, state.dir) })
}

// Shared returns the process's default control plane, which has no controller manager.
func Shared(t testing.TB) *sandbox.ControlPlane {
	t.Helper()
	return Named(t, "shared", sandbox.Options{})
}

// Named returns the process's control plane of that name. The first caller's options count.
func Named(t testing.TB, name string, opts sandbox.Options) *sandbox.ControlPlane {
	t.Helper()
	requireControllerManager(t, opts)
	opts.Name = name
	if opts.Dir == "" {
		opts.Dir = filepath.Join(state.dir, "named")
	}
	if opts.Etcd == nil {
		opts.Etcd = sharedEtcd(t)
	}
	return once(t, "control plane "+name, func(ctx context.Context) (*sandbox.ControlPlane, error) {
		return sandbox.Start(ctx, opts)
	})
}

// Namespace creates a namespace with a new, short name. It stays until the process ends.
func Namespace(t testing.TB, cp *sandbox.ControlPlane) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	namespace, err := cp.Client.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return namespace.Name
}

// Eventually fails the test with check's last error unless it succeeds within 90 seconds.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(eventuallyTimeout)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still failing after %s: %v", eventuallyTimeout, err)
		}
		time.Sleep(pause)
	}
}
