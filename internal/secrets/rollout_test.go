package secrets

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/internal/sandbox/connect"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
	"github.com/graft-fleet/graft/internal/secrets/vault"
)

func TestEveryWayOfUsingASecretRollsOnceForNewDataOnly(t *testing.T) {
	f := newFixture(t)
	f.options.AutoRestart = true
	db := corev1.LocalObjectReference{Name: "db"}
	envFrom, env, volume, projected := f.deployment("env-from", nil, "db"), f.deployment("env", nil), f.deployment("volume", nil), f.deployment("projected", nil)
	env.Spec.Template.Spec.InitContainers = []corev1.Container{{Name: "i", Image: "i", Env: []corev1.EnvVar{
		{Name: "P", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: db, Key: "password"}}},
	}}}
	volume.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "db"}}}}
	projected.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
		Sources: []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{LocalObjectReference: db}}},
	}}}}
	named, unrelated := f.deployment("named", asking(dbPath, "db")), f.deployment("unrelated", nil, "other")
	f.create(envFrom, env, volume, projected, named, unrelated)
	f.synced(nil)

	f.rotate("password", "one")
	await(f, "db", func(item *onepassword.OnePasswordItem) error { return same(int64(2), item.Status.ItemVersion) })
	f.equal([]int64{0, 0, 0, 0, 0, 0}, f.rolls(envFrom, env, volume, projected, named, unrelated))
	for _, password := range []string{"two", "three"} { // Likely within one second.
		f.rotate("password", password)
		f.awaitData("db", kv{"password": password})
	}
	f.equal([]int64{2, 2, 2, 2, 2, 0}, f.rolls(envFrom, env, volume, projected, named, unrelated))
}

func TestTheNearestAutoRestartWinsAndOtherKindsMustAskThemselves(t *testing.T) {
	f := newFixture(t)
	f.must(f.cp.Apply(t.Context(), []byte(`{apiVersion: v1, kind: Namespace, metadata: {name: `+f.namespace+`, annotations: {`+autoRestart+`: "True"}}}`)))
	plain, off, invalid := f.deployment("plain", nil, "db"), f.deployment("off", kv{autoRestart: "false"}, "db"), f.deployment("invalid", kv{autoRestart: "yes"}, "db")
	set := &appsv1.StatefulSet{ObjectMeta: f.meta("set", kv{autoRestart: "true"}), Spec: appsv1.StatefulSetSpec{Selector: selector, Template: podUsing("db")}}
	silent := &appsv1.StatefulSet{ObjectMeta: f.meta("silent", nil), Spec: set.Spec}
	daemon := &appsv1.DaemonSet{ObjectMeta: f.meta("daemon", kv{autoRestart: "1"}), Spec: appsv1.DaemonSetSpec{Selector: selector, Template: podUsing("db")}}
	f.create(plain, off, invalid, set, silent, daemon)
	f.synced(nil)
	for _, step := range []struct {
		onItem string
		rolls  []int64
	}{{"", []int64{1, 0, 0, 1, 0, 1}}, {"false", []int64{1, 0, 0, 1, 0, 1}}, {"true", []int64{2, 1, 1, 2, 0, 2}}} {
		f.patchItem("db", `{"metadata":{"annotations":{"`+autoRestart+`":"`+step.onItem+`"}}}`)
		await(f, "db", func(s *corev1.Secret) error { return same(kv{autoRestart: step.onItem}, peoplesAnnotations(s)) })
		f.rotate("password", "p"+step.onItem)
		f.awaitData("db", kv{"password": "p" + step.onItem})
		f.equal(step.rolls, f.rolls(plain, off, invalid, set, silent, daemon))
	}
}

