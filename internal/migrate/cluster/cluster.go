// Package cluster reads what a cluster serves and holds. It only ever sends GET requests.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/graft-fleet/graft/internal/parallel"
	"github.com/graft-fleet/graft/internal/wary"
	"github.com/graft-fleet/graft/pkg/ownership"
)

const (
	// DefaultConcurrency is how many requests are under way at once, unless the user says otherwise.
	DefaultConcurrency = 16
	pageSize           = "500"
	// requestTimeout ends a request to a silent server. An API server gives up after a minute by itself.
	requestTimeout = 75 * time.Second
)

// Type is a kind as one version of the API serves it.
type Type struct {
	metav1.APIResource
	// Preferred marks the version to read a kind in.
	Preferred bool
}

// GroupVersion returns the apiVersion of the type's objects.
func (t Type) GroupVersion() string {
	return schema.GroupVersion{Group: t.Group, Version: t.Version}.String()
}

// KindName returns the kind as an [ownership.ID] spells it.
func (t Type) KindName() string { return strings.TrimSuffix(t.Kind+"."+t.Group, ".") }

// String returns the type as kubectl names it, such as deployments.apps.
func (t Type) String() string { return strings.TrimSuffix(t.Name+"."+t.Group, ".") }

// Types is all that a cluster serves.
type Types []Type

// TypesOf flattens discovery's lists. The first version that has a kind is its preferred one.
func TypesOf(lists []*metav1.APIResourceList) Types {
	var types Types
	seen := map[string]bool{}
	for _, list := range lists {
		if list == nil {
			continue
		}
		version, _ := schema.ParseGroupVersion(list.GroupVersion) // A malformed one then matches nothing.
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				resource.Group, resource.Version = version.Group, version.Version
				t := Type{APIResource: resource}
				t.Preferred, seen[t.String()] = !seen[t.String()], true
				types = append(types, t)
			}
		}
	}
	return types
}

// Of returns the type of an object.
func (ts Types) Of(obj map[string]any) (Type, bool) {
	apiVersion, _ := obj["apiVersion"].(string)
	kind, _ := obj["kind"].(string)
	return ts.find(func(t Type) bool { return t.Kind == kind && t.GroupVersion() == apiVersion })
}

// Named returns the preferred type of a kind such as Deployment.apps.
func (ts Types) Named(kind string) (Type, bool) {
	return ts.find(func(t Type) bool { return t.Preferred && strings.HasPrefix(kind, t.Kind) && t.KindName() == kind })
}

// Called returns the type that a user means by a word such as deploy, deployment or deployments.apps.
func (ts Types) Called(word string) (Type, bool) {
	name, group, _ := strings.Cut(strings.ToLower(word), ".")
	return ts.find(func(t Type) bool {
		return t.Preferred && (group == "" || group == t.Group) &&
			(name == t.Name || name == t.SingularName || strings.EqualFold(name, t.Kind) || slices.Contains(t.ShortNames, name))
	})
}

func (ts Types) find(match func(Type) bool) (Type, bool) {
	if at := slices.IndexFunc(ts, match); at >= 0 {
		return ts[at], true
	}
	return Type{}, false
}

// With returns the types, and those that the CRDs among some objects define.
func (ts Types) With(objects ...map[string]any) Types {
	known := make(map[[3]string]bool, len(ts))
	for _, t := range ts {
		known[[3]string{t.Group, t.Version, t.Kind}] = true
	}
	ts = slices.Clip(ts)
	for _, obj := range objects {
		if obj["kind"] != "CustomResourceDefinition" {
			continue
		}
		for _, version := range Items(obj, "spec", "versions") {
			t := Type{APIResource: metav1.APIResource{
				Name: Text(obj, "spec", "names", "plural"), Kind: Text(obj, "spec", "names", "kind"), Group: Text(obj, "spec", "group"),
				Version: Text(version, "name"), Namespaced: Text(obj, "spec", "scope") == "Namespaced",
			}}
			if key := [3]string{t.Group, t.Version, t.Kind}; !known[key] && (ownership.Path{"served"}).In(version) != false {
				ts, known[key] = append(ts, t), true
			}
		}
	}
	return ts
}

// Missing says why an object's type is not served, and where its kind is to be had instead.
func (ts Types) Missing(apiVersion, kind string) (reason, suggestion string) {
	reason = fmt.Sprintf("API version %s not available on target cluster", apiVersion)
	var others []string
	for _, t := range ts {
		if t.GroupVersion() == apiVersion {
			reason = fmt.Sprintf("kind %s not found in API version %s on target cluster", kind, apiVersion)
		} else if t.Kind == kind {
			others = append(others, t.GroupVersion())
		}
	}
	if len(others) > 0 {
		suggestion = "available as " + strings.Join(slices.Sorted(slices.Values(others)), ", ")
	}
	return reason, suggestion
}

// Unmet returns the notes of the needs that this cluster does not answer.
func (ts Types) Unmet(needs []ownership.Need) []string {
	var notes []string
	for _, need := range needs {
		if _, met := ts.find(func(t Type) bool { return strings.HasSuffix(t.Group, need.Group) }); !met {
			notes = append(notes, need.Note)
		}
	}
	return notes
}

// Cluster is a connection for reading.
type Cluster struct {
	Config *rest.Config
	// HTTP is the connection, for a writer to share.
	HTTP        *http.Client
	Types       Types
	Concurrency int
	// Undiscovered lists the API groups that did not answer.
	Undiscovered []Failure

	rest rest.Interface
}

