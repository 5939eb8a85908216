// Package preview chains the controllers' own functions, to say what they would do. It writes nothing.
package preview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/cluster"
	"github.com/graft-fleet/graft/internal/fleet/onboarding"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/internal/scheme"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// Options say what to preview, and how the operator is set up.
type Options struct {
	// Manifests are the proposed objects. Without any, the hub is previewed as it is.
	Manifests []manifest.Object
	// Namespace is that of a manifest without one. Without manifests it is the one to preview, or empty for all.
	Namespace string
	Settings  desired.Settings
	Rules     *ownership.Catalogue
	Pool      *remote.Pool
	// Concurrency bounds the Shoots and releases that are looked at side by side.
	Concurrency int
}

// Result is the output of "graft fleet preview -o json".
type Result struct {
	Organizations []*Organization `json:"organizations"`
	// Ignored are the manifests that no controller reads.
	Ignored []string `json:"ignored,omitempty"`
}

// Organization is what would happen in one namespace.
type Organization struct {
	Name     string            `json:"name"`
	Shoots   []Shoot           `json:"shoots"`
	Clusters []apply.Change    `json:"clusters"`
	Releases []desired.Release `json:"releases"`
	// Errors say what could not be previewed.
	Errors []string `json:"errors,omitempty"`

	// secrets are the cluster Secrets as they would be, by name. An offboarded one is nil.
	secrets map[string]*corev1.Secret
}

// Shoot is what a CareInstruction would do about a Shoot.
type Shoot struct {
	Instruction string `json:"careInstruction"`
	onboarding.ShootPreview
}

type run struct {
	Options
	hub *overlay
}

// Run previews each organization that the options concern.
func Run(ctx context.Context, live client.Reader, options Options) (*Result, error) {
	r := &run{Options: options, hub: newOverlay(live)}
	result := &Result{Organizations: []*Organization{}}
	concerned, err := r.propose(ctx, result)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(concerned)) {
		org := &Organization{Name: name, Shoots: []Shoot{}, Clusters: []apply.Change{}, Releases: []desired.Release{}, secrets: map[string]*corev1.Secret{}}
		for _, stage := range []func(context.Context, *Organization, []client.Object) error{r.onboard, r.register, r.deploy} {
			if err := stage(ctx, org, concerned[name]); err != nil && !apimeta.IsNoMatchError(err) {
				return nil, fmt.Errorf("namespace %s: %w", name, err)
			}
		}
		result.Organizations = append(result.Organizations, org)
	}
	return result, nil
}

// propose lays the manifests over the hub, and returns them by the namespaces that they concern.
func (r *run) propose(ctx context.Context, result *Result) (map[string][]client.Object, error) {
	concerned := map[string][]client.Object{}
	for _, from := range r.Manifests {
		obj, err := proposed(ctx, r.hub, from, cmp.Or(r.Namespace, metav1.NamespaceDefault))
		if err != nil {
			return nil, fmt.Errorf("%s: %s %s: %w", from.Place(), from.GetKind(), from.GetName(), err)
		}
		if obj == nil {
			result.Ignored = append(result.Ignored, from.GetKind()+"/"+from.GetName())
			continue
		}
		r.hub.put(obj)
		concerned[obj.GetNamespace()] = append(concerned[obj.GetNamespace()], obj)
	}
	_, clusterWide := concerned[""]
	delete(concerned, "")
	if len(r.Manifests) > 0 && !clusterWide {
		return concerned, nil
	}
	// A definition for every organization concerns them all, whatever namespace the command was given.
	namespace := r.Namespace
	if clusterWide {
		namespace = ""
	}
	for _, list := range []client.ObjectList{&shootgrafter.CareInstructionList{}, &greenhouse.ClusterList{}, &greenhouse.PluginList{}} {
		if err := r.hub.List(ctx, list, client.InNamespace(namespace)); err != nil && !apimeta.IsNoMatchError(err) {
			return nil, err
		}
		items, _ := apimeta.ExtractList(list) // These are lists.
		for _, item := range items {
			if name := item.(client.Object).GetNamespace(); concerned[name] == nil {
				concerned[name] = []client.Object{}
			}
		}
	}
	return concerned, nil
}

// onboard previews the proposed CareInstructions. A Secret or ConfigMap may be any one's input, and concerns them all.
func (r *run) onboard(ctx context.Context, org *Organization, proposals []client.Object) error {
	var instructions []*shootgrafter.CareInstruction
	all := len(r.Manifests) == 0
	for _, obj := range proposals {
		switch obj := obj.(type) {
		case *shootgrafter.CareInstruction:
			instructions = append(instructions, obj)
		case *corev1.Secret, *corev1.ConfigMap:
			all = true
		}
	}
	if all {
		var list shootgrafter.CareInstructionList
		if err := r.hub.List(ctx, &list, client.InNamespace(org.Name)); err == nil {
			instructions = nil
		} else if !apimeta.IsNoMatchError(err) {
			return err
		}
		for i := range list.Items {
			instructions = append(instructions, &list.Items[i])
		}
	}
	previewer := &onboarding.Previewer{Hub: r.hub, Pool: r.Pool, Rules: r.Rules, Concurrency: r.Concurrency}
	defer previewer.Close()
	for _, instruction := range instructions {
		shoots, err := previewer.Preview(ctx, instruction)
		if err != nil {
			org.Errors = append(org.Errors, fmt.Sprintf("CareInstruction %s: %v", instruction.Name, err))
		}
		for _, shoot := range shoots {
			org.Shoots = append(org.Shoots, Shoot{instruction.Name, shoot})
			if shoot.Secret != nil {
				// The next instruction must find the name taken.
				shoot.Secret.ResourceVersion = cmp.Or(shoot.Secret.ResourceVersion, "proposed")
				r.hub.put(shoot.Secret)
			}
			if shoot.Secret != nil || shoot.Action == onboarding.Offboard {
				org.secrets[shoot.Cluster] = shoot.Secret
			}
		}
	}
	return nil
}

