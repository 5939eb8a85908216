package apply_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
	"github.com/graft-fleet/graft/pkg/apply"
)

func TestAWebhookThatStampsEveryWriteCausesNoLoop(t *testing.T) {
	f := newFixture(t)
	var stamps atomic.Int64
	server, err := sandbox.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
			Patch: fmt.Appendf(nil, `[{"op":"add","path":"/metadata/annotations","value":{"stamp":"%d"}},{"op":"add","path":"/data/image","value":"mirror/app"}]`, stamps.Add(1))}
		_ = json.NewEncoder(w).Encode(review)
	}), f.cp.CA)
	f.must(err)
	t.Cleanup(func() { _ = server.Stop() })
	f.must(f.cp.Apply(t.Context(), fmt.Appendf(nil, `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: stamp.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %q, caBundle: %s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}]
`, f.namespace, server.URL, base64.StdEncoding.EncodeToString(f.cp.CA.PEM))))

	rewritten := f.configMap("data: {image: app}")
	sandboxtest.Eventually(t, func() error {
		if f.applyAs("mine", rewritten); stamps.Load() == 0 {
			return fmt.Errorf("the webhook is not called yet")
		}
		return nil
	})
	f.equal("mirror/app", f.value(rewritten, "data", "image"))
	f.settled(apply.Intent{Object: f.configMap("data: {image: mirror/app}")})
	f.settled(apply.Intent{Object: rewritten, Repeated: true})
}
