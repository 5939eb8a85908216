package onboarding

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/gardener"
	"github.com/graft-fleet/graft/internal/fleet/propagation"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// reservedAnnotations are the onboarder's own or the hub's. Neither a spec nor a Shoot can set them.
var reservedAnnotations = []string{
	greenhouse.AnnotationAPIServerURL, greenhouse.AnnotationPropagateLabels, greenhouse.AnnotationWorkerless,
	greenhouse.AnnotationTokenLastUpdated, greenhouse.AnnotationPropagationRecord,
	shootgrafter.AnnotationManagedKeys, shootgrafter.AnnotationShoot, shootgrafter.AnnotationShootAccess,
}

// wantedSecret is the onboarder's part of a cluster Secret.
type wantedSecret struct {
	namespace, name     string
	labels, annotations map[string]string
	ca                  []byte
	adopt               []apply.Adoption
}

func (w *wantedSecret) object() *corev1.Secret {
	secret := &corev1.Secret{Type: greenhouse.SecretTypeOIDC}
	secret.Namespace, secret.Name, secret.Labels, secret.Annotations = w.namespace, w.name, w.labels, w.annotations
	if len(w.ca) > 0 {
		secret.Data = map[string][]byte{greenhouse.SecretKeyCA: w.ca}
	}
	return secret
}

func (w *wantedSecret) intent() apply.Intent {
	// The live Secret's label says whose it is, so a write must not undo a relabelling that it has not seen.
	return apply.Intent{Object: w.object(), Force: true, Adopt: w.adopt, IfUnchanged: true}
}

// recordedIn reports whether a live Secret already has the records, which must precede what they describe.
func (w *wantedSecret) recordedIn(live *corev1.Secret) bool {
	return live.Annotations[shootgrafter.AnnotationShoot] == w.annotations[shootgrafter.AnnotationShoot] &&
		live.Annotations[shootgrafter.AnnotationShootAccess] == w.annotations[shootgrafter.AnnotationShootAccess]
}

// moves reports whether a live Secret gets another API server.
func (w *wantedSecret) moves(live *corev1.Secret) bool {
	return apply.Exists(live) && live.Annotations[greenhouse.AnnotationAPIServerURL] != w.annotations[greenhouse.AnnotationAPIServerURL]
}

// move points a Secret at the new API server. Greenhouse rebuilds its kubeconfig only if that is missing.
func (w *wantedSecret) move(live *corev1.Secret) {
	live.Annotations = overlay(live.Annotations, map[string]string{greenhouse.AnnotationAPIServerURL: w.annotations[greenhouse.AnnotationAPIServerURL]})
	live.Data = overlay(live.Data, map[string][]byte{greenhouse.SecretKeyCA: w.ca})
	delete(live.Data, greenhouse.SecretKeyHubKubeconfig)
}

func overlay[V any](base, top map[string]V) map[string]V {
	out := make(map[string]V, len(base)+len(top))
	maps.Copy(out, base)
	maps.Copy(out, top)
	return out
}

// encodeCA returns the bundle as base64 text, which is what Greenhouse expects inside the Secret's data.
func encodeCA(bundle string) []byte { return base64.StdEncoding.AppendEncode(nil, []byte(bundle)) }

// wantSecret computes the Secret of a Shoot. One that is not selected keeps its keys, and follows the address and CA.
func (in *instruction) wantSecret(o observation, c *candidate, record access) *wantedSecret {
	live, owned := o.secret, ownedKeysOf(o.secret)
	w := &wantedSecret{namespace: in.Namespace, name: o.name, labels: map[string]string{}, annotations: map[string]string{}}
	if !c.selected || len(in.keyProblems) > 0 {
		maps.Copy(w.labels, owned.labels)
		maps.Copy(w.annotations, owned.annotations)
	}
	if _, configured := in.spec.AdditionalLabels[meta.LabelShard]; !configured && (c.selected || !slices.Contains(in.spec.PropagateLabels, meta.LabelShard)) {
		setOrDelete(w.labels, meta.LabelShard, in.shard)
	}
	if c.selected {
		in.addConfiguredKeys(w, c.shoot, live, owned)
	}
	w.labels[shootgrafter.LabelCareInstruction] = in.Name

	url := live.Annotations[greenhouse.AnnotationAPIServerURL]
	if strings.HasPrefix(c.shoot.URL, "https://") {
		url = c.shoot.URL
	}
	w.ca = live.Data[greenhouse.SecretKeyCA]
	if bundle := c.project.CA(c.shoot.Name); bundle != "" {
		w.ca = encodeCA(bundle)
	}
	from := origin{Garden: c.project.Garden(), Namespace: c.shoot.Namespace, Name: c.shoot.Name, UID: c.shoot.UID}
	if recorded, known := originOf(live); known && gardener.IsAddress(from.Garden) && !gardener.IsAddress(recorded.Garden) {
		from.Garden = recorded.Garden // One failed read of the identity must not weaken the record.
	}
	setOrDelete(w.annotations, greenhouse.AnnotationAPIServerURL, url)
	setOrDelete(w.annotations, shootgrafter.AnnotationShoot, encodeRecord(from))
	setOrDelete(w.annotations, shootgrafter.AnnotationShootAccess, encodeRecord(record))
	delete(w.annotations, greenhouse.AnnotationWorkerless)
	if c.shoot.Workerless {
		w.annotations[greenhouse.AnnotationWorkerless] = "true"
	}
	w.adopt = owned.adoptions(w.labels, w.annotations)
	return w
}

func setOrDelete(m map[string]string, key, value string) {
	if value == "" {
		delete(m, key)
	} else {
		m[key] = value
	}
}

// addConfiguredKeys adds what the spec asks for, and the lists that take it on to the Cluster.
func (in *instruction) addConfiguredKeys(w *wantedSecret, shoot *gardener.Shoot, live *corev1.Secret, owned ownedKeys) {
	// These are empty unless keys are being kept.
	labelList := propagation.Split(w.annotations[greenhouse.AnnotationPropagateLabels])
	annotationList := propagation.Split(w.annotations[greenhouse.AnnotationPropagateAnnotations])
	managedList := propagation.Split(w.annotations[shootgrafter.AnnotationManagedKeys])

	labels, annotations := in.keysFrom(shoot)
	maps.Copy(w.labels, in.spec.AdditionalLabels)
	maps.Copy(w.labels, labels)
	for key, value := range in.spec.AdditionalAnnotations {
		if managedList = append(managedList, key); !slices.Contains(reservedAnnotations, key) {
			w.annotations[key] = value
		}
	}
	maps.Copy(w.annotations, annotations)

	labelList = slices.AppendSeq(append(labelList, shootgrafter.LabelCareInstruction), maps.Keys(in.spec.AdditionalLabels))
	labelList = slices.AppendSeq(labelList, maps.Keys(labels))
	// Wildcards are spelled out, since Greenhouse rewrites a Cluster at random when one matches several keys.
	for _, pattern := range in.spec.PropagateLabels {
		if !strings.HasSuffix(pattern, "/*") {
			labelList = append(labelList, pattern)
		}
		for key := range live.Labels {
			if _, mine := owned.labels[key]; !mine && propagation.Matches(pattern, key) {
				labelList = append(labelList, key)
			}
		}
	}
	w.annotations[greenhouse.AnnotationPropagateLabels] = joinSet(labelList)
	w.annotations[shootgrafter.AnnotationManagedKeys] = joinSet(managedList)
	annotationList = slices.AppendSeq(annotationList, maps.Keys(annotations))
	if _, ownsList := owned.annotations[greenhouse.AnnotationPropagateAnnotations]; ownsList || len(annotationList) > 0 {
		annotationList = append(annotationList, in.listedByOthers(live, owned)...)
	}
	if len(annotationList) > 0 {
		configured := propagation.Split(in.spec.AdditionalAnnotations[greenhouse.AnnotationPropagateAnnotations])
		w.annotations[greenhouse.AnnotationPropagateAnnotations] = joinSet(append(annotationList, configured...))
	}
}

// listedByOthers returns the entries that a person put into a Secret's list of annotations to propagate.
// A list that comes, or came, from additionalAnnotations is the spec's alone.
func (in *instruction) listedByOthers(live *corev1.Secret, owned ownedKeys) []string {
	const list = greenhouse.AnnotationPropagateAnnotations
	if _, configured := in.spec.AdditionalAnnotations[list]; configured || slices.Contains(propagation.Split(live.Annotations[shootgrafter.AnnotationManagedKeys]), list) {
		return nil
	}
	return slices.DeleteFunc(propagation.Split(live.Annotations[list]), func(key string) bool {
		_, mine := owned.annotations[key]
		return mine
	})
}

func joinSet(keys []string) string {
	slices.Sort(keys)
	return strings.Join(slices.Compact(keys), ",")
}

// keysFrom returns the labels and annotations that the spec copies from a Shoot.
func (in *instruction) keysFrom(shoot *gardener.Shoot) (labels, annotations map[string]string) {
	inspection := sync.OnceValue(func() *ownership.Inspection { return in.rules.Inspect(shoot.Content()) })
	labels = pick(shoot.Labels, in.spec.PropagateLabels, func(key string) bool {
		return key != meta.LabelShard && !inspection().Label(key).Bookkeeping()
	})
	annotations = pick(shoot.Annotations, in.spec.PropagateAnnotations, func(key string) bool {
		return !instructsHub(key) && !inspection().Annotation(key).Bookkeeping()
	})
	delete(labels, shootgrafter.LabelCareInstruction)
	delete(annotations, greenhouse.AnnotationPropagateAnnotations)
	for _, key := range reservedAnnotations {
		delete(annotations, key)
	}
	return labels, annotations
}

// instructsHub reports whether an annotation would let a Shoot's owner configure the hub.
func instructsHub(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return strings.HasSuffix("."+domain, "."+greenhouse.GroupVersion.Group) || domain == "graft.dev"
}

// pick returns the keys that are named, and those that a wildcard matches and may take.
func pick(from map[string]string, patterns []string, wildcardTakes func(key string) bool) map[string]string {
	picked := map[string]string{}
	for key, value := range from {
		matched := slices.ContainsFunc(patterns, func(pattern string) bool { return propagation.Matches(pattern, key) })
		if matched && (slices.Contains(patterns, key) || wildcardTakes(key)) {
			picked[key] = value
		}
	}
	return picked
}
