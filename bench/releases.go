package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/chartrepo"
)

func smallChart() fs.FS {
	return chartrepo.Files(map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: small, version: 1.0.0}",
		"templates/all.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}, data: {greeting: "{{ .Values.greeting }}"}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: "{{ .Release.Name }}"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "{{ .Release.Name }}"}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
`,
	})
}

// releasesANamespace bounds the Secrets that the one server scans for a release's history. A real cluster has few.
const releasesANamespace = 200

func releaseNamespace(i int) string { return fmt.Sprint("addons-", i/releasesANamespace) }

// addPreset also returns how long it took to create the Plugins.
func (b *bench) addPreset(clusterName func(int) string) (charts *chartrepo.Repository, creation timing) {
	charts = get(chartrepo.Start(smallChart()))
	b.onStop(charts.Stop)
	// The clusters are one API server, so each Plugin needs a release name of its own. A preset keeps one that it finds.
	creation = b.each(b.size, func(i int) error {
		plugin := &greenhouse.Plugin{Spec: greenhouse.PluginSpec{ClusterName: clusterName(i)}}
		plugin.Namespace, plugin.Name, plugin.Labels = organization, "small-"+clusterName(i), map[string]string{greenhouse.LabelPluginPreset: "small"}
		plugin.Spec.ReleaseName, plugin.Spec.ReleaseNamespace, plugin.Spec.PluginDefinitionRef.Name = clusterName(i), releaseNamespace(i), "set-by-the-preset"
		return b.hub.Create(b.ctx, plugin)
	})
	b.apply(`{apiVersion: greenhouse.sap/v1alpha1, kind: PluginDefinition, metadata: {name: small, namespace: acme},
spec: {version: 1.0.0, helmChart: {name: small, version: 1.0.0, repository: %q}}}
---
{apiVersion: greenhouse.sap/v1alpha1, kind: PluginPreset, metadata: {name: small, namespace: acme}, spec: {
clusterSelector: {matchExpressions: [{key: greenhouse.sap/cluster, operator: Exists}]},
plugin: {pluginDefinitionRef: {name: small}, optionValues: [{name: greeting, value: hello}]}}}`, charts.URL)
	return charts, creation
}

// presetToReleases times the plugins controller from its start to the last Ready Plugin, beside "helm install".
func presetToReleases(b *bench) {
	server := b.registerClusters(0)
	clusters := b.graftOperator("clusters")
	b.readyClusters(clusters)
	earlierWrites := clusters.settledWrites()
	clusters.stop()
	graft := b.graftOperator("plugins")
	graft.earlierWrites = earlierWrites
	charts, creation := b.addPreset(clusterName)
	earlierRequests := graft.requests(server)

	timed := graft.time(b.expect(&greenhouse.Plugin{}, organization, b.size, isReady))
	b.reportTiming("time", timed)
	// A preset would create the Plugins itself, in place of its one change to each.
	took := timed.took + creation.took
	b.reportTime("time, with the creation of Plugins", took)
	b.report("chart downloads", "%d", charts.Downloads("small", "1.0.0"))
	b.report("cluster requests an object", "%.1f", float64(graft.requests(server)-earlierRequests)/float64(b.size))
	b.checkReleases(server, "addons")
	graft.finish()
	b.timeGraft("fleet", "preview", "-A")
	managed := clientOf(server)
	var made []client.Object
	for i := 0; i < b.size; i += releasesANamespace {
		made = append(made, b.list(managed, releaseNamespace(i), &corev1.ConfigMapList{}, &corev1.SecretList{}, &corev1.ServiceAccountList{}, &rbacv1.RoleList{})...)
	}
	b.reportFloor(took, b.floor(managed, made))
	b.changePreset(graft, server)
	if !b.alone {
		b.compare(fmt.Sprint(b.size, " Helm releases"), took, "helm install", b.helmInstalls(server))
		b.checkReleases(server, "helm")
	}
}

// changePreset times a preset's new value to the last release that has it.
func (b *bench) changePreset(graft *operator, server *sandbox.ControlPlane) {
	graft.startSettled()
	wait := b.expectIn(server, &corev1.ConfigMap{}, metav1.NamespaceAll, b.size, func(obj client.Object) bool {
		return obj.(*corev1.ConfigMap).Data["greeting"] == "welcome"
	})
	preset, stop := &greenhouse.PluginPreset{ObjectMeta: metav1.ObjectMeta{Namespace: organization, Name: "small"}}, stopwatch()
	must(b.hub.Patch(b.ctx, preset, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"plugin":{"optionValues":[{"name":"greeting","value":"welcome"}]}}}`))))
	wait()
	b.reportTiming("from a preset's change to all releases", stop())
	graft.settledWrites()
	graft.stop()
}

// helmInstalls gives Helm the chart as a local folder, so that it downloads nothing.
func (b *bench) helmInstalls(server *sandbox.ControlPlane) time.Duration {
	helm, chart := get(sandbox.Program(b.ctx, "helm")), filepath.Join(b.dir, "small")
	must(os.CopyFS(chart, smallChart()))
	must(server.Apply(b.ctx, []byte("{apiVersion: v1, kind: Namespace, metadata: {name: helm}}")))
	return b.each(b.size, func(i int) error {
		cmd := exec.CommandContext(b.ctx, helm, "install", clusterName(i), chart, "--namespace", "helm", "--set", "greeting=hello")
		cmd.Env = []string{"HOME=" + b.dir, "KUBECONFIG=" + server.KubeconfigPath}
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", cmd, err, out)
		}
		return nil
	}).took
}

func (b *bench) checkReleases(server *sandbox.ControlPlane, namespace string) {
	greeted := 0
	for _, configMap := range get(server.Client.CoreV1().ConfigMaps("").List(b.ctx, metav1.ListOptions{})).Items {
		if strings.HasPrefix(configMap.Namespace, namespace) && configMap.Data["greeting"] == "hello" {
			greeted++
		}
	}
	b.expectCount("releases in "+namespace, greeted, b.size)
}
