// Package charts fetches Helm charts from the repositories that tenants name, shares them, and renders them within limits.
// It reads no file, and none of Helm's configuration or credentials.
package charts

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
)

const (
	// RangeInterval is how often a version range is resolved again.
	RangeInterval = 5 * time.Minute
	fetchTimeout  = 2 * time.Minute
	// failureMemory keeps a fleet's Plugins from asking a broken repository one after the other.
	failureMemory = time.Second
	maxHeldBytes  = 128 << 20
)

// Store fetches each chart once, and keeps the most recently used.
type Store struct {
	client *http.Client

	mu      sync.Mutex // Guards entries and their fields.
	entries map[greenhouse.HelmChartReference]*entry
}

type entry struct {
	done  chan struct{}
	chart *Chart
	err   error
	used  time.Time
	// expires is zero while the fetch runs, and for a chart that cannot change.
	expires time.Time
}

// NewStore returns an empty store. transport may be nil.
func NewStore(transport http.RoundTripper) *Store {
	if transport == nil {
		transport = newTransport()
	}
	return &Store{client: &http.Client{Transport: transport, CheckRedirect: checkRedirect}, entries: map[greenhouse.HelmChartReference]*entry{}}
}

// Get returns a chart. If ctx ends first, the fetch goes on for the next caller.
func (s *Store) Get(ctx context.Context, ref greenhouse.HelmChartReference) (*Chart, error) {
	s.mu.Lock()
	e := s.entries[ref]
	if e == nil || e.expired() {
		e = &entry{done: make(chan struct{})}
		s.entries[ref] = e
		go s.fill(context.WithoutCancel(ctx), ref, e)
	}
	e.used = time.Now()
	s.mu.Unlock()
	select {
	case <-e.done:
		return e.chart, e.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (e *entry) expired() bool { return !e.expires.IsZero() && time.Now().After(e.expires) }

func (s *Store) fill(ctx context.Context, ref greenhouse.HelmChartReference, e *entry) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	var chart *Chart
	archive, err := s.fetch(ctx, ref)
	if err == nil {
		chart, err = open(ctx, ref.Repository, archive)
	}
	if err != nil && ctx.Err() != nil {
		err = describe("fetching it", &LimitError{fmt.Sprintf("%.0f minutes", fetchTimeout.Minutes())})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer close(e.done)
	e.chart = chart
	if err != nil {
		e.err, e.expires = fmt.Errorf("%s: %w", desired.DescribeChart(ref), err), time.Now().Add(failureMemory)
	} else if desired.IsRange(ref.Version) {
		e.expires = time.Now().Add(RangeInterval)
	}
	s.evict()
}

func (s *Store) evict() {
	for {
		var oldest greenhouse.HelmChartReference
		held := 0
		for ref, e := range s.entries {
			if e.expired() {
				delete(s.entries, ref)
			} else if e.chart != nil {
				if held == 0 || e.used.Before(s.entries[oldest].used) {
					oldest = ref
				}
				held += len(e.chart.packed)
			}
		}
		if held <= maxHeldBytes {
			return
		}
		delete(s.entries, oldest)
	}
}

// Has reports whether a chart is at hand.
func (s *Store) Has(ref greenhouse.HelmChartReference) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[ref]
	return e != nil && e.chart != nil && !e.expired()
}
