package sandbox

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// Node describes a Node object. No kubelet is behind it, so it stays as it was set.
type Node struct {
	Name   string
	Labels map[string]string
	// Ready is the status of the Ready condition. Empty means that the node has no such condition.
	Ready    corev1.ConditionStatus
	Cordoned bool
}

// AddNodes creates ready nodes, or makes them ready again.
func (cp *ControlPlane) AddNodes(ctx context.Context, names ...string) error {
	for _, name := range names {
		if err := cp.SetNode(ctx, Node{Name: name, Ready: corev1.ConditionTrue}); err != nil {
			return err
		}
	}
	return nil
}

// SetNode creates the node, or changes it to match.
func (cp *ControlPlane) SetNode(ctx context.Context, node Node) error {
	want := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels},
		Spec:       corev1.NodeSpec{Unschedulable: node.Cordoned},
	}
	if node.Ready != "" {
		want.Status.Conditions = []corev1.NodeCondition{{
			Type: corev1.NodeReady, Status: node.Ready, Reason: "Sandbox", Message: "set by the sandbox; there is no kubelet",
			LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
		}}
	}
	nodes := cp.Client.CoreV1().Nodes()
	if _, err := nodes.Create(ctx, want, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := nodes.Get(ctx, node.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		live.Labels, live.Spec.Unschedulable = node.Labels, node.Cordoned
		if live, err = nodes.Update(ctx, live, metav1.UpdateOptions{}); err != nil {
			return err
		}
		if old := live.Status.Conditions; len(old) == 1 && old[0].Status == node.Ready {
			return nil // The transition time stays.
		}
		live.Status.Conditions = want.Status.Conditions
		_, err = nodes.UpdateStatus(ctx, live, metav1.UpdateOptions{})
		return err
	})
}
