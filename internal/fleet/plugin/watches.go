package plugin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Indexes of Plugins. Presets have the first two as well.
const (
	byDefinition = "plugins.definition"
	bySecret     = "plugins.secret"
	byCluster    = "plugins.cluster"
	byDependency = "plugins.dependency"
	byRelease    = "plugins.release"
	byPreset     = "plugins.preset"
)

func addIndexes(ctx context.Context, rt *controller.Runtime) error {
	var errs []error
	indexer := rt.Manager.GetFieldIndexer()
	for name, keys := range map[string]func(*greenhouse.Plugin) []string{
		byDefinition: func(p *greenhouse.Plugin) []string { return []string{definitionKey(p).String()} },
		bySecret:     func(p *greenhouse.Plugin) []string { return append(desired.SecretNames(p), p.Spec.ClusterName) },
		byCluster:    func(p *greenhouse.Plugin) []string { return []string{p.Spec.ClusterName} },
		byDependency: desired.Dependencies,
		byRelease:    func(p *greenhouse.Plugin) []string { return []string{desired.ReleaseKey(p)} },
		byPreset:     func(p *greenhouse.Plugin) []string { return []string{p.Labels[greenhouse.LabelPluginPreset]} },
	} {
		errs = append(errs, indexer.IndexField(ctx, &greenhouse.Plugin{}, name, func(obj client.Object) []string {
			return slices.DeleteFunc(keys(obj.(*greenhouse.Plugin)), func(key string) bool { return key == "" })
		}))
	}
	for name, keys := range map[string]func(*greenhouse.PluginPreset) []string{
		byDefinition: func(p *greenhouse.PluginPreset) []string {
			return []string{desired.DefinitionKey(p.Namespace, p.Spec.Plugin.PluginDefinitionRef).String()}
		},
		bySecret: stagedSecrets,
	} {
		errs = append(errs, indexer.IndexField(ctx, &greenhouse.PluginPreset{}, name, func(obj client.Object) []string { return keys(obj.(*greenhouse.PluginPreset)) }))
	}
	return errors.Join(errs...)
}

func definitionKey(plugin *greenhouse.Plugin) client.ObjectKey {
	return desired.DefinitionKey(plugin.Namespace, plugin.Spec.PluginDefinitionRef)
}

// stagedSecrets returns the Secrets whose change starts a rollout.
func stagedSecrets(preset *greenhouse.PluginPreset) []string {
	if !desired.IsStaged(preset) {
		return nil
	}
	options := slices.Clone(preset.Spec.Plugin.OptionValues)
	for _, entry := range preset.Spec.ClusterOptionOverrides {
		options = append(options, entry.Overrides...)
	}
	var names []string
	for _, option := range options {
		if option.ValueFrom != nil && option.ValueFrom.Secret != nil {
			names = append(names, option.ValueFrom.Secret.Name)
		}
	}
	return names
}

// named finds the objects in an event's namespace whose index has the event's name. list is an empty list of their kind.
func (s *shared) named(list client.ObjectList, index string) handler.MapFunc {
	return func(ctx context.Context, obj client.Object) []reconcile.Request {
		key := obj.GetName()
		switch index {
		case byDefinition:
			key = client.ObjectKeyFromObject(obj).String()
		case byPreset:
			key = desired.LabelValue(key)
		}
		return s.rt.RequestsFor(ctx, list.DeepCopyObject().(client.ObjectList), client.InNamespace(obj.GetNamespace()), client.MatchingFields{index: key})
	}
}

// after is a handler whose requests wait, so that a burst of events makes one pass.
func after(pause time.Duration, toRequests handler.MapFunc) handler.EventHandler {
	add := func(ctx context.Context, q queue, objects ...client.Object) {
		for _, obj := range objects {
			for _, request := range toRequests(ctx, obj) {
				q.AddAfter(request, pause)
			}
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { add(ctx, q, e.Object) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) { add(ctx, q, e.ObjectOld, e.ObjectNew) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { add(ctx, q, e.Object) },
	}
}

// notStatus lets through every event but an update of the status alone.
var notStatus = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return beyondStatus(e.ObjectOld, e.ObjectNew) }}

func beyondStatus(a, b client.Object) bool {
	return a.GetUID() != b.GetUID() || a.GetGeneration() != b.GetGeneration() || !a.GetDeletionTimestamp().Equal(b.GetDeletionTimestamp()) ||
		!maps.Equal(a.GetLabels(), b.GetLabels()) || !maps.Equal(a.GetAnnotations(), b.GetAnnotations()) ||
		!slices.Equal(a.GetFinalizers(), b.GetFinalizers()) || len(a.GetOwnerReferences()) != len(b.GetOwnerReferences())
}

// gateChanged is notStatus for Clusters, with the two conditions that Plugins go by.
var gateChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, now := e.ObjectOld.(*greenhouse.Cluster).Status.StatusConditions, e.ObjectNew.(*greenhouse.Cluster).Status.StatusConditions
	return beyondStatus(e.ObjectOld, e.ObjectNew) || before.Get(meta.Ready).Status != now.Get(meta.Ready).Status ||
		before.Get(greenhouse.PayloadSchedulable) != now.Get(greenhouse.PayloadSchedulable)
}}
