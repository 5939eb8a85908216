package ownership

import (
	"strings"
	"testing"
)

// expand reads "prefix/{a,b}" as two keys. A final "?" marks a key as unverified.
func expand(list string) (keys []string) {
	for _, word := range strings.Fields(list) {
		prefix, names, _ := strings.Cut(strings.TrimSuffix(word, "}"), "{")
		for _, name := range strings.Split(names, ",") {
			keys = append(keys, prefix+name)
		}
	}
	return keys
}

func TestListedKeysKeepTheirOwnerUnderAnyManager(t *testing.T) {
	for _, row := range []struct {
		owner              Owner
		writer, kind, keys string
	}{
		{Machine, "kubectl", "", "kubectl.kubernetes.io/{last-applied-configuration,restartedAt}"},
		{Machine, "API server", "", `kubernetes.io/{metadata.name,limit-ranger,psp,legacy-token-last-used,legacy-token-invalid-since}
			deprecated.daemonset.template.generation kube-aggregator.kubernetes.io/automanaged`},
		{Machine, "Job controller", "", "controller-uid job-name batch.kubernetes.io/{controller-uid,job-name,job-completion-index,job-tracking,cronjob-scheduled-timestamp}"},
		{Machine, "workload controllers", "", `deployment.kubernetes.io/revision pod-template-hash controller-revision-hash? pod-template-generation?
			statefulset.kubernetes.io/pod-name apps.kubernetes.io/pod-index autoscaling.alpha.kubernetes.io/conditions?`},
		{Machine, "control plane", "", "endpoints.kubernetes.io/x service.kubernetes.io/headless kubernetes.io/service-account.uid control-plane.alpha.kubernetes.io/leader"},
		{Machine, "storage controllers", "", `pv.kubernetes.io/{bind-completed,bound-by-controller,provisioned-by,migrated-to}
			volume.kubernetes.io/{storage-provisioner,selected-node} volume.beta.kubernetes.io/storage-provisioner`},
		{Machine, "kubelet or cloud", "Node", `kubernetes.io/{arch,os,hostname} beta.kubernetes.io/os node.kubernetes.io/instance-type
			topology.kubernetes.io/zone failure-domain.beta.kubernetes.io/zone alpha.kubernetes.io/provided-node-ip
			volumes.kubernetes.io/controller-managed-attach-detach feature.node.kubernetes.io/x nfd.node.kubernetes.io/x`},
		{Machine, "kubelet", "Pod", "kubernetes.io/config.hash"},
		{Machine, "CNI", "Pod", "cni.projectcalico.org/podIP? k8s.ovn.org/pod-networks? k8s.v1.cni.cncf.io/network-status?"},
		{Machine, "OpenShift", "", `openshift.io/{sa.scc.uid-range,sa.scc.supplemental-groups,sa.scc.mcs,scc,host.generated,internal-registry-pull-secret-ref,requester?}
			service.alpha.openshift.io/serving-cert-{signed-by,generation-error} service.beta.openshift.io/serving-cert-{signed-by,generation-error} olm.operatorgroup.uid/1?`},
		{Machine, "GKE", "", `cloud.google.com/neg-status autopilot.gke.io/{resource-adjustment,warden-version}
			ingress.kubernetes.io/{backends,url-map,forwarding-rule,target-proxy,https-forwarding-rule,https-target-proxy}`},
		{Machine, "Rancher", "", "cattle.io/{status,creator} lifecycle.cattle.io/x field.cattle.io/{publicEndpoints,creatorId}"},
		{Machine, "Istio", "Pod", "security.istio.io/tlsMode sidecar.istio.io/status?"},
		{Machine, "Linkerd", "Pod", "linkerd.io/proxy-version?"},
		{Machine, "Gardener", "", `gardener.cloud/{created-by?,timestamp?} shoot.gardener.cloud/{status?,tasks?} name.seed.gardener.cloud/a?
			provider.extensions.gardener.cloud/aws? extensions.extensions.gardener.cloud/a? extensions.gardener.cloud/a?`},
		{Machine, "Greenhouse", "", "greenhouse.sap/last-applied-propagator oidc.greenhouse.sap/oidc-token-last-updated"},
		{Machine, "shoot-grafter", "", "shoot-grafter.cloudoperators.dev/managed-annotation-keys"},
		{Machine, "1Password operator", "", "operator.1password.io/{item-version,last-restarted}"},
		{Tracking, "Argo CD", "", "argocd.argoproj.io/{tracking-id,installation-id?,instance}"},
		{Tracking, "Flux", "", "kustomize.toolkit.fluxcd.io/{name,namespace} helm.toolkit.fluxcd.io/{name,namespace}"},
		{Tracking, "Helm", "", "meta.helm.sh/release-{name,namespace}"},
		{Tracking, "kapp", "", "kapp.k14s.io/{app,association,identity,original,original-diff,original-diff-md5}"},
		{Tracking, "ApplySet", "", "applyset.kubernetes.io/part-of"},
		{Tracking, "kustomize", "", "internal.config.kubernetes.io/path config.k8s.io/owning-inventory?"},
		{Tracking, "Rancher", "", "objectset.rio.cattle.io/hash"},
		{Tracking, "Gardener", "", "resources.gardener.cloud/{origin,managed-by}"},
		{Tracking, "Pulumi", "", "pulumi.com/autonamed"},
		{OneShot, "", "", `reconcile.fluxcd.io/{requestedAt,forceAt} argocd.argoproj.io/refresh gardener.cloud/operation
			greenhouse.sap/reconcile shoot-grafter.cloudoperators.dev/reconcile`},
		{Person, "", "", `argocd.argoproj.io/{sync-wave,sync-options,compare-options,hook,hook-delete-policy}
			kustomize.toolkit.fluxcd.io/{prune,ssa,force} helm.sh/{hook,chart,resource-policy?} kapp.k14s.io/{disable-original,change-group?}
			applyset.kubernetes.io/is-parent-type config.kubernetes.io/local-config
			resources.gardener.cloud/{ignore,keep-object,preserve-replicas} pulumi.com/{skipAwait,waitFor,patchForce}
			app.kubernetes.io/{name,instance,managed-by} kubectl.kubernetes.io/default-container service.beta.kubernetes.io/x
			kubernetes.io/{description,ingress.class,ingress.global-static-ip-name,tls-acme?,ingress-bandwidth,egress-bandwidth,service-account.name,enforce-mountable-secrets}
			service.kubernetes.io/{topology-mode,service-proxy-name} external-dns.alpha.kubernetes.io/x?
			nginx.ingress.kubernetes.io/x alb.ingress.kubernetes.io/x? ingressclass.kubernetes.io/is-default-class
			storageclass.kubernetes.io/is-default-class volume.beta.kubernetes.io/{storage-class,mount-options}
			cluster-autoscaler.kubernetes.io/safe-to-evict controller.kubernetes.io/pod-deletion-cost
			container.apparmor.security.beta.kubernetes.io/x scheduler.alpha.kubernetes.io/x node.kubernetes.io/exclude-from-external-load-balancers
			rbac.authorization.k8s.io/aggregate-to-view? eks.amazonaws.com/role-arn? iam.gke.io/gcp-service-account?
			service.beta.openshift.io/{serving-cert-secret-name,inject-cabundle} openshift.io/required-scc istio.io/rev istio-injection? sidecar.istio.io/inject?`},
	} {
		for _, word := range expand(row.keys) {
			name, unverified := strings.CutSuffix(word, "?")
			for _, managers := range []string{"", "kubectl-create", "kube-controller-manager"} {
				in := Default().Inspect(build(row.kind, name, "v", strings.Fields(managers)...))
				verdicts := []Verdict{in.Label(name)}
				if strings.Contains(name, ".") {
					verdicts = append(verdicts, in.Annotation(name))
				}
				for _, v := range verdicts {
					if v.Owner != row.owner || row.writer != "" && v.Writer != row.writer ||
						v.Unverified != unverified || v.Travels() != (row.owner == Person) {
						t.Errorf("%s under %q: got %v, want %s (%s)", word, managers, v, row.owner, row.writer)
					}
				}
			}
		}
	}
}

