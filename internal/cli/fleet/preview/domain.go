package preview

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
)

const (
	domainTries   = 3
	domainTimeout = 5 * time.Second
)

// deployedDomain returns the operator's --dns-domain as a release of the namespace has it.
// Every release has it among its values, so a preview that lacked it would show them all as upgraded.
func (r *run) deployedDomain(ctx context.Context, namespace string) string {
	var plugins greenhouse.PluginList
	if r.hub.List(ctx, &plugins, client.InNamespace(namespace)) != nil {
		return "" // The preview itself reports that.
	}
	tried := map[string]bool{}
	for _, plugin := range plugins.Items {
		if len(tried) == domainTries || tried[plugin.Spec.ClusterName] || !desired.HasDeployed(&plugin) {
			continue
		}
		releases := r.hub.live
		if plugin.Spec.ClusterName != "" {
			cluster, err := desired.ClusterOf(ctx, r.hub, &plugin)
			if err != nil || cluster == nil || !cluster.Status.StatusConditions.Get(meta.Ready).IsTrue() {
				continue
			}
			conn, err := desired.Connect(ctx, r.hub, r.Pool, cluster)
			if err != nil {
				continue
			}
			releases = conn.Client
		}
		tried[plugin.Spec.ClusterName] = true
		if domain, found := domainOf(ctx, releases, plugin.Spec); found {
			return domain
		}
	}
	return ""
}

func domainOf(ctx context.Context, cluster client.Reader, spec greenhouse.PluginSpec) (domain string, found bool) {
	ctx, cancel := context.WithTimeout(ctx, domainTimeout)
	defer cancel()
	var secrets corev1.SecretList
	if cluster.List(ctx, &secrets, client.InNamespace(spec.ReleaseNamespace), client.MatchingLabelsSelector{Selector: desired.HistorySelector(spec.ReleaseName)}) != nil {
		return "", false
	}
	if history, err := desired.HistoryOf(secrets.Items); err == nil && history.Deployed() != nil {
		domain, found = history.Deployed().Domain()
	}
	return domain, found
}
