// Package sandbox runs real Kubernetes control planes on loopback, for the demo, tests and benchmarks.
//
// It never reads or changes the user's kubeconfig, and never uses an existing cluster.
package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
)

// Options describe a control plane. The zero value works.
type Options struct {
	// Name is the context's name in kubeconfigs. The default is "sandbox".
	Name string
	// Dir receives NAME.kubeconfig, and a folder NAME with keys and logs.
	// The default is a temporary folder that Stop removes.
	Dir string
	// ControllerManager also runs kube-controller-manager with the garbage collector and the
	// namespace, service account and role aggregation controllers.
	ControllerManager bool
	// WorkloadControllers implies ControllerManager and adds the controllers that make
	// ReplicaSets, Pods, Jobs and endpoints. There is no scheduler or kubelet, so no Pod runs.
	WorkloadControllers bool
	// Etcd is a store to share with other control planes. The default is a private one.
	Etcd *Etcd
	// AuthenticationConfig is the text of an AuthenticationConfiguration.
	AuthenticationConfig []byte
	// NoAudit turns the audit log off, and Requests with it. It is for benchmarks.
	NoAudit bool
	// APIServerFlags come last on kube-apiserver's command line.
	APIServerFlags []string
}

// ControlPlane is a running kube-apiserver with RBAC on.
type ControlPlane struct {
	Name string
	// Config is an administrator's, with no rate limit. Its Host is also the service account issuer.
	Config         *rest.Config
	Kubeconfig     []byte
	KubeconfigPath string
	// Client uses Config.
	Client kubernetes.Interface
	// CA signs the server's certificate and its users'.
	CA *Authority

	url      string
	stateDir string
	audit    *auditLog

	managerOnce sync.Once
	managerErr  error

	mu       sync.Mutex // Guards cleanups.
	cleanups []func() error
}

// Start returns once the server is ready. ctx bounds only the start: the caller must call Stop.
func Start(ctx context.Context, opts Options) (*ControlPlane, error) {
	cp := &ControlPlane{Name: cmp.Or(opts.Name, "sandbox")}
	if err := cp.start(ctx, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("start control plane %s: %w", cp.Name, err), cp.Stop())
	}
	return cp, nil
}

// Stop ends the processes. It may be called more than once.
func (cp *ControlPlane) Stop() (err error) {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	for _, cleanup := range slices.Backward(cp.cleanups) {
		err = errors.Join(err, cleanup())
	}
	cp.cleanups = nil
	return err
}

func (cp *ControlPlane) onStop(cleanup func() error) {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	cp.cleanups = append(cp.cleanups, cleanup)
}

func (cp *ControlPlane) path(file string) string { return filepath.Join(cp.stateDir, file) }

func (cp *ControlPlane) start(ctx context.Context, opts Options) error {
	if err := cp.makeStateDir(opts.Dir); err != nil {
		return err
	}
	if opts.Etcd == nil {
		etcd, err := StartEtcd(ctx, cp.stateDir)
		if err != nil {
			return err
		}
		cp.onStop(etcd.Stop)
		opts.Etcd = etcd
	}
	port, release, err := reservePort()
	if err != nil {
		return err
	}
	cp.onStop(release)
	cp.url = "https://" + loopbackAddress(port)
	if err := cp.writeCredentials(); err != nil {
		return err
	}
	if err := cp.startAPIServer(ctx, port, opts); err != nil {
		return err
	}
	if opts.ControllerManager || opts.WorkloadControllers {
		return cp.StartControllerManager(ctx, opts.WorkloadControllers)
	}
	return nil
}

