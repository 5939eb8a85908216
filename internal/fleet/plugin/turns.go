package plugin

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// turnsPerCluster keeps a silent cluster with many Plugins from taking all turns.
	turnsPerCluster = 8
	// longestTurn frees the turn of a chart that takes very long to render.
	longestTurn = 30 * time.Second
)

// turns bounds the releases that are worked on at once, and so the memory for their charts. Unlike the pool's
// turn, one does not lapse while the work is merely heavy: a Job gives it up when it has to wait for its cluster.
type turns struct {
	all chan struct{}
	// byCluster maps a Cluster's UID to its own channel.
	byCluster sync.Map
}

func (t *turns) on(cluster types.UID) func(context.Context) func() {
	return func(ctx context.Context) func() {
		own, _ := t.byCluster.LoadOrStore(cluster, make(chan struct{}, turnsPerCluster))
		var held []chan struct{}
		for _, slots := range []chan struct{}{own.(chan struct{}), t.all} {
			select {
			case slots <- struct{}{}:
				held = append(held, slots)
			case <-ctx.Done():
			}
		}
		end := sync.OnceFunc(func() {
			for _, slots := range held {
				<-slots
			}
		})
		timer := time.AfterFunc(longestTurn, end)
		return func() {
			timer.Stop()
			end()
		}
	}
}
