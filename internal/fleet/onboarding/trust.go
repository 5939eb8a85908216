package onboarding

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/gardener"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/issuers"
	"github.com/graft-fleet/graft/pkg/apply"
)

// ownConfigMap is the garden ConfigMap for the Shoots that name none.
func (in *instruction) ownConfigMap() string { return in.Name + "-greenhouse-auth" }

func documentOf(configMap *corev1.ConfigMap) issuers.Document {
	return issuers.Document{Text: configMap.Data[gardener.KeyAuthentication], Record: configMap.Annotations[shootgrafter.AnnotationIssuers]}
}

func (in *instruction) mergeIssuers(configMap *corev1.ConfigMap, known []string) (issuers.Document, error) {
	writer := issuers.Writer{Name: in.String(), UID: string(in.uid), Known: known, OwnsDocument: configMap.Name == in.ownConfigMap()}
	merged, err := issuers.Merge(documentOf(configMap), in.trust.issuers, writer)
	if err != nil {
		return merged, fmt.Errorf("the issuers in the garden's ConfigMap %s cannot be merged: %w", configMap.Name, err)
	}
	return merged, nil
}

// rollout says whether a Shoot has yet to be told of the last edit of its ConfigMap, and what that waits for.
func rollout(shoot *gardener.Shoot, configMap *corev1.ConfigMap) (due bool, waiting string) {
	revision := configMap.Annotations[shootgrafter.AnnotationIssuersRevision]
	if revision == "" || revision == shoot.Annotations[shootgrafter.AnnotationIssuersRevision] {
		return false, ""
	}
	switch _, combines := shoot.WithReconcile(); {
	case shoot.Confined:
	case shoot.Failed:
		waiting = "the new issuers wait because the Shoot's last operation failed; annotate it with " + gardener.AnnotationOperation + "=retry"
	case !combines:
		waiting = fmt.Sprintf("the new issuers wait for the Shoot's pending operation %q", shoot.Annotations[gardener.AnnotationOperation])
	}
	return true, waiting
}

// planTrust tells from the cache whether a Shoot's issuers need work.
func (in *instruction) planTrust(c *candidate, record *access, t *tasks) (remarks []remark) {
	if record.Deferred != 0 && record.Deferred >= c.shoot.Generation {
		remarks = []remark{{text: "the new issuers wait for the Shoot's maintenance window, because of confineSpecUpdateRollout"}}
	}
	if len(record.Issuers) == 0 && (!c.selected || in.spec.AuthenticationConfigMapName == "") {
		return remarks
	}
	if in.trust.problem != "" {
		return []remark{{reasonOIDCConfigurationFailed, in.trust.problem}}
	}
	wanted := issuers.URLs(in.trust.issuers)
	known := slices.Compact(slices.Sorted(slices.Values(slices.Concat(record.Issuers, wanted))))
	record.Issuers = known
	versions := fmt.Sprint(c.shoot.ResourceVersion, known)

	configMap := c.project.ConfigMap(c.shoot.AuthenticationConfigMap)
	if configMap == nil {
		if len(wanted) > 0 {
			t.trust = versions
		} else {
			record.Issuers = nil
		}
		return remarks
	}
	merged, err := in.mergeIssuers(configMap, known)
	if err != nil {
		return []remark{{reasonOIDCConfigurationFailed, err.Error()}}
	}
	switch due, waiting := rollout(c.shoot, configMap); {
	case merged != documentOf(configMap) || (due && waiting == ""):
		t.trust = versions + configMap.ResourceVersion
	case due:
		remarks = append(remarks, remark{text: waiting})
	default:
		record.Issuers = wanted
	}
	return remarks
}

