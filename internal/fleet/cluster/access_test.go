package cluster_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/controller/controllertest"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func (f *fixture) edited(kubeconfig []byte, edit func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) []byte {
	file, err := clientcmd.Load(kubeconfig)
	f.must(err)
	current := file.Contexts[file.CurrentContext]
	edit(file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo])
	text, err := clientcmd.Write(*file)
	f.must(err)
	return text
}

func (f *fixture) isBound() bool {
	binding, err := f.managed.Client.RbacV1().ClusterRoleBindings().Get(f.Context(), "greenhouse", metav1.GetOptions{})
	return err == nil && slices.Contains(binding.Subjects, rbacv1.Subject{Kind: "ServiceAccount", Namespace: f.org, Name: "greenhouse"})
}

// series returns the organization's lines of the metrics page.
func (f *fixture) series() string {
	families, err := metrics.Registry.Gather()
	f.must(err)
	var page, own strings.Builder
	for _, family := range families {
		_, err := expfmt.MetricFamilyToText(&page, family)
		f.must(err)
	}
	for line := range strings.Lines(page.String()) {
		if strings.Contains(line, `organization="`+f.org+`"`) {
			own.WriteString(strings.ReplaceAll(line, f.org, "ORG"))
		}
	}
	return own.String()
}

func TestAKubeconfigSecretBecomesAReadyClusterInAtMostSevenWrites(t *testing.T) {
	f := newFixture(t)
	c := f.register(f.kubeconfigSecret("c", f.managed.Config))
	for _, condition := range []string{greenhouse.KubeConfigValid, greenhouse.PermissionsVerified, greenhouse.ManagedResourcesDeployed, greenhouse.AllNodesReady, greenhouse.PayloadSchedulable} {
		f.must(matches(&c.Status.StatusConditions, meta.True(condition, "", "")))
	}
	f.equal("kubeconfig", c.Annotations[greenhouse.AnnotationConnectivity])
	f.equal(true, strings.HasPrefix(c.Status.KubernetesVersion, "v1."))
	f.equal([]string{"", "admissionregistration.k8s.io"}, c.Status.DiscoveryCache.Groups[:2])
	f.equal(72*time.Hour, time.Until(c.Status.BearerTokenExpirationTimestamp.Time).Round(time.Hour))
	f.equal(true, f.isBound())
	account, err := f.managed.Client.CoreV1().ServiceAccounts(f.org).Get(t.Context(), "greenhouse", metav1.GetOptions{})
	f.must(err)
	f.equal("ClusterRoleBinding", account.OwnerReferences[0].Kind)
	secret := await[corev1.Secret](f, "c", nil)
	f.equal([]string{greenhouse.FinalizerCleanup}, secret.Finalizers)
	f.equal([]metav1.OwnerReference{{APIVersion: "greenhouse.sap/v1alpha1", Kind: "Cluster", Name: "c", UID: c.UID}}, secret.OwnerReferences)
	// The binding is shared with tests that run beside this one, so a lost race may cost a status.
	if writes := controllertest.Writes(t, f.hubServer); len(writes) > 7 {
		t.Errorf("%d writes: %v", len(writes), writes)
	}
	f.staysQuiet(f.restart)

	for _, line := range []string{
		`greenhouse_cluster_ready{clusterName="c",organization="ORG",owned_by=""} 1`,
		`greenhouse_cluster_k8s_versions_total{clusterName="c",organization="ORG",owned_by="",version="` + c.Status.KubernetesVersion + `"} 1`,
		`greenhouse_cluster_kubeconfig_validity_seconds{clusterName="c",organization="ORG",owned_by=""} 259`,
		`greenhouse_owned_by_label_missing{organization="ORG",resource_kind="Cluster",resource_name="c"} 1`,
	} {
		if !strings.Contains(f.series(), line) {
			t.Errorf("no %s in:\n%s", line, f.series())
		}
	}
	f.must(f.hub.Delete(t.Context(), secret))
	sandboxtest.Eventually(t, func() error { return expect.Same("", f.series()) })
}

