package migrate_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatCameFromAnotherSourceIsSomeoneElses(t *testing.T) {
	first, target := sides(t, "first")
	second, _ := sides(t, "second")
	target.namespace = "joint"
	first.create(object("v1 Secret db", "stringData: {pw: one, only: one}") + object("v1 ConfigMap same", "data: {a: a, only: one}"))
	second.create(object("v1 Secret db", "stringData: {pw: two}") + object("v1 ConfigMap same", "data: {a: a}"))
	migrate := func(source side, more ...string) result {
		return between("migrate", source, target, append(more, "--to-namespace", "joint")...)
	}
	migrate(first).want(0)
	migrate(second).want(1, "conflict  Secret/joint/db", "unchanged ConfigMap/joint/same")
	contains(t, target.get("secret/db", "cm/same").stream(), "pw: b25l", "only: b25l", "only: one")

	first.kubectl("", "delete", "secret/db")
	first.create(object("v1 Secret db", "stringData: {pw: new}"))
	migrate(first).want(0, "updated   Secret/joint/db")
	migrate(second, "--take-over").want(0, "updated   Secret/joint/db")
	migrate(first).want(1, "conflict  Secret/joint/db")
}

func TestScalingAndRemovalsOnTheTargetAreNeverUndone(t *testing.T) {
	source, target := sides(t, "scaled")
	for _, name := range []string{"parked", "both", "auto", "variable", "follows", "placed", "dropped"} {
		source.create(strings.NewReplacer("resources:", "env: [{name: A, value: a}, {name: B, value: b}], resources:", "volumes:", "nodeSelector: {os: linux}, volumes:").
			Replace(workload("apps/v1 Deployment "+name, "paused: true, replicas: 2, ", "")))
	}
	autoscale := func(s side, count int) {
		s.kubectl("", "patch", "deploy/auto", "--field-manager=kube-controller-manager", "-p", fmt.Sprintf(`{"spec":{"replicas":%d}}`, count))
	}
	source.kubectl("", "scale", "deploy/both", "deploy/follows", "--replicas=3")
	autoscale(source, 3)
	between("migrate", source, target).want(0)
	target.kubectl("", "scale", "deploy/parked", "--replicas=0")
	target.kubectl("", "scale", "deploy/both", "--replicas=10")
	target.kubectl("", "set", "env", "deploy/variable", "B-")
	target.kubectl("", "patch", "deploy/placed", "-p", `{"spec":{"template":{"spec":{"nodeSelector":{"pool":"gpu"}}}}}`)
	target.kubectl("", "set", "env", "deploy/dropped", "B=mine")
	source.kubectl("", "set", "env", "deploy/dropped", "deploy/follows", "B-")
	autoscale(target, 7)
	source.kubectl("", "scale", "deploy/both", "deploy/follows", "--replicas=1")
	source.kubectl("", "set", "image", "deploy", "--all", "a=a:2")
	between("migrate", source, target).want(1, "5 conflict", "updated   Deployment.apps/scaled/auto", "updated   Deployment.apps/scaled/follows")
	between("migrate", source, target).want(1, "5 conflict", "!updated")
	got := target.get("deploy")
	for name, count := range map[string]string{"parked": "0", "both": "10", "auto": "7", "follows": "1"} {
		contains(t, got.at("Deployment "+name, "spec"), "replicas:"+count+" ")
	}
	contains(t, got.at("Deployment variable", "spec"), "!name:B")
	contains(t, got.at("Deployment placed", "spec")+got.at("Deployment dropped", "spec"), "pool:gpu", "value:mine")
}

func TestAFieldThatTheTargetsApplierDroppedIsNotSetAgain(t *testing.T) {
	source, target := sides(t, "resumed")
	apply := func(s side, more string) {
		s.kubectl(object("batch/v1 CronJob c", "spec: {"+more+"schedule: '0 0 29 2 *', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}"),
			"apply", "--server-side", "-f", "-")
	}
	apply(source, "suspend: true, ")
	between("migrate", source, target).want(0)
	apply(target, "")
	source.kubectl("", "annotate", "cronjob/c", "note=a")
	between("migrate", source, target).want(1, "conflict  CronJob", "spec.suspend")
}

