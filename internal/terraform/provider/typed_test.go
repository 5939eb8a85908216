package provider

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/graft-fleet/graft/internal/terraform/typed"
)

func TestEveryTypedResourceLivesItsWholeLife(t *testing.T) {
	w := newWorkspace(t)
	config := w.read("testdata/all.tf")
	declared := regexp.MustCompile(`(?m)^resource "(\w+)" "(\w+)"`).FindAllStringSubmatch(config, -1)
	for name, r := range typed.Resources() {
		definition := r.Definition()
		lasting := definition.Identify != nil && !strings.Contains(definition.Schema.Doc, "has removed")
		if lasting && definition.AliasOf == "" && !strings.Contains(config, `resource "`+name+`"`) {
			t.Errorf("testdata/all.tf lacks %s", name)
		}
	}
	var ids, imports strings.Builder
	for _, match := range declared {
		fmt.Fprintf(&ids, "%q = %[1]s.id\n", match[1]+"."+match[2])
	}
	w.configure(config + "output \"ids\" {\n value = {\n" + ids.String() + "}\n}\n")
	w.apply()
	w.planIsEmpty()

	w.edit(`round = "one"`, `round = "two"`, `image = "app:1"`, `image = "app:2"`, `count = 1`, `count = 2`)
	w.mentions(w.apply(), fmt.Sprintf("0 added, %d changed, 0 destroyed", len(declared)))
	w.equal("two", w.get(configMap, "all", "metadata", "labels", "round"))
	w.equal("app:2", w.get(deployment, "all", "spec", "template", "spec", "containers", "image"))
	w.planIsEmpty()

	for address, id := range w.output("ids").(values) {
		fmt.Fprintf(&imports, "import {\n to = %s\n id = %q\n}\n", address, id)
	}
	w.write("imports.tf", imports.String())
	w.write("terraform.tfstate", "")
	before := w.writes()
	w.mentions(w.apply(), fmt.Sprintf("%d imported, 0 added, 0 changed, 0 destroyed", len(declared)))
	w.equal(before, w.writes())
	w.mentions(w.apply("-destroy"), fmt.Sprintf("%d destroyed", len(declared)))
}

func TestAnyConfiguredKeyIsTrackedWhateverItsPrefix(t *testing.T) {
	w := newWorkspace(t)
	keys := `annotations = {
	  "service.beta.kubernetes.io/aws-load-balancer-ssl-cert" = "arn"
	  "kubernetes.io/ingress.class" = "nginx"
	  "kubernetes.io/anything" = "mine"
	}`
	w.configure(typedResource("service", "x", metadata("x", keys), "spec {\n port { port = 80 }\n}") +
		typedResource("default_service_account", "x", metadata("default")) +
		typedResource("pod", "x", metadata("x", keys), `target_state = ["Pending"]`, "depends_on = [kubernetes_default_service_account.x]",
			"spec {\n container {\n name = \"a\"\n image = \"a\"\n }\n}"))
	w.apply()
	for _, kind := range []string{"v1 Service", "v1 Pod"} {
		w.patch("a-controller", kind, "x", `{"metadata": {"annotations": {"cloud.google.com/neg-status": "{}"}}}`)
	}
	w.planIsEmpty()

	w.patch("kubectl-edit", "v1 Service", "x", `{"metadata": {"annotations": {"kubernetes.io/anything": "theirs"}}}`)
	w.patch("kubectl-edit", "v1 Pod", "x", `{"metadata": {"annotations": {"kubernetes.io/ingress.class": null}}}`)
	w.mentions(w.apply(), `"kubernetes.io/anything" = "theirs" -> "mine"`, `+ "kubernetes.io/ingress.class" = "nginx"`, "0 added, 2 changed")

	w.patch("kubectl-edit", "v1 Pod", "x", `{"metadata": {"annotations": {"kubernetes.io/anything": "theirs"}}}`)
	w.edit(`"kubernetes.io/anything" = "mine"`, "")
	w.apply()
	for _, kind := range []string{"v1 Service", "v1 Pod"} {
		w.equal(values{
			"service.beta.kubernetes.io/aws-load-balancer-ssl-cert": "arn", "kubernetes.io/ingress.class": "nginx", "cloud.google.com/neg-status": "{}",
		}, w.get(kind, "x", "metadata", "annotations"))
	}
}

