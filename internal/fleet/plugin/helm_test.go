package plugin_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
)

func TestListsRepeatsAndResourcePoliciesWorkAsInHelm(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.options.DriftInterval = 100 * time.Millisecond
	w.define("templates/all.yaml", `
{{- range $i, $policy := list "keep" "Keep " "" }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: kept-{{ $i }}, annotations: {helm.sh/resource-policy: {{ quote $policy }}}}}
{{- end }}
---
{apiVersion: v1, kind: ConfigMapList, metadata: {annotations: {helm.sh/resource-policy: keep}}, items: [{metadata: {name: kept-3}}]}
---
{apiVersion: v1, kind: List, items: null}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: twice}, data: {first: "1"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: twice}, data: {last: "2"}}`)
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitRevision("p", 1)
	installed := a.configMap("twice")
	a.awaitVisits(2)
	if now := a.configMap("twice"); now.ResourceVersion != installed.ResourceVersion || fmt.Sprint(now.Data) != "map[last:2]" {
		t.Errorf("have %v, after %v", now, installed)
	}
	remove[greenhouse.Plugin](w, "p")
	awaitGone[greenhouse.Plugin](w, "p")
	for name, want := range map[string]bool{"kept-0": true, "kept-1": true, "kept-2": true, "kept-3": true, "twice": false} {
		if stays := a.configMap(name) != nil; stays != want {
			t.Errorf("%s stays: %v", name, stays)
		}
	}
}

func TestReleaseWithinItsRangeNeedsNoRepository(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define()
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitRevision("p", 1)
	w.must(w.repo.Stop())
	edit(w, "app", func(d *greenhouse.PluginDefinition) { d.Spec.Version, d.Spec.HelmChart.Version = "2", "1.x" })
	w.eventually(func() error {
		if status := get[greenhouse.Plugin](w, "p").Status; status.Version != "2" {
			return fmt.Errorf("have %+v", status)
		}
		return nil
	})
	w.awaitPlugin("p", "Ready=True")
	edit(w, "app", func(d *greenhouse.PluginDefinition) { d.Spec.HelmChart.Version = "2.x" })
	w.awaitPlugin("p", "HelmReleaseCreated=False/PluginDefinitionNotAvailable")
	a.wantRevisions("p", "deployed")
}

func TestRecordThatFitsNoSecretNamesTheLimit(t *testing.T) {
	w := newWorld(t)
	w.options.RetryInterval = time.Hour
	a := w.cluster("a")
	noise := make([]byte, corev1.MaxSecretSize*4/5)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	w.define("noise", string(noise))
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitPlugin("p", "Ready=False/InstallFailed", "limit for a Secret is 1024 KiB")
	a.wantUntouched()
}

func TestRecordThatCannotBeReadAgainIsNotStored(t *testing.T) {
	w := newWorld(t)
	w.options.RetryInterval = time.Hour
	a := w.cluster("a")
	// Depth is the cheap way to such a record. Size is the other.
	w.define("values.yaml", "deep: "+strings.Repeat("[", 9998)+strings.Repeat("]", 9998))
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitPlugin("p", "Ready=False/InstallFailed", "limit of 64 MiB unpacked")
	a.wantUntouched()
}

func TestWhatTheServerAllocatedIsNoDriftAfterAClientSideApply(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.options.DriftInterval = 100 * time.Millisecond
	a.asFlux("p", "p", false, `"greeting": "hi"`, "templates/service.yaml",
		"apiVersion: v1\nkind: Service\nmetadata:\n  name: s\n  labels:\n    a: b\nspec:\n  type: NodePort\n  clusterIP: ''\n  ports:\n  - {port: 80, nodePort: 0}")
	var before, after corev1.Service
	w.must(a.Get(t.Context(), client.ObjectKey{Namespace: w.org, Name: "s"}, &before))
	w.define()
	w.create(w.newPlugin("p", "a", value("greeting", `"hi"`)))
	w.start()
	w.awaitRevision("p", 1)
	a.awaitVisits(2)
	if w.must(a.Get(t.Context(), client.ObjectKeyFromObject(&before), &after)); after.ResourceVersion != before.ResourceVersion {
		t.Errorf("the Service was written: %v", after.ManagedFields)
	}
}
