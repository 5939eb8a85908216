package onboarding

import (
	"context"
	"fmt"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/gardener"
	"github.com/graft-fleet/graft/internal/wary"
	"github.com/graft-fleet/graft/pkg/apply"
)

const (
	bindingName = "greenhouse:system:cluster-admin"
	// shootTimeout bounds the requests of one attempt.
	shootTimeout = 15 * time.Second
)

var adminRole = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"}

// bind makes the Shoot's binding hold the wanted subject, and no other that this Secret ever had.
func (j *job) bind(ctx context.Context) (warning string, err error) {
	j.record.Bound = false
	type credentialKey struct {
		project  *gardener.Project
		shoot    types.UID
		endpoint string
	}
	// Retries reuse the credential, so that a dead Shoot does not keep the garden signing certificates.
	key := credentialKey{j.tasks.project, j.tasks.shoot.UID, j.tasks.endpoint}
	found, _ := j.adminKubeconfigs.Get(key)
	kubeconfig, _ := found.([]byte)
	if kubeconfig == nil {
		kubeconfig, err = j.tasks.project.AdminKubeconfig(ctx, j.tasks.shoot.Name)
		if apierrors.IsForbidden(err) && j.tasks.subject == "" && !j.record.Reached {
			j.record.Subjects = nil // This credential could never add what it now cannot withdraw.
			return "", nil
		}
		if err != nil {
			return reasonShootClientFetchFailed, fmt.Errorf("request an admin kubeconfig to follow spec.enableRBAC: %w", err)
		}
		j.adminKubeconfigs.Set(key, kubeconfig, gardener.AdminKubeconfigLifetime/2)
	}
	conn, err := j.pool.OpenBriefly(kubeconfig)
	if err != nil {
		return reasonShootClientFetchFailed, fmt.Errorf("use the admin kubeconfig: %w", err)
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, shootTimeout)
	defer cancel()

	j.record.Reached = true
	var reason string
	err = retry.OnError(retry.DefaultBackoff, controller.IsStale, func() (err error) {
		reason, err = writeBinding(ctx, conn.Client, j.tasks.subject, j.record.Subjects)
		return err
	})
	if err == nil || apierrors.IsUnauthorized(err) {
		j.adminKubeconfigs.Delete(key)
	}
	if err != nil {
		return reasonRBACOperationFailed, fmt.Errorf("write ClusterRoleBinding %s in the Shoot: %w", bindingName, err)
	}
	j.record.Subjects, j.record.Reached, j.record.Checked = nil, j.tasks.subject != "", ""
	outcome := "the hub's user was withdrawn from ClusterRoleBinding " + bindingName
	if j.tasks.subject != "" {
		j.record.Subjects, j.record.Bound, j.record.Checked = []string{j.tasks.subject}, true, j.tasks.loss
		outcome = "ClusterRoleBinding " + bindingName + " holds " + j.tasks.subject
	}
	if reason != "" {
		j.event(reason, outcome)
	}
	return "", nil
}

// writeBinding changes only its own subjects, since other organizations share the binding.
// It returns the reason of the event, or "" if it changed nothing.
func writeBinding(ctx context.Context, shoot client.Client, wanted string, recorded []string) (string, error) {
	applier, binding := apply.New(shoot, Manager), &rbacv1.ClusterRoleBinding{}
	if wanted != "" {
		ctx = wary.ExpectAbsence(ctx)
	}
	if err := shoot.Get(ctx, client.ObjectKey{Name: bindingName}, binding); client.IgnoreNotFound(err) != nil {
		return "", err
	}
	subjects := slices.DeleteFunc(slices.Clone(binding.Subjects), func(s rbacv1.Subject) bool {
		return s.Kind == rbacv1.UserKind && s.Name != wanted && slices.Contains(recorded, s.Name)
	})
	own := rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: wanted}
	if wanted != "" && !slices.Contains(subjects, own) {
		subjects = append(subjects, own)
	}
	create := func() error {
		_, err := applier.Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: bindingName}, RoleRef: adminRole, Subjects: []rbacv1.Subject{own}})
		return err
	}
	switch {
	case wanted != "" && !apply.Exists(binding):
		return reasonRBACCreated, create()
	case wanted != "" && binding.RoleRef != adminRole:
		// A role cannot be edited. Its other subjects are not carried over, which would make them administrators.
		if _, err := applier.DeleteIfUnchanged(ctx, binding); err != nil {
			return "", err
		}
		return reasonRBACUpdated, create()
	case slices.Equal(subjects, binding.Subjects):
		return "", nil
	case len(subjects) == 0:
		_, err := applier.DeleteIfUnchanged(ctx, binding)
		return reasonRBACUpdated, err
	}
	_, err := applier.Edit(ctx, binding, func() { binding.Subjects = subjects })
	return reasonRBACUpdated, err
}
