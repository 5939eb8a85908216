package cluster

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
)

var (
	readyDesc      = describe("greenhouse_cluster_ready", "1 if the Cluster is Ready, else 0.")
	validityDesc   = describe("greenhouse_cluster_kubeconfig_validity_seconds", "Seconds until the hub's token for the cluster expires.")
	versionDesc    = describe("greenhouse_cluster_k8s_versions_total", "Always 1, with the cluster's Kubernetes version as a label.", "version")
	workerlessDesc = describe("graft_cluster_workerless", "Always 1, for each workerless Cluster.")

	gauges = &collector{}
)

func init() { metrics.Registry.MustRegister(gauges) }

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"clusterName", "organization", "owned_by"}, labels...), nil)
}

// collector computes the series at each scrape, so that none outlives its Cluster and the validity counts down.
type collector struct {
	// clusters maps a Cluster's key to its sample.
	clusters sync.Map
}

type sample struct {
	ownedBy, version string
	ready            float64
	workerless       bool
	expiry           time.Time
}

func (c *collector) record(cluster *greenhouse.Cluster) {
	s := sample{ownedBy: cluster.Labels[greenhouse.LabelOwnedBy], version: cluster.Status.KubernetesVersion}
	if cluster.Status.StatusConditions.Get(meta.Ready).IsTrue() {
		s.ready = 1
	}
	s.workerless = cluster.Status.StatusConditions.Get(greenhouse.PayloadSchedulable).Reason == greenhouse.ReasonWorkerlessCluster
	if expiry := cluster.Status.BearerTokenExpirationTimestamp; expiry != nil {
		s.expiry = expiry.Time
	}
	c.clusters.Store(client.ObjectKeyFromObject(cluster), s)
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	out <- readyDesc
	out <- validityDesc
	out <- versionDesc
	out <- workerlessDesc
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	for k, v := range c.clusters.Range {
		key, s := k.(client.ObjectKey), v.(sample)
		out <- prometheus.MustNewConstMetric(readyDesc, prometheus.GaugeValue, s.ready, key.Name, key.Namespace, s.ownedBy)
		out <- prometheus.MustNewConstMetric(versionDesc, prometheus.GaugeValue, 1, key.Name, key.Namespace, s.ownedBy, s.version)
		if s.workerless {
			out <- prometheus.MustNewConstMetric(workerlessDesc, prometheus.GaugeValue, 1, key.Name, key.Namespace, s.ownedBy)
		}
		if !s.expiry.IsZero() {
			out <- prometheus.MustNewConstMetric(validityDesc, prometheus.GaugeValue, time.Until(s.expiry).Seconds(), key.Name, key.Namespace, s.ownedBy)
		}
	}
}
