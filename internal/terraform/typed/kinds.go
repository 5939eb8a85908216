package typed

import (
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/internal/terraform/shape"
)

// kind is what sets one typed resource apart. Names are without the prefix "kubernetes_".
type kind struct {
	name, alias string
	apiVersion  string
	object      any
	// version is the schema's, as in the predecessor.
	version       int64
	clusterScoped bool
	// successor replaces a resource whose API Kubernetes has removed.
	successor string
	// readable gives the kind a data source of the same names.
	readable bool
	// shape changes the derived schema.
	shape func(*shape.Node) *shape.Node
	// fixed has the attributes whose change replaces the object. A path that ends in ".*" means all
	// attributes of a block, apart from those in mutable.
	fixed, mutable string
	// replaces finds other changes that the server would refuse.
	replaces func(prior, planned schema.Values) []schema.Path
	wait     *wait
	timeout  time.Duration
	// send changes the object on its way to the server, and view the live one on its way back.
	send, view func(object schema.Values)
	// issue makes the resource a request whose answer is kept in state, and no lasting object.
	issue issuer
	// preexisting says that the cluster creates the object.
	preexisting bool
}

const (
	admissionAPI  = "admissionregistration.k8s.io/v1"
	networkingAPI = "networking.k8s.io/v1"
	rbacAPI       = "rbac.authorization.k8s.io/v1"
	storageAPI    = "storage.k8s.io/v1"
)

