package migrate

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/graft-fleet/graft/internal/cli/console"
	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/internal/version"
)

// addCraneFlags gives a command crane's global flags, and returns --debug.
func addCraneFlags(cmd *cobra.Command) *bool {
	path := cmd.PersistentFlags().StringP("flags-file", "f", "", "A YAML file of flags by their long names; the command line wins")
	cmd.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if *path == "" {
			return nil
		}
		return readFlagsFile(cmd, *path)
	}
	return cmd.PersistentFlags().Bool("debug", false, "Print more")
}

// sideFlags are those of crane's commands that graft lacks.
const sideFlags = `block-registries cloud-storage dest-storage-class dest-storage-requests destination-context destination-image encrypt
	endpoint global ingress-class insecure-registries installed internal-registry-url keep-cloud-data name params proxy-host proxy-pass
	proxy-port proxy-user pvc-name pvc-namespace rclone-config-file rclone-config-secret registry-url repo resource search-registries
	source-context source-image subdomain verify version versions`

// checkFlagName refuses a key that is a flag of no command that reads such a file.
func checkFlagName(root *cobra.Command, name string) error {
	known := strings.Fields(sideFlags)
	for _, cmd := range root.Commands() {
		if cmd.PersistentFlags().Lookup("flags-file") != nil {
			cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { known = append(known, flag.Name) })
		}
	}
	if slices.Contains(known, name) {
		return nil
	}
	// Cobra measures the distance between names only for commands.
	names := &cobra.Command{}
	for _, flag := range known {
		names.AddCommand(&cobra.Command{Use: flag, Run: func(*cobra.Command, []string) {}})
	}
	for names.SuggestionsMinimumDistance = 1; names.SuggestionsMinimumDistance <= len(name)/2; names.SuggestionsMinimumDistance++ {
		if near := names.SuggestionsFor(name); len(near) > 0 {
			return fmt.Errorf("unknown flag %q; did you mean %q?", name, near[0])
		}
	}
	return fmt.Errorf("unknown flag %q; --help lists the long names", name)
}

// readFlagsFile passes over the flags of other commands, since one file serves them all. As in crane, case does not matter.
func readFlagsFile(cmd *cobra.Command, path string) error {
	flags := cmd.Flags()
	content, err := manifest.ReadValueFile(path)
	if err != nil {
		return err
	}
	settings, isMap := content.(map[string]any)
	if !isMap && content != nil {
		return fmt.Errorf("%s: it must be a map of flag names to values", path)
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		name := strings.ToLower(key)
		if err := checkFlagName(cmd.Root(), name); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if flags.Lookup(name) == nil || flags.Changed(name) || settings[key] == nil {
			continue
		}
		values, isList := settings[key].([]any)
		if !isList {
			values = []any{settings[key]}
		}
		for _, value := range values {
			text, isText := value.(string)
			if !isText {
				raw, _ := json.Marshal(value) // It was decoded from YAML.
				text = string(raw)
			}
			if err := flags.Set(name, text); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	return nil
}

// excludes refuses a flag together with any of the others.
func excludes(cmd *cobra.Command, flag string, others ...string) error {
	for _, other := range others {
		if cmd.Flags().Changed(flag) && cmd.Flags().Changed(other) {
			return fmt.Errorf("--%s cannot be used with --%s", flag, other)
		}
	}
	return nil
}

func logTo(cmd *cobra.Command) func(string) {
	return func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), console.Text(line)) }
}

// craneSideCommands returns version, and the commands of crane that graft lacks.
func craneSideCommands() []*cobra.Command {
	commands := []*cobra.Command{{
		Use: "version", Short: "Print graft's version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintln(cmd.OutOrStdout(), "graft version", version.String())
		},
	}}
	for name, instead := range map[string]string{
		"transfer-pvc":    "copy volume data with crane transfer-pvc or pv-migrate, then run graft migrate --data-moved",
		"plugin-manager":  "copy a plugin into ~/.local/share/crane/plugins; OpenShift needs none",
		"skopeo-sync-gen": "run crane skopeo-sync-gen on graft's export folder",
		"convert":         "use crane convert",
		"tunnel-api":      "use crane tunnel-api",
	} {
		commands = append(commands, &cobra.Command{
			Use: name, Hidden: true, DisableFlagParsing: true,
			RunE: func(*cobra.Command, []string) error {
				return errors.New(name + " is not implemented in graft yet, and is left for later; " + instead)
			},
		})
	}
	return commands
}
