package faults

import (
	"context"
	"fmt"
	"os/exec"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller/controllertest"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/chartrepo"
	"github.com/graft-fleet/graft/internal/sandbox/connect"
	"github.com/graft-fleet/graft/internal/sandbox/fleet"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

// One API server stands behind every cluster, so objects have their release's name. Each new greeting drops an account.
var addonChart = chartrepo.Files(map[string]string{
	"Chart.yaml": "{apiVersion: v2, name: addon, version: 1.0.0}",
	"templates/objects.yaml": `
{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}, data: {greeting: "{{ .Values.greeting }}"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: "{{ .Release.Name }}"}, stringData: {token: "{{ .Values.token }}"}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: "{{ .Release.Name }}-{{ .Values.greeting }}"}}
`})

const organizationManifests = `
{apiVersion: v1, kind: Namespace, metadata: {name: RUN}}
---
{apiVersion: v1, kind: Secret, metadata: {name: credentials, namespace: RUN}, stringData: {clientID: acme, clientSecret: %[1]s-oidc, token: %[1]s-addon}}
---
{apiVersion: v1, kind: Secret, metadata: {name: garden, namespace: RUN}, stringData: {kubeconfig: %[2]q}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: hub-issuer, namespace: RUN}, data: {config.yaml: %[3]q}}
---
apiVersion: greenhouse.sap/v1alpha1
kind: Organization
metadata: {name: RUN}
spec:
  authentication:
    oidc:
      issuer: https://login.example.com
      clientIDReference: {name: credentials, key: clientID}
      clientSecretReference: {name: credentials, key: clientSecret}
---
apiVersion: shoot-grafter.cloudoperators.dev/v1alpha1
kind: CareInstruction
metadata: {name: shop, namespace: RUN, labels: {graft.dev/shard: RUN}}
spec:
  gardenClusterKubeConfigSecretName: {name: garden, key: kubeconfig}
  gardenNamespace: garden-RUN
  propagateLabels: [tier, addon]
  authenticationConfigMapName: hub-issuer
---
apiVersion: greenhouse.sap/v1alpha1
kind: PluginDefinition
metadata: {name: addon, namespace: RUN, labels: {graft.dev/shard: RUN}}
spec: {version: 1.0.0, helmChart: {name: addon, version: 1.0.0, repository: %[4]q}}
`

const presetManifest = `
apiVersion: greenhouse.sap/v1alpha1
kind: PluginPreset
metadata: {name: %[1]s, namespace: RUN, labels: {graft.dev/shard: RUN}}
spec:
  clusterSelector: {matchLabels: {addon: %[1]s}}
  plugin:
    pluginDefinitionRef: {kind: PluginDefinition, name: addon}
    releaseName: %[1]s
    releaseNamespace: RUN-addons
    optionValues:
    - {name: greeting, value: %[2]s}
    - {name: token, valueFrom: {secret: {name: credentials, key: token}}}
`

const staticClusterManifest = `
apiVersion: v1
kind: Secret
metadata: {name: %[1]s, namespace: RUN, labels: {graft.dev/shard: RUN}}
type: greenhouse.sap/kubeconfig
stringData: {kubeconfig: %[2]q}
`

const itemManifests = `
apiVersion: onepassword.com/v1
kind: OnePasswordItem
metadata: {name: %[1]s, namespace: RUN, labels: {graft.dev/shard: RUN}}
spec: {itemPath: vaults/Shop/items/%[1]s}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, namespace: RUN}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web, envFrom: [{secretRef: {name: %[1]s}}]}]}
`

const driftInterval = 3 * time.Second

// The servers' names.
const hub, managed = "hub", "managed"

func inHub(resource, name string) objectID { return objectID{hub, resource, "RUN", name} }

func inAddons(resource, name string) objectID { return objectID{managed, resource, "RUN-addons", name} }

// organization is what one operator with all four controllers looks after. A shard keeps it from the others.
type organization struct {
	pod
	fleet   sandboxtest.SharedFleet
	managed *sandbox.ControlPlane
	// access leads to the managed server through the run's faults.
	access  *rest.Config
	shoots  map[string]*garden.Shoot
	connect *connect.Server
	vault   string
	items   map[string]connect.Item
}

func (o *organization) start(r *run) {
	o.run, o.fleet, o.shoots, o.items = r, sandboxtest.Fleet(r.T), map[string]*garden.Shoot{}, map[string]connect.Item{}
	o.managed = o.fleet.Server(r.T, managed)
	o.access, o.leases = r.access(o.managed), o.fleet.Hub.Client.CoordinationV1().Leases(r.name)
	controllertest.InstallCRDs(r.T, o.fleet.Hub.ControlPlane)
	// The garbage collector would turn a wrong owner reference into a deletion. It must start after the CRDs.
	sandboxtest.Program(r.T, "kube-controller-manager")
	r.must(o.fleet.Hub.StartControllerManager(context.Background(), false))

	project, err := o.fleet.Garden.CreateProject(r.Context(), "garden-"+r.name)
	r.must(err)
	gardenAccess := r.proxy(o.fleet.Garden.Config.Host, o.fleet.Garden.CA).Config(project.Admin.Config)
	charts, err := chartrepo.Start(addonChart)
	r.must(err)
	o.connect, err = connect.Start()
	r.must(err)
	r.Cleanup(func() { _, _ = charts.Stop(), o.connect.Stop() })
	o.vault = o.connect.AddVault("Shop")
	r.aliases = append(r.aliases, charts.URL, "CHARTS")
	o.applyInHub(organizationManifests, planted, r.kubeconfig("garden", gardenAccess), o.fleet.Hub.AuthenticationConfig(fleet.UsernamePrefix), charts.URL)

	hubResources := []schema.GroupVersionResource{
		secrets, configMaps, accounts, deployments,
		shootgrafter.GroupVersion.WithResource("careinstructions"), onepassword.GroupVersion.WithResource("onepassworditems"),
	}
	for _, resource := range []string{"clusters", "clusterkubeconfigs", "plugins", "pluginpresets", "plugindefinitions"} {
		hubResources = append(hubResources, greenhouse.GroupVersion.WithResource(resource))
	}
	r.scopes = []scope{
		{o.fleet.Hub.ControlPlane, "RUN", hubResources},
		{o.fleet.Garden.ControlPlane, "garden-RUN", []schema.GroupVersionResource{garden.Shoots, configMaps}},
		{o.managed, "RUN-addons", []schema.GroupVersionResource{secrets, configMaps, accounts}},
		{o.managed, "", []schema.GroupVersionResource{rbac.WithResource("clusterrolebindings")}},
	}

	binary := sandboxtest.Binary(r.T, "graft-operator")
	kubeconfig := r.write("kubeconfig", r.kubeconfig(hub, r.access(o.fleet.Hub.ControlPlane)))
	env := append([]string{
		"OP_CONNECT_HOST=" + r.proxy(o.connect.URL, nil).URL, "OP_CONNECT_TOKEN=" + connect.Token,
		"POLLING_INTERVAL=1", "AUTO_RESTART=true", "WATCH_NAMESPACE=" + r.name,
	}, quickPings...)
	o.pod.start(func() *exec.Cmd {
		cmd := exec.Command(binary, "run", "--controllers=onboarding,clusters,plugins,secrets", "--kubeconfig", kubeconfig, "--shard", r.name,
			"--leader-elect", "--leader-election-id", leaseName, "--leader-election-namespace", r.name, "--leader-election-lease-duration=8s",
			"--drift-interval", driftInterval.String(), "--cluster-deletion-grace", patience.String(), "--zap-log-level=debug",
			"--metrics-bind-address=0", "--health-probe-bind-address=0")
		cmd.Env = env
		return cmd
	})
}

func (o *organization) applyInHub(format string, args ...any) {
	o.Helper()
	o.apply(o.fleet.Hub.ControlPlane, format, args...)
}

// addShoot creates a Shoot whose cluster gets the release of the preset that addon names.
func (o *organization) addShoot(name, tier, addon string) {
	o.shoots[name] = o.fleet.Shoot(o.T, garden.ShootOptions{
		Namespace: "garden-" + o.name, Name: name, Labels: map[string]string{"tier": tier, "addon": addon}, Server: o.managed, NoAddress: true,
	})
	o.must(o.shoots[name].SetAddress(o.Context(), o.access.Host))
}

func (o *organization) addStaticCluster(name string) {
	o.applyInHub(staticClusterManifest, name, o.kubeconfig(managed, o.access))
}

func password(version int) string { return fmt.Sprint(planted, "-", version) }

func (o *organization) putItem(name string, version int) {
	item := o.items[name]
	item.Title, item.Fields = name, connect.Fields("password", password(version))
	o.items[name] = o.connect.Put(o.vault, item)
}
