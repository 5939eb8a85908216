package engine

import (
	"encoding/base64"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/pkg/apply"
)

var hiddenData = base64.StdEncoding.EncodeToString([]byte(schema.Hidden))

// ResolvePlaceholders undoes what ignore_changes copies from state into an intent: a hidden value becomes the
// live value, and the null that stands for a list's lost item goes.
func ResolvePlaceholders(intent schema.Values, live *unstructured.Unstructured) {
	apply.Observe(intent, live, nil).Walk(func(parent *apply.Observed) bool {
		for name, o := range parent.Fields {
			items, isList := o.Want.([]any)
			switch fields := parent.Want.(schema.Values); {
			case o.Want == schema.Hidden || o.Want == hiddenData || (isList && schema.Holds(items, schema.Hidden) && !o.Keyed()):
				if fields[name] = o.Live; !o.Present {
					delete(fields, name)
				}
			case o.Keyed():
				fields[name] = slices.DeleteFunc(slices.Clone(items), func(item any) bool { return item == nil })
			}
		}
		return true
	})
}
