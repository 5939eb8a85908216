// graft is the command line for fleets and migrations.
package main

import (
	"os"
	"runtime"

	"github.com/graft-fleet/graft/internal/cli"
	"github.com/graft-fleet/graft/internal/cli/console"
)

func main() {
	// Never touched, so it takes no memory. It spares a short run the collections of a heap that is still small.
	ballast := make([]byte, 32<<20)
	code := console.Run(cli.NewCommand())
	runtime.KeepAlive(ballast)
	os.Exit(code)
}
