package release

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"sync"
	"time"

	"github.com/graft-fleet/graft/internal/wary"
)

const (
	requestTimeout   = 30 * time.Second
	slowRequest      = time.Second
	maxResponseBytes = 64 << 20
	requestTries     = 3
)

// transport carries the requests of one session. Helm passes no context, so this ties them to the session's.
// It answers a repeated read from memory until that object or its collection is written, since
// Helm reads most things several times.
type transport struct {
	ctx  context.Context
	next http.RoundTripper
	// onSlow is called when a request takes long.
	onSlow func()
	// installing says that objects are read only to be created, so that a 404 needs no second look.
	installing bool

	mu      sync.Mutex // Guards answers.
	answers map[question]*answer
}

type question struct{ path, query, accept string }

type answer struct {
	code   int
	header http.Header
	body   []byte
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	q := question{request.URL.Path, request.URL.RawQuery, request.Header.Get("Accept")}
	isRead := request.Method == http.MethodGet
	t.mu.Lock()
	a := t.answers[q]
	if !isRead {
		a = nil
		maps.DeleteFunc(t.answers, func(held question, _ *answer) bool {
			return held.path == q.path || path.Dir(held.path) == q.path || held.path == path.Dir(q.path)
		})
	}
	t.mu.Unlock()
	if a == nil {
		var err error
		if a, err = t.send(request); err != nil {
			return nil, err
		}
		if isRead && (a.code == http.StatusOK || a.code == http.StatusNotFound) {
			t.mu.Lock()
			t.answers[q] = a
			t.mu.Unlock()
		}
	}
	return &http.Response{StatusCode: a.code, Header: a.header, Body: io.NopCloser(bytes.NewReader(a.body)), Request: request}, nil
}

// forget makes the next reads ask the server.
func (t *transport) forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.answers)
}

// send repeats a request that met a passing fault, which would otherwise cost a revision and a rollback.
func (t *transport) send(request *http.Request) (*answer, error) {
	ctx, cancel := context.WithTimeout(t.ctx, requestTimeout)
	defer cancel()
	if t.installing {
		ctx = wary.ExpectAbsence(ctx)
	}
	defer time.AfterFunc(slowRequest, t.onSlow).Stop()
	for try := 1; ; try++ {
		a, err := t.sendOnce(request.WithContext(ctx), try > 1)
		passing := err != nil || a.code >= http.StatusInternalServerError
		if !passing || try == requestTries || request.Method == http.MethodPost || sleep(ctx, time.Duration(try*try)*100*time.Millisecond) != nil {
			return a, err
		}
	}
}

func (t *transport) sendOnce(request *http.Request, again bool) (_ *answer, err error) {
	if again && request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes+1))
	if len(body) > maxResponseBytes {
		return nil, fmt.Errorf("the answer is larger than %d MiB", maxResponseBytes>>20)
	}
	return &answer{response.StatusCode, response.Header, body}, err
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
