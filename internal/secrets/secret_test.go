package secrets

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/internal/sandbox/connect"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func TestPeoplesKeysAreCopiedAndMachinesAreNot(t *testing.T) {
	f := newFixture(t)
	apply := func(annotations string) {
		cmd := exec.Command(sandboxtest.Program(t, "kubectl"), "apply", "--validate=false", "--kubeconfig", f.cp.KubeconfigPath, "-n", f.namespace, "-f", "-")
		cmd.Env = []string{"HOME=" + t.TempDir()}
		cmd.Stdin = strings.NewReader(`
apiVersion: onepassword.com/v1
kind: OnePasswordItem
metadata:
  name: db
  labels: {team: a, app.kubernetes.io/instance: shop, argocd.argoproj.io/instance: shop, kustomize.toolkit.fluxcd.io/name: a, applyset.kubernetes.io/part-of: a}
  annotations: {argocd.argoproj.io/refresh: hard, meta.helm.sh/release-name: a, graft.dev/sync-request: a, ` + annotations + `}
spec: {itemPath: ` + dbPath + `}`)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	apply(`kubed.appscode.com/sync: "", argocd.argoproj.io/compare-options: IgnoreExtraneous`)
	f.start()
	secret := f.awaitData("db", kv{"password": "one"})
	f.equal(kv{"team": "a", "app.kubernetes.io/instance": "shop"}, secret.Labels)
	f.equal(kv{"kubed.appscode.com/sync": "", "argocd.argoproj.io/compare-options": "IgnoreExtraneous"}, peoplesAnnotations(secret))
	f.equal([]string{f.db.Path(), "1", "db"}, append([]string{secret.Annotations[onepassword.AnnotationItemPath], secret.Annotations[onepassword.AnnotationItemVersion]}, ownerNames(secret)...))

	f.patchSecret("db", `{"metadata":{"annotations":{"theirs":"x"}}}`)
	apply(`kubed.appscode.com/sync: ""`)
	await(f, "db", func(s *corev1.Secret) error {
		return same(kv{"kubed.appscode.com/sync": "", "theirs": "x"}, peoplesAnnotations(s))
	})
}

func TestArgoCDsInstanceLabelStaysBehindAndAnnotationsCanBeTurnedOff(t *testing.T) {
	f := newFixture(t)
	item := f.item("db", dbPath, kv{"note": "x", autoRestart: "TRUE"})
	item.Labels = kv{"app.kubernetes.io/instance": "shop", "team": "a"}
	f.createAs("argocd-controller", item)
	f.options.CopyAnnotations = false
	f.start()
	secret := f.secret("db")
	f.equal([]kv{{"team": "a"}, {autoRestart: "TRUE"}}, []kv{secret.Labels, peoplesAnnotations(secret)})
}

func TestOthersKeysStayAndDroppedOnesLeave(t *testing.T) {
	f := newFixture(t)
	f.rotate("password", "one", "old", "x")
	f.synced(nil)
	// Many operators share the predecessor's manager name.
	f.patchAs("manager", &corev1.Secret{}, "db", `{"metadata":{"labels":{"l":"x"},"annotations":{"a":"x"}},"stringData":{"theirs":"x"}}`)
	f.rotate("password", "two")
	secret := f.awaitData("db", kv{"password": "two", "theirs": "x"})
	f.equal([]kv{{"l": "x"}, {"a": "x"}}, []kv{secret.Labels, peoplesAnnotations(secret)})
	f.rotate()
	f.awaitData("db", kv{"theirs": "x"})
}