func TestTheOIDCKubeconfigFollowsItsInputs(t *testing.T) {
	f := newFixture(t)
	c := f.register(f.oidcSecret("c"))
	f.equal(metav1.ConditionStatus(""), c.Status.StatusConditions.Get(greenhouse.ManagedResourcesDeployed).Status)
	_, err := time.Parse(time.DateTime, await[corev1.Secret](f, "c", nil).Annotations[greenhouse.AnnotationTokenLastUpdated])
	f.must(err)
	f.equal("Secret", await[corev1.ServiceAccount](f, "c", nil).OwnerReferences[0].Kind)
	token := f.hubKubeconfig("c").User.Token

	proxy, bundle := f.proxy(), slices.Concat(f.hubServer.CA.PEM, f.managed.CA.PEM)
	f.patch(&corev1.Secret{}, "c", fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, greenhouse.AnnotationAPIServerURL, proxy.URL))
	f.setKey("c", "ca.crt", base64.StdEncoding.AppendEncode(nil, bundle))
	published := f.awaitKubeconfig("c", func(k *greenhouse.ClusterKubeconfig) error {
		return expect.Same(greenhouse.KubeconfigServer{Server: proxy.URL, CertificateAuthorityData: bundle}, k.Spec.Kubeconfig.Clusters[0].Cluster)
	})
	f.equal(token, f.hubKubeconfig("c").User.Token)

	f.patch(&greenhouse.Cluster{}, "c", `{"spec":{"kubeConfig":{"maxTokenValidity":24}}}`)
	f.patch(&corev1.Secret{}, "c", `{"data":{"greenhousekubeconfig":null}}`)
	f.awaitCluster("c", func(c *greenhouse.Cluster) error {
		return expect.Same(24*time.Hour, time.Until(c.Status.BearerTokenExpirationTimestamp.Time).Round(time.Hour))
	})
	f.equal(published.Generation, f.awaitKubeconfig("c", nil).Generation)
}

func TestAnUnusableSecretSaysWhatToChange(t *testing.T) {
	f := newFixture(t)
	marker := filepath.Join(t.TempDir(), "ran")
	withKubeconfig := func(edit func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) func(string) *corev1.Secret {
		return func(name string) *corev1.Secret {
			secret := f.kubeconfigSecret(name, f.managed.Config)
			secret.Data["kubeconfig"] = f.edited(secret.Data["kubeconfig"], edit)
			return secret
		}
	}
	with := func(secretType corev1.SecretType, annotations, data kv) func(string) *corev1.Secret {
		return func(name string) *corev1.Secret {
			secret := &corev1.Secret{ObjectMeta: f.named(name), Type: secretType, StringData: data}
			secret.Annotations = annotations
			return secret
		}
	}
	address := kv{greenhouse.AnnotationAPIServerURL: f.managed.Config.Host}
	unbound := kv{"ca.crt": base64.StdEncoding.EncodeToString(f.managed.CA.PEM)}
	viewer, _, err := f.managed.User("viewer")
	f.must(err)
	for name, tc := range map[string]struct {
		secret func(string) *corev1.Secret
		says   string
	}{
		"no-key":    {with(greenhouse.SecretTypeKubeconfig, nil, nil), "no key kubeconfig"},
		"not-yaml":  {with(greenhouse.SecretTypeKubeconfig, nil, kv{"kubeconfig": "users:\n\ttoken: hunter2"}), "not valid YAML at line 2"},
		"no-url":    {with(greenhouse.SecretTypeOIDC, nil, nil), greenhouse.AnnotationAPIServerURL},
		"plain-pem": {with(greenhouse.SecretTypeOIDC, address, kv{"ca.crt": string(f.managed.CA.PEM)}), "encoded twice"},
		"unbound":   {with(greenhouse.SecretTypeOIDC, address, unbound), "bind the hub's identity"},
		"not-admin": {func(name string) *corev1.Secret { return f.kubeconfigSecret(name, viewer) }, "missing cluster admin permission"},
		"exec": {withKubeconfig(func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
			*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: "Never", Command: "touch", Args: []string{marker}}}
		}), "--allow-kubeconfig-exec"},
		"token-file": {withKubeconfig(func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) { user.TokenFile = marker }), "--allow-kubeconfig-files"},
	} {
		f.create(tc.secret(name))
		f.awaitCondition(name, meta.False(meta.Ready, "", tc.says))
		f.awaitKubeconfig(name, nil)
	}
	f.create(&greenhouse.Cluster{ObjectMeta: f.named("no-secret"), Spec: greenhouse.ClusterSpec{AccessMode: "direct"}})
	f.awaitCondition("no-secret", meta.False(meta.Ready, "", `there is no Secret "no-secret"`))
	f.awaitKubeconfig("no-secret", func(k *greenhouse.ClusterKubeconfig) error {
		return matches(&k.Status.StatusConditions, meta.True(greenhouse.KubeconfigReconcileFailed, "SecretDataError", ""))
	})
	if _, err := os.Stat(marker); err == nil {
		t.Error("the exec plugin ran")
	}
	f.staysQuiet(func() {})
}

