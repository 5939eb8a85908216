package command_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// processesIn returns the command lines that mention dir.
func processesIn(dir string) (lines []string) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if line, _ := os.ReadFile(file); strings.Contains(string(line), dir) {
			lines = append(lines, strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return lines
}

func start(t *testing.T, cmd *exec.Cmd) *sandbox.Process {
	t.Helper()
	process, err := sandbox.StartForeground(cmd)
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, process.Kill()) })
	return process
}

func run(t *testing.T, cmd *exec.Cmd) (stdout, stderr string, code int) {
	t.Helper()
	var out, errOut strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &errOut
	<-start(t, cmd).Done()
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

func TestCommandGetsTheFleetAndSetsTheExitCode(t *testing.T) {
	sandboxtest.Program(t, "kubectl")
	temporary := filepath.Join(t.TempDir(), "with space")
	expect.NoError(t, os.Mkdir(temporary, 0o700))
	own := filepath.Join(t.TempDir(), "config")
	expect.NoError(t, os.WriteFile(own, []byte("not a kubeconfig"), 0o600))
	cmd := exec.Command(sandboxtest.Binary(t, "graft-sandbox"), "--", "sh", "-ec", `
		export KUBECACHEDIR="$GRAFT_SANDBOX_DIR/cache"
		kubectl config current-context
		kubectl --kubeconfig "$GRAFT_GARDEN_DATA_KUBECONFIG" get shoots -n garden-data -o name
		kubectl --kubeconfig "$GRAFT_WEB_KUBECONFIG" get nodes -o name
		exit 7`)
	cmd.Env = append(os.Environ(), "TMPDIR="+temporary, "KUBECONFIG="+own, "USE_EXISTING_CLUSTER=true")

	stdout, stderr, code := run(t, cmd)
	want := "hub\nshoot.core.gardener.cloud/api\nshoot.core.gardener.cloud/trial\nnode/web-1\nnode/web-2\n"
	if stdout != want || code != 7 {
		t.Errorf("exit %d with stdout:\n%s\nstderr:\n%s", code, stdout, stderr)
	}
	if files, _ := os.ReadDir(temporary); len(files) > 0 || processesIn(temporary) != nil {
		t.Errorf("left files %v and processes %v", files, processesIn(temporary))
	}
	if text, _ := os.ReadFile(own); string(text) != "not a kubeconfig" {
		t.Error("the user's kubeconfig changed")
	}
}

func TestInterruptStopsEverything(t *testing.T) {
	binary, dir := sandboxtest.Binary(t, "graft-sandbox"), t.TempDir()
	cmd := exec.Command(binary, "--dir", dir, "-o", "json")
	stdout, err := cmd.StdoutPipe()
	expect.NoError(t, err)
	process := start(t, cmd)
	var ready struct{ Kubeconfigs map[string]string }
	expect.NoError(t, json.NewDecoder(bufio.NewReader(stdout)).Decode(&ready))

	if _, stderr, code := run(t, exec.Command(binary, "--dir", dir)); code != 1 || !strings.Contains(stderr, "another sandbox is running") {
		t.Errorf("a second sandbox in the folder gave exit %d: %s", code, stderr)
	}
	_, err = os.Stat(ready.Kubeconfigs["hub"])
	expect.NoError(t, err)
	if running := processesIn(dir); len(running) < 7 {
		t.Errorf("want the sandbox, etcd and five API servers, got %v", running)
	}
	expect.NoError(t, cmd.Process.Signal(os.Interrupt))
	expect.NoError(t, process.Wait())
	if left := processesIn(dir); left != nil {
		t.Errorf("left %v", left)
	}
}

func TestSignalsDuringTheStartLeaveNoProcess(t *testing.T) {
	dir := t.TempDir() // Used twice, as a folder that a killed sandbox left must be.
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		cmd := exec.Command(sandboxtest.Binary(t, "graft-sandbox"), "--dir", dir)
		process := start(t, cmd)
		sandboxtest.Eventually(t, func() error {
			if running := processesIn(dir); len(running) < 4 {
				return fmt.Errorf("want the sandbox, etcd and two API servers, got %v", running)
			}
			return nil
		})
		expect.NoError(t, cmd.Process.Signal(signal))
		<-process.Done()
		sandboxtest.Eventually(t, func() error {
			if left := processesIn(dir); left != nil {
				return fmt.Errorf("%s left %v", signal, left)
			}
			return nil
		})
	}
}

func TestBadInputIsRefusedBeforeAnythingStarts(t *testing.T) {
	dir := t.TempDir()
	own := filepath.Join(dir, "hub.kubeconfig")
	expect.NoError(t, os.WriteFile(own, []byte("mine"), 0o600))
	for _, tc := range []struct {
		args    []string
		code    int
		message string
	}{
		{[]string{"--dir", dir}, 1, "hub.kubeconfig exists and no sandbox wrote it"},
		{[]string{"--dir", own}, 1, "not a directory"},
		{[]string{"--", "no-such-command"}, 127, "no-such-command"},
		{[]string{"kubectl", "get"}, 2, "a command goes after --"},
		{[]string{"-o", "yaml"}, 2, "text or json"},
	} {
		_, stderr, code := run(t, exec.Command(sandboxtest.Binary(t, "graft-sandbox"), tc.args...))
		if code != tc.code || !strings.Contains(stderr, tc.message) || strings.Contains(stderr, "Starting") {
			t.Errorf("%v gave exit %d: %s", tc.args, code, stderr)
		}
	}
	if text, _ := os.ReadFile(own); string(text) != "mine" {
		t.Error("the user's file changed")
	}
}
