package onboarding_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
)

// interceptor answers a request in the garden's place, or returns false.
type interceptor func(http.ResponseWriter, *http.Request) bool

// gateway stands between the operator and the garden, as an ingress would.
type gateway struct {
	intercept atomic.Pointer[interceptor]
	watches   atomic.Int32
}

func (g *gateway) set(intercept interceptor) { g.intercept.Store(&intercept) }

func passAll(http.ResponseWriter, *http.Request) bool { return false }

// useGateway makes the fixture's credential lead through a gateway.
func (f *fixture) useGateway() *gateway {
	f.Helper()
	backend, err := url.Parse(f.project.Admin.Config.Host)
	f.must(err)
	proxy := httputil.NewSingleHostReverseProxy(backend)
	proxy.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	proxy.Transport, err = rest.TransportFor(f.project.Admin.Config)
	f.must(err)
	g := &gateway{}
	g.set(passAll)
	server, err := sandbox.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if (*g.intercept.Load())(w, r) {
			return
		}
		if r.URL.Query().Has("watch") && strings.HasSuffix(r.URL.Path, "/shoots") {
			g.watches.Add(1)
			defer g.watches.Add(-1)
		}
		proxy.ServeHTTP(w, r)
	}), f.fleet.Garden.CA)
	f.must(err)
	f.Cleanup(func() { f.must(server.Stop()) })
	config := rest.CopyConfig(f.project.Admin.Config)
	config.Host = server.URL
	f.setCredential("garden", f.kubeconfig(config))
	return g
}

func (f *fixture) noAccess(words ...string) *shootgrafter.CareInstruction {
	f.Helper()
	f.condition("ci", shootgrafter.GardenClusterAccessReady, metav1.ConditionFalse, "GardenClusterAccessError", words...)
	return f.condition("ci", meta.Ready, metav1.ConditionFalse, "GardenClusterAccessError", words...)
}

func (f *fixture) newCredential() []byte {
	f.Helper()
	_, kubeconfig, err := f.fleet.Garden.User(f.project.Admin.User)
	f.must(err)
	return kubeconfig
}

func TestRotatedCredentialIsPickedUpWithoutWrites(t *testing.T) {
	f := newFixture(t)
	shoot := f.shoot("web", garden.ShootOptions{Server: f.server()})
	f.run(spec{EnableRBAC: new(true)})
	f.secret("web", isBound)
	f.playGreenhouse("web")
	f.ready()
	f.noWrites(func() { f.rewatching(func() { f.setCredential("garden", f.newCredential()) }) })
	f.equal(1, shoot.AdminKubeconfigs())
	f.shoot("new", garden.ShootOptions{})
	f.secret("new")
}

func TestGardenClusterMustBeReadyAndItsTokenMayRotate(t *testing.T) {
	f := newFixture(t)
	f.shoot("web", garden.ShootOptions{})
	secret := &corev1.Secret{
		ObjectMeta: f.named("landscape"), Type: greenhouse.SecretTypeKubeconfig,
		Data: map[string][]byte{greenhouse.SecretKeyHubKubeconfig: f.project.Admin.Kubeconfig},
	}
	f.must(f.hub.Create(f.Context(), secret))
	// shoot-grafter stores the empty reference.
	f.run(spec{GardenClusterName: "landscape", GardenClusterKubeConfigSecretName: &meta.SecretKeyReference{}})
	f.noAccess("spec.gardenClusterName", "does not exist")
	f.createCluster("landscape", nil)
	f.noAccess("spec.gardenClusterName", "not Ready")
	f.setConditions("landscape", meta.True(meta.Ready, "", ""))
	f.playGreenhouse("web")
	f.ready()

	secret.Data[greenhouse.SecretKeyHubKubeconfig] = f.newCredential()
	f.noWrites(func() { f.rewatching(func() { f.must(f.hub.Update(f.Context(), secret)) }) })
}

