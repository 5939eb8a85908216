package migrate_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func (s side) helm(args ...string) {
	s.t.Helper()
	cmd := exec.Command(sandboxtest.Program(s.t, "helm"), append([]string{"--kubeconfig", s.KubeconfigPath, "-n", s.namespace}, args...)...)
	cmd.Env = append(os.Environ(), "KUBECACHEDIR="+filepath.Join(filepath.Dir(s.KubeconfigPath), "cache"))
	if out, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("helm %v: %v\n%s", args, err, out)
	}
}

func TestHelmUpgradesAMigratedRelease(t *testing.T) {
	for _, driver := range []string{"secret", "configmap"} {
		t.Run(driver, func(t *testing.T) {
			t.Setenv("HELM_DRIVER", driver)
			source, target := sides(t, "helm-"+driver)
			target.namespace = "moved-" + driver
			chart := filepath.Join(t.TempDir(), "app")
			source.helm("create", chart)
			source.helm("install", "r", chart, "--set", "replicaCount=0,podLabels.early=a")
			migrate := func() result { return between("migrate", source, target, "--to-namespace", target.namespace) }
			migrate().want(0)
			if writes := target.writesDuring(func() { migrate().want(0) }); writes != nil {
				t.Fatalf("a second run wrote %v", writes)
			}
			source.helm("upgrade", "r", chart, "--set", "replicaCount=0,image.tag=second,podLabels.late=a")
			migrate().want(0, "updated   Deployment")
			contains(t, target.get("deploy").stream(), ":second", "!early")

			target.helm("upgrade", "r", chart, "--set", "replicaCount=0,image.tag=third")
			contains(t, target.get("deploy").stream(), "image: nginx:third", "!late: a")
			migrate().want(1, "conflict  Deployment")
			between("diff", source, target, "--to-namespace", target.namespace).want(1, `data.release: "(sensitive)"`, "!H4sI", "!SDRzS")

			// Both sides now have a third revision of their own.
			source.helm("upgrade", "r", chart, "--set", "replicaCount=0,image.tag=other")
			source.helm("upgrade", "r", chart, "--set", "replicaCount=0,image.tag=fourth")
			if writes := target.writesDuring(func() { migrate().want(1, "r.v4: it needs") }); writes != nil {
				t.Fatalf("a run added to the target's own history: %v", writes)
			}
			between("migrate", source, target, "--to-namespace", target.namespace, "--take-over").want(0)
			contains(t, target.get(driver, "-l", "status=deployed").stream(), "r.v4", "!r.v3")
		})
	}
}

func TestAnAdditionThatChangesWhatIsAllowedIsAConflict(t *testing.T) {
	source, target := sides(t, "reach")
	target.createNamespace()
	const policy, role, rule = "networking.k8s.io/v1 NetworkPolicy ", "rbac.authorization.k8s.io/v1 Role r", "apiGroups: [''], resources: [pods], verbs: [get]"
	source.create(object(policy+"deny", "spec: {podSelector: {}}") + object(policy+"all", "spec: {podSelector: {}}") +
		object(role, "rules: [{"+rule+"}]") + object("v1 ConfigMap c", "data: {a: b}"))
	target.create(object(policy+"deny", "spec: {podSelector: {}, ingress: [{}]}") + object(policy+"all", "spec: {podSelector: {matchLabels: {few: a}}}") +
		object(role, "rules: [{"+rule+", resourceNames: [one]}]") + object("v1 ConfigMap c", "data: {a: b, more: c}"))
	between("migrate", source, target).want(1, "3 conflict", "spec.ingress", "unchanged ConfigMap/reach/c")
	between("migrate", source, target, "--take-over").want(0, "3 updated")
	contains(t, target.get("netpol,role").stream(), "!ingress:", "!few", "!resourceNames")
	between("migrate", source, target).want(0, "!updated")
}

