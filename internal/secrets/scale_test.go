package secrets

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/internal/controller/controllertest"
	"github.com/graft-fleet/graft/internal/sandbox/connect"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

// requests counts the operator's requests by verb and resource.
func (f *fixture) requests() map[string]int {
	all, err := f.cp.Requests()
	f.must(err)
	counts := map[string]int{}
	for _, request := range all {
		if request.UserAgent == controllertest.UserAgent(f.T) {
			counts[request.Verb+" "+request.Resource]++
		}
	}
	return counts
}

func TestSharedSecretsCostOneReadAndOneWriteForEachWorkload(t *testing.T) {
	f := newFixture(t)
	f.options.AutoRestart = true
	var (
		names     []string
		items     []connect.Item
		workloads []client.Object
	)
	for i := range 6 {
		name := fmt.Sprint("item-", i)
		names, items = append(names, name), append(items, f.put(name, "key", "one"))
		f.create(f.item(name, items[i].Path(), nil))
	}
	for i := range 30 {
		workloads = append(workloads, f.deployment(fmt.Sprint("web-", i), nil, names...))
	}
	f.create(workloads...)
	f.start()
	for i, name := range names {
		f.awaitReason(name, onepassword.ReasonSynced)
		items[i].Fields = connect.Fields("key", "two")
	}
	f.connect.Put(f.vault, items...)
	for _, name := range names {
		f.awaitData(name, kv{"key": "two"})
	}
	for _, rolls := range f.rolls(workloads...) {
		f.equal(int64(1), rolls)
	}
	sent := f.requests()
	f.equal([]int{30, 30, 6}, []int{sent["get deployments"], sent["patch deployments"], sent["get namespaces"]})
	if sent["patch secrets"] > 3*len(names) {
		t.Errorf("%d writes to %d Secrets", sent["patch secrets"], len(names))
	}
}

func TestWorkloadsOfOneNamespaceRollSideBySideAndHoldNoDataBack(t *testing.T) {
	f := newFixture(t)
	var workloads []client.Object
	for i := range 4 {
		workloads = append(workloads, f.deployment(fmt.Sprint(i, "-web"), nil, "db"))
	}
	f.create(workloads...)
	var held atomic.Int32
	gate := make(chan struct{})
	open := sync.OnceFunc(func() { close(gate) })
	defer open()
	f.intercept("-web", func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		held.Add(1)
		<-gate
		return next.RoundTrip(request)
	})
	f.synced(kv{autoRestart: "true"})
	f.rotate("password", "two")
	sandboxtest.Eventually(t, func() error { return same(int32(4), held.Load()) })
	if record := f.secret("db").Annotations[onepassword.AnnotationPendingRollouts]; record == "" || strings.Contains(record, "web") {
		t.Errorf("the record is %q", record)
	}

	// The rolls that are under way were sent for the earlier data, and so do not count for this.
	f.rotate("password", "three")
	await(f, "db", func(secret *corev1.Secret) error { return same(kv{"password": "three"}, dataOf(secret)) })
	open()
	f.awaitData("db", kv{"password": "three"})
	f.equal([]int64{2, 2, 2, 2}, f.rolls(workloads...))
}
