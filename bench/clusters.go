package main

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/netfault"
)

func isReady(obj client.Object) bool {
	var conditions meta.StatusConditions
	switch obj := obj.(type) {
	case *greenhouse.Cluster:
		conditions = obj.Status.StatusConditions
	case *greenhouse.ClusterKubeconfig:
		conditions = obj.Status.StatusConditions
	case *greenhouse.Plugin:
		conditions = obj.Status.StatusConditions
	default:
		return isSynced(obj)
	}
	return conditions.Get(meta.Ready).IsTrue()
}

func clusterName(i int) string { return fmt.Sprintf("c%05d", i) }

func (b *bench) addOrganization() {
	b.apply(`{apiVersion: v1, kind: Secret, metadata: {name: oidc, namespace: acme}, stringData: {id: a, secret: b}}
---
{apiVersion: greenhouse.sap/v1alpha1, kind: Organization, metadata: {name: acme}, spec: {authentication: {oidc: {
issuer: "https://login.example.com", clientIDReference: {name: oidc, key: id}, clientSecretReference: {name: oidc, key: secret}}}}}`)
}

// registerClusters creates cluster Secrets that all lead to one API server, since a machine cannot run hundreds.
func (b *bench) registerClusters(roundTrip time.Duration) *sandbox.ControlPlane {
	server := b.managedServer("a", "b", "c")
	kubeconfig := server.Kubeconfig
	if roundTrip > 0 {
		proxy := get(netfault.Start(server.Config.Host))
		b.onStop(proxy.Stop)
		proxy.Delay(roundTrip)
		kubeconfig = get(sandbox.Kubeconfig("managed", proxy.Config(server.Config)))
	}
	b.addOrganization()
	b.each(b.size, func(i int) error {
		return b.hub.Create(b.ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: organization, Name: clusterName(i)},
			Type:       greenhouse.SecretTypeKubeconfig, Data: map[string][]byte{greenhouse.SecretKeyKubeconfig: kubeconfig},
		})
	})
	return server
}

// readyClusters times an operator from its start to the last Ready Cluster and kubeconfig.
func (b *bench) readyClusters(o *operator) timing {
	return o.time(b.expect(&greenhouse.Cluster{}, organization, b.size, isReady), b.expect(&greenhouse.ClusterKubeconfig{}, organization, b.size, isReady))
}

func secretsToClusters(b *bench)        { b.timeClusters(0) }
func secretsToDistantClusters(b *bench) { b.timeClusters(50 * time.Millisecond) }

func (b *bench) timeClusters(roundTrip time.Duration) {
	server := b.registerClusters(roundTrip)
	b.addUnrelatedSecrets()
	graft := b.graftOperator("clusters")
	timed := b.readyClusters(graft)
	b.reportTiming("time", timed)
	b.report("cluster requests an object", "%.1f", float64(graft.requests(server))/float64(b.size))
	used := graft.finish()
	b.timeGraft("fleet", "status", "-A")
	b.timeGraft("fleet", "kubeconfig", "-A")
	b.reportFloor(timed.took, b.floor(b.hub, b.list(b.hub, organization, &greenhouse.ClusterList{}, &greenhouse.ClusterKubeconfigList{})))

	if program, found := b.peer("greenhouse"); found {
		b.freshServers()
		b.registerClusters(roundTrip)
		b.addUnrelatedSecrets()
		peer := b.operator(program, []string{"--controllers", "bootstrap,cluster,kubeconfig", "--dns-domain", "example.com"}, []string{"CONTROLLERS_ONLY=true"})
		b.compare(fmt.Sprintf("%d clusters, %d ms away", b.size, roundTrip.Milliseconds()), timed.took, "Greenhouse", b.readyClusters(peer).took)
		b.compareMemory(used, peer.finish())
		b.takeOver(b.graftOperator("clusters"), &greenhouse.ClusterList{}, &greenhouse.ClusterKubeconfigList{})
	}
}
