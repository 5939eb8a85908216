package provider

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
	"github.com/graft-fleet/graft/internal/terraform/schema"
)

func TestAManifestsDriftIsShownAndRepaired(t *testing.T) {
	w := newWorkspace(t)
	w.configure(manifest("changed", configMap, "") + manifest("deleted", configMap, "") + `output "name" { value = kubernetes_manifest.changed.object.metadata.name }`)
	w.apply()
	w.equal("changed", w.output("name"))
	w.patch("kubectl-label", configMap, "changed", `{"metadata": {"labels": {"tier": "two"}}}`)
	w.patch("kubectl-label", configMap, "deleted", `{"metadata": {"labels": {"tier": null}}}`)
	w.mentions(w.apply(), `~ tier = "two" -> "one"`, `+ tier = "one"`)
	w.equal("one", w.get(configMap, "changed", "metadata", "labels", "tier"))
	w.equal("one", w.get(configMap, "deleted", "metadata", "labels", "tier"))
}

func TestAnotherWritersDataKeyStays(t *testing.T) {
	w := newWorkspace(t)
	w.configure(manifest("x", configMap, `data = { mine = "1" }`))
	w.apply()
	w.patch("other", configMap, "x", `{"data": {"theirs": "1"}}`)
	w.planIsEmpty()
	w.edit(`mine = "1"`, `renamed = "1"`)
	w.apply()
	w.equal(values{"renamed": "1", "theirs": "1"}, w.get(configMap, "x", "data"))
}

func TestOnlyAnotherApplierNeedsForce(t *testing.T) {
	w := newWorkspace(t)
	w.configure(manifest("x", configMap, `data = { a = "mine" }`, "# here"))
	w.apply()
	w.must(w.cp.Apply(w.Context(), fmt.Appendf(nil, `{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: %s}, data: {a: theirs}}`, w.namespace)))
	w.mentions(w.failToApply(), `.data.a is owned by "sandbox"`, "force_conflicts")
	w.edit("# here", "field_manager { force_conflicts = true }")
	w.apply()
	w.equal("mine", w.get(configMap, "x", "data", "a"))
}

func TestOtherSpellingsOfAValueSettle(t *testing.T) {
	w := newWorkspace(t)
	w.configure(deploymentManifest(`stdin = false, args = [], workingDir = null, resources = { limits = { cpu = "1000m", memory = "1024Mi" }, requests = { cpu = 0.1 } }`) +
		manifest("converted", "v1 Service", `spec = { selector = { version = 2 }, ports = [{ port = "80", targetPort = "8080" }] }`))
	w.apply()
	w.planIsEmpty()
	w.equal(int64(8080), w.get("v1 Service", "converted", "spec", "ports", "targetPort"))
}