func (cp *ControlPlane) makeStateDir(dir string) (err error) {
	if !filepath.IsLocal(cp.Name) || strings.ContainsAny(cp.Name, `/\`) {
		return errors.New("the name must be usable as a file name")
	}
	if dir == "" {
		if dir, err = os.MkdirTemp("", "graft-sandbox-"); err != nil {
			return err
		}
		cp.onStop(func() error { return os.RemoveAll(dir) })
	}
	if cp.stateDir, err = filepath.Abs(filepath.Join(dir, cp.Name)); err != nil {
		return err
	}
	cp.KubeconfigPath = cp.stateDir + ".kubeconfig"
	return os.MkdirAll(cp.stateDir, 0o700)
}

func (cp *ControlPlane) writeCredentials() (err error) {
	if cp.CA, err = NewAuthority(cp.Name); err != nil {
		return err
	}
	cert, key, err := cp.CA.ServerCertificate()
	if err != nil {
		return err
	}
	tokenKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	if cp.Config, cp.Kubeconfig, err = cp.User("admin", "system:masters"); err != nil {
		return err
	}
	if cp.Client, err = kubernetes.NewForConfig(cp.Config); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(cp.path("ca.crt"), cp.CA.PEM, 0o600),
		os.WriteFile(cp.path("server.crt"), cert, 0o600),
		os.WriteFile(cp.path("server.key"), key, 0o600),
		os.WriteFile(cp.path("token.key"), tokenKey, 0o600),
		os.WriteFile(cp.KubeconfigPath, cp.Kubeconfig, 0o600),
	)
}

func (cp *ControlPlane) startAPIServer(ctx context.Context, port int, opts Options) error {
	program, err := Program(ctx, "kube-apiserver")
	if err != nil {
		return err
	}
	flags := []string{
		"--bind-address=" + loopback,
		"--advertise-address=" + loopback,
		"--secure-port=" + strconv.Itoa(port),
		"--etcd-servers=" + opts.Etcd.URL,
		"--etcd-prefix=/" + cp.Name + "-" + rand.Text()[:8],
		"--tls-cert-file=" + cp.path("server.crt"),
		"--tls-private-key-file=" + cp.path("server.key"),
		"--client-ca-file=" + cp.path("ca.crt"),
		"--authorization-mode=RBAC",
		"--service-account-issuer=" + cp.url,
		"--service-account-jwks-uri=" + cp.url + "/openid/v1/jwks",
		"--service-account-key-file=" + cp.path("token.key"),
		"--service-account-signing-key-file=" + cp.path("token.key"),
		"--service-cluster-ip-range=10.0.0.0/16",
		"--allow-privileged",
		// A Pod would otherwise need its service account first, which only a controller makes.
		"--disable-admission-plugins=ServiceAccount",
		// Endpoints may not hold a loopback address.
		"--endpoint-reconciler-type=none",
		"--enable-priority-and-fairness=false",
		"--max-requests-inflight=0",
		"--max-mutating-requests-inflight=0",
		"--profiling=false",
	}
	if !opts.NoAudit {
		auditFlags, err := cp.prepareAudit()
		if err != nil {
			return err
		}
		flags = append(flags, auditFlags...)
	}
	if opts.AuthenticationConfig != nil {
		if err := cp.SetAuthenticationConfig(opts.AuthenticationConfig); err != nil {
			return err
		}
		flags = append(flags, "--authentication-config="+cp.path(authenticationFile))
	}
	server, err := startServer(program, append(flags, opts.APIServerFlags...), cp.path("kube-apiserver.log"))
	if err != nil {
		return err
	}
	cp.onStop(server.Kill)
	api := cp.Client.Discovery().RESTClient()
	return server.WaitUntil(ctx, func(ctx context.Context) error {
		for _, path := range []string{"/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"} {
			if err := api.Get().AbsPath(path).MaxRetries(0).Do(ctx).Error(); err != nil {
				return err
			}
		}
		return nil
	})
}

const authenticationFile = "authentication.yaml"

// SetAuthenticationConfig replaces the configuration of a server that started with one.
// kube-apiserver notices the change by itself, some seconds later.
func (cp *ControlPlane) SetAuthenticationConfig(config []byte) error {
	// The rename keeps the server from reading half a file.
	next := cp.path(authenticationFile + ".next")
	if err := os.WriteFile(next, config, 0o600); err != nil {
		return err
	}
	return os.Rename(next, cp.path(authenticationFile))
}
