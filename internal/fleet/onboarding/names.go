package onboarding

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
)

const (
	namespacePlaceholder = "{namespace}"
	shootPlaceholder     = "{shoot}"
)

// nameTemplate turns a Shoot into the name of its Secret and Cluster, and back.
type nameTemplate string

func newNameTemplate(template string) nameTemplate {
	return nameTemplate(cmp.Or(template, shootPlaceholder))
}

func (t nameTemplate) render(shoot types.NamespacedName) string {
	return strings.ReplaceAll(strings.ReplaceAll(string(t), namespacePlaceholder, shoot.Namespace), shootPlaceholder, shoot.Name)
}

// shootName returns the Shoot of a namespace whose Cluster would have that name, or "".
func (t nameTemplate) shootName(namespace, cluster string) string {
	pattern := strings.ReplaceAll(string(t), namespacePlaceholder, namespace)
	start, uses := strings.Index(pattern, shootPlaceholder), strings.Count(pattern, shootPlaceholder)
	if uses == 0 {
		return ""
	}
	length := (len(cluster) - len(pattern) + uses*len(shootPlaceholder)) / uses
	if length <= 0 {
		return ""
	}
	if name := cluster[start : start+length]; t.render(types.NamespacedName{Namespace: namespace, Name: name}) == cluster {
		return name
	}
	return ""
}

func checkClusterName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("spec.clusterNameTemplate: %q is not a valid name; use lower-case letters, digits, dashes, %s and %s", name, namespacePlaceholder, shootPlaceholder)
	}
	return greenhouse.ValidateClusterName(name)
}
