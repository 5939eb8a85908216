package charts

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// A chart is a tenant's program, and Go can stop neither a goroutine nor its allocations. So all that interprets one
// runs in a child process, which is this same binary. The child ends itself when a task passes its budget.

const (
	childVariable = "GRAFT_CHART_CHILD"
	// maxMessageLength bounds an error's text, and a lookup's arguments.
	maxMessageLength = 8 << 10
	ordinaryMemory   = 32 << 20
)

// The exit codes of a child.
const (
	exitOutOfMemory = 71
	exitOutOfTime   = 72
)

// This is no subcommand, so that every binary with this package can be its own child, a test's too.
func init() {
	if os.Getenv(childVariable) != "" {
		c := &child{in: msgpack.NewDecoder(bufio.NewReader(os.Stdin)), out: os.Stdout}
		c.serve()
		os.Exit(0)
	}
}

// budget is what one task may use. Time is the processor's, so that a busy machine fails no chart.
type budget struct {
	Time   time.Duration
	Memory int64
}

// task is a request to a child. Exactly one of the last four fields is set.
type task struct {
	Budget budget
	// Input is a chart's archive, or an index.
	Input   []byte
	Find    *indexQuery
	Inspect bool
	Prepare *Rendering
	Render  *Rendering
}

// reply is a child's message: a template's question, or else the end of its task.
type reply struct {
	Lookup *Lookup

	Error    string
	Breach   *SchemaError
	Entry    indexEntry
	Facts    Facts
	CRDs     []File
	Rendered *Rendered
}

// lookupAnswer has the JSON of what a template looked up. Without any, the template is to stop.
type lookupAnswer struct{ JSON []byte }

type child struct {
	in  *msgpack.Decoder
	out *os.File
	// last is the chart of the task before, which a fleet's next task mostly has too.
	last *unpacked
}

// serve ends when the parent closes the pipe, or dies.
func (c *child) serve() {
	for {
		var t task
		if c.in.Decode(&t) != nil {
			return
		}
		stop := watch(t.Budget)
		result, err := c.do(t)
		if breach, ok := errors.AsType[*SchemaError](err); ok {
			result = reply{Breach: breach}
		} else if err != nil {
			result = reply{Error: fmt.Sprintf("%.*s", maxMessageLength, err)}
		}
		err = c.send(result)
		if stop(); err != nil {
			return
		}
		// One task's garbage must not count against the next.
		if memoryInUse() > ordinaryMemory {
			debug.FreeOSMemory()
		}
	}
}

func (c *child) do(t task) (result reply, err error) {
	if t.Find != nil {
		result.Entry, err = t.Find.in(t.Input)
		return result, err
	}
	if c.last, err = c.last.orUnpack(t.Input); err != nil {
		return result, err
	}
	switch {
	case t.Inspect:
		result.Facts, err = c.last.inspect()
	case t.Prepare != nil:
		result.CRDs, err = c.last.prepare(t.Prepare.Values)
	default:
		result.Rendered, err = c.last.render(t.Render, c.lookup)
	}
	return result, err
}

func (c *child) send(message reply) error {
	data, err := msgpack.Marshal(message)
	if err == nil && len(data) > maxReplyBytes {
		data, err = msgpack.Marshal(reply{Error: errManifestTooLarge.Error()})
	}
	if err == nil {
		_, err = c.out.Write(data)
	}
	return err
}

func (c *child) lookup(question Lookup) ([]byte, error) {
	if len(fmt.Sprint(question)) > maxMessageLength {
		return nil, errors.New("no object has so long a name")
	}
	var answer lookupAnswer
	if c.send(reply{Lookup: &question}) != nil || c.in.Decode(&answer) != nil || answer.JSON == nil {
		return nil, errors.New("the lookup has no answer")
	}
	return answer.JSON, nil
}

// watch ends the process if it passes a budget before stop is called.
func watch(limit budget) (stop func()) {
	// Garbage is collected before it can count against the limit.
	debug.SetMemoryLimit(limit.Memory * 3 / 4)
	deadline := processorTime() + limit.Time
	var stopped atomic.Bool
	go func() {
		for range time.Tick(5 * time.Millisecond) {
			switch {
			case stopped.Load():
				return
			case memoryInUse() > limit.Memory:
				os.Exit(exitOutOfMemory)
			case processorTime() > deadline:
				os.Exit(exitOutOfTime)
			}
		}
	}()
	return func() { stopped.Store(true) }
}

func memoryInUse() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/memory/classes/heap/free:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64() - samples[2].Value.Uint64())
}
