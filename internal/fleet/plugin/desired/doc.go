// Package desired works out what presets, definitions and Plugins ask for, and how stored releases
// differ from that. It only reads, and links no Helm package, so the controller and the CLI share it.
package desired

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
)

// Settings are the operator's flags that shape a release.
type Settings struct {
	DNSDomain       string
	AllowHubPlugins bool
	// AdminNamespace holds the feature flags, and the Plugins that may install anything in the hub.
	// It defaults to "greenhouse".
	AdminNamespace string
}

func (s Settings) adminNamespace() string { return cmp.Or(s.AdminNamespace, "greenhouse") }

// Reasons of an Obstacle.
const (
	ReasonNoDefinition       = "PluginDefinitionNotAvailable"
	ReasonUnresolvedOption   = "OptionValueResolutionFailed"
	ReasonInvalidOption      = "PluginOptionValueInvalid"
	ReasonInvalidRelease     = "FluxHelmReleaseConfigInvalid"
	ReasonNoAccess           = "ClusterAccessFailed"
	ReasonNotSchedulable     = "ClusterPayloadNotSchedulable"
	ReasonHubNotAllowed      = "HubPluginNotAllowed"
	ReasonConflict           = "ReleaseConflict"
	ReasonManagedByFlux      = "ManagedByFlux"
	ReasonDependencyCycle    = "DependencyCycle"
	ReasonDependencyNotReady = "DependencyNotReady"
	ReasonNoDomain           = "DNSDomainMissing"
	ReasonRolloutPending     = "RolloutPending"
)

// Obstacle is why a release cannot go ahead. Unlike a failed read, it lasts until something changes.
type Obstacle struct{ Reason, Message string }

func (o *Obstacle) Error() string { return o.Message }

func obstacle(reason, format string, args ...any) *Obstacle {
	return &Obstacle{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Enumerate joins the first few items, so that a message about a large fleet stays short.
func Enumerate(items []string, separator string) string {
	const most = 10
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:most], separator), separator, len(items)-most)
}

// shortDigest identifies its arguments. It is published, so none may be a secret value.
func shortDigest(parts ...any) string {
	text, _ := json.Marshal(parts) // API types and strings always encode.
	return fmt.Sprintf("%.6x", sha256.Sum256(text))
}