func TestWhatAdmissionChangedIsNoConflictAndStays(t *testing.T) {
	source, target := sides(t, "admitted")
	target.createNamespace()
	source.create(object("v1 ConfigMap c", "data: {host: old, other: a}") + object("v1 Secret s", "labels: {zone: old} | stringData: {a: a}"))
	between("migrate", source, target).want(0)
	// A stand-in for a webhook, whose changes are credited to the writer.
	for _, name := range []string{"cm/c", "secret/s"} {
		rewritten := strings.ReplaceAll(target.kubectl("", "get", name, "-o", "json"), `"old"`, `"new"`)
		target.kubectl(rewritten, "apply", "--server-side", "--field-manager=graft-migrate", "-f", "-")
	}
	if writes := target.writesDuring(func() { between("migrate", source, target).want(0) }); writes != nil {
		t.Fatalf("a second run wrote %v", writes)
	}
	source.kubectl("", "patch", "cm/c", "-p", `{"data":{"other":"b"}}`)
	source.kubectl("", "label", "secret/s", "zone=other", "--overwrite")
	between("migrate", source, target).want(0, "2 updated")
	contains(t, target.get("cm/c", "secret/s").stream(), "host: new", "other: b", "zone: other")
}

func TestTheTargetsOwnValueStaysItsOwnWhenTheSourceHasItToo(t *testing.T) {
	source, target := sides(t, "alike")
	target.createNamespace()
	apply := func(keys string) { source.kubectl(object("v1 ConfigMap c", "data: {"+keys+"}"), "apply", "-f", "-") }
	target.kubectl("", "label", "ns/alike", "level=strict")
	source.kubectl("", "label", "ns/alike", "level=strict", "team=a")
	apply("a: first")
	between("migrate", source, target).want(0)
	target.kubectl("", "patch", "cm/c", "-p", `{"data":{"k":"v"}}`)
	apply("a: second, k: v")
	between("migrate", source, target).want(0, "updated   ConfigMap")
	apply("a: third")
	source.kubectl("", "label", "ns/alike", "level=lax", "--overwrite")
	between("migrate", source, target).want(1, "conflict  Namespace", "updated   ConfigMap")
	contains(t, target.get("ns/alike", "cm/c").stream(), "level: strict", "k: v", "a: third")
}

func TestARepeatedRunTakesBackOnlyWhatItMerged(t *testing.T) {
	source, target := sides(t, "merged")
	target.createNamespace()
	account := func(name string) string { return "{kind: ServiceAccount, name: " + name + ", namespace: merged}" }
	source.create(binding("ClusterRoleBinding merged", "view", account("gone")+", "+account("revoked")+", "+account("default")))
	target.create(binding("ClusterRoleBinding merged", "view", account("theirs")))
	source.kubectl("", "patch", "sa/default", "-p", `{"imagePullSecrets":[{"name":"vendor"}]}`)
	source.kubectl("", "label", "ns/merged", "dropped=a", "kept=a")
	source.create(object("v1 ServiceAccount labelled", "labels: {app: a} | secrets: []"))
	source.kubectl("", "patch", "clusterrolebinding/merged", "--type=json", "-p", `[{"op":"add","path":"/subjects/-","value":{"kind":"ServiceAccount","name":"labelled","namespace":"merged"}}]`)
	between("migrate", source, target).want(0, "3 merged")
	between("migrate", source, target, "-l", "app=a").want(0, "unchanged ClusterRoleBinding")

	source.kubectl("", "patch", "clusterrolebinding/merged", "--type=json", "-p", `[{"op":"remove","path":"/subjects/0"}]`)
	source.kubectl("", "patch", "sa/default", "-p", `{"imagePullSecrets":[{"name":"other"}]}`)
	source.kubectl("", "label", "ns/merged", "dropped-")
	between("migrate", source, target).want(0, "3 merged")
	contains(t, target.get("clusterrolebinding/merged", "sa/default", "ns/merged").stream(), "theirs", "revoked", "other", "kept: a", "!gone", "!vendor", "!dropped")
	if writes := target.writesDuring(func() { between("migrate", source, target).want(0) }); writes != nil {
		t.Fatalf("a third run wrote %v", writes)
	}

	target.kubectl("", "patch", "clusterrolebinding/merged", "--type=json", "-p", `[{"op":"remove","path":"/subjects/1"}]`)
	between("migrate", source, target).want(1, "conflict  ClusterRoleBinding")
	contains(t, target.get("clusterrolebinding/merged").stream(), "!revoked")
}

