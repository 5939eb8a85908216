package onboarding

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/gardener"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/issuers"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// instruction is a CareInstruction that has been checked and compiled, with all that it refers to. It never changes.
type instruction struct {
	client.ObjectKey
	uid   types.UID
	shard string
	// spec lacks the keys that are invalid.
	spec     shootgrafter.CareInstructionSpec
	names    nameTemplate
	selector *selector
	// keyProblems name the invalid keys. While there is one, no key is removed from a Secret: a typo must not uninstall anything.
	keyProblems []string
	trust       hubTrust
	rules       *ownership.Catalogue
	projects    []*gardener.Project
}

// hubTrust is what the ConfigMap of authenticationConfigMapName says.
type hubTrust struct {
	issuers []issuers.Issuer
	// problem is why the ConfigMap cannot be used.
	problem string
}

func newInstruction(ci *shootgrafter.CareInstruction, trust hubTrust, projects []*gardener.Project, rules *ownership.Catalogue) *instruction {
	in := &instruction{
		ObjectKey: client.ObjectKeyFromObject(ci), uid: ci.UID, shard: ci.Labels[meta.LabelShard], spec: *ci.Spec.DeepCopy(),
		names: newNameTemplate(ci.Spec.ClusterNameTemplate), selector: newSelector(ci.Spec.ShootSelector),
		trust: trust, rules: rules, projects: projects,
	}
	if len(validation.IsValidLabelValue(ci.Name)) > 0 {
		in.selector.problem = "metadata.name: it becomes a label's value; use at most 63 characters"
	}
	in.dropInvalidKeys()
	return in
}

