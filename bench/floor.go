package main

import (
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
)

const floorNamespace = "floor"

// list returns the objects of several kinds.
func (b *bench) list(from client.Client, namespace string, lists ...client.ObjectList) (objects []client.Object) {
	for _, list := range lists {
		must(from.List(b.ctx, list, client.InNamespace(namespace)))
		must(apimeta.EachListItem(list, func(obj runtime.Object) error {
			objects = append(objects, obj.(client.Object))
			return nil
		}))
	}
	return objects
}

// floor times a raw client that creates copies of the objects in another namespace, 16 at a time.
// A custom resource's status takes a second request.
func (b *bench) floor(to client.Client, objects []client.Object) timing {
	return b.prepareFloor(to, objects)()
}

// prepareFloor does what people do, and not operators: it creates the namespace and any OnePasswordItems.
func (b *bench) prepareFloor(to client.Client, objects []client.Object) (run func() timing) {
	namespace := &corev1.Namespace{}
	namespace.Name = floorNamespace
	must(client.IgnoreAlreadyExists(to.Create(b.ctx, namespace)))
	copies, withStatus := make([]client.Object, len(objects)), make([]client.Object, len(objects))
	b.each(len(objects), func(i int) error {
		obj := objects[i].DeepCopyObject().(client.Object)
		obj.SetNamespace(floorNamespace)
		obj.SetResourceVersion("")
		obj.SetUID("")
		obj.SetManagedFields(nil)
		switch obj := obj.(type) {
		case *corev1.Service:
			obj.Spec.ClusterIP, obj.Spec.ClusterIPs = "", nil
		case *greenhouse.Cluster, *greenhouse.ClusterKubeconfig, *onepassword.OnePasswordItem:
			withStatus[i] = obj.DeepCopyObject().(client.Object)
		}
		copies[i] = obj
		if _, isItem := obj.(*onepassword.OnePasswordItem); isItem {
			return to.Create(b.ctx, obj)
		}
		return nil
	})
	return func() timing {
		return b.each(len(copies), func(i int) error {
			if copies[i].GetUID() == "" {
				if err := to.Create(b.ctx, copies[i]); err != nil {
					return err
				}
			}
			if withStatus[i] == nil {
				return nil
			}
			withStatus[i].SetResourceVersion(copies[i].GetResourceVersion())
			return to.Status().Update(b.ctx, withStatus[i])
		})
	}
}