func TestObjectsThatFillTheirAnnotationsAreMigratedSafely(t *testing.T) {
	source, target := sides(t, "full")
	var keys strings.Builder
	for i := range 6000 {
		fmt.Fprintf(&keys, "k%d: v, ", i)
	}
	source.kubectl(object("v1 ConfigMap long", "data: {k: "+strings.Repeat("x", 261_950)+"}"), "apply", "-f", "-")
	source.create(object("v1 ConfigMap edited", "data: {"+keys.String()+"}") + object("v1 ConfigMap untouched", "data: {"+keys.String()+"}"))
	between("migrate", source, target).want(0)
	contains(t, target.get("cm/long").at("ConfigMap long", "metadata"), `"k":""`)
	target.kubectl("", "patch", "cm/edited", "-p", `{"data":{"k0":null}}`)
	source.kubectl("", "patch", "cm/edited", "cm/untouched", "-p", `{"data":{"more":"v"}}`)
	between("migrate", source, target).want(1, "conflict  ConfigMap/full/edited", "updated   ConfigMap/full/untouched")
}

func TestWhatTheSourceRevokedNeverStaysUnnoticedBesideTheTargetsAddition(t *testing.T) {
	source, target := sides(t, "revoked")
	source.create(binding("RoleBinding b", "view", "{kind: User, name: kept}, {kind: User, name: leaver}") +
		object("v1 ServiceAccount a", "imagePullSecrets: [{name: vendor}]") +
		strings.Replace(workload("apps/v1 Deployment d", "paused: true, ", ""), "volumes:", "nodeSelector: {os: linux, pool: retired}, volumes:", 1))
	between("migrate", source, target).want(0)
	target.kubectl("", "patch", "rolebinding/b", "--type=json", "-p", `[{"op":"add","path":"/subjects/-","value":{"kind":"User","name":"theirs"}}]`)
	target.kubectl("", "patch", "sa/a", "-p", `{"imagePullSecrets":[{"name":"vendor"},{"name":"theirs"}]}`)
	target.kubectl("", "patch", "deploy/d", "-p", `{"metadata":{"labels":{"own":"label"}},"spec":{"template":{"spec":{"nodeSelector":{"zone":"theirs"}}}}}`)
	between("migrate", source, target).want(0, "!updated")

	source.kubectl("", "patch", "rolebinding/b", "--type=json", "-p", `[{"op":"remove","path":"/subjects/1"}]`)
	source.kubectl("", "patch", "sa/a", "-p", `{"imagePullSecrets":null}`)
	source.kubectl("", "patch", "deploy/d", "-p", `{"spec":{"template":{"spec":{"nodeSelector":{"pool":null}}}}}`)
	between("migrate", source, target).want(1, "3 conflict", "in subjects;", "in imagePullSecrets;", "in spec.template.spec.nodeSelector;")
	between("migrate", source, target, "--take-over").want(0, "3 updated")
	contains(t, target.get("rolebinding/b", "sa/a", "deploy/d").stream(), "name: kept", "os: linux", "own: label", "!leaver", "!vendor", "!retired")
	between("migrate", source, target).want(0, "!updated")
}

func TestEachNamespaceAndCopyKeepsItsOwnSubjectsOfASharedBinding(t *testing.T) {
	first, target := sides(t, "early")
	second, _ := sides(t, "late")
	const shared = "clusterrolebinding/one-by-one"
	first.kubectl("", "create", "clusterrolebinding", "one-by-one", "--clusterrole=view",
		"--serviceaccount=early:a", "--serviceaccount=early:b", "--serviceaccount=early:c", "--serviceaccount=late:a")
	want := func(subjects string) {
		t.Helper()
		if got := target.kubectl("", "get", shared, "-o", "jsonpath={range .subjects[*]}{.namespace}/{.name} {end}"); got != subjects {
			t.Fatalf("the subjects are %q, want %q", got, subjects)
		}
	}
	between("migrate", first, target).want(0)
	between("migrate", second, target, "--to-namespace", "blue").want(0)
	between("migrate", second, target, "--to-namespace", "green").want(0)
	want("early/a early/b early/c blue/a green/a ")

	first.kubectl("", "patch", shared, "--type=json", "-p", `[{"op":"remove","path":"/subjects/0"}]`)
	between("migrate", first, target).want(0, "merged    ClusterRoleBinding")
	target.kubectl("", "patch", shared, "--type=json", "-p", `[{"op":"remove","path":"/subjects/2"}]`)
	between("migrate", second, target, "--to-namespace", "blue").want(1, "conflict  ClusterRoleBinding")
	if writes := target.writesDuring(func() {
		between("migrate", second, target, "--to-namespace", "green").want(0)
		between("migrate", first, target).want(0)
	}); writes != nil {
		t.Fatalf("runs with nothing to bring wrote %v", writes)
	}
	want("early/b early/c green/a ")
}
