package main

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/internal/sandbox/connect"
)

const vaults = 4

func itemName(i int) string { return fmt.Sprint("item-", i) }

// stockVaults fills a Connect stand-in that answers in 5 ms, and creates a OnePasswordItem for each item.
func (b *bench) stockVaults() (server *connect.Server, byVault map[string][]connect.Item, env []string) {
	server = get(connect.Start())
	b.onStop(server.Stop)
	var ids [vaults]string
	for i := range ids {
		ids[i] = server.AddVault(fmt.Sprint("vault-", i))
	}
	byVault = map[string][]connect.Item{}
	for i := range b.size {
		vault := ids[i%vaults]
		byVault[vault] = append(byVault[vault], server.Put(vault, connect.Item{Title: itemName(i), Fields: connect.Fields("username", "admin", "password", "for-"+itemName(i))}))
	}
	b.each(b.size, func(i int) error {
		item := &onepassword.OnePasswordItem{}
		item.Namespace, item.Name = organization, itemName(i)
		item.Spec.ItemPath = fmt.Sprintf("vaults/vault-%d/items/%s", i%vaults, item.Name)
		return b.hub.Create(b.ctx, item)
	})
	server.SetLatency(5 * time.Millisecond)
	return server, byVault, []string{"OP_CONNECT_HOST=" + server.URL, "OP_CONNECT_TOKEN=" + connect.Token}
}

func isSynced(obj client.Object) bool {
	if secret, ok := obj.(*corev1.Secret); ok {
		return string(secret.Data["password"]) == "for-"+secret.Name
	}
	conditions := obj.(*onepassword.OnePasswordItem).Status.Conditions
	return len(conditions) > 0 && conditions[0].Status == "True"
}

// syncItems times an operator from its start to the last Secret and the last Ready item.
func (b *bench) syncItems(o *operator) timing {
	return o.time(b.expect(&corev1.Secret{}, organization, b.size, isSynced), b.expect(&onepassword.OnePasswordItem{}, organization, b.size, isSynced))
}

func itemsToSecrets(b *bench) {
	server, _, env := b.stockVaults()
	b.addUnrelatedSecrets()
	graft := b.graftOperator("secrets", env...)
	timed := b.syncItems(graft)
	b.reportTiming("time", timed)
	b.report("Connect requests an object", "%.2f", float64(len(server.Requests()))/float64(b.size))
	used := graft.finish()
	b.countIdlePolls(server, b.graftOperator("secrets", append(env, "POLLING_INTERVAL=1")...))
	b.reportFloor(timed.took, b.floor(b.hub, b.list(b.hub, organization, &corev1.SecretList{}, &onepassword.OnePasswordItemList{})))

	if program, found := b.peer("onepassword-operator"); found {
		b.freshServers()
		_, _, env := b.stockVaults()
		b.addUnrelatedSecrets()
		peer := b.operator(program, nil, env)
		b.compare(fmt.Sprint(b.size, " items to Secrets"), timed.took, "onepassword-operator", b.syncItems(peer).took)
		b.compareMemory(used, peer.finish())
		b.takeOver(b.graftOperator("secrets", env...), &corev1.SecretList{}, &onepassword.OnePasswordItemList{})
	}
}

// countIdlePolls counts Connect's requests in ten polls, each of which begins with the list of vaults.
func (b *bench) countIdlePolls(server *connect.Server, o *operator) {
	const listOfVaults, polls = "/v1/vaults", 10
	pollsSince := func(mark int) (starts []int) {
		for i, path := range server.Requests()[mark:] {
			if path == listOfVaults {
				starts = append(starts, i)
			}
		}
		return starts
	}
	o.start()
	for before := -1; ; time.Sleep(2 * time.Second) {
		// The start may fetch items, and is over when only polls arrive.
		count := len(slices.DeleteFunc(server.Requests(), func(path string) bool { return path == listOfVaults }))
		if count == before {
			break
		}
		before = count
	}
	mark := len(server.Requests())
	for len(pollsSince(mark)) <= polls {
		must(b.ctx.Err())
		time.Sleep(time.Second)
	}
	starts := pollsSince(mark)
	b.report("Connect requests in ten idle polls", "%d, with %d vaults", starts[polls]-starts[0], vaults)
	o.stop()
}
