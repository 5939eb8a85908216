package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"helm.sh/helm/v4/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/dynamic"

	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
)

// waiter starts from the server's answers to the writes, so an object that is ready at once costs no request.
type waiter struct{ *session }

// verdict says whether an object, or nil for none, is as awaited, and otherwise why not. An error ends the wait.
type verdict func(obj *unstructured.Unstructured) (done bool, why string, err error)

var errFailed = errors.New("has failed")

func (w waiter) Wait(infos kube.ResourceList, timeout time.Duration) error {
	return w.await(w.ctx, infos, timeout, "ready", isReady)
}

// WaitWithJobs is called once in each operation, when its objects are written.
func (w waiter) WaitWithJobs(infos kube.ResourceList, timeout time.Duration) error {
	dropped, err := w.leftovers(w.current.before, slices.Concat(infos, w.current.crds))
	if err == nil {
		err = w.remove(dropped)
	}
	if err != nil {
		return err
	}
	// Only this wait gives way to newer values. A hook may be a migration, and is left to finish.
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	defer context.AfterFunc(w.Wanted, cancel)()
	return w.await(ctx, infos, timeout, "ready", isReady)
}

func (w waiter) WatchUntilReady(infos kube.ResourceList, timeout time.Duration) error {
	return w.await(w.ctx, infos, timeout, "complete", isComplete)
}

func (w waiter) WaitForDelete(infos kube.ResourceList, timeout time.Duration) error {
	var going kube.ResourceList
	for _, info := range infos {
		live, err := w.live(info)
		if err != nil {
			return err
		}
		if live != nil && live.GetDeletionTimestamp() != nil {
			info.Object = live
			going = append(going, info)
		}
	}
	return w.await(w.ctx, going, timeout, "gone", func(obj *unstructured.Unstructured) (bool, string, error) {
		if obj == nil || obj.GetDeletionTimestamp() == nil {
			return true, "", nil
		}
		return false, fmt.Sprintf("it has the finalizers %v", obj.GetFinalizers()), nil
	})
}

func (w waiter) await(ctx context.Context, infos kube.ResourceList, timeout time.Duration, goal string, judge verdict) error {
	deadline, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, info := range infos {
		done, why, err := judge(objectOf(info))
		if !done && err == nil {
			w.yield()
			w.Waiting(w.current.progress)
		}
		for obj := objectOf(info); !done && err == nil; {
			done, why, err = w.follow(deadline, info, obj, judge, why)
			// The cluster has moved on since it was last read.
			w.transport.forget()
			if done || err != nil {
				break
			}
			if err = sleep(deadline, time.Second); err == nil {
				if current, readErr := w.live(info); readErr == nil {
					obj = current
					done, why, err = judge(obj)
				}
			}
		}
		switch {
		case err == nil:
		case ctx.Err() != nil:
			return failf(desired.Interrupted)
		case errors.Is(err, errFailed):
			return &failure{summary: fmt.Sprintf("%s %v", refOf(info), err), detail: why}
		default:
			return &failure{summary: fmt.Sprintf("%s is not %s after %s", refOf(info), goal, timeout), detail: why}
		}
	}
	return nil
}

// follow watches an object from the version in hand, and so sees the end of a Job that is deleted at once.
// It gives up on a watch that fails or has lasted a minute, which may have gone silent.
func (w waiter) follow(ctx context.Context, info *resource.Info, obj *unstructured.Unstructured, judge verdict, why string) (bool, string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	options := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", info.Name).String()}
	if obj != nil {
		options.ResourceVersion = obj.GetResourceVersion()
	}
	var events <-chan watch.Event
	if client, err := dynamic.NewForConfigAndClient(w.Conn.Config, w.Conn.Streaming); err == nil {
		if watcher, err := client.Resource(info.Mapping.Resource).Namespace(info.Namespace).Watch(ctx, options); err == nil {
			defer watcher.Stop()
			events = watcher.ResultChan()
		}
	}
	for events != nil {
		event, open := <-events
		current, isObject := event.Object.(*unstructured.Unstructured)
		if !open || !isObject || event.Type == watch.Error {
			break
		}
		if event.Type == watch.Deleted {
			current = nil
		}
		done, latest, err := judge(current)
		if why = latest; done || err != nil {
			return done, why, err
		}
	}
	return false, why, nil
}

func isReady(obj *unstructured.Unstructured) (bool, string, error) {
	if obj == nil || kindOf(obj) == "Job.batch" {
		return isComplete(obj)
	}
	if paused, _, _ := unstructured.NestedBool(obj.Object, "spec", "paused"); paused && kindOf(obj) == "Deployment.apps" {
		return true, "", nil
	}
	result, err := status.Compute(obj)
	if err != nil {
		return false, "its status cannot be read", nil //nolint:nilerr // Its controller may still mend that.
	}
	if result.Status == status.FailedStatus {
		return false, result.Message, errFailed
	}
	return result.Status == status.CurrentStatus, result.Message, nil
}

// isComplete waits for a Job or Pod to end. Any other object is complete once it exists.
func isComplete(obj *unstructured.Unstructured) (bool, string, error) {
	if obj == nil {
		return false, "it was deleted", nil
	}
	switch kindOf(obj) {
	case "Pod":
		phase, _, _ := unstructured.NestedString(obj.Object, "status", "phase")
		if phase == "Failed" {
			return false, "", errFailed
		}
		return phase == "Succeeded", "", nil
	case "Job.batch":
		conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
		for _, each := range conditions {
			switch condition, _ := each.(map[string]any); {
			case condition["status"] != "True":
			case condition["type"] == "Complete":
				return true, "", nil
			case condition["type"] == "Failed":
				message, _ := condition["message"].(string)
				return false, message, errFailed
			}
		}
		return false, "", nil
	}
	return true, "", nil
}

func kindOf(obj *unstructured.Unstructured) string {
	return obj.GroupVersionKind().GroupKind().String()
}
