package plugin_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/chart/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller/controllertest"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/chartrepo"
)

func TestClusterDefinitionFromARegistryCannotBeDeletedWhileInUse(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	registry, err := chartrepo.StartRegistry(nil)
	w.must(err)
	t.Cleanup(func() { _ = registry.Stop() })
	// The other tests' operators see a cluster-scoped object too, and this one has a shard of its own.
	w.shard = w.org
	inShard := pairs("graft.dev/shard", w.org)
	edit(w, "a", func(c *greenhouse.Cluster) { c.Labels = inShard })
	definition := &greenhouse.ClusterPluginDefinition{Spec: w.definitionSpec()}
	definition.Name, definition.Labels, definition.Spec.HelmChart.Repository = w.org, inShard, registry.URL
	w.create(definition)
	p := w.newPlugin("p", "a")
	p.Spec.PluginDefinitionRef = greenhouse.PluginDefinitionReference{Kind: greenhouse.KindClusterPluginDefinition, Name: w.org}
	w.create(p)
	w.start()
	await[greenhouse.ClusterPluginDefinition](w, w.org, "HelmChartReady=False", "no such chart")
	w.awaitPlugin("p", "HelmReleaseCreated=False/PluginDefinitionNotAvailable")
	w.must(registry.Push(t.Context(), chartrepo.Files(chartFiles("1.0.0"))))
	await[greenhouse.ClusterPluginDefinition](w, w.org, "Ready=True")
	await[greenhouse.ClusterPluginDefinition](w, w.org, "OCIReplicationReady=True/OCIReplicationNotConfigured")
	if p = w.awaitPlugin("p", "Ready=True"); p.Labels[greenhouse.LabelClusterPluginDefinition] != w.org || registry.Downloads("app", "1.0.0") != 1 {
		t.Errorf("labels %v, %d downloads", p.Labels, registry.Downloads("app", "1.0.0"))
	}

	remove[greenhouse.ClusterPluginDefinition](w, w.org)
	await[greenhouse.ClusterPluginDefinition](w, w.org, "Delete=False/PendingDeletion", w.org+"/p")
	w.setValues("p", value("greeting", `"still works"`))
	a.awaitData("p", "greeting", "still works")
	remove[greenhouse.Plugin](w, "p")
	awaitGone[greenhouse.ClusterPluginDefinition](w, w.org)
}

func TestUIOnlyPluginIsReadyWithoutAReleaseAndHasMetrics(t *testing.T) {
	w := newWorld(t)
	w.create(&greenhouse.PluginDefinition{ObjectMeta: w.named("app"), Spec: greenhouse.PluginDefinitionSpec{
		Version: "7", Weight: new(int32(3)), Description: "d", UIApplication: &greenhouse.UIApplicationReference{Name: "ui", Version: "1"},
	}})
	a := w.cluster("a")
	w.create(w.newPreset())
	w.start()
	w.awaitPreset("Ready=True")
	p := w.awaitPlugin("app-a", "HelmReleaseCreated=Unknown/PluginDefinitionNotBackedByHelmChart")
	if s := p.Status; s.Version != "7" || *s.Weight != 3 || s.Description != "d" || s.UIApplication.Name != "ui" || p.Labels[greenhouse.LabelUIPlugin] != "true" {
		t.Errorf("have %+v", p)
	}
	a.wantUntouched()
	series := func(want string) {
		w.eventually(func() error {
			families, err := metrics.Registry.Gather()
			w.must(err)
			var got []string
			for _, family := range families {
				for _, metric := range family.GetMetric() {
					if strings.Contains(metric.String(), `"`+w.org+`"`) && strings.HasPrefix(family.GetName(), "greenhouse_plugin") && !strings.Contains(metric.String(), `"error"`) {
						got = append(got, fmt.Sprint(family.GetName(), "=", min(1, metric.GetGauge().GetValue()+metric.GetCounter().GetValue())))
					}
				}
			}
			if strings.Join(got, " ") != want {
				return fmt.Errorf("metrics: %v", got)
			}
			return nil
		})
	}
	series("greenhouse_plugin_ready=1 greenhouse_plugin_reconcile_total=1 greenhouse_pluginpreset_plugins_reconciled=1 greenhouse_pluginpreset_ready=1")
	remove[greenhouse.PluginPreset](w, "app")
	series("")
}

