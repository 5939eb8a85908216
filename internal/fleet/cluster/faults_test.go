package cluster_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/controller/controllertest"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

// beforePatch lets a test act before a patch leaves, or refuse it.
type beforePatch struct {
	next http.RoundTripper
	hook func(body string) error
}

func (b beforePatch) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPatch {
		body, err := io.ReadAll(request.Body)
		if err = errors.Join(err, b.hook(string(body))); err != nil {
			return nil, err
		}
		request = request.Clone(request.Context())
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	return b.next.RoundTrip(request)
}

func (f *fixture) startWith(hook func(patch string) error) {
	config := rest.CopyConfig(f.hubServer.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return beforePatch{next, hook} })
	f.startOn(config)
}

// halfRegister leaves Secrets as an operator does that stops just after it has written their Clusters.
func (f *fixture) halfRegister(names ...string) {
	f.Helper()
	f.stop()
	for _, name := range names {
		f.create(f.oidcSecret(name))
	}
	f.startWith(func(patch string) error {
		if strings.Contains(patch, "ownerReferences") {
			return errors.New("stopped")
		}
		return nil
	})
	for _, name := range names {
		f.awaitCluster(name, func(c *greenhouse.Cluster) error { return expect.Same(name, c.Labels[greenhouse.LabelCluster]) })
	}
	f.stop()
}

// vanish has the outcome of a deletion that passes over a finalizer.
func (f *fixture) vanish(obj client.Object, name string) {
	f.Helper()
	f.patch(obj, name, `{"metadata":{"finalizers":null}}`)
	f.must(client.IgnoreNotFound(f.hub.Delete(f.Context(), obj)))
}

func TestASecretIsHeldBeforeItsClusterIsCreated(t *testing.T) {
	f := newFixture(t)
	f.halfRegister("c")
	secret := await[corev1.Secret](f, "c", nil)
	f.equal([]string{greenhouse.FinalizerCleanup}, secret.Finalizers)
	f.must(f.hub.Delete(t.Context(), secret))
	f.start()
	f.awaitDeleted("c")
}

func TestAClusterWithoutASecretGoesOnlyIfItsRegistrationWasCutShort(t *testing.T) {
	f := newFixture(t)
	f.register(f.oidcSecret("registered"))
	backedUp := f.register(f.oidcSecret("restored"))
	f.stop()
	f.apply(`{apiVersion: greenhouse.sap/v1alpha1, kind: Cluster, metadata: {name: persons, namespace: ORG}, spec: {accessMode: direct}}
---
{apiVersion: greenhouse.sap/v1alpha1, kind: Cluster, metadata: {name: without-spec, namespace: ORG}}`)
	f.halfRegister("orphan", "edited", "replaced", "retyped", "restored-early", "copied", "persons", "without-spec")
	f.patch(&greenhouse.Cluster{}, "edited", `{"metadata":{"labels":{"person":"p"}}}`)

	restore := func(backup *greenhouse.Cluster) {
		f.vanish(&greenhouse.Cluster{}, backup.Name)
		backup.UID, backup.ResourceVersion = "", ""
		f.create(backup)
	}
	restore(backedUp)
	early, copied := f.awaitCluster("restored-early", nil), f.awaitCluster("copied", nil)
	early.ManagedFields[0].Time, copied.ManagedFields = &metav1.Time{Time: time.Now().Add(-time.Hour)}, nil
	restore(early)
	restore(copied)

	kept := []string{"registered", "restored", "restored-early", "copied", "persons", "without-spec", "retyped"}
	for _, name := range append(kept, "orphan", "edited", "replaced") {
		f.vanish(&corev1.Secret{}, name)
	}
	f.create(&corev1.Secret{ObjectMeta: f.named("retyped")})
	f.create(f.oidcSecret("replaced"))
	replaced := f.awaitCluster("replaced", nil)

	f.start()
	f.awaitDeleted("orphan")
	f.awaitDeleted("edited")
	f.equal(replaced.UID, f.awaitCondition("replaced", meta.True(meta.Ready, "", "")).UID)
	for _, name := range kept {
		f.equal(true, f.awaitCondition(name, meta.False(meta.Ready, "", "there is no Secret")).DeletionTimestamp == nil)
	}
}

func TestARenewalMeetsNoConflictOfItsOwnMakingAndOutlastsAnothers(t *testing.T) {
	f := newFixture(t)
	f.register(f.oidcSecret("c"))
	f.stop()
	claims := fmt.Appendf(nil, `{"sub":"system:serviceaccount:%s:c","iat":1,"exp":2}`, f.org)
	expired := "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".e30"
	stored := await[corev1.Secret](f, "c", nil).Data[greenhouse.SecretKeyHubKubeconfig]
	f.setKey("c", greenhouse.SecretKeyHubKubeconfig, f.edited(stored, func(_ *api.Cluster, user *api.AuthInfo) { user.Token = expired }))
	before := len(controllertest.Writes(t, f.hubServer))

	edit := sync.OnceValue(func() error {
		return f.hub.Patch(t.Context(), &corev1.Secret{ObjectMeta: f.named("c")}, client.RawPatch(client.Merge.Type(), []byte(`{"stringData":{"person":"p"}}`)))
	})
	f.startWith(func(patch string) error {
		if strings.Contains(patch, greenhouse.SecretKeyHubKubeconfig) {
			return edit()
		}
		return nil
	})
	sandboxtest.Eventually(t, func() error { return expect.Same(true, f.hubKubeconfig("c").User.Token != expired) })
	f.awaitCondition("c", meta.True(meta.Ready, "", ""))
	f.equal("p", string(await[corev1.Secret](f, "c", nil).Data["person"]))
	conflicts := map[string]bool{}
	for _, write := range controllertest.Writes(t, f.hubServer)[before:] {
		if write.Code == http.StatusConflict {
			conflicts[write.Resource] = true
		}
	}
	f.equal(map[string]bool{"secrets": true}, conflicts)
}
