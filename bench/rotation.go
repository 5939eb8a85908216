package main

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/connect"
)

// rotationToRollouts rotates every item. Each Deployment uses one of its own, and one that all share.
func rotationToRollouts(b *bench) {
	server, byVault, env := b.stockVaults()
	b.each(b.size, func(i int) error {
		return b.create(get(sandbox.Decode(fmt.Appendf(nil, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: app-%d, namespace: acme}, spec: {
selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
spec: {containers: [{name: web, image: "example.com/web:1", envFrom: [{secretRef: {name: %s}}, {secretRef: {name: %s}}]}]}}}}`, i, itemName(i), itemName(0))))[0])
	})
	graft := b.graftOperator("secrets", append(env, "POLLING_INTERVAL=15", "AUTO_RESTART=true")...)
	b.syncItems(graft)
	graft.settledWrites()
	requestsBefore, writesBefore := graft.requestsEverywhere()

	rolled := b.expect(&appsv1.Deployment{}, organization, b.size, func(obj client.Object) bool { return obj.GetGeneration() > 1 })
	rotated := b.expect(&corev1.Secret{}, organization, b.size, func(obj client.Object) bool {
		return string(obj.(*corev1.Secret).Data["password"]) == "rotated"
	})
	awaitPoll := func() {
		for before := len(server.Requests()); len(server.Requests()) == before; time.Sleep(10 * time.Millisecond) {
			must(b.ctx.Err())
		}
	}
	// Between two polls, so that one finds every vault changed.
	awaitPoll()
	time.Sleep(time.Second)
	for vault, items := range byVault {
		for i := range items {
			items[i].Fields = connect.Fields("username", "admin", "password", "rotated")
		}
		server.Put(vault, items...)
	}
	awaitPoll()
	stop := stopwatch()
	rotated()
	rolled()
	b.reportTiming("from the poll to the last rollout", stop())

	graft.settledWrites()
	all, writes := graft.requestsEverywhere()
	b.report("hub requests and writes an item", "%.2f and %.2f", float64(all-requestsBefore)/float64(b.size), float64(writes-writesBefore)/float64(b.size))
	b.report("peak memory", "%d MiB", memoryOf(graft.PID()).peak)
	rollouts := 0
	for _, deployment := range b.list(b.hub, organization, &appsv1.DeploymentList{}) {
		rollouts += int(deployment.GetGeneration()) - 1
	}
	b.expectCount("rollouts", rollouts, b.size)
}
