package garden

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/graft-fleet/graft/internal/sandbox"
)

// Project is a garden namespace with two members, who have no rights outside it.
type Project struct {
	Namespace string
	// Admin may change Shoots, ConfigMaps and Secrets, and request admin kubeconfigs.
	Admin Member
	// Viewer may read Shoots and ConfigMaps.
	Viewer Member
}

// Member is a user of a project.
type Member struct {
	User       string
	Config     *rest.Config
	Kubeconfig []byte
}

// CreateProject creates a project's namespace. Its members are called NAMESPACE-admin and NAMESPACE-viewer.
func (g *Garden) CreateProject(ctx context.Context, namespace string) (*Project, error) {
	_, err := g.core.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: namespace,
		Labels: map[string]string{
			"gardener.cloud/role":         "project",
			"project.gardener.cloud/name": strings.TrimPrefix(namespace, "garden-"),
		},
	}}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	project := &Project{Namespace: namespace}
	if project.Admin, err = g.AddMember(ctx, namespace, namespace+"-admin", RoleAdmin); err != nil {
		return nil, err
	}
	if project.Viewer, err = g.AddMember(ctx, namespace, namespace+"-viewer", RoleViewer); err != nil {
		return nil, err
	}
	return project, nil
}

// Role is the ClusterRole of a kind of member.
type Role string

// The roles of a project.
const (
	RoleAdmin  Role = "gardener.cloud:system:project-member"
	RoleViewer Role = "gardener.cloud:system:project-viewer"
)

// AddMember gives a user a role in a project, and waits until the server honours it.
// One user may be a member of several projects.
func (g *Garden) AddMember(ctx context.Context, namespace, user string, role Role) (Member, error) {
	_, err := g.core.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: string(role) + ":" + user},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: string(role)},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	}, metav1.CreateOptions{})
	if err != nil {
		return Member{}, err
	}
	access := &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "list", Group: Shoots.Group, Resource: Shoots.Resource}
	if role == RoleAdmin {
		access.Verb = "patch"
	}
	question := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: access}}
	err = sandbox.Poll(ctx, func(ctx context.Context) error {
		answer, err := g.core.AuthorizationV1().SubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		if err == nil && !answer.Status.Allowed {
			err = fmt.Errorf("%s may not %s Shoots in %s", user, access.Verb, namespace)
		}
		return err
	})
	if err != nil {
		return Member{}, err
	}
	config, kubeconfig, err := g.User(user)
	return Member{User: user, Config: config, Kubeconfig: kubeconfig}, err
}
