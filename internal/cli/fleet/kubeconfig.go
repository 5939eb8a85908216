package fleet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/cli/console"
)

const authKubelogin = "kubelogin"

func newKubeconfigCommand(s *scope) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubeconfig [CLUSTER]...",
		Short: "Print one kubeconfig with a context for each cluster",
		Long: `Print one kubeconfig with a context for each cluster, from the hub's ClusterKubeconfigs.

People sign in through the organization's OIDC provider, with the kubelogin plugin
(kubectl oidc-login). The output holds the OIDC client's secret, and no token of the hub.
Clusters that share a name across organizations are named NAMESPACE/CLUSTER.`,
		Example: `  graft fleet kubeconfig -n acme > acme.kubeconfig
  graft fleet kubeconfig -n acme -l tier=production`,
	}
	format := console.NewOutput(cmd, "yaml", "json")
	auth := console.NewChoice(cmd, "auth", "", "How kubectl signs in", authKubelogin, "auth-provider")
	selector := cmd.Flags().StringP("selector", "l", "", "Only clusters with these labels")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		parsed, err := labels.Parse(*selector)
		if err != nil {
			return fmt.Errorf("--selector: %w", err)
		}
		hub, namespace, err := s.connect()
		if err != nil {
			return err
		}
		var list greenhouse.ClusterKubeconfigList
		if err := listAll(cmd.Context(), hub, &list, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: parsed}); err != nil {
			return err
		}
		if len(list.Items) == 0 && !parsed.Empty() {
			return fmt.Errorf("no cluster matches %q %s", *selector, describeNamespace(namespace))
		}
		for _, name := range names {
			if !slices.ContainsFunc(list.Items, func(item greenhouse.ClusterKubeconfig) bool { return item.Name == name }) {
				return fmt.Errorf("no cluster %q %s", name, describeNamespace(namespace))
			}
		}
		chosen := slices.DeleteFunc(list.Items, func(item greenhouse.ClusterKubeconfig) bool {
			return len(names) > 0 && !slices.Contains(names, item.Name)
		})
		merged := merge(chosen, auth.Value, cmd.ErrOrStderr())
		if len(merged.Contexts) == 0 {
			return fmt.Errorf("no cluster has a kubeconfig %s", describeNamespace(namespace))
		}
		text, err := clientcmd.Write(*merged)
		if err == nil && format.Value == "json" {
			if text, err = yaml.YAMLToJSON(text); err == nil {
				return console.WriteJSON(cmd.OutOrStdout(), json.RawMessage(text))
			}
		}
		if err == nil {
			_, err = cmd.OutOrStdout().Write(text)
		}
		return err
	}
	return cmd
}

// merge sets a current context only for a single cluster, so that no command lands on one that nobody chose.
func merge(items []greenhouse.ClusterKubeconfig, auth string, notes io.Writer) *clientcmdapi.Config {
	uses := map[string]int{}
	for _, item := range items {
		uses[item.Name]++
	}
	merged := clientcmdapi.NewConfig()
	for _, item := range items {
		name, source := item.Name, item.Spec.Kubeconfig
		if uses[name] > 1 {
			name = item.Namespace + "/" + name
		}
		ready := item.Status.StatusConditions.Get(meta.Ready)
		if len(source.Clusters) == 0 || len(source.Users) == 0 || source.Users[0].User.AuthProvider == nil {
			fmt.Fprintf(notes, "Left out %s: %s\n", name, console.Text(cmp.Or(ready.Message, "it has no kubeconfig yet")))
			continue
		}
		if ready.IsFalse() {
			fmt.Fprintf(notes, "%s may be out of date: %s\n", name, console.Text(ready.Message))
		}
		server, user := source.Clusters[0].Cluster, "oidc@"+name
		merged.Clusters[name] = &clientcmdapi.Cluster{Server: server.Server, CertificateAuthorityData: server.CertificateAuthorityData}
		merged.AuthInfos[user] = signIn(source.Users[0].User.AuthProvider.Config, auth)
		merged.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: user, Namespace: "default"}
		if len(items) == 1 {
			merged.CurrentContext = name
		}
	}
	return merged
}

// signIn copies only the three OIDC settings. Any other could make kubectl read a file that a tenant names.
func signIn(settings map[string]string, auth string) *clientcmdapi.AuthInfo {
	issuer, id, secret := settings["idp-issuer-url"], settings["client-id"], settings["client-secret"]
	if auth != authKubelogin {
		return &clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{
			Name: "oidc", Config: map[string]string{"idp-issuer-url": issuer, "client-id": id, "client-secret": secret},
		}}
	}
	return &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.IfAvailableExecInteractiveMode,
		Command: "kubectl", Args: []string{"oidc-login", "get-token", "--oidc-issuer-url=" + issuer, "--oidc-client-id=" + id, "--oidc-client-secret=" + secret},
	}}
}
