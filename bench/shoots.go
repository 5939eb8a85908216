package main

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
)

func shootName(i int) string { return fmt.Sprintf("shoot-%05d", i) }

const shootsATeam = 5

func teamName(i int) string { return fmt.Sprint("team-", i) }

// plantShoots fills a garden project, and gives the hub its credential. server may be nil.
func (b *bench) plantShoots(server *sandbox.ControlPlane) []*garden.Shoot {
	project := get(b.fleet.Garden.CreateProject(b.ctx, "garden-bench"))
	must(b.hub.Create(b.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: organization, Name: "garden"}, Data: map[string][]byte{"kubeconfig": project.Admin.Kubeconfig},
	}))
	shoots := make([]*garden.Shoot, b.size)
	b.each(b.size, func(i int) (err error) {
		shoots[i], err = b.fleet.Garden.CreateShoot(b.ctx, garden.ShootOptions{
			Namespace: project.Namespace, Name: shootName(i), Server: server,
			Labels: map[string]string{"tier": "production", "team": teamName(i / shootsATeam)},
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
	graft := b.graftOperator("onboarding")
	graft.start()
	time.Sleep(3 * time.Second)
	wait, stop := b.expect(&corev1.Secret{}, organization, b.size, isOnboarded), stopwatch()
	b.instruct()
	wait()
	timed := stop()
	b.reportTiming("time", timed)
	graft.settledWrites()
	b.report("garden requests", "%d", graft.requests(b.fleet.Garden.ControlPlane))
	graft.finish()
	b.timeGraft("fleet", "preview", "-A")

	made := slices.DeleteFunc(b.list(b.hub, organization, &corev1.SecretList{}), func(obj client.Object) bool { return !isOnboarded(obj) })
	// A server that has done this once is quicker, so the floor gets new ones too. It also pays for the benchmark's watch.
	b.freshServers()
	b.plantShoots(nil)
	create := b.prepareFloor(b.hub, made)
	time.Sleep(3 * time.Second)
	read := b.readGarden()
	wait, stop = b.expect(&corev1.Secret{}, floorNamespace, b.size, isOnboarded), stopwatch()
	create()
	wait()
	floor := stop()
	b.reportFloor(timed.took, floor)
	withRead := (floor.took + read).Seconds()
	b.report("floor, with the lists of Shoots and CAs", "%.2f s; graft takes %.2f times as long", withRead, timed.took.Seconds()/withRead)
}

// instructionsToSecrets gives each team a CareInstruction of its own, all on one project.
func instructionsToSecrets(b *bench) {
	b.plantShoots(nil)
	b.each((b.size+shootsATeam-1)/shootsATeam, func(i int) error {
		return b.fleet.Hub.Apply(b.ctx, fmt.Appendf(nil, `{apiVersion: shoot-grafter.cloudoperators.dev/v1alpha1, kind: CareInstruction, metadata: {name: %[1]s, namespace: acme}, spec: {
gardenClusterKubeConfigSecretName: {name: garden, key: kubeconfig}, gardenNamespace: garden-bench, enableRBAC: false, propagateLabels: [tier],
shootSelector: {labelSelector: {matchLabels: {team: %[1]s}}}}}`, teamName(i)))
	})
	graft := b.graftOperator("onboarding")
	b.reportTiming("time", graft.time(b.expect(&corev1.Secret{}, organization, b.size, isOnboarded)))
	graft.settledWrites()
	b.report("garden requests", "%d", graft.requests(b.fleet.Garden.ControlPlane))
	graft.finish()
	b.timeGraft("fleet", "preview", "-A")
}

// readGarden times a raw client that fetches the Shoots and their CAs side by side, and decodes nothing.
func (b *bench) readGarden() time.Duration {
	paths := []string{"/apis/core.gardener.cloud/v1beta1/namespaces/garden-bench/shoots", "/api/v1/namespaces/garden-bench/configmaps"}
	return b.each(len(paths), func(i int) error {
		_, err := b.fleet.Garden.Client.Discovery().RESTClient().Get().AbsPath(paths[i]).
			SetHeader("Accept", runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON).DoRaw(b.ctx)
		return err
	}).took
}

// trustingServer starts an API server with a node, where the hub's tokens may do anything.
func (b *bench) trustingServer() *sandbox.ControlPlane {
	server := b.managedServer("a")
	must(server.Apply(b.ctx, []byte(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: hub},
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: Group, name: "system:authenticated"}]}`)))
	return server
}

// changeToCluster times a Shoot's new label to its Cluster, in a fleet of Ready clusters.
func changeToCluster(b *bench) {
	shoots := b.plantShoots(b.trustingServer())
	b.addOrganization()
	b.instruct()
	graft := b.graftOperator("onboarding,clusters,plugins")
	b.reportTiming("from Shoots to Ready Clusters", graft.time(b.expect(&greenhouse.Cluster{}, organization, b.size, isReady)))
	graft.settledWrites()
	b.report("peak memory", "%d MiB", memoryOf(graft.PID()).peak)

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
