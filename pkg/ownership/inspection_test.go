package ownership

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

type tree = map[string]any

// build makes an object with the key as a label and an annotation, owned by managers.
func build(kind, name, value string, managers ...string) tree {
	var entries []any
	for _, manager := range managers {
		owned := tree{"f:" + name: tree{}}
		entries = append(entries, tree{"manager": manager, "fieldsV1": tree{"f:metadata": tree{"f:labels": owned, "f:annotations": owned}}})
	}
	return tree{"kind": kind, "metadata": tree{"labels": tree{name: value}, "annotations": tree{name: value}, "managedFields": entries}}
}

func decode(t *testing.T, text string) (obj tree) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func merge(into, from tree) tree {
	for k, v := range from {
		if a, b := asMap(into[k]), asMap(v); a != nil && b != nil {
			v = merge(a, b)
		}
		into[k] = v
	}
	return into
}

func TestTheObjectDecides(t *testing.T) {
	const (
		instance  = "app.kubernetes.io/instance"
		managedBy = "app.kubernetes.io/managed-by"
		enforce   = "pod-security.kubernetes.io/enforce"
		service   = "kubernetes.io/service-name"
		syncer    = "pod-security-admission-label-synchronization-controller"
		kcm       = "kube-controller-manager"
		tracked   = `metadata: {managedFields: [{manager: helm, fieldsV1: {"f:metadata": {"f:labels": {}}}}]}`
		recorded  = `metadata: {annotations: {` + LastAppliedAnnotation + `: '{"metadata":{"labels":{"team":"v"}}}'}}`
	)
	for name, tc := range map[string]struct {
		kind, key, managers, extra string
		annotation                 bool
		want                       Owner
	}{
		"no evidence":               {key: "team", want: Unknown},
		"a person's tool":           {key: "team", managers: "helm", want: Person},
		"a machine":                 {key: "team", managers: kcm, want: Machine},
		"shared with a person":      {key: "team", managers: kcm + " kubectl", want: Person},
		"shared with a stranger":    {key: "team", managers: "curl " + kcm, want: Unknown},
		"an empty map owns no key":  {key: "team", extra: tracked, want: Unknown},
		"in the record":             {key: "team", extra: recorded, want: Person},
		"missing from the record":   {key: "tier", extra: recorded, want: Unknown},
		"managers beat the record":  {key: "team", managers: kcm, extra: recorded, want: Machine},
		"malformed evidence":        {key: "team", extra: `metadata: {managedFields: [1, {}, {fieldsV1: x}], annotations: {` + LastAppliedAnnotation + `: "{"}}`, want: Unknown},
		"a prefix proves nothing":   {key: "kubernetes.io/new", want: Unknown},
		"a lookalike domain":        {key: "myextensions.gardener.cloud/a", want: Unknown},
		"a Node's key elsewhere":    {kind: "Secret", key: "topology.kubernetes.io/zone", managers: "kubectl", want: Person},
		"Argo CD by label":          {key: instance, managers: "argocd-controller", want: Tracking},
		"Argo CD by annotation":     {key: instance, managers: "argocd-controller", extra: "metadata: {annotations: {argocd.argoproj.io/tracking-id: a}}", want: Person},
		"Argo CD in an export":      {key: instance, extra: "metadata: {annotations: {argocd.argoproj.io/sync-wave: a}}", want: Tracking},
		"instance in a selector":    {key: instance, managers: "argocd-controller", extra: "spec: {selector: {matchLabels: {" + instance + ": v}}}", want: Person},
		"managed by Helm":           {key: managedBy, extra: "metadata: {labels: {" + managedBy + ": Helm}}", want: Tracking},
		"Pod Security by OpenShift": {key: enforce, managers: syncer, want: Machine},
		"Pod Security by hand":      {key: enforce, managers: "kubectl-label", want: Person},
		"Pod Security in an export": {key: enforce, want: Unknown},
		"NEG injected":              {key: "cloud.google.com/neg", annotation: true, extra: tracked, want: Machine},
		"NEG chosen":                {key: "cloud.google.com/neg", annotation: true, managers: "helm", want: Person},
		"NEG in an export":          {key: "cloud.google.com/neg", annotation: true, want: Unknown},
		"project injected":          {key: "field.cattle.io/projectId", extra: tracked, want: Machine},
		"project chosen":            {key: "field.cattle.io/projectId", managers: "Terraform", want: Person},
		"canonical name injected":   {key: "service.istio.io/canonical-name", extra: tracked, want: Machine},
		"canonical name exported":   {kind: "Pod", key: "service.istio.io/canonical-name", extra: "metadata: {annotations: {sidecar.istio.io/status: a}}", want: Machine},
		"change cause by hand":      {key: "kubernetes.io/change-cause", annotation: true, managers: "kubectl-annotate", want: Person},
		"change cause copied":       {key: "kubernetes.io/change-cause", annotation: true, managers: kcm, want: Machine},
		"a controller's slice":      {kind: "EndpointSlice", key: service, managers: kcm, want: Machine},
		"an exported slice":         {kind: "EndpointSlice", key: service, extra: "metadata: {labels: {endpointslice.kubernetes.io/managed-by: endpointslice-controller.k8s.io}}", want: Machine},
		"a hand-written slice":      {kind: "EndpointSlice", key: "endpointslice.kubernetes.io/managed-by", managers: "kubectl", want: Person},
		"a Deployment's ReplicaSet": {kind: "ReplicaSet", key: "meta.helm.sh/release-name", annotation: true, extra: "metadata: {ownerReferences: [{kind: Deployment, controller: true}]}", want: Machine},
		"a person's ReplicaSet":     {kind: "ReplicaSet", key: "team", annotation: true, managers: "kubectl", want: Person},
	} {
		t.Run(name, func(t *testing.T) {
			in := Default().Inspect(merge(build(tc.kind, tc.key, "v", strings.Fields(tc.managers)...), decode(t, tc.extra)))
			got := in.Label(tc.key)
			if tc.annotation {
				got = in.Annotation(tc.key)
			}
			if got.Owner != tc.want {
				t.Errorf("got %v, want %s", got, tc.want)
			}
		})
	}
}

