package faults

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/httpfault"
)

const (
	leaseName = "graft"
	successor = "another-replica"
)

// pod stands in for the kubelet: it starts the operator again whenever that ends.
type pod struct {
	*run
	leases coordination.LeaseInterface

	mu      sync.Mutex // Guards the rest.
	process *sandbox.Process
	// began is where its part of the output starts.
	began int
	// deposed says that the process has lost its Lease, and killed that it got no chance to notice.
	deposed, killed bool
}

func (p *pod) start(command func() *exec.Cmd) {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			if err := p.runOnce(ctx, command()); err != nil && ctx.Err() == nil {
				p.Error(err)
				return
			}
			time.Sleep(100 * time.Millisecond)
		}
	})
	p.Cleanup(func() {
		stop()
		running.Wait()
	})
}

func (p *pod) runOnce(ctx context.Context, cmd *exec.Cmd) error {
	p.mu.Lock()
	p.began = len(p.output())
	process, err := sandbox.StartProcess(cmd, p.logPath())
	p.process, p.killed = process, false
	p.mu.Unlock()
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return process.Kill()
	case <-process.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.deposed && !p.killed {
		p.schedule.Record(httpfault.LostLease, "the operator has ended by itself")
		if lease, err := p.leases.Get(ctx, leaseName, metav1.GetOptions{}); err != nil || *lease.Spec.HolderIdentity != successor {
			return errors.Join(err, errors.New("a deposed operator has written to its successor's Lease"))
		}
	}
	p.deposed = false
	// The next process would only wait for the Lease to run out.
	return client.IgnoreNotFound(p.leases.Delete(ctx, leaseName, metav1.DeleteOptions{}))
}

func (p *pod) kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.killed = true
	if err := p.process.Kill(); err != nil {
		p.Error(err)
	}
}

// takeLease does what a replica does that has not heard from the leader.
func (p *pod) takeLease() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !strings.Contains(p.output()[p.began:], "Successfully acquired lease") {
		return
	}
	patch := `{"spec":{"holderIdentity":"` + successor + `","leaseDurationSeconds":3600}}`
	_, err := p.leases.Patch(p.Context(), leaseName, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	p.deposed = err == nil
}

func (p *pod) leads() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.deposed {
		return errors.New("the operator goes on without its Lease")
	}
	_, err := p.leases.Get(p.Context(), leaseName, metav1.GetOptions{})
	return err
}