// configureTrust brings a Shoot's issuers up to date. It reads afresh, since the Shoots that share a ConfigMap
// all come here at once, and only the first has to write it.
func (j *job) configureTrust(ctx context.Context) error {
	shoot, err := j.readShoot(ctx)
	if err != nil || len(dormancy(shoot)) > 0 {
		return err
	}
	configMap, edited, err := j.writeIssuers(ctx, cmp.Or(shoot.AuthenticationConfigMap, j.in.ownConfigMap()))
	if err != nil {
		return err
	}
	due, waiting := rollout(shoot, configMap)
	point := shoot.AuthenticationConfigMap == ""
	if point || (due && waiting == "") {
		if err := j.rollOut(ctx, shoot, configMap, point); err != nil {
			return err
		}
		edited = true
	}
	if edited {
		j.event(reasonOIDCConfigured, "its issuers are in ConfigMap "+configMap.Name)
	}
	return nil
}

func (j *job) writeIssuers(ctx context.Context, name string) (_ *corev1.ConfigMap, edited bool, _ error) {
	project := j.tasks.project
	defer project.LockConfigMap(name)()
	configMap := &corev1.ConfigMap{}
	err := project.Client().Get(ctx, client.ObjectKey{Namespace: project.Namespace, Name: name}, configMap)
	if err != nil && (client.IgnoreNotFound(err) != nil || name != j.in.ownConfigMap()) {
		return nil, false, fmt.Errorf("read the garden's ConfigMap %s: %w", name, err)
	}
	configMap.Namespace, configMap.Name = project.Namespace, name
	before := documentOf(configMap)
	merged, err := j.in.mergeIssuers(configMap, j.record.Issuers)
	if err != nil || merged == before {
		return configMap, false, err
	}
	edit := func() {
		configMap.Data = overlay(configMap.Data, map[string]string{gardener.KeyAuthentication: merged.Text})
		configMap.Annotations = overlay(configMap.Annotations, nil)
		setOrDelete(configMap.Annotations, shootgrafter.AnnotationIssuers, merged.Record)
		if merged.Text != before.Text {
			// No two edits start from the same version. A new ConfigMap has none, and no Shoot to tell.
			setOrDelete(configMap.Annotations, shootgrafter.AnnotationIssuersRevision, configMap.ResourceVersion)
		}
	}
	err = j.gardenWrites.braked("ConfigMap "+project.Namespace+"/"+name, project.Garden()+merged.Text, func() (err error) {
		if apply.Exists(configMap) {
			_, err = j.garden().Edit(ctx, configMap, edit)
			return err
		}
		edit()
		metav1.SetMetaDataLabel(&configMap.ObjectMeta, shootgrafter.LabelCareInstruction, j.in.Name)
		_, err = j.garden().Create(ctx, configMap)
		return err
	})
	return configMap, merged.Text != before.Text, err
}

// rollOut points a Shoot at a ConfigMap, or asks it to read the one that it has again. The revision goes
// into the same patch, so that each edit reaches each Shoot exactly once, whenever the operator stops.
func (j *job) rollOut(ctx context.Context, shoot *gardener.Shoot, configMap *corev1.ConfigMap, point bool) error {
	revision := configMap.Annotations[shootgrafter.AnnotationIssuersRevision]
	object := shoot.Patchable()
	err := j.gardenWrites.braked("Shoot "+shoot.Key().String(), string(shoot.UID)+revision, func() error {
		_, err := j.garden().Edit(ctx, object, func() {
			if revision != "" {
				annotate(object, shootgrafter.AnnotationIssuersRevision, revision)
			}
			if point {
				// It fails only if a parent is no object, and the Shoot would then not have been decoded.
				_ = unstructured.SetNestedField(object.Object, configMap.Name, "spec", "kubernetes", "kubeAPIServer", "structuredAuthentication", "configMapName")
			} else if operation, _ := shoot.WithReconcile(); !shoot.Confined {
				annotate(object, gardener.AnnotationOperation, operation)
			}
		})
		return err
	})
	if err == nil && shoot.Confined {
		j.record.Deferred = object.GetGeneration()
	}
	return err
}

func annotate(obj metav1.Object, key, value string) {
	obj.SetAnnotations(overlay(obj.GetAnnotations(), map[string]string{key: value}))
}
