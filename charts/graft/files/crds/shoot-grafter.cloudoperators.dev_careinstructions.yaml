---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: careinstructions.shoot-grafter.cloudoperators.dev
spec:
  group: shoot-grafter.cloudoperators.dev
  names:
    kind: CareInstruction
    listKind: CareInstructionList
    plural: careinstructions
    shortNames:
    - ci
    singular: careinstruction
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.gardenClusterName
      name: GardenCluster
      type: string
    - jsonPath: .spec.gardenNamespace
      name: GardenNamespace
      type: string
    - jsonPath: .status.totalTargetShootCount
      name: Shoots
      type: integer
    - jsonPath: .status.createdClusters
      name: Clusters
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
        description: CareInstruction onboards the Shoots of a Gardener project as
          Clusters of its namespace.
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
            description: CareInstructionSpec says which Shoots of which garden become
              Clusters.
            properties:
              additionalAnnotations:
                additionalProperties:
                  type: string
                description: AdditionalAnnotations go on each Secret.
                type: object
              additionalGardenNamespaces:
                description: AdditionalGardenNamespaces are further project namespaces,
                  read with the same credential.
                items:
                  type: string
                type: array
              additionalLabels:
                additionalProperties:
                  type: string
                description: AdditionalLabels go on each Secret and Cluster. A propagated
                  Shoot label wins.
                type: object
              authenticationConfigMapName:
                description: AuthenticationConfigMapName is a ConfigMap of this namespace
                  whose config.yaml holds the issuers that each Shoot must trust.
                type: string
              clusterNameTemplate:
                description: ClusterNameTemplate names each Cluster, with the placeholders
                  {namespace} and {shoot}. The default is {shoot}.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: clusterNameTemplate must contain {shoot}
                  rule: self.size() == 0 || self.contains('{shoot}')
              enableRBAC:
                default: true
                description: EnableRBAC binds the hub's identity to cluster-admin
                  in each Shoot.
                type: boolean
              gardenClusterKubeConfigSecretName:
                description: GardenClusterKubeConfigSecretName is the Secret and key
                  with the garden's kubeconfig. It wins over GardenClusterName.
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
              gardenClusterName:
                description: GardenClusterName is a Ready Cluster of this namespace
                  that is the garden.
                type: string
              gardenNamespace:
                description: GardenNamespace is the project namespace whose Shoots
                  are onboarded.
                type: string
              propagateAnnotations:
                description: 'PropagateAnnotations are the Shoot annotations to copy:
                  exact keys, or prefix/*.'
                items:
                  type: string
                type: array
              propagateLabels:
                description: 'PropagateLabels are the Shoot labels to copy: exact
                  keys, or prefix/*.'
                items:
                  type: string
                type: array
              shootSelector:
                description: ShootSelector chooses Shoots. Without it, all are chosen.
                properties:
                  expression:
                    description: Expression is CEL over "object", the whole Shoot.
                      An error or a result other than true excludes the Shoot.
                    maxLength: 1024
                    type: string
                  labelSelector:
                    description: |-
                      A label selector is a label query over a set of resources. The result of matchLabels and
                      matchExpressions are ANDed. An empty label selector matches all objects. A null
                      label selector matches no objects.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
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
                type: object
            required:
            - gardenNamespace
            type: object
            x-kubernetes-validations:
            - message: clusterNameTemplate is immutable
              rule: '(has(self.clusterNameTemplate) ? self.clusterNameTemplate : ''{shoot}'')
                == (has(oldSelf.clusterNameTemplate) ? oldSelf.clusterNameTemplate
                : ''{shoot}'')'
          status:
            description: CareInstructionStatus is the outcome for each Shoot.
            properties:
              createdClusters:
                description: CreatedClusters counts the Clusters with this CareInstruction's
                  label.
                type: integer
              failedClusters:
                description: FailedClusters counts those of them that are not Ready.
                type: integer
              shootControllerRestartCount:
                description: ShootControllerRestartCount counts the restarts of the
                  Shoot watch.
                type: integer
              shoots:
                items:
                  description: ShootStatus is the outcome for one Shoot.
                  properties:
                    message:
                      type: string
                    name:
                      type: string
                    status:
                      description: ShootState is the outcome for one Shoot.
                      enum:
                      - Onboarded
                      - Failed
                      - Excluded
                      type: string
                  required:
                  - name
                  - status
                  type: object
                type: array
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
              totalTargetShootCount:
                description: TotalTargetShootCount counts the Shoots that match the
                  label selector, before the expression.
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
