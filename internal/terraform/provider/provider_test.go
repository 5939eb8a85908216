package provider

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
)

func TestAPlanNeedsNoClusterThatTheSameRunCreates(t *testing.T) {
	w := newWorkspace(t)
	w.env = w.env[:len(w.env)-1]
	w.configure(`resource "terraform_data" "cluster" {
  input            = "kubeconfig"
  triggers_replace = 1
}
provider "kubernetes" { config_path = terraform_data.cluster.output }
` + manifest("x", configMap, "") + typedResource("config_map_v1", "y", metadata("y")))
	w.mentions(w.apply(), "3 added")
	w.edit("triggers_replace = 1", "triggers_replace = 2")
	w.mentions(w.tofu(0, "plan"), "1 to add, 0 to change, 1 to destroy")
	w.edit("config_path = terraform_data.cluster.output", "")
	w.mentions(w.tofu(1, "plan"), "names no cluster")
}

func TestRightsOnTheManagedObjectsSuffice(t *testing.T) {
	w := newWorkspace(t)
	w.create("admin", `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}, rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, create, patch, delete]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r}, roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: "NS"}]}`)
	w.actAs()
	w.configure(manifest("x", configMap, `data = { number = 1 }`) + typedResource("config_map_v1", "y", metadata("y")))
	w.apply()
	w.equal("1", w.get(configMap, "x", "data", "number"))
	w.mentions(w.apply("-destroy"), "2 destroyed")
}

func TestPartialResourcesShareAnObject(t *testing.T) {
	w := newWorkspace(t)
	w.create("kubectl-create", `{apiVersion: v1, kind: Secret, metadata: {name: x}, stringData: {theirs: "1"}}`)
	w.must(w.cp.AddNodes(w.Context(), w.namespace))
	w.patch("kubectl-taint", "v1 Node", w.namespace, `{"spec": {"taints": [{"key": "theirs", "effect": "NoSchedule"}]}}`)
	onDeployment := "api_version = \"apps/v1\"\n kind = \"Deployment\"\n depends_on = [kubernetes_manifest.web]\n" + metadata("web")
	kept := deploymentManifest("") + manifest("x", configMap, `data = { whole = "1" }`) +
		typedResource("annotations", "x", onDeployment, `annotations = { a = "1" }`, `template_annotations = { t = "1" }`) +
		typedResource("env", "kept", onDeployment, `container = "web"`, "env {\n name = \"KEPT\"\n value = \"1\"\n}")
	w.configure(kept + typedResource("labels", "x", onDeployment, `labels = { l = "1" }`) +
		typedResource("env", "x", onDeployment, `container = "web"`, "env {\n name = \"A\"\n value = \"1\"\n}") +
		typedResource("config_map_v1_data", "x", metadata("x"), `data = { part = "1" }`, "depends_on = [kubernetes_manifest.x]") +
		typedResource("secret_v1_data", "x", metadata("x"), `data = { part = "1" }`) +
		typedResource("node_taint", "x", `metadata { name = "NS" }`, "taint {\n key = \"mine\"\n value = \"1\"\n effect = \"NoSchedule\"\n}"))
	w.apply()
	w.planIsEmpty()

	w.patch("kubectl-label", deployment, "web", `{"metadata": {"labels": {"l": "2"}}}`)
	w.edit("web:1", "web:2", `whole = "1"`, `whole = "2"`)
	w.mentions(w.apply(), `"l" = "2" -> "1"`)
	w.equal(values{"l": "1", "tier": "one"}, w.get(deployment, "web", "metadata", "labels"))
	w.equal(values{"part": "1", "whole": "2"}, w.get(configMap, "x", "data"))
	w.equal(2, len(w.get("v1 Node", w.namespace, "spec", "taints").([]any)))

	w.configure(kept)
	w.apply()
	w.equal(values{"tier": "one"}, w.get(deployment, "web", "metadata", "labels"))
	w.equal("1", w.get(deployment, "web", "metadata", "annotations", "a"))
	w.equal([]any{values{"name": "KEPT", "value": "1"}}, w.get(deployment, "web", "spec", "template", "spec", "containers", "env"))
	w.equal(values{"theirs": "MQ=="}, w.get(secret, "x", "data"))
	w.equal([]any{values{"key": "theirs", "effect": "NoSchedule"}}, w.get("v1 Node", w.namespace, "spec", "taints"))
	w.planIsEmpty()
}

