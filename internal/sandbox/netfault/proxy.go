// Package netfault is a TCP proxy on loopback that makes a server look dead, silent or far away.
// TLS passes through, so clients keep their credentials and change only the address.
package netfault

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// Proxy passes traffic until it is told otherwise. Each change also affects open connections.
type Proxy struct {
	// URL is the target's URL with the proxy's port.
	URL string

	target   string
	listener net.Listener

	mu      sync.Mutex    // Guards the fields below.
	silence chan struct{} // Closed unless the proxy is silent.
	delay   time.Duration
	open    context.Context // Ends when connections are refused.
	refuse  context.CancelFunc
}

// Start starts a proxy in front of a loopback URL, such as a rest.Config's Host.
func Start(targetURL string) (*Proxy, error) {
	address, err := url.Parse(targetURL)
	if err != nil {
		return nil, err
	}
	if target, err := netip.ParseAddrPort(address.Host); err != nil || !target.Addr().IsLoopback() {
		return nil, fmt.Errorf("%q is not a URL with a loopback address and a port", targetURL)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{target: address.Host, listener: listener, silence: make(chan struct{})}
	address.Host = listener.Addr().String()
	p.URL = address.String()
	p.Pass()
	go p.accept()
	return p, nil
}

// Config returns a copy of config that goes through the proxy.
func (p *Proxy) Config(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Host = p.URL
	return config
}

// Pass ends every fault. What a silent proxy held back is delivered.
func (p *Proxy) Pass() { p.set(false, 0) }

// Delay adds this much to each round trip, half in each direction.
func (p *Proxy) Delay(roundTrip time.Duration) { p.set(false, roundTrip/2) }

// Silence accepts connections and keeps them open, but delivers nothing.
func (p *Proxy) Silence() { p.set(true, 0) }

// Refuse resets open connections, and new ones at once. The port stays reserved.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refuse()
}

// Stop closes the port and all connections.
func (p *Proxy) Stop() error {
	p.Refuse()
	return p.listener.Close()
}

func (p *Proxy) set(silent bool, delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil || p.open.Err() != nil {
		p.open, p.refuse = context.WithCancel(context.Background())
	}
	p.delay = delay
	select {
	case <-p.silence:
		if silent {
			p.silence = make(chan struct{})
		}
	default:
		if !silent {
			close(p.silence)
		}
	}
}

func (p *Proxy) state() (open context.Context, silence <-chan struct{}, delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.open, p.silence, p.delay
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		go p.relay(client.(*net.TCPConn))
	}
}

func (p *Proxy) relay(client *net.TCPConn) {
	open, _, _ := p.state()
	ctx, cancel := context.WithCancel(open)
	defer cancel()
	defer func() {
		if open.Err() != nil {
			_ = client.SetLinger(0) // Close then sends a reset.
		}
		_ = client.Close()
	}()
	server, err := (&net.Dialer{}).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	go func() {
		defer cancel()
		p.deliver(ctx, server, client)
	}()
	go func() {
		defer cancel()
		p.deliver(ctx, client, server)
	}()
	<-ctx.Done()
}

type packet struct {
	data []byte
	due  time.Time
}

// deliver copies one direction. It reads ahead, so that a delay adds latency without cutting throughput.
func (p *Proxy) deliver(ctx context.Context, to, from net.Conn) {
	packets := make(chan packet, 256)
	go func() {
		defer close(packets)
		buffer := make([]byte, 32<<10)
		for {
			n, err := from.Read(buffer)
			_, _, delay := p.state()
			select {
			case packets <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	for next := range packets {
		time.Sleep(time.Until(next.due))
		_, silence, _ := p.state()
		select {
		case <-silence:
		case <-ctx.Done():
			return
		}
		if _, err := to.Write(next.data); err != nil {
			return
		}
	}
}
