package shape

import (
	"strings"

	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// This file has each way in which the schemas depart from the API types, mostly to agree with
// hashicorp/kubernetes. A key is a Go type's name and a JSON field's.

// fields turns lines of a type and its fields into a set of keys.
func fields(table string) map[string]bool {
	keys := map[string]bool{}
	for line := range strings.Lines(table) {
		words := strings.Fields(line)
		for i := 1; i < len(words); i++ {
			keys[words[0]+"."+words[i]] = true
		}
	}
	return keys
}

// renamed has the names that are not the field's in snake case. A key without a type holds for all types.
var renamed = map[string]string{
	"containers": "container", "initContainers": "init_container", "volumes": "volume", "volumeMounts": "volume_mount",
	"volumeDevices": "volume_device", "tolerations": "toleration", "topologySpreadConstraints": "topology_spread_constraint",
	"readinessGates": "readiness_gate", "sysctls": "sysctl", "httpHeaders": "http_header", "nodeSelectorTerms": "node_selector_term",
	"ports": "port", "rules": "rule", "subjects": "subject", "webhooks": "webhook", "paths": "path", "metrics": "metric",
	"policies": "policy", "subsets": "subset", "volumeClaimTemplates": "volume_claim_template",

	"NetworkPolicyIngressRule.ports": "ports", "NetworkPolicyEgressRule.ports": "ports", "PodDNSConfig.options": "option",
	"LimitRangeSpec.limits": "limit", "ScopeSelector.matchExpressions": "match_expression",
	"EndpointSubset.addresses": "address", "EndpointSubset.notReadyAddresses": "not_ready_address",
	"EndpointSlice.endpoints": "endpoint", "Endpoint.conditions": "condition",
	"ServiceAccount.secrets": "secret", "ServiceAccount.imagePullSecrets": "image_pull_secret",
	"PodFailurePolicyRule.onPodConditions": "on_pod_condition",

	"cephfs": "ceph_fs", "targetWWNs": "target_ww_ns", "runAsUserName": "run_as_username", "timeZone": "timezone",
	"DaemonSetSpec.updateStrategy": "strategy", "StorageClass.provisioner": "storage_provisioner",
	"PersistentVolumeSpec.PersistentVolumeSource": "persistent_volume_source",
	"AzureDiskVolumeSource.diskURI":               "data_disk_uri",
	"GlusterfsVolumeSource.endpoints":             "endpoints_name", "GlusterfsPersistentVolumeSource.endpoints": "endpoints_name",
	"RBDVolumeSource.monitors": "ceph_monitors", "RBDPersistentVolumeSource.monitors": "ceph_monitors",
	"RBDVolumeSource.user": "rados_user", "RBDPersistentVolumeSource.user": "rados_user",
	"RBDVolumeSource.image": "rbd_image", "RBDPersistentVolumeSource.image": "rbd_image",
	"RBDVolumeSource.pool": "rbd_pool", "RBDPersistentVolumeSource.pool": "rbd_pool",
}

// omitted fields are the server's, cannot be written with the object, or belong to drivers that Kubernetes has removed.
var omitted = fields(`
	ObjectMeta selfLink creationTimestamp deletionTimestamp deletionGracePeriodSeconds ownerReferences finalizers managedFields
	PodSpec serviceAccount ephemeralContainers
	VolumeSource scaleIO storageos portworxVolume
	PersistentVolumeSource scaleIO storageos portworxVolume
	PersistentVolumeClaim status
	Secret stringData
	Endpoint deprecatedTopology
	NodeSpec configSource externalID
	CertificateSigningRequestSpec username uid groups extra
`)

// computed fields are filled in by the cluster, so a plan leaves them unknown when they are not configured.
var computed = fields(`
	ObjectMeta name
	PodSpec hostname imagePullSecrets nodeName readinessGates schedulerName serviceAccountName priority preemptionPolicy overhead
	Container imagePullPolicy resources restartPolicy terminationMessagePolicy
	ResourceRequirements limits requests
	AzureDiskVolumeSource kind
	RBDVolumeSource keyring
	RBDPersistentVolumeSource keyring
	SecretReference namespace
	DeploymentSpec replicas strategy
	DeploymentStrategy rollingUpdate
	DaemonSetSpec updateStrategy
	DaemonSetUpdateStrategy rollingUpdate
	StatefulSetSpec replicas persistentVolumeClaimRetentionPolicy podManagementPolicy revisionHistoryLimit
	JobSpec completionMode selector podReplacementPolicy
	ServiceSpec clusterIP clusterIPs externalTrafficPolicy healthCheckNodePort internalTrafficPolicy ipFamilies ipFamilyPolicy
	ServiceSpec sessionAffinityConfig
	SessionAffinityConfig clientIP
	ClientIPConfig timeoutSeconds
	ServicePort nodePort targetPort
	PersistentVolumeClaimSpec storageClassName volumeMode volumeName
	PersistentVolumeSpec claimRef nodeAffinity
	LimitRangeItem defaultRequest
	Secret data
	Subject apiGroup
	ClusterRole rules
	IngressSpec ingressClassName
	IngressBackend servicePort
	IngressClassParametersReference scope
	HorizontalPodAutoscalerSpec targetCPUUtilizationPercentage behavior metrics
	HorizontalPodAutoscalerBehavior scaleDown scaleUp
	CSIDriverSpec attachRequired fsGroupPolicy podInfoOnMount requiresRepublish seLinuxMount storageCapacity volumeLifecycleModes
	TokenRequestSpec audiences expirationSeconds
`)

// sticky fields are computed, and cannot change once they are set. See also [Fixed].
var sticky = fields(`
	PersistentVolumeSpec nodeAffinity
	ServiceSpec clusterIP clusterIPs
`)

// scaled fields are often an autoscaler's, and return to 1 when their last owner drops them.
var scaled = fields(`
	DeploymentSpec replicas
	StatefulSetSpec replicas
`)

// sets are lists whose order does not count.
var sets = fields(`
	LabelSelectorRequirement values
	NodeSelectorRequirement values
	ScopedResourceSelectorRequirement values
	TopologySelectorLabelRequirement values
	PodAffinityTerm namespaces
	PodSecurityContext supplementalGroups
	TopologySpreadConstraint matchLabelKeys
	CephFSVolumeSource monitors
	CephFSPersistentVolumeSource monitors
	RBDVolumeSource monitors
	RBDPersistentVolumeSource monitors
	FCVolumeSource targetWWNs
	PersistentVolumeClaimSpec accessModes
	PersistentVolumeSpec accessModes mountOptions
	StorageClass mountOptions
	ServiceSpec externalIPs loadBalancerSourceRanges
	ServiceAccount secrets imagePullSecrets
	Endpoints subsets
	EndpointSubset addresses notReadyAddresses ports
	ResourceQuotaSpec scopes
	CertificateSigningRequestSpec usages
`)

// zeroIsUnset fields would be refused, or mean something else, with the 0 that modules pass for "none".
var zeroIsUnset = fields(`
	PodSpec activeDeadlineSeconds
	JobSpec activeDeadlineSeconds completions
	CronJobSpec startingDeadlineSeconds
	TopologySpreadConstraint minDomains
	NetworkPolicyPort endPort
	MetricTarget averageUtilization
	HorizontalPodAutoscalerSpec targetCPUUtilizationPercentage
`)

// One block of a spreading list may hold several of the spreadable blocks.
var (
	spreading  = fields("ProjectedVolumeSource sources")
	spreadable = fields("VolumeProjection secret configMap")
)

// codecs has the fields that Terraform spells differently from the API.
var codecs = func() map[string]codec {
	all := map[string]codec{"ConfigMap.binaryData": verbatim}
	for id := range fields(`
		DeploymentSpec replicas
		StatefulSetSpec replicas
		JobSpec ttlSecondsAfterFinished
		SecurityContext runAsUser runAsGroup
		PodSecurityContext runAsUser runAsGroup fsGroup
		Toleration tolerationSeconds
		EndpointPort port`) {
		all[id] = decimal
	}
	for id := range fields(`
		ConfigMapVolumeSource defaultMode
		SecretVolumeSource defaultMode
		DownwardAPIVolumeSource defaultMode
		ProjectedVolumeSource defaultMode
		KeyToPath mode
		DownwardAPIVolumeFile mode`) {
		all[id] = octal
	}
	return all
}()

// defaults count as configured.
var defaults = map[string]any{
	"PodSpec.automountServiceAccountToken": true, "PodSpec.enableServiceLinks": true, "PodSpec.shareProcessNamespace": false,
	"PodSpec.dnsPolicy": "ClusterFirst", "PodSpec.restartPolicy": "Always", "PodSpec.terminationGracePeriodSeconds": int64(30),
	"PodSpec.hostIPC": false, "PodSpec.hostNetwork": false, "PodSpec.hostPID": false,
	"Container.terminationMessagePath": "/dev/termination-log", "Container.stdin": false, "Container.stdinOnce": false, "Container.tty": false,
	"ContainerPort.protocol": "TCP", "HTTPGetAction.scheme": "HTTP",
	"Probe.failureThreshold": int64(3), "Probe.periodSeconds": int64(10), "Probe.successThreshold": int64(1), "Probe.timeoutSeconds": int64(1),
	"ObjectFieldSelector.apiVersion": "v1", "ResourceFieldSelector.divisor": "1",
	"SecurityContext.allowPrivilegeEscalation": true, "SecurityContext.privileged": false, "SecurityContext.readOnlyRootFilesystem": false,
	"SeccompProfile.type": "Unconfined", "WindowsSecurityContextOptions.hostProcess": false,
	"VolumeMount.mountPropagation": "None", "VolumeMount.readOnly": false, "Toleration.operator": "Equal",
	"TopologySpreadConstraint.maxSkew": int64(1), "TopologySpreadConstraint.whenUnsatisfiable": "DoNotSchedule",

	"ConfigMapVolumeSource.defaultMode": "0644", "SecretVolumeSource.defaultMode": "0644",
	"DownwardAPIVolumeSource.defaultMode": "0644", "ProjectedVolumeSource.defaultMode": "0644",
	"ServiceAccountTokenProjection.expirationSeconds": int64(3600),
	"AzureDiskVolumeSource.readOnly":                  false, "PersistentVolumeClaimVolumeSource.readOnly": false,
	"ISCSIVolumeSource.iscsiInterface": "default", "ISCSIPersistentVolumeSource.iscsiInterface": "default",
	"RBDVolumeSource.user": "admin", "RBDVolumeSource.pool": "rbd", "RBDVolumeSource.readOnly": false,
	"RBDPersistentVolumeSource.user": "admin", "RBDPersistentVolumeSource.pool": "rbd", "RBDPersistentVolumeSource.readOnly": false,

	"DeploymentSpec.minReadySeconds": int64(0), "DeploymentSpec.paused": false,
	"DeploymentSpec.progressDeadlineSeconds": int64(600), "DeploymentSpec.revisionHistoryLimit": int64(10),
	"DeploymentStrategy.type": "RollingUpdate", "RollingUpdateDeployment.maxSurge": "25%", "RollingUpdateDeployment.maxUnavailable": "25%",
	"DaemonSetSpec.minReadySeconds": int64(0), "DaemonSetSpec.revisionHistoryLimit": int64(10),
	"DaemonSetUpdateStrategy.type": "RollingUpdate", "RollingUpdateDaemonSet.maxSurge": "0", "RollingUpdateDaemonSet.maxUnavailable": "1",
	"StatefulSetSpec.minReadySeconds": int64(0), "StatefulSetUpdateStrategy.type": "RollingUpdate", "RollingUpdateStatefulSetStrategy.partition": int64(0),
	"StatefulSetPersistentVolumeClaimRetentionPolicy.whenDeleted": "Retain", "StatefulSetPersistentVolumeClaimRetentionPolicy.whenScaled": "Retain",
	"ReplicationControllerSpec.minReadySeconds": int64(0), "ReplicationControllerSpec.replicas": int64(1),
	"JobSpec.backoffLimit": int64(6), "JobSpec.completions": int64(1), "JobSpec.parallelism": int64(1),
	"PodFailurePolicyOnPodConditionsPattern.status": "True",
	"CronJobSpec.concurrencyPolicy":                 "Allow", "CronJobSpec.failedJobsHistoryLimit": int64(1), "CronJobSpec.successfulJobsHistoryLimit": int64(3),
	"CronJobSpec.startingDeadlineSeconds": int64(0), "CronJobSpec.suspend": false,
	"HorizontalPodAutoscalerSpec.minReplicas": int64(1),

	"ServiceSpec.type": "ClusterIP", "ServiceSpec.sessionAffinity": "None", "ServiceSpec.allocateLoadBalancerNodePorts": true,
	"ServiceSpec.publishNotReadyAddresses": false, "ServicePort.protocol": "TCP", "EndpointPort.protocol": "TCP",
	"NetworkPolicyPort.protocol": "TCP", "HTTPIngressPath.pathType": "ImplementationSpecific",

	"Secret.type": "Opaque", "ServiceAccount.automountServiceAccountToken": true, "Subject.namespace": "default",
	"PersistentVolumeSpec.persistentVolumeReclaimPolicy": "Retain", "PersistentVolumeSpec.volumeMode": "Filesystem",
	"StorageClass.allowVolumeExpansion": true, "StorageClass.reclaimPolicy": "Delete", "StorageClass.volumeBindingMode": "Immediate",
	"PriorityClass.globalDefault": false, "PriorityClass.preemptionPolicy": "PreemptLowerPriority",

	"APIServiceSpec.insecureSkipTLSVerify": false, "ServiceReference.port": int64(443), "Rule.scope": "*",
	"MutatingWebhook.failurePolicy": "Fail", "MutatingWebhook.matchPolicy": "Equivalent", "MutatingWebhook.timeoutSeconds": int64(10),
	"MutatingWebhook.reinvocationPolicy": "Never",
	"ValidatingWebhook.failurePolicy":    "Fail", "ValidatingWebhook.matchPolicy": "Equivalent", "ValidatingWebhook.timeoutSeconds": int64(10),
}

// edits are the exceptions that hold for one use of a type.
var edits = map[string]func(*Node){
	"ObjectMeta.generation": Result, "ObjectMeta.resourceVersion": Result, "ObjectMeta.uid": Result,

	"JobSpec.template": func(n *Node) {
		*n = *n.With("spec.restart_policy", Default("Never")).With("metadata", func(n *Node) { n.Drop("namespace") })
	},
	"PersistentVolumeClaimTemplate.metadata": func(n *Node) { n.Keep("annotations", "labels") },
	"StatefulSetSpec.volumeClaimTemplates":   func(n *Node) { *n = *n.With("metadata.namespace", Default("default")) },
	"PersistentVolumeSpec.claimRef": func(n *Node) {
		n.Keep("name", "namespace")
		*n = *n.With("namespace", Default("default"))
	},
	"Endpoint.targetRef":     func(n *Node) { *n = *n.With("namespace", Default("default")) },
	"ServiceAccount.secrets": func(n *Node) { n.Keep("name") },
	"EndpointSubset.ports": func(n *Node) {
		*n = *n.With("port", func(n *Node) { n.Kind, n.codec = schema.Number, verbatim })
	},
	"Role.rules": func(n *Node) {
		n.Drop("non_resource_urls")
		*n = *n.Everywhere(func(n *Node) {
			if n.Kind == schema.String {
				n.Nesting = schema.Set
			}
		})
	},
	"CephFSVolumeSource.secretRef": inertNamespace, "FlexVolumeSource.secretRef": inertNamespace, "RBDVolumeSource.secretRef": inertNamespace,
}

// Default returns the edit that sets a default.
func Default(v any) func(*Node) { return func(n *Node) { n.Default = v } }

// Base64 is the edit that makes bytes base64 in Terraform too.
func Base64(n *Node) { n.codec = verbatim }

const inertDoc = "Has no effect."

func inertNamespace(n *Node) { n.Add(Local(schema.Field{Name: "namespace", Doc: inertDoc})) }

// inert returns what the predecessor accepts in a type although the API has no such field.
func inert(typeName string) []*Node {
	switch typeName {
	case "AzureFileVolumeSource":
		return []*Node{Local(schema.Field{Name: "secret_namespace", Doc: inertDoc})}
	case "VolumeSource":
		return []*Node{Local(*schema.Block("local", inertDoc, &schema.Field{Name: "path"}))}
	}
	return nil
}
