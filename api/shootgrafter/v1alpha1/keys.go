package v1alpha1

// Finalizer holds a CareInstruction until its watch has stopped.
const Finalizer = "shoot-grafter.cloudoperators.dev/finalizer"

// Labels and annotations.
const (
	// LabelCareInstruction names the CareInstruction that owns a cluster Secret and its Cluster.
	LabelCareInstruction = "shoot-grafter.cloudoperators.dev/careinstruction"
	// LabelAuthConfigMap marks a hub ConfigMap that holds issuers.
	LabelAuthConfigMap = "shoot-grafter.cloudoperators.dev/auth-configmap"
	// AnnotationManagedKeys lists the keys of additionalAnnotations on a cluster Secret.
	AnnotationManagedKeys = "shoot-grafter.cloudoperators.dev/managed-annotation-keys"
	// AnnotationReconcile asks for one pass over a CareInstruction, or for a reconcile of a Cluster's Shoot.
	AnnotationReconcile = "shoot-grafter.cloudoperators.dev/reconcile"
)
