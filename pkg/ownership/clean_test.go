package ownership

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

// fixture turns short YAML into objects. "Kind.group name" in the key "is" stands for the identity of a
// stored object in namespace shop, and "by" maps each manager to the pointers that it owns.
func fixture(t *testing.T, text string) (objects []map[string]any) {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var obj map[string]any
		if err := decoder.Decode(&obj); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatal(err)
		}
		kind, name, _ := strings.Cut(asString(obj["is"]), " ")
		kind, group, _ := strings.Cut(kind, ".")
		metadata := asMap(obj["metadata"])
		if metadata == nil {
			metadata = map[string]any{}
		}
		metadata["name"], metadata["namespace"], metadata["uid"] = name, "shop", "1"
		if kind == "Namespace" {
			delete(metadata, "namespace")
		}
		for manager, paths := range asMap(obj["by"]) {
			tree := map[string]any{}
			for _, path := range strings.Fields(asString(paths)) {
				at := tree
				for _, step := range strings.Split(path, "/") {
					if !strings.HasPrefix(step, "k:") && !strings.HasPrefix(step, "v:") {
						step = "f:" + step
					}
					if step = strings.ReplaceAll(step, "~1", "/"); at[step] == nil {
						at[step] = map[string]any{}
					}
					at = asMap(at[step])
				}
			}
			metadata["managedFields"] = append(asList(metadata["managedFields"]), map[string]any{"manager": manager, "fieldsV1": tree})
		}
		obj["apiVersion"], obj["kind"], obj["metadata"] = strings.TrimPrefix(group+"/v1", "/"), kind, metadata
		delete(obj, "is")
		delete(obj, "by")
		objects = append(objects, obj)
	}
}