func TestDataSourcesReadObjectsAndAMissingOneIsNull(t *testing.T) {
	w := newWorkspace(t)
	w.create("kubectl-create", `{apiVersion: v1, kind: Secret, metadata: {name: x, labels: {kubernetes.io/a: b}}, stringData: {text: t, bytes: b}}
---
{apiVersion: v1, kind: Service, metadata: {name: x}, spec: {ports: [{port: 80}]}}`)
	w.must(w.cp.AddNodes(w.Context(), w.namespace))
	data := func(typeName, name string, body ...string) string {
		return strings.Replace(typedResource(typeName, name, body...), "resource", "data", 1)
	}
	kind := "api_version = \"v1\"\n kind = \"Service\""
	w.configure(data("resource", "missing", kind, metadata("missing")) + data("resource", "x", kind, metadata("x")) + data("resources", "x", kind, `namespace = "NS"`) +
		data("resources", "none", kind, `namespace = "NS"`, `label_selector = "a=b"`) +
		data("secret_v1", "x", metadata("x"), `binary_data = { bytes = "" }`) + data("service", "x", metadata("x")) + data("config_map_v1", "missing", metadata("missing")) +
		data("all_namespaces", "x") + data("server_version", "x") + data("nodes", "x") + `output "all" {
  sensitive = true
  value = [
    data.kubernetes_resource.missing.object, data.kubernetes_config_map_v1.missing.data, data.kubernetes_resource.x.object.spec.type,
    length(data.kubernetes_resources.x.objects), length(data.kubernetes_resources.none.objects),
    data.kubernetes_secret_v1.x.data, data.kubernetes_secret_v1.x.binary_data, data.kubernetes_secret_v1.x.metadata[0].labels,
    data.kubernetes_service.x.spec[0].port[0].target_port, contains(data.kubernetes_all_namespaces.x.namespaces, "NS"),
    data.kubernetes_server_version.x.major, contains(data.kubernetes_nodes.x.nodes[*].metadata[0].name, "NS"),
  ]
}`)
	w.apply()
	w.equal([]any{nil, nil, "ClusterIP", 1.0, 0.0, values{"text": "t"}, values{"bytes": "Yg=="}, values{"kubernetes.io/a": "b"}, "80", true, "1", true}, w.output("all"))
}

func TestFunctionsKeepIntegersExact(t *testing.T) {
	w := newWorkspace(t)
	document := "apiVersion: v1\nkind: X\nmetadata:\n  name: x\nspec:\n  big: 9007199254740993\n  none: null\n  part: 0.1\n"
	w.write("x.yaml", "\uFEFF"+strings.ReplaceAll(document, "\n", "\r\n"))
	w.write("two.yaml", "---\n"+document+"---\n# nothing\n---\n"+document)
	w.configure(`output "all" {
  value = [
    tostring(provider::kubernetes::manifest_decode(file("x.yaml")).spec.big),
    provider::kubernetes::manifest_encode(provider::kubernetes::manifest_decode(file("x.yaml"))),
    provider::kubernetes::manifest_encode(provider::kubernetes::manifest_decode_multi(file("two.yaml"))),
    can(provider::kubernetes::manifest_decode(file("two.yaml"))),
  ]
}`)
	w.apply()
	w.equal([]any{"9007199254740993", document, "---\n" + document + "---\n" + document, false}, w.output("all"))
}

// signRequests stands in for a signer until the test ends: it answers each approved request with the cluster's authority.
func (w *workspace) signRequests() {
	for ; w.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
		var requests certificatesv1.CertificateSigningRequestList
		_ = w.kube.List(w.Context(), &requests) // The next round repeats what fails.
		for _, request := range requests.Items {
			if len(request.Status.Conditions) > 0 {
				request.Status.Certificate = w.cp.CA.PEM
				_ = w.kube.Status().Update(w.Context(), &request)
			}
		}
	}
}

func TestRequestsIssueCredentialsAndEphemeralOnesStayOutOfState(t *testing.T) {
	w := newWorkspace(t)
	w.create("admin", `{apiVersion: v1, kind: ServiceAccount, metadata: {name: x}}`)
	_, key, err := ed25519.GenerateKey(rand.Reader)
	w.must(err)
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	w.must(err)
	w.write("request.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request})))
	signing := "spec {\n request = file(\"request.pem\")\n signer_name = \"graft.dev/test\"\n usages = [\"client auth\"]\n}"
	w.configure(typedResource("token_request_v1", "x", metadata("x"), `spec { audiences = ["a"] }`) +
		typedResource("certificate_signing_request_v1", "x", `metadata { name = "kept" }`, signing) +
		strings.Replace(typedResource("token_request_v1", "x", metadata("x")), "resource", "ephemeral", 1) +
		strings.Replace(typedResource("certificate_signing_request_v1", "x", `metadata { name = "passing" }`, signing), "resource", "ephemeral", 1) +
		typedResource("secret_v1", "x", metadata("x"), "data_wo_revision = 1",
			"data_wo = { token = ephemeral.kubernetes_token_request_v1.x.token, certificate = ephemeral.kubernetes_certificate_signing_request_v1.x.certificate }") +
		`output "all" { value = [kubernetes_certificate_signing_request_v1.x.certificate, length(split(".", nonsensitive(kubernetes_token_request_v1.x.token)))] }`)
	go w.signRequests()
	w.apply()
	w.equal([]any{string(w.cp.CA.PEM), 3.0}, w.output("all"))
	token, err := base64.StdEncoding.DecodeString(w.get(secret, "x", "data", "token").(string))
	w.must(err)
	w.equal(2, strings.Count(string(token), "."))
	w.omits(w.state(), string(token))
	w.equal(base64.StdEncoding.EncodeToString(w.cp.CA.PEM), w.get(secret, "x", "data", "certificate"))
	w.planIsEmpty()
}

func TestTheExampleAppliesAndSettles(t *testing.T) {
	w := newWorkspace(t)
	w.write("versions.tf", "")
	w.write("terraform.tfvars", fmt.Sprintf("kubeconfig = %q\nwait = false\n", filepath.Join(w.dir, "kubeconfig")))
	w.configure(w.read("../../../examples/terraform/main.tf"))
	w.apply()
	w.planIsEmpty()
}
