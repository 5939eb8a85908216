//go:build !linux

package main

// Only Linux tells another process's peak size.
func memoryOf(int) memory { return memory{} }

func forgetPages(string) {}
