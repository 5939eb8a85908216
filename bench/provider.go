package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const providerBinary = "terraform-provider-kubernetes"

// Each configuration makes four times var.n objects.
const (
	configMapConfiguration = `
resource "kubernetes_config_map_v1" "app" {
  count = 4 * var.n
  metadata {
    name      = "app-${count.index}"
    namespace = "acme"
  }
  data = { a = "1", b = "true" }
}`
	typedConfiguration = `
resource "kubernetes_config_map_v1" "app" {
  count = var.n
  metadata {
    name      = "app-${count.index}"
    namespace = "acme"
    labels    = { team = "shop" }
  }
  data = { a = "1", b = "true" }
}
resource "kubernetes_secret_v1" "app" {
  count = var.n
  metadata {
    name      = "app-${count.index}"
    namespace = "acme"
  }
  data = { password = "example" }
}
resource "kubernetes_service_v1" "app" {
  count = var.n
  metadata {
    name      = "app-${count.index}"
    namespace = "acme"
  }
  spec {
    selector = { app = "web" }
    port { port = 80 }
  }
}
resource "kubernetes_deployment_v1" "app" {
  count            = var.n
  wait_for_rollout = false
  metadata {
    name      = "app-${count.index}"
    namespace = "acme"
  }
  spec {
    selector { match_labels = { app = "web" } }
    template {
      metadata { labels = { app = "web" } }
      spec {
        container {
          name  = "web"
          image = "example.com/web:1"
        }
      }
    }
  }
}`
	manifestConfiguration = `
resource "kubernetes_manifest" "config_map" {
  count    = var.n
  manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "app-${count.index}", namespace = "acme" }, data = { a = "1", b = "true" } }
}
resource "kubernetes_manifest" "secret" {
  count    = var.n
  manifest = { apiVersion = "v1", kind = "Secret", metadata = { name = "app-${count.index}", namespace = "acme" }, data = { password = base64encode("example") } }
}
resource "kubernetes_manifest" "service" {
  count    = var.n
  manifest = { apiVersion = "v1", kind = "Service", metadata = { name = "app-${count.index}", namespace = "acme" }, spec = { selector = { app = "web" }, ports = [{ port = 80 }] } }
}
resource "kubernetes_manifest" "deployment" {
  count = var.n
  manifest = { apiVersion = "apps/v1", kind = "Deployment", metadata = { name = "app-${count.index}", namespace = "acme" }, spec = {
    selector = { matchLabels = { app = "web" } }
    template = { metadata = { labels = { app = "web" } }, spec = { containers = [{ name = "web", image = "example.com/web:1" }] } }
  } }
}`
	// emptyConfiguration shows what OpenTofu itself needs for that many resources, with no plugin at all.
	emptyConfiguration = `resource "terraform_data" "app" { count = 4 * var.n }`
)

// workspace writes a configuration, and returns how to run OpenTofu on it with the provider in a folder.
func (b *bench) workspace(name, providerDir, configuration string) func(args ...string) command {
	b.write(name+"/main.tf", `terraform {
  required_providers {
    kubernetes = { source = "bench/kubernetes" }
  }
}
provider "kubernetes" { config_path = %q }
variable "n" { default = %d }
%s
`, b.fleet.Hub.KubeconfigPath, max(1, b.size/4), configuration)
	settings := b.write(name+".tfrc", "provider_installation {\n  dev_overrides { \"bench/kubernetes\" = %q }\n}\n", providerDir)
	return func(args ...string) command {
		c := b.tool("tofu", append([]string{"-chdir=" + name}, args...)...)
		c.env = []string{"TF_CLI_CONFIG_FILE=" + settings}
		return c
	}
}

// applyAndPlan fails unless the second plan is empty.
func (b *bench) applyAndPlan(name, providerDir, configuration string) (apply, plan time.Duration) {
	tofu := b.workspace(name, providerDir, configuration)
	applied, planned := b.execute(tofu("apply", "-auto-approve")), b.execute(tofu("plan", "-detailed-exitcode"))
	b.report(name+": processor time, apply and plan", "OpenTofu %.2f and %.2f s, the provider %.2f and %.2f s",
		applied.own.Seconds(), planned.own.Seconds(), applied.started.Seconds(), planned.started.Seconds())
	return applied.took, planned.took
}

func typedResources(b *bench)    { b.timeProvider("typed resources", typedConfiguration) }
func typedConfigMaps(b *bench)   { b.timeProvider("typed ConfigMaps", configMapConfiguration) }
func manifestResources(b *bench) { b.timeProvider("manifests", manifestConfiguration) }

func (b *bench) timeProvider(what, configuration string) {
	size := 4 * max(1, b.size/4)
	apply, plan := b.applyAndPlan("graft", b.binaries, configuration)
	objects := b.applications(b.hub)
	b.expectCount("objects", len(objects), size)
	all, writes := requests(b.fleet.Hub.ControlPlane, providerBinary)
	b.reportTime("apply", apply)
	b.reportTime("plan", plan)
	b.report("requests and writes an object", "%.2f and %.2f", float64(all)/float64(size), float64(writes)/float64(size))
	b.reportFloor(apply, b.floor(b.hub, objects))
	emptyApply, emptyPlan := b.applyAndPlan("empty", b.binaries, emptyConfiguration)
	b.report("OpenTofu alone", "%.2f s and %.2f s", emptyApply.Seconds(), emptyPlan.Seconds())

	if program, found := b.peer(providerBinary); found {
		b.freshServers()
		peerApply, peerPlan := b.applyAndPlan("peer", filepath.Dir(program), configuration)
		b.expectCount("objects of the predecessor", len(b.applications(b.hub)), size)
		b.compare(fmt.Sprintf("%d %s, apply", size, what), apply, "hashicorp/kubernetes", peerApply)
		b.compare(fmt.Sprintf("%d %s, plan", size, what), plan, "hashicorp/kubernetes", peerPlan)
	}
}

// smallPlans times a plan of one resource, and one that decodes a file of manifests.
func (b *bench) smallPlans() {
	stream := strings.Repeat(oneObject+"\n---\n", b.size)
	providers := [][2]string{{"graft", b.binaries}}
	if program, found := b.peer(providerBinary); found {
		providers = append(providers, [2]string{"hashicorp/kubernetes", filepath.Dir(program)})
	}
	for i, provider := range providers {
		tofu := b.workspace(fmt.Sprint("one", i), provider[1], fmt.Sprintf("resource \"kubernetes_config_map_v1\" \"one\" {\n metadata { name = \"one%d\" }\n}", i))
		b.execute(tofu("apply", "-auto-approve"))
		b.reportTime(provider[0]+": plan of one resource", b.median(3, tofu("plan", "-detailed-exitcode")).took)

		name := fmt.Sprint("decode", i)
		tofu = b.workspace(name, provider[1], `output "count" { value = length(provider::kubernetes::manifest_decode_multi(file("all.yaml"))) }`)
		must(os.WriteFile(filepath.Join(b.dir, name, "all.yaml"), []byte(stream), 0o600))
		planned := b.median(3, tofu("plan", "-no-color"))
		b.expectCount("lines with the right count", strings.Count(planned.stdout, fmt.Sprintf("count = %d\n", b.size)), 1)
		b.reportTime(fmt.Sprintf("%s: decoding %d manifests", provider[0], b.size), planned.took)
	}
}
