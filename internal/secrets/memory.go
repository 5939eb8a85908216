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
	rotated time.Time
	// failingSince is one more than the number of polls at which 1Password began to fail, or zero.
	failingSince int64
	// reported has the failure that each source was last told of.
	reported map[types.UID]string

	mu sync.Mutex // Guards the rest.
	// asked is when a source last named a new path, and forced when one last requested a sync.
	asked, forced time.Time
	// passed is when the last finished pass began.
	passed time.Time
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

func (m *memo) finish(began time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.passed = began
}

func (m *memo) passedSince(moment time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.passed.After(moment)
}
