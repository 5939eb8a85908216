package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/controller"
)

// oidcOverride is the JSON of a Cluster's oidc-override annotation.
type oidcOverride struct {
	ClientID     *meta.SecretKeyReference `json:"clientIDReference"`
	ClientSecret *meta.SecretKeyReference `json:"clientSecretReference"`
}

func overrideOf(cluster client.Object) (oidcOverride, error) {
	var override oidcOverride
	text := strings.TrimSpace(cluster.GetAnnotations()[greenhouse.AnnotationOIDCOverride])
	if text == "" {
		return override, nil
	}
	if err := json.Unmarshal([]byte(text), &override); err != nil {
		return oidcOverride{}, fmt.Errorf(`the annotation %s is not valid JSON (%w); write it as {"clientIDReference":{"name":"SECRET","key":"KEY"},"clientSecretReference":{"name":"SECRET","key":"KEY"}}`,
			greenhouse.AnnotationOIDCOverride, err)
	}
	return override, nil
}

// unusedOverrides names what the annotation sets to no effect. Greenhouse ignores that, so a fleet that works may have it.
func unusedOverrides(cluster client.Object) string {
	var entries map[string]json.RawMessage
	_ = json.Unmarshal([]byte(cluster.GetAnnotations()[greenhouse.AnnotationOIDCOverride]), &entries) // overrideOf reports bad JSON.
	var unused []string
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		var ref meta.SecretKeyReference
		if !strings.EqualFold(key, "clientIDReference") && !strings.EqualFold(key, "clientSecretReference") {
			unused = append(unused, fmt.Sprintf("%.40q is neither clientIDReference nor clientSecretReference", key))
		} else if json.Unmarshal(entries[key], &ref) == nil && !ref.IsSet() {
			unused = append(unused, key+" lacks its name or key")
		}
	}
	if len(unused) == 0 {
		return ""
	}
	return meta.Shorten("ignored in the annotation "+greenhouse.AnnotationOIDCOverride+": "+strings.Join(unused, "; "), controller.MaxNoteBytes)
}

func (o oidcOverride) secretNames() []string {
	var names []string
	for _, ref := range []*meta.SecretKeyReference{o.ClientID, o.ClientSecret} {
		if ref.IsSet() {
			names = append(names, ref.Name)
		}
	}
	return names
}

// oidcOf returns nil if the Organization has no OIDC client.
func oidcOf(organization *greenhouse.Organization) *greenhouse.OIDCConfig {
	if organization.Spec.Authentication == nil {
		return nil
	}
	return organization.Spec.Authentication.OIDC
}

// oidcSettings returns the configuration of kubectl's OIDC provider for a Cluster.
func oidcSettings(ctx context.Context, hub client.Reader, cluster *greenhouse.Cluster) (map[string]string, error) {
	var organization greenhouse.Organization
	if err := hub.Get(ctx, client.ObjectKey{Name: cluster.Namespace}, &organization); apierrors.IsNotFound(err) {
		return nil, controller.Missing("there is no Organization %q; create it, with spec.authentication.oidc", cluster.Namespace)
	} else if err != nil {
		return nil, fmt.Errorf("read the Organization: %w", err)
	}
	oidc := oidcOf(&organization)
	if oidc == nil {
		return nil, controller.Missing("the Organization %q has no spec.authentication.oidc; set it", organization.Name)
	}
	override, err := overrideOf(cluster)
	if err != nil {
		return nil, controller.Missing("%v", err)
	}
	const ofOrganization, ofOverride = "the Organization's spec.authentication.oidc.", "the annotation " + greenhouse.AnnotationOIDCOverride + ", "
	settings := map[string]string{"idp-issuer-url": oidc.Issuer}
	for _, each := range []struct {
		setting, field string
		ref            *meta.SecretKeyReference
		optional       bool
	}{
		{"client-id", ofOrganization + "clientIDReference", &oidc.ClientIDReference, false},
		{"client-secret", ofOrganization + "clientSecretReference", &oidc.ClientSecretReference, false},
		{"client-id", ofOverride + "clientIDReference", override.ClientID, true},
		{"client-secret", ofOverride + "clientSecretReference", override.ClientSecret, true},
	} {
		if each.optional && !each.ref.IsSet() {
			continue
		}
		value, err := controller.SecretValue(ctx, hub, cluster.Namespace, *each.ref, each.field)
		if err != nil {
			return nil, err
		}
		settings[each.setting] = strings.TrimRight(string(value), "\r\n")
	}
	return settings, nil
}
