package secrets

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/pkg/apply"
)

// willingUsers returns the cached workloads that roll when the Secret has new data.
func (p *pass) willingUsers(ctx context.Context, policy *restartPolicy) (map[workloadKey]client.Object, error) {
	willing := map[workloadKey]client.Object{}
	for kind := range workloadKinds {
		users, err := p.usersOf(ctx, p.key, kind)
		if err != nil {
			return nil, err
		}
		for _, user := range users {
			if wants, err := p.wantsRollout(ctx, policy, kind, user); err != nil {
				return nil, fmt.Errorf("find the workloads to roll: %w", err)
			} else if wants {
				willing[workloadKey{kind, p.key.Namespace, user.GetName()}] = user
			}
		}
	}
	return willing, nil
}

// planRotation returns the record to write with new data, or nil if nothing is to roll.
func (p *pass) planRotation(workloads map[workloadKey]client.Object) *rotation {
	if len(workloads) == 0 {
		return nil
	}
	var restarts []time.Time
	for _, workload := range workloads {
		restarts = append(restarts, lastRestarted(workload))
	}
	r := newRotation(p.ledger.stamp(p.key, restarts), workloads)
	if p.unconfirmed.IsZero() {
		p.unconfirmed = r.Stamp
	}
	return r
}

// adoptRotation makes the rotation on the Secret the one that is owed, unless this operator has a later one.
func (p *pass) adoptRotation() {
	if stored := rotationIn(p.live); stored != nil && (p.owed == nil || stored.Stamp.After(p.owed.Stamp)) {
		p.owed = stored
	}
}

// followRollout resumes the rollout that is owed, and keeps its record on the Secret until the last workload has rolled.
func (p *pass) followRollout(ctx context.Context) error {
	if _, pending := p.live.Annotations[onepassword.AnnotationPendingRollouts]; !apply.Exists(p.live) || (!pending && p.owed == nil) {
		return nil
	}
	var failure error
	if p.owed != nil {
		onSecret := p.live.Annotations[onepassword.AnnotationAutoRestart]
		if !p.ledger.has(p.key, p.owed) {
			policy := &restartPolicy{onSecret: onSecret}
			workloads, err := p.willingUsers(ctx, policy)
			if err != nil {
				return err
			}
			maps.DeleteFunc(workloads, func(_ workloadKey, workload client.Object) bool { return !p.owed.isDue(workload) })
			p.ledger.open(p.key, p.owed, policy, workloads)
		}
		var left int
		if left, failure = p.ledger.review(p.key, onSecret); left == 0 {
			p.ledger.close(p.key)
			p.owed = nil
		}
	}
	answer := p.live.DeepCopy()
	if _, err := p.applier.Edit(withoutWarnings(ctx), answer, func() { setRotation(answer, p.owed) }); err != nil {
		return withoutValues(err, p.live.Data)
	}
	p.live = answer
	return failure
}

// reconcileWorkload rolls a workload once for all that it owes.
func (r *reconciler) reconcileWorkload(ctx context.Context, key workloadKey) (reconcile.Result, error) {
	cached := key.empty()
	if err := r.cache.Get(ctx, key.objectKey(), cached); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	debts, wait := r.ledger.debts(key, secretsUsedBy(cached))
	if len(debts) == 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	err := client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error { return r.roll(ctx, key, debts) }))
	if ctx.Err() != nil {
		return reconcile.Result{}, nil //nolint:nilerr // The operator is stopping.
	}
	if err != nil {
		err = fmt.Errorf("roll %s %s: %w", key.Kind, key.Name, err)
	}
	if !controller.IsStale(err) {
		r.ledger.settle(key, debts, err)
	}
	return controller.Retry(err)
}

func (r *reconciler) roll(ctx context.Context, key workloadKey, debts []debt) error {
	workload := key.empty()
	if err := r.rt.Direct.Get(ctx, key.objectKey(), workload); err != nil {
		return err
	}
	uses := secretsUsedBy(workload)
	var latest *debt
	for _, d := range debts {
		if _, used := slices.BinarySearch(uses, d.secret); !used || workload.GetUID() != d.uid || !d.isDue(workload) {
			continue
		}
		// Asked again, since the setting may have changed.
		if wants, err := r.wantsRollout(ctx, d.policy, key.Kind, workload); err != nil {
			return err
		} else if wants && (latest == nil || d.Stamp.After(latest.Stamp)) {
			latest = &d
		}
	}
	if latest == nil {
		return nil
	}
	// The stamp, and not the time: that could reach the stamp of data that is yet to be written.
	if _, err := r.applier.Edit(ctx, workload, func() {
		metav1.SetMetaDataAnnotation(&templateOf(workload).ObjectMeta, onepassword.AnnotationLastRestarted, latest.Stamp.UTC().Format(time.RFC3339Nano))
	}); err != nil {
		return err
	}
	rolloutsTotal.Inc()
	r.events.Inform(workload, "Restarted", "Secret %s has new data from 1Password", latest.secret)
	return nil
}
