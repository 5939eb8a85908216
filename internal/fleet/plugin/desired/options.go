package desired

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller"
)

const (
	injectedPrefix = "global.greenhouse."
	metadataPrefix = injectedPrefix + "metadata."
	vaultScheme    = "vault+kvv2:///"
)

// option is one value, with its source resolved.
type option struct {
	name  string
	path  valuePath
	value any
	// isDefault marks a definition's default, and secret holds the bytes of a value from a Secret.
	isDefault bool
	secret    *string
}

// injected returns the values that every chart gets. cluster is nil for the hub.
func (s Settings) injected(namespace, ownedBy string, cluster *greenhouse.Cluster) []option {
	values := map[string]string{injectedPrefix + "organizationName": namespace, injectedPrefix + "baseDomain": s.DNSDomain}
	if ownedBy != "" {
		values[injectedPrefix+"ownedBy"] = ownedBy
	}
	if cluster != nil {
		values[injectedPrefix+"clusterName"] = cluster.Name
		for label, value := range cluster.Labels {
			if key, found := strings.CutPrefix(label, greenhouse.LabelPrefixMetadata); found {
				values[metadataPrefix+key] = value
			}
		}
	}
	var options []option
	for _, name := range slices.Sorted(maps.Keys(values)) {
		options = append(options, option{name: name, value: values[name]})
	}
	return options
}

// Domain returns the operator's DNS domain as a revision has it.
func (r *Revision) Domain() (domain string, found bool) {
	domain, found, _ = unstructured.NestedString(r.Config, "global", "greenhouse", "baseDomain")
	return domain, found
}

// CheckDomain keeps one forgotten flag from upgrading every release of a fleet to an empty domain. deployed may be nil.
func (s Settings) CheckDomain(deployed *Revision) *Obstacle {
	if deployed != nil && s.DNSDomain == "" {
		if domain, _ := deployed.Domain(); domain != "" {
			return obstacle(ReasonNoDomain, "the release has the domain %q, and an upgrade would clear it; run the operator with --dns-domain", domain)
		}
	}
	return nil
}

// isRecomputed tells the values that Greenhouse's webhook stored in a spec, and that would be stale by now.
func isRecomputed(name string) bool {
	return strings.HasPrefix(name, metadataPrefix) || name == injectedPrefix+"clusterNames" || name == injectedPrefix+"teamNames"
}

// resolveOptions returns a Plugin's values, its definition's defaults and the injected values, in the order in which they are set.
func resolveOptions(ctx context.Context, hub client.Reader, plugin *greenhouse.Plugin, declared []greenhouse.PluginOption, injected []option) ([]option, error) {
	types := map[string]greenhouse.OptionType{}
	for _, each := range declared {
		types[each.Name] = each.Type
	}
	var options []option
	given := map[string]bool{}
	for _, each := range injected {
		given[each.name] = true
	}
	for _, each := range plugin.Spec.OptionValues {
		if isRecomputed(each.Name) && each.ValueFrom == nil {
			continue
		}
		resolved, err := resolveOption(ctx, hub, plugin.Namespace, each, types[each.Name])
		if err != nil {
			return nil, err
		}
		options, given[each.Name] = append(options, resolved), true
	}
	for _, each := range declared {
		switch {
		case given[each.Name] || (isRecomputed(each.Name) && each.Default == nil):
		case each.Required && (each.Default == nil || each.Type == greenhouse.OptionSecret):
			return nil, obstacle(ReasonInvalidOption, "option %q is required by the definition; add it to optionValues", each.Name)
		case each.Default != nil:
			options = append(options, option{name: each.Name, value: decode(each.Default), isDefault: true})
		}
	}
	if len(declared) > 0 {
		slices.SortStableFunc(options, func(a, b option) int { return cmp.Compare(a.name, b.name) })
	}
	return append(options, injected...), nil
}

func resolveOption(ctx context.Context, hub client.Reader, namespace string, given greenhouse.PluginOptionValue, declared greenhouse.OptionType) (option, error) {
	resolved, field := option{name: given.Name}, fmt.Sprintf("option %q", given.Name)
	fromSecret := given.ValueFrom != nil && given.ValueFrom.Secret != nil
	if fromSecret == (given.Value != nil) {
		return resolved, obstacle(ReasonUnresolvedOption, "%s: set exactly one of value and valueFrom.secret", field)
	}
	if !fromSecret {
		resolved.value = decode(given.Value)
		if err := checkType(resolved.value, declared); err != nil {
			return resolved, obstacle(ReasonInvalidOption, "%s: %v", field, err)
		}
		return resolved, nil
	}
	data, err := controller.SecretValue(ctx, hub, namespace, *given.ValueFrom.Secret, field)
	if _, missing := errors.AsType[*controller.MissingError](err); missing {
		return resolved, obstacle(ReasonUnresolvedOption, "%v", err)
	}
	if err != nil {
		return resolved, err
	}
	resolved.secret, resolved.value = new(string(data)), string(data)
	// To a template the text "false" is true, so a declared type must hold for a Secret's value too.
	if declared != "" && declared != greenhouse.OptionString && declared != greenhouse.OptionSecret {
		if resolved.value = decode(&apiextensionsv1.JSON{Raw: data}); checkType(resolved.value, declared) != nil {
			return resolved, obstacle(ReasonInvalidOption, "%s: the Secret's key must hold JSON of type %s", field, declared)
		}
	}
	return resolved, nil
}

// checkType never quotes the value, which may be a secret in the wrong place.
func checkType(value any, declared greenhouse.OptionType) error {
	var actual greenhouse.OptionType = "null"
	switch value.(type) {
	case string:
		actual = greenhouse.OptionString
	case bool:
		actual = greenhouse.OptionBool
	case int64, float64:
		actual = greenhouse.OptionInt
	case []any:
		actual = greenhouse.OptionList
	case map[string]any:
		actual = greenhouse.OptionMap
	}
	if declared == greenhouse.OptionSecret {
		if text, isText := value.(string); !isText || (text != "" && !strings.Contains(text, vaultScheme)) {
			return fmt.Errorf("a secret takes valueFrom.secret or a %s reference, and no plain value", vaultScheme)
		}
	} else if declared != "" && actual != declared {
		return fmt.Errorf("the value has type %s, and the definition declares %s", actual, declared)
	}
	return nil
}

// decode returns a JSON value with its integers exact, or nil if it is not JSON.
func decode(raw *apiextensionsv1.JSON) any {
	var value any
	if raw == nil || json.Unmarshal(raw.Raw, &value) != nil {
		return nil
	}
	return value
}

// SecretNames returns the Secrets that a Plugin's options refer to.
func SecretNames(plugin *greenhouse.Plugin) []string {
	var names []string
	for _, each := range plugin.Spec.OptionValues {
		if each.ValueFrom != nil && each.ValueFrom.Secret != nil {
			names = append(names, each.ValueFrom.Secret.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
