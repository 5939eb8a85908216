# What each controller brings and needs: its CRDs, its rights in the cluster, and its alerts.
onboarding:
  crds: [shoot-grafter.cloudoperators.dev_careinstructions]
  rules:
  - {apiGroups: [shoot-grafter.cloudoperators.dev], resources: [careinstructions], verbs: [get, list, watch, patch]}
  - {apiGroups: [shoot-grafter.cloudoperators.dev], resources: [careinstructions/status], verbs: [patch]}
  - {apiGroups: [greenhouse.sap], resources: [clusters], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, patch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  alerts:
  - alert: GraftShootNotOnboarded
    expr: shoot_grafter_shoot_onboarded == 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: Shoot {{ $labels.shoot_name }} is not a Ready cluster. CareInstruction {{ $labels.care_instruction }} says why.
clusters:
  crds: [greenhouse.sap_clusters, greenhouse.sap_clusterkubeconfigs, greenhouse.sap_organizations]
  rules:
  - {apiGroups: [greenhouse.sap], resources: [clusters, clusterkubeconfigs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [greenhouse.sap], resources: [clusters/status, clusterkubeconfigs/status], verbs: [patch]}
  - {apiGroups: [greenhouse.sap], resources: [organizations, teams], verbs: [get, list, watch]}
  - {apiGroups: [greenhouse.sap], resources: [plugins], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [serviceaccounts, serviceaccounts/token], verbs: [create]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  alerts:
  - alert: GraftClusterNotReady
    expr: greenhouse_cluster_ready == 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Cluster {{ $labels.organization }}/{{ $labels.clusterName }} is not ready. "graft fleet status" says why.
  - alert: GraftClusterTokenExpiring
    expr: greenhouse_cluster_kubeconfig_validity_seconds < max_over_time(greenhouse_cluster_kubeconfig_validity_seconds[3d]) / 6
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The hub's token for {{ $labels.organization }}/{{ $labels.clusterName }} is close to its expiry, and is not being renewed.
plugins:
  crds: [greenhouse.sap_plugins, greenhouse.sap_pluginpresets, greenhouse.sap_plugindefinitions, greenhouse.sap_clusterplugindefinitions]
  rules:
  - {apiGroups: [greenhouse.sap], resources: [plugins], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [greenhouse.sap], resources: [pluginpresets, plugindefinitions, clusterplugindefinitions], verbs: [get, list, watch, patch]}
  - {apiGroups: [greenhouse.sap], resources: [plugins/status, pluginpresets/status, plugindefinitions/status, clusterplugindefinitions/status], verbs: [patch]}
  - {apiGroups: [greenhouse.sap], resources: [pluginpresets/finalizers], verbs: [update]}
  - {apiGroups: [greenhouse.sap], resources: [clusters, teams], verbs: [get, list, watch]}
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [greenhouse-feature-flags], verbs: [get]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  alerts:
  - alert: GraftPluginNotReady
    expr: greenhouse_plugin_ready == 0 unless on (organization, clusterName) graft_cluster_workerless
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Plugin {{ $labels.organization }}/{{ $labels.plugin }} is not ready. "graft fleet status" says why.
secrets:
  crds: [onepassword.com_onepassworditems]
  rules:
  - {apiGroups: [onepassword.com], resources: [onepassworditems], verbs: [get, list, watch, patch]}
  - {apiGroups: [onepassword.com], resources: [onepassworditems/status], verbs: [patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list, watch, patch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  alerts:
  - alert: GraftOnePasswordItemNotReady
    expr: graft_onepassword_item_ready == 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: OnePasswordItem {{ $labels.namespace }}/{{ $labels.name }} is not synced. Its Ready condition says why.
  - alert: GraftOnePasswordUnreachable
    expr: graft_onepassword_failed_polls >= 3
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Polls of 1Password keep failing, so Secrets keep their last data. The operator's log says why.
