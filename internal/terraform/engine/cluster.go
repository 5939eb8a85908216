// Package engine reads, writes, deletes and awaits objects for every resource type of the provider.
package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

type groupVersion = kubeschema.GroupVersion

// Resource is a managed resource type of this provider.
type Resource = schema.Resource[*Cluster]

// Source is a data source or an ephemeral resource of this provider.
type Source = schema.Source[*Cluster]

// ErrUnknownCluster says that the provider block depends on values that only the apply will tell.
var ErrUnknownCluster = errors.New("the provider block depends on values that are not known before the apply; " +
	"add depends_on for the cluster to this block, so that it waits for them")

// Cluster is a configured provider block. It connects on first use, since a plan may need no connection.
type Cluster struct {
	// Client and Discovery return ErrUnknownCluster while the block has unknown values.
	Client    func() (client.Client, error)
	Discovery func() (*discovery.DiscoveryClient, error)
	// Journal may be nil.
	Journal *Journal

	config          func() (*rest.Config, error)
	catalogue       func() *ownership.Catalogue
	reportUnmanaged bool
	ignored         map[string][]*regexp.Regexp
	openAPI         sync.Map
}

// NewCluster checks a provider block.
func NewCluster(block schema.Values) (*Cluster, error) {
	c := &Cluster{catalogue: ownership.Default, reportUnmanaged: block["report_unmanaged"] == true, ignored: map[string][]*regexp.Regexp{}}
	for _, keys := range keyMaps {
		for _, pattern := range schema.Strings(block["ignore_"+keys]) {
			expression, err := regexp.Compile(pattern)
			if err != nil {
				return nil, &schema.Problem{Path: schema.Path{"ignore_" + keys}, Summary: "Invalid regular expression", Detail: err.Error()}
			}
			c.ignored[keys] = append(c.ignored[keys], expression)
		}
	}
	if files := schema.Strings(block["rules"]); len(files) > 0 {
		catalogue, err := ownership.Load(files...)
		if err != nil {
			return nil, &schema.Problem{Path: schema.Path{"rules"}, Summary: "Invalid rules", Detail: err.Error()}
		}
		c.catalogue = func() *ownership.Catalogue { return catalogue }
	}
	c.config = sync.OnceValues(func() (*rest.Config, error) {
		if !schema.Known(block) {
			return nil, ErrUnknownCluster
		}
		return settings(block).restConfig()
	})
	c.Client = sync.OnceValues(func() (client.Client, error) {
		config, err := c.config()
		if err != nil {
			return nil, err
		}
		return client.New(config, client.Options{})
	})
	c.Discovery = sync.OnceValues(func() (*discovery.DiscoveryClient, error) {
		config, err := c.config()
		if err != nil {
			return nil, err
		}
		return discovery.NewDiscoveryClientForConfig(config)
	})
	return c, nil
}

// server returns the API server's address, or nothing if that is not known.
func (c *Cluster) server() string {
	if config, err := c.config(); err == nil {
		return config.Host
	}
	return ""
}

// Stub returns an object that has only the identity.
func Stub(id schema.Identity) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(id.APIVersion)
	object.SetKind(id.Kind)
	object.SetName(id.Name)
	object.SetNamespace(id.Namespace)
	return object
}

// IdentityOf returns the identity of an object or a manifest. Parts that are unknown are empty.
func IdentityOf(object any) schema.Identity {
	return schema.Identity{
		APIVersion: schema.As[string](object, "apiVersion"), Kind: schema.As[string](object, "kind"),
		Namespace: schema.As[string](object, "metadata", "namespace"), Name: schema.As[string](object, "metadata", "name"),
	}
}

// Describe names an object in a message.
func Describe(id schema.Identity) string {
	return apply.Ref{Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}.String()
}

// Locate puts a namespaced object without a namespace into "default", and any other into none.
func (c *Cluster) Locate(id schema.Identity) (schema.Identity, error) {
	kube, err := c.Client()
	if err != nil {
		return id, err
	}
	namespaced, err := kube.IsObjectNamespaced(Stub(id))
	if err == nil && !namespaced {
		id.Namespace = ""
	} else if err == nil && id.Namespace == "" {
		id.Namespace = "default"
	}
	return id, err
}

