package plugin_test

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/netfault"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

// deployment exists if "replicas" is set. No controller runs, so it is ready only when a test says so.
const deployment = `{{ if .Values.replicas }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: &labels {app: x}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: *labels}
  template:
    metadata:
      labels: *labels
      annotations:
    spec:
      hostNetwork: false
      tolerations: []
      containers:
      - {name: c, image: one, ports: [{containerPort: 80}], resources: {limits: {cpu: 1000m}}, env: [{name: E, value: ""}, {name: F, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}
{{ end }}`

func (m *managed) patch(obj client.Object, name, patch string) {
	m.w.Helper()
	obj.SetNamespace(m.w.org)
	obj.SetName(name)
	m.w.must(m.Patch(m.w.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner("person")))
}

func (m *managed) patchStatus(obj client.Object, name, status string) {
	m.w.Helper()
	obj.SetNamespace(m.w.org)
	obj.SetName(name)
	m.w.eventually(func() error {
		return m.Status().Patch(m.w.Context(), obj, client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`)))
	})
}

func (m *managed) put(obj client.Object) {
	m.w.Helper()
	m.w.must(client.IgnoreAlreadyExists(m.Create(m.w.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.w.org}})))
	m.w.must(m.Create(m.w.Context(), obj))
}

func TestFailedUpgradeIsRolledBackAndRetriedThreeTimes(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define()
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitPlugin("p", "Ready=True")
	a.put(&corev1.ConfigMap{ObjectMeta: w.named("adopted"), Data: pairs("precious", "data")})
	time.Sleep(time.Second) // Creation times are in seconds.

	w.upgradeDefinition("2.0.0", "templates/more.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: adopted}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}
---
{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {ports: [{port: -1}]}}`)
	p := w.awaitPlugin("p", "HelmReleaseDeployed=False/FluxHelmReleaseStalled", "4 tries", "Service/", "spec.ports[0].port", "rolled back")
	a.wantRevisions("p", "superseded failed superseded failed superseded failed superseded failed deployed")
	if a.configMap("p").Data["chart"] != "1.0.0" || a.configMap("new") != nil || a.configMap("adopted") == nil || p.Status.Version != "1" || p.Status.HelmReleaseStatus.Status != "failed" {
		t.Errorf("not rolled back: %+v", p.Status)
	}
	w.awaitEvent("FluxHelmReleaseStalled")
	w.restartQuietly(a)

	annotate[greenhouse.Plugin](w, "p", greenhouse.AnnotationReconcile, "again")
	w.awaitEcho("p", "again")
	w.eventually(func() error {
		if history := a.history("p"); history.Last().Version != 17 || len(history) != 10 {
			return fmt.Errorf("%d revisions up to %d", len(history), history.Last().Version)
		}
		return nil
	})
	w.upgradeDefinition("3.0.0")
	w.awaitRevision("p", 18)
}

func TestAnOutageSpendsNoRetry(t *testing.T) {
	w := newWorld(t)
	server := sandboxtest.Named(t, "b", sandbox.Options{})
	target, err := url.Parse(server.Config.Host)
	w.must(err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport, err = rest.TransportFor(server.Config)
	w.must(err)
	var tries atomic.Int32
	gateway, err := sandbox.Serve(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/secrets") {
			tries.Add(1)
		}
		// One more, for the first record finds no namespace.
		if r.Method == http.MethodPatch && tries.Load() <= desired.MaxAttempts+1 {
			reply.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		forward.ServeHTTP(reply, r)
	}), server.CA)
	w.must(err)
	t.Cleanup(func() { _ = gateway.Stop() })
	config := rest.CopyConfig(server.Config)
	config.Host = gateway.URL
	w.clusterVia("a", server, config)
	w.define()
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitPlugin("p", "Ready=True")
	if tries.Load() <= desired.MaxAttempts+1 {
		t.Errorf("only %d tries", tries.Load())
	}
}

func TestFailedInstallIsRetriedInPlaceWithItsHooks(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	existing := &corev1.ConfigMap{ObjectMeta: w.named("p"), Data: pairs("precious", "data")}
	a.put(existing)
	w.define("templates/hook.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: post-install}}}`,
		"templates/first.yaml", `{{ if .Values.label }}{apiVersion: v1, kind: ConfigMap, metadata: {name: abandoned}}{{ end }}`)
	w.create(w.newPlugin("p", "a", value("label", `"not valid"`)))
	w.start()
	w.awaitPlugin("p", "Ready=False/FluxHelmReleaseStalled", `Invalid value: "not valid"`)
	a.wantRevisions("p", "failed failed failed failed")
	w.setValues("p")
	w.awaitRevision("p", 5)
	if now := a.configMap("p"); now.UID != existing.UID || now.Data["precious"] != "data" || a.configMap("hook") == nil || a.configMap("abandoned") != nil {
		t.Errorf("have %+v, hook %v, abandoned %v", now, a.configMap("hook"), a.configMap("abandoned"))
	}
}

func TestReleaseLeftPendingIsRecovered(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define("templates/deployment.yaml", deployment)
	w.create(w.newPlugin("p", "a", value("replicas", "1")))
	w.start()
	if p := w.awaitPlugin("p", "HelmReleaseDeployed=Unknown/Progressing"); p.Status.HelmReleaseStatus.Status != "pending-install" {
		t.Errorf("status %q", p.Status.HelmReleaseStatus.Status)
	}
	w.stop()
	a.wantRevisions("p", "pending-install")
	a.makeReady("p", 1, 1)
	w.start()
	w.awaitRevision("p", 2)

	w.setValues("p", value("replicas", "2"))
	w.awaitPlugin("p", "HelmReleaseDeployed=Unknown/Progressing")
	w.stop()
	a.wantRevisions("p", "failed deployed pending-upgrade")
	w.start()
	a.makeReady("p", 2, 2)
	w.awaitRevision("p", 4)
	a.wantRevisions("p", "failed superseded failed deployed")
}

func TestWaitingHoldsNoTurnAndGivesWayToNewValues(t *testing.T) {
	w := newWorld(t)
	w.cluster("a")
	w.options.MaxReleases = 1
	w.define("templates/deployment.yaml", deployment)
	w.start()
	// More than there are workers.
	for i := range 18 {
		w.create(w.newPlugin(fmt.Sprint("slow", i), "a", value("replicas", "1")))
	}
	for i := range 18 {
		w.awaitPlugin(fmt.Sprint("slow", i), "Ready=False/Progressing")
	}
	w.create(w.newPlugin("quick", "a"))
	w.awaitPlugin("quick", "Ready=True")
	w.setValues("slow0")
	w.awaitRevision("slow0", 2)
	remove[greenhouse.Plugin](w, "slow1")
	awaitGone[greenhouse.Plugin](w, "slow1")
}

func TestObjectThatNeverTurnsReadyFailsTheRelease(t *testing.T) {
	w := newWorld(t)
	w.cluster("a")
	w.options.Timeout = 200 * time.Millisecond
	w.define("templates/deployment.yaml", deployment)
	w.create(w.newPlugin("p", "a", value("replicas", "1")))
	w.start()
	w.awaitPlugin("p", "Ready=False/FluxHelmReleaseStalled", "Deployment/"+w.org+"/p is not ready after 200ms")
}

func TestHookJobIsAwaitedEvenIfItIsDeletedAtOnce(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define("templates/hook.yaml", `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: pre-install}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}`)
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitPlugin("p", "Ready=False/Progressing")
	if a.configMap("p") != nil {
		t.Fatal("the objects did not wait for the hook")
	}
	job := &batchv1.Job{}
	a.patchStatus(job, "migrate", `{"startTime": "2027-01-01T00:00:00Z", "completionTime": "2027-01-01T00:00:01Z",
		"conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}`)
	w.must(a.Delete(t.Context(), job, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	w.awaitRevision("p", 1)
}

func (w *world) faultyCluster(name string) (*managed, *netfault.Proxy) {
	server := sandboxtest.Named(w.T, "b", sandbox.Options{})
	proxy, err := netfault.Start(server.Config.Host)
	w.must(err)
	w.Cleanup(func() { _ = proxy.Stop() })
	return w.clusterVia(name, server, proxy.Config(server.Config)), proxy
}

func TestSilentClusterHoldsNeitherOthersNorARetainedDeletion(t *testing.T) {
	w := newWorld(t)
	w.cluster("a")
	silent, proxy := w.faultyCluster("silent")
	w.options.MaxReleases = 2
	w.define()
	w.create(w.newPlugin("retained", "silent"))
	w.create(w.newPlugin("orphan", "silent"))
	w.start()
	w.awaitPlugin("retained", "Ready=True")
	w.awaitPlugin("orphan", "Ready=True")
	proxy.Silence()
	for i := range 20 {
		w.create(w.newPlugin(fmt.Sprint("stuck", i), "silent"))
	}
	remove[greenhouse.Plugin](w, "retained")
	remove[greenhouse.Plugin](w, "orphan")
	w.create(w.newPlugin("healthy", "a"))
	w.awaitPlugin("healthy", "Ready=True")

	// A request that had timed out would have made it FailingDeletion.
	w.awaitPlugin("retained", "Delete=False/PendingDeletion")
	annotate[greenhouse.Plugin](w, "retained", greenhouse.AnnotationPluginDeletion, "retain")
	awaitGone[greenhouse.Plugin](w, "retained")
	w.awaitPlugin("orphan", "Delete=False/PendingDeletion")
	remove[greenhouse.Cluster](w, "silent")
	awaitGone[greenhouse.Plugin](w, "orphan")
	silent.wantRevisions("retained", "deployed")
	silent.wantRevisions("orphan", "deployed")
}

func TestFailedUninstallKeepsTheFinalizer(t *testing.T) {
	w := newWorld(t)
	b, proxy := w.faultyCluster("b")
	w.options.Timeout = 300 * time.Millisecond
	w.define("templates/kept.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}}")
	w.create(w.newPlugin("p", "b"))
	w.start()
	w.awaitPlugin("p", "Ready=True")
	b.patch(&corev1.ConfigMap{}, "p", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	proxy.Refuse()
	b.set(meta.False(meta.Ready, "", ""))
	w.create(w.newPlugin("never", "b"))
	w.awaitPlugin("never", "Ready=False/ClusterAccessFailed")
	remove[greenhouse.Plugin](w, "never")
	awaitGone[greenhouse.Plugin](w, "never")

	remove[greenhouse.Plugin](w, "p")
	w.awaitPlugin("p", "HelmReleaseDeployed=False/HelmUninstallFailed", "history")
	proxy.Pass()
	w.awaitPlugin("p", "Delete=False/FailingDeletion", "example.com/hold")
	b.patch(&corev1.ConfigMap{}, "p", `{"metadata": {"finalizers": null}}`)
	awaitGone[greenhouse.Plugin](w, "p")
	if b.wantRevisions("p", ""); b.configMap("kept") == nil {
		t.Error("resource-policy: keep was ignored")
	}
}

func TestUnreadableRevisionIsNoGroundsToAct(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	record := &corev1.Secret{ObjectMeta: w.named("sh.helm.release.v1.p.v7"), Data: map[string][]byte{"release": []byte("cut off")}}
	record.Labels = pairs("owner", "helm", "name", "p")
	a.put(record)
	w.define()
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitPlugin("p", "Ready=False", "is not a Helm record")
	a.wantUntouched()
}

func TestWaitForOrdersReleasesAndReportsCycles(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define("templates/deployment.yaml", deployment)
	waitFor := func(ref greenhouse.PluginReference) []greenhouse.WaitForItem {
		return []greenhouse.WaitForItem{{PluginRef: ref}}
	}
	second := w.newPlugin("second", "a")
	second.Spec.WaitFor = waitFor(greenhouse.PluginReference{PluginPreset: "app"})
	w.create(second)
	w.start()
	w.awaitPlugin("second", "HelmReleaseDeployed=False/DependencyNotReady", `"app-a", which does not exist`)
	preset := w.newPreset()
	preset.Spec.WaitFor = waitFor(greenhouse.PluginReference{Name: "second"})
	w.create(preset)
	w.awaitPlugin("second", "Ready=False/DependencyCycle", "second -> app-a -> second")
	w.awaitPlugin("app-a", "Ready=False/DependencyCycle")
	a.wantUntouched()
	edit(w, "app", func(p *greenhouse.PluginPreset) { p.Spec.WaitFor = nil })
	w.awaitRevision("second", 1)

	// One change reaches both while the first is still Ready.
	w.upgradeDefinition("2.0.0", "templates/deployment.yaml", deployment, "values.yaml", "replicas: 1")
	w.awaitPlugin("app-a", "Ready=False/Progressing")
	w.awaitPlugin("second", "Ready=False/DependencyNotReady")
	a.wantRevisions("second", "deployed")
	a.makeReady("app", 1, 1)
	a.makeReady("second", 1, 1)
	w.awaitRevision("second", 2)
}

func TestSuspendStopsAllWorkDeletionIncluded(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.options.DriftInterval = 100 * time.Millisecond
	w.define()
	w.create(w.newPlugin("p", "a"))
	w.create(w.newPlugin("clock", "a"))
	w.start()
	w.awaitPlugin("p", "Ready=True")
	annotate[greenhouse.Plugin](w, "p", greenhouse.AnnotationSuspend, "")
	p := w.awaitPlugin("p", "Suspended=True/ResourceSuspended")
	a.patch(&corev1.ConfigMap{}, "p", `{"data": {"greeting": "by hand"}}`)
	w.setValues("p", value("greeting", `"new"`))
	a.awaitVisits(3)
	remove[greenhouse.Plugin](w, "p")
	a.awaitVisits(3)
	if a.wantRevisions("p", "deployed"); a.configMap("p").Data["greeting"] != "by hand" || p.Status.HelmReleaseStatus.Status != "suspended" {
		t.Error("a suspended release was touched:", p.Status)
	}
	edit(w, "p", func(p *greenhouse.Plugin) { p.Annotations = nil })
	awaitGone[greenhouse.Plugin](w, "p")
	a.wantRevisions("p", "")
}

func (m *managed) makeReady(name string, generation, replicas int) {
	m.w.Helper()
	m.patchStatus(&appsv1.Deployment{}, name, fmt.Sprintf(`{"observedGeneration": %d, "replicas": %[2]d, "updatedReplicas": %[2]d, "readyReplicas": %[2]d, "availableReplicas": %[2]d,
		"conditions": [{"type": "Available", "status": "True"}, {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]}`, generation, replicas))
}
