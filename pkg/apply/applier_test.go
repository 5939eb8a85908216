package apply_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/pkg/apply"
)

func TestTheSameIntentMakesNoRequest(t *testing.T) {
	for name, object := range map[string]func(*fixture) *unstructured.Unstructured{
		"plain data":  func(f *fixture) *unstructured.Unstructured { return f.configMap("data: {a: '1'}") },
		"only a name": func(f *fixture) *unstructured.Unstructured { return f.configMap("") },
		"empty maps and lists": func(f *fixture) *unstructured.Unstructured {
			return f.deployment("", "env: [], args: null, resources: {}")
		},
		"stringData": func(f *fixture) *unstructured.Unstructured { return f.secret("stringData: {a: b, empty: ''}") },
		"non-canonical quantities": func(f *fixture) *unstructured.Unstructured {
			return f.deployment("", "resources: {limits: {cpu: 1000m, memory: 1024Mi}, requests: {cpu: 1}}")
		},
		"zero values that the server omits": func(f *fixture) *unstructured.Unstructured { return f.deployment("paused: false", "stdin: false") },
		"a defaulted list key": func(f *fixture) *unstructured.Unstructured {
			return f.deployment("", "ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]")
		},
		"finalizers and owners": func(f *fixture) *unstructured.Unstructured {
			return f.configMap("metadata: {finalizers: [a.example/b], ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: u}]}")
		},
		"a status in the manifest": func(f *fixture) *unstructured.Unstructured {
			return f.object("{apiVersion: v1, kind: ResourceQuota, spec: {hard: {pods: 3}}, status: {used: {pods: 1}}}")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			want := object(f)
			f.equal(apply.Created, f.apply(want).Action)
			f.patchAs("someone", want, `{"metadata":{"labels":{"other":"x"},"finalizers":["z.example/z","a.example/b"]}}`)
			f.settled(apply.Intent{Object: want})
		})
	}
}

func TestDefaultsInsideAnAtomicListCauseNoChange(t *testing.T) {
	f := newFixture(t)
	want := f.object("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}]}}")
	f.apply(want)
	version := f.live(want).GetResourceVersion()
	f.equal(apply.Unchanged, f.apply(want).Action)
	f.equal(version, f.live(want).GetResourceVersion())
	f.settled(apply.Intent{Object: want, Repeated: true})

	f.patchAs("someone", want, `{"spec":{"ingress":[{}]}}`)
	change, err := f.applier.Apply(t.Context(), f.live(want), apply.Intent{Object: want, Repeated: true, Force: true})
	f.must(err)
	f.equal([]string{`~ .spec.ingress: [{}] -> [{"ports":[{"port":80}]}] (set by someone)`}, lines(change))
}

func TestAFieldDroppedInsideAnAtomicValueIsWritten(t *testing.T) {
	f := newFixture(t)
	policy := func(selector string) *unstructured.Unstructured {
		return f.object("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: " + selector + "}}")
	}
	f.apply(policy("{matchLabels: {a: b, c: d}}"))
	f.apply(policy("{matchLabels: {a: b}}"))
	f.equal(data{"matchLabels": data{"a": "b"}}, f.value(policy("{}"), "spec", "podSelector"))
	f.apply(policy("{}"))
	f.equal(data{}, f.value(policy("{}"), "spec", "podSelector"))
}

func TestAnEqualValueIsClaimedAndStaysUntilItsLastOwnerDropsIt(t *testing.T) {
	f := newFixture(t)
	want := f.configMap("data: {a: '1'}")
	f.applyAs("other", want)
	change := f.apply(want)
	f.equal([]string{"  .data.a: claim"}, lines(change))
	f.equal(false, change.ChangesValues())
	f.equal([]string{"mine", "other"}, apply.Owners(f.live(want), apply.Field("data", "a")))

	f.equal([]string{"  .data.a: disown"}, lines(f.apply(f.configMap(""))))
	f.equal("1", f.value(want, "data", "a"))
	f.applyAs("other", f.configMap(""))
	f.equal(nil, f.value(want, "data", "a"))
}

func TestAKeyWrittenByUpdateIsNeverDropped(t *testing.T) {
	f := newFixture(t)
	want := f.configMap("data: {a: '1'}")
	f.createAs("other", want)
	f.apply(want)
	f.apply(f.configMap(""))
	f.equal("1", f.value(want, "data", "a"))
}

func TestOneNameUsedForUpdateAndApplyConflictsUntilAdopted(t *testing.T) {
	f := newFixture(t)
	f.createAs("mine", f.configMap("data: {a: '1'}"))
	want := f.configMap("data: {a: '2'}")
	if _, err := f.try(want); !errors.As(err, new(*apply.ConflictError)) {
		t.Fatalf("got %v, want a conflict", err)
	}
	_, err := f.applier.Apply(t.Context(), f.live(want), apply.Intent{Object: want, Adopt: []apply.Adoption{{Managers: []string{"mine"}}}})
	f.must(err)
	f.equal("2", f.value(want, "data", "a"))
}

