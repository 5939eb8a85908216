package cluster_test

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/controller/controllertest"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/fleet/cluster"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/netfault"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

type kv = map[string]string

// fixture is an organization in the shared hub, with an operator of its own and a managed cluster.
type fixture struct {
	*testing.T
	fleet     sandboxtest.SharedFleet
	hubServer *sandbox.ControlPlane
	managed   *sandbox.ControlPlane
	hub       client.Client
	org       string
	stop      func()
}

// newFixture uses the managed cluster that most tests share, whose nodes no test changes.
func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return organizationFor(t, sandboxtest.Fleet(t).Server(t, "shared"))
}

func organizationFor(t *testing.T, managed *sandbox.ControlPlane) *fixture {
	f := &fixture{T: t, fleet: sandboxtest.Fleet(t), managed: managed}
	f.hubServer = f.fleet.Hub.ControlPlane
	controllertest.InstallCRDs(t, f.hubServer)
	f.hub, f.org = controllertest.Client(t, f.hubServer.Config), sandboxtest.Namespace(t, f.hubServer)
	f.apply(`
apiVersion: greenhouse.sap/v1alpha1
kind: Organization
metadata: {name: ORG}
spec:
  description: a field that graft does not know
  authentication:
    oidc:
      issuer: https://login.example.com
      clientIDReference: {name: oidc, key: id}
      clientSecretReference: {name: oidc, key: secret}
---
{apiVersion: v1, kind: Secret, metadata: {name: oidc, namespace: ORG}, stringData: {id: "org-id\n", secret: org-secret}}
---
{apiVersion: v1, kind: Secret, metadata: {name: other, namespace: ORG}, stringData: {id: other-id, secret: other-secret}}`)
	f.start()
	return f
}

func (f *fixture) start() { f.startOn(f.hubServer.Config) }

func (f *fixture) startOn(config *rest.Config) {
	f.stop = controllertest.Start(f.T, config, controller.Options{Namespaces: []string{f.org}}, func(ctx context.Context, rt *controller.Runtime) error {
		pool := remote.NewPool(remote.Policy{}, remote.DefaultTurns)
		pool.UserAgent = controllertest.UserAgent(f.T)
		f.must(rt.Manager.Add(pool))
		return cluster.Setup(ctx, rt, cluster.Options{Pool: pool, DeletionGrace: time.Second})
	})
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(want, got any) {
	f.Helper()
	f.must(expect.Same(want, got))
}

func (f *fixture) apply(manifests string) {
	f.Helper()
	f.must(f.hubServer.Apply(f.Context(), []byte(strings.ReplaceAll(manifests, "ORG", f.org))))
}

func (f *fixture) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.org, Name: name}
}

func (f *fixture) kubeconfigSecret(name string, config *rest.Config) *corev1.Secret {
	kubeconfig, err := sandbox.Kubeconfig(name, config)
	f.must(err)
	return &corev1.Secret{ObjectMeta: f.named(name), Type: greenhouse.SecretTypeKubeconfig, Data: map[string][]byte{"kubeconfig": kubeconfig}}
}

