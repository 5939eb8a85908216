package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/graft-fleet/graft/internal/sandbox"
)

// memory is in MiB.
type memory struct{ peak, mapped int }

// operator is graft's, or a predecessor.
type operator struct {
	*sandbox.Process
	bench *bench
	// program's base name starts its user agent.
	program   string
	args, env []string
	// earlierWrites are those of a job's set-up.
	earlierWrites int
}

func (b *bench) operator(program string, args, env []string) *operator {
	forgetPages(program)
	// A start that ends at once brings the binary back, so that no timed one waits for the disk.
	_ = exec.CommandContext(b.ctx, program, "--help").Run()
	args = append(args, "--kubeconfig", b.fleet.Hub.KubeconfigPath, "--metrics-bind-address", "0", "--health-probe-bind-address", "0")
	return &operator{bench: b, program: program, args: args, env: env}
}

func (b *bench) graftOperator(controllers string, env ...string) *operator {
	args := append([]string{"run", "--controllers", controllers, "--dns-domain", "example.com"}, b.operatorFlags...)
	return b.operator(filepath.Join(b.binaries, "graft-operator"), args, env)
}

func (o *operator) name() string { return filepath.Base(o.program) }

func (o *operator) start() {
	cmd := exec.Command(o.program, o.args...)
	cmd.Env = append([]string{"HOME=" + o.bench.dir, "GOGC=" + os.Getenv("GOGC")}, o.env...)
	o.Process = get(sandbox.StartProcess(cmd, filepath.Join(o.bench.dir, o.name()+".log")))
	o.bench.onStop(o.Kill)
}

// time starts the operator, and returns how long it took until the last wait ended.
func (o *operator) time(waits ...func()) timing {
	stop := stopwatch()
	o.start()
	timed := make(chan struct{})
	defer close(timed)
	go func() {
		select {
		case <-o.Done():
			o.bench.abort(fmt.Errorf("%s ended: %w", o.name(), o.Wait()))
		case <-timed:
		}
	}()
	for _, wait := range waits {
		wait()
	}
	return stop()
}

// startSettled starts the operator, and gives it the time to pass over all objects.
func (o *operator) startSettled() {
	o.start()
	time.Sleep(3*time.Second + time.Duration(o.bench.size)*5*time.Millisecond)
}

func (o *operator) stop() { must(o.Stop(time.Minute)) }

// requests counts a program's requests to a server, and the writes among them.
func requests(server *sandbox.ControlPlane, program string) (all, writes int) {
	for _, request := range get(server.Requests()) {
		if strings.HasPrefix(request.UserAgent, program) {
			if all++; request.IsWrite() {
				writes++
			}
		}
	}
	return all, writes
}

func (o *operator) requests(server *sandbox.ControlPlane) int {
	all, _ := requests(server, o.name())
	return all
}

// requestsEverywhere counts the operator's requests to all servers, and the writes among them.
func (o *operator) requestsEverywhere() (all, writes int) {
	for _, server := range o.bench.servers {
		a, w := requests(server, o.name())
		all, writes = all+a, writes+w
	}
	return all, writes
}

// settledWrites returns the operator's writes to the hub, once they have stopped.
func (o *operator) settledWrites() int {
	for before := -1; ; time.Sleep(3 * time.Second) {
		must(o.bench.ctx.Err())
		_, writes := requests(o.bench.fleet.Hub.ControlPlane, o.name())
		if writes == before {
			return writes
		}
		before = writes
	}
}

// finish reports the operator's hub writes and memory, and the writes of a restart. It leaves it stopped.
func (o *operator) finish() memory {
	b, writes := o.bench, o.settledWrites()
	b.report(o.name()+": hub writes an object", "%.2f", float64(writes-o.earlierWrites)/float64(b.size))
	used := memoryOf(o.PID())
	b.report(o.name()+": peak memory", "%d MiB, of which %d are the mapped binary", used.peak, used.mapped)
	o.stop()
	_, before := o.requestsEverywhere()
	o.startSettled()
	inHub := o.settledWrites() - writes
	_, after := o.requestsEverywhere()
	b.report(o.name()+": writes of a restart", "%d to the hub, %d elsewhere", inHub, after-before-inHub)
	o.stop()
	return used
}

func (b *bench) compareMemory(graft, peer memory) {
	if peer.peak > 0 {
		b.report("graft's share of that memory", "%.2f", float64(graft.peak)/float64(peer.peak))
	}
}
