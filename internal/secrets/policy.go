package secrets

import (
	"cmp"
	"context"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
)

// restartPolicy says which workloads roll for one Secret. It is safe for concurrent use.
type restartPolicy struct {
	// onSecret is the Secret's auto-restart annotation.
	onSecret string

	mu sync.Mutex
	// onNamespace is read once, when a workload first depends on it.
	onNamespace string
}

func (r *reconciler) wantsRollout(ctx context.Context, policy *restartPolicy, kind string, workload client.Object) (wants bool, err error) {
	own := workload.GetAnnotations()[onepassword.AnnotationAutoRestart]
	// The predecessor never rolled the other kinds, so no wider setting may start to.
	if asks, _ := parseBool(own); kind != kindDeployment && !asks {
		return false, nil
	}
	setting := cmp.Or(policy.onSecret, own)
	if setting == "" {
		policy.mu.Lock()
		defer policy.mu.Unlock()
		if policy.onNamespace == "" {
			policy.onNamespace, err = r.autoRestartIn(ctx, workload.GetNamespace())
		}
		setting = policy.onNamespace
	}
	wants, _ = parseBool(setting)
	return wants, err
}

func (r *reconciler) autoRestartIn(ctx context.Context, namespace string) (string, error) {
	var ns corev1.Namespace
	if err := r.rt.Direct.Get(ctx, client.ObjectKey{Name: namespace}, &ns); apierrors.IsForbidden(err) {
		// A missing right must not hold the data back.
		log.FromContext(ctx).Error(err, "read the namespace's auto-restart annotation, which counts as false")
		return "false", nil
	} else if err != nil {
		return "", err
	}
	return cmp.Or(ns.Annotations[onepassword.AnnotationAutoRestart], strconv.FormatBool(r.AutoRestart)), nil
}
