---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clusterkubeconfigs.greenhouse.sap
spec:
  group: greenhouse.sap
  names:
    kind: ClusterKubeconfig
    listKind: ClusterKubeconfigList
    plural: clusterkubeconfigs
    shortNames:
    - ckc
    - cluster-kubeconfigs
    singular: clusterkubeconfig
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.kubeconfig.clusters[0].cluster.server
      name: Server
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
        description: ClusterKubeconfig is the kubeconfig with which people sign in
          to the Cluster of the same name.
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
            description: ClusterKubeconfigSpec holds the kubeconfig.
            properties:
              kubeconfig:
                description: Kubeconfig is the part of kubectl's file format that
                  a sign-in through OIDC needs.
                properties:
                  apiVersion:
                    type: string
                  clusters:
                    items:
                      description: KubeconfigCluster is a named API server.
                      properties:
                        cluster:
                          description: KubeconfigServer is an API server's address
                            and CA.
                          properties:
                            certificate-authority-data:
                              format: byte
                              type: string
                            server:
                              type: string
                          type: object
                        name:
                          type: string
                      required:
                      - cluster
                      - name
                      type: object
                    type: array
                  contexts:
                    items:
                      description: KubeconfigContext is a named pair of a cluster
                        and a user.
                      properties:
                        context:
                          description: KubeconfigContextTarget pairs a cluster with
                            a user.
                          properties:
                            cluster:
                              type: string
                            namespace:
                              type: string
                            user:
                              type: string
                          required:
                          - cluster
                          - user
                          type: object
                        name:
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  current-context:
                    type: string
                  kind:
                    type: string
                  preferences:
                    description: Preferences is allowed in a kubeconfig, and always
                      empty.
                    type: object
                  users:
                    items:
                      description: KubeconfigUser is a named way to sign in.
                      properties:
                        name:
                          type: string
                        user:
                          description: KubeconfigSignIn is a way to sign in.
                          properties:
                            auth-provider:
                              description: AuthProvider names kubectl's provider and
                                holds its settings.
                              properties:
                                config:
                                  additionalProperties:
                                    type: string
                                  type: object
                                name:
                                  type: string
                              required:
                              - name
                              type: object
                            client-certificate-data:
                              format: byte
                              type: string
                            client-key-data:
                              format: byte
                              type: string
                          type: object
                      required:
                      - name
                      type: object
                    type: array
                type: object
            type: object
          status:
            description: ClusterKubeconfigStatus says whether the kubeconfig is current.
            properties:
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
