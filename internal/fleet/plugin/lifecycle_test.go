package plugin_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/pkg/ownership"
)

func TestPresetInstallsUpgradesAndUninstalls(t *testing.T) {
	w := newWorld(t)
	a, b := w.cluster("a"), w.cluster("b")
	w.define("templates/old.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}")
	w.create(w.newPreset())
	w.start()

	preset := w.awaitPreset("Ready=True")
	if s := preset.Status; s.TotalPlugins != 2 || s.ReadyPlugins != 2 || s.FailedPlugins != 0 || len(s.PluginStatuses) != 2 || s.PluginDefinitionVersion != "1" {
		t.Errorf("preset status: %+v", s)
	}
	p := w.awaitPlugin("app-a", "HelmReleaseDeployed=True/InstallSucceeded")
	if diff := cmp.Diff(pairs(greenhouse.LabelCluster, "a", greenhouse.LabelPluginDefinition, "app", greenhouse.LabelPluginPreset, "app"), p.Labels); diff != "" {
		t.Error(diff)
	}
	if p.Spec.ReleaseName != "app" || p.Spec.ReleaseNamespace != w.org || p.Spec.DisplayName != "app a" || p.Status.Version != "1" ||
		p.Status.HelmReleaseStatus.Status != "deployed" || p.Status.HelmReleaseStatus.FirstDeployed == nil {
		t.Errorf("plugin: %+v %+v", p.Spec, p.Status)
	}
	installed := a.configMap("app")
	if installed.Labels[ownership.FluxReleaseNameLabel] != "app-a" || installed.ManagedFields[0].Manager != ownership.ManagerHelmController ||
		installed.ManagedFields[0].Operation != "Apply" || !strings.Contains(a.history("app").Last().Manifest, ownership.FluxReleaseNamespaceLabel) {
		t.Errorf("not as Flux would write it: %+v", installed.ObjectMeta)
	}
	w.restartQuietly(a, b)
	if n := w.repo.Downloads("app", "1.0.0"); n != 1 {
		t.Errorf("%d downloads", n)
	}

	w.upgradeDefinition("2.0.0")
	if p := w.awaitRevision("app-b", 2); p.Status.Version != "2.0.0" || b.configMap("app").Data["chart"] != "2.0.0" || b.configMap("old") != nil {
		t.Errorf("not upgraded: %+v", p.Status)
	}

	edit(w, "a", func(c *greenhouse.Cluster) { c.Labels["tier"] = "dev" })
	awaitGone[greenhouse.Plugin](w, "app-a")
	remove[greenhouse.PluginPreset](w, "app")
	awaitGone[greenhouse.PluginPreset](w, "app")
	for _, m := range []*managed{a, b} {
		if m.wantRevisions("app", ""); m.configMap("app") != nil {
			t.Errorf("the ConfigMap is still on %s", m.name)
		}
	}
}

func TestBlockedClusterGetsNoWriteUntilItIsSchedulable(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	a.set(meta.False(meta.Ready, "", ""), meta.False(greenhouse.PayloadSchedulable, "", "no node is ready"))
	w.define()
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitPlugin("p", "HelmReleaseCreated=False/ClusterAccessFailed")
	a.set(meta.True(meta.Ready, "", ""))
	w.awaitPlugin("p", "HelmReleaseCreated=False/ClusterPayloadNotSchedulable", "no node is ready")
	a.set(meta.Unknown(greenhouse.PayloadSchedulable, "", "not checked yet"))
	w.awaitPlugin("p", "Ready=False/ClusterPayloadNotSchedulable", "not checked yet")
	// The condition is older than the mode.
	edit(w, "a", func(c *greenhouse.Cluster) { c.Spec.Mode = greenhouse.ModeWorkerless })
	w.awaitPlugin("p", "Ready=False", "workerless")
	a.set(meta.True(greenhouse.PayloadSchedulable, "", ""))
	annotate[greenhouse.Plugin](w, "p", greenhouse.AnnotationReconcile, "now")
	w.awaitEcho("p", "now")
	a.wantUntouched()

	edit(w, "a", func(c *greenhouse.Cluster) { c.Spec.Mode = greenhouse.ModeDefault })
	w.awaitPlugin("p", "Ready=True")
}

func TestTurningWorkerlessKeepsReleasesAndDeletionStillUninstalls(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define()
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitPlugin("p", "Ready=True")
	edit(w, "a", func(c *greenhouse.Cluster) { c.Spec.Mode = greenhouse.ModeWorkerless })
	w.awaitPlugin("p", "HelmReleaseCreated=False/ClusterPayloadNotSchedulable")
	w.setValues("p", value("greeting", `"new"`))
	w.create(w.newPlugin("never", "a"))
	w.awaitPlugin("never", "Ready=False")
	remove[greenhouse.Plugin](w, "never")
	awaitGone[greenhouse.Plugin](w, "never")
	a.wantRevisions("p", "deployed")

	remove[greenhouse.Plugin](w, "p")
	awaitGone[greenhouse.Plugin](w, "p")
	a.wantRevisions("p", "")
}

func TestRequiresNodesFalseLetsANetworkPluginThrough(t *testing.T) {
	w := newWorld(t)
	w.cluster("a").set(meta.False(greenhouse.PayloadSchedulable, "", "no node is ready"))
	w.define()
	w.create(w.newPreset(meta.AnnotationRequiresNodes, "false"))
	w.start()
	w.awaitPreset("Ready=True")
	edit(w, "app", func(p *greenhouse.PluginPreset) { p.Annotations = nil })
	w.awaitPlugin("app-a", "Ready=False/ClusterPayloadNotSchedulable")
}
