// Package httpfault is an HTTP proxy on loopback that spoils some of a client's requests, by a seeded schedule.
// It ends TLS with the server's own authority, so clients keep their credentials and change only the address.
package httpfault

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/graft-fleet/graft/internal/sandbox"
)

// Proxy stands before one server.
type Proxy struct {
	*sandbox.HTTPServer

	target    *url.URL
	authority *sandbox.Authority
	schedule  *Schedule
}

// Start starts a proxy before a loopback URL. authority is the server's, or nil for plain HTTP.
func Start(targetURL string, authority *sandbox.Authority, schedule *Schedule) (_ *Proxy, err error) {
	p := &Proxy{authority: authority, schedule: schedule}
	if p.target, err = url.Parse(targetURL); err != nil {
		return nil, err
	}
	if address, err := netip.ParseAddrPort(p.target.Host); err != nil || !address.Addr().IsLoopback() {
		return nil, fmt.Errorf("%q is not a URL with a loopback address and a port", targetURL)
	}
	server := &http.Server{Handler: p, ConnContext: func(ctx context.Context, c net.Conn) context.Context {
		if secure, ok := c.(*tls.Conn); ok {
			c = secure.NetConn()
		}
		return context.WithValue(ctx, connKey{}, c)
	}}
	p.HTTPServer, err = sandbox.ServeThrough(server, authority, func(l net.Listener) net.Listener { return listener{l} })
	return p, err
}

// Config returns a copy of config that goes through the proxy.
func (p *Proxy) Config(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Host = p.URL
	return config
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f := p.schedule.deal(r)
	record := func(form string) {
		if !f.isRepeat {
			p.schedule.Record(f.kind, fmt.Sprintf("%s %s (%s, %d repeats)", r.Method, r.URL.Path, form, f.repeats))
		}
	}
	switch f.kind {
	case TooManyRequests, ServerError, NotFound:
		record(f.refuse(w, r))
		return
	case Kill:
		p.interrupt(w, r, f, record, p.schedule.plan.Kill)
		panic(http.ErrAbortHandler)
	case Silence:
		p.interrupt(w, r, f, record, func() { connOf(r).silent.Store(true) })
		_, _ = io.Copy(io.Discard, r.Body) // Until then, an HTTP/1 server does not see the client leave.
		<-r.Context().Done()
		return
	case LostReply:
		p.forward(w, r, func(reply *http.Response) error {
			if reply.StatusCode >= http.StatusMultipleChoices {
				return nil
			}
			f.loseReply(w, r, record)
			return errAnswered
		})
		return
	case ExpiredWatch:
		p.schedule.expireAWatch(f.form)
	case LostLease:
		p.schedule.plan.TakeLease()
	}
	p.forward(w, r, nil)
}

// interrupt strikes either before the server has the request, or after it has answered.
func (p *Proxy) interrupt(w http.ResponseWriter, r *http.Request, f fault, record func(string), strike func()) {
	form := "before the server had it"
	if f.form%2 == 0 {
		form = "after the server had answered"
		p.forward(w, r, func(*http.Response) error { return errAnswered })
	}
	record(form)
	strike()
}

// errAnswered keeps the server's reply from the client.
var errAnswered = errors.New("the proxy answers")

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, onReply func(*http.Response) error) {
	proxy := &httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(p.target) },
		ModifyResponse: onReply,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if !errors.Is(err, errAnswered) {
				http.Error(w, err.Error(), http.StatusBadGateway)
			}
		},
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError), // Every ended watch would be logged.
	}
	if p.authority != nil {
		var err error
		if proxy.Transport, err = p.authority.TransportAsCaller(r); err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
	}
	if onReply == nil && p.schedule != nil && r.URL.Query().Get("watch") == "true" {
		r.Header.Del("Accept-Encoding")
		proxy.ModifyResponse = p.schedule.follow
	}
	proxy.ServeHTTP(w, r)
}

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: accepted}, nil
}

// conn can go silent for good, as one does that a firewall has forgotten. It then answers no ping either.
type conn struct {
	net.Conn
	silent atomic.Bool
}

type connKey struct{}

func connOf(r *http.Request) *conn { return r.Context().Value(connKey{}).(*conn) }

func (c *conn) Read(b []byte) (int, error) {
	for {
		n, err := c.Conn.Read(b)
		if !c.silent.Load() {
			return n, err
		} else if err != nil {
			return 0, err
		}
	}
}

func (c *conn) Write(b []byte) (int, error) {
	if c.silent.Load() {
		return len(b), nil
	}
	return c.Conn.Write(b)
}
