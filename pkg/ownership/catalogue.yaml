# The built-in catalogue. docs/ownership.md describes the format.
# After a change, run: go generate ./pkg/ownership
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
- {owner: machine, writer: graft, keys: [graft.dev/synced, graft.dev/pending-rollouts, graft.dev/migrated]}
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
- owner: person
  reason: copied from a StatefulSet's claim template
  when: {kinds: [PersistentVolumeClaim], managers: [kube-controller-manager]}
  annotations: ["*"]
- {owner: machine, writer: storage controllers, unverified: true, keys: [volume.kubernetes.io/storage-resizer]}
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
- {owner: machine, writer: scheduler, unverified: true, names: [kube-scheduler]}
- {owner: machine, writer: OpenShift, unverified: true, names: [cluster-policy-controller, openshift-router]}
- {owner: person, writer: graft migrate, names: [graft-migrate]}

# Whole objects. The first rule that holds decides, and an object that none explains is kept.
objects:
# Made in every namespace. People's additions are kept.
- {owner: machine, shared: true, class: rbac, writer: Kubernetes, kinds: [ServiceAccount], names: [default],
  reason: "every namespace gets this account, and nobody added to it"}
- owner: machine
  shared: true
  class: ca-bundle
  writer: Kubernetes
  reason: the source cluster's CA; the target makes its own
  kinds: [ConfigMap]
  names: [kube-root-ca.crt]
  injected: [/data/ca.crt, /metadata/annotations/kubernetes.io~1description]
- owner: machine
  shared: true
  class: ca-bundle
  writer: OpenShift
  reason: the source cluster's service CA; the target makes its own
  kinds: [ConfigMap]
  names: [openshift-service-ca.crt]
  when: {anyOf: [&injectsCA {with: [service.beta.openshift.io/inject-cabundle=true, service.alpha.openshift.io/inject-cabundle=true,
    service.alpha.openshift.io/inject-vulnerable-legacy-cabundle=true]}, {managers: [service-ca-operator]}]}
  injected: [/data/service-ca.crt]
  original: [/metadata/annotations/service.beta.openshift.io~1inject-cabundle, /metadata/annotations/service.alpha.openshift.io~1inject-cabundle,
    /metadata/annotations/service.alpha.openshift.io~1inject-vulnerable-legacy-cabundle]
- owner: machine
  shared: true
  class: ca-bundle
  writer: Istio
  reason: the source mesh's CA; the target makes its own
  kinds: [ConfigMap]
  names: [istio-ca-root-cert, istio-ca-crl]
  when: {with: [istio.io/config=true]}
  injected: [/data/root-cert.pem, /data/ca-crl.pem, /metadata/labels/istio.io~1config, /metadata/labels/openshift.io~1mesh]