func TestAnEditedKeyConflictsAndStaysWhenDropped(t *testing.T) {
	f := newFixture(t)
	want := f.configMap("data: {a: '1'}")
	f.apply(want)
	f.patchAs("kubectl-edit", want, `{"data":{"a":"edited"}}`)

	_, err := f.try(want)
	conflict, ok := errors.AsType[*apply.ConflictError](err)
	if !ok {
		t.Fatalf("got %v, want a conflict", err)
	}
	f.equal([]apply.Conflict{{Field: ".data.a", Manager: "kubectl-edit", ByUpdate: true}}, conflict.Conflicts)
	f.equal("ConfigMap/"+f.namespace+`/x: .data.a is owned by "kubectl-edit"; stop setting it, or pass --take-over to own it`, err.Error())

	f.apply(f.configMap(""))
	f.equal("edited", f.value(want, "data", "a"))
	_, err = f.applier.Apply(t.Context(), f.live(want), apply.Intent{Object: want, Force: true})
	f.must(err)
	f.equal("1", f.value(want, "data", "a"))
}

func TestADeletedKeyIsRestored(t *testing.T) {
	f := newFixture(t)
	want := f.configMap("data: {a: '1', b: '2'}")
	f.apply(want)
	f.patchAs("kubectl-edit", want, `{"data":{"a":null}}`)
	f.equal([]string{`+ .data.a: "1"`}, lines(f.apply(want)))
}

func TestAValueEqualInMeaningIsNoConflict(t *testing.T) {
	for name, object := range map[string]func(*fixture) *unstructured.Unstructured{
		"a quantity": func(f *fixture) *unstructured.Unstructured {
			return f.deployment("", "resources: {limits: {cpu: 1000m}}")
		},
		"an atomic list without its defaults": func(f *fixture) *unstructured.Unstructured {
			return f.object("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {ingress: [{ports: [{port: 80}]}]}}")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			want := object(f)
			f.applyAs("other", want)
			before := f.value(want, "spec")
			f.equal(false, f.apply(want).ChangesValues())
			f.equal([]string{"mine", "other"}, apply.Owners(f.live(want), apply.Field("spec")))
			f.equal(before, f.value(want, "spec"))
		})
	}
}

func TestDroppedReplicasReturnToTheDefault(t *testing.T) {
	f := newFixture(t)
	f.apply(f.deployment("replicas: 3", ""))
	want := f.deployment("", "")
	f.equal([]string{"- .spec.replicas: 3"}, lines(f.apply(want)))
	f.equal(int64(1), f.value(want, "spec", "replicas"))
}

func TestListItemsChangeByKey(t *testing.T) {
	f := newFixture(t)
	const env = `.spec.template.spec.containers[name="app"].env`
	f.apply(f.deployment("", "env: [{name: A, value: a}, {name: B, value: b}]"))
	f.equal([]string{"  " + env + ": reorder"}, lines(f.apply(f.deployment("", "env: [{name: B, value: b}, {name: A, value: a}]"))))
	want := f.deployment("", "env: [{name: B, value: c}, {name: D}]")
	f.equal([]string{
		"~ " + env + `[name="B"].value: "b" -> "c"`,
		"+ " + env + `[name="D"]: {"name":"D"}`,
		"- " + env + `[name="A"]: {"name":"A","value":"a"}`,
	}, lines(f.apply(want)))
	f.settled(apply.Intent{Object: want})
}

func TestStringDataIsOwnedLikeData(t *testing.T) {
	f := newFixture(t)
	f.apply(f.secret("stringData: {a: one, b: two}"))
	want := f.secret("stringData: {a: one}")
	f.apply(want)
	f.equal(data{"a": "b25l"}, f.value(want, "data"))

	f.applyAs("other", f.secret("data: {c: b25l}"))
	if _, err := f.try(f.secret("stringData: {c: mine}")); !errors.As(err, new(*apply.ConflictError)) {
		t.Fatalf("got %v, want a conflict", err)
	}
}

func TestASecretsValuesAreMasked(t *testing.T) {
	f := newFixture(t)
	record := `metadata: {annotations: {copy: '{"stringData":{"a":"hunter2"}}', team: a}}` + "\n"
	changes := []apply.Change{
		f.apply(f.secret(record + "stringData: {a: hunter2, b: hunter2}")),
		f.apply(f.secret("stringData: {a: hunter3}")),
		f.apply(f.secret("")),
		f.apply(f.configMap("metadata: {labels: {owner: helm}}\ndata: {release: hunter4}")),
	}
	asJSON, err := json.Marshal(changes)
	f.must(err)
	text := string(asJSON) + fmt.Sprint(changes, lines(changes[0]), lines(changes[1]), lines(changes[2]))
	if strings.Contains(text, "hunter") || strings.Contains(text, "aHVudGVy") || !strings.Contains(text, `~ .data.a: "(sensitive)" -> "(sensitive)"`) {
		t.Fatal(text)
	}
}

