package onboarding_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/graft-fleet/graft/internal/sandbox"
)

// hubRights are all that the controller needs in the hub. Every test runs with no more.
const hubRights = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: onboarding}
rules:
- {apiGroups: [shoot-grafter.cloudoperators.dev], resources: [careinstructions], verbs: [get, list, watch, patch]}
- {apiGroups: [shoot-grafter.cloudoperators.dev], resources: [careinstructions/status], verbs: [patch]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, patch]}
- {apiGroups: [greenhouse.sap], resources: [clusters], verbs: [get, list, watch, patch, delete]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: onboarding}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: onboarding}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: onboarding}]
`

var operatorConfigs sync.Map

func operatorConfig(t testing.TB, hub *sandbox.ControlPlane) *rest.Config {
	t.Helper()
	get, _ := operatorConfigs.LoadOrStore(hub, sync.OnceValues(func() (*rest.Config, error) {
		if err := hub.Apply(context.Background(), []byte(hubRights)); err != nil {
			return nil, err
		}
		question := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "onboarding", ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "list", Resource: "secrets"},
		}}
		err := sandbox.Poll(context.Background(), func(ctx context.Context) error {
			answer, err := hub.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
			if err == nil && !answer.Status.Allowed {
				err = fmt.Errorf("the role is not in force: %+v", answer.Status)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		config, _, err := hub.User("onboarding")
		return config, err
	}))
	config, err := get.(func() (*rest.Config, error))()
	if err != nil {
		t.Fatal(err)
	}
	return config
}
