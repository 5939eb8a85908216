package migrate_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// content returns what the objects hold, apart from what differs between any two clusters.
func (s side) content(what ...string) map[string]string {
	all, content := s.get(what...), map[string]string{}
	for _, key := range all.keys() {
		content[key] = all.at(key, "metadata labels") + all.at(key, "data") + all.at(key, "spec")
	}
	return content
}

func TestToolsActOnTheTargetAsOnTheSource(t *testing.T) {
	source, target := sides(t, "tools")
	clientSide, serverSide, ci := []string{"apply"}, []string{"apply", "--server-side"}, []string{"apply", "--server-side", "--field-manager=ci"}
	tools := []struct {
		name          string
		before, after []string
	}{
		{"client", clientSide, clientSide}, {"upgraded", clientSide, serverSide}, {"server", serverSide, serverSide}, {"ci", ci, ci},
		{"created", []string{"create"}, serverSide},
	}
	files := func(name, image, keys string) string {
		return strings.NewReplacer("a:1", image, "1000m", "'1'").Replace(workload("apps/v1 Deployment "+name, "paused: true, ", "")) +
			object("v1 ConfigMap "+name, "data: {"+keys+"}") + object("v1 Secret "+name, "stringData: {"+keys+"}") + object("v1 ConfigMap "+name+"-alone", "data: {"+keys+"}")
	}
	var names []string
	for _, tool := range tools {
		source.kubectl(files(tool.name, "a:1", "kept: planted, dropped: b"), append(tool.before, "-f", "-")...)
		names = append(names, "cm/"+tool.name, "secret/"+tool.name)
	}
	source.kubectl("", "scale", "deploy", "--all", "--replicas=3")
	source.kubectl("", "label", "deploy", "--all", "cost=42")
	source.kubectl("", "set", "env", "deploy", "--all", "EXTRA=1")
	source.kubectl("", slices.Concat([]string{"patch", "-p", `{"data":{"extra":"eA=="}}`}, names)...)

	writes := target.writesDuring(func() { between("migrate", source, target).want(0) })
	// An object with one manager takes one write, whose path has its name unless it is a creation.
	for name, want := range map[string]int{"/ci-alone": 1, "/client-alone": 0, "/created-alone": 1} {
		if got := strings.Count(strings.Join(writes, "\n"), name); got != want {
			t.Errorf("%d writes name %s, want %d", got, name, want)
		}
	}
	if writes := target.writesDuring(func() { between("migrate", source, target).want(0) }); writes != nil {
		t.Fatalf("a second run wrote %v", writes)
	}
	contains(t, target.get("secrets").stream(), `"kept":""`, "!planted")

	for _, tool := range tools {
		image := "a:2"
		if tool.name == "created" {
			image = "a:1" // Another would conflict, on both sides.
		}
		for _, s := range []side{source, target} {
			s.kubectl(files(tool.name, image, "kept: planted, added: c"), append(tool.after, "-f", "-")...)
		}
	}
	what := []string{"deploy,cm,secret", "--field-selector=metadata.name!=kube-root-ca.crt"}
	got := target.content(what...)
	if diff := cmp.Diff(source.content(what...), got); diff != "" {
		t.Errorf("(-source +target):\n%s", diff)
	}
	contains(t, got["Deployment client"], "replicas:3", "cost:42", "EXTRA", "a:2")
	contains(t, got["ConfigMap ci"], "extra", "!dropped")
	contains(t, got["ConfigMap created-alone"], "dropped")
}

func TestARepeatedRunFollowsTheSourcesToolsAndKeepsTheTargetsEdits(t *testing.T) {
	source, target := sides(t, "follows")
	apply := func(s side, keys string) {
		s.kubectl(object("v1 Namespace follows", "labels: {"+keys+"} | spec: {}")+object("v1 ConfigMap ci", "data: {"+keys+"}")+object("v1 Secret ci", "stringData: {"+keys+"}"),
			"apply", "--server-side", "--field-manager=ci", "-f", "-")
		s.kubectl(object("v1 ConfigMap client", "data: {"+keys+"}")+strings.Replace(workload("apps/v1 Deployment client", "replicas: 0, ", ""), "volumes:", "nodeSelector: {"+keys+"}, volumes:", 1),
			"apply", "-f", "-")
	}
	patch := func(s side, data string) {
		s.kubectl("", "patch", "cm/ci", "cm/client", "-p", `{"data":{`+data+`}}`)
	}
	migrate := func() result {
		return between("migrate", source, target, "--registry-replacement", "old.example=new.example")
	}
	apply(source, "a: first, b: b")
	patch(source, `"patched":"x"`)
	migrate().want(0)
	patch(target, `"own":"x"`)
	patch(source, `"patched":null`)
	apply(source, "a: second, c: c")
	source.kubectl("", "patch", "secret/ci", "-p", `{"data":{"b":null}}`)
	migrate().want(0, "4 updated")
	if writes := target.writesDuring(func() { migrate().want(0) }); writes != nil {
		t.Fatalf("a third run wrote %v", writes)
	}
	got := target.get("cm/ci", "cm/client", "secret/ci", "deploy/client")
	contains(t, got.at("ConfigMap ci", "data")+got.at("ConfigMap client", "data"), "map[a:second c:c own:x]map[a:second c:c own:x]")
	contains(t, got.at("Secret ci", "data"), "c:", "!b:")
	contains(t, got.at("Deployment client", "metadata annotations"), "new.example/a:1", `"second"`, "!old.example")

	apply(target, "a: third")
	contains(t, target.get("cm/ci", "cm/client").stream(), "own: x", "!c: c")
	apply(source, "a: fourth, c: c")
	migrate().want(1, "5 conflict")
}

func TestAnEmptyRecordLetsNoApplyRemoveAField(t *testing.T) {
	source, target := sides(t, "unrecorded")
	const twice = "template: {spec: {containers: [{name: a, image: a, env: [{name: A, value: '1'}, {name: A, value: '2'}]}]}}"
	source.create(object("v1 ConfigMap c", "labels: {app: a} | data: {kept: a}") + object("v1 PodTemplate twice", twice))
	source.kubectl("", "label", "sa", "default", "kept=a")
	between("migrate", source, target).want(0)
	if writes := target.writesDuring(func() { between("migrate", source, target).want(0) }); writes != nil {
		t.Fatalf("a second run wrote %v", writes)
	}
	const label = "labels: {more: a} | "
	parts := object("v1 ConfigMap c", label+"data: {}") + object("v1 PodTemplate twice", label+"template: {}") + object("v1 ServiceAccount default", label+"secrets: []")
	for _, how := range []string{"--server-side", "--server-side=false"} {
		contains(t, target.kubectl(parts, "apply", how, "-f", "-"), "!missing")
		contains(t, target.get("cm/c", "podtemplate/twice", "sa/default").stream(), "data:\n  kept: a", `value: "2"`, "labels:\n    kept: a")
	}

	target.namespace = "unrecorded-still"
	between("migrate", source, target, "--to-namespace", target.namespace, "--no-empty-records").want(0)
	contains(t, target.get("cm/c").stream(), "!last-applied")
}
