package apply_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
	"github.com/graft-fleet/graft/pkg/apply"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// fixture is a namespace on a real API server, with an applier whose requests can be counted.
type fixture struct {
	*testing.T
	cp        *sandbox.ControlPlane
	namespace string
	client    client.Client
	applier   *apply.Applier
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t, cp: sandboxtest.Shared(t)}
	f.namespace = sandboxtest.Namespace(t, f.cp)
	config := rest.CopyConfig(f.cp.Config)
	config.UserAgent = f.namespace
	var err error
	f.client, err = client.New(config, client.Options{})
	f.must(err)
	f.applier = apply.New(f.client, "mine", apply.WithOverride("pass --take-over"))
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(want, got any) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Fatalf("(-want +got):\n%s", diff)
	}
}

// object parses YAML, and names the object "x" in the fixture's namespace.
func (f *fixture) object(text string) *unstructured.Unstructured {
	f.Helper()
	obj := &unstructured.Unstructured{}
	f.must(yaml.Unmarshal([]byte(text), obj))
	obj.SetName("x")
	obj.SetNamespace(f.namespace)
	return obj
}

func (f *fixture) configMap(rest string) *unstructured.Unstructured {
	return f.object("apiVersion: v1\nkind: ConfigMap\n" + rest)
}

func (f *fixture) secret(rest string) *unstructured.Unstructured {
	return f.object("apiVersion: v1\nkind: Secret\n" + rest)
}

// deployment takes further fields of its spec and of its one container, in YAML's flow style.
func (f *fixture) deployment(spec, container string) *unstructured.Unstructured {
	return f.object(`{apiVersion: apps/v1, kind: Deployment, spec: {selector: {matchLabels: {app: x}},
template: {metadata: {labels: {app: x}}, spec: {containers: [{name: app, image: app, ` + container + `}]}}, ` + spec + `}}`)
}

// live reads the object that want names. It is empty if there is none.
func (f *fixture) live(want *unstructured.Unstructured) *unstructured.Unstructured {
	f.Helper()
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(want.GroupVersionKind())
	f.must(client.IgnoreNotFound(f.client.Get(f.Context(), client.ObjectKeyFromObject(want), live)))
	return live
}

func (f *fixture) try(want *unstructured.Unstructured) (apply.Change, error) {
	return f.applier.Apply(f.Context(), f.live(want), apply.Intent{Object: want})
}

func (f *fixture) apply(want *unstructured.Unstructured) apply.Change {
	f.Helper()
	change, err := f.try(want)
	f.must(err)
	return change
}

func (f *fixture) applyAs(manager string, want *unstructured.Unstructured) {
	f.Helper()
	f.must(f.client.Apply(f.Context(), client.ApplyConfigurationFromUnstructured(want.DeepCopy()), client.FieldOwner(manager), client.ForceOwnership))
}

func (f *fixture) createAs(manager string, obj *unstructured.Unstructured) {
	f.Helper()
	f.must(f.client.Create(f.Context(), obj.DeepCopy(), client.FieldOwner(manager)))
}

func (f *fixture) patchAs(manager string, obj *unstructured.Unstructured, mergePatch string) {
	f.Helper()
	f.must(f.client.Patch(f.Context(), obj.DeepCopy(), client.RawPatch("application/merge-patch+json", []byte(mergePatch)), client.FieldOwner(manager)))
}

func (f *fixture) value(obj *unstructured.Unstructured, path ...string) any {
	f.Helper()
	v, _ := apply.Field(path...).Lookup(f.live(obj).Object)
	return v
}

func (f *fixture) writes() int {
	f.Helper()
	requests, err := f.cp.Requests()
	f.must(err)
	count := 0
	for _, request := range requests {
		if request.IsWrite() && request.UserAgent == f.namespace {
			count++
		}
	}
	return count
}

// settled checks that an intent costs no write.
func (f *fixture) settled(intent apply.Intent) {
	f.Helper()
	before := f.writes()
	change, err := f.applier.Apply(f.Context(), f.live(intent.Object.(*unstructured.Unstructured)), intent)
	f.must(err)
	if after := f.writes(); change.Action != apply.Unchanged || after != before {
		planned, _ := f.applier.Plan(f.live(intent.Object.(*unstructured.Unstructured)), intent)
		f.Fatalf("%s, with %d writes: %v", change, after-before, planned.Fields)
	}
}

func lines(change apply.Change) []string {
	var out []string
	for _, field := range change.Fields {
		out = append(out, field.String())
	}
	return out
}

type data = map[string]any
