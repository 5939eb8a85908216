package vault

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

const (
	callTimeout = 8 * time.Second
	// The pauses after a rate limit that names no time.
	firstPause, longestPause = 2 * time.Second, 15 * time.Minute
	// longestRetryAfter is the window of 1Password's longest limit.
	longestRetryAfter = 24 * time.Hour
)

var requests = prometheus.NewCounterVec(prometheus.CounterOpts{
	Name: "graft_onepassword_requests_total", Help: "Requests to 1Password, by call and result.",
}, []string{"call", "result"})

func init() { metrics.Registry.MustRegister(requests) }

// gate bounds the number and duration of calls, and holds all of them back after a rate limit.
type gate struct {
	slots chan struct{}

	mu          sync.Mutex // Guards the two below.
	pausedUntil time.Time
	pause       time.Duration
}

func through[T any](ctx context.Context, g *gate, name string, call func(context.Context) (T, error)) (value T, err error) {
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
	case <-ctx.Done():
		return value, ctx.Err()
	}
	if left := g.pauseLeft(); left > 0 {
		return value, &RateLimitError{RetryAfter: left}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	value, err = call(ctx)
	result := "ok"
	limit, limited := errors.AsType[*RateLimitError](err)
	switch {
	case limited:
		result, err = "rate_limited", &RateLimitError{RetryAfter: g.hold(limit.RetryAfter)}
	case err == nil:
		g.relax()
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		result, err = "timeout", fmt.Errorf("no answer within %s", callTimeout)
	default:
		result = "error"
	}
	requests.WithLabelValues(name, result).Inc()
	return value, err
}

func (g *gate) pauseLeft() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Until(g.pausedUntil)
}

// hold begins or extends a pause, and returns what is left of it.
func (g *gate) hold(asked time.Duration) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	left := time.Until(g.pausedUntil)
	// Calls that were under way together count as one refusal.
	if asked <= 0 && left <= 0 {
		g.pause = min(max(2*g.pause, firstPause), longestPause)
		asked = g.pause
	}
	left = max(left, min(asked, longestRetryAfter))
	g.pausedUntil = time.Now().Add(left)
	return left
}

func (g *gate) relax() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Now().After(g.pausedUntil) {
		g.pause /= 2
	}
}