func TestSecretsThatChangeTogetherRollOnceEvenWhileTheOperatorIsDown(t *testing.T) {
	f := newFixture(t)
	mail := f.put("mail", "key", "one")
	web := f.deployment("web", kv{autoRestart: "true"}, "db", "copy", "mail")
	f.create(web, f.item("copy", dbPath, nil), f.item("mail", mail.Path(), nil))
	f.synced(nil)
	f.awaitReason("copy", onepassword.ReasonSynced)
	f.awaitReason("mail", onepassword.ReasonSynced)
	for i, value := range []string{"running", "down"} {
		if value == "down" {
			f.stop()
		}
		f.db.Fields, mail.Fields = connect.Fields("password", value), connect.Fields("key", value)
		f.connect.Put(f.vault, f.db, mail)
		if value == "down" {
			f.start()
		}
		f.awaitData("db", kv{"password": value})
		f.awaitData("copy", kv{"password": value})
		f.awaitData("mail", kv{"key": value})
		f.equal([]any{[]int64{int64(i + 1)}, i + 2}, []any{f.rolls(web), f.calls(f.db.ID)})
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

func TestARolloutHappensOnceWhereverTheOperatorDies(t *testing.T) {
	t.Parallel()
	for name, last := range map[string]string{"after it wrote the Secret": "/secrets/db", "after it rolled one": "/deployments/a", "after it rolled the other": "/deployments/b"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			a, b := f.deployment("a", nil, "db"), f.deployment("b", nil, "db")
			f.create(a, b)
			// The last write goes through, its reply is lost, and no further one leaves.
			var dead atomic.Bool
			f.config = rest.CopyConfig(f.config)
			f.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				return roundTripper(func(request *http.Request) (*http.Response, error) {
					if request.Method != http.MethodGet && dead.Load() {
						return nil, errors.New("dead")
					}
					response, err := next.RoundTrip(request)
					if err == nil && strings.HasSuffix(request.URL.Path, last) && request.Method == http.MethodPatch && !isAdoption(request) {
						dead.Store(true)
						return nil, errors.Join(errors.New("dead"), response.Body.Close())
					}
					return response, err
				})
			})
			f.synced(kv{autoRestart: "true"})
			f.rotate("password", "two")
			sandboxtest.Eventually(t, func() error { return same(true, dead.Load()) })
			f.stop()
			f.config = f.cp.Config
			f.start()
			f.awaitData("db", kv{"password": "two"})
			f.equal([]int64{1, 1}, f.rolls(a, b))
		})
	}
}

func isAdoption(request *http.Request) bool {
	return strings.Contains(request.URL.Path, "/secrets/") && !strings.Contains(request.Header.Get("Content-Type"), "apply")
}

func TestARotationThatIsForgedWhileTheOperatorIsDownRollsNothing(t *testing.T) {
	f := newFixture(t)
	unwilling, unrelated := f.deployment("unwilling", nil, "db"), f.deployment("unrelated", kv{autoRestart: "true"})
	willing := f.deployment("willing", kv{autoRestart: "true"}, "db")
	f.create(unwilling, unrelated, willing)
	f.synced(nil)
	f.stop()
	forged := encode(rotation{Stamp: time.Now(), Newest: time.Now()})
	f.patchSecret("db", `{"metadata":{"annotations":`+encode(kv{onepassword.AnnotationPendingRollouts: forged})+`}}`)
	f.start()
	f.awaitData("db", kv{"password": "one"})
	f.equal([]int64{0, 0, 0}, f.rolls(unwilling, unrelated, willing))
}

func TestTheRightToWriteASecretRollsNothing(t *testing.T) {
	f := newFixture(t)
	willing, unwilling := f.deployment("willing", kv{autoRestart: "true"}, "db"), f.deployment("unwilling", kv{autoRestart: "false"}, "db")
	f.create(willing, unwilling)
	f.synced(nil)
	forged := encode(rotation{Stamp: time.Now(), Newest: time.Now()})
	f.patchSecret("db", `{"metadata":{"annotations":`+encode(kv{onepassword.AnnotationPendingRollouts: forged, autoRestart: "true"})+`}}`)
	f.awaitData("db", kv{"password": "one"})
	f.equal([]int64{0, 0}, f.rolls(willing, unwilling))
}

// intercept passes the operator's writes to a path through handle.
func (f *fixture) intercept(suffix string, handle func(*http.Request, http.RoundTripper) (*http.Response, error)) {
	f.config = rest.CopyConfig(f.config)
	f.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.Method != http.MethodGet && strings.HasSuffix(request.URL.Path, suffix) {
				return handle(request, next)
			}
			return next.RoundTrip(request)
		})
	})
}

func TestARolloutThatIsDueOutlivesItsSecret(t *testing.T) {
	f := newFixture(t)
	web, open := f.refusedRollout()
	f.patchSecret("db", `{"metadata":{"annotations":null}}`)
	f.must(f.client.Delete(t.Context(), f.secret("db")))
	f.secret("db")
	open.Store(true)
	f.awaitData("db", kv{"password": "two"})
	f.equal([]int64{1}, f.rolls(web))
}

