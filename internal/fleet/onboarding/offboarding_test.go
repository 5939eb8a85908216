package onboarding_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
)

func answer(w http.ResponseWriter, code int, body string) bool {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = io.WriteString(w, body)
	return true
}

const noShoots = `{"apiVersion":"core.gardener.cloud/v1beta1","kind":"ShootList","metadata":{"resourceVersion":"1"},"items":[]}`

// hideShoots answers every list with an empty one, and a request for one Shoot through byName.
func hideShoots(byName interceptor) interceptor {
	return func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case strings.Contains(r.URL.Path, "/shoots/"):
			return byName(w, r)
		case !strings.HasSuffix(r.URL.Path, "/shoots"):
			return false
		case r.URL.Query().Has("watch"):
			answer(w, http.StatusOK, "")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return true
		}
		return answer(w, http.StatusOK, noShoots)
	}
}

func TestDeletedShootIsOffboardedWheneverThatHappened(t *testing.T) {
	f := newFixture(t)
	shoots := map[string]*garden.Shoot{}
	for _, name := range []string{"watched", "unmatched", "no-cluster", "while-down", "stays"} {
		shoots[name] = f.shoot(name, garden.ShootOptions{Labels: kv{"tier": "prod"}})
	}
	f.run(spec{ShootSelector: selecting(kv{"tier": "prod"}, "")})
	for name := range shoots {
		if f.secret(name); name != "no-cluster" {
			f.playGreenhouse(name)
		}
	}
	f.must(shoots["unmatched"].Patch(f.Context(), `{"metadata":{"labels":null}}`))
	f.listed("ci", "unmatched", excluded)
	f.listed("ci", "watched", onboarded)
	offboarded := func(name string) {
		f.eventually(func() error { return f.noSecret(name) })
		f.eventually(func() error { return f.absent(name, &greenhouse.Cluster{}) })
		f.event(corev1.EventTypeNormal, "ShootDeleted", name)
	}
	for _, name := range []string{"watched", "unmatched", "no-cluster"} {
		f.must(shoots[name].Delete(f.Context()))
		offboarded(name)
	}
	f.event(corev1.EventTypeNormal, "ClusterDeleted", "watched")

	f.stop()
	f.must(shoots["while-down"].Delete(f.Context()))
	f.start()
	offboarded("while-down")
	f.await("ci", func(ci *shootgrafter.CareInstruction) error {
		return differ([]shootgrafter.ShootStatus{{Name: "stays", Status: onboarded}}, ci.Status.Shoots)
	})
}

func TestFailedOrFalseReadIsNoProof(t *testing.T) {
	bare404 := func(w http.ResponseWriter, r *http.Request) bool {
		http.NotFound(w, r)
		return true
	}
	missingAPI := func(w http.ResponseWriter, _ *http.Request) bool {
		status, _ := json.Marshal(metav1.Status{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Reason: metav1.StatusReasonNotFound,
			Code: http.StatusNotFound, Message: "the server could not find the requested resource", Details: &metav1.StatusDetails{},
		})
		return answer(w, http.StatusNotFound, string(status))
	}
	for name, tc := range map[string]struct {
		fault interceptor
		// listed is true if the fault lets the watch start.
		listed bool
	}{
		"a proxy's 404 for everything": {fault: bare404},
		"a missing API": {fault: func(w http.ResponseWriter, r *http.Request) bool {
			return strings.HasPrefix(r.URL.Path, "/apis/") && missingAPI(w, r)
		}},
		"an empty object for everything":  {fault: func(w http.ResponseWriter, _ *http.Request) bool { return answer(w, http.StatusOK, "{}") }},
		"an empty list":                   {fault: hideShoots(passAll), listed: true},
		"an empty list and a proxy's 404": {fault: hideShoots(bare404), listed: true},
		"an empty list and a missing API": {fault: hideShoots(missingAPI), listed: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			g := f.useGateway()
			f.shoot("web", garden.ShootOptions{})
			f.run(spec{})
			uid := f.secret("web").UID
			f.stop()
			g.set(tc.fault)
			f.start()
			if tc.listed {
				f.listed("ci", "web", failed, "kept until the garden confirms")
				f.event(corev1.EventTypeWarning, "ClusterDeletionFailed", "web")
			} else {
				f.noAccess()
			}
			f.equal(uid, f.secret("web").UID)
		})
	}
}

func TestChangedGardenNamespaceNeitherDeletesNorRepointsASecret(t *testing.T) {
	f := newFixture(t)
	second := f.secondProject()
	f.shoot("old", garden.ShootOptions{})
	prod := f.shoot("prod", garden.ShootOptions{})
	f.shoot("prod", garden.ShootOptions{Namespace: second})
	f.run(spec{})
	before := []*corev1.Secret{f.secret("old"), f.secret("prod", isFor(prod))}

	f.patchSpec(`{"gardenNamespace":%q}`, second)
	f.listed("ci", "old", excluded, "outside the garden namespaces", "kept")
	f.listed("ci", "prod", failed, prod.Namespace+"/prod")
	f.equal(before, []*corev1.Secret{f.secret("old"), f.secret("prod")})
}

func TestCredentialForAnotherGardenDeletesNothing(t *testing.T) {
	f := newFixture(t)
	g := f.useGateway()
	shoot := f.shoot("web", garden.ShootOptions{})
	f.run(spec{})
	before := f.secret("web")
	f.stop()

	// The same address now leads to a garden of another identity, which has the project but not the Shoot.
	f.must(shoot.Delete(f.Context()))
	g.set(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/cluster-identity") &&
			answer(w, http.StatusOK, `{"apiVersion":"v1","kind":"ConfigMap","data":{"cluster-identity":"staging"}}`)
	})
	f.start()
	f.listed("ci", "web", excluded, `leads to "staging"`, "kept")
	f.shoot("web", garden.ShootOptions{})
	f.listed("ci", "web", failed, `leads to "staging"`)
	f.equal(before, f.secret("web"))
}

func TestRecreatedShootTakesItsSecretOverOrEndsIt(t *testing.T) {
	f := newFixture(t)
	selected := garden.ShootOptions{Server: f.server(), Labels: kv{"tier": "prod"}}
	old := []*garden.Shoot{f.shoot("again", selected), f.shoot("dropped", selected)}
	f.run(spec{ShootSelector: selecting(kv{"tier": "prod"}, ""), EnableRBAC: new(true)})
	uid := f.secret("again", isBound).UID
	f.secret("dropped", isBound)
	f.stop()

	for _, shoot := range old {
		f.must(shoot.Delete(f.Context()))
	}
	f.unbind()
	again := f.shoot("again", selected)
	f.shoot("dropped", garden.ShootOptions{})
	f.start()
	f.equal(uid, f.secret("again", isFor(again), isBound).UID)
	f.bound(f.server(), f.user("again"))
	f.eventually(func() error { return f.noSecret("dropped") })
}
