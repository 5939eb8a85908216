package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/demo"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

// TestFleet installs the chart with Helm, and runs the example fleet under the chart's own ServiceAccount.
// Each step builds on the one before.
func TestFleet(t *testing.T) {
	example, err := demo.Start(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := world{t, example}
	var operator *sandbox.Process
	t.Cleanup(func() {
		if log, _ := os.ReadFile(filepath.Join(w.Dir, demo.OperatorLog)); t.Failed() {
			t.Logf("the operator's errors:\n%s", regexp.MustCompile(`(?m)^{"level":"info".*\n`).ReplaceAll(log, nil))
		}
		if operator != nil {
			_ = operator.Kill()
		}
		w.must(example.Stop())
	})
	w.helm("install", "graft", chart, "--create-namespace", "--set", "controllers={onboarding,clusters,plugins},plugins.dnsDomain=example.com")
	w.awaitCRDs()
	w.must(w.ApplyExamples(t.Context()))
	operator = w.startPod("graft")

	step := func(name string, run func(world)) {
		if !t.Failed() {
			t.Run(name, func(t *testing.T) { run(world{t, example}) })
		}
	}
	for _, claim := range w.Claims() {
		step(claim.Title, func(w world) {
			_, err := claim.Verify(w.Context(), operator)
			w.must(err)
		})
	}
	step("a mode stays with whoever set it", modeStaysWithItsSetter)
	step("a restart writes nothing", func(w world) { operator = restartWritesNothing(w, operator) })
	step("status says why in words", statusSaysWhy)
	step("kubectl accepts the merged kubeconfig", kubectlAcceptsTheKubeconfig)
	step("preview shows what a file would do", previewShowsWhatAFileWouldDo)
	step("bad input names the field and stops nothing else", badInputNamesTheField)
	step("a second replica takes over", func(w world) { operator = secondReplicaTakesOver(w, operator) })
	step("two shards split the fleet", shardsSplitTheFleet)
	step("a deleted Shoot is offboarded", deletedShootIsOffboarded)
	step("the chart's rights sufficed", func(w world) {
		w.must(expect.Same([]sandbox.Request{}, append([]sandbox.Request{}, slices.DeleteFunc(w.requests()["hub"], func(r sandbox.Request) bool { return r.Code != http.StatusForbidden })...)))
	})
	step("the Pod is restricted", podIsRestricted)
	step("CRDs outlive the release and are never taken over", crdsOutliveTheRelease)
}

func (w world) awaitCRDs() {
	for _, list := range []client.ObjectList{&greenhouse.OrganizationList{}, &greenhouse.PluginPresetList{}, &greenhouse.PluginDefinitionList{}, &shootgrafter.CareInstructionList{}} {
		sandboxtest.Eventually(w.T, func() error { return w.Client.List(w.Context(), list) })
	}
}

func modeStaysWithItsSetter(w world) {
	hasMode := func(mode greenhouse.ClusterMode) func(*greenhouse.Cluster) error {
		return func(c *greenhouse.Cluster) error {
			return errors.Join(expect.Same(mode, c.Spec.Mode), expect.Same(mode == greenhouse.ModeDefault, c.Status.StatusConditions.Get(greenhouse.PayloadSchedulable).IsTrue()))
		}
	}
	w.patch(&corev1.Secret{}, demo.StaticCluster, `{"metadata":{"annotations":{"greenhouse.sap/workerless":"true"}}}`)
	await(w, demo.StaticCluster, hasMode(greenhouse.ModeWorkerless))
	w.patch(&corev1.Secret{}, demo.StaticCluster, `{"metadata":{"annotations":{"greenhouse.sap/workerless":null}}}`)
	await(w, demo.StaticCluster, hasMode(greenhouse.ModeDefault))

	// Turning workerless uninstalls nothing.
	w.patch(&greenhouse.Cluster{}, demo.WorkerCluster, `{"spec":{"mode":"Workerless"}}`)
	w.must(w.Shoots[demo.WorkerCluster].Patch(w.Context(), `{"metadata":{"labels":{"touched":"1"}}}`))
	w.patch(&corev1.Secret{}, demo.WorkerCluster, `{"metadata":{"annotations":{"touched":"1"}}}`)
	w.settle()
	await(w, demo.WorkerCluster, hasMode(greenhouse.ModeWorkerless))
	w.must(expect.Same(1, w.revisions()))
	w.patch(&greenhouse.Cluster{}, demo.WorkerCluster, `{"spec":{"mode":"Default"}}`)
	await(w, demo.Addon+"-"+demo.WorkerCluster, func(p *greenhouse.Plugin) error { return isReady(p.Status.StatusConditions, true) })
}

func (w world) revisions() int {
	records, err := w.Clusters[demo.WorkerCluster].Client.CoreV1().Secrets(demo.AddonNamespace).List(w.Context(), metav1.ListOptions{LabelSelector: "owner=helm"})
	w.must(err)
	return len(records.Items)
}

func restartWritesNothing(w world, operator *sandbox.Process) *sandbox.Process {
	w.settle()
	w.must(operator.Stop(time.Minute))
	before := w.requests()
	operator = w.startPod("graft")
	sandboxtest.Eventually(w.T, func() error {
		after := w.requests()
		for server, resource := range map[string]string{"garden": "shoots", demo.WorkerCluster: "secrets", demo.StaticCluster: "nodes"} {
			if !slices.ContainsFunc(after[server][len(before[server]):], func(r sandbox.Request) bool { return r.Resource == resource }) {
				return fmt.Errorf("the new operator has not read %s in %s", resource, server)
			}
		}
		return nil
	})
	w.settle()
	if writes := w.writesSince(before); len(writes) > 0 || w.revisions() != 1 {
		w.Errorf("%d Helm revisions, and these writes: %q", w.revisions(), writes)
	}
	return operator
}

func badInputNamesTheField(w world) {
	before := await[greenhouse.Cluster](w, demo.WorkerCluster, nil)
	for i, tc := range []struct {
		breaks, mends string
		says          []string
	}{
		{`{"shootSelector":{"expression":"object.spec =="}}`, `{"shootSelector":{"expression":null}}`, []string{"shootSelector.expression"}},
		{`{"additionalLabels":{"not a key":"x"}}`, `{"additionalLabels":{"not a key":null}}`, []string{"additionalLabels", "not a key"}},
		{`{"additionalAnnotations":{"a/b/c":"x"}}`, `{"additionalAnnotations":{"a/b/c":null}}`, []string{"additionalAnnotations", "a/b/c"}},
		{`{"gardenClusterKubeConfigSecretName":{"name":"absent"}}`, `{"gardenClusterKubeConfigSecretName":{"name":"garden-shop"}}`, []string{"gardenClusterKubeConfigSecretName", "create it"}},
	} {
		w.patch(&shootgrafter.CareInstruction{}, demo.ShopInstruction, `{"spec":`+tc.breaks+`}`)
		await(w, demo.ShopInstruction, func(ci *shootgrafter.CareInstruction) error {
			return isReady(ci.Status.StatusConditions, false, tc.says...)
		})
		w.relabelsAnotherShoot(fmt.Sprint("round-", i))
		after := await(w, demo.WorkerCluster, func(c *greenhouse.Cluster) error { return isReady(c.Status.StatusConditions, true) })
		w.must(errors.Join(expect.Same(before.UID, after.UID), expect.Same(before.Labels, after.Labels)))

		w.patch(&shootgrafter.CareInstruction{}, demo.ShopInstruction, `{"spec":`+tc.mends+`}`)
		await(w, demo.ShopInstruction, func(ci *shootgrafter.CareInstruction) error { return isReady(ci.Status.StatusConditions, true) })
	}
	good := await[greenhouse.ClusterKubeconfig](w, demo.StaticCluster, nil)
	w.patch(&corev1.Secret{}, demo.StaticCluster, `{"metadata":{"annotations":{"greenhouse.sap/oidc-override":"{not json"}}}`)
	await(w, demo.StaticCluster, func(k *greenhouse.ClusterKubeconfig) error {
		return errors.Join(isReady(k.Status.StatusConditions, false, greenhouse.AnnotationOIDCOverride, "write it as"), expect.Same(good.Spec, k.Spec))
	})
	w.must(expect.Same(1, w.revisions()))
}

// relabelsAnotherShoot changes the workerless Shoot, and waits for its Cluster to follow.
func (w world) relabelsAnotherShoot(tier string) {
	w.Helper()
	w.must(w.Shoots[demo.WorkerlessCluster].Patch(w.Context(), fmt.Sprintf(`{"metadata":{"labels":{"tier":%q}}}`, tier)))
	await(w, demo.WorkerlessCluster, func(c *greenhouse.Cluster) error { return expect.Same(tier, c.Labels["tier"]) })
}

func deletedShootIsOffboarded(w world) {
	w.must(w.Shoots[demo.WorkerCluster].Delete(w.Context()))
	for _, kind := range []client.Object{&corev1.Secret{}, &greenhouse.Cluster{}, &greenhouse.ClusterKubeconfig{}} {
		w.awaitGone(kind, demo.WorkerCluster)
	}
	w.awaitGone(&greenhouse.Plugin{}, demo.Addon+"-"+demo.WorkerCluster)
	// The stand-in's API server outlives its Shoot, so the release could be uninstalled.
	w.must(expect.Same(0, w.revisions()))
	await(w, demo.WorkerlessCluster, func(c *greenhouse.Cluster) error { return isReady(c.Status.StatusConditions, true) })
}
