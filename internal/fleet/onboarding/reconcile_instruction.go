package onboarding

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/gardener"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/pkg/apply"
)

const (
	// statusDelay, and statusDelayPerShoot for each entry, lie between two writes of a status.
	statusDelay         = 100 * time.Millisecond
	statusDelayPerShoot = time.Millisecond
)

func (r *onboarder) reconcileInstruction(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ci := &shootgrafter.CareInstruction{}
	err := r.rt.Client.Get(ctx, request.NamespacedName, ci)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	var result reconcile.Result
	switch {
	case apierrors.IsNotFound(err) || !r.rt.InShard(ci):
		r.untrack(request.NamespacedName)
		return result, nil
	case ci.DeletionTimestamp != nil:
		r.untrack(request.NamespacedName)
		err = r.release(ctx, ci)
	default:
		result.RequeueAfter, err = r.converge(ctx, ci)
	}
	if controller.IsStale(err) {
		return reconcile.Result{RequeueAfter: r.races.When(target{Instruction: request.NamespacedName})}, nil
	}
	r.races.Forget(target{Instruction: request.NamespacedName})
	if err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

// release lets a CareInstruction go. All that it has made stays.
func (r *onboarder) release(ctx context.Context, ci *shootgrafter.CareInstruction) error {
	if !controllerutil.ContainsFinalizer(ci, shootgrafter.Finalizer) {
		return nil
	}
	report := func(reason, message string) error {
		return r.applier.EditStatus(ctx, ci, func() { ci.Status.StatusConditions.Set(meta.False(meta.Delete, reason, message)) })
	}
	if ci.Status.StatusConditions.Get(meta.Delete).Status == "" {
		if err := report(meta.ReasonPendingDeletion, "the watch has stopped; Secrets, Clusters and bindings stay"); err != nil {
			return err
		}
	}
	err := r.applier.RemoveFinalizer(ctx, ci.DeepCopy(), shootgrafter.Finalizer)
	if err != nil && !controller.IsStale(err) {
		return errors.Join(err, report("FinalizerError", remote.Describe(err)))
	}
	return err
}

func (r *onboarder) converge(ctx context.Context, ci *shootgrafter.CareInstruction) (again time.Duration, err error) {
	t := r.track(ctx, ci)
	if t == nil {
		return 0, nil
	}
	if _, err := r.applier.Edit(ctx, ci, func() { controllerutil.AddFinalizer(ci, shootgrafter.Finalizer) }); err != nil {
		return 0, err
	}
	in, accessErr := r.follow(ctx, t, ci)
	if _, unread := errors.AsType[readError](accessErr); unread {
		return 0, accessErr
	}
	view := gardenView{fault: accessErr}
	if accessErr == nil {
		view = viewOf(in.projects)
	}
	if view.readable() {
		if err := r.sweepIfNeeded(ctx, t, ci, in, view); err != nil {
			return 0, err
		}
	} else {
		t.setInstruction(nil)
		t.swept = sweptFor{}
	}

	if wait := time.Until(t.nextStatus); wait > 0 {
		return wait, nil
	}
	outcomes, complete, tried := t.outcomes()
	if t.rechecking && tried && view.readable() {
		if _, err := r.applier.Edit(ctx, ci, func() { delete(ci.Annotations, shootgrafter.AnnotationReconcile) }); err != nil {
			return 0, err
		}
		t.rechecking = false
	}
	if !complete || !view.readable() {
		outcomes = nil
	}
	return 0, r.writeStatus(ctx, t, ci, in, view, outcomes)
}

// follow compiles a CareInstruction and watches its garden. The error says why the garden cannot be watched.
func (r *onboarder) follow(ctx context.Context, t *tracker, ci *shootgrafter.CareInstruction) (*instruction, error) {
	// Set before the reads, so that no change falls between a read and its watch.
	credential, field, _ := credentialSource(&ci.Spec)
	t.setReferences(references{secret: credential.Name, configMap: ci.Spec.AuthenticationConfigMapName})

	trust, configMap, err := readTrust(ctx, r.rt.Client, ci)
	if err != nil {
		return nil, readError{err}
	}
	r.markAuthConfigMap(ctx, configMap)
	namespaces, err := gardenNamespaces(&ci.Spec)
	var kubeconfig []byte
	if err == nil {
		kubeconfig, err = gardenKubeconfig(ctx, r.rt.Client, r.cluster, ci)
	}
	if _, unread := errors.AsType[readError](err); unread {
		return nil, err
	}
	var projects []*gardener.Project
	if err != nil {
		r.watches.Leave(t.listener)
	} else if projects, err = r.watches.Follow(t.listener, kubeconfig, namespaces); err != nil {
		err = fmt.Errorf("%s: Secret %q: %w", field, credential.Name, err)
	}
	if r.tracker(t.key) != t {
		r.watches.Leave(t.listener) // The operator stopped meanwhile.
	}

	version := fmt.Sprint(ci.Generation, " ", ci.Labels[meta.LabelShard], " ", trust.problem, " ", configMap.Data[gardener.KeyAuthentication])
	if t.compiled == nil || t.version != version || !slices.Equal(t.compiled.projects, projects) {
		t.compiled, t.version = newInstruction(ci, trust, projects, r.rt.Rules), version
	}
	return t.compiled, err
}

// markAuthConfigMap sets the label by which shoot-grafter would watch the ConfigMap. graft itself does not need it.
func (r *onboarder) markAuthConfigMap(ctx context.Context, configMap *corev1.ConfigMap) {
	if _, marked := configMap.Labels[shootgrafter.LabelAuthConfigMap]; marked || !apply.Exists(configMap) {
		return
	}
	_, err := r.applier.Edit(ctx, configMap, func() { metav1.SetMetaDataLabel(&configMap.ObjectMeta, shootgrafter.LabelAuthConfigMap, "true") })
	if err != nil && !controller.IsStale(err) {
		log.FromContext(ctx).Error(err, "Could not label the authentication ConfigMap")
	}
}

// gardenView is the state of a CareInstruction's watches at one moment.
type gardenView struct {
	// starting means that a watch has neither synced nor failed yet.
	starting       bool
	synced, broken int
	unsynced       int
	lists          int
	fault          error
}

// readable waits for every namespace's first answer, so that a shared name goes to the same Shoot on each start.
func (v gardenView) readable() bool { return !v.starting && v.synced > 0 }

func viewOf(projects []*gardener.Project) gardenView {
	var view gardenView
	var faults []string
	for _, project := range projects {
		health := project.Health()
		view.lists += health.Lists
		if health.Synced {
			view.synced++
		} else {
			view.unsynced++
		}
		if health.Err != nil {
			view.broken++
			faults = append(faults, fmt.Sprintf("garden namespace %s cannot be read: %s", project.Namespace, remote.Describe(health.Err)))
		} else if !health.Synced {
			view.starting = true
		}
	}
	if len(faults) > 0 {
		view.fault = errors.New(strings.Join(faults, "; ") + "; check the garden's address, the credential and its rights in the project")
	}
	return view
}

// sweptFor is what the last sweep followed from.
type sweptFor struct {
	in            *instruction
	lists, broken int
}

// sweepIfNeeded passes over all Shoots and owned objects when something has changed that single events do not cover.
func (r *onboarder) sweepIfNeeded(ctx context.Context, t *tracker, ci *shootgrafter.CareInstruction, in *instruction, view gardenView) error {
	asked := ci.Annotations[shootgrafter.AnnotationReconcile] == "true"
	recheck, current := asked && !t.rechecking, sweptFor{in, view.lists, view.broken}
	if t.swept == current && !recheck {
		t.rechecking = asked
		return nil
	}
	// Set before the names are collected, so that a Shoot which appears in between is not missed.
	t.setInstruction(in)
	clusters := r.rt.Client
	if served, err := r.clusters.Served(); err != nil {
		return err
	} else if !served {
		clusters = nil
	}
	names, err := in.ownedNames(ctx, r.secrets, clusters)
	if err != nil {
		return err
	}
	t.sweep(append(names, in.clusterNames()...), recheck)
	t.swept, t.rechecking = current, asked
	return nil
}

// writeStatus keeps the last known Shoots if outcomes is nil. A warning is sent when it enters the status, so
// that neither a retry nor a restart repeats it.
func (r *onboarder) writeStatus(ctx context.Context, t *tracker, ci *shootgrafter.CareInstruction, in *instruction, view gardenView, outcomes map[string]outcome) error {
	status, rows := statusOf(ci.Status, in, view, outcomes)
	if outcomes != nil {
		t.series.replace(gaugesOf(in, status, rows))
	}
	if equality.Semantic.DeepEqual(status, ci.Status) {
		return nil
	}
	before := make(map[string]string, len(ci.Status.Shoots))
	for _, entry := range ci.Status.Shoots {
		before[entry.Name] = entry.Message
	}
	if err := r.applier.EditStatus(ctx, ci, func() { ci.Status = status }); err != nil {
		return err
	}
	t.nextStatus = time.Now().Add(statusDelay + time.Duration(len(rows))*statusDelayPerShoot)
	for _, row := range rows {
		for _, fault := range row.faults {
			if !row.omitted && before[row.Name] != row.Message && !strings.Contains(before[row.Name], fault.text) {
				r.events.warn(in, fault.warning, row.shoot, fault.text)
			}
		}
	}
	return nil
}