func (in *instruction) dropInvalidKeys() {
	invalid := func(field, text string, faults []string) bool {
		if len(faults) > 0 {
			in.keyProblems = append(in.keyProblems, fmt.Sprintf("spec.%s: correct or remove %q: %s", field, text, faults[0]))
		}
		return len(faults) > 0
	}
	for _, key := range slices.Sorted(maps.Keys(in.spec.AdditionalLabels)) {
		value := in.spec.AdditionalLabels[key]
		if invalid("additionalLabels", key, validation.IsQualifiedName(key)) || invalid("additionalLabels["+key+"]", value, validation.IsValidLabelValue(value)) {
			delete(in.spec.AdditionalLabels, key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(in.spec.AdditionalAnnotations)) {
		if invalid("additionalAnnotations", key, validation.IsQualifiedName(strings.ToLower(key))) {
			delete(in.spec.AdditionalAnnotations, key)
		}
	}
	in.spec.PropagateLabels = slices.DeleteFunc(trimmed(in.spec.PropagateLabels), func(pattern string) bool {
		return invalid("propagateLabels", pattern, patternFaults(pattern))
	})
	in.spec.PropagateAnnotations = slices.DeleteFunc(trimmed(in.spec.PropagateAnnotations), func(pattern string) bool {
		return invalid("propagateAnnotations", pattern, patternFaults(strings.ToLower(pattern)))
	})
}

func trimmed(list []string) []string {
	for i := range list {
		list[i] = strings.TrimSpace(list[i])
	}
	return list
}

func patternFaults(pattern string) []string {
	if prefix, wildcard := strings.CutSuffix(pattern, "/*"); wildcard {
		pattern = prefix + "/any"
	}
	if strings.Contains(pattern, "*") {
		return []string{"the only wildcard is prefix/*"}
	}
	return validation.IsQualifiedName(pattern)
}

// problems returns what is wrong with the spec itself.
func (in *instruction) problems() []string {
	if in.selector.problem != "" {
		return append([]string{in.selector.problem}, in.keyProblems...)
	}
	return in.keyProblems
}

func (in *instruction) project(namespace string) *gardener.Project {
	for _, project := range in.projects {
		if project.Namespace == namespace {
			return project
		}
	}
	return nil
}

func (in *instruction) synced() bool {
	return len(in.projects) > 0 && !slices.ContainsFunc(in.projects, func(p *gardener.Project) bool { return !p.Health().Synced })
}

// clusterNames returns the Cluster name of each Shoot that matches the label selector.
// Any other Shoot matters only if the instruction owns something under its name.
func (in *instruction) clusterNames() []string {
	var names []string
	for _, project := range in.projects {
		for _, shoot := range project.Shoots() {
			if in.selector.matchesLabels(shoot) {
				names = append(names, in.names.render(shoot.Key()))
			}
		}
	}
	return names
}

// matchesLabels reports whether a Shoot exists and matches the label selector.
func (in *instruction) matchesLabels(key types.NamespacedName) bool {
	project := in.project(key.Namespace)
	if project == nil {
		return false
	}
	shoot := project.Shoot(key.Name)
	return shoot != nil && in.selector.matchesLabels(shoot)
}

// ownedNames returns the names of the Secrets and Clusters with the instruction's label. clusters may be nil.
func (in *instruction) ownedNames(ctx context.Context, secrets, clusters client.Reader, ofSecrets ...client.ListOption) ([]string, error) {
	owned := []client.ListOption{client.InNamespace(in.Namespace), client.MatchingLabels{shootgrafter.LabelCareInstruction: in.Name}, client.UnsafeDisableDeepCopy}
	var secretList corev1.SecretList
	var clusterList greenhouse.ClusterList
	err := secrets.List(ctx, &secretList, append(ofSecrets, owned...)...)
	if err == nil && clusters != nil {
		err = clusters.List(ctx, &clusterList, owned...)
	}
	var names []string
	for i := range secretList.Items {
		names = append(names, secretList.Items[i].Name)
	}
	for i := range clusterList.Items {
		names = append(names, clusterList.Items[i].Name)
	}
	return names, err
}

// gardenNamespaces returns the namespaces to watch, each once. An empty name would mean all of them.
func gardenNamespaces(spec *shootgrafter.CareInstructionSpec) ([]string, error) {
	var namespaces []string
	field := "spec.gardenNamespace"
	for _, namespace := range append([]string{spec.GardenNamespace}, spec.AdditionalGardenNamespaces...) {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return nil, fmt.Errorf("%s: %q is not a namespace's name; set one such as garden-myproject", field, namespace)
		}
		if !slices.Contains(namespaces, namespace) {
			namespaces = append(namespaces, namespace)
		}
		field = "spec.additionalGardenNamespaces"
	}
	return namespaces, nil
}

// credentialSource returns the Secret with the garden's kubeconfig, and the field that names it.
func credentialSource(spec *shootgrafter.CareInstructionSpec) (ref meta.SecretKeyReference, field string, viaCluster bool) {
	if ref := spec.GardenClusterKubeConfigSecretName; ref != nil && ref.Name != "" {
		return *ref, "spec.gardenClusterKubeConfigSecretName", false
	}
	return meta.SecretKeyReference{Name: spec.GardenClusterName, Key: greenhouse.SecretKeyHubKubeconfig}, "spec.gardenClusterName", true
}

// clusterGetter returns a Cluster, or nil if it or its kind does not exist.
type clusterGetter func(context.Context, client.ObjectKey) (*greenhouse.Cluster, error)

func getCluster(ctx context.Context, hub client.Reader, key client.ObjectKey) (*greenhouse.Cluster, error) {
	cluster := &greenhouse.Cluster{}
	err := hub.Get(ctx, key, cluster)
	if apierrors.IsNotFound(err) || apimeta.IsNoMatchError(err) {
		return nil, nil
	}
	return cluster, err
}

// readError is a failure to read the hub. Unlike a fault in the spec, it says nothing about the CareInstruction.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

func gardenKubeconfig(ctx context.Context, hub client.Reader, clusters clusterGetter, ci *shootgrafter.CareInstruction) ([]byte, error) {
	ref, field, viaCluster := credentialSource(&ci.Spec)
	if ref.Name == "" {
		return nil, errors.New("no garden is named; set spec.gardenClusterKubeConfigSecretName or spec.gardenClusterName")
	}
	if viaCluster {
		switch cluster, err := clusters(ctx, client.ObjectKey{Namespace: ci.Namespace, Name: ref.Name}); {
		case err != nil:
			return nil, readError{fmt.Errorf("%s: read Cluster %q: %w", field, ref.Name, err)}
		case cluster == nil:
			return nil, fmt.Errorf("%s: Cluster %q does not exist in namespace %q; register the garden, or correct the name", field, ref.Name, ci.Namespace)
		case !isReady(cluster):
			return nil, fmt.Errorf("%s: Cluster %q is not Ready; see its conditions", field, ref.Name)
		}
	}
	kubeconfig, err := controller.SecretValue(ctx, hub, ci.Namespace, ref, field)
	if _, missing := errors.AsType[*controller.MissingError](err); err != nil && !missing {
		return nil, readError{err}
	}
	return kubeconfig, err
}

func isReady(cluster *greenhouse.Cluster) bool {
	return cluster != nil && cluster.Status.StatusConditions.Get(meta.Ready).IsTrue()
}

// readTrust returns the hub's issuers and their ConfigMap, which is empty if there is none.
func readTrust(ctx context.Context, hub client.Reader, ci *shootgrafter.CareInstruction) (hubTrust, *corev1.ConfigMap, error) {
	const field = "spec.authenticationConfigMapName"
	configMap, name := &corev1.ConfigMap{}, ci.Spec.AuthenticationConfigMapName
	if name == "" {
		return hubTrust{}, configMap, nil
	}
	problem := func(format string, args ...any) (hubTrust, *corev1.ConfigMap, error) {
		return hubTrust{problem: fmt.Sprintf("%s: ConfigMap %q ", field, name) + fmt.Sprintf(format, args...)}, configMap, nil
	}
	err := hub.Get(ctx, client.ObjectKey{Namespace: ci.Namespace, Name: name}, configMap)
	if apierrors.IsNotFound(err) {
		return problem("does not exist in namespace %q; create it, or correct the name", ci.Namespace)
	}
	if err != nil {
		return hubTrust{}, nil, fmt.Errorf("%s: read ConfigMap %q: %w", field, name, err)
	}
	text := configMap.Data[gardener.KeyAuthentication]
	if text == "" {
		return problem("has no key %s; add it", gardener.KeyAuthentication)
	}
	list, err := issuers.Parse(text)
	if err != nil {
		return problem("needs a correction in %s: %v", gardener.KeyAuthentication, err)
	}
	return hubTrust{issuers: list}, configMap, nil
}
