package migrate_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

// side is a namespace of a real cluster whose controllers run.
type side struct {
	*sandbox.ControlPlane
	t         *testing.T
	namespace string
}

func sides(t *testing.T, namespace string) (source, target side) {
	t.Helper()
	source = side{sandboxtest.Named(t, "source", sandbox.Options{WorkloadControllers: true}), t, namespace}
	target = side{sandboxtest.Named(t, "target", sandbox.Options{WorkloadControllers: true}), t, namespace}
	source.createNamespace()
	return source, target
}

func (s side) createNamespace() {
	s.kubectl("", "create", "namespace", s.namespace)
	sandboxtest.Eventually(s.t, func() error {
		_, err := s.Client.CoreV1().ServiceAccounts(s.namespace).Get(s.t.Context(), "default", metav1.GetOptions{})
		return err
	})
}

func (s side) kubectl(stdin string, args ...string) string {
	s.t.Helper()
	cmd := exec.Command(sandboxtest.Program(s.t, "kubectl"), append([]string{"--kubeconfig", s.KubeconfigPath,
		"--cache-dir", filepath.Join(filepath.Dir(s.KubeconfigPath), "cache"), "-n", s.namespace}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("kubectl %v: %v\n%s", args, err, out)
	}
	return string(out)
}

func (s side) create(text string) { s.kubectl(text, "create", "--validate=false", "-f", "-") }

func (s side) get(what ...string) objects {
	return parse(s.kubectl("", slices.Concat([]string{"get", "-o", "yaml"}, what)...))
}

// inject is a stand-in for OpenShift's controllers: it writes what they would, under their names.
func (s side) inject(suffix string) {
	text := object("v1 ConfigMap openshift-service-ca.crt", "annotations: {service.beta.openshift.io/inject-cabundle: 'true'} | data: {service-ca.crt: "+suffix+"}")
	for _, account := range []string{"builder", "deployer", "default"} {
		name := account + "-dockercfg-" + suffix
		text += object("v1 Secret "+name, "annotations: {openshift.io/internal-registry-auth-token.service-account: "+account+"} | type: kubernetes.io/dockercfg, data: {.dockercfg: e30=}") +
			object("v1 ServiceAccount "+account, "annotations: {openshift.io/internal-registry-pull-secret-ref: "+name+"} | imagePullSecrets: [{name: "+name+"}]")
	}
	text += binding("RoleBinding system:deployers", "system:deployer", "{kind: ServiceAccount, name: deployer, namespace: "+s.namespace+"}") +
		binding("RoleBinding system:image-builders", "system:image-builder", "{kind: ServiceAccount, name: builder, namespace: "+s.namespace+"}") +
		binding("RoleBinding system:image-pullers", "system:image-puller", "{kind: Group, name: 'system:serviceaccounts:"+s.namespace+"'}")
	s.kubectl(text, "apply", "--server-side", "--field-manager", "openshift-controller-manager", "-f", "-")
}

// writesDuring returns the writes that a function causes.
func (s side) writesDuring(do func()) []string {
	start := len(must(s.Requests()))
	do()
	var writes []string
	for _, request := range must(s.Requests())[start:] {
		if request.IsWrite() && !strings.Contains(request.URI, "dryRun") {
			writes = append(writes, request.String())
		}
	}
	return writes
}

func between(command string, source, target side, more ...string) result {
	source.t.Helper()
	return graft(source.t, append([]string{command, "-n", source.namespace, "--source-kubeconfig", source.KubeconfigPath,
		"--destination-kubeconfig", target.KubeconfigPath}, more...)...)
}

func binding(identity, role, subjects string) string {
	return object("rbac.authorization.k8s.io/v1 "+identity, "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: '"+role+"'}, subjects: ["+subjects+"]")
}

func widgetCRD(group string) string {
	return object("apiextensions.k8s.io/v1 CustomResourceDefinition widgets."+group, "spec: {group: "+group+`, scope: Namespaced, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object,
  properties: {size: {type: integer}, colour: {type: string, default: red}}}}}}}]}`)
}

func workload(identity, more, volumes string) string {
	return object(identity, "spec: {"+more+"selector: {matchLabels: {app: "+strings.Fields(identity)[2]+"}}, template: {metadata: {labels: {app: "+strings.Fields(identity)[2]+
		"}}, spec: {volumes: ["+volumes+"], containers: [{name: a, image: 'old.example/a:1', resources: {limits: {cpu: 1000m}}, readinessProbe: {httpGet: {port: 80}}}]}}}")
}

func TestMigrateMovesOnlyWhatPeopleMade(t *testing.T) {
	source, target := sides(t, "shop")
	source.inject("bbbbb")
	source.create(widgetCRD("example.com"))
	source.kubectl("", "wait", "--for=condition=Established", "crd/widgets.example.com")
	t.Cleanup(func() { source.kubectl("", "delete", "crd/widgets.example.com") })
	files := workload("apps/v1 Deployment web", "", "") +
		object("v1 Service web", "spec: {type: NodePort, selector: {app: web}, ports: [{port: 80, nodePort: 30080}]}") +
		object("v1 Service other", "spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80}]}") +
		object("v1 Secret db", "stringData: {password: planted-value}") + object("v1 ConfigMap settings", "data: {a: '1', b: '2'}") +
		object("v1 Secret ci", "annotations: {kubernetes.io/service-account.name: default} | type: kubernetes.io/service-account-token") +
		object("v1 Pod bare", "spec: {nodeSelector: {a: b}, containers: [{name: a, image: a}]}") +
		object("batch/v1 Job once", "spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}") +
		object("networking.k8s.io/v1 NetworkPolicy open", "spec: {podSelector: {}, egress: [{}]}") +
		object("example.com/v1 Widget w", "spec: {size: 9007199254740993}") +
		object("rbac.authorization.k8s.io/v1 ClusterRole shop-reader", "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]") +
		binding("RoleBinding readers", "shop-reader", "{kind: ServiceAccount, name: default}") +
		binding("ClusterRoleBinding shop-admins", "cluster-admin", "{kind: ServiceAccount, name: default, namespace: shop}, {kind: User, name: stranger}")
	source.create(files)
	source.kubectl("", "patch", "sa", "default", "--type=json", "-p", `[{"op":"add","path":"/imagePullSecrets/-","value":{"name":"vendor"}}]`)
	source.kubectl("", "patch", "rolebinding", "system:image-pullers", "--type=json", "-p", `[{"op":"add","path":"/subjects/-","value":{"kind":"Group","name":"ci"}}]`)
	sandboxtest.Eventually(t, func() error {
		if pods := must(source.Client.CoreV1().Pods("shop").List(t.Context(), metav1.ListOptions{})); len(pods.Items) < 3 {
			return errors.New("the controllers have not made their Pods")
		}
		return nil
	})
	graftWith(t, files, "diff", "-", "-n", "shop", "--kubeconfig", source.KubeconfigPath).want(0, "13 the same")

	if writes := target.writesDuring(func() { between("migrate", source, target, "--dry-run").want(0, "created   Widget", "dry run") }); writes != nil {
		t.Fatalf("a dry run wrote %v", writes)
	}
	target.createNamespace()
	target.inject("ccccc")
	if writes := source.writesDuring(func() {
		between("migrate", source, target).want(0, "merged    ServiceAccount/shop/default", "dropped   ServiceAccount/shop/builder", "ClusterRole.rbac.authorization.k8s.io/shop-reader",
			"grants ClusterRole cluster-admin, in the whole cluster, to ServiceAccount shop/default", "!k8s.io/cluster-admin", "!planted")
	}); writes != nil {
		t.Fatalf("the source was written to: %v", writes)
	}
	got := target.get("sa/default", "rolebinding/system:image-pullers", "clusterrolebinding/shop-admins", "svc/web", "secret/db", "widget/w")
	contains(t, got.at("ServiceAccount default", "imagePullSecrets"), "ccccc", "vendor", "!bbbbb")
	contains(t, got.at("RoleBinding system:image-pullers", "subjects"), "serviceaccounts:shop", "name:ci")
	contains(t, got.at("ClusterRoleBinding shop-admins", "subjects"), "default", "!stranger")
	contains(t, got.stream(), "nodePort: 30080", "9007199254740993")

	again := func() {
		t.Helper()
		if writes := target.writesDuring(func() { between("migrate", source, target).want(0, "!created", "!merged", "!updated") }); writes != nil {
			t.Fatalf("a second run wrote %v", writes)
		}
	}
	again()
	between("diff", source, target).want(0)

	t.Chdir(t.TempDir())
	graft(t, "export", "-n", "shop", "--kubeconfig", source.KubeconfigPath).want(0)
	contains(t, strings.Join(must(filepath.Glob("export/resources/shop/_cluster/*")), " "), "clusterscoped_shop-reader", "widgets.example.com", "shop-admins", "!cluster-admin")
	transform(t).want(0)
	graft(t, "apply").want(0)
	graft(t, "validate", "--kubeconfig", target.KubeconfigPath, "--server-dry-run").want(0, "Result: PASSED")
	contains(t, target.kubectl("", "apply", "-f", "output/output.yaml"), "!Warning", "!created")
	again()

	target.kubectl("", "set", "env", "deployment/web", "A=b")
	target.kubectl("", "rollout", "restart", "deployment/web")
	target.kubectl("", "patch", "secret", "db", "-p", `{"stringData":{"password":"changed"}}`)
	between("diff", source, target).want(1, "+ spec.template.spec.containers[0].env[0]", `~ data.password: "(sensitive)"`, "2 different", "!restartedAt")
	graft(t, "diff", "--no-such-flag").want(2)
	graft(t, "explain", "svc/web", "-n", "shop", "--kubeconfig", target.KubeconfigPath).want(0, "spec.ports[0].nodePort", "graft-migrate")
}

func TestMigrateFollowsTheSourceButLeavesOthersObjectsAlone(t *testing.T) {
	source, target := sides(t, "others")
	target.createNamespace()
	large := object("v1 ConfigMap large", "data: {k: "+strings.Repeat("x", 300_000)+"}")
	service := object("v1 Service s", "spec: {type: NodePort, ports: [{port: 80, nodePort: 30081}]}")
	source.create(object("v1 ConfigMap theirs", "data: {k: source}") + object("v1 ConfigMap ours", "data: {a: '1', b: '2'}") + large + service)
	target.create(object("v1 ConfigMap theirs", "data: {k: target}") + service)
	source.kubectl("", "label", "namespace", "others", "team=a")
	target.kubectl("", "label", "namespace", "others", "team=b")
	between("migrate", source, target).want(1, "conflict  ConfigMap/others/theirs", "data.k", "--take-over", "unchanged Service/others/s", "created   ConfigMap/others/large")
	contains(t, target.get("cm/theirs").stream(), "k: target")
	contains(t, target.get("cm/large").at("ConfigMap large", "metadata"), "last-applied", "!xxx")

	source.kubectl("", "patch", "cm", "ours", "-p", `{"data":{"b":null}}`)
	between("migrate", source, target, "--take-over").want(0, "updated   ConfigMap/others/ours", "updated   ConfigMap/others/theirs")
	contains(t, target.get("cm/theirs", "cm/ours").stream(), "k: source", `!b: "2"`)
	target.kubectl("", "patch", "cm", "ours", "-p", `{"data":{"a":"edited"}}`)
	between("migrate", source, target).want(1, "conflict  ConfigMap/others/ours")
	between("migrate", source, source).want(1, "are the same")

	t.Chdir(t.TempDir())
	write(t, "output/s.yaml", strings.Replace(service, `"s"`, "second", 1))
	graft(t, "validate", "--kubeconfig", target.KubeconfigPath, "-n", "others", "--server-dry-run").want(1, "already allocated")
}

func TestMigrateRenamesTheNamespaceAndHoldsBackWorkloadsUntilTheDataIsMoved(t *testing.T) {
	source, target := sides(t, "data")
	var release bytes.Buffer
	zip := gzip.NewWriter(&release)
	fmt.Fprint(zip, `{"name":"r","namespace":"data","manifest":"metadata:\n  namespace: data\n"}`)
	_ = zip.Close()
	const size = "storageClassName: slow, accessModes: [ReadWriteOnce], "
	text := workload("apps/v1 Deployment web", "replicas: 0, ", "{name: v, persistentVolumeClaim: {claimName: files}}") + workload("apps/v1 Deployment free", "replicas: 0, ", "") +
		workload("apps/v1 StatefulSet db", "replicas: 0, volumeClaimTemplates: [{metadata: {name: d}, spec: {"+size+"resources: {requests: {storage: 1Gi}}}}], ", "") +
		binding("RoleBinding b", "view", "{kind: Group, name: 'system:serviceaccounts:data'}, {kind: ServiceAccount, name: a, namespace: data}, {kind: ServiceAccount, name: a, namespace: else}") +
		object("v1 Secret r", "labels: {owner: helm, name: r} | type: helm.sh/release.v1, stringData: {release: "+base64.StdEncoding.EncodeToString(release.Bytes())+"}")
	for _, claim := range []string{"files", "d-db-0"} {
		text += object("v1 PersistentVolume "+claim, "spec: {"+size+"capacity: {storage: 1Gi}, hostPath: {path: /x}}") +
			object("v1 PersistentVolumeClaim "+claim, "spec: {"+size+"resources: {requests: {storage: 1Gi}}}")
	}
	source.create(text)
	source.kubectl("", "wait", "--for=jsonpath={.status.phase}=Bound", "pvc", "--all")
	target.namespace = "renamed"
	flags := []string{"--to-namespace", "renamed", "--storage-class-map", "slow=fast", "--registry-replacement", "old.example=new.example"}
	between("migrate", source, target, flags...).want(1, "held      Deployment.apps/renamed/web", "held      StatefulSet.apps/renamed/db", "created   Deployment.apps/renamed/free", "pv-migrate")
	contains(t, target.kubectl("", "get", "deploy,sts", "-o", "name"), "free", "!web", "!db")
	between("migrate", source, target, append(flags, "--data-moved")...).want(0, "2 created")
	between("migrate", source, target, flags...).want(0, "!held")
	between("diff", source, target, flags...).want(0)
	contains(t, target.get("deploy,sts,pvc,rolebinding").stream(), "serviceaccounts:renamed", "namespace: else", "!namespace: data", "new.example/a:1", "!old.example", "!slow")
	stored := must(target.Client.CoreV1().Secrets("renamed").Get(t.Context(), "r", metav1.GetOptions{})).Data["release"]
	contains(t, string(must(io.ReadAll(must(gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(stored))))))), "namespace: renamed", "!\"data\"")
}

