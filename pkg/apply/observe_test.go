package apply_test

import (
	"errors"
	"testing"

	"github.com/graft-fleet/graft/pkg/apply"
)

func drifted(o *apply.Observed) []string {
	var paths []string
	o.Walk(func(part *apply.Observed) bool {
		if part.Drifted {
			paths = append(paths, part.Path.String())
		}
		return !part.Drifted
	})
	return paths
}

func TestObserveTellsDriftFromWhatTheServerMadeOfTheIntent(t *testing.T) {
	f := newFixture(t)
	want := f.deployment("replicas: 2", "resources: {limits: {cpu: 1000m}}, env: [{name: A, value: a}, {name: B, value: b}]")
	f.apply(want)
	_, accepted := apply.Accept(want.Object, f.live(want), nil)
	f.equal(false, apply.Observe(want.Object, f.live(want), accepted).Changed())

	f.patchAs("kubectl-edit", want, `{"spec": {"template": {"spec": {"hostUsers": false, "containers": [
		{"name": "sidecar", "image": "s"},
		{"name": "app", "image": "other", "resources": {"limits": {"cpu": "1"}}, "env": [{"name": "B", "value": "b"}]}]}}}}`)
	f.equal([]string{
		`.spec.template.spec.containers[name="app"].env[name="A"]`,
		`.spec.template.spec.containers[name="app"].image`,
	}, drifted(apply.Observe(want.Object, f.live(want), accepted)))
}

func TestForceUpdatesStopsAtAnotherApplier(t *testing.T) {
	f := newFixture(t)
	first := f.configMap("data: {a: edited}")
	f.createAs("kubectl-create", first)
	want := f.configMap("data: {a: mine}")
	_, err := f.applier.Apply(f.Context(), f.live(want), apply.Intent{Object: want, ForceUpdates: true})
	f.must(err)
	f.equal("mine", f.value(want, "data", "a"))

	f.applyAs("helm", f.configMap("data: {b: helms}"))
	want = f.configMap("data: {a: mine, b: mine}")
	_, err = f.applier.Apply(f.Context(), f.live(want), apply.Intent{Object: want, ForceUpdates: true})
	var conflict *apply.ConflictError
	f.equal(true, errors.As(err, &conflict))
	f.equal("helms", f.value(want, "data", "b"))
}

func TestRevisionDropsAKeyThatAnUpdateTook(t *testing.T) {
	f := newFixture(t)
	previous, next := f.configMap("data: {a: a, b: b}"), f.configMap("data: {a: a}")
	f.apply(previous)
	f.patchAs("kubectl-edit", previous, `{"data": {"b": "edited", "c": "theirs"}}`)
	live := f.live(next)
	_, err := f.applier.Apply(f.Context(), live, apply.Intent{Object: next, Adopt: apply.Revise(previous.Object, next.Object, live).Dropped()})
	f.must(err)
	f.equal(map[string]any{"a": "a", "c": "theirs"}, f.value(next, "data"))
}

func TestRevisionCarriesWhatAnotherCallerAppliedInItsOrder(t *testing.T) {
	f := newFixture(t)
	f.apply(f.deployment("", "env: [{name: Z, value: z}, {name: M, value: m}, {name: A, value: a}, {name: X, value: x}]"))
	previous := f.deployment("", "env: [{name: M, value: m}, {name: X, value: x}]")
	next := f.deployment("", "env: [{name: M, value: new}]")
	apply.Revise(previous.Object, next.Object, f.live(next)).Carry(f.applier.Manager(), func(apply.Path) bool { return true })
	f.equal(f.deployment("", "env: [{name: Z, value: z}, {name: M, value: new}, {name: A, value: a}]"), next)
}

func TestRevisionSparesAFieldAddedInsideAnAtomicValue(t *testing.T) {
	f := newFixture(t)
	role := func(rest string) string {
		return `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, rules: [{apiGroups: [""], resources: [pods], verbs: [get]` + rest + `}]}`
	}
	f.createAs("kubectl-create", f.object(role(", resourceNames: [one]")))
	never := func(*apply.Observed) bool { return false }

	next := f.object(role(""))
	apply.Revise(f.object(role("")).Object, next.Object, f.live(next)).SpareOthers(f.applier.Manager(), never)
	f.equal(f.object(role(", resourceNames: [one]")), next)

	next = f.object(role(""))
	apply.Revise(f.object(role(", resourceNames: [one]")).Object, next.Object, f.live(next)).SpareOthers(f.applier.Manager(), never)
	f.equal(f.object(role("")), next)
}

func TestAnotherOrderOfVariablesMovesThem(t *testing.T) {
	f := newFixture(t)
	want := f.deployment("", "env: [{name: A, value: a}, {name: B, value: b}]")
	f.apply(f.deployment("", "env: [{name: A, value: a}, {name: C, value: c}, {name: B, value: b}]"))
	f.equal(false, apply.Observe(want.Object, f.live(want), nil).Changed())

	f.apply(f.deployment("", "env: [{name: B, value: b}, {name: A, value: a}]"))
	f.equal(true, apply.Observe(want.Object, f.live(want), nil).Changed())
	_, accepted := apply.Accept(want.Object, f.live(want), nil)
	f.equal(false, apply.Observe(want.Object, f.live(want), accepted).Changed())
}

func TestADisownedFieldStays(t *testing.T) {
	f := newFixture(t)
	f.apply(f.deployment("replicas: 5", "args: [a]"))
	previous, next := f.deployment("", "args: [a]"), f.deployment("", "args: [b]")
	live := f.live(next)
	surplus := apply.Revise(previous.Object, next.Object, live).Surplus(f.applier.Manager(), func(apply.Path) bool { return false })
	_, err := f.applier.Apply(f.Context(), live, apply.Intent{Object: next, Disown: surplus})
	f.must(err)
	f.equal(int64(5), f.value(next, "spec", "replicas"))
	f.equal(0, len(apply.Owners(live, apply.Field("spec", "replicas"))))
}