var kinds = []*kind{
	{
		name: "namespace_v1", alias: "namespace", apiVersion: "v1", object: corev1.Namespace{}, clusterScoped: true, readable: true,
		shape: dropping("spec"), timeout: 5 * time.Minute, wait: defaultAccountWait,
	},
	{name: "config_map_v1", alias: "config_map", apiVersion: "v1", object: corev1.ConfigMap{}, readable: true, replaces: frozenData},
	{
		name: "secret_v1", alias: "secret", apiVersion: "v1", object: corev1.Secret{}, readable: true,
		shape: secretShape, fixed: "type", replaces: frozenData, timeout: time.Minute, wait: tokenWait,
	},
	{name: "service_account_v1", alias: "service_account", apiVersion: "v1", object: corev1.ServiceAccount{}, readable: true, shape: accountShape},
	{
		name: "default_service_account_v1", alias: "default_service_account", apiVersion: "v1", object: corev1.ServiceAccount{},
		shape: defaultAccountShape, preexisting: true, timeout: 30 * time.Second,
	},
	{
		name: "service_v1", alias: "service", apiVersion: "v1", object: corev1.Service{}, version: 1, readable: true,
		shape: loadBalancerStatus("hostname", "ip", "ip_mode"), send: sendService, view: viewService, replaces: serviceAddress,
		wait: loadBalancerWait(true),
	},
	{name: "endpoints_v1", alias: "endpoints", apiVersion: "v1", object: corev1.Endpoints{}, readable: true}, //nolint:staticcheck // The API is still served.
	{name: "endpoint_slice_v1", apiVersion: "discovery.k8s.io/v1", object: discoveryv1.EndpointSlice{}, readable: true, fixed: "address_type"},
	{name: "limit_range_v1", alias: "limit_range", apiVersion: "v1", object: corev1.LimitRange{}},
	{name: "resource_quota_v1", alias: "resource_quota", apiVersion: "v1", object: corev1.ResourceQuota{}, fixed: "spec.scopes"},
	{
		name: "persistent_volume_v1", alias: "persistent_volume", apiVersion: "v1", object: corev1.PersistentVolume{}, clusterScoped: true,
		readable: true, fixed: "spec.persistent_volume_source spec.volume_mode", replaces: volumeAffinity,
	},
	{
		name: "persistent_volume_claim_v1", alias: "persistent_volume_claim", apiVersion: "v1", object: corev1.PersistentVolumeClaim{},
		readable: true, fixed: "spec.* spec.resources.limits", mutable: "resources volume_attributes_class_name", replaces: shrunkClaim,
		timeout: 5 * time.Minute, wait: boundWait,
	},

	{
		name: "pod_v1", alias: "pod", apiVersion: "v1", object: corev1.Pod{}, version: 1, readable: true,
		fixed: "spec.*", mutable: "active_deadline_seconds scheduling_gates", view: viewPod, timeout: 5 * time.Minute, wait: phaseWait,
	},
	{name: "replication_controller_v1", alias: "replication_controller", apiVersion: "v1", object: corev1.ReplicationController{}, version: 1, shape: controllerShape, wait: replicasWait},
	{name: "deployment_v1", alias: "deployment", apiVersion: "apps/v1", object: appsv1.Deployment{}, version: 1, fixed: "spec.selector", send: sendDeployment, wait: rolloutWait},
	{name: "daemon_set_v1", alias: "daemonset", apiVersion: "apps/v1", object: appsv1.DaemonSet{}, version: 1, fixed: "spec.selector", wait: rolloutWait},
	{
		name: "stateful_set_v1", alias: "stateful_set", apiVersion: "apps/v1", object: appsv1.StatefulSet{}, version: 1, wait: rolloutWait,
		fixed: "spec.selector spec.service_name spec.volume_claim_template spec.pod_management_policy",
	},
	{
		name: "job_v1", alias: "job", apiVersion: "batch/v1", object: batchv1.Job{}, version: 1, timeout: time.Minute, wait: completionWait,
		fixed: "spec.*", mutable: "active_deadline_seconds backoff_limit manual_selector max_failed_indexes parallelism " +
			"pod_replacement_policy suspend ttl_seconds_after_finished",
	},
	{name: "cron_job_v1", apiVersion: "batch/v1", object: batchv1.CronJob{}},
	{name: "cron_job", apiVersion: "batch/v1beta1", object: batchv1.CronJob{}, version: 1, successor: "cron_job_v1"},

	{name: "horizontal_pod_autoscaler_v1", apiVersion: "autoscaling/v1", object: autoscalingv1.HorizontalPodAutoscaler{}},
	{
		name: "horizontal_pod_autoscaler_v2", alias: "horizontal_pod_autoscaler", apiVersion: "autoscaling/v2", object: autoscalingv2.HorizontalPodAutoscaler{},
		shape: autoscalerShape, send: sendAutoscaler, view: viewAutoscaler,
	},
	{
		name: "horizontal_pod_autoscaler_v2beta2", apiVersion: "autoscaling/v2beta2", object: autoscalingv2.HorizontalPodAutoscaler{},
		shape: autoscalerShape, successor: "horizontal_pod_autoscaler_v2",
	},
	{name: "pod_disruption_budget_v1", apiVersion: "policy/v1", object: policyv1.PodDisruptionBudget{}},
	{name: "pod_disruption_budget", apiVersion: "policy/v1beta1", object: policyv1.PodDisruptionBudget{}, successor: "pod_disruption_budget_v1"},
	{
		name: "priority_class_v1", alias: "priority_class", apiVersion: "scheduling.k8s.io/v1", object: schedulingv1.PriorityClass{},
		clusterScoped: true, fixed: "value preemption_policy",
	},
	{name: "runtime_class_v1", apiVersion: "node.k8s.io/v1", object: nodev1.RuntimeClass{}, clusterScoped: true, fixed: "handler"},

	{
		name: "ingress_v1", apiVersion: networkingAPI, object: networkingv1.Ingress{}, readable: true,
		shape: loadBalancerStatus("hostname", "ip"), timeout: 20 * time.Minute, wait: loadBalancerWait(nil),
	},
	{
		name: "ingress", apiVersion: "extensions/v1beta1", object: extensionsv1beta1.Ingress{}, version: 1, readable: true,
		shape: loadBalancerStatus("hostname", "ip"), wait: loadBalancerWait(nil), successor: "ingress_v1",
	},
	{name: "ingress_class_v1", alias: "ingress_class", apiVersion: networkingAPI, object: networkingv1.IngressClass{}, clusterScoped: true, fixed: "spec.controller"},
	{name: "network_policy_v1", alias: "network_policy", apiVersion: networkingAPI, object: networkingv1.NetworkPolicy{}},

	{name: "role_v1", alias: "role", apiVersion: rbacAPI, object: rbacv1.Role{}},
	{name: "role_binding_v1", alias: "role_binding", apiVersion: rbacAPI, object: rbacv1.RoleBinding{}, fixed: "role_ref"},
	{name: "cluster_role_v1", alias: "cluster_role", apiVersion: rbacAPI, object: rbacv1.ClusterRole{}, clusterScoped: true},
	{name: "cluster_role_binding_v1", alias: "cluster_role_binding", apiVersion: rbacAPI, object: rbacv1.ClusterRoleBinding{}, clusterScoped: true, fixed: "role_ref"},

	{
		name: "storage_class_v1", alias: "storage_class", apiVersion: storageAPI, object: storagev1.StorageClass{}, clusterScoped: true,
		readable: true, fixed: "storage_provisioner parameters reclaim_policy volume_binding_mode",
	},
	{name: "csi_driver_v1", apiVersion: storageAPI, object: storagev1.CSIDriver{}, clusterScoped: true, fixed: "spec.attach_required spec.volume_lifecycle_modes"},
	{name: "csi_driver", apiVersion: "storage.k8s.io/v1beta1", object: storagev1.CSIDriver{}, clusterScoped: true, successor: "csi_driver_v1"},

	{name: "api_service_v1", alias: "api_service", apiVersion: "apiregistration.k8s.io/v1", object: apiregistrationv1.APIService{}, clusterScoped: true},
	{
		name: "mutating_webhook_configuration_v1", alias: "mutating_webhook_configuration", apiVersion: admissionAPI,
		object: admissionv1.MutatingWebhookConfiguration{}, clusterScoped: true, readable: true,
	},
	{
		name: "validating_webhook_configuration_v1", alias: "validating_webhook_configuration", apiVersion: admissionAPI,
		object: admissionv1.ValidatingWebhookConfiguration{}, clusterScoped: true,
	},
	{name: "validating_admission_policy_v1", apiVersion: admissionAPI, object: admissionv1.ValidatingAdmissionPolicy{}, clusterScoped: true, shape: policyShape},

	tokenRequest, signingRequest,
	{
		name: "certificate_signing_request", apiVersion: "certificates.k8s.io/v1beta1", object: certificatesv1.CertificateSigningRequest{},
		clusterScoped: true, shape: signingShape, issue: issueCertificate, successor: "certificate_signing_request_v1",
	},
}

var (
	tokenRequest = &kind{
		name: "token_request_v1", apiVersion: "authentication.k8s.io/v1", object: authenticationv1.TokenRequest{},
		shape: tokenShape, issue: issueToken, fixed: "spec",
	}
	signingRequest = &kind{
		name: "certificate_signing_request_v1", apiVersion: "certificates.k8s.io/v1", object: certificatesv1.CertificateSigningRequest{},
		clusterScoped: true, shape: signingShape, issue: issueCertificate, fixed: "spec auto_approve", timeout: 5 * time.Minute,
	}
)

// Resources returns the typed resources by type name.
func Resources() map[string]engine.Resource {
	resources := map[string]engine.Resource{}
	for _, k := range kinds {
		r := newResource(k)
		resources[prefix+k.name] = r
		if k.alias != "" {
			resources[prefix+k.alias] = alias{r}
		}
	}
	return resources
}

const prefix = "kubernetes_"

// alias serves a resource under its name without a version.
type alias struct{ *resource }

func (a alias) Definition() *schema.Definition {
	definition := a.resource.Definition()
	definition.AliasOf = prefix + a.name
	return definition
}
