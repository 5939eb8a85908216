package plugin_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/kube"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/api/crds"
	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/controller/controllertest"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/internal/fleet/remote"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/chartrepo"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
	"github.com/graft-fleet/graft/pkg/ownership"
)

const helmReleaseCRD = `
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: helmreleases.helm.toolkit.fluxcd.io},
  spec: {group: helm.toolkit.fluxcd.io, scope: Namespaced, names: {kind: HelmRelease, plural: helmreleases},
  versions: [{name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

var oldHubCRDs sync.Once

// newOldWorld is on a hub with stand-ins for Greenhouse's and Flux's CRDs: graft's own, without the defaults of a Plugin.
func newOldWorld(t *testing.T) *world {
	t.Parallel()
	hub := sandboxtest.Named(t, "c", sandbox.Options{})
	oldHubCRDs.Do(func() {
		text := regexp.MustCompile(`(?m)^ +default: (Delete|PluginDefinition|Default)\n`).ReplaceAll(crds.All(), nil)
		if err := hub.InstallCRDs(context.Background(), append(text, helmReleaseCRD...)); err != nil {
			t.Fatal(err)
		}
	})
	return worldOn(t, hub)
}

// fluxLabels stands in for Flux's post-renderer, for manifests in which each object has labels.
type fluxLabels client.ObjectKey

func (f fluxLabels) Run(manifest *bytes.Buffer) (*bytes.Buffer, error) {
	labels := fmt.Sprintf("  labels:\n    %s: %s\n    %s: %s\n", ownership.FluxReleaseNameLabel, f.Name, ownership.FluxReleaseNamespaceLabel, f.Namespace)
	return bytes.NewBufferString(strings.ReplaceAll(manifest.String(), "  labels:\n", labels)), nil
}

const droppable = "\n{{ if not .Values.drop }}  droppable: here{{ end }}"

// asFlux installs or upgrades with Helm's own client under Flux's field manager, and forces no conflict.
func (m *managed) asFlux(plugin, release string, serverSide bool, values string, files ...string) {
	w := m.w
	w.Helper()
	flags := genericclioptions.NewConfigFlags(false)
	flags.KubeConfig, flags.Namespace, flags.CacheDir = &m.server.KubeconfigPath, &w.org, new(w.TempDir())
	config := action.NewConfiguration()
	w.must(config.Init(flags, w.org, "secret"))
	packed, err := chartrepo.Package(chartrepo.Files(chartFiles("1.0.0", append(files, "templates/app.yaml", appTemplate+droppable)...)))
	w.must(err)
	chart, err := loader.LoadArchive(bytes.NewReader(packed.Archive))
	w.must(err)
	var tree map[string]any
	w.must(json.Unmarshal(fmt.Appendf(nil, `{"global": {"greenhouse": {"baseDomain": "example.com", "clusterName": %q, "organizationName": %q}}, %s}`, m.name, w.org, values), &tree))
	labels := fluxLabels{Namespace: w.org, Name: plugin}
	if len(m.history(release)) == 0 {
		a := action.NewInstall(config)
		a.ReleaseName, a.Namespace, a.CreateNamespace, a.ServerSideApply = release, w.org, true, serverSide
		a.WaitStrategy, a.PostRenderer, a.DisableOpenAPIValidation = kube.HookOnlyStrategy, labels, true
		_, err = a.Run(chart, tree)
	} else {
		a := action.NewUpgrade(config)
		a.Namespace, a.WaitStrategy, a.PostRenderer, a.DisableOpenAPIValidation = w.org, kube.HookOnlyStrategy, labels, true
		_, err = a.Run(release, chart, tree)
	}
	w.must(err)
}

// asGreenhouse creates a Plugin as Greenhouse and its webhook leave it, and its HelmRelease.
func (w *world) asGreenhouse(p *greenhouse.Plugin) *unstructured.Unstructured {
	asGreenhouse := client.FieldOwner(ownership.ManagerGreenhouse)
	p.Finalizers, p.Spec.ReleaseNamespace = []string{greenhouse.FinalizerCleanup}, w.org
	p.Spec.OptionValues = append(p.Spec.OptionValues, value("global.greenhouse.organizationName", fmt.Sprintf("%q", w.org)), value("global.greenhouse.baseDomain", `"example.com"`))
	w.create(p, asGreenhouse)
	p.Status.HelmReleaseStatus = &greenhouse.HelmReleaseStatus{Status: "deployed", FirstDeployed: new(metav1.Now())}
	p.Status.StatusConditions.Set(meta.True(meta.Ready, "", "ready"), meta.True(greenhouse.HelmReleaseDeployed, "InstallSucceeded", "Helm install succeeded"))
	w.must(w.client.Status().Update(w.Context(), p, asGreenhouse))
	helmRelease := desired.NewHelmRelease()
	helmRelease.SetNamespace(w.org)
	helmRelease.SetName(p.Name)
	helmRelease.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(p, greenhouse.GroupVersion.WithKind("Plugin"))})
	w.create(helmRelease, asGreenhouse)
	return helmRelease
}

func (w *world) suspendFlux(helmRelease client.Object, suspend bool) {
	w.must(w.client.Patch(w.Context(), helmRelease, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"suspend": %t}}`, suspend))))
}

