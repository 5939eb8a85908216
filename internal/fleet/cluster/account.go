package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/internal/wary"
	"github.com/graft-fleet/graft/pkg/apply"
)

var (
	clusterAdmin = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"}
	// bindingRetry lets many organizations join one cluster at once.
	bindingRetry      = wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.3, Jitter: 1}
	errForeignBinding = errors.New(`the ClusterRoleBinding "greenhouse" grants another role than cluster-admin; delete or rename it`)
)

func subjectOf(organization string) rbacv1.Subject {
	return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: organization, Name: hubUser}
}

// ensureAccount gives an organization its ServiceAccount in a cluster, bound as an administrator,
// and reports whether the account is new. All organizations share one binding, each with its own subject.
func ensureAccount(ctx context.Context, conn *remote.Conn, organization string) (created bool, err error) {
	ctx, cancel := context.WithTimeout(wary.ExpectAbsence(ctx), probeTimeout)
	defer cancel()
	applier := apply.New(conn.Client, FieldManager)
	binding, err := editBinding(ctx, conn, func(binding *rbacv1.ClusterRoleBinding) error {
		return addSubject(ctx, applier, binding, subjectOf(organization))
	})
	if err != nil {
		return false, err
	}
	account := &corev1.ServiceAccount{}
	err = conn.Client.Get(ctx, client.ObjectKey{Namespace: organization, Name: hubUser}, account)
	owner := ownerReference(rbacv1.SchemeGroupVersion.String(), "ClusterRoleBinding", binding)
	if err == nil {
		return false, followBinding(ctx, applier, account, owner[0])
	}
	if !apierrors.IsNotFound(err) {
		return false, err
	}
	if err := createIfAbsent(ctx, applier, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: organization}}); err != nil {
		return false, err
	}
	account.ObjectMeta = metav1.ObjectMeta{Namespace: organization, Name: hubUser, OwnerReferences: owner}
	return true, createIfAbsent(ctx, applier, account)
}

// followBinding points an account at its binding's successor, before the garbage collector takes it.
func followBinding(ctx context.Context, applier *apply.Applier, account *corev1.ServiceAccount, binding metav1.OwnerReference) error {
	_, err := applier.Edit(ctx, account, func() {
		for i, ref := range account.OwnerReferences {
			if ref.Kind == binding.Kind && ref.Name == binding.Name {
				account.OwnerReferences[i].UID = binding.UID
			}
		}
	})
	return err
}

func addSubject(ctx context.Context, applier *apply.Applier, binding *rbacv1.ClusterRoleBinding, subject rbacv1.Subject) (err error) {
	switch {
	case !apply.Exists(binding):
		binding.Name, binding.RoleRef, binding.Subjects = hubUser, clusterAdmin, []rbacv1.Subject{subject}
		_, err = applier.Create(ctx, binding)
	case binding.RoleRef != clusterAdmin:
		err = errForeignBinding
	case !slices.Contains(binding.Subjects, subject):
		_, err = applier.Edit(ctx, binding, func() { binding.Subjects = append(binding.Subjects, subject) })
	}
	return err
}

// withdrawAccount removes an organization's subject, and with the last subject the binding, which owns the accounts.
func withdrawAccount(ctx context.Context, conn *remote.Conn, organization string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	applier := apply.New(conn.Client, FieldManager)
	_, err := editBinding(ctx, conn, func(binding *rbacv1.ClusterRoleBinding) (err error) {
		own := slices.Index(binding.Subjects, subjectOf(organization))
		switch {
		case own < 0 || binding.RoleRef != clusterAdmin:
		case len(binding.Subjects) == 1:
			_, err = applier.DeleteIfUnchanged(ctx, binding)
		default:
			_, err = applier.Edit(ctx, binding, func() { binding.Subjects = slices.Delete(binding.Subjects, own, own+1) })
		}
		return err
	})
	return err
}

// editBinding calls edit with the current binding, or an empty one, until no other writer gets in between.
func editBinding(ctx context.Context, conn *remote.Conn, edit func(*rbacv1.ClusterRoleBinding) error) (binding *rbacv1.ClusterRoleBinding, err error) {
	err = retry.OnError(bindingRetry, controller.IsStale, func() error {
		binding = &rbacv1.ClusterRoleBinding{}
		if err := client.IgnoreNotFound(conn.Client.Get(ctx, client.ObjectKey{Name: hubUser}, binding)); err != nil {
			return err
		}
		return edit(binding)
	})
	return binding, err
}

func createIfAbsent(ctx context.Context, applier *apply.Applier, obj client.Object) error {
	if _, err := applier.Create(ctx, obj); !errors.As(err, new(*apply.ExistsError)) {
		return err
	}
	return nil
}
