package main

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
)

// tenIdleMinutes runs every controller on a settled fleet, and counts writes to all three servers.
func tenIdleMinutes(b *bench) {
	b.plantShoots(b.trustingServer())
	b.addOrganization()
	_, _, env := b.stockVaults()
	b.instruct()
	graft := b.graftOperator("onboarding,clusters,plugins,secrets", append(env, "POLLING_INTERVAL=30")...)
	graft.time(b.expect(&greenhouse.Cluster{}, organization, b.size, isReady), b.expect(&corev1.Secret{}, organization, b.size, isSynced))
	b.addPreset(shootName)
	b.expect(&greenhouse.Plugin{}, organization, b.size, isReady)()
	graft.settledWrites()

	allBefore, writesBefore := graft.requestsEverywhere()
	peakBefore := memoryOf(graft.PID()).peak
	select {
	case <-time.After(10 * time.Minute):
	case <-b.ctx.Done():
		must(b.ctx.Err())
	}
	all, writes := graft.requestsEverywhere()
	b.report("writes", "%d", writes-writesBefore)
	b.report("requests a cluster and minute", "%.1f", float64(all-allBefore)/float64(b.size)/10)
	b.report("peak memory", "%d MiB before, %d MiB after", peakBefore, memoryOf(graft.PID()).peak)
}
