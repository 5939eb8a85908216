---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: onepassworditems.onepassword.com
spec:
  group: onepassword.com
  names:
    kind: OnePasswordItem
    listKind: OnePasswordItemList
    plural: onepassworditems
    shortNames:
    - opi
    singular: onepassworditem
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.itemVersion
      name: Version
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: OnePasswordItem keeps a Secret of the same name in step with
          an item in 1Password.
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
            description: OnePasswordItemSpec names an item.
            properties:
              itemPath:
                description: ItemPath is vaults/VAULT/items/ITEM, each by title or
                  id.
                type: string
            type: object
          status:
            description: OnePasswordItemStatus says what the Secret holds. It has
              no value of the item.
            properties:
              collidedKeys:
                description: CollidedKeys names up to 50 keys for which the item has
                  more than one value.
                items:
                  type: string
                type: array
              conditions:
                description: Conditions has one entry, Ready.
                items:
                  description: Condition is one aspect of a OnePasswordItem's state.
                  properties:
                    lastTransitionTime:
                      description: LastTransitionTime is when Status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Message explains a failure to a person.
                      type: string
                    observedGeneration:
                      description: ObservedGeneration is the generation that the condition
                        describes.
                      format: int64
                      type: integer
                    reason:
                      description: Reason is a fixed word for the cause.
                      type: string
                    status:
                      description: Status is True or False.
                      type: string
                    type:
                      description: Type names the aspect.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              itemPath:
                description: ItemPath is the path, as ids, of the item that the Secret
                  holds.
                type: string
              itemVersion:
                description: ItemVersion is the version of that item.
                format: int64
                type: integer
              observedSyncRequest:
                description: ObservedSyncRequest is the last value of the annotation
                  graft.dev/sync-request that was handled.
                type: string
              skippedKeys:
                description: SkippedKeys names up to 50 fields, URLs and files that
                  are empty, or whose label gives no key.
                items:
                  type: string
                type: array
            type: object
          type:
            description: Type is the Secret's type. Empty means Opaque.
            type: string
        type: object
    served: true
    storage: true
    subresources:
      status: {}