func TestClean(t *testing.T) {
	const binding, lastApplied = "is: RoleBinding.rbac.authorization.k8s.io ", LastAppliedAnnotation
	const pipelines = "is: Namespace shop\nmetadata: {labels: {openshift-pipelines.tekton.dev/namespace-reconcile-version: '1'}}\n---\n"
	// The last object is the one under test. want is its copy without the identity, or "dropped".
	for name, tc := range map[string]struct{ in, want, note string }{
		"a pull secret on default is kept without the generated one": {
			in: "is: ServiceAccount default\nimagePullSecrets: [{name: default-dockercfg-k9w4d}, {name: mine}]\nsecrets: [{name: default-token-x7k2p}]", want: "imagePullSecrets: [{name: mine}]"},
		"a setting on default is an addition":       {in: "is: ServiceAccount default\nautomountServiceAccountToken: false", want: "automountServiceAccountToken: false"},
		"builder is a person's away from OpenShift": {in: "is: ServiceAccount builder", want: "{}"},
		"builder of 3.11 is dropped":                {in: "is: ServiceAccount builder\nsecrets: [{name: builder-token-x7k2p}, {name: builder-dockercfg-x7k2p}]", want: "dropped"},
		"a key added to the root CA is kept alone":  {in: "is: ConfigMap kube-root-ca.crt\ndata: {ca.crt: x, mine: z}", want: "data: {mine: z}"},
		"a subject added to admin is kept with the default one": {
			in:   binding + "admin\nroleRef: {kind: ClusterRole, name: admin}\nsubjects: [{kind: User, name: a}, {kind: User, name: b}]\nby: {openshift-apiserver: roleRef, oc: subjects}",
			want: "{roleRef: {kind: ClusterRole, name: admin}, subjects: [{kind: User, name: a}, {kind: User, name: b}]}"},
		"an admin binding that a person made is kept": {
			in:   binding + "admin\nroleRef: {kind: ClusterRole, name: admin}\nsubjects: [{kind: User, name: a}]\nby: {kubectl-create: roleRef subjects}",
			want: "{roleRef: {kind: ClusterRole, name: admin}, subjects: [{kind: User, name: a}]}"},
		"an admin binding without evidence is kept, and says so": {
			in: binding + "admin\nroleRef: {name: admin}\nsubjects: [{kind: User, name: a}]", want: "{roleRef: {name: admin}, subjects: [{kind: User, name: a}]}", note: "project request"},
		"emptied subjects are a choice":      {in: binding + "system:deployers\nroleRef: {name: 'system:deployer'}", want: "roleRef: {name: 'system:deployer'}"},
		"hand-written Endpoints are kept":    {in: "is: Service db\n---\nis: Endpoints db\nsubsets: [{addresses: [{ip: 192.0.2.1}]}]", want: "subsets: [{addresses: [{ip: 192.0.2.1}]}]"},
		"a selector's Endpoints are dropped": {in: "is: Service db\nspec: {selector: {a: b}}\n---\nis: Endpoints db", want: "dropped"},
		"a requested token Secret is kept empty": {
			in:   "is: Secret ci-token-x7k2p\ntype: kubernetes.io/service-account-token\nmetadata: {annotations: {kubernetes.io/service-account.name: ci, kubernetes.io/service-account.uid: u}}\ndata: {token: dA==, ca.crt: dA==, namespace: dA==}\nby: {kubectl-create: type}",
			want: "{type: kubernetes.io/service-account-token, metadata: {annotations: {kubernetes.io/service-account.name: ci}}}"},
		"a generated token Secret is dropped": {in: "is: Secret ci-token-x7k2p\ntype: kubernetes.io/service-account-token\nmetadata: {annotations: {kubernetes.io/service-account.name: ci}}", want: "dropped"},
		"a person's dockercfg Secret is kept": {in: "is: Secret old\ntype: kubernetes.io/dockercfg", want: "type: kubernetes.io/dockercfg"},
		"a Subscription is kept":              {in: "is: Subscription.operators.coreos.com s\nspec: {channel: a}", want: "spec: {channel: a}"},
		"a person's object with an owner is kept without the reference": {
			in: "is: ConfigMap c\nmetadata: {ownerReferences: [{kind: App, name: a, controller: true}]}\ndata: {a: b}\nby: {helm: data/a}", want: "data: {a: b}", note: "owner"},
		"an orphan is reported": {in: "is: Pod p\nmetadata: {ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: r, controller: true}]}", want: "dropped", note: "nothing will make it again"},
		"a StatefulSet's claim keeps its labels": {
			in:   "is: PersistentVolumeClaim d\nmetadata: {labels: {app: db}, ownerReferences: [{kind: StatefulSet, name: db, controller: true}]}\nspec: {storageClassName: fast}\nby: {kube-controller-manager: metadata/labels/app spec/storageClassName}",
			want: "{metadata: {labels: {app: db}}, spec: {storageClassName: fast}}"},
		"a StatefulSet's claim loses the source's default class": {
			in: "is: PersistentVolumeClaim d\nspec: {storageClassName: gp2, volumeMode: Block}\nby: {kube-controller-manager: spec/volumeMode}", want: "spec: {volumeMode: Block}"},
		"a Pipelines binding with its default subject is dropped": {
			in: pipelines + binding + "openshift-pipelines-edit\nsubjects: [{kind: ServiceAccount, name: pipeline}]", want: "dropped"},
		"a Pipelines binding whose subject was replaced is kept": {
			in: pipelines + binding + "openshift-pipelines-edit\nsubjects: [{kind: User, name: a}]", want: "subjects: [{kind: User, name: a}]"},
		"the Pipelines role is dropped": {in: pipelines + "is: Role.rbac.authorization.k8s.io pipelines-scc-role\nrules: [{verbs: [use]}]", want: "dropped"},
		"a rule added to the Pipelines role is kept": {
			in: pipelines + "is: Role.rbac.authorization.k8s.io pipelines-scc-role\nrules: [{verbs: [use]}, {verbs: [get]}]", want: "rules: [{verbs: [use]}, {verbs: [get]}]"},
		"a Secret linked to the pipeline account is kept": {
			in: pipelines + "is: ServiceAccount pipeline\nsecrets: [{name: pipeline-dockercfg-k9w4d}, {name: git}]", want: "secrets: [{name: git}]"},
		"what OLM made for an operator is dropped": {
			in: "is: Deployment.apps op\nmetadata: {labels: {olm.owner: op.v1}, ownerReferences: [{kind: ClusterServiceVersion, name: op.v1, controller: false}]}\nby: {olm: spec}", want: "dropped"},
		"Istio's CA is dropped":            {in: "is: ConfigMap istio-ca-root-cert\nmetadata: {labels: {istio.io/config: 'true'}}\ndata: {root-cert.pem: x}", want: "dropped"},
		"a namesake of Istio's CA is kept": {in: "is: ConfigMap istio-ca-root-cert\ndata: {root-cert.pem: x}", want: "data: {root-cert.pem: x}"},
		"an empty class and a chosen volume stay": {
			in: "is: PersistentVolumeClaim d\nspec: {storageClassName: '', volumeName: pv}\nby: {kubectl: spec/volumeName}", want: "spec: {storageClassName: '', volumeName: pv}", note: "PersistentVolume pv"},
		"a node port chosen through Helm stays, and an allocated one goes": {
			in:   "is: Service s\nspec: {ports: [{port: 80, nodePort: 30080}, {port: 81, nodePort: 31000}]}\nby: {helm: 'spec/ports/k:{\"port\":80}/nodePort spec/ports/k:{\"port\":81}/port'}",
			want: "spec: {ports: [{port: 80, nodePort: 30080}, {port: 81}]}", note: "30080"},
		"a node port in the record stays, whatever its place": {
			in:   "is: Service s\nmetadata: {annotations: {" + lastApplied + ": '{\"spec\":{\"ports\":[{\"port\":81},{\"port\":80,\"nodePort\":30080}]}}'}}\nspec: {ports: [{port: 80, nodePort: 30080}, {port: 81, nodePort: 31000}]}",
			want: "spec: {ports: [{port: 80, nodePort: 30080}, {port: 81}]}"},
		"a node port without evidence stays, and says so": {
			in: "is: Service s\nspec: {clusterIP: 10.0.0.1, ports: [{nodePort: 30080}]}", want: "spec: {ports: [{nodePort: 30080}]}", note: "nothing shows"},
		"a load balancer loses its allocated health port and families": {
			in: "is: Service s\nspec: {type: LoadBalancer, healthCheckNodePort: 31999, ipFamilies: [IPv4]}\nby: {kubectl: spec/type}", want: "spec: {type: LoadBalancer}"},
		"a headless Service stays headless": {in: "is: Service s\nspec: {clusterIP: None}\nby: {kubectl: spec/type}", want: "spec: {clusterIP: None}"},
		"a bare Pod keeps its selector and loses what admission added": {
			in: `is: Pod p
metadata: {annotations: {openshift.io/scc: restricted, sidecar.istio.io/status: '{"containers":["istio-proxy"]}'}}
spec: {nodeName: n1, priority: 0, nodeSelector: {a: b}, securityContext: {fsGroup: 1000730000}, volumes: [{name: kube-api-access-m4q7r, projected: {}}],
  tolerations: [{key: mine}, {key: node.kubernetes.io/not-ready, tolerationSeconds: 300}],
  containers: [{name: a, securityContext: {runAsUser: 7}, volumeMounts: [{name: kube-api-access-m4q7r}]}, {name: istio-proxy}]}
by: {kubectl-run: 'spec/nodeSelector spec/tolerations spec/containers/k:{"name":"a"}/securityContext/runAsUser'}`,
			want: "spec: {nodeSelector: {a: b}, tolerations: [{key: mine}], containers: [{name: a, securityContext: {runAsUser: 7}}]}"},
		"a template keeps its security context, with a warning": {
			in:   "is: Deployment.apps d\nspec: {template: {spec: {containers: [{name: a}], securityContext: {runAsUser: 1000730000, seLinuxOptions: {level: s0}}}}}",
			want: "spec: {template: {spec: {containers: [{name: a}], securityContext: {runAsUser: 1000730000, seLinuxOptions: {level: s0}}}}}", note: "runAsUser"},
		"a finished Job loses its selector and does not run again": {
			in:   "is: Job.batch j\nmetadata: {labels: {job-name: j}}\nspec: {selector: {a: b}, template: {metadata: {labels: {controller-uid: u, a: b}}}}\nstatus: {conditions: [{type: Complete, status: 'True'}]}",
			want: "spec: {suspend: true, template: {metadata: {labels: {a: b}}}}", note: "suspended"},
		"a manual selector stays":        {in: "is: Job.batch j\nspec: {manualSelector: true, selector: {a: b}}", want: "spec: {manualSelector: true, selector: {a: b}}"},
		"job-name on a ConfigMap stays":  {in: "is: ConfigMap c\nmetadata: {labels: {job-name: j}}", want: "metadata: {labels: {job-name: j}}"},
		"an edited host stays":           {in: "is: Route.route.openshift.io r\nmetadata: {annotations: {openshift.io/host.generated: 'true'}}\nspec: {host: old.example}", want: "spec: {host: old.example}"},
		"an empty value is never pruned": {in: "is: NetworkPolicy.networking.k8s.io n\nspec: {podSelector: {}, egress: [{}]}", want: "spec: {podSelector: {}, egress: [{}]}"},
		"Helm's keys travel with its record": {
			in:   "is: Secret r\ntype: helm.sh/release.v1\nmetadata: {labels: {owner: helm, name: r}}\n---\nis: ConfigMap c\nmetadata: {annotations: {meta.helm.sh/release-name: r, meta.helm.sh/release-namespace: shop}}",
			want: "metadata: {annotations: {meta.helm.sh/release-name: r, meta.helm.sh/release-namespace: shop}}"},
		"tracking keys without a record are removed and reported": {
			in: "is: ConfigMap c\nmetadata: {annotations: {meta.helm.sh/release-name: r, argocd.argoproj.io/tracking-id: x}}", want: "{}", note: "Argo CD"},
		"a label that outlived Argo CD's tracking survives a second cleaning": {
			in:   "is: ConfigMap c\nmetadata: {labels: {app.kubernetes.io/instance: a}, annotations: {argocd.argoproj.io/tracking-id: x, argocd.argoproj.io/sync-wave: '1'}}",
			want: "metadata: {labels: {app.kubernetes.io/instance: a}, annotations: {argocd.argoproj.io/sync-wave: '1'}}"},
		"a controller's finalizer goes and the author's stays": {
			in:   "is: App.example.com a\nmetadata: {finalizers: [mine, theirs]}\nspec: {a: b}\nby: {Go-http-client: 'spec/a metadata/finalizers/v:\"mine\"', operator: 'metadata/finalizers/v:\"theirs\"'}",
			want: "{metadata: {finalizers: [mine]}, spec: {a: b}}"},
		"an injected caBundle goes": {
			in:   "is: ValidatingWebhookConfiguration.admissionregistration.k8s.io w\nwebhooks: [{name: a, clientConfig: {url: u, caBundle: x}}]\nby: {helm: 'webhooks/k:{\"name\":\"a\"}/clientConfig/url webhooks/k:{\"name\":\"a\"}/name', injector: 'webhooks/k:{\"name\":\"a\"}/clientConfig/caBundle'}",
			want: "webhooks: [{name: a, clientConfig: {url: u}}]"},
		"an internal image is named": {
			in: "is: ImageStream.image.openshift.io i\nstatus: {tags: [{items: [{dockerImageReference: 'image-registry.openshift-image-registry.svc:5000/shop/i@sha256:a'}]}]}", want: "{}", note: "skopeo"},
	} {
		t.Run(name, func(t *testing.T) {
			objects := fixture(t, tc.in)
			before, _ := json.Marshal(objects)
			outcomes := Default().Clean(objects, CleanOptions{})
			if after, _ := json.Marshal(objects); !bytes.Equal(before, after) {
				t.Error("the input was changed")
			}
			last := outcomes[len(outcomes)-1]
			if notes := strings.Join(last.Notes, "\n"); !strings.Contains(notes, tc.note) {
				t.Errorf("notes %q lack %q", notes, tc.note)
			}
			if dropped := last.Object == nil; dropped != (tc.want == "dropped") || dropped == (last.Reason == "") {
				t.Fatalf("got %v with reason %q, want %s", last.Object, last.Reason, tc.want)
			} else if dropped {
				return
			}
			var copies []map[string]any
			for _, o := range outcomes {
				copies = append(copies, o.Object)
			}
			if diff := cmp.Diff(last.Object, Default().Clean(copies, CleanOptions{})[len(copies)-1].Object); diff != "" {
				t.Errorf("a second cleaning changed it:\n%s", diff)
			}
			var identity cut
			for _, path := range identityPaths {
				identity.add(path)
			}
			var want any
			got, _ := identity.copy(last.Object)
			if err := yaml.Unmarshal([]byte(tc.want), &want); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestUsersRulesForObjectsAndFields(t *testing.T) {
	load := func(text string) (*Catalogue, error) {
		path := filepath.Join(t.TempDir(), "rules.yaml")
		if err := os.WriteFile(path, []byte("version: 1\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
		return Load(path)
	}
	catalogue, err := load(`objects:
- {owner: machine, kinds: [ConfigMap], names: [cost-*], reason: the exporter makes it}
- {owner: person, kinds: [ServiceAccount], names: [default]}
fields:
- {kinds: [ServiceAccount], paths: [/secrets], action: remove}`)
	if err != nil {
		t.Fatal(err)
	}
	got := catalogue.Clean(fixture(t, "is: ConfigMap cost-1\n---\nis: ServiceAccount default\nsecrets: [{name: a}]"), CleanOptions{})
	if got[0].Reason != "the exporter makes it" || got[1].Object == nil || got[1].Object["secrets"] != nil {
		t.Errorf("got %+v", got)
	}
	for text, want := range map[string]string{
		"objects: [{owner: machine, kinds: [A]}]":                     "line 2: a rule that drops objects needs a reason",
		"fields: [{kinds: [A], paths: [spec.a], action: remove}]":     "line 2: bad path",
		"fields: [{kinds: [A], paths: [/metadata], action: remove}]":  "kind or name",
		"objects: [{owner: person, kinds: [A], when: {colour: red}}]": "colour",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
