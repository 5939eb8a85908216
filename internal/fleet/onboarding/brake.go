package onboarding

import (
	"fmt"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/cache"
)

// allowance lets each key have a burst of something, and then one per interval.
type allowance struct {
	burst    int
	interval time.Duration
	limiters *cache.Expiring
}

func newAllowance(burst int, interval time.Duration) allowance {
	return allowance{burst: burst, interval: interval, limiters: cache.NewExpiring()}
}

func (a allowance) of(key any) *rate.Limiter {
	found, _ := a.limiters.Get(key)
	limiter, _ := found.(*rate.Limiter)
	if limiter == nil {
		limiter = rate.NewLimiter(rate.Every(a.interval), a.burst)
	}
	a.limiters.Set(key, limiter, time.Duration(a.burst)*a.interval)
	return limiter
}

// braked runs a creation or a patch, unless the same one keeps being undone. An apply has a brake of its own.
func (a allowance) braked(object, content string, write func() error) error {
	limiter := a.of([...]string{object, content})
	if limiter.Tokens() < 1 {
		return fmt.Errorf("another writer keeps changing %s back, so writes are slowed; stop one of the two", object)
	}
	err := write()
	if err == nil {
		limiter.Allow()
	}
	return err
}
