package cluster

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/internal/wary"
)

const (
	countedNodes = "!node-role.kubernetes.io/control-plane"
	nodesPerPage = 500
	listTimeout  = time.Minute
	// heartbeatInterval bounds how long lost rights or a silent server go unnoticed.
	heartbeatInterval = 15 * time.Second
	// nodeDebounce folds a burst of node changes into one status write.
	nodeDebounce = 250 * time.Millisecond
	// rewatchPause keeps a server that ends every watch at once from causing a loop.
	rewatchPause = 2 * time.Second
)

// monitor follows a healthy cluster between visits, and says when its nodes change or a visit is needed.
type monitor struct {
	conn      *remote.Conn
	withNodes bool
	stop      context.CancelFunc
	wake      func(after time.Duration)
	// ended asks for a visit and a new monitor. interrupted asks only for the visit: the server may have been upgraded.
	ended, interrupted atomic.Bool

	mu sync.Mutex // Guards nodes.
	// nodes has each counted node, with nil for a ready one.
	nodes map[string]*greenhouse.NodeStatus
}

// startMonitor returns once the nodes are known. ctx bounds only that wait.
func startMonitor(ctx context.Context, conn *remote.Conn, withNodes bool, wake func(time.Duration)) (*monitor, error) {
	running, stop := context.WithCancel(conn.Context())
	m := &monitor{conn: conn, withNodes: withNodes, stop: stop, wake: wake, nodes: map[string]*greenhouse.NodeStatus{}}
	if withNodes {
		api, err := corev1client.NewForConfigAndClient(conn.Config, conn.Streaming)
		if err != nil {
			return nil, err
		}
		resourceVersion, err := m.listNodes(ctx, api.Nodes())
		if err != nil {
			return nil, err
		}
		go m.followNodes(running, api.Nodes(), resourceVersion)
	}
	go m.heartbeat(running)
	return m, nil
}

// listNodes goes page by page, since a large cluster's nodes come to many megabytes.
func (m *monitor) listNodes(ctx context.Context, api corev1client.NodeInterface) (resourceVersion string, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	for options := (metav1.ListOptions{LabelSelector: countedNodes, Limit: nodesPerPage}); ; {
		bounded, cancel := context.WithTimeout(ctx, probeTimeout)
		page, err := api.List(bounded, options)
		cancel()
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			m.nodes[page.Items[i].Name] = whyNotReady(&page.Items[i])
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return page.ResourceVersion, nil
		}
	}
}

// followNodes resumes each watch that a server or a gateway ends, and so needs no further list.
func (m *monitor) followNodes(ctx context.Context, api corev1client.NodeInterface, resourceVersion string) {
	defer m.giveUp(ctx, rewatchPause)
	for {
		if resourceVersion = m.watchNodes(ctx, api, resourceVersion); resourceVersion == "" {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(rewatchPause):
		}
		m.interrupted.Store(true)
		m.wake(0)
	}
}

// watchNodes returns the version from which to go on, or "" if the nodes must be listed again.
func (m *monitor) watchNodes(ctx context.Context, api corev1client.NodeInterface, resourceVersion string) string {
	changes, err := api.Watch(ctx, metav1.ListOptions{LabelSelector: countedNodes, ResourceVersion: resourceVersion, AllowWatchBookmarks: true})
	if err != nil {
		return ""
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		node, ok := change.Object.(*corev1.Node)
		if !ok {
			return ""
		}
		resourceVersion = node.ResourceVersion
		if change.Type != watch.Bookmark && m.update(node, change.Type == watch.Deleted) {
			m.wake(nodeDebounce)
		}
	}
	return resourceVersion
}

func (m *monitor) update(node *corev1.Node, gone bool) (changed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before, known := m.nodes[node.Name]
	if gone {
		delete(m.nodes, node.Name)
		return known
	}
	m.nodes[node.Name] = whyNotReady(node)
	return !known || !equality.Semantic.DeepEqual(before, m.nodes[node.Name])
}

// heartbeat makes a read that needs an administrator's rights. An open watch would outlive their loss.
func (m *monitor) heartbeat(ctx context.Context) {
	defer m.giveUp(ctx, 0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(heartbeatInterval, 0.2)):
		}
		bounded, cancel := context.WithTimeout(ctx, probeTimeout)
		err := m.conn.Client.Get(wary.ExpectAbsence(bounded), client.ObjectKey{Name: hubUser}, &rbacv1.ClusterRoleBinding{})
		cancel()
		if client.IgnoreNotFound(err) != nil {
			return
		}
	}
}

func (m *monitor) giveUp(ctx context.Context, after time.Duration) {
	// A monitor that was stopped on purpose has a successor, unless its connection was replaced under it.
	if ctx.Err() == nil || m.conn.Context().Err() != nil {
		m.ended.Store(true)
		m.wake(after)
	}
}

// needsVisit reports an interruption once.
func (m *monitor) needsVisit() bool { return m.interrupted.Swap(false) || m.ended.Load() }

// summary returns the nodes as a Cluster's status has them.
func (m *monitor) summary() *greenhouse.Nodes {
	m.mu.Lock()
	defer m.mu.Unlock()
	summary := &greenhouse.Nodes{Total: len(m.nodes)}
	for status := range maps.Values(m.nodes) {
		if status == nil {
			summary.Ready++
		} else {
			summary.NotReady = append(summary.NotReady, *status)
		}
	}
	slices.SortFunc(summary.NotReady, func(a, b greenhouse.NodeStatus) int { return strings.Compare(a.Name, b.Name) })
	return summary
}

// whyNotReady returns nil for a node that takes Pods. It has no time where the node records none.
func whyNotReady(node *corev1.Node) *greenhouse.NodeStatus {
	status := &greenhouse.NodeStatus{Name: node.Name}
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady })
	switch {
	case node.Spec.Unschedulable:
		status.Message = "Node is unschedulable"
	case i < 0:
		status.Message = "Node has not reported yet"
	case node.Status.Conditions[i].Status == corev1.ConditionTrue:
		return nil
	default:
		ready := node.Status.Conditions[i]
		status.Message = ready.Message
		if !ready.LastTransitionTime.IsZero() {
			status.LastTransitionTime = &ready.LastTransitionTime
		}
	}
	return status
}