func TestAControllersAnnotationNeedsNoIgnoreList(t *testing.T) {
	w := newWorkspace(t)
	w.configure("provider \"kubernetes\" { report_unmanaged = true }\n" + typedResource("config_map_v1", "x", metadata("x", `annotations = { a = "b" }`)))
	w.apply()
	w.patch("rancher", configMap, "x", `{"metadata": {"annotations": {"field.cattle.io/publicEndpoints": "[]"}}}`)
	w.patch("kubectl-label", configMap, "x", `{"metadata": {"labels": {"by-hand": "yes"}}}`)
	plan := w.planIsEmpty()
	w.mentions(plan, `metadata.labels["by-hand"]`)
	w.omits(plan, "cattle")
}

func TestARolloutRestartIsNoDrift(t *testing.T) {
	w := newWorkspace(t)
	w.configure(typedDeployment("", ""))
	w.apply()
	w.patch("kubectl-rollout", deployment, "web", `{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}}`)
	w.planIsEmpty()
}

func TestTheFirstAnnotationJoinsTheOthers(t *testing.T) {
	w := newWorkspace(t)
	w.configure(typedResource("config_map_v1", "x", metadata("x", "# here")))
	w.apply()
	w.patch("other", configMap, "x", `{"metadata": {"annotations": {"kubernetes.io/theirs": "1"}}}`)
	w.edit("# here", `annotations = { mine = "2" }`)
	w.apply()
	w.equal(values{"kubernetes.io/theirs": "1", "mine": "2"}, w.get(configMap, "x", "metadata", "annotations"))
}

func TestAnUpdateKeepsFieldsAndContainersOfOthers(t *testing.T) {
	w := newWorkspace(t)
	w.configure(typedDeployment("", ""))
	w.apply()
	w.patch("kubectl-patch", deployment, "web", `{"spec": {"replicas": 4, "template": {"spec": {"hostUsers": false, "containers": [{"name": "sidecar", "image": "s"}]}}}}`)
	w.edit("web:1", "web:2")
	w.omits(w.apply(), "sidecar", "host_users")
	w.equal(false, w.get(deployment, "web", "spec", "template", "spec", "hostUsers"))
	w.equal(int64(4), w.get(deployment, "web", "spec", "replicas"))
	w.equal(2, len(w.get(deployment, "web", "spec", "template", "spec", "containers").([]any)))
}

func TestDriftInBlocksAndDefaultsIsRepaired(t *testing.T) {
	w := newWorkspace(t)
	w.configure(typedDeployment("replicas = 2", "args = [\"a\"]\n env {\n name = \"A\"\n value = \"a\"\n }\n env {\n name = \"B\"\n value = \"\"\n }"))
	w.apply()
	wanted := w.get(deployment, "web", "spec")
	w.patch("kubectl-edit", deployment, "web", `{"spec": {"replicas": 3, "paused": true, "template": {"spec": {"automountServiceAccountToken": null,
		"containers": [{"name": "web", "args": ["a", "b"], "env": [{"name": "A", "$patch": "delete"}, {"name": "B", "value": "b"}]}]}}}}`)
	w.mentions(w.apply(), `replicas = "3" -> "2"`, "paused = true -> false")
	w.equal(wanted, w.get(deployment, "web", "spec"))
	w.planIsEmpty()
}

func TestWhatLeavesTheConfigurationLeavesTheObject(t *testing.T) {
	w := newWorkspace(t)
	w.configure(typedDeployment("", ""))
	w.apply()
	plain := w.get(deployment, "web", "spec")
	w.configure(typedDeployment("replicas = 3", "resources { limits = { cpu = 1 } }\n liveness_probe {\n tcp_socket { port = 80 }\n }"))
	w.edit("container {", "service_account_name = \"other\"\n host_users = false\n node_selector = { a = \"b\" }\n container {")
	w.apply()
	w.equal("other", w.get(deployment, "web", "spec", "template", "spec", "serviceAccountName"))
	w.configure(typedDeployment("", ""))
	w.apply()
	w.equal(plain, w.get(deployment, "web", "spec"))
	w.planIsEmpty()
}

func TestValuesMayBeUnknownUntilTheApply(t *testing.T) {
	w := newWorkspace(t)
	w.configure(`resource "terraform_data" "x" { input = "1" }
locals { late = terraform_data.x.output }
` + typedDeployment("replicas = local.late", `args = [local.late]
dynamic "env" {
  for_each = toset([local.late])
  content {
    name  = "V${env.value}"
    value = local.late
  }
}
port { container_port = local.late }`) +
		typedResource("service_account_v1", "x", metadata("x", "labels = { a = local.late }"), "secret { name = local.late }") +
		typedResource("manifest", "x", `manifest = yamldecode("{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: `+w.namespace+`}, data: {a: '${local.late}'}}")`))
	w.apply()
	w.edit(`input = "1"`, `input = "2"`)
	w.mentions(w.apply(), "0 added, 4 changed, 0 destroyed")
	w.equal([]any{values{"name": "V2", "value": "2"}}, w.get(deployment, "web", "spec", "template", "spec", "containers", "env"))
	w.equal("2", w.get(configMap, "x", "data", "a"))
	w.planIsEmpty()
}

