# Manifests that leave as much as they can to the defaults of the API server.
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {selector: {matchLabels: {a: d}}, template: {metadata: {labels: {a: d}}, spec: {hostNetwork: true, serviceAccountName: x, initContainers: [{name: i, image: "a@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}], containers: [{name: a, image: a, ports: [{containerPort: 80}], env: [{name: E, value: ""},{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}},{name: B, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}], resources: {limits: {cpu: 0.5, memory: 1024Mi}}, lifecycle: {preStop: {httpGet: {port: 80}}}, livenessProbe: {grpc: {port: 1}}}], volumes: [{name: e}, {name: s, secret: {secretName: s}}, {name: h, hostPath: {path: /a}}, {name: p, projected: {sources: [{serviceAccountToken: {path: t}}]}}, {name: ep, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}, {name: is, iscsi: {targetPortal: "1.1.1.1", iqn: "iqn.2001-04.com.example:a", lun: 0}}, {name: az, azureDisk: {diskName: a, diskURI: "https://a.blob.core.windows.net/a"}}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: s}, spec: {selector: {matchLabels: {a: s}}, template: {metadata: {labels: {a: s}}, spec: {containers: [{name: a, image: "a:1"}]}}, volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: s}, spec: {selector: {matchLabels: {a: s}}, template: {metadata: {labels: {a: s}}, spec: {containers: [{name: a, image: "a:1"}]}}}}
---
{apiVersion: v1, kind: ReplicationController, metadata: {name: s}, spec: {template: {metadata: {labels: {a: s}}, spec: {containers: [{name: a, image: "a:1"}]}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: s}, spec: {schedule: "* * * * *", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: "a:1"}]}}}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: s}, spec: {completions: 3, completionMode: Indexed, backoffLimitPerIndex: 1, podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}, template: {metadata: {labels: {a: b}}, spec: {restartPolicy: Never, containers: [{name: a, image: "a:1"}]}}}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}, maxReplicas: 3}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: b}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}, maxReplicas: 3, behavior: {scaleDown: {stabilizationWindowSeconds: 60}}}}
---
{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: c}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}, maxReplicas: 3}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: Container, max: {cpu: 2}, min: {memory: 1Mi}}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: a}, spec: {hard: {count/foos.example.com: 10}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {minAvailable: 1, selector: {}}}
---
{apiVersion: v1, kind: Service, metadata: {name: h}, spec: {clusterIP: None}}
---
{apiVersion: v1, kind: Service, metadata: {name: l}, spec: {type: LoadBalancer, sessionAffinity: ClientIP, externalTrafficPolicy: Local, ports: [{port: 53, name: a},{port: 53, protocol: UDP, name: b}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: x}, spec: {type: ExternalName, externalName: a.example}}
---
{apiVersion: v1, kind: Endpoints, metadata: {name: h}, subsets: [{addresses: [{ip: 192.0.2.9},{ip: 192.0.2.1}], ports: [{port: 80}]}]}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: h, labels: {kubernetes.io/service-name: h}}, addressType: IPv4, endpoints: [{addresses: [192.0.2.1]}], ports: [{port: 80}]}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {ingress: [{ports: [{port: 80}]}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], dataSource: {kind: PersistentVolumeClaim, name: b}, resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {hostNetwork: true, containers: [{name: a, image: a, ports: [{containerPort: 80}], resources: {limits: {cpu: 1, memory: 1Gi}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: b}, spec: {containers: [{name: a, image: a}]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: planted, e: ""}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {}, annotations: null}, data: {a: ""}, immutable: true}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: a}, roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: User, name: a},{kind: ServiceAccount, name: a, apiGroup: ""}]}
---
{apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: {spec: {containers: [{name: a, image: a}]}}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: a}, spec: {spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a}}]}}}}
