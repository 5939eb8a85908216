package onboarding

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
)

func newGauge(name, help string, more ...string) *prometheus.GaugeVec {
	return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, append([]string{"care_instruction", "namespace", "garden_namespace"}, more...))
}

var (
	targetShoots    = newGauge("shoot_grafter_total_target_shoots", "Shoots that match the label selector.")
	createdClusters = newGauge("shoot_grafter_created_clusters", "Clusters with the CareInstruction's label.")
	failedClusters  = newGauge("shoot_grafter_failed_clusters", "Clusters with the CareInstruction's label that are not Ready.")
	shootOnboarded  = newGauge("shoot_grafter_shoot_onboarded", "1 if the Shoot is selected and its Cluster is Ready, else 0.", "shoot_name")

	registerMetrics = sync.OnceFunc(func() { metrics.Registry.MustRegister(targetShoots, createdClusters, failedClusters, shootOnboarded) })
)

// gauge is one series. shoot is empty for those about a whole CareInstruction.
type gauge struct {
	vec                                            *prometheus.GaugeVec
	instruction, namespace, gardenNamespace, shoot string
}

func (g gauge) labels() []string {
	if g.shoot == "" {
		return []string{g.instruction, g.namespace, g.gardenNamespace}
	}
	return []string{g.instruction, g.namespace, g.gardenNamespace, g.shoot}
}

func gaugesOf(in *instruction, status shootgrafter.CareInstructionStatus, rows []row) map[gauge]int {
	whole := func(vec *prometheus.GaugeVec) gauge {
		return gauge{vec, in.Name, in.Namespace, in.spec.GardenNamespace, ""}
	}
	values := map[gauge]int{
		whole(targetShoots): status.TotalTargetShootCount, whole(createdClusters): status.CreatedClusters, whole(failedClusters): status.FailedClusters,
	}
	for _, r := range rows {
		if r.shoot.Name == "" {
			continue
		}
		g := gauge{shootOnboarded, in.Name, in.Namespace, r.shoot.Namespace, r.shoot.Name}
		if r.Status == shootgrafter.ShootOnboarded {
			values[g] = 1
		} else {
			values[g] += 0
		}
	}
	return values
}

// series are the gauges that one CareInstruction has set.
type series struct {
	mu     sync.Mutex
	values map[gauge]int
}

// replace sets these gauges, and deletes the others.
func (s *series) replace(values map[gauge]int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for g := range s.values {
		if _, kept := values[g]; !kept {
			g.vec.DeleteLabelValues(g.labels()...)
		}
	}
	for g, value := range values {
		if old, had := s.values[g]; !had || old != value {
			g.vec.WithLabelValues(g.labels()...).Set(float64(value))
		}
	}
	s.values = values
}
