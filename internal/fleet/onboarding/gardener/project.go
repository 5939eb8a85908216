package gardener

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/fleet/remote"
)

const (
	// KeyAuthentication is the key of a ConfigMap that holds an AuthenticationConfiguration.
	KeyAuthentication = "config.yaml"
	// CASuffix turns a Shoot's name into that of its CA ConfigMap.
	CASuffix = ".ca-cluster"
	// KeyCA is the key of that ConfigMap.
	KeyCA = "ca.crt"
	// AdminKubeconfigLifetime is the shortest that Gardener grants.
	AdminKubeconfigLifetime = 10 * time.Minute

	shootsResource = "shoots"
	requestTimeout = 30 * time.Second
)

var codecs = sync.OnceValue(func() serializer.CodecFactory {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(GroupVersion.WithKind("Shoot"), &Shoot{})
	scheme.AddKnownTypeWithName(GroupVersion.WithKind("ShootList"), &shootList{})
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.ConfigMap{}, &corev1.ConfigMapList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	return serializer.NewCodecFactory(scheme)
})

// Project is one garden namespace, as one credential sees it. Methods without a context read its cache.
type Project struct {
	Namespace string

	conn             *remote.Conn
	shootAPI, v1API  rest.Interface
	shoots           *mirror[*Shoot]
	configMaps       *mirror[*corev1.ConfigMap]
	configMapWriters sync.Map // From a name to its *sync.Mutex.

	mu        sync.RWMutex // Guards the two below.
	garden    string
	listeners map[*Listener]struct{}
}

// Open prepares a project, and makes no request. The caller must Close it.
func Open(pool *remote.Pool, kubeconfig []byte, namespace string) (*Project, error) {
	conn, err := pool.Open(kubeconfig)
	if err != nil {
		return nil, err
	}
	p := &Project{Namespace: namespace, conn: conn, listeners: map[*Listener]struct{}{}}
	if p.shootAPI, err = restClient(conn, "/apis", GroupVersion, runtime.ContentTypeJSON); err == nil {
		p.v1API, err = restClient(conn, "/api", corev1.SchemeGroupVersion, runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	p.shoots, p.configMaps = p.newShootMirror(), p.newConfigMapMirror()
	return p, nil
}

func restClient(conn *remote.Conn, path string, version schema.GroupVersion, accept string) (rest.Interface, error) {
	config := rest.CopyConfig(conn.Config)
	config.APIPath, config.GroupVersion = path, &version
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, accept
	config.NegotiatedSerializer = codecs().WithoutConversion()
	return rest.RESTClientForConfigAndClient(config, conn.Streaming)
}

// Close ends the project's watches and requests.
func (p *Project) Close() { p.conn.Close() }

// Closed reports whether Close was called.
func (p *Project) Closed() bool { return p.conn.Context().Err() != nil }

// Client reaches the garden, for ConfigMaps and for patches to [Shoot.Patchable].
func (p *Project) Client() client.Client { return p.conn.Client }

// Garden identifies the garden: by its cluster identity, or by its URL if it shows none.
func (p *Project) Garden() string {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.garden
}

// IsAddress reports whether a result of Garden is only a URL.
func IsAddress(garden string) bool { return strings.Contains(garden, "://") }

// Shoot returns a Shoot, or nil.
func (p *Project) Shoot(name string) *Shoot { return p.shoots.get(name) }

// Shoots returns all Shoots, in no order.
func (p *Project) Shoots() []*Shoot { return p.shoots.all() }

// ConfigMap returns a ConfigMap with a CA bundle or an authentication configuration, or nil. It is read-only, and lacks other data.
func (p *Project) ConfigMap(name string) *corev1.ConfigMap { return p.configMaps.get(name) }

// CA returns a Shoot's CA bundle, which is empty until Gardener has published it.
func (p *Project) CA(shoot string) string {
	if configMap := p.ConfigMap(shoot + CASuffix); configMap != nil {
		return configMap.Data[KeyCA]
	}
	return ""
}

// LockConfigMap makes the Shoots that share a ConfigMap take turns, so that a change is written once.
func (p *Project) LockConfigMap(name string) (unlock func()) {
	found, _ := p.configMapWriters.LoadOrStore(name, &sync.Mutex{})
	lock := found.(*sync.Mutex)
	lock.Lock()
	return lock.Unlock
}

func (p *Project) readGarden(ctx context.Context) (string, error) {
	const identity = "cluster-identity"
	var configMap corev1.ConfigMap
	err := p.conn.Client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: identity}, &configMap)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return "", err
	}
	return cmp.Or(configMap.Data[identity], p.conn.Config.Host), nil
}

func (p *Project) shootRequest(verb string) *rest.Request {
	return p.shootAPI.Verb(verb).Namespace(p.Namespace).Resource(shootsResource).Timeout(requestTimeout)
}

// ReadShoot reads a Shoot from the garden itself.
func (p *Project) ReadShoot(ctx context.Context, name string) (*Shoot, error) {
	shoot := &Shoot{}
	return shoot, p.shootRequest("GET").Name(name).Do(ctx).Into(shoot)
}

// Patchable returns a Shoot in the form that a client can patch.
func (s *Shoot) Patchable() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: s.Content()}
}

// ConfirmGone returns nil only on proof that a Shoot no longer exists: the garden that had it must say so
// twice, by name and in a list. A 404 from a proxy, or for a missing API, is no proof.
func (p *Project) ConfirmGone(ctx context.Context, garden, name string, uid types.UID) error {
	switch current, err := p.readGarden(ctx); {
	case err != nil:
		return err
	case current != garden:
		return fmt.Errorf("the credential leads to garden %q, not %q", current, garden)
	}
	stillThere := errors.New("the garden still has it")
	switch shoot, err := p.ReadShoot(ctx, name); {
	case err == nil && (shoot.UID == uid || shoot.UID == ""):
		return stillThere
	case err != nil && !namesMissingShoot(err, name):
		return err
	}
	var list shootList
	if err := p.shootRequest("GET").Param("fieldSelector", fields.OneTermEqualSelector("metadata.name", name).String()).Do(ctx).Into(&list); err != nil {
		return err
	}
	if list.ResourceVersion == "" {
		return errors.New("the answer is not a list of Shoots")
	}
	for i := range list.Items {
		if list.Items[i].UID == uid {
			return stillThere
		}
	}
	return nil
}

func namesMissingShoot(err error, name string) bool {
	var status apierrors.APIStatus
	// client-go fills in the details of a bare 404 from its own request, and marks it as unexpected.
	if !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) || !errors.As(err, &status) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Name == name && details.Kind == shootsResource
}

// AdminKubeconfig has Gardener sign a short-lived credential for a Shoot.
func (p *Project) AdminKubeconfig(ctx context.Context, name string) ([]byte, error) {
	request := fmt.Appendf(nil, `{"apiVersion":"authentication.gardener.cloud/v1alpha1","kind":"AdminKubeconfigRequest","spec":{"expirationSeconds":%d}}`,
		int(AdminKubeconfigLifetime.Seconds()))
	result := p.shootRequest("POST").Name(name).SubResource("adminkubeconfig").
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(request).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw() // Its error is the one above.
	var reply struct{ Status struct{ Kubeconfig []byte } }
	if json.Unmarshal(body, &reply) != nil || len(reply.Status.Kubeconfig) == 0 {
		return nil, errors.New("the garden's answer holds no kubeconfig")
	}
	return reply.Status.Kubeconfig, nil
}
