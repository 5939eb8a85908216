package plugin

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/graft-fleet/graft/internal/migrate/rewrite"
	"github.com/graft-fleet/graft/internal/version"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// The names under which the built-in plugin runs. GraftName sorts before KubernetesName, whose stage in
// crane removes managedFields.
const (
	KubernetesName = "KubernetesPlugin"
	OpenShiftName  = "OpenShiftPlugin"
	GraftName      = "GraftPlugin"

	rulesOption = "rules"
)

// Describe returns the built-in plugin's metadata under one of its names.
func Describe(name string) Metadata {
	options := []Option{
		{"add-annotations", "Annotations to set on every object", "team=shop,example.com/moved=yes"},
		{"remove-annotations", "Annotations to take off every object", "team,example.com/old"},
		{"registry-replacement", "Image prefixes to replace; the longest match of whole segments wins", "docker.io=mirror.example/docker"},
		{"extra-whiteouts", "More kinds to drop", "Deployment.apps,Service"},
		{"include-only", "The only kinds to keep; overrides extra-whiteouts", "Deployment.apps,Service"},
		{"disable-whiteout-owned", "Keep objects that a controller made for another (default false)", "true"},
		{"strip-default-rbac", "Drop the accounts and bindings that every namespace gets (default true)", "false"},
		{"strip-default-cabundle", "Drop the CA bundles that every namespace gets (default true)", "false"},
		{"strip-default-pull-secrets", "Drop the pull secrets that OpenShift generates (default true)", "false"},
		{"pull-secret-replacement", "References to pull secrets to rename", "old-pull=new-pull"},
		{"pvc-rename-map", "Claims to rename, with the references to them", "old-data:new-data"},
		{"pvc-storage-class-map", "Storage classes to replace", "gp2:gp3"},
		{"whiteout-pvc", "Drop claims (default false)", "true"},
		{"downscale-workloads", "Scale workloads that mount a claim to 0, and drop such bare Pods (default false)", "true"},
	}
	if name == GraftName {
		options = append(options, Option{rulesOption, "A rules file that extends graft's catalogue", "rules.yaml"})
	}
	return Metadata{name, version.String(), []string{protocolVersion}, []string{protocolVersion}, options}
}

// Builtin is graft's cleaner under crane's options.
type Builtin struct {
	rules        rewrite.Rules
	keep         []ownership.Class
	drop, accept []string
}

// NewBuiltin reads options. It passes over those that it does not know, which may be another plugin's.
func NewBuiltin(options map[string]string) (*Builtin, error) {
	var errs []error
	list := func(name string) []string {
		items := strings.Split(options[name], ",")
		for i := range items {
			items[i] = strings.TrimSpace(items[i])
		}
		return slices.DeleteFunc(items, func(item string) bool { return item == "" })
	}
	pairs := func(name, separator string) map[string]string {
		parsed, err := rewrite.ParseMap(list(name), separator)
		if err != nil {
			errs = append(errs, fmt.Errorf("option %s: %w", name, err))
		}
		return parsed
	}
	is := func(name string, want bool) bool {
		value, err := strconv.ParseBool(options[name])
		if err != nil && options[name] != "" {
			errs = append(errs, fmt.Errorf("option %s: %q is neither true nor false", name, options[name]))
		}
		return err == nil && value == want
	}
	b := &Builtin{drop: list("extra-whiteouts"), accept: list("include-only"), rules: rewrite.Rules{
		AddAnnotations: pairs("add-annotations", "="), RemoveAnnotations: list("remove-annotations"),
		Registries: pairs("registry-replacement", "="), PullSecrets: pairs("pull-secret-replacement", "="),
		Claims: pairs("pvc-rename-map", ":"), StorageClasses: pairs("pvc-storage-class-map", ":"),
		Downscale: is("downscale-workloads", true),
	}}
	for old, renamed := range b.rules.Claims {
		if renamed == "" || strings.Trim(renamed, "abcdefghijklmnopqrstuvwxyz0123456789.-") != "" {
			errs = append(errs, fmt.Errorf("option pvc-rename-map: %q is no valid name for claim %s", renamed, old))
		}
	}
	if is("whiteout-pvc", true) {
		b.drop = append(b.drop, "PersistentVolumeClaim")
	}
	for class, off := range map[ownership.Class]bool{
		ownership.ClassOwned: is("disable-whiteout-owned", true), ownership.ClassDerived: len(b.accept) > 0,
		ownership.ClassRBAC: is("strip-default-rbac", false), ownership.ClassCABundle: is("strip-default-cabundle", false),
		ownership.ClassPullSecrets: is("strip-default-pull-secrets", false),
	} {
		if off {
			b.keep = append(b.keep, class)
		}
	}
	return b, errors.Join(errs...)
}

// Run cleans and rewrites objects. alone says that they come without their companions.
func (b *Builtin) Run(catalogue *ownership.Catalogue, objects []map[string]any, alone bool) []ownership.Outcome {
	outcomes := catalogue.Clean(objects, ownership.CleanOptions{Alone: alone, Keep: b.keep})
	for i := range outcomes {
		switch o := &outcomes[i]; {
		case o.Object == nil:
		case len(b.accept) > 0 && !slices.Contains(b.accept, o.ID.Kind):
			o.Object, o.Notes, o.Reason = nil, nil, "its kind is not in include-only"
		case len(b.accept) == 0 && slices.Contains(b.drop, o.ID.Kind):
			o.Object, o.Notes, o.Reason = nil, nil, "an option drops its kind"
		default:
			b.rules.Apply(o)
		}
	}
	return outcomes
}
