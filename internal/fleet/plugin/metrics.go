package plugin

import (
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
)

var (
	pluginLabels = []string{"plugin", "organization", "owned_by", "clusterName", "pluginDefinition"}
	presetLabels = []string{"pluginPreset", "organization", "owned_by"}

	pluginReady = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "greenhouse_plugin_ready", Help: "1 if the Plugin is Ready, else 0.",
	}, pluginLabels)
	pluginPasses = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "greenhouse_plugin_reconcile_total", Help: "Passes over the Plugin that came to a result.",
	}, append(slices.Clone(pluginLabels), "result"))
	presetReady = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "greenhouse_pluginpreset_ready", Help: "1 if the preset is Ready, else 0.",
	}, presetLabels)
	presetReconciled = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "greenhouse_pluginpreset_plugins_reconciled", Help: "1 if all of the preset's Plugins could be written, else 0.",
	}, presetLabels)

	pluginSeries = series{drop: func(values []string) {
		pluginReady.DeleteLabelValues(values...)
		pluginPasses.DeleteLabelValues(append(values, "success")...)
		pluginPasses.DeleteLabelValues(append(values, "error")...)
	}}
	presetSeries = series{drop: func(values []string) {
		presetReady.DeleteLabelValues(values...)
		presetReconciled.DeleteLabelValues(values...)
	}}
)

func init() { metrics.Registry.MustRegister(pluginReady, pluginPasses, presetReady, presetReconciled) }

// series remembers each object's label values, so that its old series can go without a search through all.
type series struct {
	values sync.Map
	drop   func(values []string)
}

func (s *series) of(obj client.Object, more ...string) []string {
	values := slices.Clip(append([]string{obj.GetName(), obj.GetNamespace(), obj.GetLabels()[greenhouse.LabelOwnedBy]}, more...))
	if old, found := s.values.Swap(client.ObjectKeyFromObject(obj), values); found && !slices.Equal(old.([]string), values) {
		s.drop(old.([]string))
	}
	return values
}

func (s *series) forget(key client.ObjectKey) {
	if old, found := s.values.LoadAndDelete(key); found {
		s.drop(old.([]string))
	}
}

// observePlugin counts the pass under result, unless that is empty.
func observePlugin(plugin *greenhouse.Plugin, result string) {
	values := pluginSeries.of(plugin, plugin.Spec.ClusterName, plugin.Spec.PluginDefinitionRef.Name)
	pluginReady.WithLabelValues(values...).Set(oneIf(plugin.Status.StatusConditions.Get(meta.Ready).IsTrue()))
	if result != "" {
		pluginPasses.WithLabelValues(append(values, result)...).Inc()
	}
}

func observePreset(preset *greenhouse.PluginPreset) {
	values, conditions := presetSeries.of(preset), preset.Status.StatusConditions
	presetReady.WithLabelValues(values...).Set(oneIf(conditions.Get(meta.Ready).IsTrue()))
	presetReconciled.WithLabelValues(values...).Set(oneIf(conditions.Get(greenhouse.PluginFailed).IsFalse()))
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
