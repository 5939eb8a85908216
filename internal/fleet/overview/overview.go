// Package overview sums up a hub's objects for a person: what is ready, and in words why the rest is not.
package overview

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
)

// Objects are a hub's objects, as listed.
type Objects struct {
	Instructions shootgrafter.CareInstructionList
	Clusters     greenhouse.ClusterList
	Kubeconfigs  greenhouse.ClusterKubeconfigList
	Presets      greenhouse.PluginPresetList
	Plugins      greenhouse.PluginList
}

// Fleet is the summary. Its JSON form is the output of "graft fleet status -o json".
type Fleet struct {
	Clusters []Cluster `json:"clusters"`
	// Problems are those that belong to no listed cluster.
	Problems []Problem `json:"problems"`
}

// Cluster is one row of the summary.
type Cluster struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Ready     bool   `json:"ready"`
	// Why says why the cluster is not ready.
	Why          string            `json:"why,omitempty"`
	Version      string            `json:"version,omitempty"`
	Workerless   bool              `json:"workerless"`
	Nodes        *greenhouse.Nodes `json:"nodes,omitempty"`
	Connectivity string            `json:"connectivity,omitempty"`
	Instruction  string            `json:"careInstruction,omitempty"`
	Shard        string            `json:"shard,omitempty"`
	TokenExpiry  time.Time         `json:"tokenExpiry,omitzero"`
	Labels       map[string]string `json:"labels,omitempty"`
	Addons       []Addon           `json:"addons"`
	// Warnings are problems that leave the cluster ready.
	Warnings []string `json:"warnings,omitempty"`
}

// Addon is one Plugin of a cluster.
type Addon struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Ready   bool   `json:"ready"`
	Why     string `json:"why,omitempty"`
}

// Problem is an object that is not ready.
type Problem struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Why       string `json:"why"`
}