func TestReleasesPassFromFluxAndBack(t *testing.T) {
	for method, serverSide := range map[string]bool{"ssa": true, "csa": false} {
		t.Run(method, func(t *testing.T) {
			w := newOldWorld(t)
			a := w.cluster("a")
			w.define("templates/app.yaml", appTemplate+droppable)
			w.declare(greenhouse.PluginOption{Name: "greeting", Type: "int", Default: raw("1")})
			preset := w.newPreset(greenhouse.AnnotationPropagateLabels, "team")
			preset.Labels = pairs("team", "t")
			w.create(preset, client.FieldOwner(ownership.ManagerGreenhouse))
			p := w.newPlugin("app-a", "a", value("greeting", "1"))
			p.Labels = pairs(greenhouse.LabelPluginPreset, "app", "team", "t", "stale", "s")
			p.Annotations = pairs(greenhouse.AnnotationPropagationRecord, `{"labelKeys":["stale","team"]}`)
			p.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(preset, greenhouse.GroupVersion.WithKind("PluginPreset"))}
			helmRelease := w.asGreenhouse(p)
			a.asFlux("app-a", "app-a", serverSide, `"greeting": 1`)
			before := a.configMap("app-a")

			w.start()
			w.awaitPlugin("app-a", "HelmReleaseCreated=False/ManagedByFlux", "spec.suspend")
			w.suspendFlux(helmRelease, true)
			w.awaitPreset("Ready=True")
			adopted := w.awaitRevision("app-a", 1)
			if a.wantUntouched(); adopted.UID != p.UID || adopted.Labels["stale"] != "" || len(adopted.Spec.OptionValues) > 0 ||
				adopted.Annotations[greenhouse.AnnotationPropagationRecord] != `{"labelKeys":["team"]}` {
				t.Errorf("adopted as %+v", adopted)
			}
			w.restartQuietly(a)

			edit(w, "app", func(p *greenhouse.PluginPreset) {
				p.Spec.Plugin.OptionValues = []greenhouse.PresetOptionValue{{Name: "drop", Value: raw("true")}}
			})
			w.awaitRevision("app-a", 2)
			if now := a.configMap("app-a"); now.UID != before.UID || now.Data["droppable"] != "" || a.history("app-a").Last().ApplyMethod != method {
				t.Errorf("upgraded to %+v", now)
			}

			w.suspendFlux(helmRelease, false)
			w.awaitPlugin("app-a", "Ready=False/ManagedByFlux")
			a.asFlux("app-a", "app-a", serverSide, `"greeting": 2`)
			if now := a.configMap("app-a"); now.UID != before.UID || now.Data["greeting"] != "2" {
				t.Errorf("went back to %+v", now)
			}
		})
	}
}

func TestFluxUpgradesWhatGraftInstalled(t *testing.T) {
	w := newOldWorld(t)
	a := w.cluster("a")
	w.define("templates/app.yaml", appTemplate+droppable)
	w.create(w.newPlugin("p", "a", value("greeting", "1")))
	w.start()
	w.awaitPlugin("p", "Ready=True")
	w.stop()
	before := a.configMap("p")
	a.asFlux("p", "p", true, `"greeting": 1`)
	if history, now := a.history("p"), a.configMap("p"); !cmp.Equal(history[0].Config, history[1].Config) || now.ResourceVersion != before.ResourceVersion {
		t.Errorf("Flux would see a change: %v, %v", cmp.Diff(history[0].Config, history[1].Config), cmp.Diff(before, now))
	}
	a.asFlux("p", "p", true, `"greeting": 2, "drop": true`)
	if now := a.configMap("p"); now.UID != before.UID || now.Data["droppable"] != "" {
		t.Errorf("have %+v", now)
	}
}

