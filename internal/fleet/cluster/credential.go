package cluster

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/remote"
)

// hubUser names the hub's user in its kubeconfig, and its ServiceAccount and binding in a cluster.
const hubUser = "greenhouse"

// credential is the content of the hub's own kubeconfig for a cluster.
type credential struct {
	server *clientcmdapi.Cluster
	token  string
}

// storedCredential returns what the Secret's derived kubeconfig holds. server is nil if there is none.
func storedCredential(secret *corev1.Secret) credential {
	current, err := remote.Parse(secret.Data[greenhouse.SecretKeyHubKubeconfig])
	if err != nil {
		return credential{}
	}
	return credential{server: current.Cluster, token: current.User.Token}
}

func (c credential) kubeconfig(secret *corev1.Secret) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		CurrentContext: secret.Name,
		Clusters:       map[string]*clientcmdapi.Cluster{secret.Name: c.server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{hubUser: {Token: c.token}},
		Contexts:       map[string]*clientcmdapi.Context{secret.Name: {Cluster: secret.Name, AuthInfo: hubUser, Namespace: secret.Namespace}},
	})
}

func (c credential) leadsTo(server *clientcmdapi.Cluster) bool {
	s := c.server
	return s != nil && s.Server == server.Server && s.TLSServerName == server.TLSServerName && s.ProxyURL == server.ProxyURL &&
		s.InsecureSkipTLSVerify == server.InsecureSkipTLSVerify && s.CertificateAuthority == server.CertificateAuthority &&
		bytes.Equal(s.CertificateAuthorityData, server.CertificateAuthorityData)
}

// oidcServer returns the address and CA that a Secret of the OIDC type gives.
func oidcServer(secret *corev1.Secret) (*clientcmdapi.Cluster, error) {
	address := secret.Annotations[greenhouse.AnnotationAPIServerURL]
	if parsed, err := url.Parse(address); err != nil || parsed.Scheme != "https" || parsed.Host == "" {
		return nil, fmt.Errorf("set the Secret's annotation %s to the API server's https URL", greenhouse.AnnotationAPIServerURL)
	}
	bundle, err := base64.StdEncoding.DecodeString(strings.TrimSpace(string(secret.Data[greenhouse.SecretKeyCA])))
	if err != nil || !x509.NewCertPool().AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("set the Secret's key %s to the base64 text of the CA's PEM; under data it is then encoded twice", greenhouse.SecretKeyCA)
	}
	return &clientcmdapi.Cluster{Server: address, CertificateAuthorityData: bundle}, nil
}

// claims are what a token says of itself. They are not verified, and serve only to schedule and compare.
type claims struct {
	Subject    string `json:"sub"`
	IssuedAt   int64  `json:"iat"`
	Expiry     int64  `json:"exp"`
	Kubernetes struct {
		ServiceAccount struct {
			UID string `json:"uid"`
		} `json:"serviceaccount"`
	} `json:"kubernetes.io"`
}

// claims returns the zero value for a token that is no JWT, which is then due at once.
func (c credential) claims() claims {
	var parsed claims
	if parts := strings.Split(c.token, "."); len(parts) == 3 {
		if payload, err := base64.RawURLEncoding.DecodeString(parts[1]); err != nil || json.Unmarshal(payload, &parsed) != nil {
			return claims{}
		}
	}
	return parsed
}

// renewal returns when to replace a token that was asked to last for validity.
func (c claims) renewal(validity, before time.Duration) time.Time {
	lifetime := time.Duration(c.Expiry-c.IssuedAt) * time.Second
	switch {
	case c.Expiry == 0 || lifetime > validity+time.Minute:
		return time.Time{}
	case lifetime < before+before/10:
		// The cluster caps its tokens, and a new one would be due at once.
		before = lifetime / 2
	}
	return time.Unix(c.Expiry, 0).Add(-before)
}
