// Package controllertest runs controllers inside a test, against a real API server.
package controllertest

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/graft-fleet/graft/api/crds"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/scheme"
)

// klog's logger must be set before any client runs.
func init() {
	logger := logr.Discard()
	if os.Getenv("GRAFT_TEST_LOG") != "" {
		logger = zap.New(zap.UseDevMode(true))
	}
	log.SetLogger(logger)
	klog.SetLogger(logger)
}

// UserAgent marks the requests of the operators that Start runs for a test, in the audit log.
func UserAgent(t testing.TB) string { return fmt.Sprintf("graft-under-test/%s/%p", t.Name(), t) }

// Start runs the controllers that setup adds, until stop is called or the test ends.
// Tests that share an API server keep apart through options.Namespaces. GRAFT_TEST_LOG=1 shows the log.
func Start(t testing.TB, config *rest.Config, options controller.Options, setup func(context.Context, *controller.Runtime) error) (stop func()) {
	t.Helper()
	config = rest.CopyConfig(config)
	config.UserAgent = UserAgent(t)
	options.Manager.Metrics.BindAddress = "0"
	options.Manager.Controller.SkipNameValidation = new(true)
	rt, err := controller.NewRuntime(config, options)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	if err := setup(ctx, rt); err != nil {
		cancel()
		t.Fatal(err)
	}
	done := make(chan error, 1)
	go func() { done <- rt.Manager.Start(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("manager: %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// Client returns a client that reads straight from the API server.
func Client(t testing.TB, config *rest.Config) client.Client {
	t.Helper()
	c, err := client.New(config, client.Options{Scheme: scheme.Get()})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

var installs sync.Map

// InstallCRDs installs all of graft's CRDs, once for each control plane.
func InstallCRDs(t testing.TB, cp *sandbox.ControlPlane) {
	t.Helper()
	install, _ := installs.LoadOrStore(cp, sync.OnceValue(func() error { return cp.InstallCRDs(context.Background(), crds.All()) }))
	if err := install.(func() error)(); err != nil {
		t.Fatal(err)
	}
}

// Writes returns the writes that the test's operators have sent to a control plane.
func Writes(t testing.TB, cp *sandbox.ControlPlane) []sandbox.Request {
	t.Helper()
	requests, err := cp.Requests()
	if err != nil {
		t.Fatal(err)
	}
	var writes []sandbox.Request
	for _, request := range requests {
		if request.IsWrite() && request.UserAgent == UserAgent(t) {
			writes = append(writes, request)
		}
	}
	return writes
}
