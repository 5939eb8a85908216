package migrate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/graft-fleet/graft/internal/cli/console"
	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/internal/migrate/pipeline"
)

type exportFlags struct {
	connection  *genericclioptions.ConfigFlags
	query       cluster.Query
	dir, extras string
	qps         float32
	burst       int
	overwrite   bool
}

func newExport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write a namespace's raw objects into a folder, as crane does",
		Example: `  graft export -n shop --context old
  graft export -n shop -l app=web -e web-export --overwrite`,
		Args: cobra.NoArgs,
	}
	addCraneFlags(cmd)
	e, flags := &exportFlags{connection: console.NewConnection(cmd)}, cmd.Flags()
	flags.StringVarP(&e.dir, "export-dir", "e", "export", "The folder to write")
	flags.StringVarP(&e.query.Selector, "label-selector", "l", "", "Only the namespaced objects with these labels")
	flags.StringSliceVar(&e.query.SkipCRDGroups, "crd-skip-group", nil, "API groups whose CRDs are not exported")
	flags.StringSliceVar(&e.query.IncludeCRDGroups, "crd-include-group", nil, "API groups whose CRDs are always exported")
	flags.StringVar(&e.extras, "as-extras", "", "Extra facts about the impersonated user, as 'k=a,b;k2=c'")
	flags.Float32VarP(&e.qps, "qps", "q", 100, "The most requests a second")
	flags.IntVarP(&e.burst, "burst", "b", 1000, "The most requests in a burst")
	flags.BoolVar(&e.overwrite, "overwrite", false, "Replace the folder, if it holds only an earlier export")
	completeNamespaces(cmd, func() *genericclioptions.ConfigFlags { return e.connection })
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		source, err := e.connect(cmd)
		if err != nil {
			return err
		}
		snapshot, err := pipeline.Export(cmd.Context(), source, e.query, e.dir, e.overwrite)
		if err != nil {
			return err
		}
		log := newPage(cmd.ErrOrStderr())
		for _, note := range snapshot.Notes {
			log.line(yellow, "warning: %s", note)
		}
		for _, failure := range snapshot.Failures {
			log.line(yellow, "warning: not exported: %s: %v", failure.What(), failure.Err)
		}
		log.line(plain, "exported %d objects to %s; %d types or objects could not be read",
			len(snapshot.Objects)+len(snapshot.ClusterWide), e.dir, len(snapshot.Failures))
		return log.flush()
	}
	return cmd
}

func (e *exportFlags) connect(cmd *cobra.Command) (*cluster.Cluster, error) {
	if err := excludes(cmd, "context", "cluster", "server", "user", "token"); err != nil {
		return nil, err
	}
	for _, group := range e.query.SkipCRDGroups {
		if slices.Contains(e.query.IncludeCRDGroups, group) {
			return nil, fmt.Errorf("group %q is in both --crd-skip-group and --crd-include-group", group)
		}
	}
	if cmd.Flags().Changed("namespace") && *e.connection.Namespace == "" {
		return nil, errors.New("--namespace is empty; name one, or leave the flag out for the context's")
	}
	if e.extras != "" && *e.connection.Impersonate == "" && len(*e.connection.ImpersonateGroup) == 0 {
		return nil, errors.New("--as-extras needs --as or --as-group")
	}
	namespace, err := namespaceOf(e.connection)
	if err != nil {
		return nil, err
	}
	e.query.Namespaces = []string{namespace}
	if err := checkQuery(e.query.Selector, namespace); err != nil {
		return nil, err
	}
	config, err := console.RESTConfig(e.connection)
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst = e.qps, e.burst
	for pair := range strings.FieldsFuncSeq(e.extras, func(r rune) bool { return r == ';' }) {
		key, values, found := strings.Cut(pair, "=")
		if !found || key == "" {
			return nil, fmt.Errorf("--as-extras: %q is not KEY=VALUE,VALUE", pair)
		}
		if config.Impersonate.Extra == nil {
			config.Impersonate.Extra = map[string][]string{}
		}
		config.Impersonate.Extra[key] = strings.Split(values, ",")
	}
	return cluster.Connect(cmd.Context(), config, 0)
}