func TestNestedMetadata(t *testing.T) {
	in := Default().Inspect(decode(t, `
metadata:
  labels: {kapp.k14s.io/app: a}
  managedFields:
  - manager: helm
    fieldsV1: {"f:spec": {"f:claims": {}, "f:pools": {'k:{"name":"b"}': {"f:metadata": {"f:labels": {"f:team": {}}}}}}}
spec:
  selector: {matchLabels: {kapp.k14s.io/app: a, controller-uid: u}}
  template: {metadata: {labels: {kapp.k14s.io/app: a, kapp.k14s.io/association: b, controller-uid: u, app.kubernetes.io/managed-by: Helm}}}
  claims: [{metadata: {labels: {team: a}}}]
  pools: [{name: a, metadata: {labels: {team: a}}}, {name: b, metadata: {labels: {team: a}}}]
`))
	for _, tc := range []struct {
		path, key string
		owner     Owner
		travels   bool
	}{
		{"", "kapp.k14s.io/app", Tracking, false},
		{"spec template", "kapp.k14s.io/app", Tracking, true},
		{"spec template", "kapp.k14s.io/association", Tracking, false},
		{"spec template", "controller-uid", Machine, false},
		{"spec template", "app.kubernetes.io/managed-by", Person, true},
		{"spec claims 0", "team", Person, true},
		{"spec pools 0", "team", Unknown, true},
		{"spec pools 1", "team", Person, true},
		{"spec absent 7", "team", Unknown, true},
	} {
		if v := in.Nested(strings.Fields(tc.path)...).Label(tc.key); v.Owner != tc.owner || v.Travels() != tc.travels {
			t.Errorf("%+v: got %v, travels %t", tc, v, v.Travels())
		}
	}
}