func TestADeletedObjectIsNotRecreatedFromAStaleRead(t *testing.T) {
	f := newFixture(t)
	want := f.configMap("data: {a: '1'}")
	f.apply(want)
	stale := f.live(want)
	f.must(f.client.Delete(t.Context(), f.live(want)))
	if _, err := f.applier.Apply(t.Context(), stale, apply.Intent{Object: f.configMap("data: {a: '2'}")}); err == nil {
		t.Fatal("the apply passed")
	}
	f.equal(false, apply.Exists(f.live(want)))
}

func TestAWriteMeantToCreateFailsOnATakenName(t *testing.T) {
	f := newFixture(t)
	f.createAs("stranger", f.configMap("data: {theirs: '1'}"))
	want := f.configMap("data: {a: '1'}")
	_, applyErr := f.applier.Apply(t.Context(), &corev1.ConfigMap{}, apply.Intent{Object: want, Force: true})
	_, createErr := f.applier.Create(t.Context(), want.DeepCopy())
	for _, err := range []error{applyErr, createErr} {
		if !errors.As(err, new(*apply.ExistsError)) {
			t.Fatalf("got %v, want an ExistsError", err)
		}
	}
	f.equal(data{"theirs": "1"}, f.value(want, "data"))
}

func TestDuplicateListKeysFailApplyButCanBeCreated(t *testing.T) {
	f := newFixture(t)
	want := f.deployment("", "env: [{name: A, value: a}, {name: A, value: b}]")
	if _, err := f.try(want); err == nil || !strings.Contains(err.Error(), `duplicate entries for key [name="A"]`) {
		t.Fatalf("got %v", err)
	}
	_, err := f.applier.Create(t.Context(), want)
	f.must(err)
}

func TestADryRunStoresNothingAndPassesInAMissingNamespace(t *testing.T) {
	f := newFixture(t)
	dry := apply.New(f.client, "mine", apply.WithDryRun())
	for _, namespace := range []string{f.namespace, "absent"} {
		want := f.configMap("data: {a: '1'}")
		want.SetNamespace(namespace)
		change, err := dry.Apply(t.Context(), f.live(want), apply.Intent{Object: want})
		f.must(err)
		f.equal(apply.Created, change.Action)
		f.equal(false, apply.Exists(f.live(want)))
	}
	want := f.configMap("")
	want.SetNamespace("absent")
	if _, err := f.try(want); !apierrors.IsNotFound(err) {
		t.Fatalf("got %v, want not found", err)
	}
}

func TestReleaseRemovesOnlyWhatWasApplied(t *testing.T) {
	f := newFixture(t)
	f.createAs("person", f.configMap("data: {theirs: '1'}"))
	want := f.configMap("metadata: {labels: {l: v}}\ndata: {a: '1'}")
	f.apply(want)
	f.equal(`[.data.a]`, fmt.Sprint(apply.Applied(f.live(want), "mine", apply.Field("data"))))
	_, err := f.applier.Release(t.Context(), f.live(want))
	f.must(err)
	f.equal(data{"theirs": "1"}, f.value(want, "data"))
	f.equal(nil, f.value(want, "metadata", "labels"))
	f.equal(false, apply.Manages(f.live(want), "mine"))
}

func TestATypedObjectHoldsTheServersAnswer(t *testing.T) {
	f := newFixture(t)
	want := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "x"}, Data: map[string][]byte{"a": {0xff}, "b": {1}}}
	var live corev1.Secret
	for _, action := range []apply.Action{apply.Created, apply.Configured, apply.Unchanged} {
		change, err := f.applier.Apply(t.Context(), &live, apply.Intent{Object: want})
		f.must(err)
		f.equal(action, change.Action)
		f.equal(want.Data, live.Data)
		delete(want.Data, "b")
	}
	f.equal(2, f.writes())
}

func TestAFightIsBrakedAndNamesTheOtherWriter(t *testing.T) {
	f := newFixture(t)
	want := f.configMap("data: {a: '1'}")
	for range 20 {
		_, err := f.applier.Apply(t.Context(), f.live(want), apply.Intent{Object: want, Force: true})
		if errors.As(err, new(*apply.FightError)) {
			f.equal("ConfigMap/"+f.namespace+`/x: "rival" keeps changing .data.a back, so writes are slowed; stop one of the two`, err.Error())
			f.apply(f.configMap("data: {b: 'a new intent is not held back'}"))
			return
		}
		f.must(err)
		f.patchAs("rival", want, `{"data":{"a":"2"}}`)
	}
	t.Fatal("no write was held back")
}