// Get reads an object. It returns nil if the server has neither it nor its kind.
func (c *Cluster) Get(ctx context.Context, id schema.Identity) (*unstructured.Unstructured, error) {
	kube, err := c.Client()
	if err != nil {
		return nil, err
	}
	live := Stub(id)
	err = kube.Get(ctx, client.ObjectKeyFromObject(live), live)
	if meta.IsNoMatchError(err) {
		// An object outlives the API version that it was written in.
		if mapping, mapErr := kube.RESTMapper().RESTMapping(live.GroupVersionKind().GroupKind()); mapErr == nil {
			live.SetGroupVersionKind(mapping.GroupVersionKind)
			err = kube.Get(ctx, client.ObjectKeyFromObject(live), live)
		}
	}
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", Describe(id), err)
	}
	return live, nil
}

// Filled reports whether the intent leaves a value empty, and the server or a known controller has filled it.
func (c *Cluster) Filled(o *apply.Observed) bool {
	switch o.Want.(type) {
	case string, []any:
		return schema.Empty(o.Want) && !schema.Empty(o.Live) && !slices.ContainsFunc(o.Owners(), func(manager string) bool {
			return c.catalogue().FieldManager(manager).Owner != ownership.Machine
		}) && len(o.Owners()) > 0
	}
	return false
}

// Observe projects the live object onto an intent. Without a record of what was accepted, as in state
// that the predecessor wrote, it accepts what one of the writers still owns.
func (c *Cluster) Observe(want schema.Values, live *unstructured.Unstructured, accepted apply.Accepted, writers ...string) (*apply.Observed, apply.Accepted) {
	var observed *apply.Observed
	if len(writers) > 0 {
		observed, accepted = apply.Accept(want, live, func(o *apply.Observed) bool { return OwnedBy(o, writers...) })
	} else {
		observed = apply.Observe(want, live, accepted)
	}
	observed.Walk(func(o *apply.Observed) bool {
		o.Drifted = o.Drifted && !c.Filled(o)
		return true
	})
	return observed, accepted
}

// OwnedBy reports whether one of the managers owns the value, or a part of it.
func OwnedBy(o *apply.Observed, managers ...string) bool {
	return slices.ContainsFunc(o.Owners(), func(owner string) bool { return slices.Contains(managers, owner) })
}

var keyMaps = []string{"annotations", "labels"}

// PeoplesKeys returns the "labels" or "annotations" of the metadata at path that no machine or tool wrote,
// and that the provider block does not ignore.
func (c *Cluster) PeoplesKeys(live *unstructured.Unstructured, keys string, path ...string) []string {
	inspection := c.catalogue().Inspect(live.Object)
	if len(path) > 0 {
		inspection = inspection.Nested(path...)
	}
	judge := inspection.Label
	if keys == "annotations" {
		judge = inspection.Annotation
	}
	all := schema.As[schema.Values](live.Object, append(slices.Clip(path), "metadata", keys)...)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool {
		return !judge(key).Travels() || slices.ContainsFunc(c.ignored[keys], func(r *regexp.Regexp) bool { return r.MatchString(key) })
	})
}

// MetadataPaths lead to an object's own metadata and to that of its templates.
var MetadataPaths = [][]string{nil, {"spec", "template"}, {"spec", "jobTemplate"}, {"spec", "jobTemplate", "spec", "template"}}

// Unmanaged returns a warning about people's keys that the intent lacks, if the provider block asks for one.
func (c *Cluster) Unmanaged(want schema.Values, live *unstructured.Unstructured) error {
	if !c.reportUnmanaged {
		return nil
	}
	var found []string
	for _, path := range MetadataPaths {
		for _, keys := range keyMaps {
			where := append(slices.Clip(path), "metadata", keys)
			for _, key := range c.PeoplesKeys(live, keys, path...) {
				if schema.Get(schema.Get(want, where...), key) == nil {
					found = append(found, fmt.Sprintf("%s[%q]", strings.Join(where, "."), key))
				}
			}
		}
	}
	if len(found) == 0 {
		return nil
	}
	return &schema.Problem{
		Warning: true, Summary: "Unmanaged keys on " + Describe(IdentityOf(live.Object)),
		Detail: "The configuration lacks these keys, which stay as they are:\n" + strings.Join(found, "\n"),
	}
}
