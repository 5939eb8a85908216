terraform {
  required_providers {
    kubernetes = { source = "graft-fleet/kubernetes" }
  }
}

variable "kubeconfig" { type = string }

variable "wait" {
  description = "Turn this off on a cluster that runs no pods, such as the sandbox."
  default     = true
}

provider "kubernetes" {
  config_path      = var.kubeconfig
  report_unmanaged = true
}

resource "kubernetes_namespace_v1" "shop" {
  metadata {
    name = "shop"
  }
}

# Each of these keys is tracked. Keys that a cloud controller adds are never in a plan.
resource "kubernetes_service_v1" "web" {
  wait_for_load_balancer = var.wait

  metadata {
    name      = "web"
    namespace = kubernetes_namespace_v1.shop.id
    annotations = {
      "service.beta.kubernetes.io/aws-load-balancer-backend-protocol" = "http"
      "kubernetes.io/description"                                     = "The shop's front door"
    }
  }
  spec {
    type     = "LoadBalancer"
    selector = { app = "web" }
    port {
      port = 80
    }
  }
}

# With no replicas here, an autoscaler may set them.
resource "kubernetes_manifest" "web" {
  manifest = {
    apiVersion = "apps/v1"
    kind       = "Deployment"
    metadata   = { name = "web", namespace = kubernetes_namespace_v1.shop.id }
    spec = {
      selector = { matchLabels = { app = "web" } }
      template = {
        metadata = { labels = { app = "web" } }
        spec     = { containers = [{ name = "web", image = "nginx" }] }
      }
    }
  }
  wait {
    rollout = var.wait
  }
}

output "cluster_ip" {
  value = kubernetes_service_v1.web.spec[0].cluster_ip
}
