// Package version tells which build of graft is running.
package version

import "runtime/debug"

// release is set by the linker in release builds.
var release string

// String returns the release's version, else the module's as the Go tool recorded it.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
