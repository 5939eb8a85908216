---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: pluginpresets.greenhouse.sap
spec:
  group: greenhouse.sap
  names:
    kind: PluginPreset
    listKind: PluginPresetList
    plural: pluginpresets
    shortNames:
    - pp
    singular: pluginpreset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.plugin.pluginDefinitionRef.name
      name: Definition
      type: string
    - jsonPath: .status.pluginDefinitionVersion
      name: Version
      type: string
    - jsonPath: .status.totalPlugins
      name: Plugins
      type: integer
    - jsonPath: .status.failedPlugins
      name: Failed
      type: integer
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
        description: PluginPreset gives every matching Cluster a Plugin.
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
            description: PluginPresetSpec says which clusters get which Plugin.
            properties:
              clusterOptionOverrides:
                description: ClusterOptionOverrides replaces or adds options for single
                  clusters.
                items:
                  description: ClusterOptionOverride holds one cluster's own options.
                  properties:
                    clusterName:
                      type: string
                    overrides:
                      items:
                        description: PresetOptionValue sets one Helm value, from exactly
                          one of Value, ValueFrom and Expression.
                        properties:
                          expression:
                            description: Expression is YAML text with ${...} placeholders
                              in CEL.
                            type: string
                          name:
                            description: Name is the value's path, as for helm --set-json.
                            type: string
                          value:
                            x-kubernetes-preserve-unknown-fields: true
                          valueFrom:
                            description: PresetValueSource says where a preset's value
                              comes from.
                            properties:
                              ref:
                                description: Ref is stored, and never resolved.
                                properties:
                                  expression:
                                    type: string
                                  kind:
                                    enum:
                                    - Plugin
                                    - PluginPreset
                                    type: string
                                  name:
                                    type: string
                                  selector:
                                    description: |-
                                      A label selector is a label query over a set of resources. The result of matchLabels and
                                      matchExpressions are ANDed. An empty label selector matches all objects. A null
                                      label selector matches no objects.
                                    properties:
                                      matchExpressions:
                                        description: matchExpressions is a list of
                                          label selector requirements. The requirements
                                          are ANDed.
                                        items:
                                          description: |-
                                            A label selector requirement is a selector that contains values, a key, and an operator that
                                            relates the key and values.
                                          properties:
                                            key:
                                              description: key is the label key that
                                                the selector applies to.
                                              type: string
                                            operator:
                                              description: |-
                                                operator represents a key's relationship to a set of values.
                                                Valid operators are In, NotIn, Exists and DoesNotExist.
                                              type: string
                                            values:
                                              description: |-
                                                values is an array of string values. If the operator is In or NotIn,
                                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                the values array must be empty. This array is replaced during a strategic
                                                merge patch.
                                              items:
                                                type: string
                                              type: array
                                              x-kubernetes-list-type: atomic
                                          required:
                                          - key
                                          - operator
                                          type: object
                                        type: array
                                        x-kubernetes-list-type: atomic
                                      matchLabels:
                                        additionalProperties:
                                          type: string
                                        description: |-
                                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                                        type: object
                                    type: object
                                    x-kubernetes-map-type: atomic
                                required:
                                - expression
                                type: object
                              secret:
                                description: SecretKeyReference names one key of a
                                  Secret in the referring object's namespace.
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
                            - message: set exactly one of secret and ref
                              rule: has(self.secret) != has(self.ref)
                        required:
                        - name
                        type: object
                      type: array
                  required:
                  - clusterName
                  - overrides
                  type: object
                type: array
              clusterSelector:
                description: ClusterSelector chooses among the Clusters of the namespace.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              deletionPolicy:
                default: Delete
                description: DeletionPolicy Retain keeps the Plugins when the preset
                  is deleted.
                enum:
                - Delete
                - Retain
                type: string
              plugin:
                description: Plugin is the template of each Plugin.
                properties:
                  deletionPolicy:
                    default: Delete
                    description: DeletionPolicy Retain keeps the release when the
                      Plugin is deleted.
                    enum:
                    - Delete
                    - Retain
                    type: string
                  displayName:
                    description: DisplayName is shown in dashboards. It defaults to
                      the name, with spaces for dashes.
                    type: string
                  ignoreDifferences:
                    description: IgnoreDifferences names fields that drift repair
                      leaves alone.
                    items:
                      description: IgnoreDifference exempts fields of the matching
                        objects from drift repair. An empty selector field matches
                        all.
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
                    items:
                      description: PresetOptionValue sets one Helm value, from exactly
                        one of Value, ValueFrom and Expression.
                      properties:
                        expression:
                          description: Expression is YAML text with ${...} placeholders
                            in CEL.
                          type: string
                        name:
                          description: Name is the value's path, as for helm --set-json.
                          type: string
                        value:
                          x-kubernetes-preserve-unknown-fields: true
                        valueFrom:
                          description: PresetValueSource says where a preset's value
                            comes from.
                          properties:
                            ref:
                              description: Ref is stored, and never resolved.
                              properties:
                                expression:
                                  type: string
                                kind:
                                  enum:
                                  - Plugin
                                  - PluginPreset
                                  type: string
                                name:
                                  type: string
                                selector:
                                  description: |-
                                    A label selector is a label query over a set of resources. The result of matchLabels and
                                    matchExpressions are ANDed. An empty label selector matches all objects. A null
                                    label selector matches no objects.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                              required:
                              - expression
                              type: object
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
                          - message: set exactly one of secret and ref
                            rule: has(self.secret) != has(self.ref)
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
                    description: ReleaseName is the Helm release's name. It defaults
                      to the chart's name.
                    maxLength: 53
                    type: string
                    x-kubernetes-validations:
                    - message: releaseName is immutable
                      rule: oldSelf.size() == 0 || self == oldSelf
                  releaseNamespace:
                    description: ReleaseNamespace is the Helm release's namespace
                      in the cluster. It defaults to the Plugin's namespace.
                    type: string
                required:
                - pluginDefinitionRef
                type: object
              waitFor:
                description: WaitFor is copied to each Plugin.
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
            - clusterSelector
            - plugin
            type: object
          status:
            description: PluginPresetStatus sums up a preset's Plugins.
            properties:
              failedPlugins:
                type: integer
              pluginDefinitionVersion:
                type: string
              pluginStatuses:
                items:
                  description: ManagedPluginStatus is the Ready condition of one of
                    a preset's Plugins.
                  properties:
                    pluginName:
                      type: string
                    readyCondition:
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
                  type: object
                type: array
              readyPlugins:
                type: integer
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
              totalPlugins:
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
