package typed

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/internal/terraform/engine"
	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/internal/terraform/shape"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// stage is how far an import has come. A read cannot see the configuration, and Terraform stores nothing of an
// empty plan, so each read moves on by one stage, and the first write ends them.
type stage int

const (
	notImported stage = iota
	// justImported is what the import command stores, and what the plan of an import block sees.
	justImported
	// firstPlan is what the plan after an import command sees. It writes if the configuration lacks a part of the mask.
	firstPlan
	// settled follows an apply of that plan that wrote nothing, so all of the mask was configured.
	settled
)

// errGuessedRemoval is needed because Terraform stores the same after a refresh as after an empty apply.
var errGuessedRemoval = &schema.Problem{
	Warning: true,
	Summary: "The plan removes what the import found and the configuration lacks",
	Detail: "That is right if you have taken it out of the configuration. If it was never there, a refresh has come between " +
		"the import and the first apply. To keep it, remove the resource from the state, and import it with an import block.",
}

// Import returns a state without an id, which tells Read to fill it.
func (r *resource) Import(_ context.Context, _ *engine.Cluster, text string, id schema.Identity) (_ schema.State, err error) {
	switch {
	case r.successor != "":
		err = r.removed()
	case r.issue != nil:
		err = fmt.Errorf("a %s cannot be imported: the cluster does not keep its answer", r.kindName)
	case text != "":
		id, err = parseID(text, r.clusterScoped)
	case id.Kind != r.kindName:
		err = fmt.Errorf("the identity's kind is %q, and this resource's is %s", id.Kind, r.kindName)
	}
	return schema.State{Values: r.root().Flatten(engine.Stub(id).Object, false)}, err
}

func idOf(id schema.Identity) string { return strings.TrimPrefix(id.Namespace+"/"+id.Name, "/") }

// parseID reads what idOf writes. An empty namespace is the default one.
func parseID(text string, clusterScoped bool) (schema.Identity, error) {
	switch parts := strings.Split(strings.TrimSpace(text), "/"); {
	case parts[len(parts)-1] == "":
	case clusterScoped && len(parts) == 1:
		return schema.Identity{Name: parts[0]}, nil
	case !clusterScoped && len(parts) == 2:
		return schema.Identity{Namespace: parts[0], Name: parts[1]}, nil
	}
	return schema.Identity{}, fmt.Errorf("the ID %q is not of the form %s", text, map[bool]string{true: "NAME", false: "NAMESPACE/NAME"}[clusterScoped])
}

// imported returns the state of all that an object has, apart from the keys of machines and tools.
func (r *resource) imported(cluster *engine.Cluster, live *unstructured.Unstructured, kept record) schema.Values {
	object := live.DeepCopy().Object
	for _, path := range engine.MetadataPaths {
		for _, keys := range []string{"labels", "annotations"} {
			where, peoples := slices.Concat(path, []string{"metadata", keys}), cluster.PeoplesKeys(live, keys, path...)
			maps.DeleteFunc(schema.As[schema.Values](object, where...), func(key string, _ any) bool {
				owners := apply.Owners(live, apply.Field(append(where, key)...))
				return !slices.Contains(peoples, key) && !slices.Contains(owners, ownership.ManagerGraftTerraform)
			})
		}
	}
	cluster.DropInjected(object, live, kept.authors(), !kept.Guessed)
	values := r.root().Flatten(object, false)
	if r.kindName == "Secret" {
		splitBinary(values)
	}
	return values
}

// withhold keeps an update's plan from printing sensitive values whose marks Terraform has put on another item.
func (r *resource) withhold(planned, shown schema.Values, lists []string, kept record) (schema.Plan, error) {
	kept.Withheld = r.root().Encode(planned).MsgPack
	return schema.Plan{State: schema.State{Values: shown, Private: kept.encode()}}, &schema.Problem{
		Warning: true,
		Summary: "The plan does not show the changes to " + strings.Join(lists, " and "),
		Detail: "The state has items there in other places than the configuration, so a sensitive value could be printed. " +
			"The configured items are applied, the others stay, and later plans show all changes.",
	}
}

// refuseToExpose ends a plan that would print the prior state, where no provider can withhold a value.
func refuseToExpose(lists []string, remedy string) error {
	return &schema.Problem{
		Summary: "The plan could print a sensitive value in " + strings.Join(lists, " and "),
		Detail: "The imported object has items there in other places than the configuration, and Terraform hides " +
			"sensitive values only by their place. Configure the items as the object has them, or " + remedy + ".",
	}
}

func namesOf(lists []shape.Displaced, include func(shape.Displaced) bool) (names []string) {
	for _, list := range lists {
		if include(list) && !slices.Contains(names, list.Name) {
			names = append(names, list.Name)
		}
	}
	return names
}
