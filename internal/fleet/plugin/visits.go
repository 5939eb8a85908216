package plugin

import (
	"context"
	"crypto/sha256"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/internal/fleet/plugin/release"
)

const (
	// An operation is reported as under way only if it waits or is slow, which spares a quick one a status write.
	waitingPatience = 500 * time.Millisecond
	writingPatience = 5 * time.Second
	maxRetryPause   = 5 * time.Minute
)

// inputs tells a Plugin's visits apart. It covers secrets, and never leaves the process.
type inputs struct {
	uid types.UID
	// release is the chart and values, and rest all else that a visit depends on.
	release, rest [sha256.Size]byte
	uninstall     bool
}

// visit is the latest trip to one Plugin's cluster. It runs beside the workers, so no cluster can hold one.
type visit struct {
	inputs  inputs
	running bool
	// abort ends the visit at once. outdate ends only its wait for the release's objects.
	abort, outdate context.CancelFunc
	// progress is the release's status while a slow operation is under way.
	progress string
	// writing says that this visit has begun a Helm operation, and wrote that it or an earlier one has.
	writing, wrote bool
	// outcome is the latest for these inputs, and due is when it needs renewing.
	outcome  *release.Outcome
	due      time.Time
	failures int
}

// visits runs at most one visit for each Plugin, and asks for a pass whenever one has news.
type visits struct {
	options Options
	// dependents finds the Plugins that wait for one.
	dependents handler.MapFunc
	// ctx and queue are the controller's, set before its first pass.
	ctx     context.Context
	queue   queue
	running sync.WaitGroup

	mu    sync.Mutex // Guards byKey and its visits.
	byKey map[client.ObjectKey]*visit
}

func (v *visits) attach(ctx context.Context, q queue) error {
	v.ctx, v.queue = ctx, q
	return nil
}

// Start keeps the manager from stopping, and from giving up its Lease, while a visit may still write.
func (v *visits) Start(ctx context.Context) error {
	<-ctx.Done()
	v.mu.Lock()
	for _, each := range v.byKey {
		each.abort()
	}
	v.byKey = nil
	v.mu.Unlock()
	v.running.Wait()
	return nil
}

// ensure starts a visit if none has seen these inputs or the next is due. It returns a copy of what is known.
func (v *visits) ensure(key client.ObjectKey, in inputs, job *release.Job, onEvent func(release.Event)) visit {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byKey == nil {
		return visit{}
	}
	current := v.byKey[key]
	if current == nil {
		current = &visit{}
		v.byKey[key] = current
	}
	switch {
	case current.running && current.inputs != in:
		if in.uninstall != current.inputs.uninstall || in.uid != current.inputs.uid || !current.writing {
			current.abort()
		} else if in.release != current.inputs.release {
			current.outdate()
		}
		return visit{running: true, progress: current.progress}
	case current.running:
	case current.inputs != in:
		*current = visit{inputs: in, wrote: current.wrote && in.uid == current.inputs.uid}
		v.start(key, current, job, onEvent)
	case !time.Now().Before(current.due):
		v.start(key, current, job, onEvent)
	}
	return *current
}

func (v *visits) start(key client.ObjectKey, current *visit, job *release.Job, onEvent func(release.Event)) {
	ctx, abort := context.WithCancel(v.ctx)
	job.Wanted, current.outdate = context.WithCancel(ctx)
	current.abort, current.running, current.writing = abort, true, false
	announce := func(patience time.Duration) func(string) {
		return func(status string) {
			v.update(func() { current.wrote, current.writing = true, true })
			time.AfterFunc(patience, func() {
				v.update(func() {
					if ctx.Err() == nil && current.progress != status {
						current.progress = status
						v.queue.Add(reconcile.Request{NamespacedName: key})
					}
				})
			})
		}
	}
	job.Writing, job.Waiting = announce(writingPatience), announce(waitingPatience)
	uninstall := current.inputs.uninstall
	v.running.Go(func() {
		outcome := run(ctx, job, uninstall)
		for _, event := range outcome.Events {
			onEvent(event)
		}
		v.update(func() {
			current.running, current.progress = false, ""
			if job.Wanted.Err() != nil {
				current.outcome, current.due = nil, time.Time{}
			} else {
				current.outcome, current.due = &outcome, time.Now().Add(v.pauseAfter(current, outcome))
			}
			abort()
		})
		v.queue.Add(reconcile.Request{NamespacedName: key})
		for _, request := range v.dependents(v.ctx, job.Target.Plugin) {
			v.queue.Add(request)
		}
	})
}

// run keeps one chart's panic inside Helm from ending the process. Its text could quote a value.
func run(ctx context.Context, job *release.Job, uninstall bool) (outcome release.Outcome) {
	defer func() {
		if cause := recover(); cause != nil {
			log.FromContext(ctx).Error(nil, "a Helm operation panicked", "plugin", client.ObjectKeyFromObject(job.Target.Plugin), "stack", string(debug.Stack()))
			message := fmt.Sprintf("the Helm operation ended in a panic (%T); see the operator's log", cause)
			outcome = release.Outcome{Retry: true, Obstacle: &desired.Obstacle{Reason: desired.ReasonInvalidRelease, Message: message}}
		}
	}()
	if uninstall {
		return job.Uninstall(ctx)
	}
	return job.Sync(ctx)
}

func (v *visits) pauseAfter(current *visit, outcome release.Outcome) time.Duration {
	switch {
	case outcome.Continue:
		return 0
	case outcome.Retry:
		current.failures++
		return min(v.options.RetryInterval<<min(current.failures-1, 16), v.options.DriftInterval, maxRetryPause)
	}
	current.failures = 0
	// Spread, so that a fleet that was installed at once is not checked at once.
	return wait.Jitter(v.options.DriftInterval*4/5, 0.25)
}

func (v *visits) update(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
}

// peek returns a copy of what is known about a Plugin's visits.
func (v *visits) peek(key client.ObjectKey) visit {
	v.mu.Lock()
	defer v.mu.Unlock()
	if current := v.byKey[key]; current != nil {
		return *current
	}
	return visit{}
}

// pause lets a Helm operation that has begun finish, and makes the next pass look at the cluster anew.
func (v *visits) pause(key client.ObjectKey) {
	v.update(func() {
		if current := v.byKey[key]; current != nil {
			if current.inputs.rest = [sha256.Size]byte{}; !current.writing {
				current.abort()
			}
		}
	})
}

// stop ends a Plugin's visit at once. It is forgotten when it has ended, which asks for one more pass.
func (v *visits) stop(key client.ObjectKey) {
	v.update(func() {
		if current := v.byKey[key]; current != nil {
			if current.abort(); !current.running {
				delete(v.byKey, key)
			}
		}
	})
}
