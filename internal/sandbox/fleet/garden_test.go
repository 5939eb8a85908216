package fleet_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

// The stand-in is tested here, where a fleet runs anyway.

const useAuthentication = `{"spec":{"kubernetes":{"kubeAPIServer":{"structuredAuthentication":{"configMapName":"auth"}}}}}`

func putAuthentication(t *testing.T, project *garden.Project, text string) error {
	_, err := kubernetes.NewForConfigOrDie(project.Admin.Config).CoreV1().ConfigMaps(project.Namespace).Apply(t.Context(),
		corev1ac.ConfigMap("auth", project.Namespace).WithData(map[string]string{"config.yaml": text}), metav1.ApplyOptions{FieldManager: "test"})
	return err
}

type adminKubeconfig struct {
	Kubeconfig          []byte
	ExpirationTimestamp time.Time
}

func requestAdminKubeconfig(t *testing.T, caller *rest.Config, namespace, name, spec string) (status adminKubeconfig, code int) {
	t.Helper()
	body, err := kubernetes.NewForConfigOrDie(caller).CoreV1().RESTClient().Post().
		AbsPath("/apis/core.gardener.cloud/v1beta1/namespaces", namespace, "shoots", name, "adminkubeconfig").
		Body([]byte(`{"apiVersion":"authentication.gardener.cloud/v1alpha1","kind":"AdminKubeconfigRequest","spec":` + spec + `}`)).
		Do(t.Context()).StatusCode(&code).Raw()
	if err == nil {
		expect.NoError(t, json.Unmarshal(body, &struct{ Status *adminKubeconfig }{&status}))
	}
	return status, code
}

func TestAdminKubeconfig(t *testing.T) {
	t.Parallel()
	f := sandboxtest.Fleet(t)
	project, other := f.Project(t), f.Project(t)
	namespace, admin := project.Namespace, project.Admin.Config
	shoot := f.Shoot(t, garden.ShootOptions{Namespace: namespace, Name: "live", Server: f.Server(t, "shoot")})
	f.Shoot(t, garden.ShootOptions{Namespace: namespace, Name: "asleep", Hibernated: true})
	f.Shoot(t, garden.ShootOptions{Namespace: namespace, Name: "no-address", NoAddress: true})
	f.Shoot(t, garden.ShootOptions{Namespace: namespace, Name: "no-ca", NoCA: true})
	robot := withToken(t, f.Garden.ControlPlane, f.Garden.ControlPlane, namespace)
	_, err := f.Garden.AddMember(t.Context(), namespace, "system:serviceaccount:"+namespace+":robot", garden.RoleAdmin)
	expect.NoError(t, err)
	hubAdmin := rest.CopyConfig(admin)
	hubAdmin.CertData, hubAdmin.KeyData = f.Hub.Config.CertData, f.Hub.Config.KeyData

	for name, tc := range map[string]struct {
		caller      *rest.Config
		shoot, spec string
		code        int
		lifetime    time.Duration
	}{
		"lasts an hour by default":     {admin, "live", `{}`, 201, time.Hour},
		"is cut to a day":              {admin, "live", `{"expirationSeconds":999999}`, 201, 24 * time.Hour},
		"works for a token":            {robot, "live", `{"expirationSeconds":600}`, 201, 10 * time.Minute},
		"ignores hibernation":          {admin, "asleep", `{}`, 201, time.Hour},
		"needs ten minutes":            {admin, "live", `{"expirationSeconds":599}`, 422, 0},
		"needs an address":             {admin, "no-address", `{}`, 422, 0},
		"needs a CA":                   {admin, "no-ca", `{}`, 500, 0},
		"needs a Shoot":                {admin, "absent", `{}`, 404, 0},
		"needs JSON":                   {admin, "live", `{`, 400, 0},
		"is not for a viewer":          {project.Viewer.Config, "live", `{}`, 403, 0},
		"is not for another project":   {other.Admin.Config, "live", `{}`, 403, 0},
		"is not for anonymous":         {rest.AnonymousClientConfig(admin), "live", `{}`, 403, 0},
		"is not for another CA's user": {hubAdmin, "live", `{}`, 401, 0},
	} {
		t.Run(name, func(t *testing.T) {
			start := time.Now().Truncate(time.Second)
			status, code := requestAdminKubeconfig(t, tc.caller, namespace, tc.shoot, tc.spec)
			if code != tc.code {
				t.Fatalf("code %d, want %d", code, tc.code)
			}
			if code != 201 || tc.shoot != "live" {
				return
			}
			if issued := status.ExpirationTimestamp.Add(-tc.lifetime); issued.Before(start) || issued.After(time.Now()) {
				t.Errorf("expires at %s, want in %s", status.ExpirationTimestamp, tc.lifetime)
			}
			config, err := clientcmd.RESTConfigFromKubeConfig(status.Kubeconfig)
			expect.NoError(t, err)
			_, err = kubernetes.NewForConfigOrDie(config).RbacV1().ClusterRoleBindings().List(t.Context(), metav1.ListOptions{})
			expect.NoError(t, err)
		})
	}
	if got := shoot.AdminKubeconfigs(); got != 3 {
		t.Errorf("%d issued, want 3", got)
	}
}