func TestEditsAndCreationsAreBrakedToo(t *testing.T) {
	f := newFixture(t)
	want := f.configMap("data: {a: '1'}")
	heldBack := func(write func() error) string {
		for range 20 {
			if err := write(); err != nil {
				return err.Error()
			}
		}
		return "nothing"
	}
	f.equal("ConfigMap/"+f.namespace+"/x: another writer keeps changing it back, so writes are slowed; stop one of the two", heldBack(func() error {
		_, err := f.applier.Create(t.Context(), want.DeepCopy())
		if err == nil {
			f.must(f.client.Delete(t.Context(), want))
		}
		return err
	}))
	f.apply(want)
	edit := func() error {
		f.patchAs("rival", want, `{"data":{"b":"2"}}`)
		live := f.live(want)
		_, err := f.applier.Edit(t.Context(), live, func() { live.Object["data"].(map[string]any)["b"] = "1" })
		return err
	}
	f.equal("ConfigMap/"+f.namespace+`/x: "rival" keeps changing .data.b back, so writes are slowed; stop one of the two`, heldBack(edit))
	round := 0
	f.equal("nothing", heldBack(func() error {
		round++
		f.apply(f.configMap("data: {a: " + strings.Repeat("x", round) + "}"))
		return edit()
	}))
}

func TestDeleteSparesASuccessor(t *testing.T) {
	f := newFixture(t)
	want := f.configMap("")
	f.apply(want)
	first := f.live(want)
	f.patchAs("person", want, `{"data":{"a":"1"}}`)
	if _, err := f.applier.DeleteIfUnchanged(t.Context(), first); !apierrors.IsConflict(err) {
		t.Fatalf("got %v, want a conflict", err)
	}
	for _, action := range []apply.Action{apply.Deleted, apply.Unchanged} {
		change, err := f.applier.Delete(t.Context(), first)
		f.must(err)
		f.equal(action, change.Action)
		f.apply(want)
	}
	f.equal(true, apply.Exists(f.live(want)))
}

func TestEditsPatchOnlyWhatChanged(t *testing.T) {
	f := newFixture(t)
	want := f.object("{apiVersion: v1, kind: ResourceQuota, metadata: {finalizers: [a.example/a, b.example/b]}}")
	f.createAs("other", want)
	var live corev1.ResourceQuota
	f.must(f.client.Get(t.Context(), client.ObjectKeyFromObject(want), &live))
	stale, before := live.DeepCopy(), f.writes()
	for range 2 {
		f.must(f.applier.RemoveFinalizer(t.Context(), &live, "a.example/a"))
		f.must(f.applier.EditStatus(t.Context(), &live, func() { live.Status.Used = corev1.ResourceList{"pods": {}} }))
	}
	f.equal(before+2, f.writes())
	f.equal([]string{"b.example/b"}, f.live(want).GetFinalizers())
	if err := f.applier.RemoveFinalizer(t.Context(), stale, "b.example/b"); !apierrors.IsConflict(err) {
		t.Fatalf("got %v, want a conflict", err)
	}
}

func TestIfUnchangedRefusesAWriteFromAStaleRead(t *testing.T) {
	f := newFixture(t)
	first, second := f.configMap("data: {a: '1'}"), f.configMap("data: {a: '2'}")
	f.apply(first)
	stale := f.live(first)
	f.patchAs("someone", first, `{"metadata":{"labels":{"owner":"other"}}}`)

	intent := apply.Intent{Object: second, IfUnchanged: true}
	planned, err := apply.Plan(runtime.NewScheme(), f.applier.Manager(), stale, intent)
	f.must(err)
	f.equal(apply.Configured, planned.Action)
	_, err = f.applier.Apply(f.Context(), stale, intent)
	f.equal(true, apierrors.IsConflict(err))
	f.equal("1", f.value(first, "data", "a"))

	_, err = f.applier.Apply(f.Context(), f.live(first), intent)
	f.must(err)
	f.equal("2", f.value(first, "data", "a"))
}

func TestUpdatedAndAppliedTellAManagersTwoEntriesApart(t *testing.T) {
	f := newFixture(t)
	f.createAs("writer", f.configMap("data: {created: '1'}"))
	applied := f.configMap("data: {applied: '2'}")
	f.applyAs("writer", applied)
	live, data := f.live(applied), apply.Field("data")
	f.equal("[.data.created] [.data.applied]", fmt.Sprint(apply.Updated(live, "writer", data), apply.Applied(live, "writer", data)))
}
