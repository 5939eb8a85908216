---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clusterplugindefinitions.greenhouse.sap
spec:
  group: greenhouse.sap
  names:
    kind: ClusterPluginDefinition
    listKind: ClusterPluginDefinitionList
    plural: clusterplugindefinitions
    shortNames:
    - cpd
    singular: clusterplugindefinition
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .spec.helmChart.name
      name: Chart
      type: string
    - jsonPath: .status.statusConditions.conditions[?(@.type=="Ready")].status
      name: Ready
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
        description: ClusterPluginDefinition describes an add-on for every organization.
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
            description: PluginDefinitionSpec describes an add-on.
            properties:
              description:
                type: string
              displayName:
                type: string
              docMarkDownUrl:
                type: string
              docsURL:
                type: string
              helmChart:
                description: HelmChart is the chart that Plugins install.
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
              icon:
                type: string
              options:
                description: Options declares the Helm values that Plugins may or
                  must set.
                items:
                  description: PluginOption declares one Helm value.
                  properties:
                    default:
                      description: Default applies to Plugins that set no value.
                      x-kubernetes-preserve-unknown-fields: true
                    description:
                      type: string
                    displayName:
                      type: string
                    name:
                      description: Name is the value's path, as for helm --set-json.
                      type: string
                    regex:
                      description: Regex is a hint for dashboards, and is not enforced.
                      type: string
                    required:
                      description: Required makes a Plugin fail if the option has
                        neither a value nor a default.
                      type: boolean
                    type:
                      description: OptionType is the type of an option's value.
                      enum:
                      - string
                      - secret
                      - bool
                      - int
                      - list
                      - map
                      type: string
                  required:
                  - name
                  - required
                  - type
                  type: object
                type: array
              uiApplication:
                description: UIApplication is the add-on's page in a dashboard.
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
                description: Version is the definition's own version, separate from
                  the chart's.
                type: string
              weight:
                format: int32
                type: integer
            required:
            - version
            type: object
            x-kubernetes-validations:
            - message: set helmChart or uiApplication
              rule: has(self.helmChart) || has(self.uiApplication)
          status:
            description: PluginDefinitionStatus says whether the chart could be fetched.
            properties:
              lastSyncedArtifact:
                description: LastSyncedArtifact is written by Greenhouse's OCI mirroring.
                  graft leaves it as it is.
                properties:
                  chartName:
                    type: string
                  digest:
                    type: string
                  registry:
                    type: string
                  replicationStatus:
                    enum:
                    - Replicated
                    - Failed
                    - Skipped
                    type: string
                  version:
                    type: string
                required:
                - chartName
                - registry
                - replicationStatus
                - version
                type: object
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
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
