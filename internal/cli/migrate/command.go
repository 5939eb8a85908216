// Package migrate has the commands that clean, move, explain and compare objects, and crane's pipeline.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/graft-fleet/graft/internal/cli/console"
	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// AddCommands adds the commands to graft.
func AddCommands(root *cobra.Command) {
	root.AddCommand(newMigrate(), newClean(), newExplain(), newDiff(), newExport(), newTransform(), newApply(), newValidate())
	root.AddCommand(craneSideCommands()...)
	// Scripts for crane put it before the command's name, where it must be known to take no value.
	root.Flags().Bool("debug", false, "")
	cobra.CheckErr(root.Flags().MarkHidden("debug"))
}

// addRules adds --rules, and returns the loader of the catalogue.
func addRules(cmd *cobra.Command) func() (*ownership.Catalogue, error) {
	paths := cmd.Flags().StringArray("rules", nil, "A file that extends the catalogue of who writes what; may be repeated")
	cobra.CheckErr(cmd.MarkFlagFilename("rules", "yaml", "yml"))
	return func() (*ownership.Catalogue, error) { return ownership.Load(*paths...) }
}

func connect(ctx context.Context, flags *genericclioptions.ConfigFlags, concurrency int) (*cluster.Cluster, error) {
	config, err := console.RESTConfig(flags)
	if err != nil {
		return nil, err
	}
	return cluster.Connect(ctx, config, concurrency)
}

func namespaceOf(flags *genericclioptions.ConfigFlags) (string, error) {
	namespace, _, err := flags.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

// checkQuery catches what would otherwise fail once for each type.
func checkQuery(selector string, namespaces ...string) error {
	for _, namespace := range namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("%q is no valid name for a namespace", namespace)
		}
	}
	if _, err := labels.Parse(selector); err != nil {
		return fmt.Errorf("label selector: %w", err)
	}
	return nil
}

// readManifests reads the paths, or stdin if there are none.
func readManifests(cmd *cobra.Command, paths []string) ([]map[string]any, error) {
	if len(paths) == 0 {
		if terminal(cmd.InOrStdin()) {
			return nil, errors.New("name a file or a folder, or pipe objects in")
		}
		paths = []string{"-"}
	}
	objects, err := manifest.ReadPaths(cmd.InOrStdin(), paths...)
	return manifest.Contents(manifest.Distinct(objects)), err
}

func terminal(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// The colours of a terminal.
const (
	plain  = ""
	red    = "31"
	green  = "32"
	yellow = "33"
)

// page collects lines for people. What comes from objects is made safe for a terminal.
type page struct {
	out    io.Writer
	colour bool
	text   strings.Builder
}

func newPage(out io.Writer) *page {
	return &page{out: out, colour: terminal(out) && os.Getenv("NO_COLOR") == ""}
}

func (p *page) line(colour, format string, args ...any) {
	line := console.Text(fmt.Sprintf(format, args...))
	if p.colour && colour != plain {
		line = "\x1b[" + colour + "m" + line + "\x1b[0m"
	}
	p.text.WriteString(line + "\n")
}

func (p *page) flush() error {
	_, err := io.WriteString(p.out, p.text.String())
	p.text.Reset()
	return err
}

// outcomes lists the dropped objects with their reasons, and all notes.
func (p *page) outcomes(outcomes []ownership.Outcome) {
	for _, o := range outcomes {
		if o.Object == nil {
			p.line(plain, "dropped %s: %s", o.ID, strings.Join(slices.Concat([]string{o.Reason}, o.Notes), "; "))
			continue
		}
		for _, note := range o.Notes {
			p.line(yellow, "warning: %s: %s", o.ID, note)
		}
	}
}

// progress returns a reporter that keeps one line of a terminal current, and a function that clears it.
func progress(out io.Writer) (report func(phase string, done, total int), erase func()) {
	if !terminal(out) {
		return nil, func() {}
	}
	var last time.Time
	return func(phase string, done, total int) {
		if time.Since(last) > 50*time.Millisecond || done == total {
			last = time.Now()
			fmt.Fprintf(out, "\r\x1b[K%s %d/%d", phase, done, total)
		}
	}, func() { fmt.Fprint(out, "\r\x1b[K") }
}

// completeNamespaces completes a flag with the namespaces of a cluster.
func completeNamespaces(cmd *cobra.Command, flags func() *genericclioptions.ConfigFlags) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("namespace", func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		var completions []cobra.Completion
		if c, err := connect(ctx, flags(), 1); err == nil {
			t, _ := c.Types.Named("Namespace")
			names, _ := c.Names(ctx, t, "") // Without the right to list them, there is nothing to offer.
			for name := range names {
				completions = append(completions, name)
			}
		}
		slices.Sort(completions)
		return completions, cobra.ShellCompDirectiveNoFileComp
	}))
}
