package provider

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// Terraform asks only about the types in the schema, so the handlers do not check the name.

func (s *server) ValidateResourceConfig(_ context.Context, request *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	config, err := decode(request.Config)
	if err != nil {
		return nil, err
	}
	r := s.resources[request.TypeName]
	problems := r.Validate(config)
	if request.ClientCapabilities == nil || !request.ClientCapabilities.WriteOnlyAttributesAllowed {
		for _, field := range r.definition().Schema.Fields {
			if field.WriteOnly && config[field.Name] != nil {
				problems = errors.Join(problems, &schema.Problem{Path: schema.Path{field.Name}, Summary: "Write-only attributes need Terraform or OpenTofu 1.11"})
			}
		}
	}
	return &tfprotov6.ValidateResourceConfigResponse{Diagnostics: diagnose(problems)}, nil
}

func restore(definition *schema.Definition, stored *tfprotov6.RawState) (schema.Values, error) {
	if len(stored.JSON) == 0 && len(stored.Flatmap) > 0 {
		return nil, &schema.Problem{Summary: "The state is in the format of Terraform 0.11", Detail: "Apply once with hashicorp/kubernetes, and then switch."}
	}
	values, err := definition.Schema.Restore(stored.JSON)
	if definition.Upgrade != nil && values != nil {
		definition.Upgrade(values)
	}
	return values, err
}

func (s *server) UpgradeResourceState(_ context.Context, request *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	definition := s.resources[request.TypeName].definition()
	values, err := restore(definition, request.RawState)
	// Terraform passes each stored resource through here before it plans, even without a refresh.
	if definition.Identify != nil && values != nil {
		s.cluster.InState(definition.Identify(values))
	}
	return &tfprotov6.UpgradeResourceStateResponse{UpgradedState: definition.Schema.Encode(values), Diagnostics: diagnose(err)}, nil
}

func (s *server) MoveResourceState(_ context.Context, request *tfprotov6.MoveResourceStateRequest) (*tfprotov6.MoveResourceStateResponse, error) {
	target := s.resources[request.TargetTypeName].definition()
	source, served := s.resources[request.SourceTypeName]
	if !served || source.definition().Family != target.Family {
		return &tfprotov6.MoveResourceStateResponse{Diagnostics: diagnose(&schema.Problem{
			Summary: fmt.Sprintf("Cannot move from %s to %s", request.SourceTypeName, request.TargetTypeName),
			Detail:  "A move goes between the typed resources of one kind. Use a removed block and an import block instead.",
		})}, nil
	}
	values, err := restore(target, request.SourceState)
	return &tfprotov6.MoveResourceStateResponse{
		TargetState: target.Schema.Encode(values), TargetPrivate: request.SourcePrivate,
		TargetIdentity: identityOf(target, values), Diagnostics: diagnose(err),
	}, nil
}

func (s *server) ReadResource(ctx context.Context, request *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	values, err := decode(request.CurrentState)
	if err != nil {
		return nil, err
	}
	ctx, done := s.interruptible(ctx)
	defer done()
	r, prior := s.resources[request.TypeName], schema.State{Values: values, Private: request.Private}
	state, err := r.Read(ctx, s.cluster, prior)
	if errors.Is(err, engine.ErrUnknownCluster) {
		state, err = prior, nil
	}
	diagnostics := diagnose(err)
	if failed(diagnostics) {
		state = prior
	}
	return &tfprotov6.ReadResourceResponse{
		NewState: r.definition().Schema.Encode(state.Values), Private: state.Private,
		NewIdentity: identityOf(r.definition(), state.Values), Diagnostics: diagnostics,
	}, nil
}

// A plan may keep what the configuration does not mention, and an apply may report blocks that the server
// added. Terraform allows both only under the flag that the predecessor's SDK also sets.
const tolerant = true

