# One of each typed resource. The test changes the locals to update them all.
locals {
  round = "one"

  image = "app:1"

  count = 1
}

resource "kubernetes_namespace_v1" "all" {
  metadata {
    name   = "all"
    labels = { round = local.round }
  }
  wait_for_default_service_account = true
}

resource "kubernetes_config_map_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  data        = { a = local.round }
  binary_data = { b = "/w==" }
}

resource "kubernetes_secret_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  data        = { a = local.round }
  binary_data = { b = "/w==" }
}

resource "kubernetes_service_account_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  image_pull_secret {
    name = local.round
  }
  secret {
    name = "all"
  }
}

resource "kubernetes_default_service_account_v1" "all" {
  metadata {
    name      = "default"
    namespace = "NS"
    labels    = { round = local.round }
  }
  automount_service_account_token = false
}

resource "kubernetes_service_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  spec {
    type     = "NodePort"
    selector = { app = local.round }
    port {
      port        = 80
      target_port = "http"
    }
  }
}

resource "kubernetes_endpoints_v1" "all" {
  metadata {
    name      = "other"
    namespace = "NS"
    labels    = { round = local.round }
  }
  subset {
    address {
      ip = "192.0.2.${local.count}"
    }
    address {
      ip = "192.0.2.9"
    }
    port {
      port = 80
    }
  }
}

resource "kubernetes_endpoint_slice_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  address_type = "IPv4"
  endpoint {
    addresses = ["192.0.2.${local.count}"]
    condition {
      ready = false
    }
  }
  port {
    port = 80
    name = "http"
  }
}

resource "kubernetes_limit_range_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  spec {
    limit {
      type = "PersistentVolumeClaim"
      max  = { storage = "${local.count}0Gi" }
    }
  }
}

resource "kubernetes_resource_quota_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  spec {
    hard = { "count/nothings.graft.dev" = local.count }
  }
}

resource "kubernetes_persistent_volume_v1" "all" {
  metadata {
    name   = "all"
    labels = { round = local.round }
  }
  spec {
    access_modes = ["ReadWriteOnce", "ReadOnlyMany"]
    capacity     = { storage = "${local.count}Gi" }
    persistent_volume_source {
      host_path {
        path = "/data"
      }
    }
  }
}

resource "kubernetes_persistent_volume_claim_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  wait_until_bound = false
  spec {
    access_modes = ["ReadWriteOnce"]
    resources {
      requests = { storage = "1024Mi" }
    }
  }
}

resource "kubernetes_pod_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  depends_on   = [kubernetes_default_service_account_v1.all]
  target_state = ["Pending"]
  spec {
    container {
      name  = "app"
      image = "app"
    }
    toleration {
      key      = "a"
      operator = "Exists"
    }
  }
}

resource "kubernetes_replication_controller_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  spec {
    replicas = 0
    selector = { app = "all" }
    template {
      metadata {
        labels = { app = "all" }
      }
      spec {
        container {
          name  = "app"
          image = local.image
        }
      }
    }
  }
}

resource "kubernetes_deployment_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  wait_for_rollout = false
  spec {
    replicas = local.count
    selector {
      match_labels = { app = "all" }
    }
    template {
      metadata {
        labels = { app = "all" }
      }
      spec {
        security_context {
          run_as_user         = 1000
          supplemental_groups = [2, 1]
        }
        container {
          name  = "app"
          image = local.image
          args  = ["serve", ""]
          port {
            container_port = 80
          }
          env {
            name = "POD"
            value_from {
              field_ref {
                field_path = "metadata.name"
              }
            }
          }
          resources {
            limits = { cpu = "0.5", memory = "1024Mi" }
          }
          liveness_probe {
            http_get {
              port = 80
              path = "/"
            }
          }
          volume_mount {
            name       = "scratch"
            mount_path = "/tmp"
          }
        }
        toleration {
          key                = "a"
          effect             = "NoExecute"
          toleration_seconds = 10
        }
        volume {
          name = "scratch"
          empty_dir {}
        }
        volume {
          name = "both"
          projected {
            default_mode = "0440"
            sources {
              secret {
                name = "all"
              }
              config_map {
                name = "all"
              }
            }
          }
        }
      }
    }
  }
}

resource "kubernetes_daemon_set_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  wait_for_rollout = false
  spec {
    selector {
      match_labels = { app = "all" }
    }
    template {
      metadata {
        labels = { app = "all" }
      }
      spec {
        container {
          name  = "app"
          image = local.image
        }
      }
    }
  }
}

resource "kubernetes_stateful_set_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  wait_for_rollout = false
  spec {
    service_name = "all"
    selector {
      match_labels = { app = "all" }
    }
    template {
      metadata {
        labels = { app = "all" }
      }
      spec {
        container {
          name  = "app"
          image = local.image
        }
      }
    }
    volume_claim_template {
      metadata {
        name = "data"
      }
      spec {
        access_modes = ["ReadWriteOnce"]
        resources {
          requests = { storage = "1024Mi" }
        }
      }
    }
  }
}

resource "kubernetes_job_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  wait_for_completion = false
  spec {
    parallelism = local.count
    template {
      metadata {}
      spec {
        container {
          name  = "app"
          image = "app"
        }
      }
    }
  }
}

resource "kubernetes_cron_job_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  spec {
    schedule = "${local.count} * * * *"
    job_template {
      metadata {}
      spec {
        template {
          metadata {
            labels = { app = "all" }
          }
          spec {
            container {
              name  = "app"
              image = local.image
            }
          }
        }
      }
    }
  }
}