func TestTemplatesSeeTheManagedClusterAndNothingOfTheOperator(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	a.put(&corev1.ConfigMap{ObjectMeta: w.named("there"), Data: pairs("k", "managed")})
	w.create(&corev1.ConfigMap{ObjectMeta: w.named("there"), Data: pairs("k", "hub")})
	w.options.AllowHubPlugins, w.options.AdminNamespace = true, w.org
	w.define("templates/app.yaml", `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  seen: '{{ dig "data" "k" "nothing" (lookup "v1" "ConfigMap" .Release.Namespace "there") }} [{{ getHostByName "localhost" }}] {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }}'
  extra: '{{ tpl (.Values.extra | default "") . }}'`)
	w.create(w.newPlugin("p", "a"))
	w.create(w.newPlugin("on-hub", ""))
	w.start()
	a.awaitData("p", "seen", "managed [] true")
	(&managed{Client: w.client, w: w}).awaitData("on-hub", "seen", "nothing [] true")
	w.setValues("p", value("extra", `"{{ env \"HOME\" }}"`))
	w.awaitPlugin("p", "Ready=False/UpgradeFailed", `"env" not defined`)
	w.setValues("p", value("extra", `"{{ repeat 1000000000 \"x\" }}"`))
	w.awaitPlugin("p", "Ready=False/UpgradeFailed", "rendering the chart takes more than the limit of")
	w.setValues("p", value("extra", `"{{ .Release.IsUpgrade }} {{ .Release.Revision }} {{ .Chart.Name }}"`))
	a.awaitData("p", "extra", "true 2 app")
}

func TestHubPluginsAreLimited(t *testing.T) {
	w := newWorld(t)
	hub := &managed{Client: w.client, w: w}
	w.publish("1.0.0", "templates/extra.yaml", `{{ with .Values.extra }}{{ toYaml . }}{{ end }}`)
	w.create(&greenhouse.PluginDefinition{ObjectMeta: w.named("doop"), Spec: w.definitionSpec()})
	listed := &greenhouse.ClusterPluginDefinition{Spec: w.definitionSpec()}
	listed.Name, listed.Labels = "doop", pairs("graft.dev/shard", "none")
	w.create(listed)
	t.Cleanup(func() { _ = w.client.Delete(context.Background(), listed) })
	create := func(name, kind, namespace string, values ...greenhouse.PluginOptionValue) {
		p := w.newPlugin(name, "", values...)
		p.Spec.PluginDefinitionRef, p.Spec.ReleaseNamespace = greenhouse.PluginDefinitionReference{Kind: kind, Name: "doop"}, namespace
		w.create(p)
	}
	create("allowed", greenhouse.KindClusterPluginDefinition, "")
	w.start()
	w.awaitPlugin("allowed", "HelmReleaseCreated=False/HubPluginNotAllowed", "--allow-hub-plugins")
	w.stop()

	w.options.AllowHubPlugins = true
	create("own-definition", greenhouse.KindPluginDefinition, "")
	create("elsewhere", greenhouse.KindClusterPluginDefinition, "default")
	create("escapes", greenhouse.KindClusterPluginDefinition, "", value("extra", `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x", "namespace": "default"}}`))
	w.start()
	w.awaitPlugin("allowed", "Ready=True")
	w.awaitPlugin("own-definition", "Ready=False/HubPluginNotAllowed", "ClusterPluginDefinitions")
	w.awaitPlugin("elsewhere", "Ready=False/HubPluginNotAllowed", "own namespace")
	w.awaitPlugin("escapes", "Ready=False/InstallFailed", "ConfigMap/default/x is outside")
	remove[greenhouse.Plugin](w, "allowed")
	awaitGone[greenhouse.Plugin](w, "allowed")
	for _, name := range []string{"allowed", "own-definition", "escapes"} {
		hub.wantRevisions(name, "")
	}
}

