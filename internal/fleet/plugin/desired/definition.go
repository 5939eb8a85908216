package desired

import (
	"cmp"
	"context"
	"fmt"
	"net/url"

	"github.com/Masterminds/semver/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
)

// Definition is a definition of either kind. Spec and Status point into Object.
type Definition struct {
	Object client.Object
	Spec   *greenhouse.PluginDefinitionSpec
	Status *greenhouse.PluginDefinitionStatus
}

// DefinitionKey locates the definition that a reference names. Only a ClusterPluginDefinition has no namespace.
func DefinitionKey(namespace string, ref greenhouse.PluginDefinitionReference) client.ObjectKey {
	if ref.Kind == greenhouse.KindClusterPluginDefinition {
		namespace = ""
	}
	return client.ObjectKey{Namespace: namespace, Name: ref.Name}
}

// GetDefinition returns nil if there is no such definition.
func GetDefinition(ctx context.Context, hub client.Reader, key client.ObjectKey) (*Definition, error) {
	var definition *Definition
	if key.Namespace == "" {
		obj := &greenhouse.ClusterPluginDefinition{}
		definition = &Definition{obj, &obj.Spec, &obj.Status}
	} else {
		obj := &greenhouse.PluginDefinition{}
		definition = &Definition{obj, &obj.Spec, &obj.Status}
	}
	if key.Name == "" {
		return nil, nil
	}
	if err := hub.Get(ctx, key, definition.Object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return definition, nil
}

func kindOf(ref greenhouse.PluginDefinitionReference) string {
	return cmp.Or(ref.Kind, greenhouse.KindPluginDefinition)
}

// MissingDefinition explains that a reference leads nowhere.
func MissingDefinition(ref greenhouse.PluginDefinitionReference) *Obstacle {
	return obstacle(ReasonNoDefinition, "%s %q does not exist; create it, or correct pluginDefinitionRef", kindOf(ref), ref.Name)
}

// Validate checks what the CRD cannot.
func (d *Definition) Validate() error {
	if d.Spec.HelmChart == nil && d.Spec.UIApplication == nil {
		return obstacle(ReasonNoDefinition, "set spec.helmChart or spec.uiApplication")
	}
	for _, each := range d.Spec.Options {
		_, err := parseName(each.Name)
		switch {
		case err != nil || each.Default == nil:
		case each.Type != greenhouse.OptionSecret:
			err = checkType(decode(each.Default), each.Type)
		case decode(each.Default) != "":
			err = fmt.Errorf("a secret's default may only be %q", "")
		}
		if err != nil {
			return obstacle(ReasonNoDefinition, "spec.options %q: %v", each.Name, err)
		}
	}
	return nil
}

// DescribeChart names a chart, without a password that its repository's URL may hold.
func DescribeChart(chart greenhouse.HelmChartReference) string {
	repository := "an invalid URL"
	if address, err := url.Parse(chart.Repository); err == nil {
		address.User, address.RawQuery = nil, ""
		repository = address.String()
	}
	return fmt.Sprintf("chart %s %s from %s", chart.Name, chart.Version, repository)
}

// IsRange reports whether a chart's version is a range, such as 1.x, which only the repository can resolve.
func IsRange(version string) bool {
	parsed, err := semver.NewVersion(version)
	return err != nil || (version != parsed.String() && version != "v"+parsed.String())
}

// InRange reports whether a version satisfies a range. The empty range has every release.
func InRange(version, versions string) bool {
	constraint, err := semver.NewConstraint(cmp.Or(versions, "*"))
	parsed, versionErr := semver.NewVersion(version)
	return err == nil && versionErr == nil && constraint.Check(parsed)
}
