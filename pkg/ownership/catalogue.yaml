# The built-in catalogue. docs/ownership.md describes the format.
version: 1

metadata:
# Written by machines.
- {owner: machine, writer: kubectl, keys: [kubectl.kubernetes.io/last-applied-configuration]}
- {owner: machine, writer: kubectl, keys: [kubectl.kubernetes.io/restartedAt], reason: removing it from a pod template restarts the pods}
- owner: machine
  writer: API server
  keys: [kubernetes.io/metadata.name, deprecated.daemonset.template.generation, kubernetes.io/limit-ranger,
    kubernetes.io/psp, kube-aggregator.kubernetes.io/automanaged, kubernetes.io/legacy-token-last-used,
    kubernetes.io/legacy-token-invalid-since]
- owner: machine
  writer: Job controller
  labels: [controller-uid, job-name]
  keys: [batch.kubernetes.io/controller-uid, batch.kubernetes.io/job-name, batch.kubernetes.io/job-completion-index,
    batch.kubernetes.io/job-tracking, batch.kubernetes.io/cronjob-scheduled-timestamp]
- owner: machine
  writer: workload controllers
  labels: [pod-template-hash]
  keys: [deployment.kubernetes.io/*, statefulset.kubernetes.io/pod-name, apps.kubernetes.io/pod-index]
- owner: machine
  writer: workload controllers
  unverified: true
  labels: [controller-revision-hash, pod-template-generation]
  keys: [autoscaling.alpha.kubernetes.io/conditions]
- owner: machine
  writer: control plane
  keys: [endpoints.kubernetes.io/*, service.kubernetes.io/headless, kubernetes.io/service-account.uid,
    control-plane.alpha.kubernetes.io/leader]
- owner: machine
  writer: storage controllers
  keys: [pv.kubernetes.io/bind-completed, pv.kubernetes.io/bound-by-controller, pv.kubernetes.io/provisioned-by,
    pv.kubernetes.io/migrated-to, volume.kubernetes.io/storage-provisioner, volume.kubernetes.io/selected-node,
    volume.beta.kubernetes.io/storage-provisioner]
- owner: machine
  writer: kubelet or cloud
  informational: true
  when: {kinds: [Node]}
  keys: [kubernetes.io/arch, kubernetes.io/os, kubernetes.io/hostname, beta.kubernetes.io/*,
    node.kubernetes.io/instance-type, topology.kubernetes.io/*, failure-domain.beta.kubernetes.io/*,
    feature.node.kubernetes.io/*]
- owner: machine
  writer: kubelet or cloud
  keys: [alpha.kubernetes.io/provided-node-ip, volumes.kubernetes.io/controller-managed-attach-detach,
    nfd.node.kubernetes.io/*]
- {owner: machine, writer: kubelet, keys: [kubernetes.io/config.*]}
- owner: machine
  writer: CNI
  unverified: true
  keys: [cni.projectcalico.org/podIP, cni.projectcalico.org/podIPs, k8s.ovn.org/pod-networks,
    k8s.v1.cni.cncf.io/network-status, k8s.v1.cni.cncf.io/networks-status]
- owner: machine
  writer: OpenShift
  keys: [openshift.io/sa.scc.uid-range, openshift.io/sa.scc.supplemental-groups, openshift.io/sa.scc.mcs,
    openshift.io/scc, openshift.io/host.generated, openshift.io/internal-registry-pull-secret-ref,
    service.alpha.openshift.io/serving-cert-signed-by, service.beta.openshift.io/serving-cert-signed-by,
    service.alpha.openshift.io/serving-cert-generation-error*, service.beta.openshift.io/serving-cert-generation-error*,
    security.openshift.io/validated-scc-subject-type]
- {owner: machine, writer: OpenShift, unverified: true, keys: [openshift.io/requester, olm.operatorgroup.uid/*]}
- owner: machine
  writer: GKE
  keys: [cloud.google.com/neg-status, autopilot.gke.io/resource-adjustment, autopilot.gke.io/warden-version,
    ingress.kubernetes.io/backends, ingress.kubernetes.io/url-map, ingress.kubernetes.io/forwarding-rule,
    ingress.kubernetes.io/target-proxy, ingress.kubernetes.io/https-forwarding-rule,
    ingress.kubernetes.io/https-target-proxy]
- owner: machine
  writer: Rancher
  keys: [cattle.io/status, cattle.io/creator, lifecycle.cattle.io/*, field.cattle.io/publicEndpoints,
    field.cattle.io/creatorId]
- {owner: machine, writer: Istio, when: {kinds: [Pod]}, keys: [security.istio.io/tlsMode]}
- {owner: machine, writer: Istio, unverified: true, when: {kinds: [Pod]}, keys: [sidecar.istio.io/status]}
- {owner: machine, writer: Linkerd, unverified: true, when: {kinds: [Pod]}, keys: [linkerd.io/proxy-version]}
- owner: machine
  writer: Gardener
  unverified: true
  keys: [gardener.cloud/created-by, gardener.cloud/timestamp, shoot.gardener.cloud/tasks]
- owner: machine
  writer: Gardener
  unverified: true
  informational: true
  keys: [shoot.gardener.cloud/status, shoot.gardener.cloud/self-hosted, name.seed.gardener.cloud/*,
    extensions.gardener.cloud/*, "*.extensions.gardener.cloud/*"]
- owner: machine
  writer: Greenhouse
  keys: [greenhouse.sap/last-applied-propagator, greenhouse.sap/cluster-connectivity,
    oidc.greenhouse.sap/oidc-token-last-updated]
- {owner: machine, writer: shoot-grafter, keys: [shoot-grafter.cloudoperators.dev/managed-annotation-keys]}
- {owner: machine, writer: 1Password operator, keys: [operator.1password.io/item-version]}
- {owner: machine, writer: graft, keys: [graft.dev/synced, graft.dev/pending-rollouts]}
- {owner: machine, writer: 1Password operator, keys: [operator.1password.io/last-restarted], reason: removing it from a pod template restarts the pods}

# Tool tracking: on a copy, the tool would claim an object that it never made.
- {owner: tracking, writer: Argo CD, keys: [argocd.argoproj.io/tracking-id, argocd.argoproj.io/instance]}
- {owner: tracking, writer: Argo CD, unverified: true, keys: [argocd.argoproj.io/installation-id]}
- owner: tracking
  writer: Flux
  keys: [kustomize.toolkit.fluxcd.io/name, kustomize.toolkit.fluxcd.io/namespace, helm.toolkit.fluxcd.io/name,
    helm.toolkit.fluxcd.io/namespace]
- {owner: tracking, writer: Helm, keys: [meta.helm.sh/release-name, meta.helm.sh/release-namespace]}
- owner: tracking
  writer: kapp
  keys: [kapp.k14s.io/app, kapp.k14s.io/association, kapp.k14s.io/identity, kapp.k14s.io/original,
    kapp.k14s.io/original-diff*]
- {owner: tracking, writer: ApplySet, keys: [applyset.kubernetes.io/*]}
- {owner: tracking, writer: kustomize, keys: [internal.config.kubernetes.io/*]}
- {owner: tracking, writer: kustomize, unverified: true, keys: [config.k8s.io/owning-inventory]}
- {owner: tracking, writer: Rancher, keys: [objectset.rio.cattle.io/*]}
- {owner: tracking, writer: Gardener, keys: [resources.gardener.cloud/origin, resources.gardener.cloud/managed-by]}
- {owner: tracking, writer: Pulumi, keys: [pulumi.com/autonamed]}
- {owner: tracking, writer: shoot-grafter, keys: [shoot-grafter.cloudoperators.dev/careinstruction]}

# One-shot requests. The writer is the tool that is asked.
- {owner: one-shot, writer: Flux, keys: [reconcile.fluxcd.io/requestedAt, reconcile.fluxcd.io/forceAt]}
- {owner: one-shot, writer: Argo CD, keys: [argocd.argoproj.io/refresh]}
- {owner: one-shot, writer: Gardener, keys: [gardener.cloud/operation, confirmation.gardener.cloud/deletion]}
- {owner: one-shot, writer: Greenhouse, keys: [greenhouse.sap/reconcile]}
- {owner: one-shot, writer: graft, keys: [graft.dev/sync-request]}
- {owner: one-shot, writer: shoot-grafter, keys: [shoot-grafter.cloudoperators.dev/reconcile]}

# People's instructions to the tools above.
- owner: person
  keys: [argocd.argoproj.io/sync-wave, argocd.argoproj.io/sync-options, argocd.argoproj.io/compare-options,
    argocd.argoproj.io/hook, argocd.argoproj.io/hook-delete-policy,
    kustomize.toolkit.fluxcd.io/prune, kustomize.toolkit.fluxcd.io/ssa, kustomize.toolkit.fluxcd.io/force,
    helm.sh/hook, helm.sh/chart, kapp.k14s.io/disable-original,
    applyset.kubernetes.io/is-parent-type, config.kubernetes.io/local-config,
    resources.gardener.cloud/ignore, resources.gardener.cloud/keep-object, resources.gardener.cloud/preserve-replicas,
    pulumi.com/skipAwait, pulumi.com/waitFor, pulumi.com/patchForce]
- {owner: person, unverified: true, keys: [helm.sh/resource-policy, kapp.k14s.io/change-group]}

# Set by people, although they look internal.
- owner: person
  keys: [app.kubernetes.io/*, kubernetes.io/description, kubectl.kubernetes.io/default-container,
    service.beta.kubernetes.io/*, service.kubernetes.io/topology-mode, service.kubernetes.io/service-proxy-name,
    kubernetes.io/ingress.class, kubernetes.io/ingress.global-static-ip-name, nginx.ingress.kubernetes.io/*,
    ingressclass.kubernetes.io/is-default-class, storageclass.kubernetes.io/is-default-class,
    volume.beta.kubernetes.io/storage-class, volume.beta.kubernetes.io/mount-options,
    cluster-autoscaler.kubernetes.io/safe-to-evict, controller.kubernetes.io/pod-deletion-cost,
    kubernetes.io/ingress-bandwidth, kubernetes.io/egress-bandwidth, container.apparmor.security.beta.kubernetes.io/*,
    scheduler.alpha.kubernetes.io/*, node.kubernetes.io/exclude-from-external-load-balancers,
    kubernetes.io/service-account.name, kubernetes.io/enforce-mountable-secrets,
    service.beta.openshift.io/serving-cert-secret-name, service.beta.openshift.io/inject-cabundle,
    openshift.io/required-scc, istio.io/rev]
- owner: person
  unverified: true
  keys: [external-dns.alpha.kubernetes.io/*, alb.ingress.kubernetes.io/*, kubernetes.io/tls-acme,
    rbac.authorization.k8s.io/aggregate-to-*, eks.amazonaws.com/role-arn, iam.gke.io/gcp-service-account,
    istio-injection, sidecar.istio.io/inject]

# Either: the object decides. Among rules for one pattern, the first that holds wins.
- owner: person
  reason: a selector uses it
  when: {inSelector: true}
  labels: [app.kubernetes.io/instance, app.kubernetes.io/managed-by]
- owner: tracking
  writer: Argo CD
  reason: Argo CD wrote it and tracks by label
  when: {template: false, managers: [argocd*], without: [argocd.argoproj.io/tracking-id]}
  labels: [app.kubernetes.io/instance]
- owner: tracking
  writer: Argo CD
  reason: the object has Argo CD's keys and no other tracking key
  when:
    template: false
    managedFields: false
    with: [argocd.argoproj.io/*]
    without: [argocd.argoproj.io/tracking-id, argocd.argoproj.io/instance]
  labels: [app.kubernetes.io/instance]
- {owner: tracking, writer: Helm, when: {template: false, values: [Helm]}, labels: [app.kubernetes.io/managed-by]}
- {owner: machine, writer: GKE, reason: added by admission, when: {unowned: true}, keys: [cloud.google.com/neg]}
- {owner: machine, writer: Rancher, reason: added by admission, when: {unowned: true}, keys: [field.cattle.io/projectId]}
- {owner: machine, writer: Istio, reason: added by admission, when: {unowned: true}, keys: [service.istio.io/canonical-*]}
- owner: machine
  writer: Istio
  reason: the Pod has an injected sidecar
  when: {kinds: [Pod], managedFields: false, lastApplied: false, with: [sidecar.istio.io/status]}
  keys: [service.istio.io/canonical-*]
- owner: machine
  writer: EndpointSlice controller
  when:
    kinds: [EndpointSlice]
    with: [endpointslice.kubernetes.io/managed-by=endpointslice-controller.k8s.io,
      endpointslice.kubernetes.io/managed-by=endpointslicemirroring-controller.k8s.io]
  labels: [kubernetes.io/service-name, endpointslice.kubernetes.io/managed-by]
- owner: either
  keys: [pod-security.kubernetes.io/*, cloud.google.com/neg, field.cattle.io/projectId, service.istio.io/canonical-*,
    kubernetes.io/change-cause, kubernetes.io/service-name, endpointslice.kubernetes.io/managed-by]
- owner: machine
  writer: Deployment controller
  reason: copied from the Deployment
  priority: 1
  when: {kinds: [ReplicaSet], controlledBy: [Deployment]}
  annotations: ["*"]
- owner: machine
  writer: Deployment controller
  reason: copied from the Deployment
  priority: 1
  when: {kinds: [ReplicaSet], with: [deployment.kubernetes.io/revision]}
  annotations: ["*"]

managers:
- owner: person
  writer: kubectl
  names: [kubectl, kubectl-client-side-apply, kubectl-create, kubectl-replace, kubectl-edit, kubectl-patch,
    kubectl-label, kubectl-annotate, kubectl-set, kubectl-rollout, kubectl-expose, kubectl-run, kubectl-last-applied]
- {owner: person, writer: oc, names: [oc]}
- {owner: person, writer: Helm, names: [helm, Helm]}
- {owner: person, writer: Terraform, names: [Terraform, HashiCorp, graft-terraform]}
- {owner: person, writer: Argo CD, names: [argocd-controller]}
- {owner: person, writer: Pulumi, names: [pulumi-kubernetes*]}
- {owner: person, writer: Flux, names: [flux-client-side-apply]}
- {owner: person, writer: Flux, unverified: true, names: [kustomize-controller, helm-controller]}
- {owner: unknown, writer: earlier writers, names: [before-first-apply, ancient-changes]}
- owner: machine
  writer: control plane
  names: [kube-controller-manager, kube-apiserver, clusterrole-aggregation-controller, api-priority-and-fairness-config-*]
- owner: machine
  writer: OpenShift
  names: [pod-security-admission-label-synchronization-controller, openshift-controller-manager,
    openshift.io/image-registry-pull-secrets_*]
- {owner: machine, writer: kubelet, unverified: true, names: [kubelet]}
- {owner: machine, writer: CA injector, unverified: true, names: [cainjector, cert-manager-cainjector, service-ca-operator, pilot-discovery]}