func TestTheServersDefaultsBlockNoChange(t *testing.T) {
	w := newWorkspace(t)
	w.configure(typedDeployment("# strategy", "") + typedResource("service_v1", "x", metadata("x"), "spec {\n type = \"NodePort\"\n port { port = 80 }\n}") +
		strings.ReplaceAll(strings.Replace(deploymentManifest(""), "spec = {", "spec = {\n # other", 1), `"web"`, `"other"`))
	w.apply()
	w.edit("# strategy", `strategy { type = "Recreate" }`, "# other", `strategy = { type = "Recreate" }`, `"NodePort"`, "\"ExternalName\"\n external_name = \"a.example\"")
	w.mentions(w.apply(), "0 added, 3 changed")
	w.equal(values{"type": "Recreate"}, w.get(deployment, "web", "spec", "strategy"))
	w.equal(values{"type": "Recreate"}, w.get(deployment, "other", "spec", "strategy"))
	w.planIsEmpty()
}

func TestAnEmptyValueThatAControllerFillsIsTheControllers(t *testing.T) {
	w := newWorkspace(t)
	w.configure(typedResource("config_map_v1", "x", metadata("x"), `data = { ca = "", round = "1" }`) + manifest("y", configMap, `data = { ca = "", round = "1" }`))
	w.apply()
	for _, name := range []string{"x", "y"} {
		w.patch("cert-manager-cainjector", configMap, name, `{"data": {"ca": "filled"}}`)
	}
	w.planIsEmpty()
	w.edit(`"1"`, `"2"`)
	w.apply()
	for _, name := range []string{"x", "y"} {
		w.equal(values{"ca": "filled", "round": "2"}, w.get(configMap, name, "data"))
	}
}

func TestAMoveToTheVersionedNameWritesNothing(t *testing.T) {
	w := newWorkspace(t)
	w.configure(typedResource("config_map", "x", metadata("x"), `data = { a = "1", b = "2" }`))
	w.apply()
	before := w.writes()
	w.edit(`resource "kubernetes_config_map"`, "moved {\n from = kubernetes_config_map.x\n to = kubernetes_config_map_v1.x\n}\nresource \"kubernetes_config_map_v1\"")
	w.mentions(w.apply(), "0 added, 0 changed, 0 destroyed")
	w.equal(before, w.writes())
	w.edit(`, b = "2"`, "")
	w.apply()
	w.equal(values{"a": "1"}, w.get(configMap, "x", "data"))
}

