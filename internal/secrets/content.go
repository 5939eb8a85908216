package secrets

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/internal/secrets/vault"
)

const mostNamedKeys = 50

var (
	outsideKey  = regexp.MustCompile(`[^A-Za-z0-9._-]+`)
	outsideName = regexp.MustCompile(`[^a-z0-9.-]+`)
)

// content is one version of an item, as a Secret holds it.
type content struct {
	// path has ids.
	path, version, revision string
	data                    map[string][]byte
	emptyValues             bool
	// described is false for content that was read back from a Secret, which lacks the two lists.
	described         bool
	skipped, collided []string
}

func (c *content) sameData(other *content) bool {
	return maps.EqualFunc(c.data, other.data, bytes.Equal)
}

// isIn reports whether a status names this item and version.
func (c *content) isIn(status onepassword.OnePasswordItemStatus) bool {
	return status.ItemPath == c.path && strconv.FormatInt(status.ItemVersion, 10) == c.version
}

// problem is a failure with a reason for the Ready condition.
type problem struct{ reason, message string }

func (p *problem) Error() string { return p.message }

func problemf(reason, format string, args ...any) error {
	return &problem{reason, fmt.Sprintf(format, args...)}
}

// keyFor returns the Secret key for a label, or "" if it gives none.
func keyFor(label string) string {
	runs := slices.DeleteFunc(outsideKey.Split(label, -1), func(run string) bool { return run == "" })
	key := cut(strings.Join(runs, "-"))
	if len(validation.IsConfigMapKey(key)) > 0 {
		return ""
	}
	return key
}

// secretNameFor returns the Secret name for an item-name annotation.
func secretNameFor(name string) string {
	return strings.Trim(cut(outsideName.ReplaceAllString(strings.ToLower(name), "-")), "-.")
}

func cut(text string) string { return text[:min(len(text), validation.DNS1123SubdomainMaxLength)] }

// contentOf maps an item to keys. Fields beat URLs, which beat files.
func contentOf(item *vault.Item, emptyValues bool) (*content, error) {
	c := &content{
		path: item.Path(), version: strconv.FormatInt(item.Version, 10), revision: item.Revision,
		data: map[string][]byte{}, emptyValues: emptyValues, described: true,
	}
	size := 0
	// Values are offered from the strongest to the weakest.
	offer := func(label string, value []byte, present bool) (taken bool) {
		key := keyFor(label)
		switch _, used := c.data[key]; {
		case key == "" || (!present && !emptyValues):
			c.skipped = append(c.skipped, fmt.Sprintf("%.253s", label))
		case used:
			c.collided = append(c.collided, key)
		default:
			c.data[key], size, taken = append([]byte{}, value...), size+len(value), true
		}
		return taken
	}
	for _, field := range slices.Backward(item.Fields) {
		offer(field.Label, []byte(field.Value), field.Value != "")
	}
	for _, primary := range []bool{true, false} {
		for _, url := range slices.Backward(item.URLs) {
			if url.Primary == primary {
				offer(url.Label, []byte(url.Address), url.Address != "")
			}
		}
	}
	for _, file := range item.Files {
		if offer(file.Name, file.Content, file.TooLarge || len(file.Content) > 0) && file.TooLarge {
			size += corev1.MaxSecretSize + 1
		}
	}
	if size > corev1.MaxSecretSize {
		return nil, problemf(onepassword.ReasonTooLarge, "item %q is too large: a Secret holds at most 1 MiB (%d bytes); split the item", item.Title, corev1.MaxSecretSize)
	}
	c.skipped, c.collided = shortList(c.skipped), shortList(c.collided)
	return c, nil
}

func shortList(names []string) []string {
	slices.Sort(names)
	names = slices.Compact(names)
	return names[:min(len(names), mostNamedKeys)]
}

var requiredKeys = map[corev1.SecretType][]string{
	corev1.SecretTypeTLS:              {corev1.TLSCertKey, corev1.TLSPrivateKeyKey},
	corev1.SecretTypeSSHAuth:          {corev1.SSHAuthPrivateKey},
	corev1.SecretTypeDockercfg:        {corev1.DockerConfigKey},
	corev1.SecretTypeDockerConfigJson: {corev1.DockerConfigJsonKey},
}

// suits checks what a type demands before the API server does, whose refusal may quote part of a value.
func (c *content) suits(secretType corev1.SecretType) error {
	required := requiredKeys[secretType]
	missing := slices.DeleteFunc(slices.Clone(required), func(key string) bool { return len(c.data[key]) > 0 })
	if len(missing) > 0 {
		return problemf(onepassword.ReasonInvalidItem, "type %s needs %s; add each to the item as a field or file", secretType, strings.Join(missing, " and "))
	}
	if secretType == corev1.SecretTypeBasicAuth && c.data[corev1.BasicAuthUsernameKey] == nil && c.data[corev1.BasicAuthPasswordKey] == nil {
		return problemf(onepassword.ReasonInvalidItem, "type %s needs username or password; add one to the item as a field or file", secretType)
	}
	if secretType == corev1.SecretTypeDockercfg || secretType == corev1.SecretTypeDockerConfigJson {
		if json.Unmarshal(c.data[required[0]], new(map[string]any)) != nil {
			return problemf(onepassword.ReasonInvalidItem, "type %s needs a JSON object in %s", secretType, required[0])
		}
	}
	return nil
}
