package cluster_test

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/controller/controllertest"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func (f *fixture) awaitLabels(name string, want kv) {
	f.Helper()
	want[greenhouse.LabelCluster] = name
	f.awaitCluster(name, func(c *greenhouse.Cluster) error { return expect.Same(want, c.Labels) })
	f.awaitKubeconfig(name, func(k *greenhouse.ClusterKubeconfig) error { return expect.Same(want, k.Labels) })
}

func TestListedKeysPropagateWithASortedRecordAndLeaveAgain(t *testing.T) {
	f := newFixture(t)
	secret := f.oidcSecret("c")
	secret.Labels = kv{"x.example/d": "4", "x.example/a": "1", "x.example/c": "3", "x.example/b": "2", "env": "prod", "unlisted": "x"}
	secret.Annotations[greenhouse.AnnotationPropagateLabels] = " x.example/* , env,absent"
	secret.Annotations[greenhouse.AnnotationPropagateAnnotations] = "empty,note"
	secret.Annotations["empty"], secret.Annotations["note"] = "", "n"
	c := f.register(secret)
	f.equal(kv{
		greenhouse.AnnotationConnectivity: "oidc", "empty": "", "note": "n",
		greenhouse.AnnotationPropagationRecord: `{"labelKeys":["env","x.example/a","x.example/b","x.example/c","x.example/d"],"annotationKeys":["empty","note"]}`,
	}, c.Annotations)
	f.staysQuiet(f.restart)

	f.patch(&greenhouse.Cluster{}, "c", `{"metadata":{"labels":{"person":"p"},"annotations":{"person":"p"}}}`)
	f.patch(&corev1.Secret{}, "c", `{"metadata":{"annotations":{"greenhouse.sap/propagate-labels":null,"empty":null,"note":null}}}`)
	f.awaitLabels("c", kv{"person": "p"})
	f.equal(kv{greenhouse.AnnotationConnectivity: "oidc", "person": "p"}, f.awaitCluster("c", nil).Annotations)
}

func TestTheSecretWinsOverAPersonsLabelAndSaysSo(t *testing.T) {
	f := newFixture(t)
	secret := f.oidcSecret("c")
	secret.Annotations[greenhouse.AnnotationPropagateLabels] = "team,same"
	f.register(secret)
	f.patch(&greenhouse.Cluster{}, "c", `{"metadata":{"labels":{"team":"mine"}}}`)
	f.apply("{apiVersion: greenhouse.sap/v1alpha1, kind: Cluster, metadata: {name: c, namespace: ORG, labels: {same: v}}}")

	f.patch(&corev1.Secret{}, "c", `{"metadata":{"labels":{"team":"theirs","same":"v"}}}`)
	f.awaitLabels("c", kv{"team": "theirs", "same": "v"})
	f.awaitEvent("ValueReplaced", `"mine"`, "team", "kubectl-patch")
	f.patch(&corev1.Secret{}, "c", `{"metadata":{"labels":null}}`)
	f.awaitLabels("c", kv{"same": "v"})
}

func TestAModeStaysWithWhoeverSetIt(t *testing.T) {
	f := newFixture(t)
	awaitMode := func(name string, mode greenhouse.ClusterMode) {
		t.Helper()
		f.awaitCluster(name, func(c *greenhouse.Cluster) error {
			workerless := mode == greenhouse.ModeWorkerless
			schedulable := meta.True(greenhouse.PayloadSchedulable, "", "")
			if workerless {
				schedulable = meta.False(greenhouse.PayloadSchedulable, greenhouse.ReasonWorkerlessCluster, "")
			}
			return errors.Join(expect.Same(mode, c.Spec.Mode), matches(&c.Status.StatusConditions, schedulable),
				matches(&c.Status.StatusConditions, meta.True(meta.Ready, "", "")), expect.Same(workerless, c.Status.Nodes == nil),
				expect.Same(workerless, c.Status.StatusConditions.Get(greenhouse.AllNodesReady).Status == ""))
		})
	}
	annotate := func(name, value string) {
		f.patch(&corev1.Secret{}, name, `{"metadata":{"annotations":{"greenhouse.sap/workerless":`+value+`}}}`)
	}
	f.register(f.oidcSecret("annotated"))
	for _, step := range []struct {
		value string
		mode  greenhouse.ClusterMode
	}{{`""`, greenhouse.ModeWorkerless}, {`"false"`, greenhouse.ModeDefault}, {`"true"`, greenhouse.ModeWorkerless}, {"null", greenhouse.ModeDefault}} {
		annotate("annotated", step.value)
		awaitMode("annotated", step.mode)
	}

	f.register(f.oidcSecret("chosen"))
	f.patch(&greenhouse.Cluster{}, "chosen", `{"spec":{"mode":"Workerless"}}`)
	awaitMode("chosen", greenhouse.ModeWorkerless)
	for _, value := range []string{`"true"`, "null"} {
		before := len(controllertest.Writes(t, f.hubServer))
		annotate("chosen", value)
		sandboxtest.Eventually(t, func() error { return expect.Same(true, len(controllertest.Writes(t, f.hubServer)) > before) })
	}
	f.staysQuiet(f.restart)
	awaitMode("chosen", greenhouse.ModeWorkerless)
}

func TestAnInvalidNameIsReportedAndStopsNoOther(t *testing.T) {
	f := newFixture(t)
	f.create(f.oidcSecret("a--b"))
	f.create(f.oidcSecret(strings.Repeat("x", 41)))
	f.register(f.oidcSecret("good"))
	f.awaitEvent("ClusterNotRegistered", "use single dashes", "use at most 40")
	f.awaitGone("a--b", &greenhouse.Cluster{})
}

func TestAnotherShardsSecretIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	f.register(f.oidcSecret("ours"))
	theirs := f.oidcSecret("theirs")
	theirs.Labels = kv{meta.LabelShard: "other"}
	f.staysQuiet(func() { f.create(theirs) })
}

func TestTheOwnerLabelNeedsASupportGroup(t *testing.T) {
	f := newFixture(t)
	f.register(f.oidcSecret("c"))
	f.awaitCondition("c", meta.False(meta.OwnerLabelSet, "OwnerLabelMissing", ""))
	f.patch(&greenhouse.Cluster{}, "c", `{"metadata":{"labels":{"greenhouse.sap/owned-by":"ops"}}}`)
	f.awaitCondition("c", meta.False(meta.OwnerLabelSet, "OwnerLabelNotExistingTeam", ""))

	f.must(f.hubServer.InstallCRDs(t.Context(), []byte(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: teams.greenhouse.sap},
spec: {group: greenhouse.sap, scope: Namespaced, names: {kind: Team, plural: teams}, versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)))
	f.apply("{apiVersion: greenhouse.sap/v1alpha1, kind: Team, metadata: {name: ops, namespace: ORG}}")
	f.awaitCondition("c", meta.False(meta.OwnerLabelSet, "OwnerLabelSetToNonSupportGroupTeam", ""))
	f.apply("{apiVersion: greenhouse.sap/v1alpha1, kind: Team, metadata: {name: ops, namespace: ORG, labels: {greenhouse.sap/support-group: 'true'}}}")
	f.awaitCondition("c", meta.True(meta.OwnerLabelSet, "", ""))
}
