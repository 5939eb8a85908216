// graft-crane-plugin runs graft's cleaner inside crane, which starts it once for each object.
package main

import (
	"fmt"
	"os"

	"github.com/graft-fleet/graft/internal/migrate/plugin"
	"github.com/graft-fleet/graft/internal/version"
)

func main() {
	switch {
	case len(os.Args) == 1:
		os.Exit(plugin.Serve(os.Stdin, os.Stdout, os.Stderr))
	case os.Args[1] == "--version":
		fmt.Println("graft-crane-plugin version", version.String())
	default:
		fmt.Println("Copy this program into ~/.local/share/crane/plugins, and crane transform runs it as GraftPlugin.")
		if os.Args[1] != "--help" && os.Args[1] != "-h" {
			os.Exit(1)
		}
	}
}
