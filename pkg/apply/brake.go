package apply

import (
	"hash/maphash"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/cache"
)

// An intent may be written again this often in a row, and then once per interval.
const (
	brakeBurst    = 10
	brakeInterval = 10 * time.Second
)

// brake slows a manager that has to write one intent again and again, which means that someone undoes it.
type brake struct {
	seed   maphash.Seed
	recent *cache.Expiring
}

type recentWrite struct {
	intent  uint64
	limiter *rate.Limiter
}

func newBrake() *brake { return &brake{seed: maphash.MakeSeed(), recent: cache.NewExpiring()} }

func (b *brake) allow(object Ref, intent []byte) bool {
	digest := maphash.Bytes(b.seed, intent)
	found, _ := b.recent.Get(object)
	write, _ := found.(recentWrite)
	if write.limiter == nil || write.intent != digest {
		write = recentWrite{intent: digest, limiter: rate.NewLimiter(rate.Every(brakeInterval), brakeBurst)}
	}
	b.recent.Set(object, write, brakeBurst*brakeInterval)
	return write.limiter.Allow()
}

// forget ends the count for an object, whose next write is then not a repeat.
func (b *brake) forget(object Ref) { b.recent.Delete(object) }

// refund takes back a write that failed, since a retry is no fight.
func (b *brake) refund(object Ref) {
	if found, ok := b.recent.Get(object); ok {
		found.(recentWrite).limiter.AllowN(time.Now(), -1)
	}
}
