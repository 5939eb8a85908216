package sandbox

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const certificateLifetime = 365 * 24 * time.Hour

// Authority is a certificate authority whose key exists only in memory.
type Authority struct {
	// PEM is the authority's own certificate.
	PEM []byte

	cert *x509.Certificate
	key  *ecdsa.PrivateKey
	// transports maps a certificate's subject to a transport with the same identity.
	transports sync.Map
}

// NewAuthority makes a self-signed authority.
func NewAuthority(name string) (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	cert, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: name + "-ca", NotBefore: time.Now().Add(-time.Minute)}, key)
	if err != nil {
		return nil, err
	}
	pem, err := certutil.EncodeCertificates(cert)
	return &Authority{PEM: pem, cert: cert, key: key}, err
}

// ServerCertificate signs a certificate for 127.0.0.1 and localhost, and returns it and its key as PEM.
func (a *Authority) ServerCertificate() (cert, key []byte, err error) {
	return a.sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.ParseIP(loopback)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		NotAfter:    time.Now().Add(certificateLifetime),
	})
}

// ClientCertificate signs a certificate for a user, and returns it and its key as PEM.
func (a *Authority) ClientCertificate(user string, groups []string, expires time.Time) (cert, key []byte, err error) {
	return a.sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		NotAfter:    expires,
	})
}

func (a *Authority) sign(template *x509.Certificate) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template.NotBefore = a.cert.NotBefore
	template.KeyUsage = x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	if err != nil {
		return nil, nil, err
	}
	if certPEM, err = certutil.EncodeCertificates(&x509.Certificate{Raw: der}); err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return certPEM, keyPEM, err
}

// User returns a client configuration and a kubeconfig for a user, who has only what RBAC grants.
func (cp *ControlPlane) User(name string, groups ...string) (*rest.Config, []byte, error) {
	cert, key, err := cp.CA.ClientCertificate(name, groups, time.Now().Add(certificateLifetime))
	if err != nil {
		return nil, nil, err
	}
	config := &rest.Config{
		Host:            cp.url,
		QPS:             -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: cp.CA.PEM, CertData: cert, KeyData: key},
	}
	kubeconfig, err := Kubeconfig(cp.Name, config)
	return config, kubeconfig, err
}

// Kubeconfig renders config's address, CA and inline credential as a kubeconfig with one context.
func Kubeconfig(name string, config *rest.Config) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken,
		}},
	})
}

// VerifyClient checks that the authority signed a client certificate and that it is still valid.
func (a *Authority) VerifyClient(cert *x509.Certificate) error {
	roots := x509.NewCertPool()
	roots.AddCert(a.cert)
	_, err := cert.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	return err
}

// TransportAsCaller lets a proxy pass a request on under the caller's identity, to a server of this authority.
// A bearer token passes by itself. A client certificate cannot, so an equal one takes its place.
func (a *Authority) TransportAsCaller(r *http.Request) (_ http.RoundTripper, err error) {
	config := &rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: a.PEM}}
	if len(r.TLS.PeerCertificates) == 0 {
		return rest.TransportFor(config)
	}
	cert := r.TLS.PeerCertificates[0]
	if err := a.VerifyClient(cert); err != nil {
		return nil, apierrors.NewUnauthorized("Unauthorized")
	}
	if transport, ok := a.transports.Load(string(cert.RawSubject)); ok {
		return transport.(http.RoundTripper), nil
	}
	config.CertData, config.KeyData, err = a.ClientCertificate(cert.Subject.CommonName, cert.Subject.Organization, time.Now().Add(certificateLifetime))
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(config)
	if err == nil {
		a.transports.Store(string(cert.RawSubject), transport)
	}
	return transport, err
}
