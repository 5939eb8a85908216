---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: plugins.greenhouse.sap
spec:
  group: greenhouse.sap
  names:
    kind: Plugin
    listKind: PluginList
    plural: plugins
    singular: plugin
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pluginDefinitionRef.name
      name: Definition
      type: string
    - jsonPath: .spec.clusterName
      name: Cluster
      type: string
    - jsonPath: .spec.releaseName
      name: Release
      priority: 1
      type: string
    - jsonPath: .spec.releaseNamespace
      name: Release Namespace
      priority: 1
      type: string
    - jsonPath: .status.statusConditions.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.statusConditions.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Plugin is one Helm release of an add-on on one cluster.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: PluginSpec says which add-on goes to which cluster, and with
              what values.
            properties:
              clusterName:
                description: ClusterName is the Cluster to install on. Empty means
                  the hub.
                type: string
              deletionPolicy:
                default: Delete
                description: DeletionPolicy Retain keeps the release when the Plugin
                  is deleted.
                enum:
                - Delete
                - Retain
                type: string
              displayName:
                description: DisplayName is shown in dashboards. It defaults to the
                  name, with spaces for dashes.
                type: string
              ignoreDifferences:
                description: IgnoreDifferences names fields that drift repair leaves
                  alone.
                items:
                  description: IgnoreDifference exempts fields of the matching objects
                    from drift repair. An empty selector field matches all.
                  properties:
                    group:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    paths:
                      description: Paths are JSON Pointers.
                      items:
                        type: string
                      type: array
                    version:
                      type: string
                  required:
                  - paths
                  type: object
                type: array
              optionValues:
                description: OptionValues are the Helm values.
                items:
                  description: PluginOptionValue sets one Helm value, from exactly
                    one of Value and ValueFrom.
                  properties:
                    name:
                      description: Name is the value's path, as for helm --set-json.
                      type: string
                    value:
                      x-kubernetes-preserve-unknown-fields: true
                    valueFrom:
                      description: ValueSource says where a value comes from.
                      properties:
                        secret:
                          description: SecretKeyReference names one key of a Secret
                            in the referring object's namespace.
                          properties:
                            key:
                              description: Key in the Secret's data.
                              type: string
                            name:
                              description: Name of the Secret.
                              type: string
                          required:
                          - key
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: secret must be set
                        rule: has(self.secret)
                  required:
                  - name
                  type: object
                type: array
              pluginDefinitionRef:
                description: PluginDefinitionRef names the add-on.
                properties:
                  kind:
                    default: PluginDefinition
                    enum:
                    - PluginDefinition
                    - ClusterPluginDefinition
                    type: string
                  name:
                    type: string
                type: object
              releaseName:
                description: ReleaseName is the Helm release's name. It defaults to
                  the chart's name.
                maxLength: 53
                type: string
                x-kubernetes-validations:
                - message: releaseName is immutable
                  rule: oldSelf.size() == 0 || self == oldSelf
              releaseNamespace:
                description: ReleaseNamespace is the Helm release's namespace in the
                  cluster. It defaults to the Plugin's namespace.
                type: string
              waitFor:
                description: WaitFor names Plugins that must be ready before this
                  one is installed or upgraded.
                items:
                  description: WaitForItem is one dependency.
                  properties:
                    pluginRef:
                      description: PluginReference names a Plugin by exactly one of
                        Name and PluginPreset.
                      properties:
                        name:
                          type: string
                        pluginPreset:
                          description: PluginPreset means that preset's Plugin on
                            the same cluster.
                          type: string
                      type: object
                  required:
                  - pluginRef
                  type: object
                type: array
            required:
            - pluginDefinitionRef
            type: object
            x-kubernetes-validations:
            - message: clusterName is immutable
              rule: '(has(self.clusterName) && self.clusterName.size() > 0) ? (has(oldSelf.clusterName)
                && self.clusterName == oldSelf.clusterName) : (!has(oldSelf.clusterName)
                || oldSelf.clusterName.size() == 0)'
            - message: releaseNamespace is immutable
              rule: '!has(oldSelf.releaseNamespace) || oldSelf.releaseNamespace.size()
                == 0 || (has(self.releaseNamespace) && self.releaseNamespace == oldSelf.releaseNamespace)'
            - message: releaseName is immutable
              rule: '!has(oldSelf.releaseName) || oldSelf.releaseName.size() == 0
                || has(self.releaseName)'
          status:
            description: PluginStatus is the state of a Plugin's release.
            properties:
              description:
                type: string
              exposedServices:
                additionalProperties:
                  description: ExposedService is a Service or Ingress that a release
                    exposes.
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                    port:
                      format: int32
                      type: integer
                    protocol:
                      type: string
                    type:
                      default: service
                      enum:
                      - service
                      - ingress
                      type: string
                  required:
                  - name
                  - namespace
                  - type
                  type: object
                description: ExposedServices maps URLs to the Services and Ingresses
                  that the release exposes.
                type: object
              helmChart:
                description: HelmChartReference locates a chart.
                properties:
                  name:
                    type: string
                  repository:
                    description: Repository is the URL of an HTTP index, or an oci://
                      address under which Name lies.
                    type: string
                  version:
                    type: string
                required:
                - name
                - repository
                - version
                type: object
              helmReleaseStatus:
                description: HelmReleaseStatus is the state of a Helm release.
                properties:
                  diff:
                    type: string
                  firstDeployed:
                    format: date-time
                    type: string
                  lastDeployed:
                    format: date-time
                    type: string
                  pluginOptionChecksum:
                    type: string
                  status:
                    description: Status is unknown, progressing, pending-install,
                      pending-upgrade, deployed, failed or suspended.
                    type: string
                required:
                - status
                type: object
              imageReplication:
                description: ImageReplication is written by Greenhouse's OCI mirroring.
                  graft leaves it as it is.
                items:
                  type: string
                type: array
              lastReconciledAt:
                description: LastReconciledAt echoes the last handled value of the
                  reconcile annotation.
                type: string
              statusConditions:
                description: StatusConditions is the list of an object's conditions.
                properties:
                  conditions:
                    items:
                      description: Condition is one aspect of an object's state.
                      properties:
                        lastTransitionTime:
                          description: LastTransitionTime is when Status last changed.
                          format: date-time
                          type: string
                        message:
                          description: Message explains the cause to a person.
                          type: string
                        reason:
                          description: Reason is a fixed word for the cause.
                          type: string
                        status:
                          description: Status is True, False or Unknown.
                          type: string
                        type:
                          description: Type names the aspect.
                          type: string
                      required:
                      - lastTransitionTime
                      - status
                      - type
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - type
                    x-kubernetes-list-type: map
                type: object
              uiApplication:
                description: UIApplicationReference locates a dashboard page.
                properties:
                  name:
                    type: string
                  url:
                    type: string
                  version:
                    type: string
                required:
                - name
                - version
                type: object
              version:
                description: Version is the definition's version, once it is deployed.
                type: string
              weight:
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
