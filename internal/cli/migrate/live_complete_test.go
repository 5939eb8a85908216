package migrate_test

import (
	"strings"
	"testing"
)

// define adds a kind that takes any fields, for as long as the test runs.
func (s side) define(kind, plural, group, scope string) {
	crd := plural + "." + group
	s.create(object("apiextensions.k8s.io/v1 CustomResourceDefinition "+crd, "spec: {group: "+group+", scope: "+scope+", names: {kind: "+kind+", plural: "+plural+`},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`))
	s.kubectl("", "wait", "--for=condition=Established", "crd/"+crd)
	s.t.Cleanup(func() { s.kubectl("", "delete", "crd/"+crd) })
}

func TestACustomKindThatCannotBeListedMakesTheRunIncomplete(t *testing.T) {
	source, target := sides(t, "hidden")
	target.createNamespace()
	rights := binding("RoleBinding ada", "admin", "{kind: User, name: ada}")
	target.create(rights)
	source.create(rights)
	source.define("CiliumEndpoint", "ciliumendpoints", "cilium.io", "Namespaced")
	source.define("Machine", "machines", "machine.openshift.io", "Namespaced")
	between("migrate", source, target, "--as", "ada").want(0, "machines.machine.openshift.io in hidden: forbidden", "ciliumendpoints", "podtemplates", "!may hold")

	source.define("Gadget", "gadgets", "hidden.example.com", "Namespaced")
	between("migrate", source, target, "--as", "ada").want(1, "--ignore-unread):\n  gadgets.hidden.example.com in hidden: forbidden")
	between("diff", source, target, "--as", "ada").want(2, "--ignore-unread gadgets.hidden.example.com")
	between("migrate", source, target, "--as", "ada", "--ignore-unread", "*.example.com").want(0, "gadgets.hidden.example.com in hidden", "!may hold")
}

func TestConstraintsArriveWithOnlyTheAccountsGrants(t *testing.T) {
	source, target := sides(t, "scc")
	// A stand-in for OpenShift's type.
	define := func(s side) {
		s.define("SecurityContextConstraints", "securitycontextconstraints", "security.openshift.io", "Cluster")
	}
	define(source)
	const kind, ours, others = "security.openshift.io/v1 SecurityContextConstraints ", "'system:serviceaccount:scc:default'", "'system:serviceaccount:else:default'"
	builtIn := func(s side, users string) {
		s.kubectl(object(kind+"anyuid", "annotations: {include.release.openshift.io/a: 'true'} | priority: 10, users: ["+users+"]"), "create", "--field-manager", "cluster-version-operator", "-f", "-")
	}
	builtIn(source, ours+", "+others)
	source.create(object(kind+"named", "allowHostPID: true, groups: ['system:authenticated'], users: ["+ours+", "+others+"]") + object(kind+"bound", "allowHostPID: true") +
		object(kind+"used", "users: []") + object(kind+"unrelated", "users: ["+others+"]") +
		object("rbac.authorization.k8s.io/v1 Role use", "rules: [{apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [used], verbs: [use]}]") +
		binding("RoleBinding use", "system:openshift:scc:bound", "{kind: ServiceAccount, name: default}"))
	target.namespace = "scc-moved"
	migrate := func(more ...string) result {
		return between("migrate", source, target, append(more, "--to-namespace", target.namespace)...)
	}
	migrate().want(1, "3 failed", "/anyuid: the namespace's accounts use", "!unrelated")

	define(target)
	builtIn(target, "theirs")
	target.create(object(kind+"bound", "users: [theirs]"))
	const prefix = " SecurityContextConstraints.security.openshift.io/"
	migrate().want(1, "conflict "+prefix+"bound", "created  "+prefix+"used", "merged   "+prefix+"anyuid", "/named: may be used by system:serviceaccount:scc-moved:default")
	migrate("--take-over").want(0, "1 updated")
	if writes := target.writesDuring(func() { migrate().want(0) }); writes != nil {
		t.Fatalf("a second run wrote %v", writes)
	}
	got := target.get("securitycontextconstraints")
	contains(t, got.stream(), "!else", "!system:authenticated", "priority: 10")
	contains(t, got.at("SecurityContextConstraints anyuid", "users"), "[theirs system:serviceaccount:scc-moved:default]")
	contains(t, got.at("SecurityContextConstraints bound", ""), "allowHostPID:true", "users:[theirs]")
}

