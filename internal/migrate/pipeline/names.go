// Package pipeline has crane's four steps, with crane's files: export, transform, apply and validate.
package pipeline

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/pkg/ownership"
)

const (
	maxNameBytes  = 255
	clusterFolder = "_cluster"
)

// object is an object with its identity, and with its YAML if that is known.
type object struct {
	content map[string]any
	text    []byte
	ref     ref
}

// ref identifies an object as kustomize does.
type ref struct {
	schema.GroupVersionKind
	namespace, name string
}

func newObject(content map[string]any, text []byte) object {
	id := ownership.IDOf(content)
	return object{content, text, ref{(&unstructured.Unstructured{Object: content}).GroupVersionKind(), id.Namespace, id.Name}}
}

func (o object) id() ownership.ID { return ownership.IDOf(o.content) }

func (o object) yaml() ([]byte, error) {
	if o.text != nil {
		return o.text, nil
	}
	return manifest.YAML(o.content)
}

func replaceReserved(name string, with rune, more string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) || strings.ContainsRune(`<>:"/\|?*`+more, r) {
			return with
		}
		return r
	}, name)
}

// fit returns a file name for a stem. A hash tells apart the stems that were changed or cut.
func fit(stem, suffix string) string {
	safe, sum := replaceReserved(stem, '_', ""), sha256.Sum256([]byte(stem))
	if safe != stem || strings.HasPrefix(stem, ".") {
		safe = fmt.Sprintf("%s_%x", strings.TrimLeft(safe, "."), sum[:4])
	}
	if len(safe)+len(suffix) > maxNameBytes {
		safe = fmt.Sprintf("%s_%x", strings.ToValidUTF8(safe[:maxNameBytes-len(suffix)-17], ""), sum[:8])
	}
	return safe + suffix
}

func (r ref) stem() string {
	return strings.Join([]string{r.Kind, r.Group, r.Version, cmp.Or(r.namespace, "clusterscoped"), r.name}, "_")
}

func (r ref) file() string { return fit(r.stem(), ".yaml") }

func (r ref) folder() string {
	if r.namespace == "" {
		return clusterFolder
	}
	return fit(r.namespace, "")
}

func (r ref) patchFile() string {
	stem := strings.TrimPrefix(r.namespace+"--", "--") + strings.TrimPrefix(r.Group+"-", "-") + r.Version + "--" + r.Kind + "--" + r.name
	return fit(replaceReserved(stem, '-', " "), ".patch.yaml")
}

// namer gives out paths that differ even where the file system ignores case.
type namer map[string]bool

func (n namer) claim(folder, name string, r ref) string {
	if n[strings.ToLower(folder+"/"+name)] {
		stem, suffix := strings.TrimSuffix(name, ".yaml"), ".yaml"
		if cut, isPatch := strings.CutSuffix(stem, ".patch"); isPatch {
			stem, suffix = cut, ".patch.yaml"
		}
		sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{r.Group, r.Version, r.Kind, r.namespace, r.name}))
		name = fit(fmt.Sprintf("%s_%x", stem, sum[:8]), suffix)
	}
	n[strings.ToLower(folder+"/"+name)] = true
	return folder + "/" + name
}

// applyOrder holds crane's prefixes for --ordered. Within a row, each kind is 10 after the last.
var applyOrder = map[int]string{
	10: "Namespace CustomResourceDefinition StorageClass PersistentVolume ClusterRole ClusterRoleBinding PriorityClass IngressClass " +
		"RuntimeClass VolumeSnapshotClass CSIDriver CSINode SecurityContextConstraints",
	200: "ResourceQuota LimitRange ServiceAccount Secret ConfigMap PersistentVolumeClaim",
	300: "Role RoleBinding Pod ReplicaSet Deployment StatefulSet DaemonSet Job CronJob ReplicationController " +
		"Service Endpoints EndpointSlice Ingress NetworkPolicy PodDisruptionBudget",
	500: "HorizontalPodAutoscaler VerticalPodAutoscaler",
	600: "Route BuildConfig Build ImageStream ImageStreamTag DeploymentConfig Template",
	800: "ValidatingWebhookConfiguration MutatingWebhookConfiguration",
}

func (r ref) orderedFile() string {
	order := 999
	for first, kinds := range applyOrder {
		if at := slices.Index(strings.Fields(kinds), r.Kind); at >= 0 {
			order = first + 10*at
		}
	}
	name := fmt.Sprintf("%03d_%s", order, r.file())
	return fit(strings.TrimSuffix(name, ".yaml"), ".yaml")
}

// legacyOrder is kustomize's. The kinds that it lacks go where the gap is.
var legacyOrder = []string{
	"Namespace", "ResourceQuota", "StorageClass", "CustomResourceDefinition", "ServiceAccount", "PodSecurityPolicy", "Role", "ClusterRole",
	"RoleBinding", "ClusterRoleBinding", "ConfigMap", "Secret", "Endpoints", "Service", "LimitRange", "PriorityClass", "PersistentVolume",
	"PersistentVolumeClaim", "Deployment", "StatefulSet", "CronJob", "PodDisruptionBudget", "",
	"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
}

func sortLikeKustomize(objects []object) {
	keys := make(map[ref]string, len(objects))
	for _, o := range objects {
		r, rank := o.ref, slices.Index(legacyOrder, o.ref.Kind)
		if rank < 0 {
			rank = slices.Index(legacyOrder, "")
		}
		keys[r] = fmt.Sprintf("%02d%s_%s_%s\x00%s|%s", rank, cmp.Or(r.Group, "~G"), r.Version, r.Kind, cmp.Or(r.namespace, "~X"), r.name)
	}
	slices.SortStableFunc(objects, func(a, b object) int { return strings.Compare(keys[a.ref], keys[b.ref]) })
}
