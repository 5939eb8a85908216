// Package faults runs the built binaries twice on one script, once with faults, and compares the outcomes.
// See docs/reliability.md.
package faults
