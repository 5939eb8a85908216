package schema

import (
	"context"
	"encoding/json"
	"strings"
)

// Path leads to an attribute. Its steps are attribute names (string), map keys ([Key]) and list indexes (int).
type Path []any

// Key is a map's key in a Path.
type Key string

// With returns the path that goes on with steps.
func (p Path) With(steps ...any) Path { return append(p[:len(p):len(p)], steps...) }

// Problem is an error or a warning that Terraform shows at an attribute. Join several with errors.Join.
type Problem struct {
	Path    Path
	Summary string
	Detail  string
	Warning bool
}

func (p *Problem) Error() string { return strings.TrimSuffix(p.Summary+": "+p.Detail, ": ") }

// State is what Terraform keeps of a resource. Values is nil if the resource does not exist.
type State struct {
	Values Values
	// Private is the provider's own record, which users do not see.
	Private json.RawMessage
}

// Plan is a planned state, and the attributes whose change replaces the object.
type Plan struct {
	State
	Replace []Path
}

// Identity names an object. Its fields are those of a resource identity.
type Identity struct{ APIVersion, Kind, Namespace, Name string }

// Definition is the part of a resource that needs no cluster.
type Definition struct {
	Schema  *Field
	Version int64
	// AliasOf names the type whose schema this one shares.
	AliasOf string
	// Family is the same for the types between which a moved block may go.
	Family string
	// Upgrade, if set, completes state that has been restored.
	Upgrade func(Values)
	// Identify is nil for a type without a resource identity.
	Identify func(Values) Identity
	// ClusterScoped leaves the namespace out of the identity.
	ClusterScoped bool
}

// Resource is a managed resource type that reaches its cluster through a C. An error may come with a state,
// which Terraform then keeps.
type Resource[C any] interface {
	Definition() *Definition
	Validate(config Values) error
	Plan(prior State, config Values) (Plan, error)
	// Apply creates the object if prior.Values is nil, and otherwise updates it.
	Apply(ctx context.Context, cluster C, prior, planned State, config Values) (State, error)
	Read(ctx context.Context, cluster C, prior State) (State, error)
	Delete(ctx context.Context, cluster C, prior State) error
	// Import gets an ID or, if that is empty, an identity. Read follows it.
	Import(ctx context.Context, cluster C, id string, identity Identity) (State, error)
}

// Source is a data source or an ephemeral resource.
type Source[C any] struct {
	Schema  *Field
	Version int64
	AliasOf string
	Read    func(ctx context.Context, cluster C, config Values) (Values, error)
}

// Function is a provider function of one argument, which returns a value of the kind Result.
type Function struct {
	Doc       string
	Parameter *Field
	Result    Kind
	Call      func(argument any) (any, error)
}
