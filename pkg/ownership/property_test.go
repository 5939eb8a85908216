package ownership

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func init() {
	// The command line may still choose another seed.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
}

// piece is a field in JSON, with the pointers to it on the kinds that have it.
type piece struct{ kind, pointer, value string }

var (
	// peoples are fields that a person sends, many of which look like a machine's.
	peoples = []piece{
		{"", "/metadata/labels/app", `"web"`}, {"", "/metadata/labels/app.kubernetes.io~1name", `"größe"`},
		{"", "/metadata/labels/pod-security.kubernetes.io~1enforce", `"restricted"`}, {"", "/metadata/annotations/kubernetes.io~1change-cause", `""`},
		{"", "/metadata/annotations/argocd.argoproj.io~1sync-wave", `"1"`}, {"", "/metadata/annotations/example.com~1status", `"0"`},
		{"ConfigMap", "/data/status", `"x"`}, {"ConfigMap", "/data/ca.crt", `"x"`}, {"ConfigMap", "/metadata/labels/job-name", `"j"`},
		{"Secret", "/data/token", `"eA=="`}, {"Secret", "/type", `"Opaque"`},
		{"Service", "/spec/clusterIP", `"None"`}, {"Service", "/spec/healthCheckNodePort", `30001`}, {"Service", "/spec/ipFamilies", `["IPv6"]`},
		{"Service", "/spec/ports", `[{"port": 80, "nodePort": 30080}, {"port": 81}]`}, {"Service", "/spec/selector", `{}`},
		{"ServiceAccount", "/imagePullSecrets", `[{"name": "vendor"}]`}, {"ServiceAccount", "/automountServiceAccountToken", `false`},
		{"PersistentVolumeClaim", "/spec/storageClassName", `""`}, {"PersistentVolumeClaim", "/spec/volumeName", `"mine"`},
		{"Pod", "/spec/nodeName", `"n"`}, {"Pod", "/spec/nodeSelector/a", `"b"`}, {"Pod", "/spec/volumes", `[{"name": "v", "emptyDir": {}}]`},
		{"Pod", "/spec/tolerations", `[{"key": "gpu"}]`}, {"Pod", "/spec/securityContext/runAsUser", `1000680000`},
		{"Deployment.apps", "/spec/replicas", `0`}, {"Deployment.apps", "/spec/template/metadata/labels/app.kubernetes.io~1managed-by", `"Helm"`},
		{"Job.batch", "/spec/template/metadata/labels/app", `"j"`}, {"Job.batch", "/spec/backoffLimit", `0`},
		{"NetworkPolicy.networking.k8s.io", "/spec/egress", `[{}]`}, {"NetworkPolicy.networking.k8s.io", "/spec/podSelector", `{}`},
		{"Route.route.openshift.io", "/spec/host", `"shop.example.com"`},
		{"Widget.example.com", "/spec/status", `{"uid": [null, [], {}]}`}, {"Widget.example.com", "/spec/metadata/creationTimestamp", `"x"`},
	}
	// platforms are fields that others add later, unless a person has sent one there.
	platforms = []piece{
		{"", "/status/phase", `"Bound"`}, {"", "/metadata/generation", `2`}, {"", "/metadata/finalizers", `["kubernetes.io/pvc-protection"]`},
		{"", "/metadata/annotations/argocd.argoproj.io~1tracking-id", `"a"`}, {"", "/metadata/labels/kustomize.toolkit.fluxcd.io~1name", `"a"`},
		{"", "/metadata/annotations/meta.helm.sh~1release-name", `"r"`}, {"", "/metadata/labels/app.kubernetes.io~1managed-by", `"Helm"`},
		{"", "/metadata/ownerReferences", `[{"apiVersion": "v1", "kind": "ConfigMap", "name": "a"}]`},
		{"Service", "/spec/clusterIP", `"10.0.0.1"`}, {"Service", "/spec/ipFamilies", `["IPv4"]`}, {"Service", "/spec/ports", `[{"port": 80, "nodePort": 31000}]`},
		{"ServiceAccount", "/secrets", `[{"name": "default-token-bcdfg"}]`}, {"Deployment.apps", "/metadata/annotations/deployment.kubernetes.io~1revision", `"1"`},
		{"PersistentVolumeClaim", "/spec/storageClassName", `"standard"`}, {"PersistentVolumeClaim", "/spec/volumeName", `"pvc-1"`},
		{"Pod", "/spec/nodeName", `"node-1"`}, {"Pod", "/spec/priority", `0`}, {"Pod", "/metadata/annotations/openshift.io~1scc", `"restricted"`},
		{"Job.batch", "/spec/selector/matchLabels/controller-uid", `"1"`}, {"Job.batch", "/spec/template/metadata/labels/controller-uid", `"1"`},
		{"Job.batch", "/status/completionTime", `"2026-01-01T00:00:00Z"`}, {"Route.route.openshift.io", "/metadata/annotations/openshift.io~1host.generated", `"true"`},
	}
)

