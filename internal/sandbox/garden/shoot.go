package garden

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/graft-fleet/graft/internal/sandbox"
)

const (
	caSuffix = ".ca-cluster"
	caKey    = "ca.crt"
)

type object = map[string]any

// ShootOptions describe a Shoot object.
type ShootOptions struct {
	Namespace, Name        string
	Labels, Annotations    map[string]string
	Workerless, Hibernated bool
	// Spec replaces top-level fields of the default spec.
	Spec map[string]any
	// Server is the API server behind the Shoot. Several Shoots may share one. Without it, the Shoot
	// has an address of its own that answers every request with 503.
	Server *sandbox.ControlPlane
	// ApplyAuthentication makes each reconcile of the Shoot replace Server's authentication
	// configuration with the ConfigMap that the Shoot names.
	ApplyAuthentication bool
	// NoAddress and NoCA leave the Shoot as it is early in its creation.
	NoAddress, NoCA bool
}

// Address is an entry of status.advertisedAddresses.
type Address struct {
	Name string `json:"name"`
	URL  string `json:"url"`
}

// Shoot changes a Shoot object as Gardener or its owner would.
type Shoot struct {
	Namespace, Name string
	UID             types.UID
	// URL and CA are the Shoot's first address and bundle, or what they would be without NoAddress and NoCA.
	URL string
	CA  []byte

	garden *Garden
}

// CreateShoot creates a Shoot that has been reconciled successfully, and its CA ConfigMap.
func (g *Garden) CreateShoot(ctx context.Context, opts ShootOptions) (*Shoot, error) {
	provider := object{"type": "local"}
	if !opts.Workerless {
		provider["workers"] = []any{object{"name": "pool", "minimum": 1, "maximum": 2, "machine": object{"type": "local"}}}
	}
	spec := object{"region": "local", "provider": provider, "kubernetes": object{"version": sandbox.KubernetesVersion}}
	if opts.Hibernated {
		spec["hibernation"] = object{"enabled": true}
	}
	maps.Copy(spec, opts.Spec)
	manifest := &unstructured.Unstructured{Object: object{"spec": spec}}
	manifest.SetNamespace(opts.Namespace)
	manifest.SetName(opts.Name)
	manifest.SetLabels(opts.Labels)
	manifest.SetAnnotations(opts.Annotations)
	return g.CreateShootFrom(ctx, manifest, opts)
}