func TestDriftIsUndoneWithoutAPollOrARollout(t *testing.T) {
	f := newFixture(t)
	f.options.Interval, f.options.AutoRestart = time.Hour, true
	web := f.deployment("web", nil, "db")
	f.create(web)
	f.synced(nil)
	want := kv{"password": "one"}
	for _, edit := range []string{`{"stringData":{"password":"edited"}}`, `{"data":null}`, `{"metadata":{"annotations":null,"ownerReferences":null}}`} {
		f.patchSecret("db", edit)
		await(f, "db", func(s *corev1.Secret) error {
			return same([]any{want, 3, 1}, []any{dataOf(s), len(s.Annotations), len(s.OwnerReferences)})
		})
		f.stop()
		f.patchSecret("db", edit)
		f.start()
		await(f, "db", func(s *corev1.Secret) error { return same([]any{want, 3}, []any{dataOf(s), len(s.Annotations)}) })
	}
	f.connect.SetFault(&connect.Fault{Status: 503})
	f.must(f.client.Delete(t.Context(), f.secret("db")))
	f.awaitData("db", want)
	f.equal(int64(1), await[appsv1.Deployment](f, "web", nil).Generation)
}

func TestAStrangersSecretIsNeverTouched(t *testing.T) {
	f := newFixture(t)
	theirs := &corev1.Secret{ObjectMeta: f.meta("db", nil), StringData: kv{"password": "theirs"}}
	f.createAs("manager", theirs)
	f.create(f.item("db", dbPath, nil), f.deployment("web", asking(dbPath, "db")))
	f.start()
	f.awaitReason("db", onepassword.ReasonNameTaken)
	f.awaitEvent("web", eventFailed)
	f.equal(theirs.ResourceVersion, f.secret("db").ResourceVersion)

	f.must(f.client.Delete(t.Context(), theirs))
	f.equal([]string{"db", "web"}, ownerNames(f.awaitData("db", kv{"password": "one"})))
}

func TestASecretWithoutASourceIsLeftAloneAndNeverRead(t *testing.T) {
	f := newFixture(t)
	private := f.put("private", "password", "private")
	bait := &corev1.Secret{ObjectMeta: f.meta("bait", kv{onepassword.AnnotationItemPath: private.Path(), onepassword.AnnotationItemVersion: "0"})}
	f.create(bait)
	f.synced(nil)
	f.awaitPolls(3)
	f.equal([]any{bait.ResourceVersion, 0}, []any{f.secret("bait").ResourceVersion, f.calls(private.ID)})
}

func TestAnIgnoredItemKeepsItsData(t *testing.T) {
	f := newFixture(t)
	web := f.deployment("web", kv{autoRestart: "true"}, "db")
	f.create(web)
	f.synced(nil)
	f.db.Tags = []string{onepassword.TagIgnore}
	f.rotate("other", "two")
	f.awaitReason("db", onepassword.ReasonIgnored)
	f.stop()
	f.start()
	f.patchItem("db", `{"metadata":{"labels":{"team":"a"}}}`)
	secret := await(f, "db", func(s *corev1.Secret) error { return same(kv{"team": "a"}, s.Labels) })
	f.equal([]any{kv{"password": "one"}, []int64{0}}, []any{dataOf(secret), f.rolls(web)})

	f.create(f.item("new", dbPath, nil))
	f.awaitData("new", kv{"other": "two"})
	f.db.Tags = nil
	f.rotate("other", "two")
	f.awaitData("db", kv{"other": "two"})
	f.equal([]int64{1}, f.rolls(web))
}

