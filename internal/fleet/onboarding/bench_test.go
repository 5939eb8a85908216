package onboarding_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/garden"
)

var benchmarkShoots = flag.Int("shoots", 1000, "how many Shoots BenchmarkOnboard creates")

func (f *fixture) concurrently(n int, do func(int) error) {
	var group errgroup.Group
	group.SetLimit(controller.DefaultConcurrency)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	f.must(group.Wait())
}

func (f *fixture) watchSecrets() watch.Interface {
	// A busy server drops watchers that lag.
	stream, err := watchtools.NewRetryWatcherWithContext(f.Context(), f.secret("garden").ResourceVersion,
		&cache.ListWatch{WatchFuncWithContext: f.hubServer.Client.CoreV1().Secrets(f.org).Watch})
	f.must(err)
	f.Cleanup(stream.Stop)
	return stream
}

func (f *fixture) nextSecret(stream watch.Interface) *corev1.Secret {
	secret, ok := (<-stream.ResultChan()).Object.(*corev1.Secret)
	if !ok {
		f.Fatal("the watch ended")
	}
	return secret
}

// BenchmarkOnboard times a running operator from the creation of a CareInstruction to its last Secret, with RBAC off.
// The floor is a raw client that creates the same Secrets, 16 at a time, while no operator watches.
func BenchmarkOnboard(b *testing.B) {
	n, source := *benchmarkShoots, newOrganization(b)
	shoots := make([]*garden.Shoot, n)
	source.concurrently(n, func(i int) (err error) {
		shoots[i], err = source.fleet.Garden.CreateShoot(b.Context(), garden.ShootOptions{
			Namespace: source.project.Namespace, Name: fmt.Sprintf("shoot-%05d", i), Labels: kv{"tier": "prod"},
		})
		return err
	})
	var onboarding, floor time.Duration
	var delays []time.Duration
	var hubWrites, gardenRequests, runs int
	for b.Loop() {
		f := newOrganization(b)
		f.setCredential("garden", source.project.Admin.Kubeconfig)
		f.start()
		writesBefore, requestsBefore := len(f.settle()), len(f.gardenRequests())
		stream, secrets, started := f.watchSecrets(), make([]*corev1.Secret, n), time.Now()
		f.instruct("ci", spec{GardenNamespace: source.project.Namespace, PropagateLabels: []string{"tier", "run"}, AdditionalLabels: kv{"team": "shop"}})
		for i := range secrets {
			secrets[i] = f.nextSecret(stream)
		}
		onboarding += time.Since(started)
		f.listed("ci", shoots[n-1].Name, failed)
		time.Sleep(2 * time.Second) // The last shared events.
		hubWrites += len(f.settle()) - writesBefore
		gardenRequests += len(f.gardenRequests()) - requestsBefore

		for _, shoot := range shoots[:min(n, 20)] {
			started = time.Now()
			f.must(shoot.Patch(b.Context(), fmt.Sprintf(`{"metadata":{"labels":{"run":%q}}}`, f.org)))
			f.equal(f.org, f.nextSecret(stream).Labels["run"])
			delays = append(delays, time.Since(started))
		}
		f.stop()
		floor += newOrganization(b).createRaw(secrets)
		runs++
	}
	slices.Sort(delays)
	b.ReportMetric(float64(onboarding)/float64(runs), "ns/op")
	b.ReportMetric(floor.Seconds()/float64(runs), "floor-s")
	b.ReportMetric(float64(onboarding)/float64(floor), "x-floor")
	b.ReportMetric(float64(hubWrites)/float64(runs*n), "hub-writes/shoot")
	b.ReportMetric(float64(gardenRequests)/float64(runs), "garden-requests")
	b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "change-ms")
}

func (f *fixture) gardenRequests() []sandbox.Request {
	return f.requests(f.fleet.Garden.ControlPlane, func(sandbox.Request) bool { return true })
}

func (f *fixture) createRaw(secrets []*corev1.Secret) time.Duration {
	stream, started := f.watchSecrets(), time.Now()
	go func() {
		for event := range stream.ResultChan() {
			_ = event // The operator's run had this reader too.
		}
	}()
	f.concurrently(len(secrets), func(i int) error {
		from := secrets[i]
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: from.Name, Labels: from.Labels, Annotations: from.Annotations}, Type: from.Type, Data: from.Data}
		_, err := f.hubServer.Client.CoreV1().Secrets(f.org).Create(f.Context(), secret, metav1.CreateOptions{})
		return err
	})
	return time.Since(started)
}