func TestClassesThatObjectsNeedAreBroughtOrMissed(t *testing.T) {
	source, target := sides(t, "classes")
	const priority, storage = "scheduling.k8s.io/v1 PriorityClass ", "storage.k8s.io/v1 StorageClass "
	ingress := func(class string) string {
		return object("networking.k8s.io/v1 Ingress "+class, "spec: {ingressClassName: "+class+", defaultBackend: {service: {name: s, port: {number: 80}}}}")
	}
	source.create(object(priority+"urgent", "value: 7") + object(priority+"common", "value: 1") + object(priority+"unused", "value: 2") +
		object("node.k8s.io/v1 RuntimeClass boxed", "handler: runsc") + object(storage+"zonal", "provisioner: a.example.com") +
		object("networking.k8s.io/v1 IngressClass own", "annotations: {ingressclass.kubernetes.io/is-default-class: 'true'} | spec: {controller: example.com/a}") +
		object("networking.k8s.io/v1 IngressClass charted", "annotations: {meta.helm.sh/release-name: r} | spec: {controller: example.com/b}") +
		ingress("own") + ingress("charted") + object("v1 Pod p", "spec: {priorityClassName: urgent, runtimeClassName: boxed, containers: [{name: a, image: a}]}") +
		strings.Replace(workload("apps/v1 Deployment d", "replicas: 0, ", ""), "volumes:", "priorityClassName: common, volumes:", 1) +
		object("v1 PersistentVolumeClaim c", "spec: {storageClassName: zonal, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"))
	target.create(object(priority+"common", "value: 5"))
	between("migrate", source, target, "--dry-run").want(1, "2 absent", "StorageClass.storage.k8s.io/zonal: PersistentVolumeClaim/classes/c needs it",
		"absent    IngressClass.networking.k8s.io/charted", "!failed")

	target.create(object(storage+"regional", "provisioner: b.example.com") + object("networking.k8s.io/v1 IngressClass charted", "spec: {controller: example.com/b}"))
	between("migrate", source, target, "--storage-class-map", "zonal=regional").want(0, "created   PriorityClass.scheduling.k8s.io/urgent", "created   Pod/classes/p",
		"skipped   PriorityClass.scheduling.k8s.io/common", "boxed: the target's nodes need its handler", "own: it is the source's default class", "!unused")
	contains(t, target.get("ingressclass/own", "priorityclass/common").stream(), "value: 5", "!is-default-class")
	if writes := target.writesDuring(func() { between("migrate", source, target, "--storage-class-map", "zonal=regional").want(0) }); writes != nil {
		t.Fatalf("a second run wrote %v", writes)
	}
}

func TestASelectorHidesNoDataFromACustomResource(t *testing.T) {
	source, target := sides(t, "selected")
	source.define("Base", "bases", "selected.example.com", "Namespaced")
	const size = "storageClassName: selected, accessModes: [ReadWriteOnce], "
	source.create(object("selected.example.com/v1 Base db", "labels: {tier: a} | spec: {}") + object("selected.example.com/v1 Base empty", "labels: {tier: a} | spec: {}") +
		object("v1 PersistentVolume selected", "spec: {"+size+"capacity: {storage: 1Gi}, hostPath: {path: /x}}") +
		object("v1 PersistentVolumeClaim c", "spec: {"+size+"resources: {requests: {storage: 1Gi}}}"))
	owned := func(identity, owner, resource, rest string) {
		parts := strings.Fields(owner)
		uid := source.get(resource).at(parts[1]+" "+parts[2], "metadata uid")
		source.kubectl(object(identity, "ownerReferences: [{apiVersion: "+parts[0]+", kind: "+parts[1]+", name: "+parts[2]+", controller: true, uid: "+uid+"}] | "+rest),
			"create", "--field-manager", "base-operator", "-f", "-")
	}
	owned("selected.example.com/v1 Base shard", "selected.example.com/v1 Base db", "base/db", "spec: {}")
	owned("v1 Pod p", "selected.example.com/v1 Base shard", "base/shard", "spec: {containers: [{name: a, image: a}], volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]}")
	source.kubectl("", "wait", "--for=jsonpath={.status.phase}=Bound", "pvc/c")
	between("migrate", source, target, "-l", "tier=a").want(1, "held      Base.selected.example.com/selected/db: it mounts c", "created   Base.selected.example.com/selected/empty")
}