func TestViewerWatchesItsOwnProjectOnly(t *testing.T) {
	t.Parallel()
	f := sandboxtest.Fleet(t)
	project := f.Project(t)
	shoots := dynamic.NewForConfigOrDie(project.Viewer.Config).Resource(garden.Shoots)
	if _, err := shoots.List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing across namespaces gave %v", err)
	}
	identity, err := kubernetes.NewForConfigOrDie(project.Viewer.Config).CoreV1().ConfigMaps("kube-system").Get(t.Context(), "cluster-identity", metav1.GetOptions{})
	if err != nil || identity.Data["cluster-identity"] != f.Garden.Identity {
		t.Errorf("identity %v, %v", identity.Data, err)
	}

	watch, err := shoots.Namespace(project.Namespace).Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0", TimeoutSeconds: new(int64(90))})
	expect.NoError(t, err)
	defer watch.Stop()
	f.Shoot(t, garden.ShootOptions{Namespace: project.Namespace, Name: "a"})
	if event := <-watch.ResultChan(); event.Type != "ADDED" {
		t.Errorf("got %v", event)
	}
	requests, err := f.Garden.Requests()
	expect.NoError(t, err)
	if !slices.ContainsFunc(requests, func(r sandbox.Request) bool { return r.Verb == "watch" && r.User == project.Viewer.User }) {
		t.Error("the audit log does not name the viewer")
	}
}

func TestReconcileOperationIsConsumed(t *testing.T) {
	t.Parallel()
	f := sandboxtest.Fleet(t)
	namespace := f.Project(t).Namespace
	for i, tc := range []struct {
		state, operation, left string
		reconciles             int
	}{
		{"Succeeded", "reconcile", "", 1},
		{"Succeeded", "rotate-ca-start;reconcile", "rotate-ca-start", 1},
		{"Succeeded", "rotate-ca-start", "rotate-ca-start", 0},
		{"Failed", "reconcile", "reconcile", 0},
		{"Failed", "retry", "", 1},
	} {
		shoot := f.Shoot(t, garden.ShootOptions{Namespace: namespace, Name: fmt.Sprint("s", i)})
		expect.NoError(t, shoot.PatchStatus(t.Context(), fmt.Sprintf(`{"status":{"lastOperation":{"state":%q}}}`, tc.state)))
		expect.NoError(t, shoot.Patch(t.Context(), fmt.Sprintf(`{"metadata":{"annotations":{"gardener.cloud/operation":%q}}}`, tc.operation)))
		live, err := shoot.Get(t.Context())
		expect.NoError(t, err)
		reconciles, err := shoot.Reconciles(t.Context())
		expect.NoError(t, err)
		left := live.GetAnnotations()["gardener.cloud/operation"]
		if left != tc.left || reconciles != tc.reconciles || live.GetGeneration() != int64(1+tc.reconciles) {
			t.Errorf("%+v: left %q, %d reconciles, generation %d", tc, left, reconciles, live.GetGeneration())
		}
	}
}

func TestDeletionNeedsConfirmationAndFreezesTheSpec(t *testing.T) {
	t.Parallel()
	f := sandboxtest.Fleet(t)
	project := f.Project(t)
	shoot := f.Shoot(t, garden.ShootOptions{Namespace: project.Namespace, Name: "a"})
	shoots := dynamic.NewForConfigOrDie(project.Admin.Config).Resource(garden.Shoots).Namespace(project.Namespace)
	if err := shoots.Delete(t.Context(), "a", metav1.DeleteOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("an unconfirmed deletion gave %v", err)
	}
	expect.NoError(t, shoot.Terminate(t.Context()))
	if err := shoot.SetHibernated(t.Context(), true); !apierrors.IsInvalid(err) {
		t.Errorf("a spec change gave %v", err)
	}
	expect.NoError(t, shoot.Patch(t.Context(), `{"metadata":{"labels":{"a":"b"}}}`))
	expect.NoError(t, shoot.Delete(t.Context()))
	if _, err := shoot.Get(t.Context()); !apierrors.IsNotFound(err) {
		t.Errorf("after Delete: %v", err)
	}
}

func TestAuthenticationConfigMapIsChecked(t *testing.T) {
	t.Parallel()
	f := sandboxtest.Fleet(t)
	project := f.Project(t)
	shoot := f.Shoot(t, garden.ShootOptions{Namespace: project.Namespace, Name: "a"})
	v1 := strings.Replace(garden.NoIssuers, "v1beta1", "v1", 1)
	if err := shoot.Patch(t.Context(), useAuthentication); !apierrors.IsInvalid(err) {
		t.Errorf("naming an absent ConfigMap gave %v", err)
	}
	expect.NoError(t, putAuthentication(t, project, v1))
	if err := shoot.Patch(t.Context(), useAuthentication); !apierrors.IsInvalid(err) {
		t.Errorf("naming a v1 configuration gave %v", err)
	}
	expect.NoError(t, putAuthentication(t, project, garden.NoIssuers))
	expect.NoError(t, shoot.Patch(t.Context(), useAuthentication))
	if err := putAuthentication(t, project, v1); !apierrors.IsInvalid(err) {
		t.Errorf("spoiling a named ConfigMap gave %v", err)
	}
}
