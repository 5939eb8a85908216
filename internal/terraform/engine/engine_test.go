package engine

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/graft-fleet/graft/internal/terraform/schema"
)

const kubeconfig = `{apiVersion: v1, kind: Config, current-context: a, users: [{name: u, user: {token: from-file}}],
  clusters: [{name: a, cluster: {server: "https://127.0.0.1:1"}}, {name: b, cluster: {server: "https://127.0.0.1:2"}}],
  contexts: [{name: a, context: {cluster: a, user: u}}, {name: b, context: {cluster: b, user: u}}]}`

func TestConnectionSettings(t *testing.T) {
	home := t.TempDir()
	path := filepath.Join(home, "config")
	if err := errors.Join(os.WriteFile(path, []byte(kubeconfig), 0o600), os.WriteFile(path+".empty", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	type env = map[string]string
	for name, tc := range map[string]struct {
		block settings
		env   env
		want  string
	}{
		"a tilde is the home folder":       {settings{"config_path": "~/config"}, nil, "https://127.0.0.1:1 from-file"},
		"a variable beats the kubeconfig":  {settings{}, env{"KUBE_CONFIG_PATHS": path, "KUBE_CTX": "b", "KUBE_TOKEN": "v"}, "https://127.0.0.1:2 v"},
		"an argument beats its variable":   {settings{"config_path": path, "token": "a"}, env{"KUBE_TOKEN": "v"}, "https://127.0.0.1:1 a"},
		"a bare host with a CA gets https": {settings{"host": "127.0.0.1:3", "cluster_ca_certificate": "x", "token": "a"}, nil, "https://127.0.0.1:3 a"},
		"KUBECONFIG is not read":           {settings{}, env{"KUBECONFIG": path}, "names no cluster"},
		"an empty host is no cluster":      {settings{"host": ""}, nil, "names no cluster"},
		"an empty kubeconfig is none":      {settings{"config_path": path + ".empty"}, nil, "names no cluster"},
		"a missing kubeconfig is named":    {settings{"config_path": path + ".missing"}, nil, "config.missing"},
		"a missing context is named":       {settings{"config_path": path, "config_context": "nowhere"}, nil, "nowhere"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, variable := range variables {
				t.Setenv(variable, "")
			}
			t.Setenv("KUBE_CONFIG_PATHS", "")
			t.Setenv("KUBERNETES_SERVICE_HOST", "")
			t.Setenv("HOME", home)
			for variable, value := range tc.env {
				t.Setenv(variable, value)
			}
			var got string
			if config, err := tc.block.restConfig(); err != nil {
				got = err.Error()
			} else {
				got = config.Host + " " + config.BearerToken
			}
			if !strings.Contains(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestParsePath(t *testing.T) {
	for text, want := range map[string][]any{
		"status.conditions[0].type":     {"status", "conditions", 0, "type"},
		`metadata.annotations["a.b/c"]`: {"metadata", "annotations", "a.b/c"},
		"data[tls.crt]":                 {"data", "tls.crt"},
		"":                              nil, "a..b": nil, "a[": nil, `a["b]`: nil,
	} {
		got, err := ParsePath(text)
		if (err != nil) != (want == nil) || (err == nil && !cmp.Equal(want, got)) {
			t.Errorf("ParsePath(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestParseID(t *testing.T) {
	want := schema.Identity{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "n", Name: "x"}
	for text, valid := range map[string]bool{
		FormatID(want): true, "name=x, namespace=n,kind=Deployment,apiVersion=apps/v1": true,
		"n/x": false, "apiVersion=v1,kind=Pod": false, FormatID(want) + ",name=y": false,
	} {
		if got, err := ParseID(text); (err == nil) != valid || (valid && got != want) {
			t.Errorf("ParseID(%q) = %v, %v", text, got, err)
		}
	}
}

func TestRollout(t *testing.T) {
	type values = schema.Values
	one, two := int64(1), int64(2)
	for name, tc := range map[string]struct {
		kind         string
		spec, status values
		done         bool
	}{
		"an unseen change":    {"Deployment", values{"replicas": one}, values{"observedGeneration": one, "replicas": one, "updatedReplicas": one, "availableReplicas": one}, false},
		"an old pod":          {"Deployment", values{"replicas": one}, values{"observedGeneration": two, "replicas": two, "updatedReplicas": one, "availableReplicas": two}, false},
		"all pods available":  {"Deployment", values{"replicas": one}, values{"observedGeneration": two, "replicas": one, "updatedReplicas": one, "availableReplicas": one}, true},
		"an unready daemon":   {"DaemonSet", nil, values{"observedGeneration": two, "desiredNumberScheduled": two, "updatedNumberScheduled": two, "numberAvailable": one}, false},
		"a finished part":     {"StatefulSet", values{"replicas": two, "updateStrategy": values{"rollingUpdate": values{"partition": one}}}, values{"observedGeneration": two, "updatedReplicas": one, "readyReplicas": two}, true},
		"an unfinished whole": {"StatefulSet", values{"replicas": two}, values{"observedGeneration": two, "updatedReplicas": one, "readyReplicas": two}, false},
	} {
		pending, err := Rollout(values{"kind": tc.kind, "metadata": values{"generation": two}, "spec": tc.spec, "status": tc.status})
		if err != nil || (pending == "") != tc.done {
			t.Errorf("%s: %q, %v", name, pending, err)
		}
	}
}

func TestARejectionQuotesNoSecretValue(t *testing.T) {
	secret := schema.Values{"apiVersion": "v1", "kind": "Secret", "data": schema.Values{"a": "cGxhbnRlZA=="}}
	err := Rejection(errors.New(`denied: "planted" (cGxhbnRlZA==) is weak`), secret, func([]any) schema.Path { return nil })
	if want := `denied: "(sensitive)" ((sensitive)) is weak`; !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %q, want %q", err, want)
	}
}