resource "kubernetes_horizontal_pod_autoscaler_v1" "all" {
  metadata {
    name      = "other"
    namespace = "NS"
    labels    = { round = local.round }
  }
  spec {
    max_replicas = local.count
    scale_target_ref {
      api_version = "apps/v1"
      kind        = "Deployment"
      name        = "all"
    }
  }
}

resource "kubernetes_horizontal_pod_autoscaler_v2" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  spec {
    max_replicas = 3
    scale_target_ref {
      api_version = "apps/v1"
      kind        = "Deployment"
      name        = "all"
    }
    metric {
      type = "Resource"
      resource {
        name = "memory"
        target {
          type          = "AverageValue"
          average_value = "${local.count}Gi"
        }
      }
    }
  }
}

resource "kubernetes_horizontal_pod_autoscaler" "all" {
  metadata {
    name      = "short"
    namespace = "NS"
    labels    = { round = local.round }
  }
  spec {
    max_replicas                      = 3
    target_cpu_utilization_percentage = 50 + local.count
    scale_target_ref {
      api_version = "apps/v1"
      kind        = "Deployment"
      name        = "all"
    }
  }
}

resource "kubernetes_pod_disruption_budget_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  spec {
    max_unavailable = "${local.count}0%"
    selector {
      match_labels = { app = "all" }
    }
  }
}

resource "kubernetes_priority_class_v1" "all" {
  metadata {
    name   = "all"
    labels = { round = local.round }
  }
  value       = 10
  description = local.round
}

resource "kubernetes_runtime_class_v1" "all" {
  metadata {
    name   = "all"
    labels = { round = local.round }
  }
  handler = "runc"
}

resource "kubernetes_ingress_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  spec {
    rule {
      host = "${local.round}.example"
      http {
        path {
          path = "/"
          backend {
            service {
              name = "all"
              port {
                number = 80
              }
            }
          }
        }
      }
    }
  }
}

resource "kubernetes_ingress_class_v1" "all" {
  metadata {
    name   = "all"
    labels = { round = local.round }
  }
  spec {
    controller = "graft.dev/none"
  }
}

resource "kubernetes_network_policy_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  spec {
    policy_types = ["Ingress", "Egress"]
    pod_selector {}
    egress {}
    ingress {
      ports {
        port = 80 + local.count
      }
      from {
        namespace_selector {}
      }
    }
  }
}

resource "kubernetes_role_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  rule {
    api_groups = [""]
    resources  = ["secrets", "pods"]
    verbs      = ["get", local.round]
  }
}

resource "kubernetes_role_binding_v1" "all" {
  metadata {
    name      = "all"
    namespace = "NS"
    labels    = { round = local.round }
  }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "Role"
    name      = "all"
  }
  subject {
    kind = "User"
    name = "user-${local.count}"
  }
}

resource "kubernetes_cluster_role_v1" "all" {
  metadata {
    name   = "all"
    labels = { round = local.round }
  }
  aggregation_rule {
    cluster_role_selectors {
      match_labels = { "rbac.authorization.k8s.io/aggregate-to-view" = "true" }
    }
  }
}

resource "kubernetes_cluster_role_binding_v1" "all" {
  metadata {
    name   = "all"
    labels = { round = local.round }
  }
  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = "view"
  }
  subject {
    kind = "User"
    name = "user-${local.count}"
  }
}

resource "kubernetes_storage_class_v1" "all" {
  metadata {
    name   = "all"
    labels = { round = local.round }
  }
  storage_provisioner = "graft.dev/none"
  mount_options       = ["b", "a"]
}

resource "kubernetes_csi_driver_v1" "all" {
  metadata {
    name   = "all"
    labels = { round = local.round }
  }
  spec {
    attach_required = false
  }
}

resource "kubernetes_api_service_v1" "all" {
  metadata {
    name   = "v1.all.graft.dev"
    labels = { round = local.round }
  }
  spec {
    group                  = "all.graft.dev"
    version                = "v1"
    group_priority_minimum = 100
    version_priority       = local.count
  }
}

resource "kubernetes_mutating_webhook_configuration_v1" "all" {
  metadata {
    name   = "all"
    labels = { round = local.round }
  }
  webhook {
    name                      = "all.graft.dev"
    admission_review_versions = ["v1"]
    side_effects              = "None"
    client_config {
      url = "https://127.0.0.1:1/"
    }
    rule {
      api_groups   = ["none.graft.dev"]
      api_versions = ["v1"]
      operations   = ["CREATE"]
      resources    = ["nothings"]
    }
  }
}

resource "kubernetes_validating_webhook_configuration_v1" "all" {
  metadata {
    name   = "all"
    labels = { round = local.round }
  }
  webhook {
    name                      = "all.graft.dev"
    admission_review_versions = ["v1"]
    side_effects              = "None"
    client_config {
      url = "https://127.0.0.1:1/"
    }
    rule {
      api_groups   = ["none.graft.dev"]
      api_versions = ["v1"]
      operations   = ["CREATE"]
      resources    = ["nothings"]
    }
  }
}

resource "kubernetes_validating_admission_policy_v1" "all" {
  metadata = { name = "all", labels = { round = local.round } }
  spec = {
    failure_policy    = "Fail"
    audit_annotations = []
    validations       = [{ expression = "true", message = local.round }]
    match_constraints = {
      object_selector = { label_selector = { match_labels = { a = "b" } } }
      resource_rules  = [{ api_groups = ["none.graft.dev"], api_versions = ["v1"], operations = ["CREATE"], resources = ["nothings"] }]
    }
  }
}
