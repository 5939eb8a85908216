package provider

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

// tunnel serves a proxy that leads only to the workspace's API server, and counts its connections.
func (w *workspace) tunnel(count *atomic.Int32) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
		server, err := new(net.Dialer).DialContext(w.Context(), "tcp", strings.TrimPrefix(w.cp.Config.Host, "https://"))
		if err != nil {
			return
		}
		defer func() { _ = server.Close() }()
		caller, _, err := http.NewResponseController(response).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = caller.Close() }()
		count.Add(1)
		_, _ = io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(caller, server) }()
		_, _ = io.Copy(server, caller)
	}))
	w.Cleanup(proxy.Close)
	return proxy.URL
}

func TestEachWayToNameAClusterConnects(t *testing.T) {
	w := newWorkspace(t)
	w.create("admin", `{apiVersion: v1, kind: ServiceAccount, metadata: {name: x}}`)
	token, err := w.cp.Client.CoreV1().ServiceAccounts(w.namespace).CreateToken(w.Context(), "x", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	w.must(err)
	w.write("empty", "")
	var tunnels atomic.Int32
	proxy, config := w.tunnel(&tunnels), w.cp.Config
	host, authority := fmt.Sprintf("host = %q\n", config.Host), fmt.Sprintf("cluster_ca_certificate = %q\n", w.cp.CA.PEM)
	credential := fmt.Sprintf(`{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": %q}}`, token.Status.Token)
	// Discovery is closed to anonymous users, so each read proves its credentials.
	use := func(blocks ...string) {
		var all strings.Builder
		for i, block := range blocks {
			fmt.Fprintf(&all, "provider \"kubernetes\" {\n alias = \"p%d\"\n %s\n}\n", i, block)
			fmt.Fprintf(&all, "data \"kubernetes_resources\" \"p%d\" {\n provider = kubernetes.p%[1]d\n api_version = \"networking.k8s.io/v1\"\n kind = \"IngressClass\"\n}\n", i)
		}
		w.configure(all.String())
	}
	w.must(w.cp.Apply(w.Context(), fmt.Appendf(nil, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %s},
  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: x, namespace: %[1]s}]}`, w.namespace)))
	base := slices.Clip(w.env[:len(w.env)-1])
	w.env = base
	use(
		host+authority+fmt.Sprintf("exec {\n api_version = \"client.authentication.k8s.io/v1\"\n command = \"/bin/sh\"\n args = [\"-c\", \"echo $REPLY\"]\n env = { REPLY = %q }\n}", credential),
		host+fmt.Sprintf("insecure = true\n token = %q", token.Status.Token),
		strings.Replace(host, "https://", "", 1)+authority+fmt.Sprintf("client_certificate = %q\n client_key = %q\n tls_server_name = \"localhost\"", config.CertData, config.KeyData),
		fmt.Sprintf("config_paths = [\"~/empty\", \"~/kubeconfig\"]\n config_context = %q\n proxy_url = %q", w.cp.Name, proxy),
	)
	w.tofu(0, "plan")
	w.equal(true, tunnels.Swap(0) > 0)

	use("")
	w.env = append(base, "KUBE_HOST="+config.Host, "KUBE_CLUSTER_CA_CERT_DATA="+string(w.cp.CA.PEM), "KUBE_PROXY_URL="+proxy,
		"KUBE_CLIENT_CERT_DATA="+string(config.CertData), "KUBE_CLIENT_KEY_DATA="+string(config.KeyData))
	w.tofu(0, "plan")
	w.equal(true, tunnels.Load() > 0)
	w.env = append(base, "KUBE_HOST="+config.Host, "KUBE_INSECURE=true", "KUBE_TOKEN="+token.Status.Token)
	w.tofu(0, "plan")
	w.env = append(base, "KUBE_CONFIG_PATHS=empty"+string(os.PathListSeparator)+"kubeconfig", "KUBE_CTX=absent")
	w.mentions(w.tofu(1, "plan"), "absent")
}

// behindGateway points the provider at a gateway to the workspace's API server, which acts as its administrator.
func (w *workspace) behindGateway(serve func(response http.ResponseWriter, request *http.Request, server http.Handler)) string {
	target, err := url.Parse(w.cp.Config.Host)
	w.must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(w.cp.Config)
	w.must(err)
	gateway := httptest.NewTLSServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) { serve(response, request, proxy) }))
	w.Cleanup(gateway.Close)
	w.env = append(w.env[:len(w.env)-1], "KUBE_INSECURE=true", "KUBE_HOST="+gateway.URL)
	return gateway.URL
}

// Kubernetes has dropped basic authentication, so the gateway checks it.
func TestAKubeconfigsClusterAndUserAreChosenApart(t *testing.T) {
	w := newWorkspace(t)
	var users sync.Map
	address := w.behindGateway(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
		user, password, _ := request.BasicAuth()
		users.Store(user+":"+password, true)
		request.Header.Del("Authorization")
		server.ServeHTTP(response, request)
	})
	w.env = w.env[:len(w.env)-2]
	w.write("kubeconfig", `{apiVersion: v1, kind: Config, current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}],
  users: [{name: a, user: {token: unused}}, {name: b, user: {username: file, password: one}}],
  clusters: [{name: a, cluster: {server: "https://127.0.0.1:1"}}, {name: b, cluster: {server: "`+address+`", insecure-skip-tls-verify: true}}]}`)
	var config strings.Builder
	for i, block := range []string{
		"config_path = \"kubeconfig\"\n config_context_cluster = \"b\"\n config_context_auth_info = \"b\"",
		fmt.Sprintf("host = %q\n insecure = true\n username = \"block\"\n password = \"two\"", address),
	} {
		fmt.Fprintf(&config, "provider \"kubernetes\" {\n alias = \"p%d\"\n %s\n}\ndata \"kubernetes_server_version\" \"p%[1]d\" { provider = kubernetes.p%[1]d }\n", i, block)
	}
	w.configure(config.String())
	w.tofu(0, "plan")
	w.env = append(w.env, "KUBE_CONFIG_PATH=kubeconfig", "KUBE_CTX_CLUSTER=b", "KUBE_CTX_AUTH_INFO=b", "KUBE_USER=variable", "KUBE_PASSWORD=three")
	w.configure(`data "kubernetes_server_version" "x" {}`)
	w.tofu(0, "plan")
	var seen []string
	for user := range users.Range {
		seen = append(seen, user.(string))
	}
	slices.Sort(seen)
	w.equal([]string{"block:two", "file:one", "variable:three"}, seen)
}

func TestAGatewaysRefusalIsRetriedAndLosesNoObject(t *testing.T) {
	w := newWorkspace(t)
	var writes, reads atomic.Int32
	w.behindGateway(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
		switch {
		case request.Method == http.MethodPatch && writes.Add(1) == 1:
			response.WriteHeader(http.StatusTooManyRequests)
		case request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, "/x") && reads.Add(1) == 1:
			http.NotFound(response, request)
		default:
			server.ServeHTTP(response, request)
		}
	})
	w.configure(typedResource("config_map_v1", "x", metadata("x")))
	w.apply()
	w.planIsEmpty()
	w.equal([]int32{2, 2}, []int32{writes.Load(), reads.Load()})
}

func TestACreateWhoseReplyIsLostIsInState(t *testing.T) {
	w := newWorkspace(t)
	w.create("kubectl-create", `{apiVersion: v1, kind: ConfigMap, metadata: {name: taken}, data: {a: b}}`)
	w.behindGateway(func(response http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.Method == http.MethodPatch {
			server.ServeHTTP(httptest.NewRecorder(), request)
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(response, request)
	})
	w.configure(manifest("x", configMap, "") + typedResource("config_map_v1", "y", metadata("y")) + typedResource("config_map_v1", "taken", metadata("taken")))
	w.mentions(w.failToApply(), "Cannot write ConfigMap")
	w.omits(w.state(), "taken")
	w.edit(`name = "taken"`, `name = "free"`)
	w.mentions(w.apply(), "1 added, 0 changed, 0 destroyed")
}

// The status stands in for a kubelet's and a cloud controller's work.
func TestWaitsEndWhenTheStatusIsReady(t *testing.T) {
	w := newWorkspace(t)
	w.configure(strings.NewReplacer(`name = "web"`, `name = "typed"`, "wait_for_rollout = false", "").Replace(typedDeployment("", "")) +
		strings.Replace(deploymentManifest(""), "manifest = {", "wait { rollout = true }\n manifest = {", 1) +
		typedResource("service_v1", "x", metadata("x"), "spec {\n type = \"LoadBalancer\"\n port { port = 80 }\n}") +
		typedResource("ingress_v1", "x", metadata("x"), "wait_for_load_balancer = true", "spec {\n default_backend {\n service {\n name = \"x\"\n port { number = 80 }\n }\n }\n}") +
		`output "all" { value = [for x in [kubernetes_service_v1.x, kubernetes_ingress_v1.x] : x.status[0].load_balancer[0].ingress[0].hostname] }`)
	const ready = `{"status": {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}}`
	const balanced = `{"status": {"loadBalancer": {"ingress": [{"hostname": "lb.example"}]}}}`
	for _, target := range [][3]string{{deployment, "web", ready}, {deployment, "typed", ready}, {"v1 Service", "x", balanced}, {"networking.k8s.io/v1 Ingress", "x", balanced}} {
		go func() {
			patch := client.RawPatch(types.MergePatchType, []byte(target[2]))
			for w.Context().Err() == nil && w.kube.Status().Patch(w.Context(), w.object(target[0], target[1]), patch) != nil {
				time.Sleep(300 * time.Millisecond)
			}
		}()
	}
	w.apply()
	w.equal([]any{"lb.example", "lb.example"}, w.output("all"))
	w.planIsEmpty()
}

func TestInitFindsTheProviderInTheHomeFoldersMirror(t *testing.T) {
	w := newWorkspace(t)
	mirror := filepath.Join(w.dir, ".terraform.d", "plugins")
	dir := filepath.Join(mirror, "registry.opentofu.org", "graft-fleet", "kubernetes", "0.1.0", runtime.GOOS+"_"+runtime.GOARCH)
	w.must(os.MkdirAll(dir, 0o700))
	w.must(os.Symlink(sandboxtest.Binary(t, "terraform-provider-kubernetes"), filepath.Join(dir, "terraform-provider-kubernetes_v0.1.0")))
	// With no services for the host, tofu cannot reach the registry.
	w.write("tofurc", "host \"registry.opentofu.org\" {\n services = {}\n}\n")
	w.configure(typedResource("config_map_v1", "x", metadata("x")))
	w.tofu(0, "init")
	w.mentions(w.apply(), "1 added")
}