// refusedRollout rotates db, and refuses the roll of the Deployment that it returns until open is set.
func (f *fixture) refusedRollout() (web *appsv1.Deployment, open *atomic.Bool) {
	web, open = f.deployment("web", nil, "db"), &atomic.Bool{}
	f.create(web)
	f.intercept("/deployments/web", func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if !open.Load() {
			return nil, errors.New("refused")
		}
		return next.RoundTrip(request)
	})
	f.synced(kv{autoRestart: "true"})
	f.rotate("password", "two")
	f.awaitReason("db", onepassword.ReasonWriteFailed)
	return web, open
}

func TestARolloutPausesWhileItsSecretIsMissing(t *testing.T) {
	f := newFixture(t)
	web, open := f.refusedRollout()
	f.patchItem("db", `{"spec":{"itemPath":"vaults/shop/items/none"}}`)
	f.awaitReason("db", onepassword.ReasonItemNotFound)
	f.must(f.client.Delete(t.Context(), f.secret("db")))
	f.awaitPolls(4)
	open.Store(true)
	f.awaitPolls(20) // Past the roll's back-off.
	f.equal([]int64{0}, f.rolls(web))
	f.patchItem("db", `{"spec":{"itemPath":"`+dbPath+`"}}`)
	f.awaitReason("db", onepassword.ReasonSynced)
	f.equal([]int64{1}, f.rolls(web))
}

func TestARefusedRolloutOutlivesASecretThatIsDeletedWhileTheOperatorIsDown(t *testing.T) {
	f := newFixture(t)
	web, open := f.refusedRollout()
	f.stop()
	open.Store(true)
	f.must(f.client.Delete(t.Context(), f.secret("db")))
	f.start()
	f.awaitReason("db", onepassword.ReasonSynced)
	f.equal([]int64{1}, f.rolls(web))
}

func TestAnEditThatArrivesWithAStatusWriteIsCopied(t *testing.T) {
	f := newFixture(t)
	var edited atomic.Bool
	f.intercept("/db/status", func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if !edited.Swap(true) {
			f.patchItem("db", `{"metadata":{"labels":{"late":"yes"}}}`)
		}
		return next.RoundTrip(request)
	})
	f.synced(nil)
	await(f, "db", func(secret *corev1.Secret) error { return same("yes", secret.Labels["late"]) })
}

func TestALostReplyLosesNoRollout(t *testing.T) {
	f := newFixture(t)
	web := f.deployment("web", kv{autoRestart: "true"}, "db")
	f.create(web)
	f.createAs("manager", f.predecessorsSecret("db", kv{}))
	f.rotate("password", "two")
	var lost atomic.Bool
	f.intercept("/secrets/db", func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err == nil && !isAdoption(request) && !lost.Swap(true) {
			return nil, errors.Join(errors.New("lost"), response.Body.Close())
		}
		return response, err
	})
	f.synced(nil)
	f.awaitData("db", kv{"password": "two"})
	f.equal([]int64{1}, f.rolls(web))
}

func TestASecretThatIsDeletedWhileTheOperatorIsDownRollsIfItsItemChanged(t *testing.T) {
	f := newFixture(t)
	web := f.deployment("web", kv{autoRestart: "true"}, "db")
	f.create(web)
	f.synced(nil)
	for rolls, password := range []string{"one", "two"} {
		f.stop()
		f.must(f.client.Delete(t.Context(), f.secret("db")))
		if password != "one" {
			f.rotate("password", password)
		}
		f.start()
		f.awaitData("db", kv{"password": password})
		f.equal([]int64{int64(rolls)}, f.rolls(web))
	}
}

func TestSecretsThatChangeTogetherRollOnceThoughOneNeedsASecondTry(t *testing.T) {
	f := newFixture(t)
	mail := f.put("mail", "key", "one")
	web := f.deployment("web", kv{autoRestart: "true"}, "db", "mail")
	f.create(web, f.item("mail", mail.Path(), nil))
	f.synced(nil)
	f.awaitReason("mail", onepassword.ReasonSynced)
	f.connect.SetFault(&connect.Fault{Path: "/content", Status: http.StatusInternalServerError, Times: 4})
	f.db.Fields, mail.Files = connect.Fields("password", "two"), []connect.File{{Name: "file", Content: []byte("x")}}
	f.connect.Put(f.vault, f.db, mail)
	f.awaitData("mail", kv{"key": "one", "file": "x"})
	f.awaitData("db", kv{"password": "two"})
	f.equal([]int64{1}, f.rolls(web))
}

