package main

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
)

// plantShoots fills a garden project, and gives the hub its credential. server may be nil.
func (b *bench) plantShoots(server *sandbox.ControlPlane) []*garden.Shoot {
	project := get(b.fleet.Garden.CreateProject(b.ctx, "garden-bench"))
	must(b.hub.Create(b.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: organization, Name: "garden"}, Data: map[string][]byte{"kubeconfig": project.Admin.Kubeconfig},
	}))
	shoots := make([]*garden.Shoot, b.size)
	b.each(b.size, func(i int) (err error) {
		shoots[i], err = b.fleet.Garden.CreateShoot(b.ctx, garden.ShootOptions{
			Namespace: project.Namespace, Name: fmt.Sprintf("shoot-%05d", i), Labels: map[string]string{"tier": "production"}, Server: server,
		})
		return err
	})
	return shoots
}

func (b *bench) instruct() {
	b.apply(`{apiVersion: shoot-grafter.cloudoperators.dev/v1alpha1, kind: CareInstruction, metadata: {name: bench, namespace: acme}, spec: {
gardenClusterKubeConfigSecretName: {name: garden, key: kubeconfig}, gardenNamespace: garden-bench, enableRBAC: false, propagateLabels: [tier], additionalLabels: {team: shop}}}`)
}

func isOnboarded(obj client.Object) bool { return obj.GetLabels()["tier"] == "production" }

// shootsToSecrets times a running operator from a new CareInstruction to its last Secret.
func shootsToSecrets(b *bench) {
	b.plantShoots(nil)
	operator := b.startOperator("onboarding")
	time.Sleep(3 * time.Second)
	wait, started := b.expect(&corev1.Secret{}, organization, b.size, isOnboarded), time.Now()
	b.instruct()
	wait()
	took := time.Since(started)
	b.settledWrites()
	all, _ := requests(b.fleet.Garden.ControlPlane)
	b.report("garden requests", "%d", all)
	must(b.finish(operator, "onboarding").Stop(time.Minute))
	b.timeGraft("fleet", "preview", "-A")

	var made corev1.SecretList
	must(b.hub.List(b.ctx, &made, client.InNamespace(organization), client.HasLabels{"tier"}))
	b.namespace("floor")
	wait, started = b.expect(&corev1.Secret{}, "floor", b.size, isOnboarded), time.Now()
	b.each(b.size, func(i int) error {
		from := made.Items[i]
		from.ObjectMeta = metav1.ObjectMeta{Namespace: "floor", Name: from.Name, Labels: from.Labels, Annotations: from.Annotations}
		return b.hub.Create(b.ctx, &from)
	})
	wait()
	floor := time.Since(started)
	b.report("time", "%.2f s, %.2f times the floor of %.2f s", took.Seconds(), took.Seconds()/floor.Seconds(), floor.Seconds())
}

// changeToCluster times a Shoot's new label to its Cluster, in a fleet of Ready clusters.
func changeToCluster(b *bench) {
	server := get(b.fleet.Server(b.ctx, "managed", sandbox.Options{}))
	must(server.Apply(b.ctx, []byte(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: hub},
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: Group, name: "system:authenticated"}]}`)))
	shoots := b.plantShoots(server)
	b.addOrganization()
	wait := b.expect(&greenhouse.Cluster{}, organization, b.size, isReady)
	b.startOperator("onboarding,clusters,plugins")
	b.instruct()
	wait()
	b.settledWrites()

	var delays []time.Duration
	for _, shoot := range shoots[:min(b.size, 21)] {
		wait := b.expect(&greenhouse.Cluster{}, organization, 1, func(obj client.Object) bool { return obj.GetLabels()["tier"] == shoot.Name })
		started := time.Now()
		must(shoot.Patch(b.ctx, fmt.Sprintf(`{"metadata":{"labels":{"tier":%q}}}`, shoot.Name)))
		wait()
		delays = append(delays, time.Since(started))
	}
	slices.Sort(delays)
	b.report("from a Shoot to its Cluster", "median %d ms, longest %d ms", delays[len(delays)/2].Milliseconds(), delays[len(delays)-1].Milliseconds())
}
