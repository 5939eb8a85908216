package e2e

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/demo"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func (w world) leader() string {
	lease, err := w.Hub.Client.CoordinationV1().Leases(systemNamespace).Get(w.Context(), "graft", metav1.GetOptions{})
	w.must(err)
	return *lease.Spec.HolderIdentity
}

func secondReplicaTakesOver(w world, first *sandbox.Process) *sandbox.Process {
	w.settle()
	leader, before := w.leader(), w.requests()
	second := w.startPod("graft")
	sandboxtest.Eventually(w.T, func() error {
		for _, request := range w.requests()["hub"][len(before["hub"]):] {
			if request.Resource == "leases" && request.Verb == "get" {
				return nil
			}
		}
		return fmt.Errorf("the second replica has not asked for the Lease")
	})
	w.settle()
	w.must(expect.Same(leader, w.leader()))
	w.must(expect.Same(len(before["garden"]), len(w.requests()["garden"])))

	_ = first.Kill()
	w.relabelsAnotherShoot("after-failover")
	w.must(expect.Same(true, leader != w.leader()))
	return second
}

func shardsSplitTheFleet(w world) {
	const clustersPerShard = 3
	kubeconfig := await[corev1.Secret](w, demo.StaticCluster, nil).Data[greenhouse.SecretKeyKubeconfig]
	w.settle()
	before := w.requests()
	var names []string
	for _, shard := range []string{"a", "b"} {
		w.helm("install", "graft-"+shard, chart, "--set", "controllers={onboarding,clusters,plugins},shard="+shard)
		operator := w.startPod("graft-" + shard)
		w.Cleanup(func() { w.must(operator.Stop(time.Minute)) })
		for i := range clustersPerShard {
			secret := &corev1.Secret{Type: greenhouse.SecretTypeKubeconfig, Data: map[string][]byte{greenhouse.SecretKeyKubeconfig: kubeconfig}}
			secret.Namespace, secret.Name, secret.Labels = demo.Organization, fmt.Sprint("shard-", shard, i), map[string]string{meta.LabelShard: shard}
			w.must(w.Client.Create(w.Context(), secret))
			names = append(names, secret.Name)
		}
	}
	for _, name := range names {
		await(w, name, func(k *greenhouse.ClusterKubeconfig) error { return isReady(k.Status.StatusConditions, true) })
		w.must(w.Hub.Apply(w.Context(), fmt.Appendf(nil, `{apiVersion: greenhouse.sap/v1alpha1, kind: Plugin, metadata: {name: %[1]s-addon, namespace: acme},
spec: {pluginDefinitionRef: {name: hello}, clusterName: %[1]s, releaseNamespace: %[1]s}}`, name)))
		await(w, name+"-addon", func(p *greenhouse.Plugin) error { return isReady(p.Status.StatusConditions, true) })
	}
	for _, request := range w.requests()["hub"][len(before["hub"]):] {
		if !request.IsWrite() || request.Namespace != demo.Organization || request.Resource == "events" {
			continue
		}
		owner := "graft"
		if rest, sharded := strings.CutPrefix(request.Name, "shard-"); sharded {
			owner += "-" + rest[:1]
		}
		if request.User != "system:serviceaccount:"+systemNamespace+":"+owner {
			w.Errorf("%s wrote what is %s's: %s", request.User, owner, request)
		}
	}
}
