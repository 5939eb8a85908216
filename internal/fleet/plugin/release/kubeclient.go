package release

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v4/pkg/kube"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// parallelRequests bounds one release's requests to its cluster.
const parallelRequests = 8

func init() { kube.ManagedFieldsManager = ownership.ManagerHelmController }

// helmWriter is Helm's own code for writing one object, which needs no connection of its own.
var helmWriter = sync.OnceValue(func() *kube.Client {
	writer := &kube.Client{}
	writer.SetLogger(slog.DiscardHandler)
	return writer
})

// kubeClient is what Helm's actions see of the cluster. Beside Helm's own client it fetches no OpenAPI
// document, since the server validates, and it checks whose an object is before it writes or deletes one.
type kubeClient struct{ *session }

// IsReachable has been answered by reading the history.
func (kubeClient) IsReachable() error { return nil }

// Build is called with validate for objects that are about to be written.
func (c kubeClient) Build(manifest io.Reader, validate bool) (kube.ResourceList, error) {
	objects, err := desired.ParseManifest(manifest)
	if err != nil {
		return nil, failed("reading the manifest", err)
	}
	for _, obj := range objects {
		if _, isHook := obj.GetAnnotations()[helmrelease.HookAnnotation]; c.current.renders && validate && !isHook {
			c.markOrigin(obj)
		}
	}
	infos, err := c.locate(objects, !validate)
	if err != nil || !validate {
		return infos, err
	}
	return infos, forEach(infos, c.checkWritable)
}

func (c kubeClient) checkWritable(info *resource.Info) error {
	if err := c.confine(info); err != nil {
		return err
	}
	live, err := c.live(info)
	if c.isAnothers(live) {
		return failf("%s belongs to Helm release %s, and is not taken over; remove it from one of the two", refOf(info), releaseOf(live))
	}
	return err
}

func (c kubeClient) Create(targets kube.ResourceList, _ ...kube.ClientCreateOption) (*kube.Result, error) {
	return c.Update(nil, targets)
}

// Update writes kind after kind. What a revision drops is deleted later, by the waiter.
func (c kubeClient) Update(originals, targets kube.ResourceList, _ ...kube.ClientUpdateOption) (*kube.Result, error) {
	before := map[apply.Ref]*resource.Info{}
	for _, info := range originals {
		before[refOf(info)] = info
	}
	for len(targets) > 0 {
		batch := 1
		for batch < len(targets) && targets[batch].Mapping.GroupVersionKind == targets[0].Mapping.GroupVersionKind {
			batch++
		}
		if err := forEach(targets[:batch], func(info *resource.Info) error {
			return failedOn("write", info, c.write(before[refOf(info)], info))
		}); err != nil {
			return &kube.Result{}, err
		}
		targets = targets[batch:]
	}
	return &kube.Result{}, nil
}

func (c kubeClient) write(original, target *resource.Info) error {
	if err := c.checkWritable(target); err != nil {
		return err
	}
	live, err := c.live(target)
	if err != nil {
		return err
	}
	serverSide := c.current.serverSide
	if live == nil && (!serverSide || target.Name == "") {
		// Helm's own create holds one lock for the whole process, so a silent cluster would stop all others.
		created, err := resource.NewHelper(target.Client, target.Mapping).WithFieldManager(ownership.ManagerHelmController).Create(target.Namespace, true, target.Object)
		if err != nil {
			return err
		}
		return target.Refresh(created, true)
	}
	if serverSide && c.owns(live) {
		if adoptions := leftBehind(live); len(adoptions) > 0 {
			return c.adopt(live, target, adoptions)
		}
	}
	baseline := *target
	if baseline.Object = target.Object.DeepCopyObject(); original != nil {
		baseline.Object = original.Object
	}
	_, err = helmWriter().Update(kube.ResourceList{&baseline}, kube.ResourceList{target},
		kube.ClientUpdateOptionServerSideApply(serverSide, serverSide),
		kube.ClientUpdateOptionUpgradeClientSideFieldManager(serverSide))
	return err
}

func isByHelmCLI(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == ownership.ManagerHelm }

// leftBehind returns the fields of earlier revisions that would stay although the chart drops them: what the helm
// command owns, and the keys that Flux sent as stringData, which have no owner in data until someone changes them.
func leftBehind(live *unstructured.Unstructured) (adoptions []apply.Adoption) {
	if slices.ContainsFunc(live.GetManagedFields(), isByHelmCLI) {
		adoptions = append(adoptions, apply.Adoption{Managers: []string{ownership.ManagerHelm}})
	}
	if kindOf(live) != "Secret" {
		return adoptions
	}
	var keys []apply.Path
	inspection := ownership.Default().Inspect(live.Object)
	for _, path := range (ownership.Path{"data", "*"}).Expand(live.Object) {
		senders := inspection.Managers(ownership.Path{"stringData", path[1]})
		if len(senders) == 1 && slices.Contains(releaseWriters, senders[0]) && inspection.Unowned(path) {
			keys = append(keys, apply.Field(path...))
		}
	}
	if len(keys) > 0 {
		adoptions = append(adoptions, apply.Adoption{Fields: keys})
	}
	return adoptions
}

func (c kubeClient) adopt(live *unstructured.Unstructured, target *resource.Info, adoptions []apply.Adoption) error {
	applier, err := c.applier()
	if err == nil {
		_, err = applier.Apply(c.ctx, live, apply.Intent{Object: objectOf(target), Force: true, Adopt: adoptions})
	}
	if err == nil {
		target.Object = live
	}
	return err
}

// Delete is for hooks and uninstalls. Helm drops its errors in an uninstall, so the session keeps them.
func (c kubeClient) Delete(infos kube.ResourceList, _ metav1.DeletionPropagation) (*kube.Result, []error) {
	for _, info := range infos {
		live, err := c.live(info)
		if live != nil && !c.isAnothers(live) && c.confine(info) == nil {
			info.Object = live
			err = c.remove(kube.ResourceList{info})
		}
		if err != nil {
			c.current.deleteErr = err
			return nil, []error{err}
		}
	}
	return &kube.Result{Deleted: infos}, nil
}

func (c kubeClient) GetWaiter(kube.WaitStrategy) (kube.Waiter, error) { return waiter(c), nil }

// GetPodList finds no Pod, so that a hook's log, which may hold secrets, stays in its cluster.
func (kubeClient) GetPodList(string, metav1.ListOptions) (*corev1.PodList, error) {
	return &corev1.PodList{}, nil
}

func (kubeClient) OutputContainerLogsForPodList(*corev1.PodList, string, func(string, string, string) io.Writer) error {
	return nil
}

// Get serves only helm status.
func (kubeClient) Get(kube.ResourceList, bool) (map[string][]runtime.Object, error) {
	return nil, errors.ErrUnsupported
}

// BuildTable serves only helm status.
func (kubeClient) BuildTable(io.Reader, bool) (kube.ResourceList, error) {
	return nil, errors.ErrUnsupported
}

// forEach runs in parallel, and returns the first error in the list's order, so that one fault gives one message.
func forEach(infos kube.ResourceList, do func(*resource.Info) error) error {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	errs := make([]error, len(infos))
	var failing atomic.Bool
	for i := 0; i < len(infos) && !failing.Load(); i++ {
		group.Go(func() error {
			if errs[i] = do(infos[i]); errs[i] != nil {
				failing.Store(true)
			}
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	return cmp.Or(errs...)
}
