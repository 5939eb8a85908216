package secrets

import (
	"maps"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/graft-fleet/graft/internal/secrets/vault"
)

func TestKeysAndNames(t *testing.T) {
	long := strings.Repeat("a", 253)
	for label, want := range (kv{"API_Key.1": "API_Key.1", " a  b! ": "a-b", "-a- b": "-a--b", "é": "", "..": "", "..a": "", long + "b": long}) {
		if got := keyFor(label); got != want {
			t.Errorf("keyFor(%q) = %q, want %q", label, got, want)
		}
	}
	for name, want := range (kv{"a.b-c": "a.b-c", "$My  DB_.": "my-db", "!": "", long + "b": long}) {
		if got := secretNameFor(name); got != want {
			t.Errorf("secretNameFor(%q) = %q, want %q", name, got, want)
		}
	}
}

func FuzzKeyFor(f *testing.F) {
	f.Add("a b\xff..")
	f.Fuzz(func(t *testing.T, label string) {
		if key := keyFor(label); key != "" && (keyFor(key) != key || len(validation.IsConfigMapKey(key)) > 0) {
			t.Errorf("%q gave the invalid key %q", label, key)
		}
	})
}

func TestPrecedence(t *testing.T) {
	c, err := contentOf(&vault.Item{
		Fields: []vault.Field{{Label: "a", Value: "first"}, {Label: "a", Value: "last"}, {Label: "a"}, {Label: "b"}},
		URLs: []vault.URL{
			{Label: "a", Address: "url", Primary: true}, {Label: "b", Address: "primary", Primary: true}, {Label: "b", Address: "later"},
			{Label: "c", Address: "first"}, {Label: "c", Address: "last"},
		},
		Files: []vault.File{{Name: "c", TooLarge: true}, {Name: "d", Content: []byte("first")}, {Name: "d", Content: []byte("last")}},
	}, false)
	if err == nil {
		err = same(kv{"a": "last", "b": "primary", "c": "last", "d": "first"}, dataOf(&corev1.Secret{Data: c.data}))
	}
	if err != nil {
		t.Error(err)
	}
	if _, err := contentOf(&vault.Item{Files: []vault.File{{Name: "a", TooLarge: true}}}, false); err == nil {
		t.Error("a file that was too large to read was left out in silence")
	}
}

func TestAMalformedDockerConfigIsRefusedWithoutAQuote(t *testing.T) {
	err := (&content{data: map[string][]byte{corev1.DockerConfigJsonKey: []byte("Zvalue")}}).suits(corev1.SecretTypeDockerConfigJson)
	if err == nil || strings.Contains(err.Error(), "Z") {
		t.Errorf("got %v", err)
	}
}

func readEnvironment(overrides kv) (Options, []string, error) {
	env := kv{"OP_CONNECT_HOST": "http://127.0.0.1:1/", "OP_CONNECT_TOKEN": "token\n"}
	maps.Copy(env, overrides)
	var o Options
	notes, err := o.ReadEnvironment(func(name string) string { return env[name] })
	return o, notes, err
}

func TestBadSettingsAreRefusedWithAMessage(t *testing.T) {
	for _, bad := range [][3]string{
		{"POLLING_INTERVAL", "0", "from 1"}, {"POLLING_INTERVAL", "-5", "from 1"}, {"POLLING_INTERVAL", "99999999999999999999", "from 1"},
		{"AUTO_RESTART", "yes", "true or false"}, {"WATCH_NAMESPACE", "a b", "commas"}, {"WATCH_NAMESPACE", ",", "no namespace"},
		{"OP_CONNECT_HOST", "connect:8080", "not a URL"}, {"OP_CONNECT_TOKEN", "", "no back end"}, {"OP_SERVICE_ACCOUNT_TOKEN", "a", "both"},
	} {
		if _, _, err := readEnvironment(kv{bad[0]: bad[1]}); err == nil || !strings.Contains(err.Error(), bad[0]) || !strings.Contains(err.Error(), bad[2]) {
			t.Errorf("%s=%s: got %v", bad[0], bad[1], err)
		}
	}
}

func TestThePredecessorsEnvironmentIsRead(t *testing.T) {
	o, notes, err := readEnvironment(kv{"POLLING_INTERVAL": "10m", "AUTO_RESTART": "tRUE", "MANAGE_CONNECT": "1", "WATCH_NAMESPACE": "a, b,a,"})
	if err == nil {
		err = same([]any{10 * time.Minute, true, []string{"a", "b"}, 2}, []any{o.Interval, o.AutoRestart, o.Namespaces, len(notes)})
	}
	if err != nil {
		t.Error(err)
	}
}