func TestUnusableCredentialNamesItsFieldAndKeepsWhatWasOnboarded(t *testing.T) {
	f := newFixture(t)
	f.shoot("web", garden.ShootOptions{})
	f.run(spec{})
	f.playGreenhouse("web")
	known := f.ready().Status.Shoots

	f.must(f.hub.Delete(f.Context(), &corev1.Secret{ObjectMeta: f.named("garden")}))
	f.equal(known, f.noAccess("spec.gardenClusterKubeConfigSecretName", `"garden" does not exist`, "create it").Status.Shoots)

	marker := filepath.Join(t.TempDir(), "ran")
	for field, user := range map[string]clientcmdapi.AuthInfo{
		"exec":               {Exec: &clientcmdapi.ExecConfig{Command: "touch", Args: []string{marker}, APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: "Never"}},
		"tokenFile":          {TokenFile: marker},
		"client-certificate": {ClientCertificate: marker},
	} {
		file, err := clientcmd.Load(f.project.Admin.Kubeconfig)
		f.must(err)
		file.AuthInfos[file.Contexts[file.CurrentContext].AuthInfo] = &user
		kubeconfig, err := clientcmd.Write(*file)
		f.must(err)
		f.setCredential("garden", kubeconfig)
		f.noAccess("spec.gardenClusterKubeConfigSecretName", "uses "+field, "refused")
	}
	if _, err := os.Stat(marker); err == nil {
		t.Error("the kubeconfig's command ran")
	}

	f.setCredential("garden", f.project.Admin.Kubeconfig)
	f.patchSpec(`{"gardenNamespace":""}`)
	f.equal(known, f.noAccess("spec.gardenNamespace").Status.Shoots)
	f.secret("web")
}

func TestUnreachableGardenKeepsTheLastKnownShootsAndIsRetried(t *testing.T) {
	f := newFixture(t)
	proxy := f.proxy(f.project.Admin.Config.Host)
	f.setCredential("garden", f.kubeconfig(proxy.Config(f.project.Admin.Config)))
	f.shoot("web", garden.ShootOptions{})
	f.run(spec{})
	f.playGreenhouse("web")
	known := f.ready().Status.Shoots

	proxy.Refuse()
	f.equal(known, f.noAccess(f.project.Namespace).Status.Shoots)
	f.shoot("new", garden.ShootOptions{})
	proxy.Pass()
	f.playGreenhouse("new")
	ci := f.listed("ci", "new", onboarded)
	f.equal(1, ci.Status.ShootControllerRestartCount)

	refused := rest.AnonymousClientConfig(f.project.Admin.Config)
	refused.BearerToken = "expired"
	f.setCredential("garden", f.kubeconfig(refused))
	f.equal(ci.Status.Shoots, f.noAccess("refused the credential").Status.Shoots)
	f.settle()
}

func TestSilentGardenOrForbiddenNamespaceDelaysNoOther(t *testing.T) {
	f := newFixture(t)
	proxy := f.proxy(f.project.Admin.Config.Host)
	proxy.Silence()
	f.setCredential("silent", f.kubeconfig(proxy.Config(f.project.Admin.Config)))
	for i := range 6 {
		f.instruct(fmt.Sprint("a-silent-", i), spec{GardenClusterKubeConfigSecretName: &meta.SecretKeyReference{Name: "silent", Key: "kubeconfig"}})
	}
	f.shoot("web", garden.ShootOptions{})
	foreign := f.fleet.Project(t).Namespace
	f.run(spec{AdditionalGardenNamespaces: []string{foreign}})
	f.playGreenhouse("web")
	f.listed("ci", "web", onboarded)
	f.noAccess(foreign, "forbidden")
	f.await("a-silent-0", func(ci *shootgrafter.CareInstruction) error {
		return differ(false, ci.Status.StatusConditions.Get(shootgrafter.GardenClusterAccessReady).IsTrue())
	})
}

func TestInstructionsShareOneWatchUntilTheLastLeaves(t *testing.T) {
	f := newFixture(t)
	g := f.useGateway()
	f.shoot("web", garden.ShootOptions{})
	f.instruct("other", spec{ClusterNameTemplate: "other-{shoot}"})
	f.run(spec{})
	f.secret("web")
	f.secret("other-web")

	f.must(f.hub.Delete(f.Context(), &shootgrafter.CareInstruction{ObjectMeta: f.named("other")}))
	f.eventually(func() error { return f.absent("other", &shootgrafter.CareInstruction{}) })
	f.shoot("new", garden.ShootOptions{})
	f.secret("new")
	f.equal(1, len(f.shootWatches()))
	f.equal(int32(1), g.watches.Load())

	f.must(f.hub.Delete(f.Context(), &shootgrafter.CareInstruction{ObjectMeta: f.named("ci")}))
	f.eventually(func() error { return differ(int32(0), g.watches.Load()) })
}

func TestPageOfAServerThatIsNoGardenIsNotQuoted(t *testing.T) {
	f := newFixture(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "an internal page", http.StatusInternalServerError)
	}))
	t.Cleanup(server.Close)
	f.setCredential("garden", f.kubeconfig(&rest.Config{Host: server.URL}))
	f.run(spec{})
	if status := fmt.Sprint(f.noAccess("HTTP status 500").Status); strings.Contains(status, "internal page") {
		t.Error(status)
	}
}
