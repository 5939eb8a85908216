package charts

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

const (
	// idleLife is how long a child waits for another task before its memory is given back.
	idleLife = 15 * time.Second
	// shortTry is the processor time in which most charts render.
	shortTry = 300 * time.Millisecond
	slowLane = "slow"
)

var (
	chartBudget = budget{Time: 10 * time.Second, Memory: 512 << 20}
	// A parsed index takes some ten times its size.
	indexBudget = budget{Time: 30 * time.Second, Memory: 1 << 30}
	// maxChildren bounds the processes, and so their memory together.
	maxChildren = min(max(runtime.GOMAXPROCS(0), 4), 8)
	children    = &pool{lanes: map[lane]*queue{}}
)

// ErrCrashed says that a child was killed, or met a fault of Helm's.
var ErrCrashed = errors.New("the process for the chart ended early")

// LimitError says that a chart passed its budget. It quotes nothing of the chart or its values.
type LimitError struct{ Limit string }

func (e *LimitError) Error() string { return "more than the limit of " + e.Limit }

func isLimit(err error) bool {
	_, found := errors.AsType[*LimitError](err)
	return found
}

// describe says what passed a limit. Other errors speak for themselves.
func describe(doing string, err error) error {
	if isLimit(err) {
		return fmt.Errorf("%s takes %w", doing, err)
	}
	return err
}

// lane names tasks that share a number of children. The zero value is for all of them.
type lane struct{ tenant, chart string }

type queue struct {
	slots chan struct{}
	users int
	// troubled says that a task has passed a limit since the lane was last empty.
	troubled atomic.Bool
}

// pool runs tasks in children.
type pool struct {
	mu    sync.Mutex // Guards the fields below.
	lanes map[lane]*queue
	idle  []*process
}

// run has a child do a task. Neither one chart nor one tenant gets all children, so their endless tasks delay no other.
// Once a task has passed a limit, those in line behind it get a short try. One that needs more goes to the tenant's slow lane.
func (p *pool) run(ctx context.Context, in lane, t task, lookup func(Lookup) []byte) (reply, error) {
	own, leave := p.join(in, maxChildren/2)
	defer leave()
	shortened := false
	result, err := p.inTurn(ctx, own, in.tenant, func() (reply, error) {
		first := t
		if shortened = own.troubled.Load() && t.Budget.Time > shortTry; shortened {
			first.Budget.Time = shortTry
		}
		result, err := p.do(ctx, first, lookup)
		if isLimit(err) {
			own.troubled.Store(true)
		}
		return result, err
	})
	if !shortened || !isLimit(err) {
		return result, err
	}
	slow, leave := p.join(lane{in.tenant, slowLane}, 1)
	defer leave()
	return p.inTurn(ctx, slow, in.tenant, func() (reply, error) { return p.do(ctx, t, lookup) })
}

// inTurn calls do once it has a place in a lane, among the tenant's tasks, and among all.
func (p *pool) inTurn(ctx context.Context, own *queue, tenant string, do func() (reply, error)) (reply, error) {
	tenants, leave := p.join(lane{tenant: tenant}, maxChildren-1)
	defer leave()
	all, leave := p.join(lane{}, maxChildren)
	defer leave()
	for _, q := range []*queue{own, tenants, all} {
		select {
		case q.slots <- struct{}{}:
			defer func() { <-q.slots }()
		case <-ctx.Done():
			return reply{}, ctx.Err()
		}
	}
	return do()
}

func (p *pool) do(ctx context.Context, t task, lookup func(Lookup) []byte) (reply, error) {
	worker, err := p.take()
	if err != nil {
		return reply{}, fmt.Errorf("start a process for the chart: %w", err)
	}
	stop := context.AfterFunc(ctx, worker.kill)
	result, err := worker.exchange(t, lookup)
	if !stop() {
		worker.end()
		return reply{}, ctx.Err()
	}
	if err != nil {
		return reply{}, worker.causeOfEnd(t.Budget)
	}
	p.put(worker)
	switch {
	case result.Breach != nil:
		return result, result.Breach
	case result.Error != "":
		return result, errors.New(result.Error)
	}
	return result, nil
}

func (p *pool) join(name lane, size int) (q *queue, leave func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lanes[name] == nil {
		p.lanes[name] = &queue{slots: make(chan struct{}, size)}
	}
	q = p.lanes[name]
	q.users++
	return q, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if q.users--; q.users == 0 {
			delete(p.lanes, name)
		}
	}
}

func (p *pool) take() (*process, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		worker := p.idle[last]
		worker.retire.Stop()
		p.idle = p.idle[:last]
		return worker, nil
	}
	p.mu.Unlock()
	return start()
}

func (p *pool) put(worker *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, worker)
	worker.retire = time.AfterFunc(idleLife, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if at := slices.Index(p.idle, worker); at >= 0 {
			p.idle = slices.Delete(p.idle, at, at+1)
			go worker.end()
		}
	})
}

// process is the parent's end of a child.
type process struct {
	cmd    *exec.Cmd
	in     io.Writer
	out    *msgpack.Decoder
	log    crashLog
	retire *time.Timer
}

func start() (*process, error) {
	// On Linux, this name still works after the file was replaced.
	self, err := "/proc/self/exe", error(nil)
	if runtime.GOOS != "linux" {
		if self, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	p := &process{cmd: exec.Command(self)}
	// It gets none of the operator's tokens. With two threads, its watch runs whatever the task does.
	p.cmd.Args, p.cmd.Env = []string{os.Args[0], "(charts)"}, []string{childVariable + "=1", "GOMAXPROCS=2"}
	if zone, set := os.LookupEnv("TZ"); set {
		p.cmd.Env = append(p.cmd.Env, "TZ="+zone)
	}
	p.cmd.Stderr = &p.log
	if p.in, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.out = msgpack.NewDecoder(bufio.NewReader(out))
	return p, p.cmd.Start()
}

func (p *process) exchange(t task, lookup func(Lookup) []byte) (reply, error) {
	for message := any(t); ; {
		var result reply
		data, err := msgpack.Marshal(message)
		if err == nil {
			_, err = p.in.Write(data)
		}
		if err == nil {
			err = p.out.Decode(&result)
		}
		if err != nil || result.Lookup == nil {
			return result, err
		}
		message = lookupAnswer{lookup(*result.Lookup)}
	}
}

func (p *process) kill() { _ = p.cmd.Process.Kill() } // It may have ended already.

func (p *process) end() {
	p.kill()
	_ = p.cmd.Wait() // The state has the outcome.
}

func (p *process) causeOfEnd(limit budget) error {
	p.end()
	switch code := p.cmd.ProcessState.ExitCode(); {
	case code == exitOutOfTime:
		return &LimitError{fmt.Sprintf("%v of processor time", limit.Time)}
	case code == exitOutOfMemory, p.log.outOfMemory:
		return &LimitError{fmt.Sprintf("%d MiB of memory", limit.Memory>>20)}
	}
	return fmt.Errorf("%w: %s", ErrCrashed, p.cmd.ProcessState)
}

// crashLog notes whether the system refused a child memory. It keeps no text, since Helm's warnings quote values.
type crashLog struct{ outOfMemory bool }

func (l *crashLog) Write(text []byte) (int, error) {
	l.outOfMemory = l.outOfMemory || bytes.Contains(text, []byte("out of memory")) || bytes.Contains(text, []byte("stack overflow"))
	return len(text), nil
}