// Connect asks a cluster what it serves.
func Connect(ctx context.Context, config *rest.Config, concurrency int) (*Cluster, error) {
	config = wary.Config(config)
	config.Timeout, config.WarningHandler = cmp.Or(config.Timeout, requestTimeout), rest.NoWarnings{}
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	client, err := discovery.NewDiscoveryClientForConfigAndClient(config, connection)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Config: config, HTTP: connection, Concurrency: cmp.Or(concurrency, DefaultConcurrency), rest: client.RESTClient()}
	var lists []*metav1.APIResourceList
	var groups []*metav1.APIGroup
	err = Retry(ctx, func() (err error) {
		groups, lists, err = client.ServerGroupsAndResourcesWithContext(ctx)
		return err
	})
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		for version, cause := range partial.Groups {
			c.Undiscovered = append(c.Undiscovered, Failure{Type: Type{APIResource: metav1.APIResource{Name: version.Version, Group: version.Group}}, Err: cause})
		}
	} else if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", config.Host, err)
	}
	c.index(groups, lists)
	return c, nil
}

func (c *Cluster) index(groups []*metav1.APIGroup, lists []*metav1.APIResourceList) {
	var ordered []*metav1.APIResourceList
	for _, group := range groups {
		for _, version := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
			at := slices.IndexFunc(lists, func(l *metav1.APIResourceList) bool { return l.GroupVersion == version.GroupVersion })
			if at >= 0 && !slices.Contains(ordered, lists[at]) {
				ordered = append(ordered, lists[at])
			}
		}
	}
	c.Types = TypesOf(ordered)
}

// IsAtLeast reports whether the cluster is known to run other's release of Kubernetes, or a later one.
func (c *Cluster) IsAtLeast(ctx context.Context, other *Cluster) bool {
	releases, err := parallel.Map([]*Cluster{c, other}, 2, func(c *Cluster) (*version.Version, error) {
		var info struct {
			GitVersion string `json:"gitVersion"`
		}
		if err := read(ctx, c.rest.Get().AbsPath("/version"), &info); err != nil {
			return nil, err
		}
		return version.ParseMajorMinor(info.GitVersion)
	})
	return err == nil && releases[0].AtLeast(releases[1])
}

// Retry repeats a request that failed for a passing reason. client-go itself waits out a 429.
func Retry(ctx context.Context, request func() error) error {
	const attempts = 6
	for attempt := 1; ; attempt++ {
		err := request()
		passing := apierrors.IsInternalError(err) || apierrors.IsServerTimeout(err) || apierrors.IsTooManyRequests(err) ||
			apierrors.IsServiceUnavailable(err) || utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
		if !passing || attempt == attempts {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(25 * time.Millisecond << attempt):
		}
	}
}

func (c *Cluster) request(t Type, namespace string) *rest.Request {
	root := "/apis/"
	if t.Group == "" {
		root = "/api/"
	}
	return c.rest.Get().AbsPath(root+t.GroupVersion()).NamespaceIfScoped(namespace, t.Namespaced).Resource(t.Name).SetHeader("Accept", "application/json")
}

func read(ctx context.Context, request *rest.Request, into any) error {
	return Retry(ctx, func() error {
		result := request.Do(ctx)
		if err := result.Error(); err != nil {
			return err
		}
		body, _ := result.Raw()
		return json.Unmarshal(body, into)
	})
}

// Get returns one object, or nil if there is none.
func (c *Cluster) Get(ctx context.Context, t Type, namespace, name string) (map[string]any, error) {
	var object map[string]any
	if err := read(ctx, c.request(t, namespace).Name(name), &object); !apierrors.IsNotFound(err) {
		return object, err
	}
	return nil, nil
}

// GetKind is Get for a kind such as Deployment.apps. A cluster has no object of a kind that it does not serve.
func (c *Cluster) GetKind(ctx context.Context, id ownership.ID) (map[string]any, error) {
	if t, served := c.Types.Named(id.Kind); served {
		return c.Get(ctx, t, id.Namespace, id.Name)
	}
	return nil, nil
}

// List returns a type's objects, a page at a time.
func (c *Cluster) List(ctx context.Context, t Type, namespace, selector string) ([]map[string]any, error) {
	var objects []map[string]any
	for next, restarts := "", 0; ; {
		var page struct {
			Metadata metav1.ListMeta  `json:"metadata"`
			Items    []map[string]any `json:"items"`
		}
		request := c.request(t, namespace).Param("limit", pageSize)
		for name, value := range map[string]string{"labelSelector": selector, "continue": next} {
			if value != "" {
				request.Param(name, value)
			}
		}
		err := read(ctx, request, &page)
		if apierrors.IsResourceExpired(err) && restarts < 3 {
			objects, next, restarts = nil, "", restarts+1
			continue
		} else if err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			item["apiVersion"], item["kind"] = t.GroupVersion(), t.Kind
		}
		if objects, next = append(objects, page.Items...), page.Metadata.Continue; next == "" {
			return objects, nil
		}
	}
}

// Names returns the names of a type's objects, apart from those that are being deleted.
func (c *Cluster) Names(ctx context.Context, t Type, namespace string) (map[string]bool, error) {
	client, err := metadata.NewForConfigAndClient(c.Config, c.HTTP)
	if err != nil {
		return nil, err
	}
	names := map[string]bool{}
	resource := client.Resource(schema.GroupVersionResource{Group: t.Group, Version: t.Version, Resource: t.Name}).Namespace(namespace)
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return resource.List(ctx, options)
	})
	return names, Retry(ctx, func() error {
		return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
			if object, ok := item.(metav1.Object); ok && object.GetDeletionTimestamp() == nil {
				names[object.GetName()] = true
			}
			return nil
		})
	})
}
