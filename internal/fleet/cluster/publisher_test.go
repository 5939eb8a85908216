package cluster_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller/controllertest"
	"github.com/graft-fleet/graft/internal/expect"
)

func (f *fixture) awaitClient(id, secret string, ready meta.Condition) {
	f.Helper()
	f.awaitKubeconfig("c", func(k *greenhouse.ClusterKubeconfig) error {
		return errors.Join(matches(&k.Status.StatusConditions, ready),
			expect.Same(kv{"client-id": id, "client-secret": secret, "idp-issuer-url": "https://login.example.com"}, k.Spec.Kubeconfig.Users[0].User.AuthProvider.Config))
	})
}

func (f *fixture) override(value string) {
	f.patch(&greenhouse.Cluster{}, "c", fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, greenhouse.AnnotationOIDCOverride, value))
}

func TestTheOverrideReplacesEachReferenceAndAnErrorKeepsTheLastGoodSpec(t *testing.T) {
	f := newFixture(t)
	f.register(f.oidcSecret("c"))
	ready := meta.True(meta.Ready, "Complete", "")
	failed := func(message string) meta.Condition {
		return meta.True(greenhouse.KubeconfigReconcileFailed, "OIDCInfoError", message)
	}
	for _, step := range []struct {
		override, id, secret string
		condition            meta.Condition
	}{
		{`{"clientIDReference":{"name":"other","key":"id"}}`, "other-id", "org-secret", ready},
		{`{"unknown":1,"clientIDReference":{"name":"other"}}`, "org-id", "org-secret",
			meta.True(meta.Ready, "Complete", `clientIDReference lacks its name or key; "unknown" is neither`)},
		{`{"clientSecretReference":{"name":"other","key":"secret"}}`, "org-id", "other-secret", ready},
		{`{"clientIDReference":`, "org-id", "other-secret", failed("greenhouse.sap/oidc-override is not valid JSON")},
		{`{"clientIDReference":{"name":"other","key":"absent"}}`, "org-id", "other-secret", failed(`has no key "absent"`)},
		{"", "org-id", "org-secret", ready},
		{`{"clientIDReference":{"name":"late","key":"id"}}`, "org-id", "org-secret", failed(`clientIDReference: Secret "late" does not exist`)},
	} {
		f.override(step.override)
		f.awaitClient(step.id, step.secret, step.condition)
	}
	f.create(&corev1.Secret{ObjectMeta: f.named("late"), StringData: kv{"id": "late-id"}})
	f.awaitClient("late-id", "org-secret", ready)
	f.setKey("oidc", "secret", []byte("rotated"))
	f.awaitClient("late-id", "rotated", ready)
	f.patch(&corev1.Secret{}, "oidc", `{"data":{"id":null}}`)
	f.awaitClient("late-id", "rotated", failed("spec.authentication.oidc.clientIDReference"))
}

func TestAnUnrelatedSecretCausesNoRequest(t *testing.T) {
	f := newFixture(t)
	f.register(f.oidcSecret("c"))
	requests := func() (n int) {
		time.Sleep(time.Second)
		all, err := f.hubServer.Requests()
		f.must(err)
		for _, request := range all {
			if request.UserAgent == controllertest.UserAgent(t) && request.Resource != "" && request.Resource != "teams" {
				n++
			}
		}
		return n
	}
	before := requests()
	f.create(&corev1.Secret{ObjectMeta: f.named("unrelated"), StringData: kv{"a": "b"}})
	f.equal(before, requests())
}

func TestTheKubeconfigDoesNotCarryAToolsTrackingLabels(t *testing.T) {
	f := newFixture(t)
	f.register(f.oidcSecret("c"))
	f.patch(&greenhouse.Cluster{}, "c", `{"metadata":{"labels":{"kustomize.toolkit.fluxcd.io/name":"app","shoot-grafter.cloudoperators.dev/careinstruction":"ci"}}}`)
	f.awaitKubeconfig("c", func(k *greenhouse.ClusterKubeconfig) error {
		return expect.Same(kv{greenhouse.LabelCluster: "c", shootgrafter.LabelCareInstruction: "ci"}, k.Labels)
	})
}
