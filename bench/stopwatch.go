package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// timing is how long something took, and which programs kept the processors busy meanwhile.
type timing struct {
	took time.Duration
	// busy is in seconds, by the program's name.
	busy map[string]float64
}

func (t timing) String() string {
	var shares []string
	for _, name := range slices.Sorted(maps.Keys(t.busy)) {
		if t.busy[name] >= 0.01 {
			shares = append(shares, fmt.Sprintf("%s %.2f s", name, t.busy[name]))
		}
	}
	return strings.Join(shares, ", ")
}

// stopwatch starts a timing, which the returned function ends.
func stopwatch() func() timing {
	before, started := processorTimes(os.Getpid()), time.Now()
	return func() timing {
		t := timing{took: time.Since(started), busy: processorTimes(os.Getpid())}
		for name := range t.busy {
			t.busy[name] -= before[name]
		}
		return t
	}
}

// processorTimes returns the seconds that a process and its live descendants have used. Only Linux tells them.
func processorTimes(root int) map[string]float64 {
	processes, _ := procfs.AllProcs()
	children, used := map[int][]procfs.ProcStat{}, map[string]float64{}
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil { // It may have ended.
			if children[stat.PPID] = append(children[stat.PPID], stat); stat.PID == root {
				used[stat.Comm] = stat.CPUTime()
			}
		}
	}
	for next := children[root]; len(next) > 0; next = append(next[1:], children[next[0].PID]...) {
		used[next[0].Comm] += next[0].CPUTime()
	}
	return used
}

// processorTime returns what one live process has used.
func processorTime(pid int) time.Duration {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	stat, _ := process.Stat() // An ended process has none.
	return time.Duration(stat.CPUTime() * float64(time.Second))
}
