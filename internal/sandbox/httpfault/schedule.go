package httpfault

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Kind is a kind of fault.
type Kind string

// The kinds.
const (
	Kill            Kind = "SIGKILL"
	TooManyRequests Kind = "429"
	ServerError     Kind = "500"
	NotFound        Kind = "404"
	ExpiredWatch    Kind = "expired watch"
	LostReply       Kind = "lost reply"
	Silence         Kind = "silent connection"
	LostLease       Kind = "lost Lease"
)

// Plan says which faults a Schedule deals, and how far apart.
type Plan struct {
	Seed uint64
	// Deck is shuffled and dealt again and again. A kind that is in it twice comes twice as often.
	Deck []Kind
	// MaxGap is the most requests that pass between two faults.
	MaxGap int
	// Kill ends the client while one of its requests is under way.
	Kill func()
	// TakeLease gives the client's Lease to another. The caller records the fault once the client has noticed.
	TakeLease func()
}

// Schedule deals faults to the requests of any number of proxies. The seed fixes their order, forms and
// distances in requests. Which request that is depends on the client's threads. A nil Schedule deals none.
type Schedule struct {
	plan Plan

	mu     sync.Mutex // Guards the rest.
	random *rand.Rand
	deck   []Kind
	next   fault
	budget int
	// lasting has, by method and address, what the next such requests get.
	lasting map[string][]fault
	watches []*stream
	fired   map[Kind]int
	log     []string
}

type fault struct {
	kind Kind
	// form chooses among the ways in which a kind shows.
	form int
	// gap is how many requests are yet to pass, and repeats how many retries fail alike.
	gap, repeats int
	onWrite      bool
	isRepeat     bool
}

// NewSchedule returns a schedule that deals nothing until Allow is called.
func NewSchedule(plan Plan) *Schedule {
	s := &Schedule{plan: plan, random: rand.New(rand.NewPCG(plan.Seed, 0)), lasting: map[string][]fault{}, fired: map[Kind]int{}}
	s.draw()
	return s
}

func (s *Schedule) draw() {
	if len(s.deck) == 0 {
		s.deck = slices.Clone(s.plan.Deck)
		s.random.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
	}
	f := fault{kind: s.deck[0], form: s.random.IntN(1 << 20), gap: s.random.IntN(s.plan.MaxGap + 1)}
	// Most requests are reads, and most harm is done around writes.
	f.onWrite = f.kind == LostReply || s.random.IntN(3) == 0
	// Some faults outlast the retries that a client makes by itself.
	if s.random.IntN(3) == 0 && (f.kind == ServerError || (f.kind == NotFound && !f.namesObject())) {
		f.repeats = 1 + s.random.IntN(4)
	}
	s.next, s.deck = f, s.deck[1:]
}

// Allow sets how many more faults are dealt.
func (s *Schedule) Allow(faults int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.budget = faults; faults == 0 {
		clear(s.lasting)
	}
}

// deal returns a request's fault, whose kind is empty for most.
func (s *Schedule) deal(r *http.Request) fault {
	// These come by the clock or on the side, and would draw the faults away from the work.
	if s == nil || strings.Contains(r.URL.Path, "/leases") || strings.Contains(r.URL.Path, "/events") {
		return fault{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := r.Method + r.Host + r.URL.Path
	if queued := s.lasting[key]; len(queued) > 0 {
		s.lasting[key] = queued[1:]
		return queued[0]
	}
	if s.budget == 0 {
		return fault{}
	}
	f := s.next
	if s.next.gap--; f.gap > 0 || (f.onWrite && r.Method == http.MethodGet) {
		return fault{}
	}
	s.budget--
	s.draw()
	s.lasting[key] = slices.Repeat([]fault{{kind: f.kind, form: f.form, isRepeat: true}}, f.repeats)
	if f.kind == NotFound && f.namesObject() {
		// Told twice in the API server's own words, it could not be known from the truth.
		s.lasting[key] = []fault{{}}
	}
	return f
}

// Record counts a fault that has taken effect.
func (s *Schedule) Record(kind Kind, where string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fired[kind]++
	s.log = append(s.log, fmt.Sprintf("%s %s: %s", time.Now().Format("15:04:05.000"), kind, where))
}

// Fired counts the faults that have taken effect. One that spoils several retries counts once.
func (s *Schedule) Fired() map[Kind]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.fired)
}

// Log has a line for each fault that has taken effect.
func (s *Schedule) Log() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.log)
}
