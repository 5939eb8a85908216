# Required: the controllers to run. Each gets only the rights and CRDs that it needs.
# Stop a predecessor before you list its replacement.
controllers: []

image:
  # No image is published. Build the Dockerfile, and name your own repository here.
  repository: graft-operator
  # The chart's appVersion by default. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica works, and the others stand by.
replicas: 2
leaderElect: true
# Handle only objects with this value in the label graft.dev/shard. Install one release for each shard.
shard: ""
# The most requests under way to the operator's own cluster.
concurrency: 16
# The most gardens and clusters that are visited at once, and the most releases that are worked on.
remoteConcurrency: 32
logLevel: info
# The text of a file of ownership rules.
rules: ""

# Kubeconfigs come from tenants. These let them run programs or read files in the operator's Pod.
kubeconfigs:
  allowExec: false
  allowFiles: false

plugins:
  # The domain of exposed services, and the Helm value global.greenhouse.baseDomain.
  dnsDomain: ""
  # Plugins without a clusterName install into the hub, with the operator's rights.
  allowHubPlugins: false
  # The ClusterRole that the operator gets for them.
  hubPluginsClusterRole: cluster-admin

secrets:
  # connect or service-account.
  authMethod: connect
  connectHost: http://onepassword-connect:8080
  # Each token is a key of a Secret in the release's namespace. With a value, the chart makes that Secret.
  token:
    name: onepassword-token
    key: token
    value: ""
  serviceAccountToken:
    name: onepassword-service-account-token
    key: token
    value: ""
  # A Secret with the CA of an https Connect server.
  tls:
    trust:
      secret: ""
      key: tls.crt
  # Seconds between polls.
  pollingInterval: 600
  # Empty means all. With a list, this controller gets its rights through a RoleBinding in each.
  watchNamespace: []
  # Roll Deployments when their Secrets change, unless an annotation says otherwise.
  autoRestart: false
  # Copy the annotations that people set on a OnePasswordItem to its Secret.
  enableAnnotations: true
  # Keep keys whose value is empty. Connect only.
  allowEmptyValues: false

crds:
  # Install the CRDs that are absent, and upgrade those that this release installed. No other is touched.
  # Renderers that cannot look at the cluster, such as "helm template", emit them all.
  enabled: true
  # Keep them, and so all objects of their kinds, when the release is uninstalled.
  keep: true

serviceAccount:
  create: true
  name: ""
  annotations: {}
rbac:
  create: true

metrics:
  port: 8080
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
probes:
  port: 8081

resources:
  requests:
    cpu: 100m
    memory: 128Mi
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

podAnnotations: {}
podLabels: {}
nodeSelector: {}
# Without an affinity, replicas prefer different nodes.
affinity: {}
tolerations: []
topologySpreadConstraints: []
priorityClassName: ""
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
