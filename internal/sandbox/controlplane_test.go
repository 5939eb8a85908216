package sandbox_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func TestRequestsAreCompleteAndNameTheUser(t *testing.T) {
	cp := sandboxtest.Shared(t)
	namespace := sandboxtest.Namespace(t, cp)
	config, _, err := cp.User("reader", "team")
	expect.NoError(t, err)
	stranger := rest.AnonymousClientConfig(config)
	stranger.BearerToken = "expired"
	before, err := cp.Requests()
	expect.NoError(t, err)

	var want []string
	for i := range 30 {
		caller := []*rest.Config{cp.Config, config, stranger}[i%3]
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("c", i)}}
		_, _ = kubernetes.NewForConfigOrDie(caller).CoreV1().ConfigMaps(namespace).Create(t.Context(), object, metav1.CreateOptions{})
		want = append(want, []string{"admin " + object.Name + " 201", "reader  403", "  401"}[i%3])

		requests, err := cp.Requests()
		expect.NoError(t, err)
		var got []string
		for _, r := range requests[len(before):] {
			if r.IsWrite() && r.Resource == "configmaps" && r.Namespace == namespace {
				got = append(got, fmt.Sprintf("%s %s %d", r.User, r.Name, r.Code))
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("writes (-want +got):\n%s", diff)
		}
	}
	if slices.ContainsFunc(before, func(r sandbox.Request) bool { return r.User == "system:apiserver" }) {
		t.Error("the server's own requests are listed")
	}
}

func TestInstalledCRDsAreServedAndStrict(t *testing.T) {
	cp := sandboxtest.Shared(t)
	expect.NoError(t, cp.InstallCRDs(t.Context(), []byte(`---
# An empty document.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}
  - {name: v2, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
`)))
	const widget = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\n"
	expect.NoError(t, cp.Apply(t.Context(), []byte(widget+"size: 1")))
	if err := cp.Apply(t.Context(), []byte(widget+"colour: red")); err == nil || !strings.Contains(err.Error(), "colour") {
		t.Errorf("an unknown field gave %v", err)
	}
}

func TestControllerManagerWorksOnItsOwnServerOnly(t *testing.T) {
	cp := sandboxtest.Named(t, "managed", sandbox.Options{WorkloadControllers: true})
	namespace := sandboxtest.Namespace(t, cp)
	if _, err := sandboxtest.Shared(t).Client.CoreV1().Namespaces().Get(t.Context(), namespace, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("another server on the same etcd answered %v for the namespace", err)
	}
	expect.NoError(t, cp.Apply(t.Context(), []byte(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: `+namespace+`}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}
`)))
	pods := func(want int) func() error {
		return func() error {
			list, err := cp.Client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{})
			if err == nil && len(list.Items) != want {
				err = fmt.Errorf("%d Pods, want %d", len(list.Items), want)
			}
			return err
		}
	}
	sandboxtest.Eventually(t, pods(1))
	expect.NoError(t, cp.Client.AppsV1().Deployments(namespace).Delete(t.Context(), "web", metav1.DeleteOptions{}))
	sandboxtest.Eventually(t, pods(0))
}

func TestAFailedStartQuotesTheServer(t *testing.T) {
	_, err := sandbox.Start(t.Context(), sandbox.Options{APIServerFlags: []string{"--no-such-flag"}})
	if err == nil || !strings.Contains(err.Error(), "unknown flag: --no-such-flag") {
		t.Errorf("got %v", err)
	}
}

func TestWrongAssetsFolderIsNamed(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", t.TempDir())
	if _, err := sandbox.Start(t.Context(), sandbox.Options{}); err == nil || !strings.Contains(err.Error(), "KUBEBUILDER_ASSETS has no etcd") {
		t.Errorf("got %v", err)
	}
}

func TestAQuietResourceListsAtTheLatestVersion(t *testing.T) {
	cp := sandboxtest.Shared(t)
	quiet := cp.Client.CoreV1().PodTemplates(sandboxtest.Namespace(t, cp))
	latest, err := quiet.List(t.Context(), metav1.ListOptions{})
	expect.NoError(t, err)
	_, err = quiet.List(t.Context(), metav1.ListOptions{ResourceVersion: latest.ResourceVersion})
	expect.NoError(t, err)
}