func (s *server) PlanResourceChange(_ context.Context, request *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	prior := schema.State{Private: request.PriorPrivate}
	var config schema.Values
	if err := decodeAll(map[*schema.Values]*tfprotov6.DynamicValue{&prior.Values: request.PriorState, &config: request.Config}); err != nil {
		return nil, err
	}
	if config == nil {
		return &tfprotov6.PlanResourceChangeResponse{PlannedState: request.ProposedNewState, PlannedPrivate: request.PriorPrivate}, nil
	}
	r := s.resources[request.TypeName]
	plan, err := r.Plan(prior, config)
	response := &tfprotov6.PlanResourceChangeResponse{
		PlannedState: r.definition().Schema.Encode(plan.Values), PlannedPrivate: plan.Private, PlannedIdentity: request.PriorIdentity,
		Diagnostics: diagnose(err), UnsafeToUseLegacyTypeSystem: tolerant,
	}
	for _, path := range plan.Replace {
		response.RequiresReplace = append(response.RequiresReplace, attributePath(path))
	}
	return response, nil
}

func (s *server) ApplyResourceChange(ctx context.Context, request *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	// The planned record is the only one that the protocol passes on, so a plan keeps in it what the prior one said.
	prior, planned := schema.State{Private: request.PlannedPrivate}, schema.State{Private: request.PlannedPrivate}
	var config schema.Values
	err := decodeAll(map[*schema.Values]*tfprotov6.DynamicValue{
		&prior.Values: request.PriorState, &planned.Values: request.PlannedState, &config: request.Config,
	})
	if err != nil {
		return nil, err
	}
	ctx, done := s.interruptible(ctx)
	defer done()
	r := s.resources[request.TypeName]
	var state schema.State
	if planned.Values != nil {
		state, err = r.Apply(ctx, s.cluster, prior, planned, config)
	} else if err = r.Delete(ctx, s.cluster, prior); err != nil {
		state = prior
	}
	return &tfprotov6.ApplyResourceChangeResponse{
		NewState: r.definition().Schema.Encode(state.Values), Private: state.Private, NewIdentity: identityOf(r.definition(), state.Values),
		Diagnostics: diagnose(err), UnsafeToUseLegacyTypeSystem: tolerant,
	}, nil
}

func (s *server) ImportResourceState(ctx context.Context, request *tfprotov6.ImportResourceStateRequest) (*tfprotov6.ImportResourceStateResponse, error) {
	var id schema.Identity
	if request.Identity != nil {
		values, err := decode(request.Identity.IdentityData)
		if err != nil {
			return nil, err
		}
		id = schema.Identity{
			APIVersion: schema.As[string](values["api_version"]), Kind: schema.As[string](values["kind"]),
			Namespace: schema.As[string](values["namespace"]), Name: schema.As[string](values["name"]),
		}
	}
	r := s.resources[request.TypeName]
	// The read that follows would keep the bare identity as the state, and the plan would rest on that.
	_, err := s.cluster.Client()
	var state schema.State
	if err == nil {
		state, err = r.Import(ctx, s.cluster, request.ID, id)
	}
	if deferred := deferral(err, request.ClientCapabilities != nil && request.ClientCapabilities.DeferralAllowed); deferred != nil {
		return &tfprotov6.ImportResourceStateResponse{Deferred: deferred}, nil
	} else if err != nil {
		return &tfprotov6.ImportResourceStateResponse{Diagnostics: diagnose(err)}, nil
	}
	return &tfprotov6.ImportResourceStateResponse{ImportedResources: []*tfprotov6.ImportedResource{{
		TypeName: request.TypeName, State: r.definition().Schema.Encode(state.Values), Private: state.Private,
		Identity: identityOf(r.definition(), state.Values),
	}}}, nil
}

// GenerateResourceConfig is never called, since the provider does not announce the capability.
func (s *server) GenerateResourceConfig(context.Context, *tfprotov6.GenerateResourceConfigRequest) (*tfprotov6.GenerateResourceConfigResponse, error) {
	return nil, errors.ErrUnsupported
}
