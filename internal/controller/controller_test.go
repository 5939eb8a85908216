package controller_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/controller/controllertest"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
	"github.com/graft-fleet/graft/pkg/apply"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func start(t *testing.T) (rt *controller.Runtime, namespace string) {
	t.Parallel()
	cp := sandboxtest.Shared(t)
	namespace = sandboxtest.Namespace(t, cp)
	controllertest.Start(t, cp.Config, controller.Options{Namespaces: []string{namespace}}, func(ctx context.Context, started *controller.Runtime) error {
		rt = started
		_, err := rt.Secrets.SelectType(ctx, "example.com/selected")
		return err
	})
	<-rt.Manager.Elected()
	return rt, namespace
}

func TestAReadSeesTheWriteBeforeIt(t *testing.T) {
	rt, namespace := start(t)
	applier := apply.New(rt.Client, "test")
	for _, secretType := range []corev1.SecretType{"example.com/selected", "Opaque"} {
		key, previous := client.ObjectKey{Namespace: namespace, Name: fmt.Sprint("s", len(secretType))}, ""
		for i := range 50 {
			var live corev1.Secret
			expect.NoError(t, client.IgnoreNotFound(rt.Client.Get(t.Context(), key, &live)))
			if got := string(live.Data["n"]); got != previous {
				t.Fatalf("read %q after writing %q", got, previous)
			}
			previous = fmt.Sprint(i)
			_, err := applier.Apply(t.Context(), &live, apply.Intent{Object: corev1ac.Secret(key.Name, namespace).WithType(secretType).WithStringData(map[string]string{"n": previous})})
			expect.NoError(t, err)
		}
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAReadSeesAWriteWhoseReplyWasLost(t *testing.T) {
	t.Parallel()
	cp := sandboxtest.Shared(t)
	namespace, config := sandboxtest.Namespace(t, cp), rest.CopyConfig(cp.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(r *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(r)
			if err == nil && r.Method == http.MethodPost {
				return nil, errors.Join(errors.New("lost"), response.Body.Close())
			}
			return response, err
		})
	})
	// Its caches never start, so only the server can answer.
	options := controller.Options{}
	options.Manager.Metrics.BindAddress = "0"
	rt, err := controller.NewRuntime(config, options)
	expect.NoError(t, err)
	account := &corev1.ServiceAccount{}
	account.Namespace, account.Name = namespace, "a"
	if rt.Client.Create(t.Context(), account) == nil {
		t.Fatal("the reply arrived")
	}
	expect.NoError(t, rt.Client.Get(t.Context(), client.ObjectKeyFromObject(account), account))
}

func TestAReadSeesTheRemovalOfTheLastFinalizer(t *testing.T) {
	rt, namespace := start(t)
	applier := apply.New(rt.Client, "test")
	for i := range 30 {
		secret := &corev1.Secret{Type: "example.com/selected"}
		secret.Namespace, secret.Name, secret.Finalizers = namespace, fmt.Sprint("s", i), []string{"example.com/hold"}
		key := client.ObjectKeyFromObject(secret)
		expect.NoError(t, rt.Client.Create(t.Context(), secret))
		expect.NoError(t, rt.Client.Delete(t.Context(), secret))
		for secret.DeletionTimestamp == nil {
			expect.NoError(t, rt.Client.Get(t.Context(), key, secret))
		}
		expect.NoError(t, applier.RemoveFinalizer(t.Context(), secret, "example.com/hold"))
		if err := rt.Client.Get(t.Context(), key, secret); !apierrors.IsNotFound(err) {
			t.Fatalf("got %v and the finalizers %v, want not found", err, secret.Finalizers)
		}
	}
}

func TestASecretOutsideTheSelectionsIsReadOnceForEachVersion(t *testing.T) {
	rt, namespace := start(t)
	cp := sandboxtest.Shared(t)
	secrets, key := cp.Client.CoreV1().Secrets(namespace), client.ObjectKey{Namespace: namespace, Name: "named"}
	for _, value := range []string{"one", "two"} {
		for _, name := range []string{"named", "unrelated"} {
			_, err := secrets.Apply(t.Context(), corev1ac.Secret(name, namespace).WithStringData(map[string]string{"k": value}), metav1.ApplyOptions{FieldManager: "person"})
			expect.NoError(t, err)
		}
		for range 5 {
			sandboxtest.Eventually(t, func() error {
				var got corev1.Secret
				if err := rt.Client.Get(t.Context(), key, &got); err != nil || string(got.Data["k"]) != value {
					return fmt.Errorf("got %q: %w", got.Data["k"], err)
				}
				return nil
			})
		}
	}
	requests, err := cp.Requests()
	expect.NoError(t, err)
	gets := map[string]int{}
	for _, request := range requests {
		if request.UserAgent == controllertest.UserAgent(t) && request.Verb == "get" && request.Resource == "secrets" {
			gets[request.Name]++
		}
	}
	// An eviction may arrive just after the read of the same version, and then costs one more.
	if len(gets) != 1 || gets["named"] > 3 {
		t.Errorf("reads by name: %v", gets)
	}
	if rt.Client.List(t.Context(), &corev1.SecretList{}) == nil {
		t.Error("all Secrets could be listed")
	}
}

func TestBoundedLimitsTheRequestsUnderWay(t *testing.T) {
	var running, over atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if running.Add(1) > 3 {
			over.Add(1)
		}
		time.Sleep(5 * time.Millisecond)
		running.Add(-1)
		fmt.Fprint(w, "{}")
	}))
	defer server.Close()
	api := kubernetes.NewForConfigOrDie(controller.Bounded(&rest.Config{Host: server.URL}, 3))
	var group sync.WaitGroup
	for range 30 {
		group.Go(func() {
			if _, err := api.Discovery().ServerVersion(); err != nil {
				t.Error(err)
			}
		})
	}
	if group.Wait(); over.Load() > 0 {
		t.Errorf("%d requests were over the limit", over.Load())
	}
}
