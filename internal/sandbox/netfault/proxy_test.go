package netfault_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/graft-fleet/graft/internal/sandbox/netfault"
)

func TestFaultsReachOpenConnectionsAndEnd(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 1<<20)) }))
	defer server.Close()
	proxy, err := netfault.Start(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = proxy.Stop() }()
	get := func(patience time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, proxy.URL, nil)
		reply, err := server.Client().Do(request)
		if err != nil {
			return err
		}
		_, err = io.CopyN(io.Discard, reply.Body, 1<<20)
		return errors.Join(err, reply.Body.Close())
	}

	for _, tc := range []struct {
		name     string
		fault    func()
		patience time.Duration
		timesOut bool
	}{
		{"refuse", proxy.Refuse, time.Minute, false},
		{"silence", proxy.Silence, 100 * time.Millisecond, true},
		{"delay", func() { proxy.Delay(200 * time.Millisecond) }, 100 * time.Millisecond, true},
	} {
		proxy.Pass()
		if err := get(time.Minute); err != nil {
			t.Fatalf("before %s: %v", tc.name, err)
		}
		tc.fault()
		if err := get(tc.patience); err == nil || errors.Is(err, context.DeadlineExceeded) != tc.timesOut {
			t.Errorf("%s gave %v", tc.name, err)
		}
	}
	if err := get(time.Minute); err != nil {
		t.Errorf("a delayed request gave %v", err)
	}
}
