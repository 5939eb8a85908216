package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/graft-fleet/graft/internal/cli/console"
	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/internal/migrate/explain"
	"github.com/graft-fleet/graft/pkg/ownership"
)

func newExplain() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain (FILE|DIR|- ... | TYPE/NAME ... | TYPE NAME ...)",
		Short: "Say who owns each label, annotation and field, and whether it would travel",
		Example: `  graft explain deployment/web -n shop
  graft explain dump.yaml -o json`,
	}
	connection, catalogue, output := console.NewConnection(cmd), addRules(cmd), console.NewOutput(cmd, "table", "json")
	files := cmd.Flags().StringArrayP("filename", "f", nil, "A file or folder, like an argument; may be repeated")
	completeNamespaces(cmd, func() *genericclioptions.ConfigFlags { return connection })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		rules, err := catalogue()
		if err != nil {
			return err
		}
		var objects []map[string]any
		live := len(*files) == 0 && len(args) > 0 && !isPath(args[0])
		if live {
			objects, err = readLive(cmd.Context(), connection, args)
		} else {
			objects, err = readManifests(cmd, slices.Concat(args, *files))
		}
		if err != nil {
			return err
		}
		explained := explain.Objects(rules, objects, ownership.CleanOptions{Alone: live})
		if output.Value == "json" {
			return console.WriteJSON(cmd.OutOrStdout(), map[string]any{"objects": explained})
		}
		return writeExplanation(cmd.OutOrStdout(), explained)
	}
	return cmd
}

func isPath(arg string) bool {
	_, err := os.Stat(arg)
	return err == nil || arg == "-" || filepath.IsAbs(arg) || strings.HasPrefix(arg, ".") ||
		slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(arg))
}

func readLive(ctx context.Context, connection *genericclioptions.ConfigFlags, args []string) ([]map[string]any, error) {
	if !strings.Contains(args[0], "/") {
		if len(args) == 1 {
			return nil, fmt.Errorf("%s is no file; for a live object, write TYPE/NAME", args[0])
		}
		for i := 1; i < len(args); i++ {
			args[i] = args[0] + "/" + args[i]
		}
		args = args[1:]
	}
	namespace, err := namespaceOf(connection)
	if err != nil {
		return nil, err
	}
	live, err := connect(ctx, connection, 0)
	if err != nil {
		return nil, err
	}
	var objects []map[string]any
	for _, arg := range args {
		word, name, _ := strings.Cut(arg, "/")
		t, served := live.Types.Called(word)
		if !served || name == "" {
			return nil, fmt.Errorf("%s is neither a file nor TYPE/NAME with a type that the cluster serves", arg)
		}
		object, err := live.Get(ctx, t, namespace, name)
		if err != nil {
			return nil, err
		} else if object == nil {
			return nil, notFound(t, namespace, name)
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func notFound(t cluster.Type, namespace, name string) error {
	if !t.Namespaced {
		return fmt.Errorf("%s %q not found", t, name)
	}
	return fmt.Errorf("%s %q not found in namespace %s", t, name, namespace)
}

func writeExplanation(out io.Writer, objects []explain.Object) error {
	for i, object := range objects {
		p := newPage(out)
		if i > 0 {
			p.line(plain, "")
		}
		if object.Travels {
			p.line(green, "%s travels", object.ID)
		} else {
			p.line(red, "%s stays behind: %s", object.ID, object.Reason)
		}
		for _, note := range object.Notes {
			p.line(yellow, "note: %s", note)
		}
		rows := [][]string{{"FIELD", "OWNER", "TRAVELS", "EVIDENCE"}}
		for _, field := range object.Fields {
			owner, travels := string(field.Owner), "no"
			if field.Writer != "" {
				owner += " (" + field.Writer + ")"
			}
			if field.Travels {
				travels = "yes"
			}
			var facts []string
			for _, evidence := range field.Evidence {
				facts = append(facts, evidence.String())
			}
			rows = append(rows, []string{field.Path.String(), owner, travels, strings.Join(facts, "; ")})
		}
		if err := errors.Join(p.flush(), console.WriteTable(out, rows)); err != nil {
			return err
		}
	}
	return nil
}
