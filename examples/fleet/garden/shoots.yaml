# Shoots, cut down to the fields that matter here.
---
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata:
  name: web
  namespace: garden-shop
  labels:
    tier: production
spec:
  purpose: production
  region: eu-1
  provider:
    type: local
    workers:
    - name: pool
      minimum: 2
      maximum: 4
---
# No workers: this cluster is an API server and nothing else.
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata:
  name: api
  namespace: garden-data
  labels:
    tier: production
spec:
  purpose: production
  region: eu-1
  provider:
    type: local
---
# Not onboarded, because of its purpose.
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata:
  name: trial
  namespace: garden-data
spec:
  purpose: evaluation
  region: eu-2
  provider:
    type: local
    workers:
    - name: pool
      minimum: 1
      maximum: 1
