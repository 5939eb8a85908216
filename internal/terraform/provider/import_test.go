package provider

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/sandbox"
)

func (w *workspace) importBlock(address, name string) string {
	return fmt.Sprintf("import {\n to = kubernetes_%s\n id = \"%s/%s\"\n}\n", address, w.namespace, name)
}

func (w *workspace) createDeployment(manager, container string) {
	w.create(manager, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:1", `+container+`}]}}}}`)
}

func (w *workspace) setPassword(password string) {
	w.write("password.tf", "variable \"password\" { sensitive = true }\n")
	w.write("terraform.tfvars", fmt.Sprintf("password = %q", password))
}

const passwordVariable = "env {\n name = \"B\"\n value = var.password\n }"

func TestAfterAnImportBlockARemovalCountsAndTheRestStays(t *testing.T) {
	w := newWorkspace(t)
	w.create("kubectl-create", `{apiVersion: v1, kind: ConfigMap, metadata: {name: exact}, data: {a: "1", b: "2"}}`)
	w.create("another-tool", `{apiVersion: v1, kind: ConfigMap, metadata: {name: more}, data: {a: "1", b: "2", c: "3"}}`)
	applied, err := sandbox.Decode(fmt.Appendf(nil, `{apiVersion: v1, kind: ConfigMap, metadata: {name: applied, namespace: %s}, data: {a: "1", b: "2"}}`, w.namespace))
	w.must(err)
	w.must(w.kube.Apply(w.Context(), client.ApplyConfigurationFromUnstructured(applied[0]), client.FieldOwner("kubectl")))
	config := ""
	for _, name := range []string{"exact", "more", "applied"} {
		config += w.importBlock("config_map_v1."+name, name) + typedResource("config_map_v1", name, metadata(name), `data = { a = "1", b = "2" }`)
	}
	w.configure(config)
	w.mentions(w.apply(), "3 imported, 0 added, 3 changed")
	w.edit(`, b = "2"`, "")
	w.apply()
	w.equal(values{"a": "1"}, w.get(configMap, "exact", "data"))
	w.equal(values{"a": "1", "c": "3"}, w.get(configMap, "more", "data"))
	w.equal(values{"a": "1"}, w.get(configMap, "applied", "data"))
}

func TestAfterAnImportCommandARemovalCountsFromTheFirstApply(t *testing.T) {
	w := newWorkspace(t)
	w.create("another-tool", `{apiVersion: v1, kind: ConfigMap, metadata: {name: exact}, data: {a: "1", b: "2"}}`)
	w.create("kubectl-create", `{apiVersion: v1, kind: ConfigMap, metadata: {name: more}, data: {a: "1", b: "2", c: "3"}}`)
	w.configure(typedResource("config_map_v1", "exact", metadata("exact"), `data = { a = "1", b = "2" }`) +
		typedResource("config_map_v1", "more", metadata("more"), `data = { a = "1", b = "2" }`))
	for _, name := range []string{"exact", "more"} {
		w.tofu(0, "import", "kubernetes_config_map_v1."+name, w.namespace+"/"+name)
	}
	w.omits(w.apply(), "exact will be updated")
	w.edit(`, b = "2"`, "")
	w.mentions(w.apply(), "removes what the import found")
	w.equal(values{"a": "1"}, w.get(configMap, "exact", "data"))
	w.equal(values{"a": "1", "c": "3"}, w.get(configMap, "more", "data"))
}

func TestAnImportedItemMovesNoSensitiveValueIntoView(t *testing.T) {
	variable := func(name, value string) values { return values{"name": name, "value": value} }
	for name, tc := range map[string]struct {
		object, config, list string
		want                 []any
	}{
		"an item ahead": {
			`env: [{name: A, value: x}, {name: B, value: planted}]`, passwordVariable,
			"env", []any{variable("A", "x"), variable("B", "planted")},
		},
		"another order": {
			`env: [{name: A, value: x}, {name: B, value: planted}]`, passwordVariable + "\n env {\n name = \"A\"\n value = \"x\"\n }",
			"env", []any{variable("B", "planted"), variable("A", "x")},
		},
		"a shorter list": {`args: [-v, planted]`, "args = [var.password]", "args", []any{"planted"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.createDeployment("another-tool", tc.object)
			w.setPassword("planted")
			w.configure(w.importBlock("deployment_v1.web", "web") + typedDeployment("", tc.config))
			shown := w.tofu(1, "plan")
			w.mentions(shown, "could print a sensitive value in "+tc.list, "use the import command")
			shown += w.tofu(0, "import", "kubernetes_deployment_v1.web", w.namespace+"/web")
			shown += w.tofu(1, "plan", "-replace=kubernetes_deployment_v1.web") + w.apply()
			w.equal(tc.want, w.container("web", tc.list))
			w.planIsEmpty()
			w.omits(shown+w.tofu(0, "plan", "-destroy"), "planted")
		})
	}
}

func TestAnImportBlockPrintsNoDisplacedImage(t *testing.T) {
	w := newWorkspace(t)
	w.create("another-tool", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
template: {metadata: {labels: {app: web}}, spec: {containers: [{name: first, image: first}, {name: web, image: planted}]}}}}`)
	w.setPassword("planted")
	w.configure(w.importBlock("deployment_v1.web", "web") + typedDeployment("", ""))
	w.edit(`"web:1"`, "var.password")
	shown := w.tofu(1, "plan")
	w.mentions(shown, "could print a sensitive value in container")
	w.omits(shown, "planted")
}

func TestAChangeOfADisplacedItemIsAppliedUnseen(t *testing.T) {
	w := newWorkspace(t)
	w.createDeployment("kubectl-create", `env: [{name: A, value: x}, {name: B, value: planted-1}]`)
	w.setPassword("planted-2")
	config := typedDeployment("", passwordVariable)
	w.configure(strings.ReplaceAll(config, `app = "web"`, `app = "replaced"`))
	w.tofu(0, "import", "kubernetes_deployment_v1.web", w.namespace+"/web")
	shown := w.tofu(1, "plan")
	w.configure(config)
	shown += w.apply()
	w.mentions(shown, "apply once without replacing it", "does not show the changes to env")
	w.omits(shown, "planted")
	w.equal([]any{values{"name": "A", "value": "x"}, values{"name": "B", "value": "planted-2"}}, w.container("web", "env"))
}

func TestAnImportLeavesOutWhatWasInjectedAhead(t *testing.T) {
	w := newWorkspace(t)
	w.createDeployment("helm", `env: [{name: B, value: planted}]`)
	w.patch("injector", deployment, "web", `{"spec": {"template": {"spec": {"containers": [{"name": "sidecar", "image": "s"}]}}}}`)
	w.equal("sidecar", w.container("web", "name"))
	w.setPassword("planted")
	w.configure(w.importBlock("deployment_v1.web", "web") + typedDeployment("", passwordVariable))
	// No pod ever runs here, so a wait would fail.
	w.edit("wait_for_rollout = false", `timeouts { update = "20s" }`)
	w.omits(w.apply()+w.tofu(0, "plan", "-destroy"), "planted", "sidecar")
	w.equal([]any{"sidecar", int64(2)}, []any{w.container("web", "name"), w.get(deployment, "web", "metadata", "generation")})
}