func TestCRDsAreCreatedOnInstallAndReplacedOnUpgrade(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	group := w.org + ".example.com"
	files := func(properties, spec string) []string {
		return []string{"crds/widget.yaml", fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.%s},
  spec: {group: %[1]s, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, properties: {%s}}}}]}}`, group, properties),
			"templates/widget.yaml", fmt.Sprintf("{apiVersion: %s/v1, kind: Widget, metadata: {name: w}, %s}", group, spec)}
	}
	w.define(files("size: {type: integer}", "size: 1")...)
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitRevision("p", 1)
	w.upgradeDefinition("2.0.0", files("size: {type: integer}, colour: {type: string, default: red}", "size: 2")...)
	w.awaitRevision("p", 2)
	crd := &unstructured.Unstructured{}
	crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	w.must(a.Get(t.Context(), client.ObjectKey{Name: "widgets." + group}, crd))
	if !strings.Contains(fmt.Sprint(crd.Object["spec"]), "colour") {
		t.Error("the CRD was not replaced")
	}
	w.restartQuietly(a)

	// A kind that is gone does not hold the uninstall.
	w.must(a.Delete(t.Context(), crd))
	w.eventually(func() error {
		if a.Get(t.Context(), client.ObjectKeyFromObject(crd), crd) == nil {
			return errors.New("the CRD is still there")
		}
		return nil
	})
	remove[greenhouse.Plugin](w, "p")
	awaitGone[greenhouse.Plugin](w, "p")
}

func TestExposedServicesComeFromTheManifest(t *testing.T) {
	w := newWorld(t)
	w.cluster("a")
	w.define("templates/exposed.yaml", `
{apiVersion: v1, kind: Service, metadata: {name: web, annotations: {greenhouse.sap/expose: "true", greenhouse.sap/exposed-named-port: ui}},
  spec: {ports: [{name: metrics, port: 9090}, {name: ui, port: 443, appProtocol: https}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: hidden}, spec: {ports: [{port: 80}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: in, annotations: {greenhouse.sap/expose: "true", greenhouse.sap/exposed-host: b.example.com}},
  spec: {rules: [{host: a.example.com}, {host: b.example.com}], tls: [{hosts: [b.example.com]}]}}`)
	w.create(w.newPlugin("p", "a"))
	w.start()
	p := w.awaitPlugin("p", "ExposedServicesSynced=True")
	service := fmt.Sprintf("https://a--%.7s.%s.example.com", fmt.Sprintf("%x", sha256.Sum256([]byte("web--"+w.org))), w.org)
	want := map[string]greenhouse.ExposedService{
		service:                 {Namespace: w.org, Name: "web", Port: 443, Protocol: "https", Type: "service"},
		"https://b.example.com": {Namespace: w.org, Name: "in", Type: "ingress"},
	}
	if diff := cmp.Diff(want, p.Status.ExposedServices); diff != "" || p.Labels[greenhouse.LabelExposedServices] != "true" {
		t.Error(diff, p.Labels)
	}
	annotate[greenhouse.Cluster](w, "a", greenhouse.AnnotationServiceProxyDisabled, "TRUE")
	delete(want, service)
	if diff := cmp.Diff(want, w.awaitPlugin("p", "ExposedServicesSynced=True/ExposedServicesDisabled").Status.ExposedServices); diff != "" {
		t.Error(diff)
	}
}

func TestInstallTakesFewRequests(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	a.put(&corev1.ConfigMap{ObjectMeta: w.named("makes-the-namespace")})
	w.define()
	w.create(w.newPreset())
	w.start()
	w.awaitPreset("Ready=True")
	var got []string
	for _, request := range w.requests(a.server) {
		got = append(got, request.Verb+" "+request.Resource)
	}
	if diff := cmp.Diff([]string{"list secrets", "get configmaps", "create secrets", "patch configmaps", "update secrets"}, got); diff != "" {
		t.Error(diff)
	}
	// A slow machine adds one for the progress.
	if writes := slices.DeleteFunc(controllertest.Writes(t, w.hub), func(r sandbox.Request) bool { return r.Resource != "plugins" }); len(writes) > 3 {
		t.Errorf("hub writes: %v", writes)
	}
}

func TestFoldedTextArrivesAndIsStoredAsTheChartWroteIt(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define("templates/script.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: script}\ndata:\n  run: >\n    backup \\\n      --all\n")
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitPlugin("p", "Ready=True")
	const want = "backup \\\n  --all\n"
	stored := a.history("p").Last()
	objects, err := stored.Objects()
	w.must(err)
	if got := a.configMap("script").Data["run"]; got != want || objects[1].Object["data"].(map[string]any)["run"] != want ||
		!strings.Contains(stored.Manifest, "---\n# Source: app/templates/script.yaml\n") {
		t.Errorf("have %q from:\n%s", got, stored.Manifest)
	}
}

func TestKeyDroppedFromStringDataLeavesTheSecret(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define("templates/secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: users}, stringData: { {{ .Values.user }}: password }}")
	w.create(w.newPlugin("p", "a", value("user", `"old"`)))
	w.start()
	w.awaitRevision("p", 1)
	w.setValues("p", value("user", `"new"`))
	w.awaitRevision("p", 2)
	var secret corev1.Secret
	w.must(a.Get(t.Context(), client.ObjectKey{Namespace: w.org, Name: "users"}, &secret))
	if len(secret.Data) != 1 || string(secret.Data["new"]) != "password" {
		t.Errorf("have %q", secret.Data)
	}
}

func TestValuesStayTextAndTheRevisionRecordsTheRealChart(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	const template, text = "{apiVersion: v1, kind: ConfigMap, metadata: {name: text}, data: {v: {{ toJson .Values.v }}}}", "{{ fail 1 }},x=y\n---\n${a} \\ \x1b[2J"
	w.define("templates/text.yaml", template)
	quoted, err := json.Marshal(text)
	w.must(err)
	w.create(w.newPlugin("p", "a", value("v", string(quoted))))
	w.start()
	a.awaitData("text", "v", text)
	w.awaitRevision("p", 1)
	stored, err := driver.NewSecrets(a.server.Client.CoreV1().Secrets(w.org)).Get("sh.helm.release.v1.p.v1")
	w.must(err)
	if chart := stored.(*helmrelease.Release).Chart; !slices.ContainsFunc(chart.Templates, func(f *common.File) bool { return string(f.Data) == template }) {
		t.Errorf("the revision has %+v", chart)
	}
}
