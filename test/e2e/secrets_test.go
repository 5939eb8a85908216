package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/connect"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

const secretsManifests = `
{apiVersion: onepassword.com/v1, kind: OnePasswordItem, metadata: {name: db, namespace: %[1]s, finalizers: [onepassword.com/finalizer.secret]}, spec: {itemPath: vaults/Shop/items/db}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: %[1]s}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web, envFrom: [{secretRef: {name: db}}]}]}
`

const warningWithAValue = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: weak}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [secrets], resourceNames: [db]}]
  validations: [{expression: "false", messageExpression: "'weak: ' + string(object.data.password)"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: weak}
spec: {policyName: weak, validationActions: [Warn]}
`

func TestSecretsRunUnderTheChartsRoleBindingsAndNoLogLevelShowsAValue(t *testing.T) {
	t.Parallel()
	w, cp, ctx, dir := world{T: t}, sandboxtest.Named(t, "secrets", sandbox.Options{}), t.Context(), t.TempDir()
	system, watched, unwatched := sandboxtest.Namespace(t, cp), sandboxtest.Namespace(t, cp), sandboxtest.Namespace(t, cp)
	server, err := connect.Start()
	w.must(err)
	t.Cleanup(func() { _ = server.Stop() })
	item := server.Put(server.AddVault("Shop"), connect.Item{Title: "db", Fields: connect.Fields("password", "planted-1")})

	helm := exec.CommandContext(ctx, sandboxtest.Program(t, "helm"), "install", "graft", chart, "--kubeconfig", cp.KubeconfigPath, "--namespace", system, "--values", "-")
	helm.Env = []string{"HOME=" + dir}
	helm.Stdin = strings.NewReader(fmt.Sprintf(`{controllers: [secrets], logLevel: debug,
secrets: {connectHost: %q, token: {value: %q}, pollingInterval: 1, autoRestart: true, watchNamespace: [%s, default]}}`, server.URL, connect.Token, watched))
	if out, err := helm.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	bindings, err := cp.Client.RbacV1().ClusterRoleBindings().List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=graft"})
	w.must(err)
	w.must(expect.Same(0, len(bindings.Items)))
	w.must(cp.Apply(ctx, []byte(warningWithAValue)))
	for _, namespace := range []string{watched, unwatched} {
		sandboxtest.Eventually(t, func() error { return cp.Apply(ctx, fmt.Appendf(nil, secretsManifests, namespace)) })
	}
	operator, err := cp.Client.AppsV1().Deployments(system).Get(ctx, "graft", metav1.GetOptions{})
	w.must(err)
	container := &operator.Spec.Template.Spec.Containers[0]
	container.Args = append(container.Args, "--zap-log-level=10")
	logPath := filepath.Join(dir, "operator.log")
	startWithEnvironment(w, cp, operator, logPath)

	for i, password := range []string{"planted-1", "planted-2"} {
		item.Fields = connect.Fields("password", password)
		server.Put(item.Vault.ID, item)
		sandboxtest.Eventually(t, func() error {
			secret, err := cp.Client.CoreV1().Secrets(watched).Get(ctx, "db", metav1.GetOptions{})
			if err != nil {
				return err
			}
			return expect.Same([]string{password, ""}, []string{string(secret.Data["password"]), secret.Annotations[onepassword.AnnotationPendingRollouts]})
		})
		web, err := cp.Client.AppsV1().Deployments(watched).Get(ctx, "web", metav1.GetOptions{})
		w.must(err)
		w.must(expect.Same(int64(i+1), web.Generation))
	}

	requests, err := cp.Requests()
	w.must(err)
	for _, request := range requests {
		if strings.HasPrefix(request.UserAgent, "graft-operator") && (request.Code == http.StatusForbidden || request.Namespace == unwatched) {
			t.Error(request)
		}
	}
	log, err := os.ReadFile(logPath)
	w.must(err)
	w.must(expect.Contains(string(log), "wrote the Secret"))
	if text := string(log); strings.Contains(text, "planted") || strings.Contains(text, "cGxhbnRl") || strings.Contains(text, "Response Body") || strings.Contains(text, connect.Token) {
		t.Errorf("the log has a value:\n%s", log)
	}
}

// startWithEnvironment stands in for the kubelet, as startPod does, and also fills in the container's environment.
func startWithEnvironment(w world, cp *sandbox.ControlPlane, deployment *appsv1.Deployment, logPath string) {
	core, pod := cp.Client.CoreV1(), deployment.Spec.Template.Spec
	token, err := core.ServiceAccounts(deployment.Namespace).CreateToken(w.Context(), pod.ServiceAccountName, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	w.must(err)
	config := rest.AnonymousClientConfig(cp.Config)
	config.BearerToken = token.Status.Token
	kubeconfig, err := sandbox.Kubeconfig("cluster", config)
	w.must(err)
	cmd := exec.Command(sandboxtest.Binary(w.T, "graft-operator"), append(pod.Containers[0].Args,
		"--kubeconfig", w.file("kubeconfig", string(kubeconfig)), "--metrics-bind-address=0", "--health-probe-bind-address=0")...)
	for _, env := range pod.Containers[0].Env {
		if env.ValueFrom != nil {
			var secret *corev1.Secret
			secret, err = core.Secrets(deployment.Namespace).Get(w.Context(), env.ValueFrom.SecretKeyRef.Name, metav1.GetOptions{})
			w.must(err)
			env.Value = string(secret.Data[env.ValueFrom.SecretKeyRef.Key])
		}
		cmd.Env = append(cmd.Env, env.Name+"="+env.Value)
	}
	process, err := sandbox.StartProcess(cmd, logPath)
	w.must(err)
	w.Cleanup(func() { _ = process.Kill() })
}

func TestTheChartGivesOneBackEndItsSettings(t *testing.T) {
	t.Parallel()
	w := world{T: t}
	out, err := render(t, `{controllers: [secrets], secrets: {authMethod: service-account, pollingInterval: 1000000}}`)
	w.must(err)
	w.must(expect.Contains(out, "OP_SERVICE_ACCOUNT_TOKEN", "onepassword-service-account-token", `"1000000"`, "kind: ClusterRoleBinding"))
	w.must(expect.Same(false, strings.Contains(out, "OP_CONNECT")))
	out, err = render(t, `{controllers: [secrets, clusters], secrets: {tls: {trust: {secret: my-ca}}, watchNamespace: [a]}}`)
	w.must(err)
	w.must(expect.Contains(out, "SSL_CERT_FILE", `secretName: "my-ca"`, "mountPath: /etc/graft-connect", `namespace: "a"`))
	w.must(expect.Same(1, strings.Count(out, "kind: ClusterRoleBinding")))
}

func TestAPollingIntervalOfZeroIsRefused(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(sandboxtest.Binary(t, "graft-operator"), "run", "--controllers", "secrets")
	cmd.Env = []string{"POLLING_INTERVAL=0"}
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "POLLING_INTERVAL is 0; set it") {
		t.Errorf("%v: %s", err, out)
	}
}

func TestTheSecretsExampleRunsInTheSandbox(t *testing.T) {
	t.Parallel()
	sandboxtest.Program(t, "kubectl")
	sandboxtest.Binary(t, "graft-operator")
	out, err := exec.CommandContext(t.Context(), sandboxtest.Binary(t, "graft-sandbox"), "secrets", "--dir", t.TempDir(), "--", "kubectl", "get", "opi", "-A", "-o", "name").CombinedOutput()
	if err != nil || expect.Contains(string(out), "All 3 checks held", "onepassworditem.onepassword.com/database") != nil {
		t.Errorf("%v: %s", err, out)
	}
}
