package secrets

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/controller/controllertest"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/connect"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
	"github.com/graft-fleet/graft/internal/secrets/vault"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

type kv = map[string]string

const (
	autoRestart = onepassword.AnnotationAutoRestart
	dbPath      = "vaults/shop/items/db"
)

// fixture is one test's namespace, stand-in for Connect and operator. The vault Shop has the item db.
type fixture struct {
	*testing.T
	cp        *sandbox.ControlPlane
	config    *rest.Config
	client    client.Client
	namespace string
	connect   *connect.Server
	vault     string
	db        connect.Item
	options   Options
	stop      func()
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	cp := sandboxtest.Shared(t)
	controllertest.InstallCRDs(t, cp)
	return fixtureOn(t, cp)
}

func fixtureOn(t *testing.T, cp *sandbox.ControlPlane) *fixture {
	f := &fixture{T: t, cp: cp, config: cp.Config, client: controllertest.Client(t, cp.Config), namespace: sandboxtest.Namespace(t, cp)}
	var err error
	f.connect, err = connect.Start()
	f.must(err)
	t.Cleanup(func() { _ = f.connect.Stop() })
	f.vault = f.connect.AddVault("Shop")
	f.db = f.put("db", "password", "one")
	f.options = Options{Interval: 100 * time.Millisecond, Namespaces: []string{f.namespace}, CopyAnnotations: true}
	f.options.Backend, err = vault.NewConnect(f.connect.URL, connect.Token)
	f.must(err)
	return f
}

func (f *fixture) start() {
	f.stop = controllertest.Start(f.T, f.config, controller.Options{}, func(ctx context.Context, rt *controller.Runtime) error { return Setup(ctx, rt, f.options) })
}

// synced starts the operator, and waits for the OnePasswordItem db.
func (f *fixture) synced(annotations kv) {
	f.Helper()
	f.create(f.item("db", dbPath, annotations))
	f.start()
	f.awaitReason("db", onepassword.ReasonSynced)
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func same(want, got any) error { return expect.Same(want, got, cmpopts.EquateEmpty()) }

func (f *fixture) equal(want, got any) { f.Helper(); f.must(same(want, got)) }

func (f *fixture) put(title string, fields ...string) connect.Item {
	return f.connect.Put(f.vault, connect.Item{Title: title, Fields: connect.Fields(fields...)})
}

// rotate stores a new version of db.
func (f *fixture) rotate(fields ...string) {
	f.db.Fields = connect.Fields(fields...)
	f.db = f.connect.Put(f.vault, f.db)
}

func (f *fixture) meta(name string, annotations kv) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.namespace, Name: name, Annotations: annotations}
}

func (f *fixture) item(name, path string, annotations kv) *onepassword.OnePasswordItem {
	return &onepassword.OnePasswordItem{ObjectMeta: f.meta(name, annotations), Spec: onepassword.OnePasswordItemSpec{ItemPath: path}}
}

var selector = &metav1.LabelSelector{MatchLabels: kv{"app": "a"}}

func podUsing(secrets ...string) corev1.PodTemplateSpec {
	container := corev1.Container{Name: "a", Image: "a"}
	for _, name := range secrets {
		container.EnvFrom = append(container.EnvFrom, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}})
	}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: kv{"app": "a"}}, Spec: corev1.PodSpec{Containers: []corev1.Container{container}}}
}

func (f *fixture) deployment(name string, annotations kv, secrets ...string) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: f.meta(name, annotations), Spec: appsv1.DeploymentSpec{Selector: selector, Template: podUsing(secrets...)}}
}

func asking(path, name string) kv {
	return kv{onepassword.AnnotationItemPath: path, onepassword.AnnotationItemName: name}
}

func (f *fixture) create(objects ...client.Object) {
	f.Helper()
	f.createAs("kubectl-create", objects...)
}

func (f *fixture) createAs(manager string, objects ...client.Object) {
	f.Helper()
	for _, obj := range objects {
		f.must(f.client.Create(f.Context(), obj, client.FieldOwner(manager)))
	}
}

func (f *fixture) patchAs(manager string, obj client.Object, name, mergePatch string) {
	f.Helper()
	obj.SetNamespace(f.namespace)
	obj.SetName(name)
	f.must(f.client.Patch(f.Context(), obj, client.RawPatch(types.MergePatchType, []byte(mergePatch)), client.FieldOwner(manager)))
}

