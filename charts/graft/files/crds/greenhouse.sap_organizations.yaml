---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: organizations.greenhouse.sap
spec:
  group: greenhouse.sap
  names:
    kind: Organization
    listKind: OrganizationList
    plural: organizations
    shortNames:
    - org
    singular: organization
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.description
      name: Description
      type: string
    - jsonPath: .spec.authentication.oidc.issuer
      name: Issuer
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Organization is a tenant of the hub. Its objects live in the
          namespace of the same name.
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
            description: OrganizationSpec holds an organization's settings. Fields
              that graft does not read are preserved.
            properties:
              authentication:
                description: Authentication says how an organization's people sign
                  in.
                properties:
                  oidc:
                    description: OIDCConfig is the OIDC client that goes into each
                      ClusterKubeconfig.
                    properties:
                      clientIDReference:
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
                      clientSecretReference:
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
                      issuer:
                        description: Issuer is the identity provider's URL.
                        type: string
                    required:
                    - clientIDReference
                    - clientSecretReference
                    - issuer
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  scim:
                    description: SCIMConfig is for Greenhouse's Organization controller,
                      which relies on the CRD for this default.
                    properties:
                      authType:
                        default: basic
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: OrganizationStatus belongs to other controllers, and is preserved.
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
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
    subresources:
      status: {}
