package fleet

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/graft-fleet/graft/internal/cli/console"
	"github.com/graft-fleet/graft/internal/fleet/overview"
	"github.com/graft-fleet/graft/internal/scheme"
)

// redrawPause folds a burst of changes into one print.
const redrawPause = 500 * time.Millisecond

// watch prints the fleet whenever its text changes, until ctx ends. lists point into objects.
func (v statusView) watch(ctx context.Context, s *scope, w io.Writer, objects *overview.Objects, lists []client.ObjectList) error {
	hub, changed, err := v.follow(ctx, s, lists)
	if err != nil {
		return err
	}
	v.notes = io.Discard
	for printed := ""; ; {
		var text strings.Builder
		if err := v.write(&text, overview.Summarize(objects)); err != nil {
			return err
		}
		if text.String() != printed {
			if printed != "" && v.format != "json" {
				fmt.Fprintf(w, "\n--- %s\n", time.Now().Format(time.TimeOnly))
			}
			printed = text.String()
			if _, err := io.WriteString(w, printed); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
			time.Sleep(redrawPause)
		}
		for _, list := range lists {
			if err := hub.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil && ctx.Err() == nil {
				return err
			}
		}
	}
}

func (v statusView) follow(ctx context.Context, s *scope, lists []client.ObjectList) (client.Reader, <-chan struct{}, error) {
	config, err := console.RESTConfig(s.flags)
	if err != nil {
		return nil, nil, err
	}
	hub, err := cache.New(config, cache.Options{
		Scheme: scheme.Get(), DefaultNamespaces: map[string]cache.Config{v.namespace: {}}, DefaultTransform: cache.TransformStripManagedFields(),
		DefaultWatchErrorHandler: func(ctx context.Context, _ *toolscache.Reflector, err error) {
			if ctx.Err() == nil {
				fmt.Fprintln(v.notes, "The watch broke, and is retried:", console.Text(err.Error()))
			}
		},
	})
	if err != nil {
		return nil, nil, err
	}
	changed := make(chan struct{}, 1)
	signal := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	for _, list := range lists {
		informer, err := informerOf(ctx, hub, list)
		if err == nil {
			_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: signal, DeleteFunc: signal, UpdateFunc: func(_, obj any) { signal(obj) }})
		}
		if err != nil {
			return nil, nil, err
		}
	}
	go func() { _ = hub.Start(ctx) }() // It fails only when started twice.
	return hub, changed, nil
}

func informerOf(ctx context.Context, hub cache.Cache, list runtime.Object) (cache.Informer, error) {
	kind, err := apiutil.GVKForObject(list, scheme.Get())
	if err != nil {
		return nil, err
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	return hub.GetInformerForKind(ctx, kind)
}
