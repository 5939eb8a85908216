package secrets

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// patience is how long a rollout waits for another Secret of the workload whose sync fails.
const patience = 5 * time.Second

type workloadQueue = workqueue.TypedRateLimitingInterface[workloadKey]

// ledger is where passes over Secrets, which enter what workloads owe, meet the workers that roll them.
// No request is sent under its lock, and the rotations on the Secrets are enough to rebuild it.
type ledger struct {
	memory *memory
	// enqueue asks for a pass over a Secret. It is set before the first one.
	enqueue func(client.ObjectKey)

	mu    sync.Mutex
	queue workloadQueue
	// rollouts has the one that is under way for a Secret.
	rollouts map[client.ObjectKey]*rollout
	debtors  map[workloadKey]*debtor
	// waiters are the workloads to tell when a Secret's pass ends.
	waiters map[client.ObjectKey]map[workloadKey]bool
	// writing has the Secrets whose running pass has taken a stamp, and stamps each namespace's latest.
	writing map[client.ObjectKey]bool
	stamps  map[string]time.Time
}

// rollout is the progress of one rotation.
type rollout struct {
	*rotation
	secret   client.ObjectKey
	began    time.Time
	policy   *restartPolicy
	left     map[workloadKey]types.UID
	failures map[workloadKey]error
}

// debtor is a workload that has yet to roll. Its maps are by the names of Secrets.
type debtor struct {
	owes   map[string]*rollout
	awaits map[string]bool
}

// debt is what a worker may know of a rollout outside the lock.
type debt struct {
	*rotation
	secret string
	policy *restartPolicy
	uid    types.UID
}

func newLedger(m *memory) *ledger {
	return &ledger{
		memory: m, rollouts: map[client.ObjectKey]*rollout{}, debtors: map[workloadKey]*debtor{},
		waiters: map[client.ObjectKey]map[workloadKey]bool{}, writing: map[client.ObjectKey]bool{}, stamps: map[string]time.Time{},
	}
}

// feed hands over the workers' queue, which may start after the first pass.
func (l *ledger) feed(_ context.Context, q workloadQueue) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = q
	for key := range l.debtors {
		q.Add(key)
	}
	return nil
}

// stamp returns one that no roll so far reaches, even if the cache has not seen it. The Secret's users
// then wait for the end of the pass, since a roll to a later stamp would pass for one with the new data.
func (l *ledger) stamp(secret client.ObjectKey, restarts []time.Time) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	stamp := stampPast(time.Now(), append(restarts, l.stamps[secret.Namespace]))
	l.stamps[secret.Namespace], l.writing[secret] = stamp, true
	return stamp
}

// open enters the rollout of data that a Secret now has, in place of its earlier one.
func (l *ledger) open(secret client.ObjectKey, r *rotation, policy *restartPolicy, workloads map[workloadKey]client.Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(secret)
	// Another operator may have taken the stamp.
	if r.Stamp.After(l.stamps[secret.Namespace]) && time.Until(r.Stamp) < horizon {
		l.stamps[secret.Namespace] = r.Stamp
	}
	o := &rollout{rotation: r, secret: secret, began: time.Now(), policy: policy, left: map[workloadKey]types.UID{}, failures: map[workloadKey]error{}}
	l.rollouts[secret] = o
	for key, workload := range workloads {
		if l.debtors[key] == nil {
			l.debtors[key] = &debtor{owes: map[string]*rollout{}}
		}
		d := l.debtors[key]
		o.left[key], d.owes[secret.Name] = workload.GetUID(), o
		if len(d.awaits) == 0 && l.queue != nil {
			l.queue.Add(key)
		}
	}
}

// close forgets a Secret's rollout.
func (l *ledger) close(secret client.ObjectKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(secret)
}

func (l *ledger) remove(secret client.ObjectKey) {
	if o := l.rollouts[secret]; o != nil {
		for key := range o.left {
			l.release(o, key)
		}
		delete(l.rollouts, secret)
	}
}

func (l *ledger) release(o *rollout, key workloadKey) {
	delete(o.left, key)
	delete(o.failures, key)
	if delete(l.debtors[key].owes, o.secret.Name); len(l.debtors[key].owes) == 0 {
		delete(l.debtors, key)
	}
}

// has reports whether a rotation has been entered.
func (l *ledger) has(secret client.ObjectKey, r *rotation) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.rollouts[secret] != nil && l.rollouts[secret].rotation == r
}

// review returns how many workloads have yet to roll for a Secret, and the failure of the first that was
// refused. It renews the policy if that has changed, or if the rollout may go on for long.
func (l *ledger) review(secret client.ObjectKey, onSecret string) (left int, failure error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.rollouts[secret]
	if len(o.failures) > 0 {
		failure = o.failures[slices.MinFunc(slices.Collect(maps.Keys(o.failures)), func(a, b workloadKey) int {
			return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
		})]
	}
	if failure != nil || o.policy.onSecret != onSecret {
		o.policy = &restartPolicy{onSecret: onSecret}
	}
	return len(o.left), failure
}

// passed wakes the workloads that waited only for the pass over a Secret that has just ended.
func (l *ledger) passed(secret client.ObjectKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range l.waiters[secret] {
		if d := l.debtors[key]; d != nil && d.awaits[secret.Name] {
			if delete(d.awaits, secret.Name); len(d.awaits) == 0 {
				l.queue.Add(key)
			}
		}
	}
	delete(l.waiters, secret)
	delete(l.writing, secret)
}

// debts returns what a workload that uses those Secrets is to roll for, or nothing if it must wait.
// So that Secrets that change together cost one rollout, each must have had a pass since the first changed.
// One that failed has a moment to try again, and retry says what is left of it.
func (l *ledger) debts(key workloadKey, uses []string) (debts []debt, retry time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := l.debtors[key]
	if d == nil {
		return nil, 0
	}
	first := time.Now()
	for _, name := range slices.Sorted(maps.Keys(d.owes)) {
		o := d.owes[name]
		debts = append(debts, debt{o.rotation, name, o.policy, o.left[key]})
		if o.began.Before(first) {
			first = o.began
		}
	}
	d.awaits = map[string]bool{}
	for _, name := range uses {
		secret := client.ObjectKey{Namespace: key.Namespace, Name: name}
		waits := l.writing[secret]
		if m, synced := l.memory.Load(secret); synced && !waits && d.owes[name] == nil {
			if passed, retrying := m.(*memo).passedSince(first); !passed {
				l.enqueue(secret)
				waits = true
			} else if left := patience - time.Since(first); retrying && left > 0 {
				waits, retry = true, left
			}
		}
		if waits {
			if l.waiters[secret] == nil {
				l.waiters[secret] = map[workloadKey]bool{}
			}
			l.waiters[secret][key], d.awaits[name] = true, true
		}
	}
	if len(d.awaits) > 0 {
		return nil, retry
	}
	return debts, 0
}

// settle enters how a roll went. A Secret has a pass when its rollout ends or begins to fail.
func (l *ledger) settle(key workloadKey, debts []debt, failure error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, paid := range debts {
		o := l.rollouts[client.ObjectKey{Namespace: key.Namespace, Name: paid.secret}]
		if o == nil || o.rotation != paid.rotation || o.left[key] != paid.uid {
			continue
		}
		if failure == nil {
			l.release(o, key)
		}
		if len(o.left) == 0 || (failure != nil && len(o.failures) == 0) {
			l.enqueue(o.secret)
		}
		if failure != nil {
			o.failures[key] = failure
		}
	}
}
