---
apiVersion: greenhouse.sap/v1alpha1
kind: PluginDefinition
metadata:
  name: hello
  namespace: acme
spec:
  version: 1.0.0
  description: Writes a greeting into a ConfigMap.
  helmChart:
    name: hello
    repository: ${CHART_REPOSITORY}
    version: 1.0.0
  options:
  - name: greeting
    type: string
    required: false
    default: Hello
---
# Makes a Plugin for each production cluster. One without workers gets no release.
apiVersion: greenhouse.sap/v1alpha1
kind: PluginPreset
metadata:
  name: hello
  namespace: acme
spec:
  clusterSelector:
    matchLabels:
      tier: production
  plugin:
    pluginDefinitionRef: {kind: PluginDefinition, name: hello}
    releaseName: hello
    releaseNamespace: addons
    optionValues:
    - name: greeting
      value: Welcome
