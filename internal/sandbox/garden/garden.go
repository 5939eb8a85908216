// Package garden is a stand-in for Gardener: a real API server with a Shoot CRD, a few of Gardener's
// admission rules, and the adminkubeconfig subresource. It creates no clusters.
package garden

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/graft-fleet/graft/internal/sandbox"
)

// StandInUser makes the stand-in's own requests, those of this package's helpers included.
const StandInUser = "gardener-stand-in"

// Shoots is the resource that the stand-in serves.
var Shoots = schema.GroupVersionResource{Group: "core.gardener.cloud", Version: "v1beta1", Resource: "shoots"}

//go:embed manifests.yaml
var manifests []byte

// Garden is a running stand-in. Its Config, Kubeconfig and users lead to a proxy in front of the API
// server, which adds adminkubeconfig.
type Garden struct {
	*sandbox.ControlPlane
	// Identity is the value in kube-system/cluster-identity.
	Identity string

	backend *rest.Config // The API server itself, with no credential.
	core    kubernetes.Interface
	shoots  dynamic.NamespaceableResourceInterface
	servers []*sandbox.HTTPServer

	// A Shoot without a server gets this authority, and an address under this URL.
	absentCA  *sandbox.Authority
	absentURL string

	mu          sync.Mutex // Guards the fields below.
	authorities []*sandbox.Authority
	issued      map[types.NamespacedName]int
	followers   map[types.UID]*sandbox.ControlPlane
}

// Start starts a garden. Its name, "garden" by default, is also its identity.
func Start(ctx context.Context, opts sandbox.Options) (*Garden, error) {
	opts.Name = cmp.Or(opts.Name, "garden")
	cp, err := sandbox.Start(ctx, opts)
	if err != nil {
		return nil, err
	}
	g := &Garden{
		ControlPlane: cp,
		Identity:     cp.Name,
		backend:      rest.AnonymousClientConfig(cp.Config),
		issued:       map[types.NamespacedName]int{},
		followers:    map[types.UID]*sandbox.ControlPlane{},
	}
	for _, step := range []func(context.Context) error{g.connect, g.install, g.startAdmission, g.startAbsentServer, g.startProxy} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(fmt.Errorf("start the Gardener stand-in: %w", err), g.Stop())
		}
	}
	return g, nil
}

// Stop ends the garden, but not the servers of its Shoots.
func (g *Garden) Stop() error {
	err := g.ControlPlane.Stop()
	for _, server := range g.servers {
		err = errors.Join(err, server.Stop())
	}
	return err
}

// User is like ControlPlane.User, through the proxy.
func (g *Garden) User(name string, groups ...string) (*rest.Config, []byte, error) {
	config, _, err := g.ControlPlane.User(name, groups...)
	if err != nil {
		return nil, nil, err
	}
	config.Host = g.Config.Host
	kubeconfig, err := sandbox.Kubeconfig(g.Name, config)
	return config, kubeconfig, err
}

func (g *Garden) connect(context.Context) error {
	config, _, err := g.ControlPlane.User(StandInUser, "system:masters")
	if err != nil {
		return err
	}
	config.UserAgent = StandInUser
	config.WarningHandler = rest.NoWarnings{} // The server dislikes the name of Gardener's finalizer.
	if g.core, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	g.shoots = client.Resource(Shoots)
	return nil
}

func (g *Garden) install(ctx context.Context) error {
	if err := g.InstallCRDs(ctx, manifests); err != nil {
		return err
	}
	_, err := g.core.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "cluster-identity"},
		Data:       map[string]string{"cluster-identity": g.Identity},
	}, metav1.CreateOptions{})
	return err
}

func (g *Garden) serve(handler http.Handler, authority *sandbox.Authority) (url string, err error) {
	server, err := sandbox.Serve(handler, authority)
	if err != nil {
		return "", err
	}
	g.servers = append(g.servers, server)
	return server.URL, nil
}

// startAbsentServer gives Shoots without a server an address that is ours, and that fails at once.
func (g *Garden) startAbsentServer(context.Context) (err error) {
	if g.absentCA, err = sandbox.NewAuthority("absent"); err != nil {
		return err
	}
	g.absentURL, err = g.serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this Shoot has no API server", http.StatusServiceUnavailable)
	}), g.absentCA)
	return err
}

func (g *Garden) startProxy(context.Context) error {
	handler, err := g.proxy()
	if err != nil {
		return err
	}
	config := rest.CopyConfig(g.Config)
	if config.Host, err = g.serve(handler, g.CA); err != nil {
		return err
	}
	g.Config = config
	if g.Kubeconfig, err = sandbox.Kubeconfig(g.Name, config); err != nil {
		return err
	}
	return os.WriteFile(g.KubeconfigPath, g.Kubeconfig, 0o600)
}

// AddServer lets adminkubeconfig sign for a server: it does so for any Shoot whose CA ConfigMap holds
// that server's CA. CreateShoot calls it.
func (g *Garden) AddServer(server *sandbox.ControlPlane) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.Contains(g.authorities, server.CA) {
		g.authorities = append(g.authorities, server.CA)
	}
}

func (g *Garden) signerFor(bundle string) *sandbox.Authority {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, authority := range g.authorities {
		if strings.Contains(bundle, strings.TrimSpace(string(authority.PEM))) {
			return authority
		}
	}
	return g.absentCA
}
