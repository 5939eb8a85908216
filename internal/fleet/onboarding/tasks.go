package onboarding

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/gardener"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/pkg/apply"
)

// job is one attempt at the tasks of a name.
type job struct {
	*onboarder
	in    *instruction
	seen  observation
	tasks tasks
	// record starts as the Secret's, and follows what is done.
	record access
}

// dispatch runs a tracker's tasks until it stops. Each tracker waits for one turn at a time, so that an
// instruction with thousands of silent Shoots keeps no other waiting.
func (r *onboarder) dispatch(ctx context.Context, t *tracker) {
	for {
		name, stopped := t.tasks.Get()
		if stopped {
			return
		}
		endTurn := r.pool.Turn(ctx)
		t.running.Go(func() {
			defer t.tasks.Done(name)
			defer endTurn()
			if r.runTasks(ctx, t, name) {
				t.tasks.Forget(name)
			} else {
				t.tasks.AddRateLimited(name)
			}
		})
	}
}

// runTasks decides again, since the name may have waited for long. It reports whether no retry is needed.
func (r *onboarder) runTasks(ctx context.Context, t *tracker, name string) bool {
	p := t.begin(name)
	in, seen := p.in, p.seen
	if in == nil || ctx.Err() != nil {
		return true
	}
	if err := r.observe(ctx, in, &seen); err != nil {
		return false
	}
	d := in.decide(seen)
	j := &job{onboarder: r, in: in, seen: seen, tasks: d.tasks}
	switch {
	case !d.tasks.any():
		t.tasksRan(name, nil, nil)
		return true
	case d.tasks.project.Health().Err != nil:
		return true // The garden's return starts a sweep.
	case d.secret != nil && !d.secret.recordedIn(seen.secret):
		return false
	}
	var done *progress
	var faults []remark
	var raced bool
	note := func(warning string, err error) {
		if controller.IsStale(err) {
			raced = true
		} else if err != nil {
			log.FromContext(ctx).Error(err, "A step of onboarding failed", "cluster", name)
			faults = append(faults, remark{warning, remote.Describe(err)})
		}
	}
	if d.secret == nil {
		note(reasonClusterDeletionFailed, j.offboard(ctx))
	} else {
		j.record = readRecord[access](seen.secret, shootgrafter.AnnotationShootAccess)
		if j.tasks.trust != "" {
			note(reasonOIDCConfigurationFailed, j.configureTrust(ctx))
		}
		if j.tasks.bind {
			note(j.bind(ctx))
		}
		if j.tasks.reconcile != "" {
			note(reasonShootReconcileFailed, j.passOnReconcile(ctx))
		}
		done = &progress{secret: seen.secret.UID, shoot: j.tasks.shoot.UID, access: j.record}
	}
	if j.tasks.project.Closed() && len(faults) > 0 {
		faults, raced = nil, true // A new credential cut the attempt short.
	}
	t.tasksRan(name, done, faults)
	return len(faults) == 0 && !raced
}

func (j *job) garden() *apply.Applier { return apply.New(j.tasks.project.Client(), Manager) }

func (j *job) event(reason, detail string) {
	j.events.add(j.in, reason, j.tasks.shoot.key(), detail)
}

func (j *job) readShoot(ctx context.Context) (*gardener.Shoot, error) {
	shoot, err := j.tasks.project.ReadShoot(ctx, j.tasks.shoot.Name)
	if err == nil && shoot.UID != j.tasks.shoot.UID {
		err = errors.New("it has been replaced")
	}
	if err != nil {
		return nil, fmt.Errorf("read the Shoot: %w", err)
	}
	return shoot, nil
}

// offboard deletes the Secret and the Cluster of a Shoot, on the garden's word that it is gone.
func (j *job) offboard(ctx context.Context) error {
	shoot := j.tasks.offboard
	if err := j.tasks.project.ConfirmGone(ctx, shoot.Garden, shoot.Name, shoot.UID); err != nil {
		return fmt.Errorf("its Cluster is kept until the garden confirms that: %w", err)
	}
	change, err := j.applier.DeleteIfUnchanged(ctx, j.seen.secret)
	if err != nil || change.Action != apply.Deleted {
		return err
	}
	j.events.add(j.in, reasonShootDeleted, shoot.key(), change.String())
	// Greenhouse before v0.16 leaves the Cluster of a deleted Secret.
	if cluster := j.seen.cluster; cluster != nil && ownerOf(cluster) == j.in.Name {
		if _, err := j.applier.Delete(ctx, cluster); err != nil {
			j.events.warn(j.in, reasonClusterDeletionFailed, shoot.key(), remote.Describe(err))
			return err
		}
		j.events.add(j.in, reasonClusterDeleted, shoot.key(), "the deletion of Cluster "+cluster.Name+" was requested")
	}
	return nil
}

// passOnReconcile turns the annotation on a Cluster into a reconcile of its Shoot.
func (j *job) passOnReconcile(ctx context.Context) error {
	shoot, err := j.readShoot(ctx)
	if err != nil {
		return err
	}
	if shoot.DeletionTimestamp == nil {
		operation, combines := shoot.WithReconcile()
		if !combines {
			return fmt.Errorf("the requested reconcile waits for the Shoot's pending operation %q", shoot.Annotations[gardener.AnnotationOperation])
		}
		object := shoot.Patchable()
		if _, err := j.garden().Edit(ctx, object, func() { annotate(object, gardener.AnnotationOperation, operation) }); err != nil {
			return err
		}
	}
	// A lost race is settled here, since a retry of the whole step would reconcile the Shoot again.
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		cluster, err := getCluster(ctx, j.rt.Direct, client.ObjectKeyFromObject(j.seen.cluster))
		if err == nil && cluster != nil {
			_, err = j.applier.Edit(ctx, cluster, func() { delete(cluster.Annotations, shootgrafter.AnnotationReconcile) })
		}
		return err
	})
}
