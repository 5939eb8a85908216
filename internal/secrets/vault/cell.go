package vault

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// The waits before a failed request is sent again without a poll.
const firstRetry, longestRetry = time.Second, 5 * time.Minute

// RetryError is a failed request, and when it is worth asking again.
type RetryError struct {
	Err error
	At  time.Time
}

func (e *RetryError) Error() string { return e.Err.Error() }
func (e *RetryError) Unwrap() error { return e.Err }

// cell holds the answer to one request, for all who need it.
type cell[T any] struct {
	loading sync.Mutex
	last    atomic.Pointer[answer[T]]
}

type answer[T any] struct {
	// value is the last good one, also when err is set.
	value T
	err   error
	// asked is when the request began.
	asked   time.Time
	backoff time.Duration
}

// get returns an answer that was asked for at or after since, and loads one if need be.
func (c *cell[T]) get(since time.Time, load func() (T, error)) *answer[T] {
	last := c.last.Load()
	if last != nil && !last.asked.Before(since) {
		// One caller retries a failure that is due, and the others do not wait for it.
		if failure, failed := errors.AsType[*RetryError](last.err); !failed || time.Now().Before(failure.At) || !c.loading.TryLock() {
			return last
		}
	} else {
		c.loading.Lock()
	}
	defer c.loading.Unlock()
	if latest := c.last.Load(); latest != last && (latest.err != nil || !latest.asked.Before(since)) {
		return latest
	}
	next := &answer[T]{asked: time.Now()}
	if next.value, next.err = load(); next.err != nil {
		next.backoff = firstRetry
		if last := c.last.Load(); last != nil {
			next.value, next.backoff = last.value, min(max(2*last.backoff, firstRetry), longestRetry)
		}
		wait := next.backoff
		if limit, ok := errors.AsType[*RateLimitError](next.err); ok {
			wait = limit.RetryAfter
		}
		next.err = &RetryError{Err: next.err, At: time.Now().Add(wait)}
	}
	c.last.Store(next)
	return next
}

// peek returns the last good value, or the zero one.
func (c *cell[T]) peek() (value T) {
	if last := c.last.Load(); last != nil {
		return last.value
	}
	return value
}
