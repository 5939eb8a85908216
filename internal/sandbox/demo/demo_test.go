package demo_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/graft-fleet/graft/api/crds"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox/demo"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func TestExampleWithoutAnOperator(t *testing.T) {
	example, err := demo.Start(t.Context(), t.TempDir())
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, example.Stop()) })
	expect.NoError(t, example.Hub.InstallCRDs(t.Context(), crds.All()))

	t.Run("the manifests pass strict validation", func(t *testing.T) {
		manifests, err := example.HubManifests()
		expect.NoError(t, err)
		if strings.Contains(string(manifests), "${") {
			t.Error("a placeholder is left")
		}
		expect.NoError(t, example.ApplyExamples(t.Context()))
	})

	t.Run("no claim holds", func(t *testing.T) {
		for _, claim := range example.Claims() {
			if _, err := claim.Check(t.Context()); err == nil || !strings.Contains(err.Error(), "not found") {
				t.Errorf("%s: got %v", claim.Title, err)
			}
		}
	})

	t.Run("the chart becomes ready without kubelets", func(t *testing.T) {
		helm := exec.Command(sandboxtest.Program(t, "helm"), "install", demo.Addon, demo.Addon, "--repo", example.Charts.URL,
			"--kubeconfig", example.Clusters[demo.WorkerCluster].KubeconfigPath, "--wait", "--timeout", "1m")
		helm.Env = []string{"HOME=" + t.TempDir()}
		if out, err := helm.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	})
}
