// Command bench times graft's built binaries against real API servers, and verifies what they leave behind.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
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
	{"instructions", 1000, instructionsToSecrets},
	{"clusters", 200, secretsToClusters},
	{"clusters-50ms", 200, secretsToDistantClusters},
	{"releases", 200, presetToReleases},
	{"change", 200, changeToCluster},
	{"secrets", 1000, itemsToSecrets},
	{"rotation", 300, rotationToRollouts},
	{"migrate", 2000, createdNamespaceToCluster},
	{"migrate-applied", 2000, appliedNamespaceToCluster},
	{"transform", 2000, exportToOutput},
	{"typed", 200, typedResources},
	{"configmaps", 200, typedConfigMaps},
	{"manifests", 200, manifestResources},
	{"commands", 200, smallCommands},
	{idleJob, 50, tenIdleMinutes},
}

// idleJob takes ten minutes, so it runs only by name.
const idleJob = "idle"

type settings struct {
	binaries, peers, chart string
	scale                  float64
	alone                  bool
	operatorFlags          []string
}

func main() {
	log.SetLogger(logr.Discard())
	s := settings{peers: os.Getenv("PEERS")}
	cmd := &cobra.Command{Use: "bench [JOB]...", Short: "Time graft's binaries against real API servers"}
	cmd.Flags().StringVar(&s.binaries, "bin", "bin", "The folder with graft's binaries")
	cmd.Flags().Float64Var(&s.scale, "scale", 1, "Multiplies each job's size")
	cmd.Flags().BoolVar(&s.alone, "alone", false, "Run no other tool: compare with the floor only")
	cmd.Flags().StringVar(&s.chart, "chart", "", "An SVG file to draw the comparisons into")
	cmd.Flags().StringArrayVar(&s.operatorFlags, "operator-flag", nil, "A further flag for graft-operator, such as --pprof-bind-address=127.0.0.1:6060")
	cmd.RunE = func(cmd *cobra.Command, names []string) (err error) {
		if s.binaries, err = filepath.Abs(s.binaries); err != nil {
			return err
		}
		if s.peers != "" && !s.alone && os.Getenv(isolatedVariable) == "" {
			return rerunIsolated(cmd.Context())
		}
		return runJobs(cmd.Context(), names, s)
	}
	os.Exit(console.Run(cmd))
}

func runJobs(ctx context.Context, names []string, s settings) error {
	for _, name := range names {
		if !slices.ContainsFunc(jobs, func(j job) bool { return j.name == name }) {
			return fmt.Errorf("there is no job %q", name)
		}
	}
	var bars []bar
	for _, j := range jobs {
		if !slices.Contains(names, j.name) && (len(names) > 0 || j.name == idleJob) {
			continue
		}
		b := &bench{ctx: ctx, settings: s, size: max(1, int(float64(j.size)*s.scale))}
		fmt.Printf("%s, %d objects\n", j.name, b.size)
		if err := b.run(j.run); err != nil {
			return fmt.Errorf("%s: %w", j.name, err)
		}
		bars = append(bars, b.bars...)
	}
	if s.chart == "" {
		return nil
	}
	return os.WriteFile(s.chart, drawChart(bars), 0o644)
}
