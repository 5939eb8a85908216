apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: onepassword.com/v1
kind: OnePasswordItem
metadata:
  name: database
  namespace: shop
  labels:
    team: shop
    # Argo CD's tracking label stays behind, or Argo CD would prune the Secret.
    argocd.argoproj.io/instance: shop
  annotations:
    # People set these, so the Secret gets them.
    kubed.appscode.com/sync: ""
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    operator.1password.io/auto-restart: "true"
spec:
  itemPath: vaults/Shop/items/Database
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  annotations:
    # A Secret without a OnePasswordItem. It goes when the Deployment does.
    operator.1password.io/item-path: vaults/Shop/items/Mailer
    operator.1password.io/item-name: mailer
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: registry.example.com/shop/web:1.0
        envFrom:
        - secretRef: {name: database}
        - secretRef: {name: mailer}
