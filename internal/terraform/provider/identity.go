package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// identityVersion is the predecessor's. Terraform refuses state whose identity is of a later one.
const identityVersion = 1

func identitySchema(definition *schema.Definition) *schema.Field {
	root := schema.Root("", &schema.Field{Name: "api_version", Required: true}, &schema.Field{Name: "kind", Required: true}, &schema.Field{Name: "name", Required: true})
	if !definition.ClusterScoped {
		root.Fields = append(root.Fields, &schema.Field{Name: "namespace"})
	}
	return root
}

func identityOf(definition *schema.Definition, values schema.Values) *tfprotov6.ResourceIdentityData {
	if definition.Identify == nil || values == nil {
		return nil
	}
	id := definition.Identify(values)
	identity := schema.Values{"api_version": id.APIVersion, "kind": id.Kind, "name": id.Name}
	if id.Namespace != "" {
		identity["namespace"] = id.Namespace
	}
	return &tfprotov6.ResourceIdentityData{IdentityData: identitySchema(definition).Encode(identity)}
}

func (s *server) GetResourceIdentitySchemas(context.Context, *tfprotov6.GetResourceIdentitySchemasRequest) (*tfprotov6.GetResourceIdentitySchemasResponse, error) {
	schemas := map[string]*tfprotov6.ResourceIdentitySchema{}
	for name, r := range s.resources {
		if r.definition().Identify == nil {
			continue
		}
		schemas[name] = &tfprotov6.ResourceIdentitySchema{Version: identityVersion}
		for _, field := range identitySchema(r.definition()).Fields {
			schemas[name].IdentityAttributes = append(schemas[name].IdentityAttributes, &tfprotov6.ResourceIdentitySchemaAttribute{
				Name: field.Name, Type: tftypes.String, RequiredForImport: field.Required, OptionalForImport: !field.Required,
			})
		}
	}
	return &tfprotov6.GetResourceIdentitySchemasResponse{IdentitySchemas: schemas}, nil
}

func (s *server) UpgradeResourceIdentity(_ context.Context, request *tfprotov6.UpgradeResourceIdentityRequest) (*tfprotov6.UpgradeResourceIdentityResponse, error) {
	root := identitySchema(s.resources[request.TypeName].definition())
	values, err := root.Restore(request.RawIdentity.JSON)
	return &tfprotov6.UpgradeResourceIdentityResponse{
		UpgradedIdentity: &tfprotov6.ResourceIdentityData{IdentityData: root.Encode(values)}, Diagnostics: diagnose(err),
	}, nil
}
