package plugin_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/controller/controllertest"
	"github.com/graft-fleet/graft/internal/fleet/plugin"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/chartrepo"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// world is one test's organization: a namespace of the shared hub, an operator for it, and a chart repository.
// Its releases go to a namespace of the same name in the shared managed clusters.
type world struct {
	*testing.T
	hub     *sandbox.ControlPlane
	client  client.Client
	org     string
	repo    *chartrepo.Repository
	options plugin.Options
	shard   string
	stop    func()
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	hub := sandboxtest.Shared(t)
	controllertest.InstallCRDs(t, hub)
	return worldOn(t, hub)
}

func worldOn(t *testing.T, hub *sandbox.ControlPlane) *world {
	repo, err := chartrepo.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = repo.Stop() })
	w := &world{T: t, hub: hub, client: controllertest.Client(t, hub.Config), org: sandboxtest.Namespace(t, hub), repo: repo}
	w.options = plugin.Options{DNSDomain: "example.com", RetryInterval: 50 * time.Millisecond}
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) start() {
	options := w.options
	options.Pool = remote.NewPool(remote.Policy{}, remote.DefaultTurns)
	options.Pool.UserAgent = controllertest.UserAgent(w.T)
	w.stop = controllertest.Start(w.T, w.hub.Config, controller.Options{Namespaces: []string{w.org}, Shard: w.shard}, func(ctx context.Context, rt *controller.Runtime) error {
		if err := rt.Manager.Add(options.Pool); err != nil {
			return err
		}
		return plugin.Setup(ctx, rt, options)
	})
}

// managed is a Cluster and the API server behind it.
type managed struct {
	client.Client
	w      *world
	name   string
	server *sandbox.ControlPlane
}

// cluster registers the shared server "a", "b" or "c" as a Ready Cluster of that name.
func (w *world) cluster(name string, labels ...string) *managed {
	server := sandboxtest.Named(w.T, name, sandbox.Options{})
	return w.clusterVia(name, server, server.Config, labels...)
}

func (w *world) clusterVia(name string, server *sandbox.ControlPlane, config *rest.Config, labels ...string) *managed {
	kubeconfig, err := sandbox.Kubeconfig(name, config)
	w.must(err)
	w.create(&corev1.Secret{ObjectMeta: w.named(name), Type: greenhouse.SecretTypeKubeconfig, Data: map[string][]byte{greenhouse.SecretKeyHubKubeconfig: kubeconfig}})
	cluster := &greenhouse.Cluster{ObjectMeta: w.named(name), Spec: greenhouse.ClusterSpec{AccessMode: greenhouse.AccessModeDirect}}
	cluster.Labels = pairs(append([]string{"tier", "prod"}, labels...)...)
	w.create(cluster)
	m := &managed{Client: controllertest.Client(w.T, server.Config), w: w, name: name, server: server}
	m.set(meta.True(meta.Ready, "", ""), meta.True(greenhouse.PayloadSchedulable, "", ""))
	return m
}

func pairs(items ...string) map[string]string {
	all := map[string]string{}
	for pair := range slices.Chunk(items, 2) {
		all[pair[0]] = pair[1]
	}
	return all
}

func (m *managed) set(conditions ...meta.Condition) {
	m.w.must(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		cluster := get[greenhouse.Cluster](m.w, m.name)
		cluster.Status.StatusConditions.Set(conditions...)
		return m.w.client.Status().Update(m.w.Context(), cluster)
	}))
}

func (m *managed) history(release string) desired.History {
	var list corev1.SecretList
	m.w.must(m.List(m.w.Context(), &list, client.InNamespace(m.w.org), client.MatchingLabelsSelector{Selector: desired.HistorySelector(release)}))
	history, err := desired.HistoryOf(list.Items)
	m.w.must(err)
	return history
}

// revisions returns the statuses of a release's revisions, such as "superseded deployed".
func (m *managed) revisions(release string) string {
	var statuses []string
	for _, revision := range m.history(release) {
		statuses = append(statuses, revision.Info.Status)
	}
	return strings.Join(statuses, " ")
}

