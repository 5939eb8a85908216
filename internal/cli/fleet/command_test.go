package fleet

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
)

// twoPages stands in for a hub whose three Clusters take two pages.
type twoPages struct {
	client.Reader
	expire bool
}

func (p twoPages) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	switch page, at := list.(*greenhouse.ClusterList), new(client.ListOptions).ApplyOptions(options); {
	case at.Limit == 0:
		page.Items = make([]greenhouse.Cluster, 3)
	case at.Continue == "":
		page.Items, page.Continue = make([]greenhouse.Cluster, 2), "more"
	case p.expire:
		return apierrors.NewResourceExpired("too old")
	default:
		page.Items = make([]greenhouse.Cluster, 1)
	}
	return nil
}

func TestAListIsWholeEvenIfItsPagesExpire(t *testing.T) {
	for _, expire := range []bool{false, true} {
		var list greenhouse.ClusterList
		if err := listAll(t.Context(), twoPages{expire: expire}, &list); err != nil || len(list.Items) != 3 {
			t.Errorf("expire %t: %d items, %v", expire, len(list.Items), err)
		}
	}
}