func TestANamespaceAdminCanMigrateAndIsToldWhatWasNotRead(t *testing.T) {
	source, target := sides(t, "tenant")
	target.createNamespace()
	as := func(s side, user string) side {
		_, kubeconfig, err := s.User(user)
		if err != nil {
			t.Fatal(err)
		}
		s.ControlPlane = &sandbox.ControlPlane{KubeconfigPath: write(t, filepath.Join(t.TempDir(), "kubeconfig"), string(kubeconfig))}
		return s
	}
	rights := binding("RoleBinding ada", "admin", "{kind: User, name: ada}") + binding("RoleBinding vic", "view", "{kind: User, name: vic}")
	target.create(rights)
	source.create(rights + object("v1 Secret s", "stringData: {a: b}") + object("rbac.authorization.k8s.io/v1 Role r", "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]") +
		strings.Replace(binding("RoleBinding r", "r", "{kind: User, name: bo}"), "ClusterRole", "Role", 1))
	source.kubectl("", "label", "namespace", "tenant", "team=a")
	between("migrate", as(source, "ada"), as(target, "ada"), "--dry-run").want(0, "3 created")
	between("migrate", as(source, "ada"), as(target, "ada")).want(0, "3 created", "clusterrolebindings.rbac.authorization.k8s.io: forbidden", "skipped   Namespace/tenant")
	between("migrate", as(source, "vic"), as(target, "ada")).want(1, "secrets in tenant")

	t.Chdir(t.TempDir())
	graft(t, "export", "-n", "tenant", "--kubeconfig", as(source, "vic").KubeconfigPath).want(0, "not exported: secrets in tenant")
	contains(t, read("export/failures/tenant/secrets.yaml"), "APIResource:", "error:")
	graft(t, "export", "-n", "tenant", "--overwrite", "--kubeconfig", source.KubeconfigPath).want(0)
	write(t, "export/notes.txt", "precious")
	graft(t, "export", "-n", "tenant", "--overwrite", "--kubeconfig", source.KubeconfigPath).want(1, "holds notes.txt")
	graft(t, "export", "-n", "tenant", "-e", "none", "--kubeconfig", as(source, "nobody").KubeconfigPath).want(1, "can be listed")
	graft(t, "export", "-n", "missing", "-e", "none", "--kubeconfig", source.KubeconfigPath).want(1, "not found")
}

