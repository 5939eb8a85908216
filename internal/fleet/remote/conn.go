package remote

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/graft-fleet/graft/internal/scheme"
	"github.com/graft-fleet/graft/internal/wary"
)

const (
	dialTimeout = 10 * time.Second
	// requestTimeout is the last bound on calls that take no context, such as discovery.
	requestTimeout = 30 * time.Second
)

// Conn is a connection to one cluster with one credential.
type Conn struct {
	// Config describes the connection. A client built from it alone opens sockets of its own, so also pass HTTP.
	Config *rest.Config
	// HTTP gives up on a request after 30 seconds. Streaming shares its sockets, and has no such limit.
	HTTP, Streaming *http.Client
	// Client reads straight from the cluster. It makes no discovery request for the most common kinds.
	Client client.Client

	sockets *connrotation.Dialer
	ctx     context.Context
	cancel  context.CancelFunc
}

// Connect prepares a connection, and makes no request. The caller must Close it.
func Connect(config *rest.Config) (*Conn, error) {
	conn := &Conn{Config: wary.Config(config)}
	conn.sockets = connrotation.NewDialer((&net.Dialer{Timeout: dialTimeout, KeepAlive: 30 * time.Second}).DialContext)
	conn.Config.Dial = conn.sockets.DialContext
	conn.Config.QPS = -1
	conn.Config.WarningHandlerWithContext = rest.NoWarnings{}
	if conn.Config.Proxy == nil {
		// With a proxy function, client-go keeps the transport out of its process-wide cache.
		conn.Config.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	if conn.Config.UserAgent == "" {
		conn.Config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	transport, err := rest.TransportFor(conn.Config)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig is not usable: %w", err)
	}
	// client-go adds the credential to every request, so a redirect could carry it to another host.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	conn.HTTP = &http.Client{Transport: transport, CheckRedirect: stay, Timeout: requestTimeout}
	conn.Streaming = &http.Client{Transport: transport, CheckRedirect: stay}
	discovered, err := apiutil.NewDynamicRESTMapper(conn.Config, conn.HTTP)
	if err != nil {
		return nil, err
	}
	mapper := apimeta.FirstHitRESTMapper{MultiRESTMapper: apimeta.MultiRESTMapper{commonKinds, discovered}}
	if conn.Client, err = client.New(conn.Config, client.Options{HTTPClient: conn.HTTP, Scheme: scheme.Get(), Mapper: mapper}); err != nil {
		return nil, err
	}
	conn.ctx, conn.cancel = context.WithCancel(context.Background())
	return conn, nil
}

// Context ends when the connection is closed or replaced. Watches run under it.
func (c *Conn) Context() context.Context { return c.ctx }

// Close ends the connection's watches and closes its sockets.
func (c *Conn) Close() {
	c.cancel()
	c.closeSockets()
}

func (c *Conn) closeSockets() {
	// An idle socket has a timer, which would hold its buffers for a further 90 seconds.
	utilnet.CloseIdleConnectionsFor(c.HTTP.Transport)
	c.sockets.CloseAll()
}

// retire ends the watches, and lets requests that are under way finish.
func (c *Conn) retire() {
	c.cancel()
	time.AfterFunc(requestTimeout, c.closeSockets)
}

var commonKinds = func() apimeta.RESTMapper {
	mapper := apimeta.NewDefaultRESTMapper(nil)
	for _, kind := range []string{"ConfigMap", "Secret", "ServiceAccount"} {
		mapper.Add(corev1.SchemeGroupVersion.WithKind(kind), apimeta.RESTScopeNamespace)
	}
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), apimeta.RESTScopeRoot)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Node"), apimeta.RESTScopeRoot)
	mapper.Add(rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), apimeta.RESTScopeRoot)
	mapper.Add(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"), apimeta.RESTScopeRoot)
	mapper.Add(schema.GroupVersionKind{Group: "core.gardener.cloud", Version: "v1beta1", Kind: "Shoot"}, apimeta.RESTScopeNamespace)
	return mapper
}()
