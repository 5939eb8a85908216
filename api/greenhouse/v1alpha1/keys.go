package v1alpha1

// FinalizerCleanup holds an object until what was made for it is gone.
const FinalizerCleanup = "greenhouse.sap/cleanup"

// Types and data keys of a cluster Secret.
const (
	SecretTypeKubeconfig = "greenhouse.sap/kubeconfig"
	SecretTypeOIDC       = "greenhouse.sap/oidc"

	// SecretKeyKubeconfig is the kubeconfig that the user supplies.
	SecretKeyKubeconfig = "kubeconfig"
	// SecretKeyHubKubeconfig is the kubeconfig that the hub derives, and that its clients prefer.
	SecretKeyHubKubeconfig = "greenhousekubeconfig"
	// SecretKeyCA is the base64 text of the PEM bundle, so a manifest encodes it twice.
	SecretKeyCA = "ca.crt"
)

// Labels.
const (
	LabelCluster                 = "greenhouse.sap/cluster"
	LabelOwnedBy                 = "greenhouse.sap/owned-by"
	LabelSupportGroup            = "greenhouse.sap/support-group"
	LabelPluginDefinition        = "greenhouse.sap/plugindefinition"
	LabelClusterPluginDefinition = "greenhouse.sap/clusterplugindefinition"
	LabelPluginPreset            = "greenhouse.sap/pluginpreset"
	LabelUIPlugin                = "greenhouse.sap/ui-plugin"
	LabelExposedServices         = "greenhouse.sap/plugin-exposed-services"
	// LabelPrefixMetadata marks Cluster labels that become Helm values.
	LabelPrefixMetadata = "metadata.greenhouse.sap/"
)

// Annotations.
const (
	AnnotationAPIServerURL         = "oidc.greenhouse.sap/api-server-url"
	AnnotationTokenLastUpdated     = "oidc.greenhouse.sap/oidc-token-last-updated"
	AnnotationConnectivity         = "greenhouse.sap/cluster-connectivity"
	AnnotationWorkerless           = "greenhouse.sap/workerless"
	AnnotationOIDCOverride         = "greenhouse.sap/oidc-override"
	AnnotationPropagateLabels      = "greenhouse.sap/propagate-labels"
	AnnotationPropagateAnnotations = "greenhouse.sap/propagate-annotations"
	AnnotationPropagationRecord    = "greenhouse.sap/last-applied-propagator"
	AnnotationPluginDeletion       = "greenhouse.sap/plugin-deletion"
	AnnotationServiceProxyDisabled = "greenhouse.sap/service-proxy-disabled"
	AnnotationSuspend              = "greenhouse.sap/suspend"
	AnnotationReconcile            = "greenhouse.sap/reconcile"
	AnnotationExpose               = "greenhouse.sap/expose"
	AnnotationExposedNamedPort     = "greenhouse.sap/exposed-named-port"
	AnnotationExposedHost          = "greenhouse.sap/exposed-host"
)
