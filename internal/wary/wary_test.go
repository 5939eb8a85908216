package wary

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestNotFoundNeedsProof(t *testing.T) {
	const (
		present = "/api/v1/namespaces/default"
		missing = present + "/secrets/absent"
		page    = "404 page not found"
		generic = `{"apiVersion":"v1","kind":"Status","status":"Failure","code":404,"reason":"NotFound","details":{}}`
		named   = `{"apiVersion":"v1","kind":"Status","status":"Failure","code":404,"reason":"NotFound","details":{"name":"default"}}`
		always  = 100
	)
	cp := sandboxtest.Shared(t)
	for name, tc := range map[string]struct {
		verb, path string
		// The gateway gives this answer so often, to the path or to everything.
		answer     string
		times      int
		everything bool
		want       int
	}{
		"a missing object":               {path: missing, want: 404},
		"its deletion":                   {verb: "DELETE", path: missing, want: 404},
		"a missing group":                {path: "/apis/example.com/v1/namespaces/default/things/a", want: 404},
		"a missing version":              {path: "/apis/apps/v9", want: 404},
		"a missing resource":             {path: "/apis/apps/v1/namespaces/default/things", want: 404},
		"a missing subresource":          {path: missing + "/scale", want: 404},
		"a passing page":                 {path: present, answer: page, times: 2, want: 200},
		"the server's words, once":       {path: present, answer: named, times: 1, want: 200},
		"the same for a write":           {verb: "PATCH", path: present, answer: named, times: 1, want: 200},
		"a lasting page":                 {path: present, answer: page, times: always, want: 502},
		"a Status that names nothing":    {path: missing, answer: generic, times: always, want: 502},
		"a group that the server has":    {path: "/apis/apps/v1", answer: page, times: always, want: 502},
		"the core group":                 {path: "/api", answer: page, times: always, want: 502},
		"a gateway without any back end": {path: "/apis/example.com/v1/things", answer: page, times: always, everything: true, want: 502},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := rest.CopyConfig(cp.Config)
			config.Host += "/clusters/one"
			config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				return roundTripFunc(func(r *http.Request) (*http.Response, error) {
					r = r.Clone(r.Context())
					if r.URL.Path = strings.TrimPrefix(r.URL.Path, "/clusters/one"); tc.times == 0 || (r.URL.Path != tc.path && !tc.everything) {
						return next.RoundTrip(r)
					}
					tc.times--
					return &http.Response{StatusCode: http.StatusNotFound, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(tc.answer))}, nil
				})
			})
			api := kubernetes.NewForConfigOrDie(Config(config)).CoreV1().RESTClient()
			request := api.Get().SetHeader("Accept", "application/vnd.kubernetes.protobuf")
			if tc.verb != "" {
				request = api.Verb(tc.verb)
			}
			if tc.verb == http.MethodPatch {
				request.SetHeader("Content-Type", "application/merge-patch+json").Body([]byte("{}"))
			}
			code, err := http.StatusOK, request.AbsPath(tc.path).Do(t.Context()).Error()
			if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
				code = int(refusal.Status().Code)
			}
			if code != tc.want || (err == nil) != (tc.want == http.StatusOK) {
				t.Errorf("got %d (%v), want %d", code, err, tc.want)
			}
		})
	}
}

func TestSilenceEndsARequestAndAWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const bookmarks = 5
		guarded := &transport{next: roundTripFunc(func(r *http.Request) (*http.Response, error) {
			if r.URL.Path == "/mute" {
				<-r.Context().Done()
				return nil, r.Context().Err()
			}
			body, server := io.Pipe()
			go func() {
				for range bookmarks {
					time.Sleep(time.Minute)
					_, _ = server.Write([]byte("."))
				}
				<-r.Context().Done()
				server.CloseWithError(r.Context().Err())
			}()
			return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
		})}
		for path, want := range map[string]error{"/mute": errSilent, "/list": errSilent, "/list?watch=true": nil} {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
			response, err := guarded.RoundTrip(request)
			if err == nil {
				var body []byte
				if body, err = io.ReadAll(response.Body); len(body) != bookmarks {
					t.Errorf("%s was cut off after %q", path, body)
				}
				_ = response.Body.Close()
			}
			if !errors.Is(err, want) {
				t.Errorf("%s ended with %v, not %v", path, err, want)
			}
		}
	})
}

func TestAWriteThatMayBeStoredIsNotRepeatedUnseen(t *testing.T) {
	sent := 0
	config := &rest.Config{Host: "http://unused.invalid", Transport: roundTripFunc(func(*http.Request) (*http.Response, error) {
		sent++
		return &http.Response{StatusCode: http.StatusInternalServerError, Header: http.Header{"Retry-After": {"0"}}, Body: http.NoBody}, nil
	})}
	err := kubernetes.NewForConfigOrDie(Config(config)).CoreV1().RESTClient().Post().Resource("namespaces").Do(t.Context()).Error()
	if !apierrors.IsInternalError(err) || sent != 1 {
		t.Errorf("%d requests ended with %v", sent, err)
	}
}

func TestTooManyRequestsIsWaitedOutWithoutANamedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent []time.Time
		config := &rest.Config{Host: "http://unused.invalid", Transport: roundTripFunc(func(*http.Request) (*http.Response, error) {
			if sent = append(sent, time.Now()); len(sent) == 1 {
				return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{}, Body: http.NoBody}, nil
			}
			return &http.Response{StatusCode: http.StatusCreated, Header: http.Header{}, Body: http.NoBody}, nil
		})}
		err := kubernetes.NewForConfigOrDie(Config(config)).CoreV1().RESTClient().Post().Resource("namespaces").Do(t.Context()).Error()
		if err != nil || len(sent) != 2 || sent[1].Sub(sent[0]) != time.Second {
			t.Errorf("requests at %v ended with %v", sent, err)
		}
	})
}
