// terraform-provider-kubernetes is the Terraform and OpenTofu provider graft-fleet/kubernetes.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/graft-fleet/graft/internal/terraform/provider"
	"github.com/graft-fleet/graft/internal/version"
)

func main() {
	showVersion := flag.Bool("version", false, "print the version")
	if flag.Parse(); *showVersion {
		fmt.Println("terraform-provider-kubernetes", version.String())
	} else if err := provider.Serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
