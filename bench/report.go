package main

import (
	"fmt"
	"time"
)

// bar compares graft's time with another tool's.
type bar struct {
	job, peer    string
	graft, other time.Duration
}

func (b bar) ratio() float64 { return b.other.Seconds() / b.graft.Seconds() }

func (b *bench) report(what, format string, args ...any) {
	fmt.Printf("  %-44s %s\n", what, fmt.Sprintf(format, args...))
}

func (b *bench) reportTime(what string, took time.Duration) {
	if took < 100*time.Millisecond {
		b.report(what, "%.1f ms", 1000*took.Seconds())
		return
	}
	b.report(what, "%.2f s", took.Seconds())
}

func (b *bench) reportTiming(what string, t timing) {
	b.reportTime(what, t.took)
	b.report("  processor time", "%s", t)
}

func (b *bench) reportFloor(graft time.Duration, floor timing) {
	b.report("floor", "%.2f s; graft takes %.2f times as long", floor.took.Seconds(), graft.Seconds()/floor.took.Seconds())
	b.report("  processor time", "%s", floor)
}

// compare reports another tool's time, and adds it to the chart.
func (b *bench) compare(job string, graft time.Duration, peer string, other time.Duration) {
	added := bar{job, peer, graft, other}
	b.bars = append(b.bars, added)
	b.report(peer, "%.2f s; graft is %.1f times as fast", other.Seconds(), added.ratio())
}
