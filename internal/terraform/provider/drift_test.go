package provider

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/sandbox"
)

// bothDeployments configures the manifest "web" and the typed resource "typed", with a sensitive var.password.
func (w *workspace) bothDeployments(inManifest, inTyped string) {
	w.write("terraform.tfvars", `password = "planted"`)
	w.configure("variable \"password\" { sensitive = true }\n" + deploymentManifest(inManifest) +
		strings.Replace(typedDeployment("", inTyped), `name = "web"`, `name = "typed"`, 1))
}

func (w *workspace) editBothContainers(fields string) {
	for _, name := range []string{"web", "typed"} {
		w.patch("kubectl-edit", deployment, name, `{"spec": {"template": {"spec": {"containers": [{"name": "web", `+fields+`}]}}}}`)
	}
}

func (w *workspace) container(name string, path ...string) any {
	return w.get(deployment, name, append([]string{"spec", "template", "spec", "containers"}, path...)...)
}

func TestAShiftedListShowsNoSensitiveItem(t *testing.T) {
	w := newWorkspace(t)
	w.bothDeployments(`command = ["run"], args = ["a", var.password], envFrom = [{ secretRef = { name = "s" }, prefix = var.password }]`,
		"command = [\"run\"]\n args = [\"a\", var.password]\n env_from {\n prefix = var.password\n secret_ref { name = \"s\" }\n }")
	w.apply()
	wanted := []any{w.container("web"), w.container("typed")}
	w.editBothContainers(`"command": ["sh", "run planted"], "args": ["--debug", "a", "planted"],
		"envFrom": [{"configMapRef": {"name": "c"}}, {"secretRef": {"name": "s"}, "prefix": "planted"}]`)
	shown := w.apply("-refresh-only") + w.apply()
	w.mentions(shown, "2 changed", "--debug")
	w.omits(shown, "planted")
	w.equal(wanted, []any{w.container("web"), w.container("typed")})
	w.omits(w.state(), "outside Terraform")

	w.editBothContainers(`"args": ["planted", "a"]`)
	w.edit("wait_for_rollout", "lifecycle { ignore_changes = [spec[0].template[0].spec[0].container[0].args] }\n wait_for_rollout", "web:1", "web:2")
	w.omits(w.apply(), "planted")
	w.equal([]any{"planted", "a"}, w.container("typed", "args"))
	w.planIsEmpty()
}

func TestAnotherOrderOfVariablesIsDrift(t *testing.T) {
	w := newWorkspace(t)
	w.bothDeployments(`env = [{ name = "A", value = var.password }, { name = "B", value = "$(A)" }]`,
		"env {\n name = \"A\"\n value = var.password\n }\n env {\n name = \"B\"\n value = \"$(A)\"\n }")
	w.apply()
	wanted := w.container("web", "env")
	w.editBothContainers(`"$setElementOrder/env": [{"name": "B"}, {"name": "A"}]`)
	shown := w.apply("-refresh-only") + w.apply()
	w.mentions(shown, `"A (moved outside Terraform)" -> "A"`, "2 changed")
	w.omits(shown, "planted")
	w.equal([]any{wanted, wanted}, []any{w.container("web", "env"), w.container("typed", "env")})
	w.editBothContainers(`"env": [{"name": "THEIRS", "value": "1"}]`)
	w.planIsEmpty()
}

// The second apply stands in for an update by the predecessor, which claims all that the object has.
func TestWhatThePredecessorClaimedBeyondTheManifestStays(t *testing.T) {
	w := newWorkspace(t)
	w.configure(deploymentManifest("livenessProbe = { tcpSocket = { port = 80 } }"))
	w.apply()
	claimed, err := sandbox.Decode(fmt.Appendf(nil, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: %s, labels: {tier: one}},
  spec: {replicas: 5, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [
  {name: web, image: "web:1", livenessProbe: {tcpSocket: {port: 80}, periodSeconds: 10}}, {name: sidecar, image: s, env: [{name: A, value: a}]}]}}}}`, w.namespace))
	w.must(err)
	w.must(w.kube.Apply(w.Context(), client.ApplyConfigurationFromUnstructured(claimed[0]), client.FieldOwner("Terraform")))
	w.edit("web:1", "web:2", "livenessProbe = { tcpSocket = { port = 80 } }", "")
	w.apply()
	w.equal(int64(5), w.get(deployment, "web", "spec", "replicas"))
	w.equal(2, len(w.container("web").([]any)))
	w.equal([]any{"web:2", nil}, []any{w.container("web", "image"), w.container("web", "livenessProbe")})
	w.omits(fmt.Sprint(w.get(deployment, "web", "metadata", "managedFields")), "f:replicas")
	w.planIsEmpty()
}

func TestTheSameDataInAnotherFormReplacesNoImmutableSecret(t *testing.T) {
	w := newWorkspace(t)
	w.configure(manifest("x", secret, "immutable = true\n stringData = { a = \"1\" }"))
	w.apply()
	w.edit(`stringData = { a = "1" }`, `data = { a = base64encode("1") }`)
	w.mentions(w.apply(), "0 added, 1 changed, 0 destroyed")
	w.edit(`("1")`, `("2")`)
	w.mentions(w.apply(), "1 added, 0 changed, 1 destroyed")
	w.equal(base64.StdEncoding.EncodeToString([]byte("2")), w.get(secret, "x", "data", "a"))
}

func TestComputedFieldsAndRulesQuietOnlyWhatTheyName(t *testing.T) {
	w := newWorkspace(t)
	w.write("rules.yaml", "version: 1\nmetadata:\n- {owner: machine, writer: exporter, keys: [cost.example.com/*]}\nmanagers:\n- {owner: machine, writer: exporter, names: [exporter]}\n")
	w.configure("provider \"kubernetes\" {\n rules = [\"rules.yaml\"]\n report_unmanaged = true\n}\n" +
		manifest("x", configMap, `data = { filled = "", tracked = "1" }`, `computed_fields = ["metadata.labels[\"tier\"]"]`))
	w.apply()
	w.patch("exporter", configMap, "x", `{"data": {"filled": "yes"}}`)
	w.patch("kubectl-label", configMap, "x", `{"metadata": {"labels": {"tier": "two", "cost.example.com/a": "1", "by-hand": "1"}}}`)
	plan := w.planIsEmpty()
	w.mentions(plan, "by-hand")
	w.omits(plan, "cost.example.com")
	w.patch("kubectl-edit", configMap, "x", `{"data": {"tracked": "2"}}`)
	w.apply()
	w.equal(values{"filled": "yes", "tracked": "1"}, w.get(configMap, "x", "data"))
	w.equal("two", w.get(configMap, "x", "metadata", "labels", "tier"))
}

func TestAnEditedFieldThatForbidsAChangeIsNamedAndKept(t *testing.T) {
	w := newWorkspace(t)
	w.configure(typedDeployment("# strategy", ""))
	w.apply()
	w.patch("kubectl-edit", deployment, "web", `{"spec": {"strategy": {"rollingUpdate": {"maxSurge": 3}}}}`)
	w.edit("# strategy", `strategy { type = "Recreate" }`)
	w.mentions(w.failToApply(), "rollingUpdate")
	w.equal(int64(3), w.get(deployment, "web", "spec", "strategy", "rollingUpdate", "maxSurge"))
}
