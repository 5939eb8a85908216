package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// ErrGone says that an object to update does not exist.
var ErrGone = errors.New("does not exist")

// RaceBackoff repeats a write that lost a race with another.
var RaceBackoff = wait.Backoff{Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 1, Steps: 15}

// Write is one resource's change to an object.
type Write struct {
	// Object is all that the resource wants, and Previous what it wanted before.
	Object, Previous schema.Values
	Manager          string
	// PreviousManager is the manager of Previous, if it was another.
	PreviousManager string
	// Force also takes fields from other appliers. Override says how a user turns it on.
	Force    bool
	Override string
	// MadeBy has the managers that made the object. A dropped field goes although they applied it too.
	MadeBy []string
	// Live saves an update its first read, if the caller has just made one.
	Live *unstructured.Unstructured
	// Partial leaves a dropped field in place if someone else wrote it too.
	Partial bool
	// Shared selects the fields that other resources may have applied under the same manager, and that stay.
	Shared func(apply.Path) bool
	// Disown has fields that stay although the manager may have applied them, and Object lacks them.
	Disown []apply.Path
	// Amend changes an intent once the live object is known. It gets copies of Object and of Previous.
	Amend func(intent schema.Values, live *unstructured.Unstructured)
}

// Update changes an object that exists, and returns ErrGone for one that does not.
func (c *Cluster) Update(ctx context.Context, w Write) (live *unstructured.Unstructured, err error) {
	kube, err := c.Client()
	if err != nil {
		return nil, err
	}
	id := IdentityOf(w.Object)
	var blocking []apply.Path
	err = retry.OnError(RaceBackoff, func(err error) bool {
		found := blockingDefaults(err, w, live)
		if len(blocking) == 0 && len(found) > 0 {
			blocking = found
			return true
		}
		return apierrors.IsConflict(err)
	}, func() error {
		if live, w.Live = w.Live, nil; live == nil {
			if live, err = c.Get(ctx, id); err != nil {
				return err
			}
		}
		if live == nil {
			return fmt.Errorf("%s %w", Describe(id), ErrGone)
		}
		intent := c.intent(w, live)
		if len(blocking) > 0 {
			intent.Adopt = append(intent.Adopt, apply.Adoption{Fields: blocking})
		}
		_, err = apply.New(kube, w.Manager, apply.WithOverride(w.Override)).Apply(ctx, live, intent)
		return err
	})
	return live, err
}

func (c *Cluster) intent(w Write, live *unstructured.Unstructured) apply.Intent {
	object, previous := runtime.DeepCopyJSON(w.Object), runtime.DeepCopyJSON(w.Previous)
	w.Amend(object, live)
	w.Amend(previous, live)
	intent := apply.Intent{Object: object, Force: w.Force, ForceUpdates: true, IfUnchanged: true, Disown: w.Disown}
	revision := apply.Revise(previous, object, live)
	if !w.Partial {
		intent.Adopt = withAliases(revision.Dropped(slices.Concat(Creators, w.MadeBy)...))
		for _, dropped := range intent.Adopt {
			if len(dropped.Managers) == 0 && len(w.MadeBy) > 0 {
				intent.Adopt = append(intent.Adopt, apply.Adoption{Managers: w.MadeBy, Fields: dropped.Fields})
			}
		}
	}
	if w.PreviousManager != "" && w.PreviousManager != w.Manager {
		intent.Adopt = append(intent.Adopt, apply.Adoption{Managers: []string{w.PreviousManager}, Fields: revision.Previous()})
	}
	revision.SpareOthers(w.Manager, c.Filled)
	if w.Shared != nil {
		revision.Carry(w.Manager, w.Shared)
		intent.Disown = slices.Concat(w.Disown, revision.Surplus(w.Manager, w.Shared))
	}
	return intent
}

// withAliases drops a pod's serviceAccount with its serviceAccountName, which the server would restore from it.
func withAliases(dropped []apply.Adoption) []apply.Adoption {
	for _, adoption := range dropped {
		for _, path := range adoption.Fields {
			if path.Name() == "serviceAccountName" {
				dropped = append(dropped, apply.Adoption{Fields: []apply.Path{slices.Concat(path[:len(path)-1], apply.Field("serviceAccount"))}})
			}
		}
	}
	return dropped
}

// blockingDefaults returns the fields for which the server refused a change although nobody configured them,
// such as the rollingUpdate that it gave a Deployment whose strategy is to become Recreate.
func blockingDefaults(err error, w Write, live *unstructured.Unstructured) []apply.Path {
	want := w.Object
	var paths []apply.Path
	for _, cause := range causes(err) {
		path := apply.Field(strings.Split(cause.Field, ".")...)
		_, wanted := path.Lookup(want)
		_, parentWanted := path[:len(path)-1].Lookup(want)
		if _, present := path.Lookup(live.Object); wanted || !parentWanted || !present {
			continue
		}
		creators := slices.Concat(Creators, w.MadeBy)
		if cause.Type == metav1.CauseTypeForbidden {
			creators = slices.Concat(creators, ownersBeside(path, want, live))
		}
		if !slices.ContainsFunc(apply.Owners(live, path), func(owner string) bool { return !slices.Contains(creators, owner) }) {
			paths = append(paths, path)
		}
	}
	return paths
}

// ownersBeside returns who owns the configured fields next to path. Whoever wrote that block was credited with its defaults.
func ownersBeside(path apply.Path, want schema.Values, live *unstructured.Unstructured) (owners []string) {
	parent := path[:len(path)-1]
	block, _ := parent.Lookup(want)
	for name := range schema.As[schema.Values](block) {
		owners = append(owners, apply.Owners(live, slices.Concat(parent, apply.Field(name)))...)
	}
	return owners
}

// Delete deletes an object and waits until it is gone.
func (c *Cluster) Delete(ctx context.Context, id schema.Identity) error {
	live, err := c.Get(ctx, id)
	if live == nil {
		return err
	}
	kube, _ := c.Client() // Get has connected.
	if _, err := apply.New(kube, ownership.ManagerGraftTerraform).Delete(ctx, live); err != nil {
		return err
	}
	return Poll(ctx, Describe(id), func() (string, error) {
		now, err := c.Get(ctx, id)
		if now == nil || now.GetUID() != live.GetUID() {
			return "", err
		}
		return fmt.Sprintf("it is still being deleted, with the finalizers %v", now.GetFinalizers()), nil
	})
}
