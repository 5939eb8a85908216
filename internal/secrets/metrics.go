package secrets

import (
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	readyGauge = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "graft_onepassword_item_ready", Help: "1 if the OnePasswordItem is Ready, else 0.",
	}, []string{"namespace", "name"})
	failedPolls = prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "graft_onepassword_failed_polls", Help: "How many polls in a row have failed.",
	})
	rolloutsTotal = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "graft_onepassword_rollouts_total", Help: "Workloads rolled for new data.",
	})
)

func init() { metrics.Registry.MustRegister(readyGauge, failedPolls, rolloutsTotal) }
