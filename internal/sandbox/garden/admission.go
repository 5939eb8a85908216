package garden

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/graft-fleet/graft/internal/sandbox"
)

const (
	operationAnnotation  = "gardener.cloud/operation"
	deletionConfirmation = "confirmation.gardener.cloud/deletion"
)

// admitFunc refuses a request, or returns the operations of a JSON patch.
type admitFunc func(context.Context, *admissionv1.AdmissionRequest) ([]object, error)

func (admit admitFunc) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "expected an AdmissionReview", http.StatusBadRequest)
		return
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID}
	patch, err := admit(r.Context(), review.Request)
	if err == nil && len(patch) > 0 {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		response.Patch, err = json.Marshal(patch)
	}
	if response.Allowed = err == nil; err != nil {
		response.Result = statusOf(err)
	}
	writeJSON(w, http.StatusOK, admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

func (g *Garden) startAdmission(ctx context.Context) error {
	mux := http.NewServeMux()
	mux.Handle("POST /shoots", admitFunc(g.admitShoot))
	mux.Handle("POST /configmaps", admitFunc(g.admitConfigMap))
	url, err := g.serve(mux, g.CA)
	if err != nil {
		return err
	}
	webhook := func(group, resource string, operations ...registrationv1.OperationType) registrationv1.MutatingWebhook {
		return registrationv1.MutatingWebhook{
			Name:         resource + ".stand-in.gardener.cloud",
			ClientConfig: registrationv1.WebhookClientConfig{URL: new(url + "/" + resource), CABundle: g.CA.PEM},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: operations,
				Rule:       registrationv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: []string{resource}},
			}},
			SideEffects:             new(registrationv1.SideEffectClassNoneOnDryRun),
			TimeoutSeconds:          new(int32(30)),
			AdmissionReviewVersions: []string{"v1"},
		}
	}
	configMaps := webhook("", "configmaps", registrationv1.Update)
	configMaps.ObjectSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: "gardener.cloud/role", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"ca-cluster"}},
	}}
	_, err = g.core.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(ctx, &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: StandInUser},
		Webhooks: []registrationv1.MutatingWebhook{
			webhook(Shoots.Group, Shoots.Resource, registrationv1.Create, registrationv1.Update, registrationv1.Delete), configMaps,
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return sandbox.Poll(ctx, g.admissionIsActive)
}

// admissionIsActive offers a Shoot that only the webhook would refuse.
func (g *Garden) admissionIsActive(ctx context.Context) error {
	probe := &unstructured.Unstructured{Object: object{"spec": object{"kubernetes": object{"kubeAPIServer": object{
		"structuredAuthentication": object{"configMapName": "absent"},
	}}}}}
	probe.SetGroupVersionKind(Shoots.GroupVersion().WithKind("Shoot"))
	probe.SetName("probe")
	_, err := g.shoots.Namespace(metav1.NamespaceDefault).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsInvalid(err) {
		return nil
	}
	return errors.Join(errors.New("the admission webhook is not active"), err)
}

func (g *Garden) admitShoot(ctx context.Context, request *admissionv1.AdmissionRequest) ([]object, error) {
	var old, shoot shootFields
	for into, raw := range map[*shootFields][]byte{&old: request.OldObject.Raw, &shoot: request.Object.Raw} {
		if raw == nil {
			continue
		}
		if err := json.Unmarshal(raw, into); err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
	}
	if request.Operation == admissionv1.Delete {
		if old.Metadata.Annotations[deletionConfirmation] != "true" {
			return nil, apierrors.NewForbidden(Shoots.GroupResource(), old.Metadata.Name,
				fmt.Errorf("set the annotation %s=true first", deletionConfirmation))
		}
		return nil, nil
	}

	invalid := func(err *field.Error) error {
		return apierrors.NewInvalid(schema.GroupKind{Group: Shoots.Group, Kind: "Shoot"}, request.Name, field.ErrorList{err})
	}
	specChanged := !reflect.DeepEqual(old.Spec, shoot.Spec)
	if specChanged && old.Metadata.DeletionTimestamp != nil {
		return nil, invalid(field.Forbidden(field.NewPath("spec"), "cannot change while the Shoot is being deleted"))
	}
	if name := shoot.authenticationConfigMap(); name != "" && name != old.authenticationConfigMap() {
		if _, err := g.readAuthentication(ctx, request.Namespace, name); err != nil {
			path := field.NewPath("spec", "kubernetes", "kubeAPIServer", "structuredAuthentication", "configMapName")
			return nil, invalid(field.Invalid(path, name, err.Error()))
		}
	}
	if request.Operation == admissionv1.Create {
		return nil, nil
	}

	patch, requested := consumeOperation(&old, &shoot)
	confined, _, _ := unstructured.NestedBool(shoot.Spec, "maintenance", "confineSpecUpdateRollout")
	if reconciles := requested || specChanged && !confined; reconciles && (request.DryRun == nil || !*request.DryRun) {
		return patch, g.applyAuthentication(ctx, &shoot)
	}
	return patch, nil
}

// consumeOperation takes a request to reconcile out of the operation annotation, and counts it.
func consumeOperation(old, shoot *shootFields) (patch []object, requested bool) {
	trigger := "reconcile"
	if old.Status.LastOperation.State == "Failed" {
		trigger = "retry"
	}
	operations := strings.Split(shoot.Metadata.Annotations[operationAnnotation], ";")
	others := slices.DeleteFunc(slices.Clone(operations), func(o string) bool { return strings.TrimSpace(o) == trigger })
	count := old.Reconciles
	if requested = len(others) < len(operations); requested {
		count++
		path := "/metadata/annotations/" + strings.ReplaceAll(operationAnnotation, "/", "~1")
		if len(others) == 0 {
			patch = append(patch, object{"op": "remove", "path": path})
		} else {
			patch = append(patch, object{"op": "replace", "path": path, "value": strings.Join(others, ";")})
		}
	}
	if shoot.Reconciles != count { // Also when a typed client dropped the field.
		patch = append(patch, object{"op": "add", "path": "/standInReconciles", "value": count})
	}
	return patch, requested
}
