// graft is the command line for fleets and migrations.
package main

import (
	"os"

	"github.com/graft-fleet/graft/internal/cli"
	"github.com/graft-fleet/graft/internal/cli/console"
)

func main() { os.Exit(console.Run(cli.NewCommand())) }
