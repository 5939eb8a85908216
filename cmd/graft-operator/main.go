// graft-operator runs graft's controllers.
package main

import (
	"os"

	"github.com/graft-fleet/graft/internal/cli/console"
	"github.com/graft-fleet/graft/internal/operator"
)

func main() { os.Exit(console.Run(operator.NewCommand())) }
