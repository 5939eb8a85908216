// Command bench times graft's built binaries against real API servers, and verifies what they leave behind.
package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/graft-fleet/graft/internal/cli/console"
)

// job is one row of the report. Each gets servers of its own.
type job struct {
	name string
	// size is the number of objects at scale 1.
	size int
	run  func(*bench)
}

var jobs = []job{
	{"shoots", 1000, shootsToSecrets},
	{"clusters", 200, secretsToClusters},
	{"clusters-50ms", 200, secretsToDistantClusters},
	{"releases", 200, presetToReleases},
	{"change", 200, changeToCluster},
}

func main() {
	log.SetLogger(logr.Discard())
	cmd := &cobra.Command{Use: "bench [JOB]...", Short: "Time graft's binaries against real API servers"}
	binaries := cmd.Flags().String("bin", "bin", "The folder with graft's binaries")
	scale := cmd.Flags().Float64("scale", 1, "Multiplies each job's size")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return runJobs(cmd.Context(), names, *binaries, *scale)
	}
	os.Exit(console.Run(cmd))
}

func runJobs(ctx context.Context, names []string, binaries string, scale float64) error {
	for _, name := range names {
		if !slices.ContainsFunc(jobs, func(j job) bool { return j.name == name }) {
			return fmt.Errorf("there is no job %q", name)
		}
	}
	for _, j := range jobs {
		if len(names) > 0 && !slices.Contains(names, j.name) {
			continue
		}
		b := &bench{ctx: ctx, binaries: binaries, size: max(1, int(float64(j.size)*scale))}
		fmt.Printf("%s, %d objects\n", j.name, b.size)
		if err := b.run(j.run); err != nil {
			return fmt.Errorf("%s: %w", j.name, err)
		}
	}
	return nil
}