func TestFieldManagers(t *testing.T) {
	for owner, names := range map[Owner]string{
		Person: `kubectl kubectl-{client-side-apply,create,replace,edit,patch,label,annotate,set,rollout,expose,run,last-applied} helm Helm
			Terraform HashiCorp argocd-controller pulumi-kubernetes-1a flux-client-side-apply kustomize-controller? helm-controller?`,
		Machine: "kube-controller-manager kube-apiserver clusterrole-aggregation-controller api-priority-and-fairness-config-producer-v1",
		Unknown: "before-first-apply ancient-changes Go-http-client",
	} {
		for _, word := range expand(names) {
			name, unverified := strings.CutSuffix(word, "?")
			if v := Default().FieldManager(name); v.Owner != owner || v.Unverified != unverified {
				t.Errorf("%s: got %v, want %s", word, v, owner)
			}
		}
	}
}

func BenchmarkParseCatalogue(b *testing.B) {
	for b.Loop() {
		file, err := readRules("catalogue.yaml")
		if err != nil {
			b.Fatal(err)
		}
		newCatalogue(file)
	}
}

func BenchmarkLabel(b *testing.B) {
	const name = "app.kubernetes.io/name"
	in := Default().Inspect(build("Secret", name, "v", "helm"))
	for b.Loop() {
		in.Label(name)
	}
}