func TestADeadTokenIsReplacedThroughTheUsersKubeconfig(t *testing.T) {
	f := newFixture(t)
	secret := f.kubeconfigSecret("c", f.managed.Config)
	f.register(secret)
	f.stop()
	dead := f.edited(secret.Data["kubeconfig"], func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		*user = clientcmdapi.AuthInfo{Token: "dead"}
	})
	f.setKey("c", "kubeconfig", dead)
	f.setKey("c", "greenhousekubeconfig", dead)
	f.start()
	c := f.awaitCondition("c", meta.False(meta.Ready, "", "refused the credential"))
	f.equal("unknown", c.Status.KubernetesVersion)
	f.equal(true, c.Status.Nodes == nil && c.Status.DiscoveryCache == nil)
	f.must(errors.Join(
		matches(&c.Status.StatusConditions, meta.Unknown(greenhouse.PermissionsVerified, "", "")),
		matches(&c.Status.StatusConditions, meta.Unknown(greenhouse.AllNodesReady, "", "")),
		matches(&c.Status.StatusConditions, meta.False(greenhouse.PayloadSchedulable, "", ""))))

	f.setKey("c", "kubeconfig", secret.Data["kubeconfig"])
	f.awaitCondition("c", meta.True(meta.Ready, "", ""))
	f.equal(true, f.hubKubeconfig("c").User.Token != "dead")
}

