package ownership

import "strings"

// HoldsSecrets reports whether an object's data must never be shown, or copied into an annotation.
// That is so for a Secret, and for Helm's record of a release, which has the release's values and Secrets.
func HoldsSecrets(obj map[string]any) bool {
	switch kindOf(obj) {
	case "Secret":
		return true
	case "ConfigMap":
		return IsHelmRecord(obj) || dig(obj, metadataField, labelsField, "OWNER") == "TILLER" // Helm 2 wrote these.
	}
	return false
}

// IsHelmRecord reports whether an object is a revision of a release, as Helm stores it in a Secret or a ConfigMap.
func IsHelmRecord(obj map[string]any) bool {
	switch kindOf(obj) {
	case "Secret":
		return obj["type"] == HelmReleaseSecretType
	case "ConfigMap":
		return dig(obj, metadataField, labelsField, "owner") == "helm" ||
			strings.HasPrefix(asString(dig(obj, metadataField, "name")), "sh.helm.release.v1.")
	}
	return false
}