// The object and the state stand in for the predecessor's: they are written here in its form.
func TestThePredecessorsDeploymentIsTakenOverWithoutARollout(t *testing.T) {
	w := newWorkspace(t)
	w.create("HashiCorp", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {old: label}}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {automountServiceAccountToken: true, enableServiceLinks: true, shareProcessNamespace: false,
  securityContext: {supplementalGroups: [2, 1]},
  containers: [{name: web, image: "web:1", env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k, optional: false}}}]}]}}}}`)
	w.patch("rancher", deployment, "web", `{"metadata": {"labels": {"theirs": "label"}}}`)
	w.write("terraform.tfstate", strings.ReplaceAll(w.read("testdata/predecessor.tfstate"), "NAMESPACE", w.namespace))
	w.configure(strings.Replace(typedDeployment("", "env {\n name = \"A\"\n value_from {\n secret_key_ref {\n name = \"s\"\n key = \"k\"\n }\n }\n }"),
		`name = "web"`, "name = \"web\"\n labels = { old = \"label\" }", 1))
	w.edit("container {", "security_context { supplemental_groups = [1, 2] }\n container {")
	w.mentions(w.apply(), "0 added, 0 changed, 0 destroyed")
	w.equal(0, w.writes())

	w.edit(`old = "label"`, `new = "label"`)
	w.apply()
	w.equal(values{"new": "label", "theirs": "label"}, w.get(deployment, "web", "metadata", "labels"))
	w.equal(int64(1), w.get(deployment, "web", "metadata", "generation"))
	w.planIsEmpty()
}

func TestWriteOnlyDataFollowsItsRevisionAndStaysOutOfState(t *testing.T) {
	w := newWorkspace(t)
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	w.configure(typedResource("secret_v1", "x", metadata("x", "# here"), `data_wo = { a = "planted-one", b = "planted-b" }`, "data_wo_revision = 1"))
	w.omits(w.apply()+w.state(), "planted", encoded("planted-one"))
	w.edit("planted-one", "planted-two", "# here", `labels = { a = "b" }`)
	w.apply()
	w.equal(encoded("planted-one"), w.get(secret, "x", "data", "a"))
	w.edit("revision = 1", "revision = 2", `, b = "planted-b"`, "")
	w.omits(w.apply()+w.state(), "planted", encoded("planted-two"))
	w.equal(values{"a": encoded("planted-two")}, w.get(secret, "x", "data"))
	w.planIsEmpty()
}

func TestFailuresNameTheirCauseAndAFailedWaitKeepsTheObject(t *testing.T) {
	w := newWorkspace(t)
	w.create("kubectl-create", `{apiVersion: v1, kind: ConfigMap, metadata: {name: taken}}`)
	w.configure(strings.Replace(typedDeployment("", ""), "wait_for_rollout = false", `timeouts { create = "2s" }`, 1) +
		typedResource("service_v1", "bad", metadata("bad"), "spec {\n port {\n port = 80\n protocol = \"PIGEON\"\n }\n}") +
		typedResource("config_map_v1", "taken", metadata("taken")) +
		typedResource("pod_disruption_budget", "old", metadata("old"), `spec { max_unavailable = 1 }`))
	w.mentions(w.failToApply(), `: protocol = "PIGEON"`, "timed out waiting for Deployment", "already exists; import it", "Use kubernetes_pod_disruption_budget_v1")
	w.mentions(w.state(), `"type":"kubernetes_deployment_v1"`)
	w.omits(w.state(), "taken")
}

func TestRemovingAComputedAttributeReplacesNothing(t *testing.T) {
	w := newWorkspace(t)
	const container = "container {\n name = \"a\"\n image = \"a\"\n image_pull_policy = \"Never\" # gone\n resources {\n limits = { cpu = 1 } # gone\n }\n }"
	config := typedResource("persistent_volume_claim_v1", "x", metadata("x"), "wait_until_bound = false",
		"spec {\n storage_class_name = \"fast\" # gone\n access_modes = [\"ReadWriteOnce\"]\n resources { requests = { storage = \"1Gi\" } }\n}") +
		typedResource("service_v1", "x", metadata("x"), "spec {\n cluster_ip = \"None\" # gone\n port { port = 80 }\n}") +
		typedResource("job_v1", "x", metadata("x"), "wait_for_completion = false",
			"spec {\n completion_mode = \"Indexed\" # gone\n template {\n metadata {}\n spec {\n "+container+"\n }\n }\n}") +
		typedResource("service_account_v1", "x", metadata("x")) +
		typedResource("pod_v1", "x", metadata("x"), `target_state = ["Pending"]`, "depends_on = [kubernetes_service_account_v1.x]",
			"spec {\n service_account_name = \"x\" # gone\n "+container+"\n}")
	w.configure(config)
	w.apply()
	w.configure(regexp.MustCompile(`.*# gone`).ReplaceAllString(config, ""))
	w.planIsEmpty()
	w.edit(`name = "x"`, "name = \"x\"\n labels = { a = \"b\" }")
	w.mentions(w.apply(), "0 added, 5 changed, 0 destroyed")
	w.equal([]any{"fast", "None"}, []any{w.get("v1 PersistentVolumeClaim", "x", "spec", "storageClassName"), w.get("v1 Service", "x", "spec", "clusterIP")})
	w.edit("port { port", "type = \"NodePort\"\n port { port")
	w.mentions(w.apply(), "1 added, 0 changed, 1 destroyed")
}

func TestAnImmutableChangeReplacesAndAGeneratedNameStays(t *testing.T) {
	w := newWorkspace(t)
	w.configure(typedResource("config_map_v1", "x", "metadata {\n generate_name = \"x-\"\n namespace = \"NS\"\n labels = { a = \"a\" }\n}", "immutable = true", `data = { a = "1" }`))
	w.apply()
	w.edit(`a = "a"`, `b = "b"`)
	w.mentions(w.apply(), "0 added, 1 changed, 0 destroyed")
	w.edit(`"1"`, `"2"`)
	w.mentions(w.apply(), "1 added, 0 changed, 1 destroyed")
}