func (p piece) path() Path {
	path := strings.Split(p.pointer[1:], "/")
	for i := range path {
		path[i] = strings.ReplaceAll(path[i], "~1", "/")
	}
	return path
}

func put(into map[string]any, path Path, value any) {
	for _, step := range path[:len(path)-1] {
		if into[step] == nil {
			into[step] = map[string]any{}
		}
		into = asMap(into[step])
	}
	into[path[len(path)-1]] = value
}

func fromJSON(text string) (value any) {
	_ = json.Unmarshal([]byte(text), &value)
	return value
}

// drawObject returns an object as a cluster would hold it, and the paths that its author sent.
func drawObject(t *rapid.T) (obj map[string]any, sent []Path) {
	kind := rapid.SampledFrom(peoples[6:]).Draw(t, "like").kind
	name, group, _ := strings.Cut(kind, ".")
	obj = map[string]any{"apiVersion": strings.TrimPrefix(group+"/v1", "/"), "kind": name,
		"metadata": map[string]any{"namespace": "shop", "name": rapid.SampledFrom([]string{"a", "b", "default"}).Draw(t, "name")}}
	add := func(pieces []piece) (paths []Path) {
		for _, p := range pieces {
			if (p.kind == "" || p.kind == kind) && p.path().In(obj) == nil && rapid.Bool().Draw(t, p.pointer) {
				put(obj, p.path(), fromJSON(p.value))
				paths = append(paths, p.path())
			}
		}
		return paths
	}
	sent = add(peoples)
	record, tree := jsonOf(obj), map[string]any{}
	for _, path := range sent {
		put(tree, strings.Split("f:"+strings.Join(path, " f:"), " "), map[string]any{})
	}
	evidence := rapid.IntRange(0, 3).Draw(t, "evidence")
	if evidence == 0 {
		return obj, sent // It is the manifest itself.
	}
	add(platforms)
	put(obj, Path{"metadata", "uid"}, "1")
	if evidence&1 != 0 {
		manager := rapid.SampledFrom([]string{"kubectl-create", "helm", "some-tool"}).Draw(t, "manager")
		put(obj, Path{"metadata", "managedFields"}, []any{map[string]any{"manager": manager, "fieldsV1": tree}})
	}
	if evidence&2 != 0 {
		put(obj, Path{"metadata", "annotations", LastAppliedAnnotation}, record)
	}
	return obj, sent
}

func copies(outcomes []Outcome) (kept []map[string]any) {
	for _, o := range outcomes {
		if o.Object != nil {
			kept = append(kept, o.Object)
		}
	}
	return kept
}

func TestCleaningKeepsWhatAPersonSentAndIsIdempotent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		byID, sent := map[ID]map[string]any{}, map[ID][]Path{}
		for range 12 {
			obj, paths := drawObject(t)
			byID[IDOf(obj)], sent[IDOf(obj)] = obj, paths
		}
		objects := slices.SortedFunc(maps.Values(byID), func(a, b map[string]any) int { return IDOf(a).Compare(IDOf(b)) })
		before, options := jsonOf(objects), CleanOptions{Alone: rapid.Bool().Draw(t, "alone")}
		once := Default().Clean(objects, options)
		for _, o := range once {
			for _, path := range sent[o.ID] {
				if diff := cmp.Diff(path.In(o.Source), path.In(o.Object)); diff != "" {
					t.Fatalf("%s lost %s of %s:\n%s", o.ID, path, jsonOf(o.Source), diff)
				}
			}
		}
		if diff := cmp.Diff(copies(once), copies(Default().Clean(copies(once), options))); diff != "" || jsonOf(objects) != before {
			t.Fatalf("the input changed, or cleaning again changed the copies of %s:\n%s", before, diff)
		}
	})
}

