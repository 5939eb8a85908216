package engine

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// List returns the objects of the identity's kind and namespace that match the selectors. A limit of 0 is none.
func (c *Cluster) List(ctx context.Context, id schema.Identity, labels, fields string, limit int64) ([]unstructured.Unstructured, error) {
	id, err := c.Locate(id)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", id.Kind, err)
	}
	kube, _ := c.Client() // Locate has connected.
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(Stub(id).GroupVersionKind())
	options := &client.ListOptions{Namespace: id.Namespace, Limit: limit, Raw: &metav1.ListOptions{LabelSelector: labels, FieldSelector: fields}}
	if err := kube.List(ctx, list, options); err != nil {
		return nil, fmt.Errorf("list %s: %w", id.Kind, err)
	}
	return list.Items, nil
}