func (m *managed) wantRevisions(release, want string) {
	m.w.Helper()
	if got := m.revisions(release); got != want {
		m.w.Fatalf("revisions of %s on %s: %q, want %q", release, m.name, got, want)
	}
}

// configMap returns nil if there is none.
func (m *managed) configMap(name string) *corev1.ConfigMap {
	found := &corev1.ConfigMap{}
	err := m.Get(m.w.Context(), client.ObjectKey{Namespace: m.w.org, Name: name}, found)
	if m.w.must(client.IgnoreNotFound(err)); err != nil {
		return nil
	}
	return found
}

func (m *managed) awaitData(name, key, want string) {
	m.w.Helper()
	m.w.eventually(func() error {
		found := m.configMap(name)
		if found == nil {
			return fmt.Errorf("ConfigMap %s is not on %s; %s", name, m.name, m.w.summary())
		}
		if found.Data[key] != want {
			return fmt.Errorf("%s of %s on %s is %q, want %q; %s", key, name, m.name, found.Data[key], want, m.w.summary())
		}
		return nil
	})
}

func (m *managed) wantUntouched() {
	m.w.Helper()
	if writes := controllertest.Writes(m.w.T, m.server); len(writes) > 0 {
		m.w.Fatalf("cluster %s was written to: %v", m.name, writes)
	}
}

func (w *world) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.org, Name: name}
}

func (w *world) create(obj client.Object, options ...client.CreateOption) {
	w.Helper()
	w.must(w.client.Create(w.Context(), obj, options...))
}

func (w *world) eventually(check func() error) {
	w.Helper()
	sandboxtest.Eventually(w.T, check)
}

type object[T any] interface {
	*T
	client.Object
}

func get[T any, P object[T]](w *world, name string) P {
	w.Helper()
	obj := P(new(T))
	w.must(w.client.Get(w.Context(), client.ObjectKey{Namespace: w.org, Name: name}, obj))
	return obj
}

func edit[T any, P object[T]](w *world, name string, change func(P)) {
	w.Helper()
	obj := get[T, P](w, name)
	before := obj.DeepCopyObject().(client.Object)
	change(obj)
	w.must(w.client.Patch(w.Context(), obj, client.MergeFrom(before)))
}

func annotate[T any, P object[T]](w *world, name, key, value string) {
	w.Helper()
	edit(w, name, func(obj P) {
		all := pairs(key, value)
		maps.Copy(all, obj.GetAnnotations())
		all[key] = value
		obj.SetAnnotations(all)
	})
}

func remove[T any, P object[T]](w *world, name string) {
	w.Helper()
	w.must(w.client.Delete(w.Context(), get[T, P](w, name)))
}

func awaitGone[T any, P object[T]](w *world, name string) {
	w.Helper()
	w.eventually(func() error {
		if err := w.client.Get(w.Context(), client.ObjectKey{Namespace: w.org, Name: name}, P(new(T))); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s is still there; %s", name, w.summary())
		}
		return nil
	})
}

// await waits for a condition, given as "Type=Status" or "Type=Status/Reason", whose message has all the parts.
func await[T any, P object[T]](w *world, name, want string, parts ...string) P {
	w.Helper()
	obj := P(new(T))
	w.eventually(func() error {
		obj = new(T)
		if err := w.client.Get(w.Context(), client.ObjectKey{Namespace: w.org, Name: name}, obj); err != nil {
			return err
		}
		conditionType, _, _ := strings.Cut(want, "=")
		conditions := conditionsOf(obj)
		c := conditions.Get(conditionType)
		got := fmt.Sprintf("%s=%s/%s/", c.Type, c.Status, c.Reason)
		if !strings.HasPrefix(got, want+"/") || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(c.Message, part) }) {
			return fmt.Errorf("%s: want %s with %q, have %+v", name, want, parts, conditions)
		}
		return nil
	})
	return obj
}

func conditionsOf(obj client.Object) meta.StatusConditions {
	switch obj := obj.(type) {
	case *greenhouse.Plugin:
		return obj.Status.StatusConditions
	case *greenhouse.PluginPreset:
		return obj.Status.StatusConditions
	case *greenhouse.PluginDefinition:
		return obj.Status.StatusConditions
	}
	return obj.(*greenhouse.ClusterPluginDefinition).Status.StatusConditions
}