- owner: machine
  shared: true
  class: rbac
  writer: OpenShift
  reason: "OpenShift makes this account in every project, and nobody added to it"
  kinds: [ServiceAccount]
  names: [builder, deployer]
  when:
    not: {with: [kubectl.kubernetes.io/last-applied-configuration]}
    anyOf:
    - {with: [openshift.io/internal-registry-pull-secret-ref]}
    - {fields: [{path: /imagePullSecrets/*/name, is: ["$NAME-dockercfg-?????"]}]}
    - {fields: [{path: /secrets/*/name, is: ["$NAME-dockercfg-?????"]}]}
    - {managers: [openshift-controller-manager, openshift.io/*]}
    - {stored: true, namespace: {with: [openshift.io/sa.scc.*]}}
    - {stored: true, beside: {kind: RoleBinding.rbac.authorization.k8s.io, name: "system:image-pullers"}}
- &projectBinding
  owner: machine
  shared: true
  class: rbac
  writer: OpenShift
  reason: "OpenShift makes this binding in every project, and it has only its default subject"
  kinds: &bindings [RoleBinding.rbac.authorization.k8s.io]
  names: ["system:deployers"]
  when:
    not: &twoSubjects {fields: [{path: /subjects/1}]}
    fields: [{path: /roleRef/name, is: ["system:deployer"]}, {path: /subjects/0/kind, is: [ServiceAccount]},
      {path: /subjects/0/name, is: [deployer]}]
    anyOf: &ownSubject [{fields: [{path: /subjects/0/namespace, is: [$NAMESPACE]}]}, {not: {fields: [{path: /subjects/0/namespace}]}}]
  injected: &description [/metadata/annotations/openshift.io~1description]
  original: [/roleRef, /subjects]
- <<: *projectBinding
  names: ["system:image-builders"]
  when:
    not: *twoSubjects
    fields: [{path: /roleRef/name, is: ["system:image-builder"]}, {path: /subjects/0/kind, is: [ServiceAccount]},
      {path: /subjects/0/name, is: [builder]}]
    anyOf: *ownSubject
- <<: *projectBinding
  names: ["system:image-pullers"]
  when:
    not: *twoSubjects
    fields: [{path: /roleRef/name, is: ["system:image-puller"]}, {path: /subjects/0/kind, is: [Group]},
      {path: /subjects/0/name, is: ["system:serviceaccounts:$NAMESPACE"]}]
- <<: *projectBinding
  reason: made by the project request
  note: user $SUBJECT was the project's admin, and needs access on the target
  names: [admin]
  when:
    not: *twoSubjects
    authored: false
    fields: [{path: /roleRef/name, is: [admin]}, {path: /roleRef/kind, is: [ClusterRole]}, {path: /subjects/0/kind, is: [User]}]
    anyOf:
    - {fields: [{path: /subjects/0/name, is: [$REQUESTER]}]}
    - {managers: [openshift-apiserver], not: {namespace: {}}}
- {owner: person, shared: true, kinds: *bindings, names: ["system:deployers", "system:image-builders", "system:image-pullers"],
  reason: someone changed its subjects, injected: *description}
- owner: person
  shared: true
  kinds: *bindings
  names: [admin]
  reason: nothing shows who made it
  note: it is kept, though it may come from the project request; it makes $SUBJECT an admin on the target
  when: {stored: true, authored: false, fields: [{path: /roleRef/name, is: [admin]}, {path: /subjects/0/kind, is: [User]}],
    not: {anyOf: [*twoSubjects, {managers: ["*"]}, {namespace: {}}]}}
- {owner: person, shared: true, kinds: *bindings, names: [admin], when: {fields: [{path: /roleRef/name, is: [admin]}]},
  reason: it gives more than the project request did}
- &pipelines
  owner: machine
  shared: true
  class: rbac
  writer: OpenShift Pipelines
  reason: "OpenShift Pipelines makes it in every namespace, and nobody added to it"
  kinds: [ServiceAccount]
  names: [pipeline]
  when: &hasPipelines {stored: true, anyOf: [{controlledBy: [Tekton*]},
    {namespace: {with: [openshift-pipelines.tekton.dev/namespace-reconcile-version]}}]}
- {<<: *pipelines, kinds: *bindings, names: [pipelines-scc-rolebinding, openshift-pipelines-edit],
  when: {anyOf: [*hasPipelines], not: *twoSubjects, authored: false,
    fields: [{path: /subjects/0/kind, is: [ServiceAccount]}, {path: /subjects/0/name, is: [pipeline]}]}, original: [/roleRef, /subjects]}
- {owner: person, shared: true, kinds: *bindings, names: [pipelines-scc-rolebinding, openshift-pipelines-edit], reason: someone changed its subjects}
- {<<: *pipelines, kinds: [Role.rbac.authorization.k8s.io], names: [pipelines-scc-role], original: [/rules],
  when: {anyOf: [*hasPipelines], authored: false, not: {fields: [{path: /rules/1}]}}}
- {<<: *pipelines, class: ca-bundle, kinds: [ConfigMap], names: [config-service-cabundle, config-trusted-cabundle],
  injected: [/data/service-ca.crt, /data/ca-bundle.crt],
  original: [/metadata/labels/app.kubernetes.io~1part-of, /metadata/labels/config.openshift.io~1inject-trusted-cabundle,
    /metadata/annotations/service.beta.openshift.io~1inject-cabundle]}
- {owner: machine, shared: true, writer: leader election, reason: a lock for leader election, kinds: [ConfigMap, Endpoints],
  when: {with: [control-plane.alpha.kubernetes.io/leader]}}

# Credentials of the source cluster.
- owner: machine
  class: pull-secrets
  writer: OpenShift
  reason: a credential for the source's internal registry
  kinds: [Secret]
  when:
    fields: [{path: /type, is: [kubernetes.io/dockercfg]}]
    anyOf: [{with: [openshift.io/internal-registry-auth-token.service-account, openshift.io/token-secret.*]}, {generatedName: true}]
- owner: machine
  writer: Kubernetes
  reason: a token that the source generated for its account
  kinds: [Secret]
  when:
    authored: false
    fields: [{path: /type, is: [kubernetes.io/service-account-token]}]
    anyOf:
    - {with: [kubernetes.io/created-by=openshift.io/create-dockercfg-secrets]}
    - {generatedName: true, anyOf: [{stored: true}, {fields: [{path: /data/token}]}]}
- {owner: machine, writer: OpenShift, reason: a serving certificate; the target issues one for the Service, kinds: [Secret],
  when: {with: [service.beta.openshift.io/originating-service-name, service.alpha.openshift.io/originating-service-name]}}
- {owner: machine, writer: Istio, unverified: true, reason: a certificate of the source's mesh, kinds: [Secret],
  when: {fields: [{path: /type, is: [istio.io/key-and-cert]}]}}

# Kinds and copies that only machines write.
- {owner: machine, class: derived, writer: Kubernetes, reason: a record of what happened in the source cluster,
  kinds: [Event, Event.events.k8s.io, "*.metrics.k8s.io", CSIStorageCapacity.storage.k8s.io]}
- {owner: machine, class: derived, writer: leader election, reason: a lock for leader election,
  kinds: [Lease.coordination.k8s.io], when: {authored: false, anyOf: [{stored: true}, {fields: [{path: /spec/renewTime}]}]}}
- {owner: machine, writer: Kubernetes, reason: the source's own API server, kinds: [Service, Endpoints, EndpointSlice.discovery.k8s.io],
  names: [kubernetes], when: {fields: [{path: /metadata/namespace, is: [default]}]}}
- owner: machine
  class: derived
  writer: Kubernetes
  reason: made for a Service with a selector
  kinds: [Endpoints]
  when:
    anyOf:
    - {beside: {kind: Service, when: {fields: [{path: /spec/selector}]}}}
    - {with: [endpoints.kubernetes.io/managed-by, endpoints.kubernetes.io/last-change-trigger-time], authored: false}
    - {managers: [kube-controller-manager], authored: false}
- {owner: machine, class: derived, writer: Kubernetes, reason: made by the EndpointSlice controller, kinds: [EndpointSlice.discovery.k8s.io],
  when: {with: [endpointslice.kubernetes.io/managed-by=endpointslice-controller.k8s.io,
    endpointslice.kubernetes.io/managed-by=endpointslicemirroring-controller.k8s.io]}}
- {owner: machine, writer: OpenShift, reason: a second view of an RBAC object, kinds: [RoleBinding.authorization.openshift.io],
  when: {anyOf: [{alone: true}, {beside: {kind: RoleBinding.rbac.authorization.k8s.io}}]}}
- {owner: machine, writer: OpenShift, reason: a second view of an RBAC object, kinds: [Role.authorization.openshift.io],
  when: {anyOf: [{alone: true}, {beside: {kind: Role.rbac.authorization.k8s.io}}]}}
- {owner: machine, writer: OpenShift, reason: a second view of an RBAC object, kinds: [ClusterRoleBinding.authorization.openshift.io],
  when: {anyOf: [{alone: true}, {beside: {kind: ClusterRoleBinding.rbac.authorization.k8s.io}}]}}
- {owner: machine, writer: OpenShift, reason: a second view of an RBAC object, kinds: [ClusterRole.authorization.openshift.io],
  when: {anyOf: [{alone: true}, {beside: {kind: ClusterRole.rbac.authorization.k8s.io}}]}}
- {owner: machine, writer: the platform, reason: built into the cluster,
  kinds: [ClusterRole.rbac.authorization.k8s.io, SecurityContextConstraints.security.openshift.io],
  when: {with: [kubernetes.io/bootstrapping=rbac-defaults, rbac.authorization.kubernetes.io/autoupdate, include.release.openshift.io/*],
    authored: false, stored: true}}
- {owner: machine, class: derived, writer: OpenShift, reason: a view of an ImageStream's tags,
  kinds: [ImageStreamTag.image.openshift.io, ImageTag.image.openshift.io, ImageStreamImage.image.openshift.io]}
- {owner: machine, class: derived, writer: OpenShift, reason: one run of a build, kinds: [Build.build.openshift.io]}
- {owner: machine, class: owned, writer: OpenShift, reason: made for a build or a rollout, kinds: [Pod, ConfigMap],
  when: {authored: false, fields: [{path: /metadata/ownerReferences/*/kind, is: [Pod, Build]}, {path: /metadata/name,
    is: ["*-build", "*-ca", "*-sys-config"]}], not: {controlledBy: ["*"]}}}
