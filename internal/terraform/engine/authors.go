package engine

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// Writers have written typed resources: this provider and its predecessor.
var Writers = []string{ownership.ManagerGraftTerraform, ownership.ManagerTerraformTyped}

// makers write an object as a whole, and never a single key of another's.
var makers = []string{ownership.ManagerClientSideApply, ownership.ManagerKubectlCreate, ownership.ManagerHelm}

// Creators wrote whole objects by update, and so own the server's defaults too.
var Creators = slices.Concat(Writers, makers)

// MadeBy returns the managers that made an object before Terraform took it over. The server records no
// creator, so this rests on their names, and else on who wrote first.
func (c *Cluster) MadeBy(live *unstructured.Unstructured) []string {
	entries := slices.DeleteFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource != "" || c.catalogue().FieldManager(e.Manager).Owner == ownership.Machine
	})
	// Times are whole seconds. Of two entries in the same one, the larger made the object.
	slices.SortFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
		return cmp.Or(timeOf(a).Compare(timeOf(b).Time), b.Size()-a.Size())
	})
	var found []string
	for _, entry := range entries {
		switch {
		case slices.Contains(Writers, entry.Manager):
			return found // A later maker has added to Terraform's object.
		case slices.Contains(makers, entry.Manager):
			found = append(found, entry.Manager)
		}
	}
	if len(found) == 0 && len(entries) > 0 {
		return []string{entries[0].Manager}
	}
	return found
}

func timeOf(entry metav1.ManagedFieldsEntry) *metav1.Time { return cmp.Or(entry.Time, &metav1.Time{}) }

// DropInjected takes from a copy of the live object each list item that a webhook or a controller has put
// ahead of an item of the authors. The configuration will lack it, and Terraform marks sensitive values by index.
// An item that a person added stays, unless authors are known to have written all that is configured.
func (c *Cluster) DropInjected(object schema.Values, live *unstructured.Unstructured, authors []string, complete bool) {
	byPerson := func(owner string) bool {
		return !complete && c.catalogue().FieldManager(owner).Owner == ownership.Person
	}
	authored := func(item *apply.Observed) bool { return OwnedBy(item, authors...) }
	apply.Observe(object, live, nil).Walk(func(parent *apply.Observed) bool {
		for name, list := range parent.Fields {
			if !list.Keyed() {
				continue
			}
			var kept []any
			for i, item := range list.Items {
				if authored(item) || slices.ContainsFunc(item.Owners(), byPerson) || !slices.ContainsFunc(list.Items[i:], authored) {
					kept = append(kept, item.Want)
				}
			}
			parent.Want.(schema.Values)[name] = kept
		}
		return true
	})
}