func TestAFinishedJobThatWillRunAgainWaitsForItsData(t *testing.T) {
	source, target := sides(t, "rerun")
	const size = "storageClassName: rerun, accessModes: [ReadWriteOnce], "
	const job = "spec: {completions: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}], volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]}}}"
	source.create(object("v1 PersistentVolume rerun", "spec: {"+size+"capacity: {storage: 1Gi}, hostPath: {path: /x}}") +
		object("v1 PersistentVolumeClaim c", "spec: {"+size+"resources: {requests: {storage: 1Gi}}}") +
		object("batch/v1 Job once", job) + object("batch/v1 Job again", "annotations: {crane.konveyor.io/job-idempotent: 'true'} | "+job))
	source.kubectl("", "wait", "--for=jsonpath={.status.phase}=Bound", "pvc/c")
	source.kubectl("", "wait", "--for=condition=Complete", "job", "--all")
	between("migrate", source, target).want(1, "held      Job.batch/rerun/again", "created   Job.batch/rerun/once")
}

func TestDiffSeesNoDriftInDefaults(t *testing.T) {
	const files = "testdata/minimal.yaml"
	for namespace, command := range map[string][]string{"created": {"create"}, "applied": {"apply", "--server-side"}} {
		source, _ := sides(t, namespace)
		source.kubectl("", append(command, "-f", files)...)
		graft(t, "diff", files, "-n", namespace, "--kubeconfig", source.KubeconfigPath).want(0)
	}
}

func TestDiffSeesAValueThatIsADefaultOnlyElsewhere(t *testing.T) {
	source, _ := sides(t, "lookalike")
	files := func(sidecar, probe, selector string) string {
		return object("v1 PodTemplate p", "template: {spec: {initContainers: [{name: i, image: a, "+sidecar+"}], containers: [{name: a, image: a, livenessProbe: {tcpSocket: {port: 1}, "+probe+"}}]}}") +
			object("policy/v1 PodDisruptionBudget b", "spec: {minAvailable: 1, "+selector+"}")
	}
	source.create(files("restartPolicy: Always", "timeoutSeconds: 10", "selector: {}"))
	graftWith(t, files("", "", ""), "diff", "-", "-n", "lookalike", "--kubeconfig", source.KubeconfigPath).want(1, "restartPolicy", "timeoutSeconds", "spec.selector")
}

func TestAKeyRemovedOnTheTargetIsNotPutBack(t *testing.T) {
	source, target := sides(t, "removed")
	source.create(object("v1 Secret s", "stringData: {a: a, b: b}") + object("v1 ConfigMap c", "data: {a: a, b: b}") + object("v1 Secret grown", "stringData: {a: a}"))
	between("migrate", source, target).want(0)
	target.kubectl("", "patch", "secret/s", "cm/c", "-p", `{"data":{"a":null}}`)
	source.kubectl("", "patch", "secret/grown", "cm/c", "-p", `{"data":{"c":"Yw=="}}`)
	between("migrate", source, target).want(1, "conflict  Secret/removed/s", "conflict  ConfigMap/removed/c", "updated   Secret/removed/grown")
}

func TestATokenWhoseAccountStaysBehindFails(t *testing.T) {
	source, target := sides(t, "token")
	source.create(object("v1 ServiceAccount ci", "secrets: []") +
		object("v1 Secret ci", "labels: {app: a}, annotations: {kubernetes.io/service-account.name: ci} | type: kubernetes.io/service-account-token"))
	between("migrate", source, target, "-l", "app=a").want(1, "lacks ServiceAccount/token/ci")
}

func TestACopyWithinAClusterLeavesTheOriginalsClusterWideObjectsAlone(t *testing.T) {
	source, _ := sides(t, "original")
	source.create(object("v1 Secret r", "labels: {owner: helm, name: r} | type: helm.sh/release.v1") +
		object("rbac.authorization.k8s.io/v1 ClusterRole original", "annotations: {meta.helm.sh/release-name: r, meta.helm.sh/release-namespace: original} | rules: []") +
		binding("ClusterRoleBinding original", "original", "{kind: ServiceAccount, name: default, namespace: original}"))
	before := source.get("clusterrole/original", "clusterrolebinding/original").stream()
	between("migrate", source, source, "--to-namespace", "twin", "--take-over").want(0, "k8s.io/original-twin: grants ClusterRole original, in the whole cluster, to ServiceAccount twin/default")
	if after := source.get("clusterrole/original", "clusterrolebinding/original").stream(); after != before {
		t.Errorf("the originals changed from\n%s\nto\n%s", before, after)
	}
}
