package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"
)

var statusLine = regexp.MustCompile(`(\w+):\s*(\d+) kB`)

// memoryOf returns the peak resident size of a live process, and how much of its size now is mapped files.
func memoryOf(pid int) (m memory) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // An ended process has none.
	for _, line := range statusLine.FindAllStringSubmatch(string(status), -1) {
		switch size := get(strconv.Atoi(line[2])) >> 10; line[1] {
		case "VmHWM":
			m.peak = size
		case "RssFile":
			m.mapped = size
		}
	}
	return m
}

// forgetPages makes a program's next start read it from disk, as on a node. Linux maps far more
// of a file that has just been written, so that the binary built last would look the largest.
func forgetPages(program string) {
	file := get(os.Open(program))
	defer func() { must(file.Close()) }()
	must(file.Sync())
	must(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
}
