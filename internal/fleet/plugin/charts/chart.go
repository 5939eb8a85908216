package charts

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	chartcommon "helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
)

const (
	maxLookups     = 1000
	maxLookupBytes = 64 << 20
	// lookupPatience is how long a child waits for a cluster in one task, while others may be waiting for the child.
	lookupPatience = time.Second
	// limitMemory is how long the same task is refused without another try.
	limitMemory = 10 * time.Minute
)

// Facts are what is known of a chart without its values.
type Facts struct {
	ID desired.ChartID
	// NeedsCapabilities is false if rendering cannot depend on the cluster's version or APIs, which saves discovery.
	NeedsCapabilities bool
	// Plain is true if the chart has neither CRDs nor a schema.
	Plain bool
}

// Chart is a fetched chart. It is shared, and stays packed.
type Chart struct {
	Facts
	packed []byte
	// name tells it from all other charts.
	name string

	mu sync.Mutex // Guards refused.
	// refused has the tasks that passed a limit, by their digest.
	refused map[[sha256.Size]byte]refusal
}

type refusal struct {
	err   error
	until time.Time
}

// Rendering is what a chart is rendered with. Capabilities may be nil.
type Rendering struct {
	Values       map[string]any
	Release      chartcommon.ReleaseOptions
	Capabilities *chartcommon.Capabilities
}

// Rendered is a chart's output.
type Rendered struct {
	// Chart is what a release records: no subcharts, and the values that it imports from them.
	Chart *helmchart.Chart
	// Files are named from the chart's folder.
	Files []File
}

// File is a rendered template, or a file of CRDs.
type File struct {
	Name string
	Data []byte
}

// Lookup is a template's call of lookup.
type Lookup struct{ APIVersion, Kind, Namespace, Name string }

func open(ctx context.Context, repository string, packed []byte) (*Chart, error) {
	c := &Chart{packed: packed, name: fmt.Sprintf("%x", sha256.Sum256(packed)), refused: map[[sha256.Size]byte]refusal{}}
	result, err := c.run(ctx, repository, task{Inspect: true}, nil)
	if err != nil {
		return nil, describe("loading it", err)
	}
	c.Facts = result.Facts
	return c, nil
}

// Prepare checks values against the schemas, and returns the CRDs, of the chart and the subcharts that the values enable.
func (c *Chart) Prepare(ctx context.Context, tenant string, values map[string]any) ([]File, error) {
	result, err := c.run(ctx, tenant, task{Prepare: &Rendering{Values: values}}, nil)
	return result.CRDs, describe("checking the chart's values and CRDs", err)
}

// Render runs the templates. Tenants take turns at that.
func (c *Chart) Render(ctx context.Context, tenant string, input Rendering, lookup func(Lookup) (map[string]any, error)) (*Rendered, error) {
	answers := &lookups{ask: lookup, known: map[Lookup][]byte{}}
	for {
		answers.patience = lookupPatience
		result, err := c.run(ctx, tenant, task{Render: &input}, answers.answer)
		// A slow cluster is waited for without a child. The templates then start again, with its answer at hand.
		if answers.late == nil && answers.err == nil {
			return result.Rendered, describe("rendering the chart", err)
		}
		if answers.late != nil {
			answers.note(<-answers.late)
		}
		if answers.err != nil {
			return nil, describe("rendering the chart", answers.err)
		}
	}
}

// run remembers a task that passed a limit, since its Plugin will be tried again and again.
func (c *Chart) run(ctx context.Context, tenant string, t task, lookup func(Lookup) []byte) (reply, error) {
	var text bytes.Buffer
	if err := msgpack.NewEncoder(&text).SetSortMapKeys(true).Encode(t); err != nil {
		return reply{}, err
	}
	digest := sha256.Sum256(text.Bytes())
	c.mu.Lock()
	before := c.refused[digest]
	c.mu.Unlock()
	if time.Now().Before(before.until) {
		return reply{}, before.err
	}
	t.Budget, t.Input = chartBudget, c.packed
	result, err := children.run(ctx, lane{tenant, c.name}, t, lookup)
	if isLimit(err) {
		c.mu.Lock()
		defer c.mu.Unlock()
		maps.DeleteFunc(c.refused, func(_ [sha256.Size]byte, old refusal) bool { return time.Now().After(old.until) })
		c.refused[digest] = refusal{err, time.Now().Add(limitMemory)}
	}
	return result, err
}

// lookups answers the questions of one rendering.
type lookups struct {
	ask      func(Lookup) (map[string]any, error)
	known    map[Lookup][]byte
	size     int
	patience time.Duration
	// late brings the answer that the child did not wait for.
	late chan found
	err  error
}

type found struct {
	question Lookup
	json     []byte
	err      error
}

// answer returns nil if the templates are to stop.
func (l *lookups) answer(question Lookup) []byte {
	if known, asked := l.known[question]; asked {
		return known
	}
	done, start := make(chan found, 1), time.Now()
	go func() {
		f := found{question: question}
		var object map[string]any
		if object, f.err = l.ask(question); f.err == nil {
			f.json, f.err = json.Marshal(object)
		}
		done <- f
	}()
	select {
	case f := <-done:
		l.patience -= time.Since(start)
		l.note(f)
	case <-time.After(l.patience):
		l.late = done
	}
	return l.known[question]
}

func (l *lookups) note(f found) {
	l.late, l.size = nil, l.size+len(f.json)
	switch {
	case f.err != nil:
		l.err = f.err
	case len(l.known) == maxLookups:
		l.err = &LimitError{fmt.Sprintf("%d lookups", maxLookups)}
	case l.size > maxLookupBytes:
		l.err = &LimitError{fmt.Sprintf("%d MiB of looked-up objects", maxLookupBytes>>20)}
	default:
		l.known[f.question] = f.json
	}
}
