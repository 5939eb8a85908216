package apply

import (
	"hash/maphash"
	"regexp"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/cache"
)

// A write may be repeated this often in a row, and then once per interval.
const (
	brakeBurst    = 10
	brakeInterval = 10 * time.Second
)

// brake slows a manager that has to make one write again and again, which means that someone undoes it.
type brake struct {
	seed   maphash.Seed
	recent *cache.Expiring
}

// lane is a way to write to an object. Each has its own count, since one pass may use several.
type lane struct {
	object Ref
	way    way
}

type way int

const (
	byApply way = iota
	byCreate
	byEdit
	byStatus
)

type recentWrite struct {
	content uint64
	limiter *rate.Limiter
}

func newBrake() *brake { return &brake{seed: maphash.MakeSeed(), recent: cache.NewExpiring()} }

func (b *brake) allow(l lane, content []byte) bool {
	digest := maphash.Bytes(b.seed, content)
	found, _ := b.recent.Get(l)
	write, _ := found.(recentWrite)
	if write.limiter == nil || write.content != digest {
		write = recentWrite{content: digest, limiter: rate.NewLimiter(rate.Every(brakeInterval), brakeBurst)}
		if l.way == byApply {
			b.recent.Delete(lane{l.object, byEdit}) // The same edit may rightly follow each new intent.
		}
	}
	b.recent.Set(l, write, brakeBurst*brakeInterval)
	return write.limiter.Allow()
}

// forget ends the counts for an object, whose next write is then not a repeat.
func (b *brake) forget(object Ref) {
	for way := range byStatus + 1 {
		b.recent.Delete(lane{object, way})
	}
}

// refund takes back a write that failed, since a retry is no fight.
func (b *brake) refund(l lane) {
	if found, ok := b.recent.Get(l); ok {
		found.(recentWrite).limiter.AllowN(time.Now(), -1)
	}
}

// ofTheMoment matches what differs between two patches that do the same.
var ofTheMoment = regexp.MustCompile(`"(resourceVersion|lastTransitionTime)":"[^"]*"`)