// oidcSecret also grants the hub's identity for that name in the managed cluster.
func (f *fixture) oidcSecret(name string) *corev1.Secret {
	f.must(f.managed.Apply(f.Context(), fmt.Appendf(nil, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s-%[2]s},
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: "greenhouse:system:serviceaccount:%[1]s:%[2]s"}]}`, f.org, name)))
	secret := &corev1.Secret{ObjectMeta: f.named(name), Type: greenhouse.SecretTypeOIDC,
		Data: map[string][]byte{"ca.crt": base64.StdEncoding.AppendEncode(nil, f.managed.CA.PEM)}}
	secret.Annotations = kv{greenhouse.AnnotationAPIServerURL: f.managed.Config.Host}
	return secret
}

func (f *fixture) create(obj client.Object) {
	f.Helper()
	f.must(f.hub.Create(f.Context(), obj))
}

// register creates a cluster Secret and waits until its Cluster and kubeconfig are ready.
func (f *fixture) register(secret *corev1.Secret) *greenhouse.Cluster {
	f.Helper()
	f.create(secret)
	c := f.awaitCondition(secret.Name, meta.True(meta.Ready, "", ""))
	f.awaitKubeconfig(secret.Name, func(k *greenhouse.ClusterKubeconfig) error {
		return matches(&k.Status.StatusConditions, meta.True(meta.Ready, "Complete", ""))
	})
	return c
}

func (f *fixture) proxy() *netfault.Proxy {
	proxy, err := netfault.Start(f.managed.Config.Host)
	f.must(err)
	f.Cleanup(func() { _ = proxy.Stop() })
	return proxy
}

func (f *fixture) patch(obj client.Object, name, mergePatch string) {
	f.Helper()
	obj.SetNamespace(f.org)
	obj.SetName(name)
	f.must(f.hub.Patch(f.Context(), obj, client.RawPatch(types.MergePatchType, []byte(mergePatch)), client.FieldOwner("kubectl-patch")))
}

func (f *fixture) setKey(name, key string, value []byte) {
	f.Helper()
	f.patch(&corev1.Secret{}, name, fmt.Sprintf(`{"data":{%q:%q}}`, key, base64.StdEncoding.EncodeToString(value)))
}

func await[T any, P interface {
	*T
	client.Object
}](f *fixture, name string, check func(P) error) (obj P) {
	f.Helper()
	sandboxtest.Eventually(f.T, func() error {
		obj = new(T)
		if err := f.hub.Get(f.Context(), client.ObjectKey{Namespace: f.org, Name: name}, obj); err != nil || check == nil {
			return err
		}
		return check(obj)
	})
	return obj
}

func (f *fixture) awaitCluster(name string, check func(*greenhouse.Cluster) error) *greenhouse.Cluster {
	f.Helper()
	return await(f, name, check)
}

func (f *fixture) awaitKubeconfig(name string, check func(*greenhouse.ClusterKubeconfig) error) *greenhouse.ClusterKubeconfig {
	f.Helper()
	return await(f, name, check)
}

func (f *fixture) awaitCondition(name string, want meta.Condition) *greenhouse.Cluster {
	f.Helper()
	return f.awaitCluster(name, func(c *greenhouse.Cluster) error { return matches(&c.Status.StatusConditions, want) })
}

// matches takes want's reason only if it is set, and its message as a part of the real one.
func matches(conditions *meta.StatusConditions, want meta.Condition) error {
	got := conditions.Get(want.Type)
	if got.Status != want.Status || got.Reason != cmp.Or(want.Reason, got.Reason) || !strings.Contains(got.Message, want.Message) {
		return fmt.Errorf("want %+v among %+v", want, conditions.Conditions)
	}
	return nil
}

// hubKubeconfig returns the derived kubeconfig in a Secret.
func (f *fixture) hubKubeconfig(name string) remote.Current {
	f.Helper()
	current, err := remote.Parse(await[corev1.Secret](f, name, nil).Data[greenhouse.SecretKeyHubKubeconfig])
	f.must(err)
	return current
}

func (f *fixture) awaitGone(name string, kinds ...client.Object) {
	f.Helper()
	for _, kind := range kinds {
		sandboxtest.Eventually(f.T, func() error {
			if err := f.hub.Get(f.Context(), client.ObjectKey{Namespace: f.org, Name: name}, kind); !apierrors.IsNotFound(err) {
				return fmt.Errorf("%T is not gone (%w): %+v", kind, err, kind)
			}
			return nil
		})
	}
}

func (f *fixture) awaitEvent(reason string, parts ...string) {
	f.Helper()
	sandboxtest.Eventually(f.T, func() error {
		var events eventsv1.EventList
		f.must(f.hub.List(f.Context(), &events, client.InNamespace(f.org)))
		var notes string
		for _, event := range events.Items {
			if event.Reason == reason {
				notes += event.Note + "\n"
			}
		}
		for _, part := range parts {
			if !strings.Contains(notes, part) {
				return fmt.Errorf("no %s event has %q in %q", reason, part, notes)
			}
		}
		return nil
	})
}

func (f *fixture) writes() []sandbox.Request {
	return append(controllertest.Writes(f.T, f.hubServer), controllertest.Writes(f.T, f.managed)...)
}

// staysQuiet checks that the operator writes nothing during act, or soon after it.
func (f *fixture) staysQuiet(act func()) {
	f.Helper()
	before := f.writes()
	act()
	time.Sleep(1500 * time.Millisecond)
	if after := f.writes(); len(after) != len(before) {
		f.Fatalf("%d writes became %d: %v", len(before), len(after), after)
	}
}

// restart returns once the new operator has checked the named cluster's rights.
func (f *fixture) restart() {
	f.Helper()
	reviews := func() (n int) {
		requests, err := f.managed.Requests()
		f.must(err)
		for _, request := range requests {
			if request.UserAgent == controllertest.UserAgent(f.T) && request.Resource == "selfsubjectaccessreviews" {
				n++
			}
		}
		return n
	}
	f.stop()
	before := reviews()
	f.start()
	sandboxtest.Eventually(f.T, func() error { return expect.Same(true, reviews() > before) })
}
