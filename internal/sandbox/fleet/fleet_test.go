package fleet_test

import (
	"fmt"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/fleet"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func whoAmI(t *testing.T, config *rest.Config) (string, error) {
	review, err := kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews().
		Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	return review.Status.UserInfo.Username, err
}

// withToken returns a configuration for target, with the token of a new service account of issuer.
func withToken(t *testing.T, target, issuer *sandbox.ControlPlane, namespace string, audiences ...string) *rest.Config {
	t.Helper()
	accounts := issuer.Client.CoreV1().ServiceAccounts(namespace)
	_, err := accounts.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "robot"}}, metav1.CreateOptions{})
	expect.NoError(t, err)
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: audiences}}
	request, err = accounts.CreateToken(t.Context(), "robot", request, metav1.CreateOptions{})
	expect.NoError(t, err)
	config := rest.AnonymousClientConfig(target.Config)
	config.BearerToken = request.Status.Token
	return config
}

func TestShootServerVerifiesTheHubsTokenAtOnce(t *testing.T) {
	t.Parallel()
	f := sandboxtest.Fleet(t)
	hub, server := f.Hub.ControlPlane, f.Server(t, "shoot")
	namespace := sandboxtest.Namespace(t, hub)
	user, err := whoAmI(t, withToken(t, server, hub, namespace, fleet.Audience))
	if want := "greenhouse:system:serviceaccount:" + namespace + ":robot"; err != nil || user != want {
		t.Errorf("got %q, %v; want %q", user, err, want)
	}
	if _, err := whoAmI(t, withToken(t, server, hub, sandboxtest.Namespace(t, hub), "other")); !apierrors.IsUnauthorized(err) {
		t.Errorf("another audience gave %v", err)
	}
}

func TestServerFollowsTheShootsAuthenticationConfigMap(t *testing.T) {
	t.Parallel()
	f := sandboxtest.Fleet(t)
	server := f.ServerWith(t, "untrusting", sandbox.Options{AuthenticationConfig: []byte(garden.NoIssuers)})
	project := f.Project(t)
	shoot := f.Shoot(t, garden.ShootOptions{Namespace: project.Namespace, Name: "a", Server: server, ApplyAuthentication: true})
	config := withToken(t, server, f.Hub.ControlPlane, sandboxtest.Namespace(t, f.Hub.ControlPlane), fleet.Audience)
	if _, err := whoAmI(t, config); !apierrors.IsUnauthorized(err) {
		t.Fatalf("before any issuer: %v", err)
	}
	expect.NoError(t, putAuthentication(t, project, string(f.Hub.AuthenticationConfig("hub:"))))
	expect.NoError(t, shoot.Patch(t.Context(), useAuthentication))
	sandboxtest.Eventually(t, func() error {
		_, err := whoAmI(t, config)
		return err
	})
}

func TestNodesChange(t *testing.T) {
	t.Parallel()
	server := sandboxtest.Fleet(t).Server(t, "shoot")
	for _, want := range []sandbox.Node{
		{Name: "n", Ready: corev1.ConditionTrue},
		{Name: "n", Ready: corev1.ConditionFalse, Labels: map[string]string{"a": "b"}},
		{Name: "n", Cordoned: true},
	} {
		expect.NoError(t, server.SetNode(t.Context(), want))
		node, err := server.Client.CoreV1().Nodes().Get(t.Context(), "n", metav1.GetOptions{})
		expect.NoError(t, err)
		got := sandbox.Node{Name: node.Name, Labels: node.Labels, Cordoned: node.Spec.Unschedulable}
		for _, condition := range node.Status.Conditions {
			got.Ready = condition.Status
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
