---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clusters.greenhouse.sap
spec:
  group: greenhouse.sap
  names:
    kind: Cluster
    listKind: ClusterList
    plural: clusters
    singular: cluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.accessMode
      name: AccessMode
      priority: 1
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.statusConditions.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.kubernetesVersion
      name: Version
      type: string
    - jsonPath: .status.nodes.ready
      name: Nodes
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.statusConditions.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Cluster is a Kubernetes cluster that the hub manages. The Secret
          of the same name holds its credentials.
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
            description: ClusterSpec says how the hub reaches and uses a cluster.
            properties:
              accessMode:
                description: AccessMode is how the hub reaches the cluster.
                enum:
                - direct
                type: string
              kubeConfig:
                description: KubeConfig holds the settings of the hub's credential.
                properties:
                  maxTokenValidity:
                    default: 72
                    description: MaxTokenValidity is the lifetime that the hub asks
                      for, in hours.
                    format: int32
                    maximum: 72
                    minimum: 24
                    type: integer
                type: object
              mode:
                default: Default
                description: Mode is Workerless for a cluster that has no nodes, and
                  so gets no Plugins.
                enum:
                - Default
                - Workerless
                type: string
            required:
            - accessMode
            type: object
          status:
            description: ClusterStatus is what the hub last saw of a cluster.
            properties:
              bearerTokenExpirationTimestamp:
                description: BearerTokenExpirationTimestamp is when the hub's token
                  expires.
                format: date-time
                type: string
              discoveryCache:
                description: DiscoveryCache lists the API groups that the cluster
                  serves.
                properties:
                  groups:
                    description: Groups is sorted, and has the core group as "".
                    items:
                      type: string
                    type: array
                  hash:
                    description: Hash is the hex SHA-256 of Groups, joined by commas.
                    type: string
                type: object
              kubernetesVersion:
                description: KubernetesVersion is the API server's version, or "unknown"
                  while it is unreachable.
                type: string
              nodes:
                description: Nodes counts the nodes outside the control plane.
                properties:
                  notReady:
                    items:
                      description: NodeStatus says why a node is not ready.
                      properties:
                        lastTransitionTime:
                          format: date-time
                          type: string
                        message:
                          type: string
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  ready:
                    type: integer
                  total:
                    type: integer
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
