package fleet

import (
	"context"
	"errors"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/graft-fleet/graft/internal/sandbox"
)

// How a Shoot's API server treats the hub's tokens.
const (
	Audience       = "greenhouse"
	UsernamePrefix = "greenhouse:"
)

// Hub is a control plane whose service account tokens other servers can verify.
type Hub struct{ *sandbox.ControlPlane }

// StartHub starts a control plane that lets anyone read its issuer's discovery document and keys.
func StartHub(ctx context.Context, opts sandbox.Options) (*Hub, error) {
	cp, err := sandbox.Start(ctx, opts)
	if err != nil {
		return nil, err
	}
	hub := &Hub{cp}
	if err := hub.publishIssuer(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("publish the hub's issuer: %w", err), cp.Stop())
	}
	return hub, nil
}

func (h *Hub) publishIssuer(ctx context.Context) error {
	_, err := h.Client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "anonymous-issuer-discovery"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:service-account-issuer-discovery"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:unauthenticated"}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	anonymous, err := discovery.NewDiscoveryClientForConfig(rest.AnonymousClientConfig(h.Config))
	if err != nil {
		return err
	}
	// A server whose first look fails waits ten seconds before the next.
	return sandbox.Poll(ctx, func(ctx context.Context) error {
		return anonymous.RESTClient().Get().AbsPath("/.well-known/openid-configuration").Do(ctx).Error()
	})
}

// AuthenticationConfig returns an AuthenticationConfiguration that trusts the hub's tokens for Audience.
func (h *Hub) AuthenticationConfig(usernamePrefix string) []byte {
	return fmt.Appendf(nil, `apiVersion: apiserver.config.k8s.io/v1beta1
kind: AuthenticationConfiguration
jwt:
- issuer:
    url: %s
    audiences: [%s]
    certificateAuthority: %q
  claimMappings:
    username: {claim: sub, prefix: %q}
`, h.Config.Host, Audience, h.CA.PEM, usernamePrefix)
}
