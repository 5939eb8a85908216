---
apiVersion: v1
kind: Secret
metadata:
  name: garden-shop
  namespace: acme
data:
  kubeconfig: ${GARDEN_SHOP_KUBECONFIG}
---
# Selects by label, and gives its clusters their own OIDC client.
apiVersion: shoot-grafter.cloudoperators.dev/v1alpha1
kind: CareInstruction
metadata:
  name: shop
  namespace: acme
spec:
  gardenClusterKubeConfigSecretName: {name: garden-shop, key: kubeconfig}
  gardenNamespace: garden-shop
  shootSelector:
    labelSelector:
      matchLabels:
        tier: production
  propagateLabels: [tier]
  additionalLabels:
    team: shop
  # These go on each cluster's Secret. The first names those that go on to the Cluster.
  additionalAnnotations:
    greenhouse.sap/propagate-annotations: greenhouse.sap/oidc-override
    greenhouse.sap/oidc-override: >-
      {"clientIDReference": {"name": "oidc-shop-team", "key": "clientID"},
      "clientSecretReference": {"name": "oidc-shop-team", "key": "clientSecret"}}
---
apiVersion: v1
kind: Secret
metadata:
  name: garden-data
  namespace: acme
data:
  kubeconfig: ${GARDEN_DATA_KUBECONFIG}
---
# Selects by a CEL expression over the whole Shoot.
apiVersion: shoot-grafter.cloudoperators.dev/v1alpha1
kind: CareInstruction
metadata:
  name: data
  namespace: acme
spec:
  gardenClusterKubeConfigSecretName: {name: garden-data, key: kubeconfig}
  gardenNamespace: garden-data
  shootSelector:
    expression: object.spec.purpose != "evaluation"
  propagateLabels: [tier]
  additionalLabels:
    team: data