func TestABadItemOrSpecKeepsTheLastData(t *testing.T) {
	f := newFixture(t)
	f.rotate("tls.crt", "c", "tls.key", "k")
	good := kv{"tls.crt": "c", "tls.key": "k"}
	item := f.item("db", dbPath, nil)
	item.Type = string(corev1.SecretTypeTLS)
	f.create(item)
	f.start()
	f.equal(corev1.SecretTypeTLS, f.awaitData("db", good).Type)
	fails := func(reason, says string) {
		t.Helper()
		status := f.awaitReason("db", reason).Status
		f.equal([]any{true, good, int64(2)}, []any{strings.Contains(status.Ready().Message, says), dataOf(f.secret("db")), status.ItemVersion})
	}
	f.rotate("tls.crt", "c2")
	fails(onepassword.ReasonInvalidItem, "tls.key")
	f.patchSecret("db", `{"stringData":{"tls.key":"edited"}}`)
	f.awaitData("db", good)
	f.rotate("tls.crt", strings.Repeat("c", corev1.MaxSecretSize), "tls.key", "k")
	fails(onepassword.ReasonTooLarge, "1 MiB")
	f.connect.Delete(f.db)
	fails(onepassword.ReasonItemNotFound, `"db"`)
	f.patchItem("db", `{"type":"Opaque"}`)
	fails(onepassword.ReasonTypeChanged, "immutable")
	f.patchItem("db", `{"type":"kubernetes.io/tls","spec":{"itemPath":"vaults/a/items/b/c"}}`)
	fails(onepassword.ReasonInvalidSpec, "vaults/VAULT")
	f.patchItem("db", `{"metadata":{"annotations":{"`+autoRestart+`":"yes"}},"spec":{"itemPath":"`+dbPath+`"}}`)
	fails(onepassword.ReasonInvalidSpec, "true or false")

	f.put("db", "tls.crt", "c3", "tls.key", "k3")
	f.patchItem("db", `{"metadata":{"annotations":null}}`)
	f.awaitData("db", kv{"tls.crt": "c3", "tls.key": "k3"})
	f.awaitReason("db", onepassword.ReasonSynced)

	token := f.item("token", dbPath, kv{corev1.ServiceAccountNameKey: "default"})
	token.Type = string(corev1.SecretTypeServiceAccountToken)
	f.create(token)
	f.awaitReason("token", onepassword.ReasonInvalidSpec)
	f.awaitGone(&corev1.Secret{ObjectMeta: f.meta("token", nil)})
}

func TestStatusNamesTheVersionAndOddKeysAcrossRestarts(t *testing.T) {
	f := newFixture(t)
	f.db.Files = []connect.File{{Name: "key.bin", Content: []byte{0, 255}}, {Name: "a-b", Content: []byte("file")}}
	f.db.URLs = []connect.URL{{Label: "site", Href: "https://example.com"}}
	f.rotate("a b", "field", "empty", "", "密码", "x")
	f.synced(nil)
	f.awaitData("db", kv{"a-b": "field", "key.bin": "\x00\xff", "site": "https://example.com"})
	f.stop()
	f.start()
	f.awaitPolls(3)
	status := f.awaitReason("db", onepassword.ReasonSynced).Status
	status.Conditions = nil
	f.equal(onepassword.OnePasswordItemStatus{ItemPath: f.db.Path(), ItemVersion: 2, SkippedKeys: []string{"empty", "密码"}, CollidedKeys: []string{"a-b"}}, status)

	f.stop()
	f.options.AllowEmptyValues = true
	f.start()
	f.awaitData("db", kv{"a-b": "field", "empty": "", "key.bin": "\x00\xff", "site": "https://example.com"})
	await(f, "db", func(item *onepassword.OnePasswordItem) error {
		return same([]string{"密码"}, item.Status.SkippedKeys)
	})
	f.stop()
	before := len(f.writes())
	f.start()
	f.awaitPolls(4)
	f.equal(before, len(f.writes()))
}

func TestDeploymentsShareASecretAndEachOwnsIt(t *testing.T) {
	f := newFixture(t)
	f.put("other", "password", "other")
	a, b := f.deployment("a", asking(dbPath, "My_DB!")), f.deployment("b", nil)
	b.Spec.Template.Annotations = asking(f.db.Path(), "my-db")
	f.create(a, b, f.deployment("c", asking("vaults/shop/items/other", "my-db")), f.deployment("nameless", asking(dbPath, "")))
	f.start()
	secret := await(f, "my-db", func(s *corev1.Secret) error { return same([]string{"a", "b"}, ownerNames(s)) })
	f.equal([]kv{{"password": "one"}, nil, {onepassword.AnnotationItemName: "My_DB!"}}, []kv{dataOf(secret), secret.Labels, peoplesAnnotations(secret)})
	f.awaitEvent("c", eventFailed)
	f.awaitEvent("nameless", eventFailed)

	f.must(f.client.Delete(t.Context(), a))
	f.rotate("password", "two")
	f.awaitData("my-db", kv{"password": "two"})
	f.equal(secret.UID, await(f, "my-db", func(s *corev1.Secret) error { return same([]string{"b"}, ownerNames(s)) }).UID)
}

