// Package issuers merges the hub's JWT issuers into a Shoot's AuthenticationConfiguration. It has no client.
package issuers

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/graft-fleet/graft/pkg/yamltext"
)

const (
	// Audience is that of the hub's tokens.
	Audience = "greenhouse"
	// DefaultPrefix is what a Shoot puts before the subject of the hub's tokens, unless its configuration differs.
	DefaultPrefix = "greenhouse:"

	kind = "AuthenticationConfiguration"
)

// Issuer is one entry of the jwt list.
type Issuer struct {
	URL string
	// Digest is equal for entries that mean the same.
	Digest string

	content map[string]any
	fields  issuerFields
}

type issuerFields struct {
	Issuer struct {
		URL       string
		Audiences []string
	}
	ClaimMappings struct {
		Username struct{ Claim, Prefix, Expression string }
	} `yaml:"claimMappings"`
}

// Parse returns the issuers of an AuthenticationConfiguration of any version.
func Parse(text string) ([]Issuer, error) {
	var config struct {
		Kind string
		JWT  []yaml.Node
	}
	if err := yamltext.CheckAliases([]byte(text)); err != nil {
		return nil, err
	}
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		return nil, err
	}
	if config.Kind != kind && (config.Kind != "" || len(config.JWT) == 0) {
		return nil, errors.New("it is not an " + kind + "; set kind and jwt")
	}
	var list []Issuer
	for i := range config.JWT {
		var issuer Issuer
		if err := errors.Join(config.JWT[i].Decode(&issuer.content), config.JWT[i].Decode(&issuer.fields)); err != nil {
			return nil, fmt.Errorf("jwt[%d]: %w", i, err)
		}
		issuer.URL = issuer.fields.Issuer.URL
		if !strings.HasPrefix(issuer.URL, "https://") {
			return nil, fmt.Errorf("jwt[%d].issuer.url: set an https URL", i)
		}
		if indexOf(list, issuer.URL) >= 0 {
			return nil, fmt.Errorf("jwt[%d].issuer.url: %s is listed twice; remove one", i, issuer.URL)
		}
		canonical, err := json.Marshal(meaning("", issuer.content))
		if err != nil {
			return nil, fmt.Errorf("jwt[%d]: %w", i, err)
		}
		sum := sha256.Sum256(canonical)
		issuer.Digest = hex.EncodeToString(sum[:8])
		list = append(list, issuer)
	}
	return list, nil
}

// URLs returns the URL of each issuer, sorted.
func URLs(list []Issuer) []string {
	var urls []string
	for _, issuer := range list {
		urls = append(urls, issuer.URL)
	}
	slices.Sort(urls)
	return urls
}

func indexOf(list []Issuer, url string) int {
	return slices.IndexFunc(list, func(issuer Issuer) bool { return issuer.URL == url })
}

// meaning drops what a round trip through Go types adds, and what the API server ignores. Empty is nil.
func meaning(field string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for name, child := range value {
			if child = meaning(name, child); child != nil {
				fields[name] = child
			}
		}
		if len(fields) > 0 {
			return fields
		}
	case []any:
		var items []any
		for _, item := range value {
			items = append(items, meaning("", item))
		}
		if field == "audiences" {
			slices.SortFunc(items, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
		if len(items) > 0 {
			return items
		}
	case string:
		if field == "certificateAuthority" {
			value = strings.Join(strings.Fields(value), " ")
		}
		if value != "" {
			return value
		}
	default:
		return value
	}
	return nil
}

var prefixedSubject = regexp.MustCompile(`^\s*(?:(?:"([^"\\]*)"|'([^'\\]*)')\s*\+\s*)?claims\.sub\s*$`)

// UsernamePrefix returns what a Shoot with these issuers puts before the subject of the hub's tokens.
// It never guesses, since the name that follows from it is given cluster-admin.
func UsernamePrefix(list []Issuer) (string, error) {
	var prefixes []string
	var unclear error
	for _, issuer := range list {
		if !slices.Contains(issuer.fields.Issuer.Audiences, Audience) {
			continue
		}
		username := issuer.fields.ClaimMappings.Username
		if username.Claim == "sub" {
			prefixes = append(prefixes, username.Prefix)
		} else if match := prefixedSubject.FindStringSubmatch(username.Expression); match != nil {
			prefixes = append(prefixes, match[1]+match[2])
		} else {
			unclear = fmt.Errorf("the hub's user name does not follow from issuer %s; map its username from the claim sub, with a prefix", issuer.URL)
		}
	}
	slices.Sort(prefixes)
	switch prefixes = slices.Compact(prefixes); {
	case slices.Contains(prefixes, DefaultPrefix):
		return DefaultPrefix, nil
	case unclear != nil:
		return "", unclear
	case len(prefixes) == 0:
		return DefaultPrefix, nil
	case len(prefixes) > 1:
		return "", fmt.Errorf("the issuers for audience %s have the username prefixes %q; give them one prefix", Audience, prefixes)
	}
	return prefixes[0], nil
}
