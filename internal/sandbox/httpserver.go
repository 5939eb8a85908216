package sandbox

import (
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// HTTPServer serves a handler on a free loopback port.
type HTTPServer struct {
	URL string

	server *http.Server
}

// Serve starts an HTTPServer. With an authority it speaks TLS, and asks clients for a certificate,
// which is the handler's to verify.
func Serve(handler http.Handler, authority *Authority) (*HTTPServer, error) {
	return ServeThrough(&http.Server{Handler: handler}, authority, func(l net.Listener) net.Listener { return l })
}

// ServeThrough is Serve for a caller that needs to get at the connections.
func ServeThrough(server *http.Server, authority *Authority, wrap func(net.Listener) net.Listener) (*HTTPServer, error) {
	server.ReadHeaderTimeout = time.Minute
	server.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // Clients that hang up are normal.
	scheme, serve := "http://", server.Serve
	if authority != nil {
		cert, key, err := authority.ServerCertificate()
		if err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, err
		}
		server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequestClientCert}
		scheme, serve = "https://", func(l net.Listener) error { return server.ServeTLS(l, "", "") }
	}
	listener, err := net.Listen("tcp", loopbackAddress(0))
	if err != nil {
		return nil, err
	}
	go func() { _ = serve(wrap(listener)) }() // It returns when Stop closes the listener.
	return &HTTPServer{URL: scheme + listener.Addr().String(), server: server}, nil
}

// Stop closes the port and all connections.
func (s *HTTPServer) Stop() error { return s.server.Close() }