// Whatever a rules file holds, it is refused with a line, or it works on any object.
func FuzzRules(f *testing.F) {
	catalogue, err := os.ReadFile("catalogue.yaml")
	if err != nil {
		f.Fatal(err)
	}
	for line := range strings.Lines(string(catalogue)) {
		if strings.HasPrefix(line, "- {kinds: [Pod") || strings.HasPrefix(line, "- {owner: machine, writer: Istio, when") {
			f.Add("version: 1\n" + map[bool]string{true: "fields", false: "metadata"}[line[3] == 'k'] + ":\n" + line)
		}
	}
	f.Add("version: 1\nfields: [{kinds: ['*'], action: remove, paths: [/spec/*/0/a~1b, /*/a], values: ['[a-c]?'], note: $VALUE}]")
	f.Add("version: 1\nobjects: [{kinds: [Pod], owner: machine, reason: r, shared: true, injected: [/spec], when: {anyOf: [null, {not: {beside: {kind: Pod}}}]}}]")
	f.Add("version: 1\nfields: [{kinds: ['*'], action: remove, paths: [/*]}]")
	f.Add("version: 1\nobjects: [{kinds: [Pod], owner: person, shared: true, injected: [/metadata/*]}]")
	f.Add("version: 1\nmanagers: [{owner: person, names: ['*.a/*']}]")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parseRules([]byte(text))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "line ") {
				t.Errorf("%q: no line in: %v", text, err)
			}
			return
		}
		pod := asMap(fromJSON(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "uid": "1", "labels": {"a": "b"}}, "spec": {"containers": [{"a/b": "ab"}]}}`))
		if o := newCatalogue(builtinRules, file).Clean([]map[string]any{pod}, CleanOptions{})[0]; o.Object != nil && IDOf(o.Object) != o.ID {
			t.Errorf("%q turned %s into %s", text, o.ID, IDOf(o.Object))
		}
	})
}

// A field's path means the same field when it is written as a pointer in a rule.
func FuzzPointer(f *testing.F) {
	f.Add("a/b", "~1")
	f.Add("0", "")
	f.Fuzz(func(t *testing.T, a, b string) {
		path := Path{"spec", a, b}
		rule, _ := json.Marshal(map[string]any{"version": 1, "fields": []any{map[string]any{"kinds": []string{"A"}, "action": "remove", "paths": []string{path.Pointer()}}}})
		if file, err := parseRules(rule); err == nil && strings.ToValidUTF8(a+" "+b, "") == a+" "+b && !strings.Contains(a+b, "\u0085") && !slices.Equal(file.Fields[0].Paths[0].steps, path) {
			t.Errorf("%q came back as %q", path, file.Fields[0].Paths[0].steps)
		}
	})
}

// Objects come from files, so any field may have any type.
func FuzzClean(f *testing.F) {
	for _, p := range slices.Concat(peoples[6:], platforms[8:]) {
		obj := map[string]any{"metadata": map[string]any{"uid": "1", "managedFields": fromJSON(`[{"fieldsV1": {"f:spec": {"f:ports": {"k:{\"port\":80}": {}}}}}]`)}}
		put(obj, p.path(), fromJSON(p.value))
		f.Add(p.kind, jsonOf(obj))
	}
	f.Fuzz(func(t *testing.T, kind, text string) {
		obj := asMap(fromJSON(text))
		if obj == nil {
			return
		}
		kind, group, _ := strings.Cut(kind, ".")
		obj["kind"], obj["apiVersion"] = kind, strings.TrimPrefix(group+"/v1", "/")
		once := copies(Default().Clean([]map[string]any{obj}, CleanOptions{}))
		if diff := cmp.Diff(once, copies(Default().Clean(once, CleanOptions{}))); diff != "" {
			t.Errorf("%s %s:\n%s", kind, text, diff)
		}
	})
}
