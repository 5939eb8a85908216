package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// startTimeout is generous because many servers may start at once on few cores.
	startTimeout = 3 * time.Minute
	pollInterval = 50 * time.Millisecond
	logTailLines = 15
)

// Process is a child that, on Linux, cannot outlive this process.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	done    chan struct{}
	err     error // Set before done closes.
}

// StartProcess runs cmd with its output appended to logPath. It gets a process group of its own,
// so that an interrupt at the terminal reaches only its parent, which then stops things in order.
func StartProcess(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // The child has its own handle.
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = childAttributes(true)
	return launch(cmd, logPath)
}

// StartForeground runs cmd with the streams that it has, where it can use the terminal.
func StartForeground(cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr = childAttributes(false)
	return launch(cmd, "")
}

func launch(cmd *exec.Cmd, logPath string) (*Process, error) {
	p := &Process{cmd: cmd, logPath: logPath, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the starting thread ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func startServer(program string, flags []string, logPath string, env ...string) (*Process, error) {
	cmd := exec.Command(program, flags...)
	// etcd reads its flags from ETCD_ variables too, and the user's are meant for another etcd.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ETCD_") })
	// Collecting less often saves about a fifth of kube-apiserver's start-up CPU.
	cmd.Env = append(append(cmd.Env, "GOGC=400"), env...)
	return StartProcess(cmd, logPath)
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the end of the process, and returns what exec.Cmd.Wait did.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Kill ends the process at once and waits for it.
func (p *Process) Kill() error {
	if err := p.cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-p.done
	return nil
}

// Stop asks the process to end, and kills it if it has not after the grace period.
func (p *Process) Stop(grace time.Duration) error {
	if p.cmd.Process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-p.done:
			return nil
		case <-time.After(grace):
		}
	}
	return p.Kill()
}

// WaitUntil polls check until it succeeds. It gives up, with the end of the log, if the process ends.
func (p *Process) WaitUntil(ctx context.Context, check func(context.Context) error) error {
	name := filepath.Base(p.cmd.Path)
	return Poll(ctx, func(ctx context.Context) error {
		select {
		case <-p.done:
			return finalError{fmt.Errorf("%s ended (%s); %s", name, p.cmd.ProcessState, p.logTail())}
		default:
			return check(ctx)
		}
	})
}

func (p *Process) logTail() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return p.logPath + " ends with:\n" + strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}

// finalError makes Poll give up.
type finalError struct{ error }

// Poll calls check until it succeeds, ctx ends, or three minutes have passed.
// Its error includes the last failure.
func Poll(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var last error
	for {
		err := check(ctx)
		if err == nil || errors.As(err, new(finalError)) {
			return err
		}
		if last == nil || ctx.Err() == nil { // A check that was cut short says nothing new.
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w while waiting: %w", ctx.Err(), last)
		case <-time.After(pollInterval):
		}
	}
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }
