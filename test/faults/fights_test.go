package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// fight is a rival's write, which it repeats whenever graft has undone it.
type fight struct {
	object objectID
	// patch is a merge patch. Without one, the rival deletes the object.
	patch, subresource string
	// report matches what graft must say of it.
	report string
	// burst and pause are the most writes that graft may make in a row, and the time for each further one.
	burst int
	pause time.Duration
}

func TestFightsAreBrakedAndReported(t *testing.T) {
	t.Parallel()
	o := &organization{}
	o.start(newRun(t, "fights"))
	script := &fleetScript{clusters: map[string]*cluster{}, versions: map[string]int{"db": 1, "mail": 1}, static: "static"}
	for _, name := range []string{"a", "b", "c"} {
		script.clusters["shoot-"+name] = &cluster{"gold", name, "hello"}
		o.addShoot("shoot-"+name, "gold", name)
		o.applyInHub(presetManifest, name, "hello")
	}
	for name := range script.versions {
		o.putItem(name, 1)
		o.applyInHub(itemManifests, name)
	}
	o.addStaticCluster(script.static)
	await(t, func() error { return script.unmet(o.state()) })

	const relabel = `{"metadata":{"labels":{"tier":"lead"}}}`
	braked := func(id objectID, patch, subresource, kind string) fight {
		return fight{id, patch, subresource, `\b` + kind + "/" + o.name + "/" + id.name + `: [^:]* keeps changing`, 10, 10 * time.Second}
	}
	fights := map[string]fight{
		"onboarding, a label":        braked(inHub("secrets", "shoot-a"), relabel, "", "Secret"),
		"clusters, a label":          braked(inHub("clusters", "shoot-b"), relabel, "", "Cluster"),
		"clusters, a kubeconfig":     braked(inHub("clusterkubeconfigs", "shoot-c"), relabel, "", "ClusterKubeconfig"),
		"clusters, a credential":     braked(inHub("secrets", "static"), `{"data":{"greenhousekubeconfig":null}}`, "", "Secret"),
		"clusters, a status":         braked(inHub("clusters", "shoot-c"), `{"status":{"kubernetesVersion":"v0"}}`, "status", "Cluster"),
		"plugins, a preset's Plugin": braked(inHub("plugins", "b-shoot-b"), `{"spec":{"deletionPolicy":"Retain"}}`, "", "Plugin"),
		"plugins, a label":           braked(inHub("pluginpresets", "a"), `{"metadata":{"labels":{"greenhouse.sap/plugindefinition":"other"}}}`, "", "PluginPreset"),
		"secrets, a value":           braked(inHub("secrets", "db"), `{"stringData":{"password":"guessed"}}`, "", "Secret"),
		"secrets, a deletion":        braked(inHub("secrets", "mail"), "", "", "Secret"),
		"Helm's drift repair":        {inAddons("configmaps", "c"), `{"data":{"greeting":"bye"}}`, "", "DriftCorrected", 1, driftInterval * 4 / 5},
	}

	began, undone := time.Now(), map[string]*atomic.Int64{}
	for name, f := range fights {
		undone[name] = o.rival(f)
	}
	await(t, func() error {
		for name, f := range fights {
			// The rival's first write undoes nothing of the fight, and graft may have had a reason of its own for one more.
			count := int(undone[name].Load()) - 1
			if most := f.burst + 1 + int(time.Since(began)/f.pause); count > most {
				t.Errorf("%s: graft has undone the rival %d times, and not at most %d", name, count, most)
			}
		}
		return o.reports(fights)
	})
}

// reports looks at all that the operator has said: in its log, in events and in statuses.
func (o *organization) reports(fights map[string]fight) (err error) {
	events, err := o.fleet.Hub.Client.CoreV1().Events(o.name).List(o.Context(), metav1.ListOptions{})
	o.must(err)
	said := o.output() + encode(events)
	for _, obj := range o.state() {
		said += encode(obj.raw.Object["status"])
	}
	o.must(leak("a report", said))
	for name, f := range fights {
		if !regexp.MustCompile(f.report).MatchString(said) {
			err = errors.Join(err, fmt.Errorf("%s: nothing says %s", name, f.report))
		}
	}
	return err
}

// rival fights until the test ends, and counts its writes.
func (o *organization) rival(f fight) *atomic.Int64 {
	objects, name, ctx, writes := o.at(f.object), f.object.name, o.Context(), &atomic.Int64{}
	changes, err := objects.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	o.must(err)
	var running sync.WaitGroup
	o.Cleanup(running.Wait)
	running.Go(func() {
		for change := range changes.ResultChan() {
			seen, isObject := change.Object.(*unstructured.Unstructured)
			if !isObject || change.Type == watch.Deleted {
				continue
			}
			// A write that fails has lost a race, and the winner's change comes next.
			if f.patch == "" {
				if objects.Delete(ctx, name, metav1.DeleteOptions{}) == nil {
					writes.Add(1)
				}
				continue
			}
			patch := &unstructured.Unstructured{}
			_ = json.Unmarshal([]byte(f.patch), &patch.Object)
			patch.SetResourceVersion(seen.GetResourceVersion())
			now, err := objects.Patch(ctx, name, types.MergePatchType, []byte(encode(patch.Object)), metav1.PatchOptions{FieldManager: "rival"}, strings.Fields(f.subresource)...)
			if err == nil && now.GetResourceVersion() != seen.GetResourceVersion() {
				writes.Add(1)
			}
		}
	})
	return writes
}
