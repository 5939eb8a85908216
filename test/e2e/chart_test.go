package e2e

import (
	"encoding/json"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/demo"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func podIsRestricted(w world) {
	var deployment appsv1.Deployment
	w.must(w.Client.Get(w.Context(), client.ObjectKey{Namespace: systemNamespace, Name: "graft"}, &deployment))
	w.must(w.Hub.Apply(w.Context(), []byte("{apiVersion: v1, kind: Namespace, metadata: {name: graft-system, labels: {pod-security.kubernetes.io/enforce: restricted}}}")))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: systemNamespace, Name: "operator"}, Spec: deployment.Spec.Template.Spec}
	w.must(w.Client.Create(w.Context(), pod, client.DryRunAll))
	w.must(expect.Same([]any{int32(2), true}, []any{*deployment.Spec.Replicas, *pod.Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem}))
}

func crdsOutliveTheRelease(w world) {
	const crd = "kind: CustomResourceDefinition"
	w.must(expect.Same(0, strings.Count(w.helm("get", "manifest", "graft-a"), crd)))
	w.helm("upgrade", "graft", chart, "--reuse-values")
	w.must(expect.Same(8, strings.Count(w.helm("get", "manifest", "graft"), crd)))
	w.helm("uninstall", "graft")
	w.must(expect.Same(true, await[greenhouse.Cluster](w, demo.StaticCluster, nil).DeletionTimestamp == nil))
	w.helm("install", "graft", chart, "--set", "controllers={onboarding}")
	w.must(expect.Same(1, strings.Count(w.helm("get", "manifest", "graft"), crd)))
}

func render(t *testing.T, values string) (string, error) {
	cmd := exec.Command(sandboxtest.Program(t, "helm"), "template", "graft", chart, "--kube-version", sandbox.KubernetesVersion, "--values", "-")
	cmd.Stdin, cmd.Env = strings.NewReader(values), []string{"HOME=" + t.TempDir()}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for values, says := range map[string]string{
		"{}":                                    "set controllers",
		"{controllers: [cluster]}":              "/controllers/0",
		"{controllers: [clusters], replica: 1}": "replica",
		"{controllers: [clusters], leaderElect: false}": "needs leaderElect",
	} {
		if out, err := render(t, values); err == nil || !strings.Contains(out, says) {
			t.Errorf("%s: got %v, want %q in:\n%s", values, err, says, out)
		}
	}
}

func TestChartAndBinaryAgreeOnCRDsAndFlags(t *testing.T) {
	t.Parallel()
	w, operator := world{T: t}, sandboxtest.Binary(t, "graft-operator")
	crdNames := regexp.MustCompile(`(?m)^  name: \w+\.[\w.-]+\.\w+$`)
	help, err := exec.Command(operator, "run", "--help").Output()
	w.must(err)
	for _, controller := range []string{"onboarding", "clusters", "plugins", "secrets"} {
		out, err := render(t, `{controllers: [`+controller+`], shard: a, rules: "version: 1", kubeconfigs: {allowExec: true, allowFiles: true},
plugins: {dnsDomain: example.com, allowHubPlugins: true}, podDisruptionBudget: {enabled: true},
metrics: {serviceMonitor: {enabled: true}, alerts: {enabled: true}, dashboard: {enabled: true}}}`)
		if err != nil {
			t.Fatal(out)
		}
		printed, err := exec.Command(operator, "crds", "--controllers", controller).Output()
		w.must(err)
		names := crdNames.FindAllString(string(printed), -1)
		w.must(expect.Contains(out, names...))
		w.must(expect.Same(len(names), strings.Count(out, "kind: CustomResourceDefinition")))
		for _, flag := range regexp.MustCompile(`- "?(--[a-z-]+)`).FindAllStringSubmatch(out, -1) {
			w.must(expect.Contains(string(help), flag[1]+" "))
		}
		objects, err := sandbox.Decode([]byte(out))
		w.must(err)
		kinds := ""
		for _, object := range objects {
			kinds += object.GetKind() + " "
			if data, _ := object.Object["data"].(map[string]any); data["graft.json"] != nil && !json.Valid([]byte(data["graft.json"].(string))) {
				t.Error("the dashboard is not JSON")
			}
		}
		w.must(expect.Contains(kinds, "ServiceMonitor", "PrometheusRule", "PodDisruptionBudget", "ConfigMap ConfigMap"))
	}
}
