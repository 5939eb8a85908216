package cluster

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
)

// mostNotReadyNodes keeps the status of a large, broken cluster within the object size limit.
const mostNotReadyNodes = 500

// report is all that a Cluster's status is made from.
type report struct {
	observation
	oidc, workerless bool
	// nodes is nil if they could not be listed, and unlisted then says why.
	nodes    *greenhouse.Nodes
	unlisted string
	expiry   int64
}

func (r report) writeTo(status *greenhouse.ClusterStatus) {
	conditions := &status.StatusConditions
	status.BearerTokenExpirationTimestamp = nil
	if r.expiry > 0 {
		status.BearerTokenExpirationTimestamp = &metav1.Time{Time: time.Unix(r.expiry, 0)}
	}
	status.KubernetesVersion, status.DiscoveryCache = r.version, nil
	if r.unreachable != "" {
		status.KubernetesVersion = "unknown"
	} else if r.groups != nil {
		status.DiscoveryCache = &greenhouse.DiscoveryCache{Groups: r.groups, Hash: fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(r.groups, ","))))}
	}

	access := r.accessConditions()
	conditions.Set(readyFrom(access))
	conditions.Set(access...)
	if r.oidc {
		conditions.Remove(greenhouse.ManagedResourcesDeployed)
	}
	if r.workerless {
		status.Nodes = nil
		conditions.Remove(greenhouse.AllNodesReady)
		conditions.Set(meta.False(greenhouse.PayloadSchedulable, greenhouse.ReasonWorkerlessCluster, "the cluster is workerless, so it can run no Pod"))
		return
	}
	conditions.Set(r.nodeConditions())
	status.Nodes = withStableTimes(r.nodes, status.Nodes)
}

func (r report) accessConditions() []meta.Condition {
	valid := meta.True(greenhouse.KubeConfigValid, "", r.warning)
	verified := fromProblem(greenhouse.PermissionsVerified, "PermissionsMissing", r.denied)
	deployed := fromProblem(greenhouse.ManagedResourcesDeployed, "ManagedResourcesMissing", r.undeployed)
	if r.unreachable != "" {
		valid = meta.False(greenhouse.KubeConfigValid, "ClusterUnreachable", r.unreachable)
		verified = notChecked(greenhouse.PermissionsVerified)
		deployed = notChecked(greenhouse.ManagedResourcesDeployed)
	}
	if r.oidc {
		return []meta.Condition{valid, verified}
	}
	return []meta.Condition{valid, verified, deployed}
}

func fromProblem(conditionType, reason, problem string) meta.Condition {
	if problem != "" {
		return meta.False(conditionType, reason, problem)
	}
	return meta.True(conditionType, "", "")
}

func notChecked(conditionType string) meta.Condition {
	return meta.Unknown(conditionType, "ClusterUnreachable", "not checked, because the kubeconfig is not valid")
}

func readyFrom(access []meta.Condition) meta.Condition {
	if i := slices.IndexFunc(access, meta.Condition.IsFalse); i >= 0 {
		return meta.False(meta.Ready, access[i].Reason, access[i].Message)
	}
	return meta.True(meta.Ready, "", "")
}

func (r report) nodeConditions() (allReady, schedulable meta.Condition) {
	switch {
	case r.unreachable != "":
		return notChecked(greenhouse.AllNodesReady), meta.False(greenhouse.PayloadSchedulable, "ClusterUnreachable", "the kubeconfig is not valid")
	case r.nodes == nil:
		message := "the nodes could not be listed: " + r.unlisted
		return meta.False(greenhouse.AllNodesReady, "NodesNotListed", message), meta.False(greenhouse.PayloadSchedulable, "NodesNotListed", message)
	}
	var names []string
	for _, node := range r.nodes.NotReady {
		names = append(names, node.Name+" not ready")
	}
	schedulable = meta.True(greenhouse.PayloadSchedulable, "", "")
	if r.nodes.Total > 0 && r.nodes.Ready == 0 {
		schedulable = meta.False(greenhouse.PayloadSchedulable, "NoNodeReady", "no node is ready")
	}
	return fromProblem(greenhouse.AllNodesReady, "NodesNotReady", strings.Join(names, ", ")), schedulable
}

// withStableTimes gives a node that records no time of its own the time at which the hub first saw it so.
func withStableTimes(nodes, stored *greenhouse.Nodes) *greenhouse.Nodes {
	if nodes == nil {
		return nil
	}
	firstSeen := map[greenhouse.NodeStatus]*metav1.Time{}
	if stored != nil {
		for _, node := range stored.NotReady {
			firstSeen[greenhouse.NodeStatus{Name: node.Name, Message: node.Message}] = node.LastTransitionTime
		}
	}
	nodes = nodes.DeepCopy()
	nodes.NotReady = nodes.NotReady[:min(len(nodes.NotReady), mostNotReadyNodes)]
	for i := range nodes.NotReady {
		node := &nodes.NotReady[i]
		if node.LastTransitionTime == nil {
			node.LastTransitionTime = firstSeen[*node]
		}
		if node.LastTransitionTime == nil {
			node.LastTransitionTime = new(metav1.Now().Rfc3339Copy())
		}
	}
	return nodes
}
