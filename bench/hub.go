package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/chartrepo"
	"github.com/graft-fleet/graft/internal/sandbox/netfault"
)

func isReady(obj client.Object) bool {
	var conditions meta.StatusConditions
	switch obj := obj.(type) {
	case *greenhouse.Cluster:
		conditions = obj.Status.StatusConditions
	case *greenhouse.ClusterKubeconfig:
		conditions = obj.Status.StatusConditions
	case *greenhouse.Plugin:
		conditions = obj.Status.StatusConditions
	}
	return conditions.Get(meta.Ready).IsTrue()
}

func clusterName(i int) string { return fmt.Sprintf("c%05d", i) }

func (b *bench) addOrganization() {
	b.apply(`{apiVersion: v1, kind: Secret, metadata: {name: oidc, namespace: acme}, stringData: {id: a, secret: b}}
---
{apiVersion: greenhouse.sap/v1alpha1, kind: Organization, metadata: {name: acme}, spec: {authentication: {oidc: {
issuer: "https://login.example.com", clientIDReference: {name: oidc, key: id}, clientSecretReference: {name: oidc, key: secret}}}}}`)
}

// registerClusters creates cluster Secrets that all lead to one API server, since a machine cannot run hundreds.
func (b *bench) registerClusters(roundTrip time.Duration) *sandbox.ControlPlane {
	server := get(b.fleet.Server(b.ctx, "managed", sandbox.Options{}))
	must(server.AddNodes(b.ctx, "a", "b", "c"))
	kubeconfig := server.Kubeconfig
	if roundTrip > 0 {
		proxy := get(netfault.Start(server.Config.Host))
		b.stops = append(b.stops, proxy.Stop)
		proxy.Delay(roundTrip)
		kubeconfig = get(sandbox.Kubeconfig("managed", proxy.Config(server.Config)))
	}
	b.addOrganization()
	b.each(b.size, func(i int) error {
		return b.hub.Create(b.ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: organization, Name: clusterName(i)},
			Type:       greenhouse.SecretTypeKubeconfig, Data: map[string][]byte{greenhouse.SecretKeyKubeconfig: kubeconfig},
		})
	})
	return server
}

// readyClusters times the clusters controller from its start to the last Ready Cluster and kubeconfig.
func (b *bench) readyClusters() (*sandbox.Process, time.Duration) {
	clusters := b.expect(&greenhouse.Cluster{}, organization, b.size, isReady)
	kubeconfigs := b.expect(&greenhouse.ClusterKubeconfig{}, organization, b.size, isReady)
	started := time.Now()
	operator := b.startOperator("clusters")
	clusters()
	kubeconfigs()
	return operator, time.Since(started)
}

func secretsToClusters(b *bench)        { b.timeClusters(0) }
func secretsToDistantClusters(b *bench) { b.timeClusters(50 * time.Millisecond) }

func (b *bench) timeClusters(roundTrip time.Duration) {
	server := b.registerClusters(roundTrip)
	b.addUnrelatedSecrets()
	operator, took := b.readyClusters()
	all, _ := requests(server)
	b.report("time", "%.2f s", took.Seconds())
	b.report("cluster requests an object", "%.1f", float64(all)/float64(b.size))
	b.finish(operator, "clusters")
	b.timeGraft("fleet", "status", "-A")
	b.timeGraft("fleet", "kubeconfig", "-A")
}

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

// presetToReleases times the plugins controller from its start to the last Ready Plugin, beside "helm install".
func presetToReleases(b *bench) {
	server := b.registerClusters(0)
	operator, _ := b.readyClusters()
	before := b.settledWrites()
	must(operator.Stop(time.Minute))
	charts := get(chartrepo.Start(smallChart()))
	b.stops = append(b.stops, charts.Stop)
	b.apply(`{apiVersion: greenhouse.sap/v1alpha1, kind: PluginDefinition, metadata: {name: small, namespace: acme},
spec: {version: 1.0.0, helmChart: {name: small, version: 1.0.0, repository: %q}}}
---
{apiVersion: greenhouse.sap/v1alpha1, kind: PluginPreset, metadata: {name: small, namespace: acme}, spec: {
clusterSelector: {matchExpressions: [{key: greenhouse.sap/cluster, operator: Exists}]},
plugin: {pluginDefinitionRef: {name: small}, releaseNamespace: addons, optionValues: [{name: greeting, value: hello}]}}}`, charts.URL)
	// The clusters are one API server, so each Plugin needs a release name of its own. A preset keeps one that it finds.
	b.each(b.size, func(i int) error {
		plugin := &greenhouse.Plugin{Spec: greenhouse.PluginSpec{ClusterName: clusterName(i)}}
		plugin.Namespace, plugin.Name, plugin.Labels = organization, "small-"+clusterName(i), map[string]string{greenhouse.LabelPluginPreset: "small"}
		plugin.Spec.ReleaseName, plugin.Spec.ReleaseNamespace, plugin.Spec.PluginDefinitionRef.Name = clusterName(i), "addons", "set-by-the-preset"
		return b.hub.Create(b.ctx, plugin)
	})
	requestsBefore, _ := requests(server)
	wait, started := b.expect(&greenhouse.Plugin{}, organization, b.size, isReady), time.Now()
	operator = b.startOperator("plugins")
	wait()
	took := time.Since(started)
	all, _ := requests(server)
	b.report("chart downloads", "%d", charts.Downloads("small", "1.0.0"))
	b.report("cluster requests an object", "%.1f", float64(all-requestsBefore)/float64(b.size))
	b.earlierWrites = before
	must(b.finish(operator, "plugins").Stop(time.Minute))
	b.timeGraft("fleet", "preview", "-A")

	b.checkReleases(server, "addons")
	peer := b.helmInstalls(server)
	b.checkReleases(server, "helm")
	b.report("time", "%.2f s, %.1f times as fast as helm install in %.2f s", took.Seconds(), peer.Seconds()/took.Seconds(), peer.Seconds())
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
	})
}

func (b *bench) checkReleases(server *sandbox.ControlPlane, namespace string) {
	greeted := 0
	for _, configMap := range get(server.Client.CoreV1().ConfigMaps(namespace).List(b.ctx, metav1.ListOptions{})).Items {
		if configMap.Data["greeting"] == "hello" {
			greeted++
		}
	}
	if greeted != b.size {
		must(fmt.Errorf("namespace %s has %d releases, want %d", namespace, greeted, b.size))
	}
}
