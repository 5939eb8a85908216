package charts

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/graft-fleet/graft/internal/expect"
)

func opened(t *testing.T, more ...string) *Chart {
	t.Helper()
	chart, err := open(t.Context(), "r", pack(t, more...))
	expect.NoError(t, err)
	return chart
}

func within(t *testing.T, limit budget) {
	before := chartBudget
	chartBudget = limit
	t.Cleanup(func() { chartBudget = before })
}

func text(rendered *Rendered, err error) string {
	if err != nil {
		return err.Error()
	}
	all := ""
	for _, file := range rendered.Files {
		all += file.Name + ": " + string(file.Data) + ";"
	}
	return all
}

const endless = `{{ range 100000000000 }}{{ end }}`

func TestValuesKeepTheirTypesOnTheWay(t *testing.T) {
	chart := opened(t, "templates/NOTES.txt", `{{ range $key, $value := .Values }}{{ if ne $key "sub" }}{{ printf "%T=%v " $value $value }}{{ end }}{{ end }}`,
		"values.yaml", "z: 1", "charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}", "charts/sub/templates/a.yaml", "a: {{ .Values.a }}")
	rendered, err := chart.Render(t.Context(), "a", Rendering{Values: map[string]any{
		"a": float64(2), "b": int64(1_000_000), "c": "\xff", "d": []any{nil, true}, "e": map[string]any{}, "sub": map[string]any{"a": "{{ b }}"},
	}}, nil)
	const want = "charts/sub/templates/a.yaml: a: {{ b }};templates/NOTES.txt: float64=2 int64=1000000 string=\xff []interface {}=[<nil> true] map[string]interface {}=map[] float64=1 ;"
	if got := text(rendered, err); got != want || rendered.Chart.Values["z"] != 1.0 || len(rendered.Chart.Templates) != 1 {
		t.Errorf("have %q and %+v", got, rendered)
	}
}

func TestAChartThatPassesALimitIsRefused(t *testing.T) {
	aliases := "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 200) + "]"
	for name, template := range map[string]string{
		"doubling":       `{{ $s := "x" }}{{ range 60 }}{{ $s = printf "%s%s" $s $s }}{{ end }}`,
		"one allocation": `{{ repeat 1000000000 "x" }}`,
		"recursion":      `{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ $d }}`,
		"aliases":        aliases,
	} {
		t.Run(name, func(t *testing.T) {
			chart := opened(t, "templates/a.yaml", template)
			within(t, budget{time.Minute, 64 << 20})
			if got := text(chart.Render(t.Context(), "a", Rendering{}, nil)); got != "rendering the chart takes more than the limit of 64 MiB of memory" {
				t.Errorf("have %.200s", got)
			}
		})
	}
	schema := `{"$ref": "#/$defs/0", "$defs": {"60": true`
	for i := range 60 {
		schema += fmt.Sprintf(`, "%d": {"allOf": [{"$ref": "#/$defs/%d"}, {"$ref": "#/$defs/%[2]d"}]}`, i, i+1)
	}
	chart := opened(t, "templates/a.yaml", endless, "values.schema.json", schema+"}}")
	within(t, budget{100 * time.Millisecond, 1 << 30})
	if _, err := chart.Prepare(t.Context(), "a", nil); !strings.Contains(fmt.Sprint(err), "100ms of processor time") {
		t.Errorf("an endless schema: %v", err)
	}
	// The second is answered from memory, or it would name its own budget.
	for range 2 {
		if got := text(chart.Render(t.Context(), "a", Rendering{}, nil)); !strings.Contains(got, "100ms of processor time") {
			t.Errorf("an endless template: %s", got)
		}
		chartBudget.Time *= 2
	}
}

func TestLargeOutputIsRefused(t *testing.T) {
	if got := text(opened(t, "templates/a.yaml", `{{ repeat 34000000 "x" }}`).Render(t.Context(), "a", Rendering{}, nil)); got != errManifestTooLarge.Error() {
		t.Errorf("have %.200s", got)
	}
}

func TestEndlessChartsLeaveChildrenForOthers(t *testing.T) {
	chart, other := opened(t, "templates/a.yaml", `{{ if .Values.loop }}{{ $_ := lookup "" "" "" "" }}`+endless+`{{ end }}ok`), opened(t, "templates/a.yaml", "ok")
	within(t, budget{time.Hour, 1 << 30})
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	running := make(chan struct{}, 2*maxChildren)
	for range 2 * maxChildren {
		group.Go(func() {
			_, err := chart.Render(ctx, "a", Rendering{Values: map[string]any{"loop": true}}, func(Lookup) (map[string]any, error) {
				running <- struct{}{}
				return nil, nil
			})
			if !errors.Is(err, context.Canceled) {
				t.Errorf("have %v", err)
			}
		})
	}
	for range maxChildren / 2 {
		<-running
	}
	if got := text(chart.Render(ctx, "b", Rendering{}, nil)) + text(other.Render(ctx, "a", Rendering{}, nil)); strings.Count(got, "ok;") != 2 {
		t.Errorf("have %s", got)
	}
	cancel()
	group.Wait()
}

func TestASlowLookupHoldsNoChild(t *testing.T) {
	chart := opened(t, "templates/a.yaml", `{{ range .Values.times | int }}{{ (lookup "v1" "A" "" (toString .)).n }}{{ end }}`)
	asked, answer := make(chan struct{}, maxChildren), make(chan struct{})
	var group sync.WaitGroup
	for range maxChildren / 2 {
		group.Go(func() {
			got := text(chart.Render(t.Context(), "a", Rendering{Values: map[string]any{"times": 2.0}}, func(Lookup) (map[string]any, error) {
				asked <- struct{}{}
				<-answer
				return map[string]any{"n": int64(10_000_000)}, nil
			}))
			if got != "templates/a.yaml: 1000000010000000;" {
				t.Errorf("have %s", got)
			}
		})
		<-asked
	}
	got := text(chart.Render(t.Context(), "a", Rendering{Values: map[string]any{"times": 1e9}}, func(Lookup) (map[string]any, error) { return map[string]any{}, nil }))
	if close(answer); !strings.Contains(got, "limit of 1000 lookups") {
		t.Errorf("have %.200s", got)
	}
	group.Wait()
}

func TestEndlessTasksOfOneChartLetItsOthersPass(t *testing.T) {
	chart := opened(t, "templates/a.yaml", `{{ $_ := lookup "" "" "" "" }}{{ if .Values.loop }}`+endless+`{{ end }}{{ if .Values.grow }}{{ repeat 1000000000 "x" }}{{ end }}ok`)
	within(t, budget{time.Hour, 256 << 20})
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	running := make(chan struct{}, maxChildren)
	render := func(key string) string {
		return text(chart.Render(ctx, "a", Rendering{Values: map[string]any{key: true}}, func(Lookup) (map[string]any, error) {
			if key == "loop" {
				running <- struct{}{}
			}
			return nil, nil
		}))
	}
	// The lane must not run empty, as it does not while a fleet's Plugins wait.
	_, leave := children.join(lane{"a", chart.name}, maxChildren/2)
	defer leave()
	if got := render("grow"); !strings.Contains(got, "limit of 256 MiB") {
		t.Errorf("have %.200s", got)
	}
	for range maxChildren / 2 {
		group.Go(func() {
			if got := render("loop"); got != context.Canceled.Error() {
				t.Errorf("have %s", got)
			}
		})
	}
	for range maxChildren / 2 {
		<-running
	}
	if got := render("other"); !strings.Contains(got, "ok;") {
		t.Errorf("have %s", got)
	}
	cancel()
	group.Wait()
}
