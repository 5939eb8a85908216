package secrets

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// predecessorsSecret has version 1 of db.
func (f *fixture) predecessorsSecret(name string, annotations kv) *corev1.Secret {
	annotations[onepassword.AnnotationItemPath], annotations[onepassword.AnnotationItemVersion] = f.db.Path(), "1"
	return &corev1.Secret{ObjectMeta: f.meta(name, annotations), StringData: kv{"password": "one"}}
}

func TestThePredecessorsSecretIsAdoptedInPlace(t *testing.T) {
	t.Parallel()
	for name, manager := range map[string]string{"as it wrote it": "manager", "after a restore": "velero-server"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			const record = `{"kind":"OnePasswordItem"}`
			item := f.item("db", dbPath, kv{"note": "x", autoRestart: "true", "argocd.argoproj.io/tracking-id": "a", ownership.LastAppliedAnnotation: record})
			item.Labels, item.Finalizers = kv{"team": "a", "kustomize.toolkit.fluxcd.io/name": "a"}, []string{onepassword.Finalizer}
			old := f.predecessorsSecret("db", item.DeepCopy().Annotations)
			old.Labels = item.DeepCopy().Labels
			old.OwnerReferences = []metav1.OwnerReference{{APIVersion: "onepassword.com/v1", Kind: kindItem, Name: "db", UID: "earlier"}}
			web := f.deployment("web", nil, "db")
			f.create(item, web)
			f.createAs(manager, old)
			f.patchSecret("db", `{"metadata":{"labels":{"theirs":"x"}}}`)
			f.start()
			await(f, "db", func(item *onepassword.OnePasswordItem) error { return same(0, len(item.Finalizers)) })
			secret := f.secret("db")
			f.equal([]any{old.UID, 1, item.UID}, []any{secret.UID, len(secret.OwnerReferences), secret.OwnerReferences[0].UID})
			f.equal([]kv{{"team": "a", "theirs": "x"}, {"note": "x", autoRestart: "true"}}, []kv{secret.Labels, peoplesAnnotations(secret)})
			f.equal([]int64{0}, f.rolls(web))

			f.rotate("renamed", "two")
			f.awaitData("db", kv{"renamed": "two"})
			f.equal([]int64{1}, f.rolls(web))
		})
	}
}

func TestAdoptionKeepsIgnoredDataAndASecretsOwnRecord(t *testing.T) {
	f := newFixture(t)
	own := kv{ownership.LastAppliedAnnotation: `{"kind":"Secret"}`}
	f.createAs("manager", f.predecessorsSecret("db", kv{ownership.LastAppliedAnnotation: own[ownership.LastAppliedAnnotation], "dropped": "x"}))
	f.db.Tags = []string{onepassword.TagIgnore}
	f.rotate("renamed", "two")
	f.create(f.item("db", dbPath, nil))
	f.start()
	f.awaitReason("db", onepassword.ReasonIgnored)
	secret := f.secret("db")
	f.equal([]any{kv{"password": "one"}, own, []string{"db"}}, []any{dataOf(secret), peoplesAnnotations(secret), ownerNames(secret)})
	f.db.Tags = nil
	f.rotate("renamed", "two")
	f.awaitData("db", kv{"renamed": "two"})
}

func TestThePredecessorsFinalizerNeverBlocksADeletion(t *testing.T) {
	f := newFixture(t)
	item, bare, annotated := f.item("db", dbPath, nil), f.deployment("bare", nil), f.deployment("annotated", asking("vaults/a/items/missing", "other"))
	ownerless := f.predecessorsSecret("db", kv{})
	f.createAs("manager", ownerless)
	for _, obj := range []client.Object{item, bare, annotated} {
		obj.SetFinalizers([]string{onepassword.Finalizer})
		f.create(obj)
		f.must(f.client.Delete(t.Context(), obj))
	}
	f.start()
	for _, obj := range []client.Object{item, bare, annotated, ownerless} {
		f.awaitGone(obj)
	}
}