func (w *world) awaitPlugin(name, want string, parts ...string) *greenhouse.Plugin {
	w.Helper()
	return await[greenhouse.Plugin](w, name, want, parts...)
}

func (w *world) awaitPreset(want string, parts ...string) *greenhouse.PluginPreset {
	w.Helper()
	return await[greenhouse.PluginPreset](w, "app", want, parts...)
}

func (w *world) awaitRevision(name string, revision int) *greenhouse.Plugin {
	w.Helper()
	return w.awaitPlugin(name, "HelmReleaseDeployed=True", "revision "+strconv.Itoa(revision)+" ")
}

func (w *world) summary() string {
	var list greenhouse.PluginList
	w.must(w.client.List(w.Context(), &list, client.InNamespace(w.org)))
	var lines []string
	for _, each := range list.Items {
		lines = append(lines, fmt.Sprintf("%s: %+v", each.Name, each.Status.StatusConditions.Get(meta.Ready)))
	}
	return strings.Join(lines, "\n")
}

// appTemplate shows the values in a ConfigMap that has the release's name. A bad "label" makes the server refuse it.
const appTemplate = `apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels:
    label: {{ .Values.label | default "none" | quote }}
data:
  chart: {{ .Chart.Version }}
  greeting: {{ .Values.greeting | toString | toJson }}
  values: {{ omit .Values "global" "greeting" | toJson | toJson }}
  global: {{ .Values.global | toJson | toJson }}
`

func chartFiles(version string, files ...string) map[string]string {
	all := pairs("Chart.yaml", "apiVersion: v2\nname: app\nversion: "+version, "values.yaml", "greeting: chart", "templates/app.yaml", appTemplate)
	maps.Copy(all, pairs(files...))
	return all
}

// publish adds a version of the chart "app", with further files as pairs of path and text.
func (w *world) publish(version string, files ...string) {
	w.must(w.repo.Add(chartrepo.Files(chartFiles(version, files...))))
}

func (w *world) definitionSpec(options ...greenhouse.PluginOption) greenhouse.PluginDefinitionSpec {
	return greenhouse.PluginDefinitionSpec{Version: "1", Options: options, HelmChart: &greenhouse.HelmChartReference{Name: "app", Repository: w.repo.URL, Version: "1.0.0"}}
}

// define publishes version 1.0.0 and creates the definition "app".
func (w *world) define(files ...string) {
	w.publish("1.0.0", files...)
	w.create(&greenhouse.PluginDefinition{ObjectMeta: w.named("app"), Spec: w.definitionSpec()})
}

func (w *world) declare(options ...greenhouse.PluginOption) {
	edit(w, "app", func(d *greenhouse.PluginDefinition) { d.Spec.Options = options })
}

func (w *world) upgradeDefinition(version string, files ...string) {
	w.publish(version, files...)
	edit(w, "app", func(d *greenhouse.PluginDefinition) { d.Spec.Version, d.Spec.HelmChart.Version = version, version })
}

func raw(text string) *apiextensionsv1.JSON { return &apiextensionsv1.JSON{Raw: []byte(text)} }

func value(name, text string) greenhouse.PluginOptionValue {
	return greenhouse.PluginOptionValue{Name: name, Value: raw(text)}
}

func fromSecret(name, key string) greenhouse.PluginOptionValue {
	return greenhouse.PluginOptionValue{Name: name, ValueFrom: &greenhouse.ValueSource{Secret: &meta.SecretKeyReference{Name: "values", Key: key}}}
}

// secret creates or replaces the Secret "values".
func (w *world) secret(items ...string) {
	secret := &corev1.Secret{ObjectMeta: w.named("values"), Data: map[string][]byte{}}
	for key, text := range pairs(items...) {
		secret.Data[key] = []byte(text)
	}
	if err := w.client.Update(w.Context(), secret); err != nil {
		w.create(secret)
	}
}

