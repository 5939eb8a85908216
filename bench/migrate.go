package main

import (
	"fmt"
	"path/filepath"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/sandbox"
)

// application is eight objects. Its verbs are its name and a text of 200 bytes.
const application = `{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s, labels: {app: %[1]s}}, data: {settings: %[2]s}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s-flags, annotations: {team: shop}}, data: {a: "1", b: "true"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: %[1]s}, stringData: {password: %[2]s}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[1]s}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %[1]s}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s},
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}, subjects: [{kind: ServiceAccount, name: %[1]s, namespace: acme}]}
---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {app: %[1]s}, ports: [{port: 80}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}},
spec: {serviceAccountName: %[1]s, containers: [{name: web, image: "example.com/web:1", envFrom: [{secretRef: {name: %[1]s}}], ports: [{containerPort: 80}]}]}}}}`

const applicationKinds = "configmaps,secrets,serviceaccounts,roles,rolebindings,services,deployments"

// deployApplications fills the hub's namespace with mixed objects, and returns them.
func (b *bench) deployApplications(write func(*unstructured.Unstructured) error) []client.Object {
	b.each(max(1, b.size/8), func(i int) error {
		objects, err := sandbox.Decode(fmt.Appendf(nil, application, fmt.Sprint("app-", i), strings.Repeat("x", 200)))
		for _, obj := range objects {
			if obj.SetNamespace(organization); err == nil {
				err = write(obj)
			}
		}
		return err
	})
	return b.applications(b.hub)
}

func (b *bench) applications(from client.Client) []client.Object {
	return b.list(from, organization, &corev1.ConfigMapList{}, &corev1.SecretList{}, &corev1.ServiceAccountList{},
		&rbacv1.RoleList{}, &rbacv1.RoleBindingList{}, &corev1.ServiceList{}, &appsv1.DeploymentList{})
}

func (b *bench) create(obj *unstructured.Unstructured) error { return b.hub.Create(b.ctx, obj) }

func createdNamespaceToCluster(b *bench) {
	b.timeMigration("objects migrated", b.deployApplications(b.create))
}

// appliedNamespaceToCluster has objects of a server-side applier, whose fields stay its own on the target.
func appliedNamespaceToCluster(b *bench) {
	b.timeMigration("applied objects migrated", b.deployApplications(func(obj *unstructured.Unstructured) error {
		return b.hub.Apply(b.ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("ci"))
	}))
}

// timeMigration gives each contender an empty server.
func (b *bench) timeMigration(what string, objects []client.Object) {
	onEmptyServer := func(name string, do func(*sandbox.ControlPlane)) {
		server := get(b.fleet.Server(b.ctx, name, sandbox.Options{}))
		do(server)
		must(server.Stop())
	}
	var migrated outcome
	onEmptyServer("new", func(server *sandbox.ControlPlane) {
		between := []string{"-n", organization, "--destination-kubeconfig", server.KubeconfigPath}
		migrate := b.graft(append([]string{"migrate"}, between...)...)
		migrated = b.execute(migrate)
		b.reportOutcome("graft migrate", migrated)
		b.expectCount("migrated objects", len(b.applications(clientOf(server))), len(objects))
		_, writes := requests(server, "graft")
		b.report("writes an object", "%.2f", float64(writes)/float64(len(objects)))
		b.reportOutcome("graft migrate, repeated", b.execute(migrate))
		_, more := requests(server, "graft")
		b.report("writes of that", "%d", more-writes)
		b.reportOutcome("graft diff, two clusters", b.median(3, b.graft(append([]string{"diff"}, between...)...)))
	})
	onEmptyServer("raw", func(server *sandbox.ControlPlane) { b.reportFloor(migrated.took, b.floor(clientOf(server), objects)) })
	if b.alone {
		return
	}
	onEmptyServer("by-hand", func(server *sandbox.ControlPlane) {
		must(server.Apply(b.ctx, []byte("{apiVersion: v1, kind: Namespace, metadata: {name: acme}}")))
		dump := b.execute(b.tool("kubectl", "get", applicationKinds, "-n", organization, "-o", "yaml"))
		apply := b.tool("kubectl", "apply", "-f", "-", "--kubeconfig", server.KubeconfigPath)
		apply.stdin = dump.stdout
		b.compare(fmt.Sprint(len(objects), " ", what), migrated.took, "kubectl get and apply", dump.took+b.execute(apply).took)
		b.expectCount("objects that kubectl applied", len(b.applications(clientOf(server))), len(objects))
	})
}

func exportToOutput(b *bench) {
	objects := b.deployApplications(b.create)
	b.reportOutcome("graft export", b.execute(b.graft("export", "-n", organization)))
	transformed, applied := b.execute(b.graft("transform")), b.execute(b.graft("apply"))
	b.reportOutcome("graft transform", transformed)
	b.reportOutcome("graft apply", applied)
	count := func(stream string) int { return len(get(sandbox.Decode([]byte(stream)))) }
	b.expectCount("objects in the output", count(b.execute(b.graft("clean", "output/output.yaml")).stdout), len(objects))
	b.timeGraft("clean", "export/resources")
	b.timeGraft("explain", "export/resources")
	b.timeGraft("diff", "output/output.yaml")
	if b.alone {
		return
	}
	stage := get(filepath.Glob(filepath.Join(b.dir, "transform", "*Plugin")))[0]
	built := b.execute(b.tool("kustomize", "build", stage))
	b.expectCount("objects that kustomize built", count(built.stdout), len(objects))
	b.compare(fmt.Sprint(len(objects), " objects transformed and rendered"), transformed.took+applied.took, "kustomize build", built.took)
}
