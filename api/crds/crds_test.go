package crds

import (
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// Greenhouse's webhook and controller for Organizations go on under graft's CRD, and refuse an empty authType.
func TestAnOrganizationKeepsGreenhousesDefault(t *testing.T) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(Of("organizations"), &crd); err != nil {
		t.Fatal(err)
	}
	scim := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["authentication"].Properties["scim"]
	if given := scim.Properties["authType"].Default; given == nil || string(given.Raw) != `"basic"` || scim.XPreserveUnknownFields == nil {
		t.Errorf("scim has the schema %+v", scim)
	}
}
