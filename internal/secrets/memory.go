package secrets

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// memory maps the key of each Secret that has a source to its memo. Losing it costs requests, and no write.
type memory struct{ sync.Map }

func (m *memory) of(key client.ObjectKey) *memo {
	found, ok := m.Load(key)
	if !ok {
		found, _ = m.LoadOrStore(key, &memo{asked: time.Now()})
	}
	return found.(*memo)
}

// memo is what one pass over a Secret leaves for the next.
type memo struct {
	// Only passes use these, and those of one Secret never overlap.

	// live is the Secret as last read or written. A stranger's has no data.
	live *corev1.Secret
	// good is the content that the Secret last had from its item, and goodAt when the pass began that found so.
	good   *content
	goodAt time.Time
	// settled names the inputs of the last pass, if that left nothing to do.
	settled string
	// owed is the rotation that workloads have yet to roll for. Whoever may write the Secret may change its
	// copy, so that counts only at the first read, and after a write whose reply may have been lost.
	owed *rotation
	// unconfirmed is the stamp of the first such write, or zero.
	unconfirmed time.Time
	// behindSince is like failingSince, for answers that are older than what the Secret has.
	behindSince int64
	// failingSince is one more than the number of polls at which 1Password began to fail, or zero.
	failingSince int64
	// reported has the failure that each source was last told of.
	reported map[types.UID]string

	mu sync.Mutex // Guards the rest.
	// asked is when a source last named a new path, and forced when one last requested a sync.
	asked, forced time.Time
	// passed is when the last finished pass began, and retrying says that it failed and will be repeated.
	passed   time.Time
	retrying bool
}

func (m *memo) ask(force bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.asked = time.Now(); force {
		m.forced = m.asked
	}
}

func (m *memo) requests() (asked, forced time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.asked, m.forced
}

func (m *memo) finish(began time.Time, retrying bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.passed, m.retrying = began, retrying
}

func (m *memo) passedSince(moment time.Time) (passed, retrying bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.passed.After(moment), m.retrying
}