func TestMigrateTakesSeveralNamespacesAndASelectorAndFinishesAPartialRun(t *testing.T) {
	one, target := sides(t, "one")
	two, _ := sides(t, "two")
	for _, s := range []side{one, two} {
		s.create(object("v1 ConfigMap chosen", "labels: {app: a} | data: {}") + object("v1 ConfigMap rest", "data: {}") +
			object("v1 ServiceAccount runner", "labels: {app: a} | secrets: []"))
	}
	one.create(binding("ClusterRoleBinding runners", "view", "{kind: ServiceAccount, name: runner, namespace: one}, {kind: ServiceAccount, name: runner, namespace: two}"))
	between("migrate", one, target, "-l", "app=a").want(0, "ConfigMap/one/chosen", "!rest", "to ServiceAccount one/runner", "!two/runner")
	between("diff", one, target).want(1, "ConfigMap/one/rest: only in the source")
	between("migrate", one, target, "-n", "two").want(0, "unchanged ConfigMap/one/chosen", "created   ConfigMap/one/rest", "created   ConfigMap/two/chosen",
		"merged    ClusterRoleBinding.rbac.authorization.k8s.io/runners")
	between("migrate", one, target, "-n", "two", "-o", "json").want(0, `"complete": true`, `!"created"`)
	between("diff", one, target, "-n", "two").want(0)
	graft(t, "migrate", "-n", "one", "--kubeconfig", one.KubeconfigPath, "--to-namespace", "three").want(0, "ConfigMap/three/rest")
}

func TestTheExampleProjectOnPlainKubernetesFailsOnlyItsRoutes(t *testing.T) {
	_, target := sides(t, "plain")
	cleaned := graft(t, "clean", example).want(0).out
	t.Chdir(t.TempDir())
	write(t, "output/all.yaml", cleaned)
	graft(t, "validate", "--kubeconfig", target.KubeconfigPath, "-o", "yaml").want(1, "Mode: live (context: target)", "1 incompatible", "Secret web-tls", "fill web-service-ca")
	contains(t, read("validate/failures/Route_route.openshift.io_v1_shop.yaml"), "route.openshift.io/v1 not available")
}