func (f *fixture) patchItem(name, patch string) {
	f.Helper()
	f.patchAs("kubectl-patch", &onepassword.OnePasswordItem{}, name, patch)
}

func (f *fixture) patchSecret(name, patch string) {
	f.Helper()
	f.patchAs("kubectl-patch", &corev1.Secret{}, name, patch)
}

func await[T any, P interface {
	*T
	client.Object
}](f *fixture, name string, check func(P) error) (obj P) {
	f.Helper()
	sandboxtest.Eventually(f.T, func() error {
		obj = new(T)
		if err := f.client.Get(f.Context(), client.ObjectKey{Namespace: f.namespace, Name: name}, obj); err != nil || check == nil {
			return err
		}
		return check(obj)
	})
	return obj
}

func (f *fixture) secret(name string) *corev1.Secret {
	f.Helper()
	return await[corev1.Secret](f, name, nil)
}

func dataOf(secret *corev1.Secret) kv {
	data := kv{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data
}

// awaitData waits until a Secret has exactly that data, and no rollout is pending.
func (f *fixture) awaitData(name string, want kv) *corev1.Secret {
	f.Helper()
	return await(f, name, func(s *corev1.Secret) error {
		return same([]any{want, ""}, []any{dataOf(s), s.Annotations[onepassword.AnnotationPendingRollouts]})
	})
}

func (f *fixture) awaitReason(name, reason string) *onepassword.OnePasswordItem {
	f.Helper()
	return await(f, name, func(item *onepassword.OnePasswordItem) error {
		ready := item.Status.Ready()
		isTrue := reason == onepassword.ReasonSynced || reason == onepassword.ReasonIgnored
		if ready.Reason != reason || ready.ObservedGeneration != item.Generation || (ready.Status == metav1.ConditionTrue) != isTrue {
			return fmt.Errorf("want %s, got %+v", reason, ready)
		}
		return nil
	})
}

func (f *fixture) awaitGone(obj client.Object) {
	f.Helper()
	sandboxtest.Eventually(f.T, func() error {
		if err := f.client.Get(f.Context(), client.ObjectKeyFromObject(obj), obj); err != nil {
			return client.IgnoreNotFound(err)
		}
		return fmt.Errorf("%s is still there", obj.GetName())
	})
}

// calls counts the requests to Connect whose path ends so.
func (f *fixture) calls(suffix string) (n int) {
	for _, path := range f.connect.Requests() {
		if strings.HasSuffix(path, suffix) {
			n++
		}
	}
	return n
}

func (f *fixture) awaitPolls(n int) {
	f.Helper()
	goal := f.calls("/vaults") + n
	sandboxtest.Eventually(f.T, func() error { return same(true, f.calls("/vaults") >= goal) })
}

// rolls returns how often each workload's template has changed, once things have settled.
func (f *fixture) rolls(workloads ...client.Object) (counts []int64) {
	f.Helper()
	f.awaitPolls(4)
	for _, workload := range workloads {
		f.must(f.client.Get(f.Context(), client.ObjectKeyFromObject(workload), workload))
		counts = append(counts, workload.GetGeneration()-1)
	}
	return counts
}

func (f *fixture) writes() []sandbox.Request { f.Helper(); return controllertest.Writes(f.T, f.cp) }

func (f *fixture) awaitEvent(regarding, reason string) {
	f.Helper()
	sandboxtest.Eventually(f.T, func() error {
		events, err := f.cp.Client.CoreV1().Events(f.namespace).List(f.Context(), metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.name=" + regarding + ",reason=" + reason})
		if err != nil {
			return err
		}
		return same(true, len(events.Items) > 0)
	})
}

// peoplesAnnotations leaves out the marks that every synced Secret has.
func peoplesAnnotations(secret *corev1.Secret) kv {
	annotations := secret.DeepCopy().Annotations
	for _, key := range markKeys {
		delete(annotations, key)
	}
	return annotations
}

func ownerNames(secret *corev1.Secret) (names []string) {
	for _, ref := range secret.OwnerReferences {
		names = append(names, ref.Name)
	}
	return names
}
