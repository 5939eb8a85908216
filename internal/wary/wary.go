// Package wary keeps what goes wrong between graft and an API server from passing for that server's word.
// Every connection to one goes through it. So no caller waits for ever, and "not found" means what it says.
package wary

import (
	"net/http"
	"strings"

	"k8s.io/client-go/rest"
)

// Config returns a copy of config whose requests are guarded.
func Config(config *rest.Config) *rest.Config {
	var prefix string
	if server, _, err := rest.DefaultServerUrlFor(config); err == nil { // The client reports a bad address.
		prefix = strings.TrimSuffix(server.Path, "/")
	}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		if _, guarded := next.(*transport); guarded {
			return next
		}
		return &transport{next: next, prefix: prefix}
	})
	return config
}

type transport struct {
	next http.RoundTripper
	// prefix is the path under which a gateway serves the API.
	prefix string
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.send(request)
	if err == nil && response.StatusCode == http.StatusNotFound {
		response, err = t.verifyAbsence(request, response)
	}
	// Such a write may have been stored. If client-go sent it again unseen, its caller would take its own object for a stranger's.
	if err == nil && request.Method != http.MethodGet && (response.StatusCode == http.StatusInternalServerError || response.StatusCode == http.StatusGatewayTimeout) {
		response.Header.Del("Retry-After")
	}
	// client-go waits out only a 429 that names a time, which a gateway's may not.
	if err == nil && response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") == "" {
		response.Header.Set("Retry-After", "1")
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }
