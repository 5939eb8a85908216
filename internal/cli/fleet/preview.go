package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/cli/console"
	"github.com/graft-fleet/graft/internal/cli/fleet/preview"
	"github.com/graft-fleet/graft/internal/fleet/onboarding"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

func newPreviewCommand(s *scope) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preview [FILE|DIR|-]...",
		Short: "Show what a manifest would onboard, relabel, install or uninstall",
		Long: `Show what the operator would do once some manifests are applied. Nothing is written.

It reads the hub, and with the hub's credentials the gardens and the clusters' Helm releases.
Without FILE, it shows what the operator would do to the hub as it is: the switch to graft.`,
		Example: `  graft fleet preview careinstruction.yaml
  graft fleet preview -A --dns-domain example.com`,
	}
	var options preview.Options
	format := console.NewOutput(cmd, "text", "json")
	flags := cmd.Flags()
	rules := flags.StringArray("rules", nil, "As the operator's flag")
	flags.StringVar(&options.Settings.DNSDomain, "dns-domain", "", "As the operator's flag. Without it, the deployed domain is taken to stay")
	flags.BoolVar(&options.Settings.AllowHubPlugins, "allow-hub-plugins", false, "As the operator's flag")
	flags.IntVar(&options.Concurrency, "concurrency", remote.DefaultTurns, "The most Shoots or releases that are looked at side by side")
	cmd.RunE = func(cmd *cobra.Command, files []string) (err error) {
		if options.Concurrency < 1 {
			return errors.New("--concurrency must be at least 1")
		}
		if options.Manifests, err = readManifests(files, cmd.InOrStdin()); err != nil {
			return err
		}
		if options.Rules, err = ownership.Load(*rules...); err != nil {
			return err
		}
		hub, namespace, err := s.connect()
		if err != nil {
			return err
		}
		// Tenants' kubeconfigs never run a program or read a file on this machine.
		options.Namespace, options.Pool = namespace, remote.NewPool(remote.Policy{}, options.Concurrency)
		result, err := preview.Run(cmd.Context(), hub, options)
		if err != nil {
			return err
		}
		if format.Value == "json" {
			err = console.WriteJSON(cmd.OutOrStdout(), result)
		} else {
			_, err = io.WriteString(cmd.OutOrStdout(), describePreview(result))
		}
		for _, org := range result.Organizations {
			for _, problem := range org.Errors {
				err = errors.Join(err, fmt.Errorf("not previewed in %s: %s", org.Name, problem))
			}
		}
		return err
	}
	return cmd
}

func readManifests(paths []string, stdin io.Reader) ([]manifest.Object, error) {
	objects, err := manifest.ReadPaths(stdin, paths...)
	if err == nil && len(paths) > 0 && len(objects) == 0 {
		err = fmt.Errorf("there is no object in %s", strings.Join(paths, ", "))
	}
	return objects, err
}

// previewText collects the lines of a preview, and counts what they announce.
type previewText struct {
	strings.Builder
	counts map[string]int
}

func (t *previewText) line(indent int, format string, args ...any) {
	t.WriteString(strings.Repeat("  ", indent) + console.Text(fmt.Sprintf(format, args...)) + "\n")
}

func (t *previewText) entry(action, subject, reason string) {
	if reason != "" {
		subject += ": " + reason
	}
	t.line(1, "%-10s %s", action, subject)
}

var onboardingRecords = []string{shootgrafter.AnnotationShoot, shootgrafter.AnnotationShootAccess}

// keys shows what changes, without the controllers' own records. A new object's other fields are the same every time.
func (t *previewText) keys(change apply.Change) {
	catalogue := ownership.Default().Inspect(map[string]any{})
	for _, field := range change.Fields {
		name := field.Path.Name()
		path := field.Path.String()
		switch {
		case !field.ChangesValue():
			continue
		case field.Path.HasPrefix(apply.Label(name)):
			path = "label " + name
		case field.Path.HasPrefix(apply.Annotation(name)) && !catalogue.Annotation(name).Bookkeeping() && !slices.Contains(onboardingRecords, name):
			path = "annotation " + name
		case field.Path.HasPrefix(apply.Annotation(name)) || (change.Action == apply.Created && name != "mode"):
			continue
		}
		t.line(7, "%s", strings.Replace(field.String(), field.Path.String(), path, 1))
	}
}

func describePreview(result *preview.Result) string {
	t := &previewText{counts: map[string]int{}}
	for _, org := range result.Organizations {
		t.line(0, "Organization %s", org.Name)
		for _, shoot := range org.Shoots {
			if t.counts[string(shoot.Action)]++; shoot.Action == onboarding.Unchanged && len(shoot.Steps) == 0 {
				continue
			}
			t.entry(string(shoot.Action), fmt.Sprintf("Shoot %s/%s (CareInstruction %s)", shoot.Namespace, shoot.Shoot, shoot.Instruction), shoot.Reason)
			t.keys(shoot.Change)
			for _, step := range shoot.Steps {
				t.line(7, "%s", step)
			}
		}
		for _, change := range org.Clusters {
			verbs := map[apply.Action]string{apply.Created: "create", apply.Configured: "change", apply.Deleted: "delete"}
			t.counts["cluster"]++
			t.entry(verbs[change.Action], "Cluster "+change.Object.Name, "")
			t.keys(change)
		}
		for _, release := range org.Releases {
			t.release(release)
		}
		t.WriteString("\n")
	}
	if len(result.Ignored) > 0 {
		t.line(0, "Without effect here: %s", strings.Join(result.Ignored, ", "))
	}
	n := t.counts
	t.line(0, "Shoots: %d to onboard, %d to update, %d to offboard, %d unchanged, %d excluded, %d blocked or in conflict",
		n["onboard"], n["update"], n["offboard"], n["unchanged"], n["exclude"], n["blocked"]+n["conflict"])
	t.line(0, "Clusters: %d to create, change or delete", n["cluster"])
	t.line(0, "Releases: %d to install, %d to upgrade, %d to uninstall, %d kept, %d blocked, %d unknown",
		n["release install"], n["release upgrade"], n["release uninstall"], n["release keep"], n["release blocked"], n["release unknown"])
	return t.String()
}

func (t *previewText) release(release desired.Release) {
	t.counts["release "+string(release.Action)]++
	action, subject := string(release.Action), "PluginPreset "+release.Preset
	if release.Action == desired.ActionUninstall {
		action = strings.ToUpper(action)
	}
	if release.Plugin != "" {
		subject = "Plugin " + release.Plugin + " on " + cmp.Or(release.Cluster, "the hub")
	}
	if release.Name != "" {
		subject += fmt.Sprintf(" (release %s/%s)", release.Namespace, release.Name)
	}
	t.entry(action, subject, release.Reason)
	if release.Unread != "" {
		t.line(7, "the cluster could not be read: %s", release.Unread)
	}
}
