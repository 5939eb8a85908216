package apply_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/pkg/apply"
)

func init() {
	// The command line may still choose another seed, or more checks.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "25")
	_ = flag.Set("rapid.nofailfile", "true")
}

// some joins any of the fields, each in one of its forms, which "|" separates.
func some(t *rapid.T, fields ...string) string {
	var chosen []string
	for _, field := range fields {
		if form := rapid.SampledFrom(strings.Split("|"+field, "|")).Draw(t, "field"); form != "" {
			chosen = append(chosen, form)
		}
	}
	return strings.Join(chosen, ", ")
}

func someKeys(t *rapid.T) string {
	return "{" + some(t, "a: '1'|a: ''", "b.c-d: 'null'|b.c-d: 'true'", "'0': x") + "}"
}

// shapes has for each kind what another person made, and a generator of intents. No intent sets one of their fields.
var shapes = map[string]struct {
	theirs string
	intent func(*rapid.T) string
}{
	"v1 ConfigMap": {"data: {theirs: x}", func(t *rapid.T) string {
		return some(t, "data: "+someKeys(t), "binaryData: {z: /w==}|binaryData: {}")
	}},
	"v1 Secret": {"stringData: {theirs: x}", func(t *rapid.T) string {
		return some(t, "stringData: "+someKeys(t), "data: {z: /w==}|data: null")
	}},
	"v1 Service": {"spec: {clusterIP: None, ipFamilyPolicy: SingleStack, ports: [{name: theirs, port: 1}]}", func(t *rapid.T) string {
		return "spec: {" + some(t, "selector: "+someKeys(t), "publishNotReadyAddresses: true|publishNotReadyAddresses: false",
			"ports: ["+some(t, "{name: a, port: 53}|{name: a, port: 53, targetPort: dns}", "{name: b, port: 53, protocol: UDP}")+"]") + "}"
	}},
	"apps/v1 Deployment": {"spec: {selector: {matchLabels: {app: x}}, template: {metadata: {labels: {app: x}}, spec: {containers: [{name: app, image: app, env: [{name: THEIRS}]}]}}}",
		func(t *rapid.T) string {
			container := func() string {
				return some(t, "env: ["+some(t, "{name: A, value: '1'}|{name: A, value: ''}", "{name: B, value: größe}")+"]|env: null", "args: [a, a]|args: []|args: null",
					"resources: {limits: {"+some(t, "cpu: 1000m|cpu: 2|cpu: '0.5'", "memory: 1024Mi")+"}}", "ports: [{containerPort: 80}]", "stdin: false|stdin: true")
			}
			containers := some(t, "{name: app, "+container()+"}", "{name: side, image: side, "+container()+"}")
			return "spec: {" + some(t, "minReadySeconds: 0|minReadySeconds: 5", "template: {metadata: {annotations: "+someKeys(t)+"}, spec: {containers: ["+containers+"]}}") + "}"
		}},
}

// content leaves out what the server keeps about an object.
func content(obj *unstructured.Unstructured) map[string]any {
	for _, field := range []string{"resourceVersion", "generation", "managedFields"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", field)
	}
	return obj.Object
}

func TestAfterApplyThePlanIsEmptyAndAReleaseUndoesExactlyThat(t *testing.T) {
	f, count := newFixture(t), 0
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom(slices.Sorted(maps.Keys(shapes))).Draw(t, "kind")
		count++
		object := func(metadata, rest string) *unstructured.Unstructured {
			apiVersion, name, _ := strings.Cut(kind, " ")
			obj := f.object(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s}, %s}", apiVersion, name, metadata, rest))
			obj.SetName(fmt.Sprint("x", count))
			return obj
		}
		must := func(err error) {
			if t.Helper(); err != nil {
				t.Fatal(err)
			}
		}
		theirs := object("labels: {theirs: x}", shapes[kind].theirs)
		if rapid.Bool().Draw(t, "they apply") {
			f.applyAs("someone", theirs)
		} else {
			must(f.client.Create(f.Context(), theirs.DeepCopy(), client.FieldOwner("someone")))
		}
		before := content(f.live(theirs))
		for range rapid.IntRange(1, 3).Draw(t, "intents") {
			want := object(some(t, "labels: null|labels: "+someKeys(t), "annotations: "+someKeys(t), "finalizers: [a.example/a]|finalizers: []"), shapes[kind].intent(t))
			_, err := f.try(want)
			must(err)
			change, err := f.applier.Plan(f.live(want), apply.Intent{Object: want})
			if must(err); change.Action != apply.Unchanged {
				t.Fatalf("after applying %v, the plan has %v", want.Object, lines(change))
			}
		}
		_, err := f.applier.Release(f.Context(), f.live(theirs))
		must(err)
		if again, err := f.applier.Release(f.Context(), f.live(theirs)); err != nil || again.Action != apply.Unchanged {
			t.Fatalf("a second release: %v, %v", lines(again), err)
		}
		if diff := cmp.Diff(before, content(f.live(theirs))); diff != "" {
			t.Fatalf("(-before +after):\n%s", diff)
		}
	})
}

func TestEveryCharacterIsStoredAsItWasSent(t *testing.T) {
	f := newFixture(t)
	var text strings.Builder
	for r := range rune(0x10100) {
		text.WriteRune(r)
	}
	want := f.object("{apiVersion: v1, kind: ConfigMap, metadata: {name: text}}")
	for _, value := range []string{"wait\u0085more", text.String()} {
		want.Object["data"] = map[string]any{"text": value}
		_, err := f.try(want)
		expect.NoError(t, err)
		if stored, _, _ := unstructured.NestedString(f.live(want).Object, "data", "text"); stored != value {
			t.Errorf("sent %d bytes, and %d others were stored: %.40q", len(value), len(stored), stored)
		}
	}
}
