package migrate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/graft-fleet/graft/internal/migrate/pipeline"
	"github.com/graft-fleet/graft/pkg/ownership"
)

func newTransform() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "transform [STAGE]...",
		Short: "Turn an export into kustomize stages that clean it, as crane does",
		Long: `Turn an export into kustomize stages that clean it, as crane does.

A stage is a folder NUMBER_NAME. A name that ends in Plugin runs that plugin, and any other makes a
stage for you to edit. Your edits survive every later run, also with --overwrite.

Every program in --plugin-dir, /usr/local/share/crane/plugins and /usr/share/crane/plugins is run as a
plugin. Of those in ./plugins, only one whose name ends in Plugin or that has the text requestVersion is.`,
		Example: `  graft transform
  graft transform --overwrite --optional-flags '{"registry-replacement":"docker.io=mirror.example"}'
  graft transform MyEdits`,
	}
	t, debug, catalogue, flags := &pipeline.Transform{}, addCraneFlags(cmd), addRules(cmd), cmd.Flags()
	home, _ := os.UserHomeDir() // Without one, the default names no folder.
	pluginDir := cmd.PersistentFlags().StringP("plugin-dir", "p", filepath.Join(home, ".local", "share", "crane", "plugins"), "A folder of binary plugins")
	cmd.PersistentFlags().StringSliceVarP(&t.Skip, "skip-plugins", "s", nil, "Plugins to leave out")
	flags.StringVarP(&t.ExportDir, "export-dir", "e", "export", "The folder to read")
	flags.StringVarP(&t.TransformDir, "transform-dir", "t", "transform", "The folder of stages")
	flags.BoolVar(&t.Overwrite, "overwrite", false, "Generate filled stages again")
	options := flags.String("optional-flags", "", "Options for all plugins, as a JSON object of strings")
	stageOptions := flags.StringArray("stage-optionals", nil, "Options for one stage, as NAME=JSON; may be repeated")
	instructions := flags.String("instructions-file", "", "A YAML file that lists the stages and their options")
	kustomizeArgs := addKustomizeArgs(cmd)
	plugins := func(cmd *cobra.Command) ([]pipeline.Plugin, error) {
		return pipeline.FindPlugins(cmd.Context(), *pluginDir, t.Skip, logTo(cmd))
	}
	cmd.Args, cmd.ValidArgsFunction = cobra.ArbitraryArgs, completeStages(&t.TransformDir)
	cmd.AddCommand(newPluginList("list-plugins", "List the plugins", false, plugins), newPluginList("optionals", "List the plugins' options", true, plugins))
	cmd.RunE = func(cmd *cobra.Command, stages []string) error {
		t.Stages, t.Debug, t.Log = stages, *debug, logTo(cmd)
		t.Outcomes = func(outcomes []ownership.Outcome) {
			log := newPage(cmd.ErrOrStderr())
			log.outcomes(outcomes)
			_ = log.flush() // There is nowhere else to report it.
		}
		var errs [4]error
		t.Catalogue, errs[0] = catalogue()
		t.Builder, errs[1] = pipeline.NewBuilder(*kustomizeArgs)
		errs[2] = readOptions(t, *options, *stageOptions, *instructions)
		t.Plugins, errs[3] = plugins(cmd)
		if err := errors.Join(errs[:]...); err != nil {
			return err
		}
		return t.Run(cmd.Context())
	}
	return cmd
}

func readOptions(t *pipeline.Transform, options string, stageOptions []string, instructions string) (err error) {
	if t.Options, err = pipeline.ParseOptions(options); err != nil {
		return fmt.Errorf("--optional-flags: %w", err)
	}
	if t.Instructed = instructions != ""; t.Instructed {
		if len(t.Stages)+len(stageOptions) > 0 {
			return errors.New("--instructions-file cannot be used with stage arguments or --stage-optionals")
		}
		t.Stages, t.StageOptions, err = pipeline.ReadInstructions(instructions)
		return err
	}
	t.StageOptions = map[string]map[string]string{}
	for _, pair := range stageOptions {
		name, text, _ := strings.Cut(pair, "=")
		if name == "" || text == "" || t.StageOptions[name] != nil {
			return fmt.Errorf("--stage-optionals: write NAME=JSON, once for each stage, not %q", pair)
		}
		if t.StageOptions[name], err = pipeline.ParseOptions(text); err != nil {
			return fmt.Errorf("--stage-optionals %s: %w", name, err)
		}
	}
	return nil
}

func addKustomizeArgs(cmd *cobra.Command) *string {
	return cmd.Flags().String("kustomize-args", "", "For stages that you edited: --enable-helm, --helm-command PATH, --env KEY=VALUE")
}

func completeStages(dir *string) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return pipeline.StageNames(*dir), cobra.ShellCompDirectiveNoFileComp
	}
}

func newPluginList(name, short string, withOptions bool, find func(*cobra.Command) ([]pipeline.Plugin, error)) *cobra.Command {
	return &cobra.Command{Use: name, Short: short, Example: "  graft transform " + name, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		plugins, err := find(cmd)
		p := newPage(cmd.OutOrStdout())
		for _, plugin := range plugins {
			p.line(plain, "Plugin: %s (version %s)", plugin.Name, plugin.Version)
			for i := 0; withOptions && i < len(plugin.OptionalFields); i++ {
				p.line(plain, "    %s: %s", plugin.OptionalFields[i].FlagName, plugin.OptionalFields[i].Help)
				p.line(plain, "        Example: %s", plugin.OptionalFields[i].Example)
			}
		}
		return errors.Join(err, p.flush())
	}}
}

func newApply() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply [STAGE]...",
		Short: "Render the last stage as files for kubectl apply, as crane does; no cluster is contacted",
		Example: `  graft apply && kubectl apply -f output/output.yaml
  graft apply --ordered --skip-cluster-scoped --overwrite`,
	}
	addCraneFlags(cmd)
	r, flags, kustomizeArgs := &pipeline.Render{}, cmd.Flags(), addKustomizeArgs(cmd)
	flags.StringVarP(&r.TransformDir, "transform-dir", "t", "transform", "The folder of stages")
	flags.StringVarP(&r.OutputDir, "output-dir", "o", "output", "The folder to write")
	flags.BoolVar(&r.SkipClusterScoped, "skip-cluster-scoped", false, "Leave out the objects that have no namespace")
	flags.BoolVar(&r.Ordered, "ordered", false, "Start each file's name with its place in the order of applying")
	flags.BoolVar(&r.Overwrite, "overwrite", false, "Replace the folder, if it holds only an earlier output")
	flags.StringP("export-dir", "e", "", "Not used; older scripts for crane pass it")
	cobra.CheckErr(flags.MarkHidden("export-dir"))
	cmd.ValidArgsFunction = completeStages(&r.TransformDir)
	cmd.RunE = func(cmd *cobra.Command, stages []string) (err error) {
		if r.Builder, err = pipeline.NewBuilder(*kustomizeArgs); err != nil {
			return err
		}
		r.Stages, r.Log = stages, logTo(cmd)
		count, err := r.Run()
		if err == nil {
			r.Log(fmt.Sprintf("wrote %d objects to %s", count, r.OutputDir))
		}
		return err
	}
	return cmd
}