func TestAWebhooksSidecarIsNoDrift(t *testing.T) {
	w := newWorkspace(t)
	authority, err := sandbox.NewAuthority("webhook")
	w.must(err)
	webhook, err := sandbox.Serve(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		_ = json.NewDecoder(request.Body).Decode(&review)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte(`[
			{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "mirror/web"},
			{"op": "add", "path": "/spec/template/spec/containers/0", "value": {"name": "sidecar", "image": "s"}}]`)}
		_ = json.NewEncoder(response).Encode(review)
	}), authority)
	w.must(err)
	t.Cleanup(func() { _ = webhook.Stop() })
	w.must(w.cp.Apply(w.Context(), fmt.Appendf(nil, `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %s},
  webhooks: [{name: inject.graft.dev, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: %q, caBundle: %s},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}, rules: [{operations: [CREATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments]}]}]}`,
		w.namespace, webhook.URL, base64.StdEncoding.EncodeToString(authority.PEM))))
	sandboxtest.Eventually(t, func() error {
		probe, _ := sandbox.Decode(fmt.Appendf(nil, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: probe, namespace: %s},
  spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}`, w.namespace))
		if err := w.kube.Create(w.Context(), probe[0], client.DryRunAll); err != nil || schema.Get(probe[0].Object, "spec", "template", "spec", "containers", "name") != "sidecar" {
			return fmt.Errorf("the webhook is not in effect: %w", err)
		}
		return nil
	})
	w.configure(deploymentManifest("") + strings.ReplaceAll(typedDeployment("", ""), `"web"`, `"typed"`))
	w.apply()
	w.equal("sidecar", w.get(deployment, "web", "spec", "template", "spec", "containers", "name"))
	w.planIsEmpty()
}

func TestNoOutputShowsASecretsValue(t *testing.T) {
	w := newWorkspace(t)
	w.write("terraform.tfvars", `password = "planted-by-user"`)
	w.configure("variable \"password\" { sensitive = true }\n" + manifest("x", secret, `stringData = tomap({ password = var.password, user = "plain" })`))
	shown := w.apply()
	w.planIsEmpty()
	drifted := base64.StdEncoding.EncodeToString([]byte("planted-by-drift"))
	w.patch("kubectl-edit", secret, "x", `{"data": {"password": "`+drifted+`", "user": "`+drifted+`"}}`)
	shown += w.apply()
	w.mentions(shown, `"(changed outside Terraform)" -> "plain"`)
	configured := base64.StdEncoding.EncodeToString([]byte("planted-by-user"))
	w.equal(configured, w.get(secret, "x", "data", "password"))
	w.omits(shown+w.apply("-destroy"), "planted", drifted, configured)
}

func TestDriftMovesNoSensitiveValueIntoView(t *testing.T) {
	w := newWorkspace(t)
	w.write("terraform.tfvars", `password = "planted"`)
	w.configure("variable \"password\" { sensitive = true }\n" +
		deploymentManifest(`args = ["a", var.password], env = [{ name = "A", value = "a" }, { name = "B", value = var.password }]`) +
		strings.Replace(typedDeployment("", "env {\n name = \"A\"\n value = \"a\"\n }\n env {\n name = \"B\"\n value = var.password\n }"), `name = "web"`, `name = "typed"`, 1))
	w.apply()
	wanted := w.get(deployment, "web", "spec")
	drift := `{"spec": {"template": {"spec": {"containers": [{"name": "web", %s "env": [{"name": "A", "$patch": "delete"}]}]}}}}`
	w.patch("kubectl-edit", deployment, "web", fmt.Sprintf(drift, `"args": ["planted"],`))
	w.patch("kubectl-edit", deployment, "typed", fmt.Sprintf(drift, ""))
	shown := w.apply("-refresh-only") + w.apply()
	w.mentions(shown, "2 changed")
	w.omits(shown, "planted")
	w.equal(wanted, w.get(deployment, "web", "spec"))
	w.planIsEmpty()
}

func TestIgnoreChangesKeepsASecretsLiveValue(t *testing.T) {
	w := newWorkspace(t)
	w.configure(manifest("x", secret, `stringData = { a = "first" }`, "lifecycle { ignore_changes = [manifest.stringData] }"))
	w.apply()
	w.patch("kubectl-edit", secret, "x", `{"data": {"a": "MQ=="}}`)
	w.edit(`"one"`, `"two"`)
	w.apply()
	w.equal("two", w.get(secret, "x", "metadata", "labels", "tier"))
	w.equal("MQ==", w.get(secret, "x", "data", "a"))
}

func TestScalingBetweenPlanAndApplyIsNoConflict(t *testing.T) {
	w := newWorkspace(t)
	w.configure(deploymentManifest(""))
	w.apply()
	w.edit("web:1", "web:2")
	w.apply()
	w.edit("web:2", "web:3")
	w.tofu(0, "plan", "-out=plan")
	w.patch("autoscaler", deployment, "web", `{"spec": {"replicas": 5}}`)
	w.apply("plan")
	w.equal(int64(5), w.get(deployment, "web", "spec", "replicas"))
	w.equal("web:3", w.get(deployment, "web", "spec", "template", "spec", "containers", "image"))
}

func TestAnIgnoredValueKeepsWhatItBecameAfterThePlan(t *testing.T) {
	w := newWorkspace(t)
	w.configure(strings.Replace(deploymentManifest(""), "spec = {", "spec = {\n replicas = 2", 1) + strings.Replace(typedDeployment("", ""), `name = "web"`, `name = "typed"`, 1))
	w.edit("manifest = {", "lifecycle { ignore_changes = [manifest.spec.replicas] }\n manifest = {",
		"wait_for_rollout", "lifecycle { ignore_changes = [spec[0].replicas] }\n wait_for_rollout")
	w.apply()
	w.edit("web:1", "web:2")
	w.tofu(0, "plan", "-out=plan")
	for _, name := range []string{"web", "typed"} {
		w.patch("autoscaler", deployment, name, `{"spec": {"replicas": 5}}`)
	}
	w.apply("plan")
	for _, name := range []string{"web", "typed"} {
		w.equal(int64(5), w.get(deployment, name, "spec", "replicas"))
		w.equal("web:2", w.get(deployment, name, "spec", "template", "spec", "containers", "image"))
	}
	w.planIsEmpty()
}

func TestAKindAndItsObjectComeInOneApply(t *testing.T) {
	w := newWorkspace(t)
	w.configure(`resource "kubernetes_manifest" "kind" {
  manifest = {
    apiVersion = "apiextensions.k8s.io/v1"
    kind       = "CustomResourceDefinition"
    metadata   = { name = "widgets.test.graft.dev" }
    spec = {
      group    = "test.graft.dev"
      scope    = "Namespaced"
      names    = { kind = "Widget", plural = "widgets" }
      versions = [{ name = "v1", served = true, storage = true, schema = { openAPIV3Schema = { type = "object", x-kubernetes-preserve-unknown-fields = true } } }]
    }
  }
  wait {
    condition {
      type   = "Established"
      status = "True"
    }
  }
}
output "size" { value = nonsensitive(kubernetes_manifest.x.live.size) }
` + manifest("x", "test.graft.dev/v1 Widget", "size = 3", "wait {\n fields = { \"metadata.labels[\\\"tier\\\"]\" = \"^one$\" }\n}"))
	w.apply()
	w.equal(float64(3), w.output("size"))
	w.planIsEmpty()
	w.mentions(w.apply("-destroy"), "2 destroyed")
}

// The state stands in for the predecessor's: it is written here in its form.
func TestThePredecessorsManifestIsTakenOverWithoutAWrite(t *testing.T) {
	w := newWorkspace(t)
	w.configure(manifest("x", configMap, "") + `output "name" { value = kubernetes_manifest.x.object.metadata.name }`)
	w.apply()
	var state values
	w.must(json.Unmarshal([]byte(w.state()), &state))
	instance := schema.As[[]any](state, "resources", "instances")[0].(values)
	attributes := instance["attributes"].(values)
	attributes["object"], instance["sensitive_attributes"] = attributes["manifest"], []any{}
	delete(attributes, "live")
	delete(instance, "private")
	stored, err := json.Marshal(state)
	w.must(err)
	w.write("terraform.tfstate", string(stored))
	w.tofu(0, "plan", "-refresh=false")
	w.mentions(w.apply(), "0 added, 0 changed, 0 destroyed")
	w.equal(1, w.writes())
}

func TestAManifestIsImportedInPlace(t *testing.T) {
	w := newWorkspace(t)
	w.create("kubectl-create", `{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {a: old, theirs: "1"}}`)
	w.configure(manifest("x", configMap, `data = { a = "new" }`))
	w.tofu(0, "import", "kubernetes_manifest.x", "kind=ConfigMap,apiVersion=v1,name=x,namespace="+w.namespace)
	w.mentions(w.apply(), "0 added, 1 changed, 0 destroyed")
	w.equal(values{"a": "new", "theirs": "1"}, w.get(configMap, "x", "data"))
}

func TestASecretsStructuredValueIsRefusedWithoutBeingShown(t *testing.T) {
	w := newWorkspace(t)
	w.write("terraform.tfvars", `password = "planted"`)
	for _, body := range []string{`stringData = { a = { b = var.password } }`, `data = { a = [var.password] }`, `stringData = var.password`} {
		w.configure("variable \"password\" { sensitive = true }\n" + manifest("x", secret, body))
		shown := w.failToApply()
		w.mentions(shown, "must be a map of strings")
		w.omits(shown, "planted")
	}
	w.equal(0, w.writes())
}
