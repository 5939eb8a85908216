package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
)

func (s *server) read(ctx context.Context, source *engine.Source, message *tfprotov6.DynamicValue) (*tfprotov6.DynamicValue, error) {
	ctx, done := s.interruptible(ctx)
	defer done()
	values, err := decode(message)
	if err == nil {
		values, err = source.Read(ctx, s.cluster, values)
	}
	return source.Schema.Encode(values), err
}

func (s *server) ValidateDataResourceConfig(context.Context, *tfprotov6.ValidateDataResourceConfigRequest) (*tfprotov6.ValidateDataResourceConfigResponse, error) {
	return &tfprotov6.ValidateDataResourceConfigResponse{}, nil
}

func (s *server) ReadDataSource(ctx context.Context, request *tfprotov6.ReadDataSourceRequest) (*tfprotov6.ReadDataSourceResponse, error) {
	state, err := s.read(ctx, s.sources()[request.TypeName], request.Config)
	if deferred := deferral(err, request.ClientCapabilities != nil && request.ClientCapabilities.DeferralAllowed); deferred != nil {
		return &tfprotov6.ReadDataSourceResponse{State: request.Config, Deferred: deferred}, nil
	}
	return &tfprotov6.ReadDataSourceResponse{State: state, Diagnostics: diagnose(err)}, nil
}

func (s *server) ValidateEphemeralResourceConfig(context.Context, *tfprotov6.ValidateEphemeralResourceConfigRequest) (*tfprotov6.ValidateEphemeralResourceConfigResponse, error) {
	return &tfprotov6.ValidateEphemeralResourceConfigResponse{}, nil
}

func (s *server) OpenEphemeralResource(ctx context.Context, request *tfprotov6.OpenEphemeralResourceRequest) (*tfprotov6.OpenEphemeralResourceResponse, error) {
	result, err := s.read(ctx, s.ephemerals()[request.TypeName], request.Config)
	if deferred := deferral(err, request.ClientCapabilities != nil && request.ClientCapabilities.DeferralAllowed); deferred != nil {
		return &tfprotov6.OpenEphemeralResourceResponse{Result: request.Config, Deferred: deferred}, nil
	}
	return &tfprotov6.OpenEphemeralResourceResponse{Result: result, Diagnostics: diagnose(err)}, nil
}

// Tokens and certificates expire by themselves, so there is nothing to renew or close.

func (s *server) RenewEphemeralResource(context.Context, *tfprotov6.RenewEphemeralResourceRequest) (*tfprotov6.RenewEphemeralResourceResponse, error) {
	return &tfprotov6.RenewEphemeralResourceResponse{}, nil
}

func (s *server) CloseEphemeralResource(context.Context, *tfprotov6.CloseEphemeralResourceRequest) (*tfprotov6.CloseEphemeralResourceResponse, error) {
	return &tfprotov6.CloseEphemeralResourceResponse{}, nil
}

func (s *server) signatures() map[string]*tfprotov6.Function {
	signatures := map[string]*tfprotov6.Function{}
	for name, function := range s.functions {
		signatures[name] = &tfprotov6.Function{
			Summary:    function.Doc,
			Parameters: []*tfprotov6.FunctionParameter{{Name: function.Parameter.Name, Type: function.Parameter.Type()}},
			Return:     &tfprotov6.FunctionReturn{Type: (&schema.Field{Kind: function.Result}).Type()},
		}
	}
	return signatures
}

func (s *server) GetFunctions(context.Context, *tfprotov6.GetFunctionsRequest) (*tfprotov6.GetFunctionsResponse, error) {
	return &tfprotov6.GetFunctionsResponse{Functions: s.signatures()}, nil
}

func (s *server) CallFunction(_ context.Context, request *tfprotov6.CallFunctionRequest) (*tfprotov6.CallFunctionResponse, error) {
	function := s.functions[request.Name]
	result, err := schema.Decode(request.Arguments[0])
	if err == nil {
		result, err = function.Call(result)
	}
	if err != nil {
		return &tfprotov6.CallFunctionResponse{Error: &tfprotov6.FunctionError{Text: err.Error(), FunctionArgument: new(int64)}}, nil //nolint:nilerr // The response carries it.
	}
	return &tfprotov6.CallFunctionResponse{Result: (&schema.Field{Kind: function.Result}).Encode(result)}, nil
}
