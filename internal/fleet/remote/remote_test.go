package remote_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/fleet/remote"
)

func kubeconfig(cluster, user string) []byte {
	return fmt.Appendf(nil, `current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {%s}}]
users: [{name: u, user: {%s}}, {name: unused, user: {tokenFile: /unused}}]
`, cluster, user)
}

func TestConfigRefusesWhatATenantMayNotUse(t *testing.T) {
	const server, exec = "server: 'https://cluster.example'", "exec: {apiVersion: client.authentication.k8s.io/v1, command: c, interactiveMode: Never}"
	plain := kubeconfig(server, "token: hunter2")
	for name, tc := range map[string]struct {
		text   []byte
		policy remote.Policy
		says   string
	}{
		"inline credentials":          {text: plain},
		"a byte order mark and CRLF":  {text: []byte("\ufeff" + strings.ReplaceAll(string(plain), "\n", "\r\n"))},
		"exec":                        {text: kubeconfig(server, exec), policy: remote.Policy{AllowFiles: true}, says: "--allow-kubeconfig-exec"},
		"exec, when allowed":          {text: kubeconfig(server, exec), policy: remote.Policy{AllowExec: true}},
		"an auth provider":            {text: kubeconfig(server, "auth-provider: {name: oidc}"), says: "uses auth-provider"},
		"a token file":                {text: kubeconfig(server, "tokenFile: f"), policy: remote.Policy{AllowExec: true}, says: "uses tokenFile"},
		"a certificate file":          {text: kubeconfig(server, "client-certificate: f"), says: "uses client-certificate"},
		"a key file":                  {text: kubeconfig(server, "client-key: f"), says: "uses client-key"},
		"a CA file":                   {text: kubeconfig(server+", certificate-authority: f", ""), says: "uses certificate-authority"},
		"no server, and so no guess":  {text: kubeconfig("", "token: hunter2"), says: "no server"},
		"nothing":                     {says: "no current context"},
		"a bare token":                {text: []byte("hunter2"), says: "not a kubeconfig"},
		"a token that looks an alias": {text: kubeconfig(server, "token: *hunter2"), says: "kubeconfig"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := tc.policy.Config(tc.text)
			if got := fmt.Sprint(err); (err == nil) != (tc.says == "") || !strings.Contains(got, tc.says) || strings.Contains(got, "hunter2") {
				t.Errorf("got %v, want %q", err, tc.says)
			}
		})
	}
}

func TestEachParseOfOneTextIsTheCallersOwn(t *testing.T) {
	text := kubeconfig("server: 'https://cluster.example'", "token: first")
	for range 2 {
		current, err := remote.Parse(text)
		if err != nil || current.Cluster.Server != "https://cluster.example" || current.User.Token != "first" {
			t.Fatalf("got %+v, %v", current, err)
		}
		current.Cluster.Server, current.User.Token = "https://other.example", "second"
	}
}

func TestThePoolReplacesAConnectionOnlyWithItsCredential(t *testing.T) {
	pool := remote.NewPool(remote.Policy{}, remote.DefaultTurns)
	get := func(token string) *remote.Conn {
		conn, err := pool.Get("uid", kubeconfig("server: 'https://cluster.example'", "token: "+token))
		if err != nil {
			t.Fatal(err)
		}
		return conn
	}
	first := get("a")
	if get("a") != first || first.Context().Err() != nil {
		t.Error("the same credential gave another connection")
	}
	second := get("b")
	if second == first || first.Context().Err() == nil {
		t.Error("the old connection outlived its credential")
	}
	if pool.Forget("uid"); second.Context().Err() == nil {
		t.Error("the connection outlived its owner")
	}
}

func TestAForeignServerIsNeitherQuotedNorFollowed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/elsewhere" {
			t.Error("the redirect was followed")
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(http.StatusFound)
		_, _ = io.WriteString(w, "an internal page")
	}))
	defer server.Close()
	conn, err := remote.NewPool(remote.Policy{}, remote.DefaultTurns).Open(kubeconfig("server: '"+server.URL+"'", "token: t"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	err = conn.Client.Get(t.Context(), client.ObjectKey{Name: "n"}, &corev1.Node{})
	if got, want := remote.Describe(err), "the server answered with HTTP status 302"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRetryDescribesOneFaultInTheSameWords(t *testing.T) {
	for want, err := range map[string]error{
		"write: read tcp 10.0.0.2:443: read: connection reset by peer": errors.New(`Get "https://api.example/x?resourceVersion=7": read tcp 10.0.0.1:54321->10.0.0.2:443: read: connection reset by peer`),
		"write: the API server did not answer in time":                 &url.Error{Op: "Get", URL: "https://api.example/x", Err: context.DeadlineExceeded},
	} {
		if got := remote.Describe(fmt.Errorf("write: %w", err)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
