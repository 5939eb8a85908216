---
# An organization's objects live in the namespace of the same name.
apiVersion: v1
kind: Namespace
metadata:
  name: acme
---
# The client with which people sign in to the organization's clusters.
apiVersion: v1
kind: Secret
metadata:
  name: oidc
  namespace: acme
stringData:
  clientID: acme
  clientSecret: example-secret-of-acme
---
# A second client, for the clusters that override the first.
apiVersion: v1
kind: Secret
metadata:
  name: oidc-shop-team
  namespace: acme
stringData:
  clientID: shop-team
  clientSecret: example-secret-of-shop-team
---
apiVersion: greenhouse.sap/v1alpha1
kind: Organization
metadata:
  name: acme
spec:
  authentication:
    oidc:
      issuer: https://login.example.com
      clientIDReference: {name: oidc, key: clientID}
      clientSecretReference: {name: oidc, key: clientSecret}