func TestAKeyThatFluxSentAsStringDataGoesWithTheFirstUpgrade(t *testing.T) {
	w := newOldWorld(t)
	a := w.cluster("a")
	secret := []string{"templates/secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: users}, stringData: {kept: a, {{ if not .Values.drop }}old: b, edited: c{{ end }}}}"}
	w.define(secret...)
	a.asFlux("p", "p", true, `"greeting": 1`, secret...)
	a.patch(&corev1.Secret{}, "users", `{"stringData": {"edited": "theirs", "added": "theirs"}}`)
	w.create(w.newPlugin("p", "a", value("drop", "true")))
	w.start()
	w.awaitRevision("p", 2)
	var now corev1.Secret
	w.must(a.Get(t.Context(), client.ObjectKey{Namespace: w.org, Name: "users"}, &now))
	if got := fmt.Sprintf("%s", now.Data); got != "map[added:theirs edited:theirs kept:a]" {
		t.Errorf("have %s", got)
	}
}

func TestSecretsThatFluxRetypedAreReportedAtTakeover(t *testing.T) {
	w := newOldWorld(t)
	a := w.cluster("a")
	w.define("templates/app.yaml", appTemplate+droppable)
	w.secret("flag", "false", "split", "hunter2,y=z")
	typed := w.asGreenhouse(w.newPlugin("typed", "a", fromSecret("flag", "flag")))
	a.asFlux("typed", "typed", true, `"flag": false`)
	split := w.asGreenhouse(w.newPlugin("split", "a", fromSecret("greeting", "split")))
	a.asFlux("split", "split", true, `"greeting": "hunter2", "y": "z"`)
	w.suspendFlux(typed, true)
	w.wantPreview(w.client, true,
		"a split blocked: Flux's HelmRelease "+w.org+"/split still manages the release; set its spec.suspend to true, and only then delete it. "+
			"After that, upgrade: values differ: (a value that no option sets), greeting",
		"a typed keep: chart and values are as deployed; an upgrade passes these secrets as exact text, which Flux did not: flag")
	w.suspendFlux(split, true)

	w.start()
	w.awaitPlugin("typed", "SecretsRetyped=True", "flag")
	w.awaitRevision("typed", 1)
	a.awaitData("split", "greeting", "hunter2,y=z")
	if events := w.awaitEvent("ValuesDiffer"); strings.Contains(fmt.Sprint(events), "hunter2") {
		t.Errorf("a secret is in %v", events)
	}
	annotate[greenhouse.Plugin](w, "typed", greenhouse.AnnotationReconcile, "exact")
	w.awaitRevision("typed", 2)
	a.awaitData("typed", "values", `{"flag":"false"}`)
}

func TestDeletionLeavesFluxsReleaseAlone(t *testing.T) {
	w := newOldWorld(t)
	a := w.cluster("a")
	w.define()
	helmRelease := w.asGreenhouse(w.newPlugin("p", "a"))
	a.asFlux("p", "p", true, `"greeting": 1`)
	remove[greenhouse.Plugin](w, "p")
	w.start()
	w.awaitPlugin("p", "Delete=False/FailingDeletion", "still manages")
	annotate[greenhouse.Plugin](w, "p", greenhouse.AnnotationPluginDeletion, "Retain")
	awaitGone[greenhouse.Plugin](w, "p")
	w.must(w.client.Get(t.Context(), client.ObjectKeyFromObject(helmRelease), helmRelease))
	if a.wantUntouched(); !cmp.Equal(helmRelease.Object["spec"], map[string]any{"suspend": true}) {
		t.Error("Flux would uninstall the retained release when its HelmRelease is collected")
	}
}

func (w *world) wantPreview(hub client.Reader, readClusters bool, want ...string) {
	w.Helper()
	options := desired.PreviewOptions{Settings: desired.Settings{DNSDomain: w.options.DNSDomain}}
	if readClusters {
		options.Pool = remote.NewPool(remote.Policy{}, remote.DefaultTurns)
		options.Pool.UserAgent = controllertest.UserAgent(w.T)
	}
	releases, err := desired.Preview(w.Context(), hub, w.org, options)
	w.must(err)
	var got []string
	for _, r := range releases {
		got = append(got, fmt.Sprintf("%s %s %s: %s", r.Cluster, r.Plugin, r.Action, r.Reason))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.Error(diff)
	}
}

// withFutureCluster adds a Cluster that does not exist yet to each list.
type withFutureCluster struct{ client.Reader }