func TestOtherShardsAreLeftAlone(t *testing.T) {
	f := newFixture(t)
	item := f.item("sharded", dbPath, nil)
	item.Labels = kv{"graft.dev/shard": "a"}
	f.create(item)
	f.synced(nil)
	f.awaitPolls(3)
	f.awaitGone(&corev1.Secret{ObjectMeta: f.meta("sharded", nil)})
	f.patchItem("sharded", `{"metadata":{"labels":null}}`)
	f.awaitData("sharded", kv{"password": "one"})
}

func TestARefusalThatQuotesAValueIsMasked(t *testing.T) {
	f := newFixture(t)
	f.rotate("password", "planted-value")
	f.must(f.cp.Apply(t.Context(), []byte(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: `+f.namespace+`}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: `+f.namespace+`}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
  validations: [{expression: "false", messageExpression: "'weak: ' + string(object.data.password)"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: `+f.namespace+`}
spec: {policyName: `+f.namespace+`, validationActions: [Deny]}`)))
	sandboxtest.Eventually(t, func() error {
		return same(true, f.client.Create(t.Context(), &corev1.Secret{ObjectMeta: f.meta("probe", nil)}, client.DryRunAll) != nil)
	})
	f.create(f.item("db", dbPath, nil))
	f.start()
	if message := f.awaitReason("db", onepassword.ReasonWriteFailed).Status.Ready().Message; !strings.HasSuffix(message, "weak: (sensitive)") {
		t.Error(message)
	}
}

func TestAnEditThatIsAppliedAsStringDataWhileTheOperatorIsDownIsUndone(t *testing.T) {
	f := newFixture(t)
	web := f.deployment("web", kv{autoRestart: "true"}, "db")
	f.create(web)
	f.synced(nil)
	f.stop()
	f.must(f.cp.Apply(t.Context(), []byte(`{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: `+f.namespace+`}, stringData: {password: edited}}`)))
	f.equal([]any{kv{"password": "edited"}, true}, []any{dataOf(f.secret("db")), keysOwnedBy(f.secret("db"), Manager, dataField)["password"]})
	f.start()
	f.awaitData("db", kv{"password": "one"})
	f.equal([]int64{0}, f.rolls(web))
}

func TestARefusalThatDiffersEachTimeIsStillBackedOffFrom(t *testing.T) {
	f := newFixture(t)
	f.options.Interval = time.Hour
	tries := make(chan time.Time, 1000)
	f.intercept("/secrets", func(*http.Request, http.RoundTripper) (*http.Response, error) {
		select {
		case tries <- time.Now():
		default:
		}
		return nil, fmt.Errorf("refused at %v", time.Now())
	})
	f.create(f.item("db", dbPath, nil))
	f.start()
	sandboxtest.Eventually(t, func() error { return same(true, len(tries) >= 6) })
	for range 4 {
		<-tries
	}
	// A slow machine only lengthens the wait.
	if fifth, sixth := <-tries, <-tries; sixth.Sub(fifth) < 300*time.Millisecond {
		t.Errorf("tried again after %v", sixth.Sub(fifth))
	}
}

func TestBasicAuthWithoutItsKeysIsAnInvalidItem(t *testing.T) {
	for key, fits := range map[string]bool{"username": true, "password": true, "token": false} {
		if err := (&content{data: map[string][]byte{key: {}}}).suits(corev1.SecretTypeBasicAuth); (err == nil) != fits {
			t.Errorf("%s gave %v", key, err)
		}
	}
}
