package operator

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/log"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/cluster"
	"github.com/graft-fleet/graft/internal/fleet/onboarding"
	"github.com/graft-fleet/graft/internal/fleet/plugin"
	"github.com/graft-fleet/graft/internal/secrets"
)

// part is one name in --controllers.
type part struct {
	name string
	// serves are the resources whose CRDs the part brings.
	serves []schema.GroupVersionResource
	// prepare, if set, reads settings that are not flags, before any server is asked.
	prepare func(*settings) error
	setup   func(context.Context, *controller.Runtime, *settings) error
}

var parts = []part{
	{
		name:   "onboarding",
		serves: resources(shootgrafter.GroupVersion, "careinstructions"),
		setup: func(ctx context.Context, rt *controller.Runtime, s *settings) error {
			return onboarding.Setup(ctx, rt, onboarding.Options{Pool: s.pool})
		},
	},
	{
		name:   "clusters",
		serves: resources(greenhouse.GroupVersion, "clusters", "clusterkubeconfigs", "organizations"),
		setup: func(ctx context.Context, rt *controller.Runtime, s *settings) error {
			s.clusters.Pool = s.pool
			return cluster.Setup(ctx, rt, s.clusters)
		},
	},
	{
		name:   "plugins",
		serves: resources(greenhouse.GroupVersion, "plugins", "pluginpresets", "plugindefinitions", "clusterplugindefinitions"),
		setup: func(ctx context.Context, rt *controller.Runtime, s *settings) error {
			s.plugins.Pool = s.pool
			return plugin.Setup(ctx, rt, s.plugins)
		},
	},
	{
		name:   "secrets",
		serves: resources(onepassword.GroupVersion, "onepassworditems"),
		prepare: func(s *settings) error {
			notes, err := s.secrets.ReadEnvironment(os.Getenv)
			for _, note := range notes {
				log.Log.Info(note)
			}
			return err
		},
		setup: func(ctx context.Context, rt *controller.Runtime, s *settings) error {
			return secrets.Setup(ctx, rt, s.secrets)
		},
	},
}

func resources(groupVersion schema.GroupVersion, plurals ...string) []schema.GroupVersionResource {
	all := make([]schema.GroupVersionResource, len(plurals))
	for i, plural := range plurals {
		all[i] = groupVersion.WithResource(plural)
	}
	return all
}

func namesOf(parts []part) []string {
	names := make([]string, len(parts))
	for i, p := range parts {
		names[i] = p.name
	}
	return names
}

func addControllersFlag(cmd *cobra.Command, names *[]string) {
	cmd.Flags().StringSliceVar(names, "controllers", nil, "Required: a comma-separated list from "+strings.Join(namesOf(parts), ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("controllers", cobra.FixedCompletions(namesOf(parts), cobra.ShellCompDirectiveNoFileComp)))
}

// choose has no default, so that graft never runs beside a predecessor by accident.
func choose(names []string) ([]part, error) {
	known := namesOf(parts)
	if len(names) == 0 {
		return nil, fmt.Errorf("--controllers is required; list one or more of %s", strings.Join(known, ", "))
	}
	for i := range names {
		if names[i] = strings.TrimSpace(names[i]); !slices.Contains(known, names[i]) {
			return nil, fmt.Errorf("--controllers: there is no controller %q; list one or more of %s", names[i], strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return !slices.Contains(names, p.name) }), nil
}
