package desired

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
)

// A staged rollout keeps all its state on the Plugins. The preset admits a change by putting its ID
// into an annotation, and a Plugin whose inputs have another ID waits. The Plugin answers in the message
// of its ChangeApplied condition, since Greenhouse's CRD would prune a status field.

// IsStaged reports whether a preset limits how many clusters take a change at once.
func IsStaged(preset *greenhouse.PluginPreset) bool {
	_, found := preset.Annotations[meta.AnnotationMaxUnavailable]
	return found
}

// changeID identifies what shapes a Plugin's release on every cluster alike. A Secret counts by its version.
func changeID(ctx context.Context, hub client.Reader, plugin *greenhouse.Plugin, definition *Definition) (string, error) {
	parts := []any{plugin.Labels[greenhouse.LabelOwnedBy], definition.Spec.HelmChart}
	for _, each := range definition.Spec.Options {
		parts = append(parts, each.Name, each.Type, each.Required, decode(each.Default))
	}
	for _, each := range plugin.Spec.OptionValues {
		parts = append(parts, each.Name, each.ValueFrom, decode(each.Value))
	}
	for _, name := range SecretNames(plugin) {
		var secret corev1.Secret
		if err := hub.Get(ctx, client.ObjectKey{Namespace: plugin.Namespace, Name: name}, &secret); name != "" && client.IgnoreNotFound(err) != nil {
			return "", err
		}
		parts = append(parts, secret.ResourceVersion)
	}
	return shortDigest(parts...), nil
}

// PresetOf returns the preset that controls a Plugin, or nil.
func PresetOf(ctx context.Context, hub client.Reader, plugin *greenhouse.Plugin) (*greenhouse.PluginPreset, error) {
	owner := metav1.GetControllerOfNoCopy(plugin)
	if owner == nil || owner.Kind != "PluginPreset" {
		return nil, nil
	}
	preset := &greenhouse.PluginPreset{}
	if err := hub.Get(ctx, client.ObjectKey{Namespace: plugin.Namespace, Name: owner.Name}, preset); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return preset, nil
}

func (t *Target) awaitRollout(ctx context.Context, hub client.Reader) error {
	preset, err := PresetOf(ctx, hub, t.Plugin)
	admitted := t.Plugin.Annotations[meta.AnnotationAdmittedChange]
	// When a preset stops staging, its Plugins wait until it has brought their specs up to date.
	if preset == nil || (!IsStaged(preset) && admitted == "") || t.Definition == nil {
		return err
	}
	id, err := changeID(ctx, hub, t.Plugin, t.Definition)
	if err == nil && id == admitted {
		t.Change = id
	} else {
		t.Hold = obstacle(ReasonRolloutPending, "waiting for its turn in the rollout of preset %q", preset.Name)
	}
	return err
}

// ChangeCondition is a Plugin's answer to the admission of a change: True once it is deployed, False if it failed.
func ChangeCondition(change string, status metav1.ConditionStatus) meta.Condition {
	reason := map[metav1.ConditionStatus]string{metav1.ConditionTrue: "Deployed", metav1.ConditionFalse: "Failed", metav1.ConditionUnknown: "Progressing"}
	return meta.Condition{Type: greenhouse.ChangeApplied, Status: status, Reason: reason[status], Message: "change " + change}
}

// AnswerTo returns what a Plugin has reported about a change.
func AnswerTo(plugin *greenhouse.Plugin, change string) metav1.ConditionStatus {
	if answer := plugin.Status.StatusConditions.Get(greenhouse.ChangeApplied); answer.Message == ChangeCondition(change, answer.Status).Message {
		return answer.Status
	}
	return metav1.ConditionUnknown
}

// Rollout is where a staged rollout stands.
type Rollout struct {
	// Invalid says why the limit cannot be used. No cluster is then admitted.
	Invalid                error
	Done                   int
	Failed, Active, Queued []*Member
}

// Stage admits as many members as the preset's limit allows, and takes the change out of the others' Want.
func (f *Fleet) Stage(ctx context.Context, hub client.Reader, preset *greenhouse.PluginPreset) (*Rollout, error) {
	limit, invalid := maxUnavailable(preset, len(f.Members))
	rollout := &Rollout{Invalid: invalid}
	var waiting []*Member
	ids := map[*Member]string{}
	for _, m := range f.Members {
		if m.Want == nil {
			continue
		}
		id, err := changeID(ctx, hub, m.Want, f.Definition)
		if err != nil {
			return nil, err
		}
		ids[m] = id
		admitted := m.Want.Annotations[meta.AnnotationAdmittedChange]
		switch answer := AnswerTo(m.Want, admitted); {
		case admitted == id && answer == metav1.ConditionTrue:
			rollout.Done++
		case admitted == id && answer == metav1.ConditionFalse:
			rollout.Failed = append(rollout.Failed, m)
		case admitted == id || (admitted != "" && answer != metav1.ConditionTrue && m.reachable()):
			// One that an earlier change left unavailable takes the next one first.
			m.Want.Annotations[meta.AnnotationAdmittedChange] = id
			rollout.Active = append(rollout.Active, m)
		default:
			waiting = append(waiting, m)
		}
	}
	for _, m := range waiting {
		if len(rollout.Failed) == 0 && len(rollout.Active) < limit && m.reachable() {
			m.Want.Annotations[meta.AnnotationAdmittedChange] = ids[m]
			rollout.Active = append(rollout.Active, m)
		} else {
			m.postpone()
			rollout.Queued = append(rollout.Queued, m)
		}
	}
	return rollout, nil
}

// reachable reports whether the member could take a change now. One that cannot must not use up the limit.
func (m *Member) reachable() bool {
	return !IsSuspended(m.Want) && checkAccess(m.Cluster.Name, m.Cluster) == nil && checkPayload(m.Want, m.Cluster) == nil
}

// postpone keeps what shapes the release as it is. Other changes, such as a deletion policy, apply at once.
func (m *Member) postpone() {
	if m.Live == nil {
		return
	}
	m.Want.Spec.OptionValues, m.Want.Spec.PluginDefinitionRef = m.Live.Spec.OptionValues, m.Live.Spec.PluginDefinitionRef
	for _, key := range []string{greenhouse.LabelOwnedBy, greenhouse.LabelPluginDefinition, greenhouse.LabelClusterPluginDefinition, greenhouse.LabelUIPlugin} {
		if value, found := m.Live.Labels[key]; found {
			m.Want.Labels[key] = value
		} else {
			delete(m.Want.Labels, key)
		}
	}
}

// maxUnavailable rounds a percentage down, but not below one cluster.
func maxUnavailable(preset *greenhouse.PluginPreset, clusters int) (int, error) {
	text := preset.Annotations[meta.AnnotationMaxUnavailable]
	value := intstr.Parse(strings.TrimSpace(text))
	if share, err := intstr.GetScaledValueFromIntOrPercent(&value, 100, false); err != nil || share < 1 {
		return 0, fmt.Errorf("the annotation %s is %q; set it to a positive number or a percentage, such as 2 or 10%%", meta.AnnotationMaxUnavailable, text)
	}
	limit, err := intstr.GetScaledValueFromIntOrPercent(&value, clusters, false)
	return max(limit, 1), err
}
