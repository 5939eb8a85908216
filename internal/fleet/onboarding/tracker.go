package onboarding

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/graft-fleet/graft/internal/fleet/onboarding/gardener"
)

// restoreDelay lets a Cluster notice a binding that has just been written, before that binding is suspected.
const restoreDelay = 2 * time.Second

// target is one Cluster name of one CareInstruction.
type target struct {
	Instruction client.ObjectKey
	Cluster     string
}

// tracker is the working state of one CareInstruction. All of it can be rebuilt from the hub and the garden.
type tracker struct {
	key      client.ObjectKey
	uid      types.UID
	queues   *queues
	listener *gardener.Listener
	tasks    workqueue.TypedRateLimitingInterface[string]
	running  sync.WaitGroup
	cancel   context.CancelFunc

	// Only the CareInstruction's own pass uses these.
	compiled   *instruction
	version    string
	swept      sweptFor
	rechecking bool
	nextStatus time.Time
	series     series

	mu      sync.Mutex // Guards the fields below, and the entries.
	in      *instruction
	refs    references
	entries map[string]*entry
	// unswept are the names that the last sweep has not reached. The status waits for them.
	unswept map[string]int
	sweeps  int
	// renamed has the Secrets whose name does not follow from their Shoot's.
	renamed map[types.NamespacedName]string
}

// entry is what is known of one name.
type entry struct {
	outcome outcome
	// settled is the version of the Secret that the outcome is for, until something else changes.
	settled string
	changes int

	// asked are the tasks that were last queued. Equal ones are left to their backoff.
	asked    tasks
	untried  bool
	faults   []remark
	progress *progress
	recheck  bool
}

// pass is what one pass over a name started from.
type pass struct {
	in             *instruction
	seen           observation
	settled        string
	changes, sweep int
}

// references name the hub objects that a CareInstruction reads. The garden's Cluster has its Secret's name.
type references struct{ secret, configMap string }

func newTracker(key client.ObjectKey, uid types.UID, q *queues) *tracker {
	t := &tracker{
		key: key, uid: uid, queues: q, entries: map[string]*entry{}, unswept: map[string]int{}, renamed: map[types.NamespacedName]string{},
		tasks: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](250*time.Millisecond, time.Minute)),
	}
	t.listener = &gardener.Listener{Shoot: t.shootChanged, Health: func() { q.instructions.Add(reconcile.Request{NamespacedName: key}) }}
	return t
}

func (t *tracker) currentReferences() references {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.refs
}

func (t *tracker) setReferences(refs references) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refs = refs
}

func (t *tracker) entry(name string) *entry {
	if t.entries[name] == nil {
		t.entries[name] = &entry{}
	}
	return t.entries[name]
}

func (t *tracker) setInstruction(in *instruction) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.in = in
}

func (t *tracker) shootChanged(shoot types.NamespacedName) {
	t.mu.Lock()
	in, renamed := t.in, t.renamed[shoot]
	t.mu.Unlock()
	if in != nil {
		if name := in.names.render(shoot); t.knows(name) || in.matchesLabels(shoot) {
			t.touch(name)
		}
	}
	if renamed != "" {
		t.touch(renamed)
	}
}

// touch asks for a pass over a name, because something other than its Secret has changed.
func (t *tracker) touch(name string) {
	t.mu.Lock()
	t.entry(name).unsettle()
	t.mu.Unlock()
	t.queues.secrets.Add(target{t.key, name})
}

func (e *entry) unsettle() {
	e.settled = ""
	e.changes++
}

func (t *tracker) knows(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.entries[name] != nil
}

// sweep asks for a pass over the given names and all known ones. Single changes overtake it.
func (t *tracker) sweep(names []string, recheck bool) {
	t.mu.Lock()
	for _, name := range names {
		t.entry(name)
	}
	t.sweeps++
	targets := make([]target, 0, len(t.entries))
	for _, name := range slices.Sorted(maps.Keys(t.entries)) {
		e := t.entries[name]
		e.unsettle()
		e.asked, e.recheck = tasks{}, e.recheck || recheck
		t.unswept[name] = t.sweeps
		targets = append(targets, target{t.key, name})
	}
	t.mu.Unlock()
	t.queues.secrets.AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, targets...)
}

// begin makes the name known, so that a change during the pass brings another.
func (t *tracker) begin(name string) pass {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entry(name)
	seen := observation{name: name, progress: e.progress, recheck: e.recheck, now: time.Now()}
	return pass{in: t.in, seen: seen, settled: e.settled, changes: e.changes, sweep: t.sweeps}
}

// finish stores the outcome of a pass. settled is the Secret's version if a further pass would find nothing to do.
func (t *tracker) finish(p pass, result outcome, next tasks, written bool, settled string) {
	name := p.seen.name
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entry(name)
	changed := !reflect.DeepEqual(e.outcome, result)
	e.outcome = result
	if sweep, waiting := t.unswept[name]; waiting && sweep <= p.sweep {
		delete(t.unswept, name)
		changed = changed || len(t.unswept) == 0
	}
	if written {
		if e.progress == p.seen.progress {
			e.progress = nil
		}
		e.recheck = e.recheck && !p.seen.recheck
		changed = t.ask(name, e, next) || changed
	}
	if len(result.verdicts) > 0 && p.in.names.render(result.verdicts[0].shoot) != name {
		t.renamed[result.verdicts[0].shoot] = name
	}
	if e.changes == p.changes {
		e.settled = settled
		if len(result.verdicts) == 0 && !result.undecided && !result.ownsCluster {
			delete(t.entries, name)
			maps.DeleteFunc(t.renamed, func(_ types.NamespacedName, secret string) bool { return secret == name })
		}
	}
	if changed {
		t.statusChanged()
	}
}

// ask queues a name's tasks if they are new, and reports whether that changes the status.
func (t *tracker) ask(name string, e *entry, next tasks) bool {
	switch {
	case !next.any():
		changed := e.untried || len(e.faults) > 0
		e.asked, e.untried, e.faults = tasks{}, false, nil
		return changed
	case next == e.asked:
	case next.restore && next.trust == "":
		e.asked = next
		t.tasks.AddAfter(name, restoreDelay)
	default:
		e.asked, e.untried = next, true
		t.tasks.Add(name)
	}
	return false
}

func (t *tracker) tasksRan(name string, done *progress, faults []remark) {
	t.mu.Lock()
	e := t.entry(name)
	e.untried, e.faults, e.progress = false, faults, cmp.Or(done, e.progress)
	t.statusChanged()
	t.mu.Unlock()
	t.touch(name)
}

// statusChanged asks for the CareInstruction's pass, late enough for more changes to gather.
func (t *tracker) statusChanged() {
	t.queues.instructions.AddAfter(reconcile.Request{NamespacedName: t.key}, statusDelay)
}

// outcomes returns the outcome of each name, with the faults of its tasks.
// complete is false during a sweep, and tried while a task has not had its first attempt.
func (t *tracker) outcomes() (outcomes map[string]outcome, complete, tried bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.unswept) > 0 {
		return nil, false, false
	}
	outcomes, tried = make(map[string]outcome, len(t.entries)), true
	for name, e := range t.entries {
		result := e.outcome
		result.faults = e.faults
		outcomes[name], tried = result, tried && !e.untried
	}
	return outcomes, true, tried
}
