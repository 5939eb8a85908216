package main

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// takeOver starts graft on what a real predecessor has left, and verifies that every object stays.
func (b *bench) takeOver(graft *operator, kinds ...client.ObjectList) {
	before := b.list(b.hub, organization, kinds...)
	uids := map[types.UID]string{}
	for _, obj := range before {
		uids[obj.GetUID()] = fmt.Sprintf("%T %s", obj, obj.GetName())
	}
	graft.start()
	time.Sleep(3 * time.Second)
	b.report("hub writes an object as graft takes over", "%.2f", float64(graft.settledWrites())/float64(b.size))
	ready := 0
	for _, obj := range b.list(b.hub, organization, kinds...) {
		delete(uids, obj.GetUID())
		if isReady(obj) {
			ready++
		}
	}
	for _, lost := range uids {
		must(fmt.Errorf("%s did not survive the switch", lost))
	}
	b.expectCount("ready objects after the switch", ready, len(before))
	graft.stop()
}
