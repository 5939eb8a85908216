package faults

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
)

var (
	secrets     = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	configMaps  = secrets.GroupVersion().WithResource("configmaps")
	accounts    = secrets.GroupVersion().WithResource("serviceaccounts")
	services    = secrets.GroupVersion().WithResource("services")
	deployments = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	rbac        = schema.GroupVersion{Group: "rbac.authorization.k8s.io", Version: "v1"}
)

// scope is a part of a run's state. RUN in its namespace stands for the run's name.
type scope struct {
	server    *sandbox.ControlPlane
	namespace string
	resources []schema.GroupVersionResource
}

// objectID is the same for an object in both runs.
type objectID struct{ server, resource, namespace, name string }

func (id objectID) String() string {
	return fmt.Sprintf("%s %s/%s in %s", id.resource, id.namespace, id.name, id.server)
}

// isRecord is true for a revision of a Helm release, of which an interrupted operation leaves one more.
func (id objectID) isRecord() bool { return strings.HasPrefix(id.name, "sh.helm.release.") }

type object struct {
	// raw is as the server has it, and plain without what differs between any two runs.
	raw   *unstructured.Unstructured
	plain map[string]any
}

type state map[objectID]object

func (s state) ids() []objectID {
	return slices.SortedFunc(maps.Keys(s), func(a, b objectID) int { return cmp.Compare(a.String(), b.String()) })
}

// text returns a field of an object, or "<nil>".
func (s state) text(id objectID, path ...string) string {
	value, _, _ := unstructured.NestedFieldNoCopy(s[id].plain, path...)
	return fmt.Sprint(value)
}

func (r *run) state() state {
	found := state{}
	aliases := strings.NewReplacer(append(slices.Clip(r.aliases), r.name, "RUN")...)
	for _, s := range r.scopes {
		for _, resource := range s.resources {
			list, err := r.resource(s.server, resource, s.namespace).List(r.Context(), metav1.ListOptions{})
			r.must(err)
			for i := range list.Items {
				raw := &list.Items[i]
				id := objectID{s.server.Name, resource.Resource, s.namespace, raw.GetName()}
				switch status := raw.GetLabels()["status"]; {
				case id.name == "kube-root-ca.crt": // The controller manager's.
				case raw.GetKind() == "ClusterRoleBinding":
					found.addSubjects(id, raw, r.name)
				case !id.isRecord():
					found[id] = object{raw, plain(raw, aliases)}
				case status != "superseded" && status != "failed":
					id.name = "sh.helm.release." + raw.GetLabels()["name"] + "." + status
					found[id] = object{raw, map[string]any{"again": found[id].raw != nil}}
				}
			}
		}
	}
	return found
}

// addSubjects keeps the run's part of a binding, since the runs share their servers. Whether a fleeting Shoot gets one is chance.
func (s state) addSubjects(id objectID, binding *unstructured.Unstructured, run string) {
	subjects, _, _ := unstructured.NestedSlice(binding.Object, "subjects")
	for _, subject := range subjects {
		if text := encode(subject); strings.Contains(text, run) && !strings.Contains(text, fleeting) {
			part := id
			part.name += " " + strings.ReplaceAll(text, run, "RUN")
			s[part] = object{&unstructured.Unstructured{}, map[string]any{"roleRef": binding.Object["roleRef"]}}
		}
	}
}

// incidental matches, in turn: UIDs, times, tokens, a release's revision, how it came about, when a binding was last
// checked, and a migration's digests, which cover the run's name.
var incidental = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?Z?|eyJ[\w-]+\.[\w-]+\.[\w-]+|` +
	`revision \d+ |(Install|Upgrade)Succeeded|,\\"checked\\":\\"[^\\]*\\"|\\"(fields|origin|source)\\":\\"[^\\]*\\"`)

var conditionPaths = [][]string{{"status", "statusConditions", "conditions"}, {"status", "conditions"}}

func plain(raw *unstructured.Unstructured, aliases *strings.Replacer) (fields map[string]any) {
	obj := raw.DeepCopy()
	obj.SetManagedFields(nil)
	obj.SetResourceVersion("")
	if obj.GetKind() == "Secret" {
		data, _ := obj.Object["data"].(map[string]any)
		for key, value := range data {
			decoded, _ := base64.StdEncoding.DecodeString(value.(string))
			data[key] = string(decoded)
		}
		delete(data, "kubeconfig") // Its credential is made for each run.
	}
	for _, path := range conditionPaths {
		// Their order is that in which they first appeared.
		found, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
		conditions, _ := found.([]any)
		slices.SortFunc(conditions, func(a, b any) int {
			return cmp.Compare(a.(map[string]any)["type"].(string), b.(map[string]any)["type"].(string))
		})
	}
	for _, field := range []string{"clusterIP", "clusterIPs"} {
		unstructured.RemoveNestedField(obj.Object, "spec", field)
	}
	unstructured.RemoveNestedField(obj.Object, "status", "shootControllerRestartCount") // It counts faults.
	if obj.GetKind() != "Deployment" {
		obj.SetGeneration(0)
	}
	if err := json.Unmarshal([]byte(incidental.ReplaceAllString(aliases.Replace(encode(obj.Object)), "")), &fields); err != nil {
		panic(err)
	}
	return fields
}

// deletions returns what graft has deleted in the run since the marks, by the servers' audit logs, and moves the marks.
func (r *run) deletions(marks map[string]int) (ids []objectID) {
	for _, s := range r.scopes {
		requests, err := s.server.Requests()
		r.must(err)
		for _, request := range requests[marks[s.server.Name]:] {
			byTest := request.User == "admin" || request.User == garden.StandInUser
			if request.Verb == "delete" && request.Code < http.StatusMultipleChoices && !byTest && strings.Contains(request.Namespace, r.name) {
				ids = append(ids, objectID{s.server.Name, request.Resource, strings.ReplaceAll(request.Namespace, r.name, "RUN"), request.Name})
			}
		}
		marks[s.server.Name] = len(requests)
	}
	return ids
}

func encode(value any) string {
	text, _ := json.Marshal(value) // It was decoded from JSON.
	return string(text)
}
