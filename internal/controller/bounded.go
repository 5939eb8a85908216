package controller

import (
	"context"
	"io"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
)

// requestTimeout frees the slot of a request whose connection has gone silent. It is the API server's own limit.
const requestTimeout = time.Minute

// Bounded returns a copy of config that has at most limit requests under way, watches apart.
// A bound on concurrency adapts to the server's speed, which client-go's fixed rate does not.
func Bounded(config *rest.Config, limit int) *rest.Config {
	config = rest.CopyConfig(config)
	config.QPS = -1
	slots := make(chan struct{}, limit)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &boundedTransport{next: next, slots: slots} })
	return config
}

type boundedTransport struct {
	next  http.RoundTripper
	slots chan struct{}
}

func (t *boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Query().Get("watch") == "true" {
		return t.next.RoundTrip(request)
	}
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
	ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = cancelOnClose{response.Body, cancel}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (t *boundedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (c cancelOnClose) Close() error {
	defer c.cancel()
	return c.ReadCloser.Close()
}
