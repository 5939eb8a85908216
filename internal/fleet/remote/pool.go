package remote

import (
	"context"
	"crypto/sha256"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// DefaultTurns is how many tasks talk to other clusters at once, not counting those that have become slow.
	DefaultTurns = 32
	// turnLength is how long a task can keep others waiting.
	turnLength = time.Second
)

// Pool keeps one connection for each owner, such as a Cluster, and replaces it when the credential changes.
type Pool struct {
	Policy Policy
	// UserAgent, if set, replaces client-go's.
	UserAgent string

	turns chan struct{}
	mu    sync.Mutex // Guards conns.
	conns map[types.UID]pooled
}

type pooled struct {
	credential [sha256.Size]byte
	conn       *Conn
}

// NewPool returns an empty pool that has that many turns.
func NewPool(policy Policy, turns int) *Pool {
	return &Pool{Policy: policy, turns: make(chan struct{}, turns), conns: map[types.UID]pooled{}}
}

// Get returns the owner's connection for a kubeconfig, and makes no request. The pool closes it.
func (p *Pool) Get(owner types.UID, kubeconfig []byte) (*Conn, error) {
	credential := sha256.Sum256(kubeconfig)
	p.mu.Lock()
	held := p.conns[owner]
	p.mu.Unlock()
	if held.credential == credential {
		return held.conn, nil
	}
	conn, err := p.Open(kubeconfig)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if held = p.conns[owner]; held.credential == credential {
		conn.Close()
		return held.conn, nil
	}
	if held.conn != nil {
		held.conn.retire()
	}
	p.conns[owner] = pooled{credential, conn}
	return conn, nil
}

// Open returns a connection outside the pool. The caller must Close it.
func (p *Pool) Open(kubeconfig []byte) (*Conn, error) { return p.open(kubeconfig) }

// OpenBriefly is Open for a few requests in turn. A closed HTTP/2 connection holds its buffers until
// its next ping is due, which would add a third to the heap while a fleet joins.
func (p *Pool) OpenBriefly(kubeconfig []byte) (*Conn, error) { return p.open(kubeconfig, "http/1.1") }

func (p *Pool) open(kubeconfig []byte, protocols ...string) (*Conn, error) {
	config, err := p.Policy.Config(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.UserAgent, config.NextProtos = p.UserAgent, protocols
	return Connect(config)
}

// Forget closes the owner's connection.
func (p *Pool) Forget(owner types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held, ok := p.conns[owner]; ok {
		held.conn.retire()
		delete(p.conns, owner)
	}
}

// Start closes all connections when ctx ends. It makes the pool a part of a manager.
func (p *Pool) Start(ctx context.Context) error {
	<-ctx.Done()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, held := range p.conns {
		held.conn.Close()
	}
	clear(p.conns)
	return nil
}

// Turn waits until the caller may talk to another cluster, and returns the function that ends its turn.
// A turn also ends by itself after a second. So a controller can have many workers without flooding a
// server, and a silent cluster keeps no other waiting.
func (p *Pool) Turn(ctx context.Context) (done func()) {
	select {
	case p.turns <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	release := sync.OnceFunc(func() { <-p.turns })
	timer := time.AfterFunc(turnLength, release)
	return func() {
		timer.Stop()
		release()
	}
}
