package main

import (
	"time"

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
func (b *bench) floor(to client.Client, objects []client.Object) time.Duration {
	namespace := &corev1.Namespace{}
	namespace.Name = floorNamespace
	must(client.IgnoreAlreadyExists(to.Create(b.ctx, namespace)))
	return b.each(len(objects), func(i int) error {
		obj := objects[i].DeepCopyObject().(client.Object)
		obj.SetNamespace(floorNamespace)
		obj.SetResourceVersion("")
		obj.SetUID("")
		obj.SetManagedFields(nil)
		if service, ok := obj.(*corev1.Service); ok {
			service.Spec.ClusterIP, service.Spec.ClusterIPs = "", nil
		}
		withStatus := obj.DeepCopyObject().(client.Object)
		if err := to.Create(b.ctx, obj); err != nil {
			return err
		}
		switch obj.(type) {
		case *greenhouse.Cluster, *greenhouse.ClusterKubeconfig, *onepassword.OnePasswordItem:
			withStatus.SetResourceVersion(obj.GetResourceVersion())
			return to.Status().Update(b.ctx, withStatus)
		}
		return nil
	})
}
