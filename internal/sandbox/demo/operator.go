package demo

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/graft-fleet/graft/internal/sandbox"
)

const controllers = "onboarding,clusters,plugins"

// OperatorLog is the operator's log, inside the example's folder.
const OperatorLog = "graft-operator.log"

// FindBinary returns the path of one of graft's commands: next to this executable, else on PATH.
func FindBinary(name string) (string, error) {
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf(`%s is neither next to graft-sandbox nor on PATH; "make build" or "go install ./cmd/..." provides it`, name)
	}
	return path, nil
}

// Deploy does what a user would: it installs the CRDs, applies the examples and starts the operator.
// binary is the path of graft-operator.
func (e *Example) Deploy(ctx context.Context, binary string) (*sandbox.Process, error) {
	if err := e.InstallCRDs(ctx, binary); err != nil {
		return nil, err
	}
	if err := e.ApplyExamples(ctx); err != nil {
		return nil, err
	}
	return e.StartOperator(binary)
}

// InstallCRDs installs what "graft-operator crds" prints into the hub.
func (e *Example) InstallCRDs(ctx context.Context, binary string) error {
	crds, err := output(ctx, binary, "crds", "--controllers", controllers)
	if err != nil {
		return err
	}
	return e.Hub.InstallCRDs(ctx, crds)
}

// StartOperator runs graft-operator as the hub's administrator, and appends its output to OperatorLog.
// The flags come last, so they win. Stop ends the operator if the caller has not.
func (e *Example) StartOperator(binary string, flags ...string) (*sandbox.Process, error) {
	args := []string{
		"run", "--controllers", controllers, "--kubeconfig", e.Hub.KubeconfigPath, "--dns-domain", "example.com",
		"--metrics-bind-address", "0", "--health-probe-bind-address", "0",
	}
	cmd := exec.Command(binary, append(args, flags...)...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+e.Hub.KubeconfigPath, "KUBECONTEXT=")
	operator, err := sandbox.StartProcess(cmd, filepath.Join(e.Dir, OperatorLog))
	if err != nil {
		return nil, err
	}
	e.operators = append(e.operators, operator)
	return operator, nil
}

// Status returns what "graft fleet status" prints. binary is the path of graft.
func (e *Example) Status(ctx context.Context, binary string) (string, error) {
	table, err := output(ctx, binary, "fleet", "status", "--kubeconfig", e.Hub.KubeconfigPath, "-A")
	return string(table), err
}

func output(ctx context.Context, binary string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", filepath.Base(binary), strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, err
}
