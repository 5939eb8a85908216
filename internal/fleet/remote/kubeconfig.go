// Package remote connects to other clusters with kubeconfigs that tenants supply.
package remote

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/lru"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/pkg/yamltext"
)

// Policy says what a kubeconfig may do inside the operator's Pod, which can read all of the hub's Secrets.
// The zero value allows only inline credentials.
type Policy struct {
	AllowExec  bool
	AllowFiles bool
}

// Current is the cluster and user of a kubeconfig's current context.
type Current struct {
	Cluster *clientcmdapi.Cluster
	User    *clientcmdapi.AuthInfo
}

// SyntaxError says that a text could not be read as a kubeconfig at all.
type SyntaxError struct{ message string }

func (e *SyntaxError) Error() string { return e.message }

var lineNumber = regexp.MustCompile(`line \d+`)

// recentlyParsed maps a text's digest to its Current. Three controllers read each kubeconfig of a cluster that joins.
var recentlyParsed = lru.New(4 * DefaultTurns)

// Parse returns a kubeconfig's current context. It opens no file and runs nothing.
func Parse(kubeconfig []byte) (Current, error) {
	digest := sha256.Sum256(kubeconfig)
	found, _ := recentlyParsed.Get(digest)
	current, known := found.(Current)
	if !known {
		var err error
		if current, err = parse(kubeconfig); err != nil {
			return Current{}, err
		}
		recentlyParsed.Add(digest, current)
	}
	return Current{current.Cluster.DeepCopy(), current.User.DeepCopy()}, nil
}

func parse(kubeconfig []byte) (Current, error) {
	if err := yamltext.CheckAliases(kubeconfig); err != nil {
		return Current{}, &SyntaxError{"the kubeconfig: " + err.Error()}
	}
	file, err := clientcmd.Load(kubeconfig)
	if err != nil {
		// The parser's message may quote a credential.
		if _, fault := yamltext.Parse(kubeconfig); fault != nil && lineNumber.MatchString(err.Error()) {
			return Current{}, &SyntaxError{"the kubeconfig is not valid YAML at " + fault.Error()}
		}
		return Current{}, &SyntaxError{"the text is not a kubeconfig; check it with kubectl config view, and that it is base64-encoded only once"}
	}
	context := file.Contexts[file.CurrentContext]
	if context == nil {
		return Current{}, errors.New("the kubeconfig has no current context; set current-context to one of its contexts")
	}
	current := Current{Cluster: file.Clusters[context.Cluster], User: file.AuthInfos[context.AuthInfo]}
	if current.Cluster == nil || current.Cluster.Server == "" {
		return Current{}, fmt.Errorf("the kubeconfig has no server for cluster %q of its current context", context.Cluster)
	}
	if current.User == nil {
		return Current{}, fmt.Errorf("the kubeconfig has no user %q, which its current context names", context.AuthInfo)
	}
	return current, nil
}

// Config turns a kubeconfig into a client configuration, if the policy allows what it contains.
func (p Policy) Config(kubeconfig []byte) (*rest.Config, error) {
	current, err := Parse(kubeconfig)
	if err != nil {
		return nil, err
	}
	if err := p.check(current); err != nil {
		return nil, err
	}
	const name = "current"
	config, err := clientcmd.NewNonInteractiveClientConfig(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{name: current.Cluster},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: current.User},
		Contexts:  map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
	}, name, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig is not usable: %w", err)
	}
	return config, nil
}

func (p Policy) check(current Current) error {
	const execFlag, filesFlag = "--allow-kubeconfig-exec", "--allow-kubeconfig-files"
	for _, use := range []struct {
		field         string
		used, allowed bool
		flag          string
	}{
		{"exec", current.User.Exec != nil, p.AllowExec, execFlag},
		{"auth-provider", current.User.AuthProvider != nil, p.AllowExec, execFlag},
		{"tokenFile", current.User.TokenFile != "", p.AllowFiles, filesFlag},
		{"client-certificate", current.User.ClientCertificate != "", p.AllowFiles, filesFlag},
		{"client-key", current.User.ClientKey != "", p.AllowFiles, filesFlag},
		{"certificate-authority", current.Cluster.CertificateAuthority != "", p.AllowFiles, filesFlag},
	} {
		if use.used && !use.allowed {
			return fmt.Errorf("the kubeconfig uses %s, which is refused; put the credentials inline, or run the operator with %s", use.field, use.flag)
		}
	}
	return nil
}

// KubeconfigOf returns the kubeconfig that clients use from a cluster Secret: the hub's, else the user's.
func KubeconfigOf(secret *corev1.Secret) ([]byte, error) {
	for _, key := range []string{greenhouse.SecretKeyHubKubeconfig, greenhouse.SecretKeyKubeconfig} {
		if kubeconfig := secret.Data[key]; len(kubeconfig) > 0 {
			return kubeconfig, nil
		}
	}
	return nil, fmt.Errorf("the Secret %q has neither the key %s nor %s", secret.Name, greenhouse.SecretKeyHubKubeconfig, greenhouse.SecretKeyKubeconfig)
}