// Summarize returns the fleet, sorted by namespace and name.
func Summarize(objects *Objects) Fleet {
	fleet := Fleet{Clusters: []Cluster{}, Problems: []Problem{}}
	for i := range objects.Clusters.Items {
		fleet.Clusters = append(fleet.Clusters, clusterRow(&objects.Clusters.Items[i]))
	}
	slices.SortFunc(fleet.Clusters, func(a, b Cluster) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	rows := map[types.NamespacedName]*Cluster{}
	for i, row := range fleet.Clusters {
		rows[types.NamespacedName{Namespace: row.Namespace, Name: row.Name}] = &fleet.Clusters[i]
	}
	for _, kubeconfig := range objects.Kubeconfigs.Items {
		row := rows[types.NamespacedName{Namespace: kubeconfig.Namespace, Name: kubeconfig.Name}]
		if ready := kubeconfig.Status.StatusConditions.Get(meta.Ready); row != nil && row.Ready && ready.IsFalse() {
			row.Warnings = append(row.Warnings, "kubeconfig: "+why(ready))
		}
	}
	for _, plugin := range objects.Plugins.Items {
		addon := addonOf(&plugin)
		if row := rows[types.NamespacedName{Namespace: plugin.Namespace, Name: plugin.Spec.ClusterName}]; row != nil {
			row.Addons = append(row.Addons, addon)
		} else if !addon.Ready {
			fleet.Problems = append(fleet.Problems, Problem{"Plugin", plugin.Namespace, plugin.Name, addon.Why})
		}
	}
	for _, row := range fleet.Clusters {
		slices.SortFunc(row.Addons, func(a, b Addon) int { return cmp.Compare(a.Name, b.Name) })
	}
	fleet.Problems = slices.Concat(fleet.Problems, instructionProblems(objects, rows), presetProblems(objects))
	slices.SortStableFunc(fleet.Problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	if fleet.Problems == nil {
		fleet.Problems = []Problem{}
	}
	return fleet
}

func why(condition meta.Condition) string {
	if condition.IsTrue() {
		return ""
	}
	return cmp.Or(condition.Message, condition.Reason, "no controller has reported on it yet")
}

func deleting(conditions *meta.StatusConditions) string {
	if message := conditions.Get(meta.Delete).Message; message != "" {
		return "being deleted: " + message
	}
	return "being deleted"
}

func clusterRow(cluster *greenhouse.Cluster) Cluster {
	conditions := &cluster.Status.StatusConditions
	row := Cluster{
		Namespace: cluster.Namespace, Name: cluster.Name, Labels: cluster.Labels, Addons: []Addon{},
		Ready: conditions.Get(meta.Ready).IsTrue(), Why: why(conditions.Get(meta.Ready)),
		Version: cluster.Status.KubernetesVersion, Nodes: cluster.Status.Nodes,
		Workerless:   cluster.Spec.Mode == greenhouse.ModeWorkerless || conditions.Get(greenhouse.PayloadSchedulable).Reason == greenhouse.ReasonWorkerlessCluster,
		Connectivity: cluster.Annotations[greenhouse.AnnotationConnectivity],
		Instruction:  cluster.Labels[shootgrafter.LabelCareInstruction], Shard: cluster.Labels[meta.LabelShard],
	}
	if expiry := cluster.Status.BearerTokenExpirationTimestamp; expiry != nil {
		row.TokenExpiry = expiry.UTC()
	}
	if cluster.DeletionTimestamp != nil {
		row.Ready, row.Why = false, deleting(conditions)
	}
	if valid := conditions.Get(greenhouse.KubeConfigValid); valid.IsTrue() && valid.Message != "" {
		row.Warnings = append(row.Warnings, valid.Message)
	}
	if nodes := conditions.Get(greenhouse.AllNodesReady); row.Ready && nodes.IsFalse() {
		row.Warnings = append(row.Warnings, "nodes: "+why(nodes))
	}
	return row
}

func addonOf(plugin *greenhouse.Plugin) Addon {
	conditions := &plugin.Status.StatusConditions
	addon := Addon{Name: plugin.Name, Version: plugin.Status.Version, Why: why(conditions.Get(meta.Ready))}
	switch {
	case plugin.DeletionTimestamp != nil:
		addon.Why = deleting(conditions)
	case conditions.Get(greenhouse.Suspended).IsTrue():
		addon.Why = fmt.Sprintf("suspended by the annotation %s", greenhouse.AnnotationSuspend)
	}
	addon.Ready = addon.Why == ""
	return addon
}

// instructionProblems leaves out a Shoot that only repeats what its cluster's row says.
func instructionProblems(objects *Objects, rows map[types.NamespacedName]*Cluster) []Problem {
	var problems []Problem
	for _, instruction := range objects.Instructions.Items {
		failed := false
		for _, shoot := range instruction.Status.Shoots {
			if shoot.Status != shootgrafter.ShootFailed {
				continue
			}
			failed = true
			if row := rows[types.NamespacedName{Namespace: instruction.Namespace, Name: shoot.Name}]; row == nil || row.Why != shoot.Message {
				problems = append(problems, Problem{"Shoot", instruction.Namespace, shoot.Name, fmt.Sprintf("CareInstruction %s: %s", instruction.Name, shoot.Message)})
			}
		}
		conditions := &instruction.Status.StatusConditions
		ready := conditions.Get(meta.Ready)
		if explained := failed && ready.Reason == conditions.Get(shootgrafter.ShootsReconciled).Reason; !ready.IsTrue() && !explained {
			problems = append(problems, Problem{"CareInstruction", instruction.Namespace, instruction.Name, why(ready)})
		}
	}
	return problems
}

// presetProblems leaves out a preset whose only problem is a Plugin, which its cluster's row shows.
func presetProblems(objects *Objects) []Problem {
	var problems []Problem
	for _, preset := range objects.Presets.Items {
		for _, condition := range preset.Status.StatusConditions.Conditions {
			if condition.IsTrue() && slices.Contains(presetAlarms, condition.Type) {
				problems = append(problems, Problem{"PluginPreset", preset.Namespace, preset.Name, cmp.Or(condition.Message, condition.Reason, condition.Type)})
				break
			}
		}
	}
	return problems
}

var presetAlarms = []string{greenhouse.RolloutHalted, greenhouse.PluginDefinitionNotFound, greenhouse.PluginFailed, greenhouse.PluginSkipped, greenhouse.ClusterListEmpty}
