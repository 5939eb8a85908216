package engine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/internal/version"
	"github.com/graft-fleet/graft/internal/wary"
)

// requestTimeout ends a request on a connection that has gone silent. The server gives up after a minute.
const requestTimeout = 90 * time.Second

// variables name the environment variable behind each argument of the provider block.
var variables = map[string]string{
	"config_path": "KUBE_CONFIG_PATH", "config_context": "KUBE_CTX",
	"config_context_cluster": "KUBE_CTX_CLUSTER", "config_context_auth_info": "KUBE_CTX_AUTH_INFO",
	"host": "KUBE_HOST", "token": "KUBE_TOKEN", "username": "KUBE_USER", "password": "KUBE_PASSWORD",
	"cluster_ca_certificate": "KUBE_CLUSTER_CA_CERT_DATA", "client_certificate": "KUBE_CLIENT_CERT_DATA",
	"client_key": "KUBE_CLIENT_KEY_DATA", "insecure": "KUBE_INSECURE",
	"tls_server_name": "KUBE_TLS_SERVER_NAME", "proxy_url": "KUBE_PROXY_URL",
}

// ProviderBlock returns the schema of the provider block.
func ProviderBlock() *schema.Field {
	block := schema.Root("An argument beats its variable, and both beat the kubeconfig. With nothing set, a pod uses its service account.",
		&schema.Field{Name: "config_path", Doc: "A kubeconfig. `~` is the home folder."},
		&schema.Field{Name: "config_paths", Nesting: schema.List, Doc: "Kubeconfigs to merge, instead of `config_path`. Or `KUBE_CONFIG_PATHS`, a path list."},
		&schema.Field{Name: "config_context", Doc: "The kubeconfig's context."},
		&schema.Field{Name: "config_context_cluster", Doc: "The kubeconfig's cluster."},
		&schema.Field{Name: "config_context_auth_info", Doc: "The kubeconfig's user."},
		&schema.Field{Name: "host", Doc: "The API server's address."},
		&schema.Field{Name: "token", Sensitive: true, Doc: "A bearer token."},
		&schema.Field{Name: "username", Doc: "For basic authentication."},
		&schema.Field{Name: "password", Sensitive: true, Doc: "For basic authentication."},
		&schema.Field{Name: "cluster_ca_certificate", Doc: "The server's authority, as PEM."},
		&schema.Field{Name: "client_certificate", Doc: "The client's certificate, as PEM."},
		&schema.Field{Name: "client_key", Sensitive: true, Doc: "The client's key, as PEM."},
		&schema.Field{Name: "insecure", Kind: schema.Bool, Doc: "Do not verify the server's certificate."},
		&schema.Field{Name: "tls_server_name", Doc: "The name to expect in the server's certificate."},
		&schema.Field{Name: "proxy_url", Doc: "An HTTP or SOCKS5 proxy."},
		&schema.Field{Name: "rules", Nesting: schema.List, Doc: "Files that extend the ownership catalogue."},
		&schema.Field{Name: "report_unmanaged", Kind: schema.Bool, Doc: "Warn about people's labels and annotations that the configuration lacks."},
		&schema.Field{Name: "ignore_annotations", Nesting: schema.List, Doc: "Regular expressions for annotations that are not reported or imported."},
		&schema.Field{Name: "ignore_labels", Nesting: schema.List, Doc: "The same for labels."},
		schema.Block("exec", "A credential plugin.",
			&schema.Field{Name: "api_version", Required: true},
			&schema.Field{Name: "command", Required: true},
			&schema.Field{Name: "args", Nesting: schema.List},
			&schema.Field{Name: "env", Nesting: schema.Map}),
		schema.Block("experiments", "Has no effect.", &schema.Field{Name: "manifest_resource", Kind: schema.Bool}),
	)
	for name, variable := range variables {
		block.Field(name).Doc += " Or `" + variable + "`."
	}
	return block
}

var errNoCluster = errors.New("the provider block names no cluster: set config_path or host, or KUBE_CONFIG_PATH or KUBE_HOST. " +
	"KUBECONFIG and ~/.kube/config are not read by default")

// settings are the provider block's arguments.
type settings schema.Values

func (s settings) text(name string) string {
	return cmp.Or(schema.As[string](s[name]), os.Getenv(variables[name]))
}

