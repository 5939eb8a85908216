// Package provider speaks Terraform's plugin protocol 6 for all resource types, data sources and functions.
package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"sync"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/manifests"
	"github.com/graft-fleet/graft/internal/terraform/partial"
	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/internal/terraform/typed"
)

// Address is the provider's source.
const Address = "registry.terraform.io/graft-fleet/kubernetes"

// Serve answers Terraform until it hangs up.
func Serve() error {
	// Otherwise the library traces each call, and Terraform parses the lines only to drop them.
	if os.Getenv("TF_LOG")+os.Getenv("TF_LOG_PROVIDER")+os.Getenv("TF_LOG_SDK") == "" {
		if err := os.Setenv("TF_LOG_SDK", "off"); err != nil {
			return err
		}
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // Few megabytes outlive a call.
	}
	s := newServer()
	s.cluster.Journal = engine.NewJournal()
	if err := tf6server.Serve(Address, func() tfprotov6.ProviderServer { return s }); err != nil {
		return err
	}
	s.cluster.Journal.Close()
	return nil
}

// resource builds its definition on first use: most runs of the provider see few types.
type resource struct {
	engine.Resource
	definition func() *schema.Definition
}

type server struct {
	resources  map[string]resource
	sources    func() map[string]*engine.Source
	ephemerals func() map[string]*engine.Source
	functions  map[string]*schema.Function

	cluster *engine.Cluster
	// stopped ends when the user interrupts the run.
	stopped context.Context
	stop    context.CancelFunc
}

func newServer() *server {
	s := &server{resources: map[string]resource{}, functions: manifests.Functions(), ephemerals: sync.OnceValue(typed.Ephemerals)}
	s.stopped, s.stop = context.WithCancel(context.Background())
	s.cluster, _ = engine.NewCluster(schema.Values{"host": schema.Unknown{}}) // This block has nothing to refuse.
	all := typed.Resources()
	maps.Copy(all, partial.Resources())
	all["kubernetes_manifest"] = manifests.Resource{}
	for name, r := range all {
		s.resources[name] = resource{Resource: r, definition: sync.OnceValue(r.Definition)}
	}
	s.sources = sync.OnceValue(func() map[string]*engine.Source {
		sources := typed.Sources()
		maps.Copy(sources, manifests.Sources())
		return sources
	})
	return s
}

// interruptible returns a context that StopProvider ends.
func (s *server) interruptible(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	release := context.AfterFunc(s.stopped, cancel)
	return ctx, func() {
		release()
		cancel()
	}
}

var capabilities = &tfprotov6.ServerCapabilities{GetProviderSchemaOptional: true, MoveResourceState: true}

func (s *server) GetMetadata(context.Context, *tfprotov6.GetMetadataRequest) (*tfprotov6.GetMetadataResponse, error) {
	response := &tfprotov6.GetMetadataResponse{ServerCapabilities: capabilities}
	for name := range s.resources {
		response.Resources = append(response.Resources, tfprotov6.ResourceMetadata{TypeName: name})
	}
	for name := range s.sources() {
		response.DataSources = append(response.DataSources, tfprotov6.DataSourceMetadata{TypeName: name})
	}
	for name := range s.ephemerals() {
		response.EphemeralResources = append(response.EphemeralResources, tfprotov6.EphemeralResourceMetadata{TypeName: name})
	}
	for name := range s.functions {
		response.Functions = append(response.Functions, tfprotov6.FunctionMetadata{Name: name})
	}
	return response, nil
}

func (s *server) GetProviderSchema(context.Context, *tfprotov6.GetProviderSchemaRequest) (*tfprotov6.GetProviderSchemaResponse, error) {
	resources, converter := make(map[string]*tfprotov6.Schema, len(s.resources)), schema.Converter{}
	for name, r := range s.resources {
		resources[name] = converter.Schema(r.definition().Schema, r.definition().Version)
	}
	return &tfprotov6.GetProviderSchemaResponse{
		ServerCapabilities: capabilities, Provider: converter.Schema(engine.ProviderBlock(), 0), ResourceSchemas: resources,
		DataSourceSchemas: sourceSchemas(converter, s.sources()), EphemeralResourceSchemas: sourceSchemas(converter, s.ephemerals()), Functions: s.signatures(),
	}, nil
}

func sourceSchemas(converter schema.Converter, sources map[string]*engine.Source) map[string]*tfprotov6.Schema {
	schemas := make(map[string]*tfprotov6.Schema, len(sources))
	for name, source := range sources {
		schemas[name] = converter.Schema(source.Schema, source.Version)
	}
	return schemas
}

func (s *server) ValidateProviderConfig(_ context.Context, request *tfprotov6.ValidateProviderConfigRequest) (*tfprotov6.ValidateProviderConfigResponse, error) {
	response := &tfprotov6.ValidateProviderConfigResponse{PreparedConfig: request.Config}
	block, err := decode(request.Config)
	if schema.As[string](block["config_path"]) != "" && len(schema.Strings(block["config_paths"])) > 0 {
		response.Diagnostics = diagnose(&schema.Problem{Path: schema.Path{"config_paths"}, Summary: "Set config_path or config_paths, not both"})
	}
	return response, err
}

func (s *server) ConfigureProvider(_ context.Context, request *tfprotov6.ConfigureProviderRequest) (*tfprotov6.ConfigureProviderResponse, error) {
	block, err := decode(request.Config)
	if err != nil {
		return nil, err
	}
	cluster, err := engine.NewCluster(block)
	if err == nil {
		cluster.Journal, s.cluster = s.cluster.Journal, cluster
	}
	return &tfprotov6.ConfigureProviderResponse{Diagnostics: diagnose(err)}, nil
}

func (s *server) StopProvider(context.Context, *tfprotov6.StopProviderRequest) (*tfprotov6.StopProviderResponse, error) {
	s.stop()
	return &tfprotov6.StopProviderResponse{}, nil
}

// deferral asks Terraform to come back once the cluster is known, if that is the trouble and it can.
func deferral(err error, allowed bool) *tfprotov6.Deferred {
	if allowed && errors.Is(err, engine.ErrUnknownCluster) {
		return &tfprotov6.Deferred{Reason: tfprotov6.DeferredReasonProviderConfigUnknown}
	}
	return nil
}

func decode(value *tfprotov6.DynamicValue) (schema.Values, error) {
	decoded, err := schema.Decode(value)
	if err != nil {
		return nil, fmt.Errorf("decode Terraform's message: %w", err)
	}
	values, _ := decoded.(schema.Values)
	return values, nil
}

// decodeAll decodes each message into its target.
func decodeAll(targets map[*schema.Values]*tfprotov6.DynamicValue) (err error) {
	for target, value := range targets {
		var failure error
		*target, failure = decode(value)
		err = errors.Join(err, failure)
	}
	return err
}
