// Package command is what graft-sandbox does once it has read its flags.
package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/demo"
)

// Exit codes, as a shell has them.
const (
	exitFailed      = 1
	exitNotFound    = 127
	exitSignalBase  = 128
	exitInterrupted = 130
)

// commandGrace is how long COMMAND has to end after an interrupt.
const commandGrace = 5 * time.Second

// Options are graft-sandbox's arguments.
type Options struct {
	Demo bool
	// Secrets runs the 1Password example in place of the fleet.
	Secrets bool
	// Dir is empty for a temporary folder.
	Dir string
	// Command runs once the fleet is ready, after the demo if there is one.
	Command []string
	JSON    bool
}

// Run starts the fleet, and stops it when the demo or the command is over or ctx ends.
// It returns the exit code.
func Run(ctx context.Context, opts Options) (int, error) {
	s := &run{Options: opts, out: os.Stdout, started: time.Now()}
	if len(opts.Command) > 0 {
		s.out = os.Stderr // The command has stdout to itself.
	}
	if code, err := s.findPrograms(ctx); err != nil {
		return code, err
	}
	var err error
	if s.folder, err = claimFolder(opts.Dir); err != nil {
		return exitFailed, err
	}
	start := s.withFleet
	if opts.Secrets {
		start = s.withSecrets
	}
	code, err := start(ctx)
	switch {
	case err != nil && ctx.Err() != nil:
		return exitInterrupted, errors.Join(errors.New("interrupted"), s.folder.release(false))
	case err != nil:
		return exitFailed, errors.Join(err, fmt.Errorf("the logs are in %s", s.folder.path), s.folder.release(true))
	}
	if err := s.folder.release(false); err != nil {
		return exitFailed, err
	}
	return code, nil
}

type run struct {
	Options
	out     io.Writer
	started time.Time
	folder  *folder
	// Paths of programs.
	operator, graft string
}

// findPrograms fails before anything has started.
func (s *run) findPrograms(ctx context.Context) (code int, err error) {
	if s.Demo || s.Secrets {
		if s.operator, err = demo.FindBinary("graft-operator"); err != nil {
			return exitFailed, err
		}
	}
	if s.Demo {
		if s.graft, err = demo.FindBinary("graft"); err != nil {
			return exitFailed, err
		}
	}
	if len(s.Command) > 0 {
		if err := extendPath(ctx); err != nil {
			return exitFailed, err
		}
		if _, err := exec.LookPath(s.Command[0]); err != nil {
			return exitNotFound, err
		}
	}
	return 0, nil
}

func (s *run) withFleet(ctx context.Context) (code int, err error) {
	fmt.Fprintln(os.Stderr, "Starting five API servers on loopback: a hub, a stand-in for Gardener, and three clusters.")
	example, err := demo.Start(ctx, s.folder.path)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, example.Stop()) }()

	if s.Demo {
		err = s.showDemo(ctx, example)
	} else {
		err = s.announce(ctx, example)
	}
	switch {
	case err != nil:
		return 0, err
	case len(s.Command) > 0:
		return s.runCommand(ctx)
	case !s.Demo:
		fmt.Fprintln(os.Stderr, "Press Ctrl-C to stop.")
		<-ctx.Done()
	}
	return 0, nil
}

// open finishes the fleet for use by others.
func (s *run) open(ctx context.Context, example *demo.Example) error {
	found, err := example.StartControllerManagers(ctx)
	if err != nil {
		return err
	}
	if !found {
		fmt.Fprintln(os.Stderr, "kube-controller-manager was not found, so no garbage is collected and no namespace finishes deleting.")
	}
	return s.folder.publish(example)
}

func (s *run) announce(ctx context.Context, example *demo.Example) error {
	if err := s.open(ctx, example); err != nil {
		return err
	}
	if s.JSON {
		paths := map[string]string{}
		for _, k := range kubeconfigs {
			paths[k.name] = s.folder.kubeconfig(k.name)
		}
		return json.NewEncoder(s.out).Encode(map[string]any{"dir": s.folder.path, "kubeconfigs": paths, "examples": s.folder.file(examplesFile)})
	}
	table := tabwriter.NewWriter(s.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "The sandbox is ready.")
	for _, k := range kubeconfigs {
		fmt.Fprintf(table, "  %s\t%s\n", s.folder.kubeconfig(k.name), k.about)
	}
	fmt.Fprintf(table, "  %s\t%s\n", s.folder.file(examplesFile), "manifests for the hub, not applied")
	return table.Flush()
}

func (s *run) runCommand(ctx context.Context) (int, error) {
	cmd := exec.Command(s.Command[0], s.Command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.folder.kubeconfig("hub"), "GRAFT_SANDBOX_DIR="+s.folder.path)
	for _, k := range kubeconfigs {
		if s.Secrets && k.name != "hub" {
			continue
		}
		name := strings.ToUpper(strings.ReplaceAll(k.name, "-", "_"))
		cmd.Env = append(cmd.Env, "GRAFT_"+name+"_KUBECONFIG="+s.folder.kubeconfig(k.name))
	}
	process, err := sandbox.StartForeground(cmd)
	if err != nil {
		return 0, err
	}
	select {
	case <-process.Done():
	case <-ctx.Done():
		if err := process.Stop(commandGrace); err != nil {
			return 0, err
		}
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitSignalBase + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// extendPath adds graft's binaries and the sandbox's kubectl to the end of PATH.
func extendPath(ctx context.Context) error {
	folders := filepath.SplitList(os.Getenv("PATH"))
	if self, err := os.Executable(); err == nil {
		folders = append(folders, filepath.Dir(self))
	}
	if kubectl, err := sandbox.Program(ctx, "kubectl"); err == nil {
		folders = append(folders, filepath.Dir(kubectl))
	}
	return os.Setenv("PATH", strings.Join(folders, string(filepath.ListSeparator)))
}
