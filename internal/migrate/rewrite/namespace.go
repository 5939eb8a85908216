package rewrite

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/graft-fleet/graft/internal/helmrecord"
	"github.com/graft-fleet/graft/pkg/ownership"
)

const (
	accountUserPrefix  = "system:serviceaccount:"
	accountGroupPrefix = "system:serviceaccounts:"
)

// AccountOf returns the namespace and account that a user or group name stands for. A group has no account.
func AccountOf(name string) (namespace, account string) {
	if rest, isUser := strings.CutPrefix(name, accountUserPrefix); isUser {
		namespace, account, _ = strings.Cut(rest, ":")
	} else if rest, isGroup := strings.CutPrefix(name, accountGroupPrefix); isGroup {
		namespace = rest
	}
	return namespace, account
}

func (r *Rules) namespace(o *ownership.Outcome) {
	if len(r.Namespaces) == 0 {
		return
	}
	rename := lookup(r.Namespaces)
	edit(o.Object, "metadata", "namespace", rename)
	edit(o.Object, "metadata annotations", ownership.HelmReleaseNamespaceAnnotation, rename)
	switch o.ID.Kind {
	case "Namespace":
		edit(o.Object, "metadata", "name", rename)
	case "RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io":
		edit(o.Object, "subjects *", "namespace", rename)
		edit(o.Object, "subjects *", "name", r.principal)
	case "SecurityContextConstraints.security.openshift.io":
		for _, list := range []string{"users", "groups"} {
			names, _ := o.Object[list].([]any)
			for i, name := range names {
				names[i] = r.principal(fmt.Sprint(name))
			}
		}
	case "NetworkPolicy.networking.k8s.io":
		for _, peers := range []string{"spec ingress * from *", "spec egress * to *"} {
			edit(o.Object, peers+" namespaceSelector matchLabels", ownership.NamespaceNameLabel, rename)
			each(o.Object, peers+" namespaceSelector matchExpressions *", func(term map[string]any) {
				values, _ := term["values"].([]any)
				for i, value := range values {
					if name, isText := value.(string); isText && term["key"] == ownership.NamespaceNameLabel {
						values[i] = rename(name)
					}
				}
			})
		}
	case "CustomResourceDefinition.apiextensions.k8s.io":
		edit(o.Object, "spec conversion webhook clientConfig service", "namespace", rename)
	}
	if ownership.IsHelmRecord(o.Object) {
		r.release(o)
	}
	if ownership.HoldsSecrets(o.Object) {
		return
	}
	if raw, err := json.Marshal(o.Object); err == nil {
		for old := range r.Namespaces {
			if bytes.Contains(raw, []byte("."+old+".svc")) || bytes.Contains(raw, []byte(`"namespace":"`+old+`"`)) {
				o.Notes = append(o.Notes, fmt.Sprintf("it still names namespace %s, in an address or a reference", old))
			}
		}
	}
}

// principal moves a user or group name that stands for accounts.
func (r *Rules) principal(name string) string {
	switch namespace, account := AccountOf(name); {
	case account != "":
		return accountUserPrefix + lookup(r.Namespaces)(namespace) + ":" + account
	case namespace != "":
		return accountGroupPrefix + lookup(r.Namespaces)(namespace)
	}
	return name
}

// release moves Helm's record, or the next upgrade would act on the old namespace.
func (r *Rules) release(o *ownership.Outcome) {
	edit(o.Object, "data", "release", func(value string) string {
		stored, encode := []byte(value), func(moved []byte) string { return string(moved) }
		if o.ID.Kind == "Secret" {
			stored, _ = base64.StdEncoding.DecodeString(value) // What is left of a broken one cannot be unpacked.
			encode = base64.StdEncoding.EncodeToString
		}
		moved, err := moveRelease(stored, o.ID.Namespace, lookup(r.Namespaces)(o.ID.Namespace))
		if err != nil {
			o.Notes = append(o.Notes, fmt.Sprintf("Helm's record still names namespace %s, as it is broken or holds over %d MiB; do not upgrade the release",
				o.ID.Namespace, helmrecord.MaxBytes>>20))
			return value
		}
		return encode(moved)
	})
}

func moveRelease(stored []byte, from, to string) ([]byte, error) {
	raw, err := helmrecord.Unpack(stored)
	if err != nil {
		return nil, err
	}
	var release map[string]any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(&release); err != nil || release == nil {
		return nil, errors.Join(err, errors.New("no release"))
	}
	named := regexp.MustCompile(`(?m)^([ -]*namespace: +["']?)` + regexp.QuoteMeta(from) + `(["']? *(?:#.*)?\r?)$`)
	move := func(manifest string) string { return named.ReplaceAllString(manifest, "${1}"+to+"${2}") }
	release["namespace"] = to
	edit(release, "", "manifest", move)
	edit(release, "hooks *", "manifest", move)
	raw, err = json.Marshal(release)
	return helmrecord.Pack(raw), err
}
