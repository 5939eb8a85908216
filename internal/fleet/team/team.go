// Package team checks that an object's owned-by label names a support group.
// graft does not serve Teams, and reads them if their CRD is installed.
package team

import (
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/controller"
)

var labelMissing = prometheus.NewGaugeVec(prometheus.GaugeOpts{
	Name: "greenhouse_owned_by_label_missing",
	Help: "1 if the object's owned-by label does not name a support group, else 0.",
}, []string{"resource_kind", "resource_name", "organization"})

func init() { metrics.Registry.MustRegister(labelMissing) }

// Checker computes OwnerLabelSet for the objects of one kind.
type Checker struct {
	rt    *controller.Runtime
	kind  string
	teams *controller.Optional
}

// NewChecker returns a Checker for a kind, such as "Cluster".
func NewChecker(rt *controller.Runtime, kind string) *Checker {
	return &Checker{rt: rt, kind: kind, teams: rt.Optional(newTeam())}
}

func newTeam() *metav1.PartialObjectMetadata {
	team := &metav1.PartialObjectMetadata{}
	team.SetGroupVersionKind(greenhouse.GroupVersion.WithKind("Team"))
	return team
}

// Source asks for a pass over the objects that name a Team when that Team changes. list is an empty list of the kind.
func (c *Checker) Source(list client.ObjectList) source.Source {
	return c.teams.Source(handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, team client.Object) []reconcile.Request {
		return c.rt.RequestsFor(ctx, list.DeepCopyObject().(client.ObjectList),
			client.InNamespace(team.GetNamespace()), client.MatchingLabels{greenhouse.LabelOwnedBy: team.GetName()})
	}))
}

// Check returns an object's OwnerLabelSet condition, and updates its metric.
func (c *Checker) Check(ctx context.Context, obj client.Object) (meta.Condition, error) {
	condition, err := c.condition(ctx, obj)
	if err != nil {
		return condition, fmt.Errorf("read the owning Team: %w", err)
	}
	missing := 1.0
	if condition.IsTrue() {
		missing = 0
	}
	labelMissing.WithLabelValues(c.kind, obj.GetName(), obj.GetNamespace()).Set(missing)
	return condition, nil
}

// Forget drops the metric of an object that is gone.
func (c *Checker) Forget(key client.ObjectKey) {
	labelMissing.DeleteLabelValues(c.kind, key.Name, key.Namespace)
}

func (c *Checker) condition(ctx context.Context, obj client.Object) (meta.Condition, error) {
	name := obj.GetLabels()[greenhouse.LabelOwnedBy]
	if name == "" {
		return meta.False(meta.OwnerLabelSet, "OwnerLabelMissing", fmt.Sprintf("set the label %s to a support group's name", greenhouse.LabelOwnedBy)), nil
	}
	team := newTeam()
	served, err := c.teams.Served()
	if served {
		err = c.rt.Client.Get(ctx, client.ObjectKey{Namespace: obj.GetNamespace(), Name: name}, team)
	}
	if client.IgnoreNotFound(err) != nil {
		return meta.Condition{}, err
	}
	switch {
	case team.UID == "":
		return meta.False(meta.OwnerLabelSet, "OwnerLabelNotExistingTeam", fmt.Sprintf("the label %s names Team %q, which does not exist", greenhouse.LabelOwnedBy, name)), nil
	case team.Labels[greenhouse.LabelSupportGroup] != "true":
		return meta.False(meta.OwnerLabelSet, "OwnerLabelSetToNonSupportGroupTeam", fmt.Sprintf("Team %q lacks the label %s=true", name, greenhouse.LabelSupportGroup)), nil
	}
	return meta.True(meta.OwnerLabelSet, "", ""), nil
}
