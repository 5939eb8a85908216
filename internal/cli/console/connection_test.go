package console

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/cli-runtime/pkg/genericclioptions"
)

func TestAKubeconfigChoosesAClusterOrSaysWhyNot(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	const clusters = "clusters:\n- name: a\n  cluster: {server: 'https://a.invalid'}\ncontexts: [{name: größe, context: {cluster: a, user: a}}]\nusers: [{name: a, user: {token: a}}]\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clusters+"current-context: größe\n", "\n", "\r\n"))
	for text, want := range map[string]string{
		wide: "https://a.invalid", "": "no cluster is chosen", clusters: "no cluster is chosen", clusters + "a: b\n\n\tc: d\n": "my config:8: a tab",
	} {
		flags := genericclioptions.NewConfigFlags(true)
		*flags.KubeConfig = filepath.Join(t.TempDir(), "my config")
		if err := os.WriteFile(*flags.KubeConfig, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		config, err := RESTConfig(flags)
		got := fmt.Sprint(err)
		if err == nil {
			got = config.Host
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}