- {owner: machine, class: derived, writer: OLM, reason: OLM makes it from a Subscription,
  kinds: [InstallPlan.operators.coreos.com, OperatorCondition.operators.coreos.com, PackageManifest.packages.operators.coreos.com]}
- {owner: machine, class: derived, writer: OLM, reason: OLM makes it from a Subscription, kinds: [ClusterServiceVersion.operators.coreos.com],
  when: {anyOf: [{with: [olm.copiedFrom]}, {with: [operators.coreos.com/*], authored: false, stored: true}]}}
# OLM's references to an owner do not say controller.
- {owner: machine, class: owned, writer: OLM, unverified: true, reason: OLM makes it for an operator that it installs, kinds: ["*"],
  when: {authored: false, with: [olm.managed=true, olm.owner], not: {fields: [{path: /kind, is: [PersistentVolumeClaim]}]},
    fields: [{path: /metadata/ownerReferences/*/kind, is: [ClusterServiceVersion, OperatorCondition]}]}}
- {owner: machine, class: owned, writer: OLM, unverified: true, reason: OLM makes it for a CatalogSource, kinds: [Pod, Service],
  when: {authored: false, fields: [{path: /metadata/ownerReferences/*/kind, is: [CatalogSource]}]}}
- {owner: machine, class: derived, writer: Cilium, unverified: true, reason: describes a Pod of the source, kinds: [CiliumEndpoint.cilium.io]}
- {owner: machine, writer: a copying controller, unverified: true, reason: "a copy by trust-manager, Kyverno, HNC or Reflector", kinds: ["*"],
  when: {authored: false, stored: true, with: [trust.cert-manager.io/bundle, generate.kyverno.io/policy-name, hnc.x-k8s.io/inherited-from,
    reflector.v1.k8s.emberstack.com/reflects]}}

# Made by a controller for another object.
- {owner: person, reason: it holds data, kinds: [PersistentVolumeClaim], when: {controlledBy: ["*"], not: {controlledBy: [Pod]}}}
- {owner: machine, class: owned, writer: a controller, reason: made for $CONTROLLER,
  kinds: [Pod, ReplicaSet.apps, ReplicationController, Job.batch, ControllerRevision.apps], when: {controlledBy: ["*"]}}
- {owner: machine, class: owned, writer: a controller, reason: made for $CONTROLLER, kinds: ["*"],
  when: {controlledBy: ["*"], authored: false}}
- {owner: machine, writer: Kubernetes, reason: "it has finished, and a copy would run again", kinds: [Pod],
  when: {fields: [{path: /status/phase, is: [Succeeded, Failed]}]}}

# Fields of kept objects. Every rule that holds applies.
fields:
- {kinds: ["*"], action: remove, writer: control plane, reason: a controller's finalizer, paths: [/metadata/finalizers/*],
  values: [kubernetes.io/*-protection, service.kubernetes.io/*, batch.kubernetes.io/*, customresourcecleanup.apiextensions.k8s.io,
    snapshot.storage.kubernetes.io/*, "*.finalizer.gke.io/*", "gke.networking.io/*", "openshift.io/*"]}
- {kinds: ["*"], action: remove, writer: control plane, reason: part of a deletion, paths: [/metadata/finalizers/*],
  values: [foregroundDeletion, orphan], when: {fields: [{path: /metadata/deletionTimestamp}]}}
- {kinds: ["*"], action: remove, writer: API server, reason: an empty time, values: [""],
  paths: [/spec/template/metadata/creationTimestamp, /spec/jobTemplate/metadata/creationTimestamp,
    /spec/jobTemplate/spec/template/metadata/creationTimestamp, /spec/volumeClaimTemplates/*/metadata/creationTimestamp]}
- {kinds: [StatefulSet.apps], action: remove, writer: API server, reason: a template has no state, paths: [/spec/volumeClaimTemplates/*/status]}
- {kinds: [Namespace], action: remove, writer: API server, reason: the target sets its own,
  paths: [/spec/finalizers, /metadata/labels/openshift-pipelines.tekton.dev~1namespace-reconcile-version]}
- {kinds: [Namespace], action: keep, paths: [/metadata/annotations/openshift.io~1sa.scc.uid-range],
  note: "files on its volumes belong to the UID range $VALUE, and the target will pick another"}

- &allocated {kinds: [Service], action: remove-unchosen, unsure: remove, writer: API server, reason: allocated by the source cluster,
  paths: [/spec/ipFamilies, /spec/healthCheckNodePort]}
- {<<: *allocated, paths: [/spec/ipFamilyPolicy], values: [SingleStack]}
- {<<: *allocated, paths: [/spec/ipFamilyPolicy], except: [SingleStack], unsure: keep}
- {<<: *allocated, paths: [/spec/clusterIP, /spec/clusterIPs/*], except: [None, ""],
  note: "address $VALUE is pinned, and must be free in the target's service range"}
- {<<: *allocated, paths: [/spec/ports/*/nodePort], unsure: keep, note: "node port $VALUE is pinned, and must be free on the target"}
- {kinds: [Service], action: keep, paths: [/spec/healthCheckNodePort], note: "node port $VALUE is pinned, and must be free on the target"}
- {kinds: [Service], action: keep, paths: [/spec/externalIPs/*, /spec/loadBalancerIP], except: [""],
  note: "address $VALUE is pinned, and must be routed to the target"}
- {kinds: [Service], action: keep, needs: openshift.io, note: "nothing on the target will create Secret $VALUE, as it is not OpenShift",
  paths: [/metadata/annotations/service.beta.openshift.io~1serving-cert-secret-name, /metadata/annotations/service.alpha.openshift.io~1serving-cert-secret-name]}

- {kinds: &claims [PersistentVolumeClaim], action: remove, writer: storage controllers, reason: a volume of the source cluster,
  paths: [/spec/volumeName], when: {with: [pv.kubernetes.io/bound-by-controller]}}
- {kinds: *claims, action: remove-unchosen, writer: storage controllers, reason: a volume of the source cluster,
  paths: [/spec/volumeName], except: [""], note: "it asks for PersistentVolume $VALUE, which must exist on the target"}
- {kinds: *claims, action: remove-unchosen, writer: admission, reason: the source's default class, paths: [/spec/storageClassName],
  except: [""], when: {not: {managers: [kube-controller-manager], authored: false}}}
- {kinds: *claims, action: keep, paths: [/spec/dataSource/name, /spec/dataSourceRef/name],
  note: "it is filled from $VALUE, which must exist on the target"}
- {kinds: *claims, action: keep, paths: [/status/phase], values: [Bound],
  note: "its data is not moved; copy it with crane transfer-pvc or pv-migrate"}
- {kinds: [PersistentVolume], action: remove, writer: storage controllers, reason: names a claim of the source cluster,
  paths: [/spec/claimRef/uid, /spec/claimRef/resourceVersion]}

- kinds: [Job.batch]
  action: remove
  writer: API server
  reason: holds the Job's uid in the source cluster
  when: {not: {fields: [{path: /spec/manualSelector, is: ["true"]}]}}
  paths: [/spec/selector, /spec/template/metadata/labels/controller-uid, /spec/template/metadata/labels/job-name,
    /spec/template/metadata/labels/batch.kubernetes.io~1controller-uid, /spec/template/metadata/labels/batch.kubernetes.io~1job-name]

- {kinds: [Pod], action: remove, writer: admission, reason: the target works it out or refuses it,
  paths: [/spec/priority, /spec/preemptionPolicy, /spec/ephemeralContainers, /spec/overhead]}
- {kinds: [Pod], action: remove-unchosen, unsure: remove, writer: scheduler, reason: a node of the source cluster, paths: [/spec/nodeName],
  note: "it is pinned to node $VALUE, which must exist on the target"}
- {kinds: [Pod], action: remove-unchosen, writer: admission, reason: added by admission, paths: [/spec/tolerations, /spec/imagePullSecrets/*],
  when: {anyOf: [{managers: ["*"]}, {with: [kubectl.kubernetes.io/last-applied-configuration]}]}}
- &scc {kinds: [Pod], action: remove-unchosen, unsure: remove, writer: OpenShift, reason: from the source's security context constraint,
  when: {with: [openshift.io/scc]},
  paths: [/metadata/annotations/seccomp.security.alpha.kubernetes.io~1pod, /spec/securityContext/seLinuxOptions/level,
    /spec/containers/*/securityContext/seLinuxOptions/level, /spec/initContainers/*/securityContext/seLinuxOptions/level]}
- {<<: *scc, values: ["1?????????"], paths: &ids [/spec/securityContext/runAsUser, /spec/securityContext/fsGroup,
    /spec/containers/*/securityContext/runAsUser, /spec/initContainers/*/securityContext/runAsUser]}
- {<<: *scc, except: ["1?????????"], unsure: keep, paths: *ids}

- {kinds: [Secret], action: remove, writer: token controller, reason: valid in the source cluster only; the target fills it again,
  when: {fields: [{path: /type, is: [kubernetes.io/service-account-token]}]},
  paths: [/data/token, /data/ca.crt, /data/namespace, /data/service-ca.crt]}
- {kinds: [ConfigMap], action: remove, class: ca-bundle, writer: OpenShift, reason: the source's service CA; the target fills it again,
  when: {anyOf: [*injectsCA], not: {fields: [{path: /metadata/name, is: [openshift-service-ca.crt]}]}}, paths: [/data]}
- {kinds: [ConfigMap], action: remove, writer: OpenShift, reason: written by the service CA operator, when: *injectsCA,
  paths: [/metadata/annotations/openshift.io~1owning-component, /metadata/annotations/openshift.io~1description]}
- {kinds: [ConfigMap], action: remove, class: ca-bundle, writer: OpenShift, unverified: true, reason: the source's trusted CAs,
  when: {with: [config.openshift.io/inject-trusted-cabundle=true]}, paths: [/data/ca-bundle.crt, /metadata/annotations/openshift.io~1owning-component]}
- {kinds: [ConfigMap], action: keep, needs: openshift.io, values: ["true"], note: "nothing on the target will fill $NAME, as it is not OpenShift",
  paths: [/metadata/annotations/service.beta.openshift.io~1inject-cabundle, /metadata/annotations/service.alpha.openshift.io~1inject-cabundle,
    /metadata/labels/config.openshift.io~1inject-trusted-cabundle]}
- {kinds: ["*.admissionregistration.k8s.io", CustomResourceDefinition.apiextensions.k8s.io, APIService.apiregistration.k8s.io],
  action: remove, writer: a CA injector, reason: the source's CA; the target injects its own,
  when: {anyOf: [*injectsCA, {with: [cert-manager.io/inject-ca-from*, cert-manager.io/inject-apiserver-ca]}]},
  paths: [/webhooks/*/clientConfig/caBundle, /spec/conversion/webhook/clientConfig/caBundle, /spec/caBundle]}
- {kinds: [ClusterRole.rbac.authorization.k8s.io], action: remove, writer: control plane, reason: aggregated from other roles,
  when: {fields: [{path: /aggregationRule}]}, paths: [/rules]}

- {kinds: [Route.route.openshift.io], action: remove, writer: OpenShift, reason: generated from the source's domain, paths: [/spec/host],
  when: {with: [openshift.io/host.generated=true], fields: [{path: /spec/host, is: ["$NAME-$NAMESPACE.*"]}]}}
- {kinds: [ImageStream.image.openshift.io], action: remove, writer: OpenShift, reason: counts imports in the source cluster,
  paths: [/spec/tags/*/generation, /metadata/annotations/openshift.io~1image.dockerRepositoryCheck]}
- {kinds: [ImageStream.image.openshift.io], action: keep, paths: [/status/tags/*/items/0/dockerImageReference],
  values: ["image-registry.openshift-image-registry.svc*", "docker-registry.default.svc*"],
  note: "image $VALUE is in the source's internal registry and is not moved; copy it with skopeo"}
