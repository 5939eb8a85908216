package sandboxtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/graft-fleet/graft/internal/sandbox"
)

// Program returns the path of kubectl, helm, kustomize, tofu or kube-controller-manager, installing it
// if need be. If that fails, the test is skipped, or fails when GRAFT_REQUIRE_PROGRAMS is set.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := sandbox.Program(t.Context(), name)
	switch {
	case err == nil:
	case os.Getenv("GRAFT_REQUIRE_PROGRAMS") != "":
		t.Fatal(err)
	default:
		t.Skip(err)
	}
	return path
}

// Binary returns the path of one of graft's commands: from GRAFT_BIN_DIR if that is set, else built once
// per process. All binaries are in one folder.
func Binary(t testing.TB, name string) string {
	t.Helper()
	return once(t, "binary "+name, func(ctx context.Context) (string, error) {
		dir := os.Getenv("GRAFT_BIN_DIR")
		if dir == "" {
			dir = filepath.Join(state.dir, "bin")
			build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", dir+string(filepath.Separator),
				"github.com/graft-fleet/graft/cmd/"+name)
			if out, err := build.CombinedOutput(); err != nil {
				return "", fmt.Errorf("build %s: %w\n%s", name, err, out)
			}
		}
		path, err := filepath.Abs(filepath.Join(dir, name))
		if err != nil {
			return "", err
		}
		return exec.LookPath(path)
	})
}

func requireControllerManager(t testing.TB, opts sandbox.Options) {
	t.Helper()
	if opts.ControllerManager || opts.WorkloadControllers {
		Program(t, "kube-controller-manager")
	}
}
