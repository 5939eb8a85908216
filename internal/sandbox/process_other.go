//go:build !linux

package sandbox

import "syscall"

// Without a parent-death signal, children stay in our group so that the terminal's signals reach them.
func childAttributes(bool) *syscall.SysProcAttr { return nil }
