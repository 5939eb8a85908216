package provider

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// asThePredecessors stands in for the predecessor's state of the first resource: it has no record of this
// provider's, and edit adds what the predecessor would have read.
func (w *workspace) asThePredecessors(edit func(attributes values)) {
	var state values
	w.must(json.Unmarshal([]byte(w.state()), &state))
	instance := schema.As[[]any](state, "resources", "instances")[0].(values)
	delete(instance, "private")
	edit(instance["attributes"].(values))
	stored, err := json.Marshal(state)
	w.must(err)
	w.write("terraform.tfstate", string(stored))
}

func TestWhatWasOnlyIgnoredOutlivesItsIgnoreChanges(t *testing.T) {
	w := newWorkspace(t)
	const ignore = "lifecycle { ignore_changes = [spec[0].template[0].metadata[0].annotations, spec[0].replicas] }\n"
	w.configure(strings.Replace(typedDeployment("", ""), "wait_for_rollout", ignore+"wait_for_rollout", 1))
	w.apply()
	restarted := values{"kubectl.kubernetes.io/restartedAt": "now"}
	w.patch("kubectl-rollout", deployment, "web", `{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}}`)
	w.patch("autoscaler", deployment, "web", `{"spec": {"replicas": 5}}`)
	w.asThePredecessors(func(attributes values) {
		schema.As[[]any](attributes, "spec", "template", "metadata")[0].(values)["annotations"] = restarted
	})
	w.edit("web:1", "web:2")
	w.apply()
	w.edit(ignore, "")
	w.planIsEmpty()
	w.edit("web:2", "web:3")
	w.apply()
	w.equal(restarted, w.get(deployment, "web", "spec", "template", "metadata", "annotations"))
	w.equal(int64(5), w.get(deployment, "web", "spec", "replicas"))
}

func TestDriftFromBeforeTheSwitchShowsNoSensitiveValue(t *testing.T) {
	w := newWorkspace(t)
	w.write("terraform.tfvars", `password = "planted"`)
	w.configure("variable \"password\" { sensitive = true }\n" +
		typedDeployment("", "args = [var.password]\n env {\n name = \"A\"\n value = \"a\"\n }\n env {\n name = \"B\"\n value = var.password\n }"))
	w.apply()
	wanted := w.container("web")
	w.asThePredecessors(func(values) {})
	w.patch("kubectl-edit", deployment, "web",
		`{"spec": {"template": {"spec": {"containers": [{"name": "web", "args": ["-v", "planted"], "env": [{"name": "A", "$patch": "delete"}]}]}}}}`)
	w.omits(w.apply(), "planted")
	w.equal(wanted, w.container("web"))
	w.planIsEmpty()
}

func TestARemovalCountsOnAnObjectThatThePredecessorImported(t *testing.T) {
	for name, updated := range map[string]bool{"and left": false, "and updated": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.create("kubectl-client-side-apply", `{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {a: "0", b: "2"}}`)
			w.patch(map[bool]string{false: "kubectl-client-side-apply", true: "HashiCorp"}[updated], configMap, "x", `{"data": {"a": "1"}}`)
			w.configure(typedResource("config_map_v1", "x", metadata("x"), `data = { a = "1", b = "2" }`))
			w.tofu(0, "import", "kubernetes_config_map_v1.x", w.namespace+"/x")
			w.asThePredecessors(func(values) {})
			w.edit(`, b = "2"`, "")
			w.apply()
			w.equal(values{"a": "1"}, w.get(configMap, "x", "data"))
		})
	}
}

func TestAnOlderStateScalesNothingDown(t *testing.T) {
	w := newWorkspace(t)
	w.configure(typedDeployment("# here", ""))
	w.apply()
	older := w.state()
	w.edit("# here", "replicas = 3")
	w.apply()
	w.write("terraform.tfstate", older)
	w.edit("web:1", "web:2")
	w.apply()
	w.equal(int64(3), w.get(deployment, "web", "spec", "replicas"))
}

func TestInjectedItemsOutliveTheirIgnoreChanges(t *testing.T) {
	w := newWorkspace(t)
	const ignore = "lifecycle { ignore_changes = [spec[0].template[0].spec[0].container[0].env, spec[0].template[0].spec[0].toleration] }\n"
	w.configure(strings.Replace(typedDeployment("", "env {\n name = \"A\"\n value = \"a\"\n }"), "wait_for_rollout", ignore+"wait_for_rollout", 1))
	w.apply()
	w.patch("injector", deployment, "web", `{"spec": {"template": {"spec": {"tolerations": [{"key": "k", "operator": "Exists"}],
		"containers": [{"name": "web", "env": [{"name": "A"}, {"name": "THEIRS", "value": "x"}]}]}}}}`)
	w.asThePredecessors(func(attributes values) {
		pod := schema.As[[]any](attributes, "spec", "template", "spec")[0].(values)
		container := schema.As[[]any](pod, "container")[0].(values)
		container["env"] = append(container["env"].([]any), values{"name": "THEIRS", "value": "x"})
		pod["toleration"] = []any{values{"key": "k", "operator": "Exists"}}
	})
	injected := func() []any {
		return []any{w.container("web", "env"), w.get(deployment, "web", "spec", "template", "spec", "tolerations")}
	}
	want := injected()
	w.edit("web:1", "web:2")
	w.apply()
	w.edit(ignore, "")
	w.planIsEmpty()
	w.edit("web:2", "web:3")
	w.apply()
	w.equal(want, injected())
}
