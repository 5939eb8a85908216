package plugin_test

import (
	"testing"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
)

func TestRolloutStagesTheDefinitionSurvivesARestartAndHaltsOnFailure(t *testing.T) {
	w := newWorld(t)
	a, b, c := w.cluster("a"), w.cluster("b"), w.cluster("c")
	// It comes first, and must not use up the limit.
	w.clusterVia("0-workerless", a.server, a.server.Config).set(meta.False(greenhouse.PayloadSchedulable, "", ""))
	w.define()
	w.create(w.newPreset(meta.AnnotationMaxUnavailable, "30%"))
	w.start()
	w.awaitPreset("RolloutHalted=False/Progressing", "3 of 4", "cannot take it yet: 0-workerless")
	remove[greenhouse.Cluster](w, "0-workerless")
	w.awaitPreset("Ready=True")

	w.upgradeDefinition("2.0.0", "templates/deployment.yaml", deployment, "values.yaml", "replicas: 1",
		"templates/bad.yaml", `{{ if eq .Values.global.greenhouse.clusterName "b" }}{{ fail "not on b" }}{{ end }}`)
	w.awaitPlugin("app-a", "Ready=False/Progressing")
	w.stop()
	w.start()
	w.awaitPreset("RolloutHalted=False/Progressing", "0 of 3", "now on a")
	w.awaitRevision("app-b", 1)
	a.makeReady("app", 1, 1)
	w.awaitPreset("RolloutHalted=True/PluginFailed", "failed on b", "1 of 3", "not on b")
	w.awaitPreset("Ready=False", "failed on b")
	w.restartQuietly(a, b, c)
	if c.wantRevisions("app", "deployed"); w.awaitPlugin("app-c", "Ready=True").Status.Version != "1" {
		t.Error("a Plugin that waits shows the new version")
	}

	w.upgradeDefinition("3.0.0")
	w.awaitPreset("RolloutHalted=False/Complete", "3 of 3")
	c.wantRevisions("app", "superseded deployed")
	c.awaitData("app", "chart", "3.0.0")
}

func TestRolloutStagesValuesAndSecrets(t *testing.T) {
	w := newWorld(t)
	a, b := w.cluster("a"), w.cluster("b")
	w.define()
	w.secret("label", "good")
	preset := w.newPreset()
	preset.Spec.Plugin.OptionValues = []greenhouse.PresetOptionValue{
		{Name: "label", ValueFrom: &greenhouse.PresetValueSource{Secret: fromSecret("", "label").ValueFrom.Secret}},
	}
	w.create(preset)
	w.start()
	w.awaitPreset("Ready=True")
	annotate[greenhouse.PluginPreset](w, "app", meta.AnnotationMaxUnavailable, "none")
	w.awaitPreset("RolloutHalted=True/InvalidMaxUnavailable")
	annotate[greenhouse.PluginPreset](w, "app", meta.AnnotationMaxUnavailable, "1")
	w.awaitPreset("RolloutHalted=False/Complete")
	a.wantRevisions("app", "deployed")

	w.secret("label", "not valid")
	w.awaitPreset("RolloutHalted=True", "failed on a")
	edit(w, "app", func(p *greenhouse.PluginPreset) {
		p.Spec.Plugin.OptionValues = []greenhouse.PresetOptionValue{{Name: "label", Value: raw(`"still bad"`)}}
		p.Spec.Plugin.DeletionPolicy = greenhouse.DeletionPolicyRetain
	})
	w.awaitPlugin("app-a", "Ready=False/FluxHelmReleaseStalled", "still bad")
	w.awaitPreset("RolloutHalted=True", "failed on a")
	if spec := get[greenhouse.Plugin](w, "app-b").Spec; spec.OptionValues[0].Value != nil || spec.DeletionPolicy != greenhouse.DeletionPolicyRetain {
		t.Errorf("a waiting Plugin must keep its values and get the policy: %+v", spec)
	}
	b.wantRevisions("app", "deployed")

	edit(w, "app", func(p *greenhouse.PluginPreset) { p.Annotations, p.Spec.Plugin.OptionValues = nil, nil })
	w.awaitRevision("app-b", 2)
	w.awaitPreset("Ready=True")
}