func TestAReplicaOfConnectThatLagsBringsNoOldValueBack(t *testing.T) {
	f := newFixture(t)
	stale, err := connect.Start()
	f.must(err)
	t.Cleanup(func() { _ = stale.Stop() })
	stale.Put(stale.AddVault("Shop"), f.db)
	// The stale replica answers that many polls.
	var stalePolls atomic.Int32
	stalePolls.Store(-1)
	balancer := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		if strings.HasSuffix(r.In.URL.Path, "/vaults") {
			stalePolls.Add(-1)
		}
		target, _ := url.Parse(f.connect.URL)
		if stalePolls.Load() >= 0 {
			target, _ = url.Parse(stale.URL)
		}
		r.SetURL(target)
	}})
	t.Cleanup(balancer.Close)
	f.options.Backend, err = vault.NewConnect(balancer.URL, connect.Token)
	f.must(err)
	web := f.deployment("web", kv{autoRestart: "true"}, "db")
	f.create(web)
	f.synced(nil)
	f.rotate("password", "two")
	f.awaitData("db", kv{"password": "two"})
	stalePolls.Store(2)
	f.equal([]any{[]int64{1}, kv{"password": "two"}}, []any{f.rolls(web), dataOf(f.secret("db"))})

	stalePolls.Store(1 << 20)
	f.awaitData("db", kv{"password": "one"})
}

func TestRemovingTheIgnoreTagRollsWhatMayHaveAnEditedValue(t *testing.T) {
	f := newFixture(t)
	web := f.deployment("web", kv{autoRestart: "true"}, "db")
	f.create(web)
	f.synced(nil)
	f.db.Tags = []string{onepassword.TagIgnore}
	f.rotate("password", "one")
	f.awaitReason("db", onepassword.ReasonIgnored)
	f.patchSecret("db", `{"stringData":{"password":"edited"}}`)
	f.equal([]int64{0}, f.rolls(web))
	f.db.Tags = nil
	f.rotate("password", "one")
	f.awaitData("db", kv{"password": "one"})
	f.equal([]int64{1}, f.rolls(web))
}

func TestAResumedRolloutTakesOnlyWhatIsLeftWhateverTheClocksSay(t *testing.T) {
	f := newFixture(t)
	done, stuck, ahead := f.deployment("done", nil, "db"), f.deployment("stuck", nil, "db"), f.deployment("ahead-stuck", nil, "db")
	ahead.Spec.Template.Annotations = kv{onepassword.AnnotationLastRestarted: time.Now().Add(time.Hour).Format(time.RFC3339)}
	f.create(done, stuck, ahead)
	f.intercept("stuck", func(*http.Request, http.RoundTripper) (*http.Response, error) { return nil, errors.New("refused") })
	f.synced(kv{autoRestart: "true"})
	f.rotate("password", "two")
	f.awaitReason("db", onepassword.ReasonWriteFailed)
	await(f, "done", func(d *appsv1.Deployment) error { return same(int64(2), d.Generation) })
	late := f.deployment("late", nil, "db")
	f.create(late)
	f.stop()
	f.config = f.cp.Config
	f.start()
	f.awaitData("db", kv{"password": "two"})
	f.awaitReason("db", onepassword.ReasonSynced)
	f.equal([]int64{1, 1, 1, 0}, f.rolls(done, stuck, ahead, late))
}

func TestALostReplyToARollCausesNoSecondOne(t *testing.T) {
	f := newFixture(t)
	web := f.deployment("web", nil, "db")
	f.create(web)
	f.intercept("/deployments/web", func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err == nil {
			err = errors.Join(errors.New("lost"), response.Body.Close())
		}
		return nil, err
	})
	f.synced(kv{autoRestart: "true"})
	f.rotate("password", "two")
	f.awaitData("db", kv{"password": "two"})
	f.equal([]any{[]int64{1}, 1}, []any{f.rolls(web), f.requests()["patch deployments"]})
}