func (s settings) kubeconfigs() ([]string, error) {
	paths := schema.Strings(s["config_paths"])
	if path := schema.As[string](s["config_path"]); path != "" && len(paths) > 0 {
		return nil, errors.New("set config_path or config_paths, not both")
	}
	if path := s.text("config_path"); path != "" && len(paths) == 0 {
		paths = []string{path}
	}
	if len(paths) == 0 {
		paths = filepath.SplitList(os.Getenv("KUBE_CONFIG_PATHS"))
	}
	for i, path := range paths {
		if rest, found := strings.CutPrefix(path, "~"); found && (rest == "" || os.IsPathSeparator(rest[0])) {
			home, err := os.UserHomeDir()
			if err != nil {
				return nil, fmt.Errorf("expand %s: %w", path, err)
			}
			paths[i] = filepath.Join(home, rest)
		}
	}
	return paths, nil
}

func (s settings) overrides() (*clientcmd.ConfigOverrides, error) {
	insecure, configured := s["insecure"].(bool)
	if text := s.text("insecure"); !configured && text != "" {
		var err error
		if insecure, err = strconv.ParseBool(text); err != nil {
			return nil, fmt.Errorf("KUBE_INSECURE is %q, and must be true or false", text)
		}
	}
	o := &clientcmd.ConfigOverrides{
		ClusterInfo: clientcmdapi.Cluster{
			InsecureSkipTLSVerify: insecure, TLSServerName: s.text("tls_server_name"), ProxyURL: s.text("proxy_url"),
			CertificateAuthorityData: []byte(s.text("cluster_ca_certificate")),
		},
		AuthInfo: clientcmdapi.AuthInfo{
			Token: s.text("token"), Username: s.text("username"), Password: s.text("password"),
			ClientCertificateData: []byte(s.text("client_certificate")), ClientKeyData: []byte(s.text("client_key")),
		},
	}
	if host := s.text("host"); host != "" {
		secure := !insecure && len(o.ClusterInfo.CertificateAuthorityData)+len(o.AuthInfo.ClientCertificateData) > 0
		server, _, err := rest.DefaultServerURL(host, "", groupVersion{}, secure)
		if err != nil {
			return nil, fmt.Errorf("host: %w", err)
		}
		o.ClusterInfo.Server = server.String()
	}
	if exec := s["exec"]; !schema.Empty(exec) {
		o.AuthInfo.Exec = &clientcmdapi.ExecConfig{
			APIVersion: schema.As[string](exec, "api_version"), Command: schema.As[string](exec, "command"),
			Args: schema.Strings(exec, "args"), InteractiveMode: clientcmdapi.IfAvailableExecInteractiveMode,
		}
		for name, value := range schema.As[schema.Values](exec, "env") {
			o.AuthInfo.Exec.Env = append(o.AuthInfo.Exec.Env, clientcmdapi.ExecEnvVar{Name: name, Value: schema.As[string](value)})
		}
	}
	return o, nil
}

func (s settings) restConfig() (*rest.Config, error) {
	paths, err := s.kubeconfigs()
	if err != nil {
		return nil, err
	}
	overrides, err := s.overrides()
	if err != nil {
		return nil, err
	}
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: paths}
	if len(paths) == 1 {
		rules.ExplicitPath = paths[0]
	}
	if len(paths) > 0 {
		overrides.CurrentContext = s.text("config_context")
		overrides.Context = clientcmdapi.Context{Cluster: s.text("config_context_cluster"), AuthInfo: s.text("config_context_auth_info")}
	}
	var config *rest.Config
	switch {
	case len(paths) > 0 || overrides.ClusterInfo.Server != "":
		// Not the deferred loader: it turns to the pod's own cluster when a kubeconfig is empty.
		var merged *clientcmdapi.Config
		if merged, err = rules.Load(); err == nil {
			config, err = clientcmd.NewNonInteractiveClientConfig(*merged, overrides.CurrentContext, overrides, rules).ClientConfig()
		}
	case s["host"] != nil || s["config_path"] != nil:
		// An empty address is a cluster that does not exist yet, and not the one that this runs in.
		err = errNoCluster
	default:
		config, err = rest.InClusterConfig()
		if err == nil && overrides.AuthInfo.Token != "" {
			config.BearerToken, config.BearerTokenFile = overrides.AuthInfo.Token, ""
		}
	}
	if errors.Is(err, rest.ErrNotInCluster) || clientcmd.IsEmptyConfig(err) {
		err = errNoCluster
	}
	if err != nil {
		return nil, err
	}
	// Terraform's -parallelism bounds the requests.
	config.QPS, config.Timeout, config.WarningHandler = -1, requestTimeout, rest.NoWarnings{}
	config.UserAgent = "terraform-provider-kubernetes/" + version.String() + " graft"
	return wary.Config(config), nil
}
