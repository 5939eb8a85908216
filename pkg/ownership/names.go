package ownership

// LastAppliedAnnotation is the record that kubectl's client-side apply keeps on an object.
const LastAppliedAnnotation = "kubectl.kubernetes.io/last-applied-configuration"

// MigratedAnnotation is where graft migrate notes what it wrote, for its next run.
const MigratedAnnotation = "graft.dev/migrated"

// Field managers whose entries graft takes over, or writes under.
const (
	ManagerClientSideApply = "kubectl-client-side-apply"
	ManagerShootGrafter    = "shoot-grafter"
	ManagerGreenhouse      = "greenhouse"
	// ManagerOnePassword is the 1Password operator's, and that of every other operator whose binary is /manager.
	ManagerOnePassword = "manager"
	// ManagerHelmController is Flux's. graft installs releases under it, so that they can pass to and from Flux.
	ManagerHelmController = "helm-controller"
	// ManagerHelm is the helm command's.
	ManagerHelm = "helm"
	// ManagerTerraform is the default of a provider's manifests and partial resources.
	ManagerTerraform = "Terraform"
	// ManagerTerraformTyped wrote the typed resources of hashicorp/kubernetes, and ManagerGraftTerraform writes graft's.
	ManagerTerraformTyped = "HashiCorp"
	ManagerGraftTerraform = "graft-terraform"
	// ManagerKubectlCreate is kubectl create's.
	ManagerKubectlCreate = "kubectl-create"
)

// Keys with which Helm and Flux mark the objects of a release.
const (
	HelmReleaseNameAnnotation      = "meta.helm.sh/release-name"
	HelmReleaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
	HelmResourcePolicyAnnotation   = "helm.sh/resource-policy"
	HelmManagedByLabel             = "app.kubernetes.io/managed-by"
	HelmManagedByValue             = "Helm"
	FluxReleaseNameLabel           = "helm.toolkit.fluxcd.io/name"
	FluxReleaseNamespaceLabel      = "helm.toolkit.fluxcd.io/namespace"
	// FluxDriftDetectionKey, as a label or annotation with the value "disabled", exempts an object from drift repair.
	FluxDriftDetectionKey = "helm.toolkit.fluxcd.io/driftDetection"
)

// Secrets that Helm and the token controller read.
const (
	HelmReleaseSecretType  = "helm.sh/release.v1"
	AccountTokenSecretType = "kubernetes.io/service-account-token"
	// AccountNameAnnotation names the ServiceAccount of a token Secret.
	AccountNameAnnotation = "kubernetes.io/service-account.name"
)

// LocalConfigAnnotation makes kustomize leave an object out of its build.
const LocalConfigAnnotation = "config.kubernetes.io/local-config"

// StorageClassAnnotation is the older spelling of a claim's storageClassName.
const StorageClassAnnotation = "volume.beta.kubernetes.io/storage-class"

// NamespaceNameLabel is the label by which selectors name a namespace.
const NamespaceNameLabel = "kubernetes.io/metadata.name"

// DefaultIngressClassAnnotation makes an IngressClass that of every Ingress that names none.
const DefaultIngressClassAnnotation = "ingressclass.kubernetes.io/is-default-class"
