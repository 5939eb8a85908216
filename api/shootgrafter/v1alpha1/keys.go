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

// graft's own records. shoot-grafter ignores them.
const (
	// AnnotationShoot, on a cluster Secret, identifies the garden and the Shoot that it was made for.
	AnnotationShoot = "graft.dev/shoot"
	// AnnotationShootAccess, on a cluster Secret, records the binding and the issuers of its Shoot.
	AnnotationShootAccess = "graft.dev/shoot-access"
	// AnnotationIssuers, on a ConfigMap in the garden, records which CareInstruction wants which issuer.
	AnnotationIssuers = "graft.dev/issuers"
	// AnnotationIssuersRevision names the last edit of such a ConfigMap, and on a Shoot the last that it was told of.
	AnnotationIssuersRevision = "graft.dev/issuers-revision"
)
