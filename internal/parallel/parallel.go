// Package parallel spreads a list of jobs over a bounded number of goroutines.
package parallel

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"
)

// Map returns the result of do for each item, in order. It runs at most limit calls at once, or one for
// each core if limit is 0. After a failure it starts no more, and returns the earliest item's error.
func Map[T, R any](items []T, limit int, do func(T) (R, error)) ([]R, error) {
	results, errs := make([]R, len(items)), make([]error, len(items))
	var next atomic.Int64
	work := func() {
		for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
			if results[i], errs[i] = do(items[i]); errs[i] != nil {
				next.Store(int64(len(items)))
			}
		}
	}
	var group sync.WaitGroup
	for range min(cmp.Or(limit, runtime.GOMAXPROCS(0)), len(items)) - 1 {
		group.Go(work)
	}
	work()
	group.Wait()
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	return results, nil
}

// Each is Map for jobs without a result.
func Each[T any](items []T, limit int, do func(T) error) error {
	_, err := Map(items, limit, func(item T) (struct{}, error) { return struct{}{}, do(item) })
	return err
}
