package chartrepo_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/chartrepo"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func chart(version string) fs.FS {
	return chartrepo.Files(map[string]string{
		"Chart.yaml":        "apiVersion: v2\nname: hello\nversion: " + version,
		"templates/cm.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'hello-{{ .Chart.Version }}'}}",
	})
}

func helmRenders(t *testing.T, version string, args ...string) {
	t.Helper()
	helm := exec.Command(sandboxtest.Program(t, "helm"), append([]string{"template", "release", "--version", version}, args...)...)
	home := t.TempDir()
	helm.Env = []string{"HOME=" + home, "HELM_CACHE_HOME=" + home, "HELM_CONFIG_HOME=" + home, "HELM_DATA_HOME=" + home}
	if out, err := helm.CombinedOutput(); err != nil || !strings.Contains(string(out), "hello-"+version) {
		t.Fatalf("helm: %v\n%s", err, out)
	}
}

func TestHelmReadsVersionsAddedLater(t *testing.T) {
	repository, err := chartrepo.Start(chart("1.0.0"))
	expect.NoError(t, err)
	defer func() { expect.NoError(t, repository.Stop()) }()
	helmRenders(t, "1.0.0", "hello", "--repo", repository.URL)
	expect.NoError(t, repository.Add(chart("1.1.0")))
	if got := repository.Downloads("hello", "1.1.0"); got != 0 {
		t.Errorf("%d downloads of the new version", got)
	}
	helmRenders(t, "1.1.0", "hello", "--repo", repository.URL)
	if a, b := repository.Downloads("hello", "1.0.0"), repository.Downloads("hello", "1.1.0"); a != 1 || b != 1 {
		t.Errorf("downloads are %d and %d, want 1 each", a, b)
	}
}

func TestHelmPullsFromTheRegistry(t *testing.T) {
	authority, err := sandbox.NewAuthority("registry")
	expect.NoError(t, err)
	caFile := filepath.Join(t.TempDir(), "ca.crt")
	expect.NoError(t, os.WriteFile(caFile, authority.PEM, 0o600))
	for flag, authority := range map[string]*sandbox.Authority{"--plain-http": nil, "--ca-file=" + caFile: authority} {
		registry, err := chartrepo.StartRegistry(authority)
		expect.NoError(t, err)
		expect.NoError(t, registry.Push(t.Context(), chart("1.0.0+build")))
		helmRenders(t, "1.0.0+build", registry.URL+"/hello", flag)
		if got := registry.Downloads("hello", "1.0.0+build"); got != 1 {
			t.Errorf("%s: %d downloads, want 1", flag, got)
		}
		expect.NoError(t, registry.Stop())
	}
}