// register gives each cluster Secret its Cluster.
func (r *run) register(ctx context.Context, org *Organization, _ []client.Object) error {
	if err := r.hub.List(ctx, &greenhouse.ClusterList{}, client.InNamespace(org.Name)); err != nil {
		return err
	}
	for _, secretType := range []string{greenhouse.SecretTypeKubeconfig, greenhouse.SecretTypeOIDC} {
		var list corev1.SecretList
		if err := r.hub.List(ctx, &list, client.InNamespace(org.Name), client.MatchingFields{"type": secretType}); err != nil {
			return err
		}
		for i, secret := range list.Items {
			if _, known := org.secrets[secret.Name]; !known && secret.DeletionTimestamp == nil {
				org.secrets[secret.Name] = &list.Items[i]
			}
		}
	}
	leaving := map[string]*greenhouse.Cluster{}
	for _, name := range slices.Sorted(maps.Keys(org.secrets)) {
		live := &greenhouse.Cluster{}
		if err := client.IgnoreNotFound(r.hub.Get(ctx, client.ObjectKey{Namespace: org.Name, Name: name}, live)); err != nil {
			return err
		}
		if secret := org.secrets[name]; secret != nil {
			if err := r.change(org, live, secret); err != nil {
				org.Errors = append(org.Errors, fmt.Sprintf("Cluster %s: %v", name, err))
			}
		} else if apply.Exists(live) {
			r.offboard(org, live)
			leaving[name] = live
		}
	}
	return r.deletePlugins(ctx, org.Name, leaving)
}

func (r *run) change(org *Organization, live *greenhouse.Cluster, secret *corev1.Secret) error {
	if err := greenhouse.ValidateClusterName(secret.Name); err != nil && !apply.Exists(live) {
		return err
	}
	change, err := apply.Plan(scheme.Get(), cluster.FieldManager, live, cluster.Intent(secret, live))
	if err != nil || !change.ChangesValues() || live.DeletionTimestamp != nil {
		return err
	}
	org.Clusters = append(org.Clusters, change)
	live.Namespace, live.Name = secret.Namespace, secret.Name
	for _, field := range change.Fields {
		key := field.Path.Name()
		value, _ := field.New.(string)
		switch {
		case !field.ChangesValue():
		case field.Path.HasPrefix(apply.Label(key)):
			live.Labels = withKey(live.Labels, key, value, field.Op)
		case field.Path.HasPrefix(apply.Annotation(key)):
			live.Annotations = withKey(live.Annotations, key, value, field.Op)
		case key == "mode":
			live.Spec.Mode = greenhouse.ClusterMode(value)
		}
	}
	r.hub.put(live)
	return nil
}

func withKey(keys map[string]string, key, value string, op apply.Op) map[string]string {
	if op == apply.OpRemove {
		return mergeKeys(keys, map[string]string{key: ""}, nil)
	}
	return mergeKeys(keys, nil, map[string]string{key: value})
}

// offboard marks a Cluster as deleted.
func (r *run) offboard(org *Organization, live *greenhouse.Cluster) {
	org.Clusters = append(org.Clusters, apply.Change{Object: apply.Ref{Group: greenhouse.GroupVersion.Group, Kind: "Cluster", Namespace: org.Name, Name: live.Name}, Action: apply.Deleted})
	live.DeletionTimestamp = new(metav1.Now())
	r.hub.put(live)
}

// deletePlugins marks the Plugins of offboarded Clusters as deleted. A list copies every Plugin, so one serves them all.
func (r *run) deletePlugins(ctx context.Context, namespace string, leaving map[string]*greenhouse.Cluster) error {
	if len(leaving) == 0 {
		return nil
	}
	var plugins greenhouse.PluginList
	if err := r.hub.List(ctx, &plugins, client.InNamespace(namespace)); err != nil {
		return err
	}
	for _, plugin := range plugins.Items {
		live := leaving[plugin.Spec.ClusterName]
		if live == nil {
			continue
		}
		if plugin.DeletionTimestamp = live.DeletionTimestamp; live.RetainsReleases() {
			metav1.SetMetaDataAnnotation(&plugin.ObjectMeta, greenhouse.AnnotationPluginDeletion, string(greenhouse.DeletionPolicyRetain))
		}
		r.hub.put(&plugin)
	}
	return nil
}

func (r *run) deploy(ctx context.Context, org *Organization, _ []client.Object) error {
	settings := r.Settings
	if settings.DNSDomain == "" {
		settings.DNSDomain = r.deployedDomain(ctx, org.Name)
	}
	releases, err := desired.Preview(ctx, r.hub, org.Name, desired.PreviewOptions{Settings: settings, Pool: r.Pool, Concurrency: r.Concurrency})
	org.Releases = append(org.Releases, releases...)
	return err
}