// CreateShootFrom is CreateShoot with the metadata and spec of a manifest, in place of those in opts.
func (g *Garden) CreateShootFrom(ctx context.Context, manifest *unstructured.Unstructured, opts ShootOptions) (*Shoot, error) {
	manifest.SetGroupVersionKind(Shoots.GroupVersion().WithKind("Shoot"))
	created, err := g.shoots.Namespace(manifest.GetNamespace()).Create(ctx, manifest, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	s := &Shoot{Namespace: created.GetNamespace(), Name: created.GetName(), UID: created.GetUID(), garden: g}
	s.URL, s.CA = g.absentURL+"/"+s.Namespace+"/"+s.Name, g.absentCA.PEM
	if opts.Server != nil {
		s.URL, s.CA = opts.Server.Config.Host, opts.Server.CA.PEM
		g.AddServer(opts.Server)
		if opts.ApplyAuthentication {
			if err := g.follow(ctx, created, opts.Server); err != nil {
				return nil, err
			}
		}
	}
	if !opts.NoCA {
		if err := s.SetCA(ctx, s.CA); err != nil {
			return nil, err
		}
	}
	hibernated, _, _ := unstructured.NestedBool(created.Object, "spec", "hibernation", "enabled")
	status := object{
		"hibernated":    hibernated,
		"lastOperation": object{"type": "Create", "state": "Succeeded", "progress": 100},
	}
	if !opts.NoAddress {
		status["advertisedAddresses"] = []Address{{Name: "external", URL: s.URL}}
	}
	return s, s.patch(ctx, object{"status": status}, "status")
}

// Get reads the Shoot.
func (s *Shoot) Get(ctx context.Context) (*unstructured.Unstructured, error) {
	return s.garden.shoots.Namespace(s.Namespace).Get(ctx, s.Name, metav1.GetOptions{})
}

// Patch sends a JSON merge patch, such as {"metadata":{"labels":{"tier":null}}}.
func (s *Shoot) Patch(ctx context.Context, patch string) error {
	return s.patch(ctx, json.RawMessage(patch))
}

// PatchStatus sends a JSON merge patch, such as {"status":{"lastOperation":{"state":"Failed"}}}.
func (s *Shoot) PatchStatus(ctx context.Context, patch string) error {
	return s.patch(ctx, json.RawMessage(patch), "status")
}

func (s *Shoot) patch(ctx context.Context, patch any, subresource ...string) error {
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = s.garden.shoots.Namespace(s.Namespace).Patch(ctx, s.Name, types.MergePatchType, data, metav1.PatchOptions{}, subresource...)
	return err
}

// SetAddress makes url the Shoot's only address, named "external".
func (s *Shoot) SetAddress(ctx context.Context, url string) error {
	return s.SetAddresses(ctx, Address{Name: "external", URL: url})
}

// SetAddresses replaces all addresses of the Shoot.
func (s *Shoot) SetAddresses(ctx context.Context, addresses ...Address) error {
	return s.patch(ctx, object{"status": object{"advertisedAddresses": addresses}}, "status")
}

// SetCA creates or changes the Shoot's CA ConfigMap. The server keeps its certificate.
func (s *Shoot) SetCA(ctx context.Context, bundle []byte) error {
	configMap := corev1ac.ConfigMap(s.Name+caSuffix, s.Namespace).
		WithLabels(map[string]string{
			"gardener.cloud/role":       "ca-cluster",
			"shoot.gardener.cloud/name": s.Name,
			"shoot.gardener.cloud/uid":  string(s.UID),
		}).
		WithOwnerReferences(metav1ac.OwnerReference().
			WithAPIVersion(Shoots.GroupVersion().String()).WithKind("Shoot").WithName(s.Name).WithUID(s.UID).WithController(true)).
		WithData(map[string]string{caKey: string(bundle)})
	_, err := s.garden.core.CoreV1().ConfigMaps(s.Namespace).Apply(ctx, configMap, metav1.ApplyOptions{FieldManager: StandInUser, Force: true})
	return err
}

// SetHibernated sets the wish and the state. The server, if there is one, keeps running.
func (s *Shoot) SetHibernated(ctx context.Context, hibernated bool) error {
	if err := s.patch(ctx, object{"spec": object{"hibernation": object{"enabled": hibernated}}}); err != nil {
		return err
	}
	return s.patch(ctx, object{"status": object{"hibernated": hibernated}}, "status")
}

// Terminate starts the deletion. The Shoot stays, with a deletionTimestamp, until Delete.
func (s *Shoot) Terminate(ctx context.Context) error {
	metadata := object{"annotations": object{deletionConfirmation: "true"}, "finalizers": []string{"gardener"}}
	if err := s.patch(ctx, object{"metadata": metadata}); err != nil {
		return err
	}
	return s.garden.shoots.Namespace(s.Namespace).Delete(ctx, s.Name, metav1.DeleteOptions{})
}

// Delete removes the Shoot and then its CA ConfigMap.
func (s *Shoot) Delete(ctx context.Context) error {
	if err := s.Terminate(ctx); err != nil {
		return err
	}
	if err := s.patch(ctx, object{"metadata": object{"finalizers": nil}}); err != nil {
		return err
	}
	return s.garden.core.CoreV1().ConfigMaps(s.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{},
		metav1.ListOptions{LabelSelector: "shoot.gardener.cloud/uid=" + string(s.UID)})
}

// Reconciles counts the reconciles that were asked for with the operation annotation.
// Each raised the Shoot's generation, as does a change of its spec.
func (s *Shoot) Reconciles(ctx context.Context) (int, error) {
	shoot, err := s.garden.readShoot(ctx, s.key())
	if err != nil {
		return 0, err
	}
	return shoot.Reconciles, nil
}

// AdminKubeconfigs counts the admin kubeconfigs that were issued under the Shoot's name.
func (s *Shoot) AdminKubeconfigs() int {
	s.garden.mu.Lock()
	defer s.garden.mu.Unlock()
	return s.garden.issued[s.key()]
}

func (s *Shoot) key() types.NamespacedName {
	return types.NamespacedName{Namespace: s.Namespace, Name: s.Name}
}

// shootFields is what the stand-in reads of a Shoot.
type shootFields struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     object            `json:"spec"`
	Status   struct {
		AdvertisedAddresses []Address `json:"advertisedAddresses"`
		LastOperation       struct {
			State string `json:"state"`
		} `json:"lastOperation"`
	} `json:"status"`
	// Reconciles is outside metadata and status, so that raising it raises the generation.
	Reconciles int `json:"standInReconciles"`
}

func (f *shootFields) authenticationConfigMap() string {
	name, _, _ := unstructured.NestedString(f.Spec, "kubernetes", "kubeAPIServer", "structuredAuthentication", "configMapName")
	return name
}

func (g *Garden) readShoot(ctx context.Context, key types.NamespacedName) (*shootFields, error) {
	shoot, err := g.shoots.Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return fieldsOf(shoot)
}

func fieldsOf(shoot *unstructured.Unstructured) (*shootFields, error) {
	fields := &shootFields{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(shoot.Object, fields); err != nil {
		return nil, fmt.Errorf("read Shoot %s: %w", shoot.GetName(), err)
	}
	return fields, nil
}