func TestConnectionSettingsCarryOverAndFollowTheUsersKubeconfig(t *testing.T) {
	f := newFixture(t)
	secret := f.kubeconfigSecret("c", f.managed.Config)
	original := secret.Data["kubeconfig"]
	secret.Data["kubeconfig"] = f.edited(original, func(server *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		server.CertificateAuthorityData, server.InsecureSkipTLSVerify = nil, true
	})
	f.register(secret)
	f.equal(true, f.hubKubeconfig("c").Cluster.InsecureSkipTLSVerify)

	// The user's credential has expired, and the hub's own token serves at the new address.
	f.setKey("c", "kubeconfig", f.edited(original, func(server *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		server.TLSServerName, *user = "localhost", clientcmdapi.AuthInfo{Token: "expired"}
	}))
	sandboxtest.Eventually(t, func() error { return expect.Same("localhost", f.hubKubeconfig("c").Cluster.TLSServerName) })

	dead := f.proxy()
	dead.Refuse()
	f.setKey("c", "kubeconfig", f.edited(original, func(server *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { server.Server = dead.URL }))
	c := f.awaitCondition("c", meta.True(greenhouse.KubeConfigValid, "", "names another server"))
	f.must(matches(&c.Status.StatusConditions, meta.True(meta.Ready, "", "")))
	dead.Pass()
	sandboxtest.Eventually(t, func() error { return expect.Same(dead.URL, f.hubKubeconfig("c").Cluster.Server) })
}

func TestSilentClustersDelayNoOther(t *testing.T) {
	f := newFixture(t)
	silent := f.proxy()
	silent.Silence()
	for i := range 20 {
		f.create(f.kubeconfigSecret(fmt.Sprint("silent-", i), silent.Config(f.managed.Config)))
	}
	f.register(f.kubeconfigSecret("healthy", f.managed.Config))
	// Had the healthy one queued behind them, most would have timed out by now.
	var clusters greenhouse.ClusterList
	f.must(f.hub.List(t.Context(), &clusters))
	f.equal(true, slices.ContainsFunc(clusters.Items, func(c greenhouse.Cluster) bool {
		return c.Namespace == f.org && c.Status.StatusConditions.Get(meta.Ready).Status == ""
	}))
	f.awaitCondition("silent-0", meta.False(meta.Ready, "", "did not answer in time"))
}

func TestLostAccessIsNoticedWithoutAnyEvent(t *testing.T) {
	f := newFixture(t)
	f.register(f.oidcSecret("revoked"))
	proxy := f.proxy()
	f.register(f.kubeconfigSecret("down", proxy.Config(f.managed.Config)))

	f.must(f.managed.Client.RbacV1().ClusterRoleBindings().Delete(t.Context(), f.org+"-revoked", metav1.DeleteOptions{}))
	proxy.Refuse()
	f.awaitCondition("down", meta.False(greenhouse.KubeConfigValid, "", ""))
	proxy.Pass()
	f.awaitCondition("down", meta.True(meta.Ready, "", ""))
	f.awaitCondition("revoked", meta.False(meta.Ready, "PermissionsMissing", ""))
}

// ownCluster is a managed cluster that caps tokens at an hour. Its tests change its nodes and its binding, so they run in turn.
func ownCluster(t *testing.T) *sandbox.ControlPlane {
	return sandboxtest.Fleet(t).ServerWith(t, "capped", sandbox.Options{APIServerFlags: []string{"--service-account-max-token-expiration=1h"}})
}

func TestACappedTokenCausesNoLoop(t *testing.T) {
	f := organizationFor(t, ownCluster(t))
	secret := f.kubeconfigSecret("c", rest.CopyConfig(f.managed.Config))
	c := f.register(secret)
	f.equal(time.Hour, time.Until(c.Status.BearerTokenExpirationTimestamp.Time).Round(time.Hour))
	f.staysQuiet(f.restart)
	f.must(f.hub.Delete(t.Context(), secret))
	f.awaitGone("c", &greenhouse.Cluster{})
}

func TestPayloadIsSchedulableWhileOneNodeIsReady(t *testing.T) {
	f := organizationFor(t, ownCluster(t))
	for _, node := range []sandbox.Node{
		{Name: "a", Ready: "True"}, {Name: "cordoned", Ready: "True", Cordoned: true}, {Name: "new"},
		{Name: "master", Ready: "False", Labels: kv{"node-role.kubernetes.io/control-plane": ""}},
	} {
		f.must(f.managed.SetNode(t.Context(), node))
	}
	c := f.register(f.oidcSecret("c"))
	f.equal([]int{3, 1, 2}, []int{c.Status.Nodes.Total, c.Status.Nodes.Ready, len(c.Status.Nodes.NotReady)})
	f.must(matches(&c.Status.StatusConditions, meta.False(greenhouse.AllNodesReady, "", "cordoned not ready, new not ready")))
	f.must(matches(&c.Status.StatusConditions, meta.True(greenhouse.PayloadSchedulable, "", "")))
	f.staysQuiet(func() { time.Sleep(time.Second); f.restart() })

	f.must(f.managed.SetNode(t.Context(), sandbox.Node{Name: "a", Ready: "False"}))
	c = f.awaitCondition("c", meta.False(greenhouse.PayloadSchedulable, "NoNodeReady", ""))
	f.must(matches(&c.Status.StatusConditions, meta.True(meta.Ready, "", "")))
	f.must(f.managed.Client.CoreV1().Nodes().Delete(t.Context(), "cordoned", metav1.DeleteOptions{}))
	f.must(f.managed.AddNodes(t.Context(), "a", "new"))
	f.awaitCondition("c", meta.True(greenhouse.AllNodesReady, "", ""))
}

func TestAWatchThatEndsCostsNoFurtherListOfNodes(t *testing.T) {
	f := newFixture(t)
	proxy := f.proxy()
	secret := f.oidcSecret("c")
	secret.Annotations[greenhouse.AnnotationAPIServerURL] = proxy.URL
	f.register(secret)
	count := func(verb, resource string) (n int) {
		requests, err := f.managed.Requests()
		f.must(err)
		for _, request := range requests {
			if request.UserAgent == controllertest.UserAgent(t) && request.Verb == verb && request.Resource == resource {
				n++
			}
		}
		return n
	}
	sandboxtest.Eventually(t, func() error { return expect.Same(true, count("watch", "nodes") > 0) })
	lists, watches, visits := count("list", "nodes"), count("watch", "nodes"), count("create", "selfsubjectaccessreviews")
	proxy.Refuse()
	proxy.Pass()
	sandboxtest.Eventually(t, func() error {
		return expect.Same(true, count("watch", "nodes") > watches && count("create", "selfsubjectaccessreviews") > visits)
	})
	f.equal(lists, count("list", "nodes"))
}