func TestADeploymentThatStaysOwnsTheSecretBeforeTheFirstOwnerGoes(t *testing.T) {
	f := newFixture(t)
	first, second := f.deployment("first", asking(dbPath, "db")), f.deployment("second", asking(dbPath, "db"))
	first.Finalizers = []string{onepassword.Finalizer}
	f.create(first, second)
	old := f.predecessorsSecret("db", kv{})
	old.OwnerReferences = []metav1.OwnerReference{sourceOf(first).reference()}
	f.createAs("manager", old)
	f.must(f.client.Delete(t.Context(), first))
	f.connect.SetLatency(200 * time.Millisecond)
	f.start()
	f.awaitGone(first)
	f.equal([]string{"second"}, ownerNames(f.secret("db")))
}

// prunedCRD has the predecessor's schema, without room for a reason or a generation.
const prunedCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: onepassworditems.onepassword.com}
spec:
  group: onepassword.com
  scope: Namespaced
  names: {kind: OnePasswordItem, plural: onepassworditems}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {itemPath: {type: string}}}
          status:
            type: object
            required: [conditions]
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties: {type: {type: string}, status: {type: string}, message: {type: string}, lastTransitionTime: {type: string}}
`

func TestThePredecessorsCRDCausesNoWriteLoopAndGarbageIsCollected(t *testing.T) {
	t.Parallel()
	sandboxtest.Program(t, "kube-controller-manager")
	cp := sandboxtest.Named(t, "pruned", sandbox.Options{})
	f := fixtureOn(t, cp)
	f.must(cp.InstallCRDs(t.Context(), []byte(prunedCRD)))
	f.must(cp.StartControllerManager(t.Context(), false))
	item := f.item("db", dbPath, nil)
	f.create(item, f.item("missing", "vaults/shop/items/missing", nil))
	f.start()
	for name, want := range map[string]metav1.ConditionStatus{"db": metav1.ConditionTrue, "missing": metav1.ConditionFalse} {
		await(f, name, func(item *onepassword.OnePasswordItem) error { return same(want, item.Status.Ready().Status) })
	}
	f.awaitPolls(4)
	f.stop()
	f.start()
	f.awaitPolls(4)
	f.equal([]int{3, 1}, []int{len(f.writes()), f.calls(f.db.ID)})

	secret := f.secret("db")
	f.must(f.client.Delete(t.Context(), item, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	f.awaitGone(item)
	f.awaitGone(secret)
}

func TestThePredecessorsStatusIsCompletedUnderGraftsCRD(t *testing.T) {
	f := newFixture(t)
	item := f.item("db", dbPath, nil)
	f.create(item)
	item.Status.Conditions = []onepassword.Condition{{Type: "Ready", Status: metav1.ConditionTrue, LastTransitionTime: metav1.Now()}}
	f.must(f.client.Status().Update(t.Context(), item))
	sandboxtest.Eventually(t, func() error {
		return same(true, (&crdProbe{server: f.cp.Client.Discovery().RESTClient()}).keepsDetails(t.Context()))
	})
	f.start()
	f.equal(int64(1), f.awaitReason("db", onepassword.ReasonSynced).Status.ItemVersion)
}

func TestKeysStillLeaveASecretThatWasRestoredFromABackup(t *testing.T) {
	f := newFixture(t)
	item := f.item("db", dbPath, kv{"kubed.appscode.com/sync": ""})
	item.Labels = kv{"team": "a"}
	restored := f.predecessorsSecret("db", kv{"kubed.appscode.com/sync": "", "theirs": "x", onepassword.AnnotationSynced: `{"keys":["password"]}`})
	restored.Labels = kv{"team": "a"}
	f.createAs("velero-server", restored)
	f.create(item)
	f.start()
	f.awaitReason("db", onepassword.ReasonSynced)
	f.patchItem("db", `{"metadata":{"annotations":null,"labels":null}}`)
	await(f, "db", func(s *corev1.Secret) error {
		return same([]kv{nil, {"theirs": "x"}}, []kv{s.Labels, peoplesAnnotations(s)})
	})
}
