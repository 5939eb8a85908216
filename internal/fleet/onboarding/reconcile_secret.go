package onboarding

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/pkg/apply"
)

// leavingRecheck is how often a name on its way out is looked at again. A read can be ahead of the cache, and
// an object that comes and goes while its watch is down brings no event.
const leavingRecheck = 2 * time.Second

func (o observation) isLeaving() bool {
	return o.secret.DeletionTimestamp != nil || (!apply.Exists(o.secret) && o.cluster != nil && ownerOf(o.cluster) != "")
}

// reconcileSecret is the pass over one Cluster name. It talks to no server but the hub.
func (r *onboarder) reconcileSecret(ctx context.Context, key target) (reconcile.Result, error) {
	t := r.tracker(key.Instruction)
	if t == nil {
		return reconcile.Result{}, nil
	}
	p := t.begin(key.Cluster)
	if p.in == nil {
		return reconcile.Result{}, nil // A sweep follows when the garden can be read.
	}
	if err := r.observe(ctx, p.in, &p.seen); err != nil {
		return reconcile.Result{}, err
	}
	if p.settled != "" && p.settled == p.seen.secret.ResourceVersion {
		return reconcile.Result{}, nil
	}

	d := p.in.decide(p.seen)
	var err error
	if d.secret != nil {
		err = r.writeSecret(ctx, p.in, p.seen.secret, d)
	}
	if controller.IsStale(err) {
		return reconcile.Result{RequeueAfter: r.races.When(key)}, nil
	}
	r.races.Forget(key)
	var result reconcile.Result
	var settled string
	if err != nil {
		d.verdicts[0].remarks = append(d.verdicts[0].remarks, remark{reasonSecretOperationFailed, remote.Describe(err)})
		if d.verdicts[0].standing == served {
			d.verdicts[0].standing = blocked
		}
	} else if p.seen.isLeaving() {
		result.RequeueAfter = leavingRecheck
	} else if _, result.RequeueAfter = lossOfAccess(p.seen.cluster, p.seen.now); result.RequeueAfter == 0 {
		settled = p.seen.secret.ResourceVersion
	}
	t.finish(p, outcomeOf(p.in, p.seen.cluster, d), d.tasks, err == nil, settled)
	if fight, ok := errors.AsType[*apply.FightError](err); ok {
		return reconcile.Result{RequeueAfter: fight.RetryAfter}, nil
	}
	return result, err
}

func (r *onboarder) observe(ctx context.Context, in *instruction, o *observation) (err error) {
	key := client.ObjectKey{Namespace: in.Namespace, Name: o.name}
	o.secret = &corev1.Secret{}
	if err := r.rt.Client.Get(ctx, key, o.secret); client.IgnoreNotFound(err) != nil {
		return err
	}
	o.cluster, err = r.cluster(ctx, key)
	return err
}

// writeSecret leaves the server's answer in live.
func (r *onboarder) writeSecret(ctx context.Context, in *instruction, live *corev1.Secret, d decision) error {
	shoot, intent := d.verdicts[0].shoot, d.secret.intent()
	if !apply.Exists(live) {
		// A creation costs the server far less than an apply, and it is what a large fleet's first pass waits for.
		d.secret.object().DeepCopyInto(live)
		return r.creations.braked("Secret "+in.Namespace+"/"+live.Name, string(d.tasks.shoot.UID), func() error {
			change, err := r.applier.Create(ctx, live)
			if err == nil {
				r.events.add(in, reasonSecretCreated, shoot, change.String())
			}
			return err
		})
	}
	if d.secret.moves(live) {
		// An apply cannot remove the hub's key, and the two changes must not be seen apart.
		if _, err := r.applier.Edit(ctx, live, func() { d.secret.move(live) }); err != nil {
			return err
		}
		r.events.add(in, reasonSecretUpdated, shoot, "Secret "+live.Name+" has the new address of the API server")
	}
	if change, err := r.applier.Plan(live, intent); err != nil || !needsWrite(change) {
		return err
	}
	change, err := r.applier.Apply(ctx, live, intent)
	if err == nil && slices.ContainsFunc(change.Fields, isNews) {
		r.events.add(in, reasonSecretUpdated, shoot, change.String())
	}
	return err
}

// needsWrite is false if all that is left is to claim what a creation or a move wrote, which the next change does anyway.
func needsWrite(change apply.Change) bool {
	return change.Adopted || slices.ContainsFunc(change.Fields, func(field apply.FieldChange) bool { return !isOwnClaim(field) })
}

func isOwnClaim(field apply.FieldChange) bool {
	return field.Op == apply.OpClaim && slices.Contains(field.Owners, Manager)
}

// isNews is false for the record of tasks, which have events of their own.
func isNews(field apply.FieldChange) bool {
	return field.ChangesValue() && field.Path.Name() != shootgrafter.AnnotationShootAccess
}