// newPlugin returns a Plugin whose release has its name.
func (w *world) newPlugin(name, cluster string, values ...greenhouse.PluginOptionValue) *greenhouse.Plugin {
	p := &greenhouse.Plugin{ObjectMeta: w.named(name), Spec: greenhouse.PluginSpec{ClusterName: cluster, OptionValues: values}}
	p.Spec.PluginDefinitionRef.Name, p.Spec.ReleaseName = "app", name
	return p
}

func (w *world) setValues(name string, values ...greenhouse.PluginOptionValue) {
	edit(w, name, func(p *greenhouse.Plugin) { p.Spec.OptionValues = values })
}

// newPreset returns the preset "app", for the Clusters with tier=prod.
func (w *world) newPreset(annotations ...string) *greenhouse.PluginPreset {
	preset := &greenhouse.PluginPreset{ObjectMeta: w.named("app")}
	preset.Annotations, preset.Spec.ClusterSelector.MatchLabels = pairs(annotations...), pairs("tier", "prod")
	preset.Spec.Plugin.PluginDefinitionRef.Name = "app"
	return preset
}

func (w *world) requests(server *sandbox.ControlPlane) []sandbox.Request {
	all, err := server.Requests()
	w.must(err)
	return slices.DeleteFunc(all, func(r sandbox.Request) bool { return r.UserAgent != controllertest.UserAgent(w.T) })
}

// awaitVisits waits until the operator has read releases on a cluster that many more times.
func (m *managed) awaitVisits(count int) {
	m.w.Helper()
	visits := func() int {
		return len(slices.DeleteFunc(m.w.requests(m.server), func(r sandbox.Request) bool { return r.Verb != "list" || r.Resource != "secrets" }))
	}
	goal := visits() + count
	m.w.eventually(func() error {
		if time.Sleep(100 * time.Millisecond); visits() < goal {
			return fmt.Errorf("cluster %s is not being visited; %s", m.name, m.w.summary())
		}
		return nil
	})
}

// presetIsCurrent checks that a preset's status, whose writes are paced, has caught up with its Plugins.
func (w *world) presetIsCurrent() error {
	var presets greenhouse.PluginPresetList
	w.must(w.client.List(w.Context(), &presets, client.InNamespace(w.org)))
	for _, preset := range presets.Items {
		for _, entry := range preset.Status.PluginStatuses {
			quoted, ready := entry.ReadyCondition, get[greenhouse.Plugin](w, entry.PluginName).Status.StatusConditions.Get(meta.Ready)
			if quoted.Status != ready.Status || !quoted.LastTransitionTime.Equal(&ready.LastTransitionTime) || !strings.HasPrefix(ready.Message, strings.TrimSuffix(quoted.Message, "...")) {
				return fmt.Errorf("the preset has %v for %v", quoted, ready)
			}
		}
	}
	return nil
}

// restartQuietly restarts the operator, lets it check the releases several times, and fails if it writes anything.
func (w *world) restartQuietly(clusters ...*managed) {
	w.Helper()
	await[greenhouse.PluginDefinition](w, "app", "Ready=True")
	w.eventually(w.presetIsCurrent)
	w.stop()
	servers := []*sandbox.ControlPlane{w.hub}
	for _, m := range clusters {
		servers = append(servers, m.server)
	}
	var before []int
	for _, server := range servers {
		before = append(before, len(controllertest.Writes(w.T, server)))
	}
	w.options.DriftInterval = 200 * time.Millisecond
	w.start()
	for _, m := range clusters {
		m.awaitVisits(6)
	}
	for i, server := range servers {
		if writes := controllertest.Writes(w.T, server)[before[i]:]; len(writes) > 0 {
			w.Fatalf("after a restart, %s got writes: %v\n%s", server.Name, writes, w.summary())
		}
	}
}

func (w *world) awaitEcho(name, token string) {
	w.Helper()
	w.eventually(func() error {
		if got := get[greenhouse.Plugin](w, name).Status.LastReconciledAt; got != token {
			return fmt.Errorf("lastReconciledAt is %q", got)
		}
		return nil
	})
}
