---
# A cluster outside Gardener. It takes the same annotations as an onboarded one.
apiVersion: v1
kind: Secret
metadata:
  name: legacy
  namespace: acme
  annotations:
    greenhouse.sap/propagate-annotations: greenhouse.sap/oidc-override
    greenhouse.sap/oidc-override: >-
      {"clientIDReference": {"name": "oidc-shop-team", "key": "clientID"},
      "clientSecretReference": {"name": "oidc-shop-team", "key": "clientSecret"}}
type: greenhouse.sap/kubeconfig
data:
  kubeconfig: ${LEGACY_KUBECONFIG}