func (r withFutureCluster) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := r.Reader.List(ctx, list, options...)
	if clusters, ok := list.(*greenhouse.ClusterList); ok && err == nil {
		future := metav1.ObjectMeta{Namespace: clusters.Items[0].Namespace, Name: "future", Labels: pairs("tier", "prod")}
		clusters.Items = append(clusters.Items, greenhouse.Cluster{ObjectMeta: future})
	}
	return err
}

func TestPreviewForetellsTheController(t *testing.T) {
	w := newWorld(t)
	a, b := w.cluster("a"), w.cluster("b")
	w.cluster("c").set(meta.False(meta.Ready, "", ""))
	w.define()
	w.create(w.newPreset())
	w.create(w.newPlugin("p", "a"))
	w.start()
	for _, name := range []string{"app-a", "app-b", "p"} {
		w.awaitPlugin(name, "Ready=True")
	}
	w.stop()
	edit(w, "b", func(c *greenhouse.Cluster) { c.Labels = nil })
	edit(w, "app", func(p *greenhouse.PluginPreset) {
		p.Spec.Plugin.OptionValues = []greenhouse.PresetOptionValue{{Name: "greeting", Value: raw("1")}}
	})
	const blocked, uninstall = `c app-c blocked: Cluster "c" is not Ready`, "b app-b uninstall: the cluster no longer matches the preset"
	w.wantPreview(withFutureCluster{w.client}, true, "a app-a upgrade: values differ: greeting", "a p keep: chart and values are as deployed",
		uninstall, blocked, "future app-future install: chart app 1.0.0 is not deployed")
	w.wantPreview(w.client, false, "a app-a unknown: the release could not be read", "a p unknown: the release could not be read", uninstall, blocked)

	w.start()
	w.awaitRevision("app-a", 2)
	awaitGone[greenhouse.Plugin](w, "app-b")
	a.wantRevisions("p", "deployed")
	b.wantRevisions("app", "")
}

func TestPresetStatusIsNotWrittenOncePerPlugin(t *testing.T) {
	const clusters = 100
	w := newWorld(t)
	w.define()
	for i := range clusters {
		cluster := &greenhouse.Cluster{ObjectMeta: w.named(fmt.Sprint("c", i)), Spec: greenhouse.ClusterSpec{AccessMode: greenhouse.AccessModeDirect}}
		cluster.Labels = pairs("tier", "prod")
		w.create(cluster)
	}
	w.create(w.newPreset())
	w.start()
	w.eventually(func() error {
		if status := get[greenhouse.PluginPreset](w, "app").Status; status.FailedPlugins != clusters {
			return fmt.Errorf("%d Plugins are counted", status.FailedPlugins)
		}
		return nil
	})
	if writes := slices.DeleteFunc(controllertest.Writes(t, w.hub), func(r sandbox.Request) bool { return r.Resource != "pluginpresets" }); len(writes) > clusters/4 {
		t.Errorf("%d writes", len(writes))
	}
}

func TestUpgradeOfHelmsOwnReleaseDropsFieldsAndKeepsACRDThatMoved(t *testing.T) {
	const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: moves.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: Move, plural: moves},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
	w := newWorld(t)
	a := w.cluster("a")
	folder := t.TempDir()
	kubeconfig, err := sandbox.Kubeconfig("a", a.server.Config)
	w.must(err)
	w.must(os.MkdirAll(filepath.Join(folder, "app", "templates"), 0o700))
	w.must(os.WriteFile(filepath.Join(folder, "kubeconfig"), kubeconfig, 0o600))
	for name, text := range chartFiles("0.1.0", "templates/crd.yaml", crd, "templates/app.yaml", appTemplate+"  dropped: later\n") {
		w.must(os.WriteFile(filepath.Join(folder, "app", name), []byte(text), 0o600))
	}
	helm := exec.Command(sandboxtest.Program(t, "helm"), "install", "p", "./app", "--kubeconfig", "kubeconfig", "--namespace", w.org, "--create-namespace")
	helm.Dir = folder
	if out, err := helm.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}

	w.define("crds/crd.yaml", crd)
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitRevision("p", 2)
	moved := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
	w.must(a.Get(t.Context(), client.ObjectKey{Name: "moves.example.com"}, moved))
	if data := a.configMap("p").Data; moved.DeletionTimestamp != nil || data["dropped"] != "" || data["chart"] != "1.0.0" {
		t.Errorf("the CRD goes at %v; the ConfigMap has %v", moved.DeletionTimestamp, data)
	}
}
