package engine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/terraform/schema"
	"github.com/graft-fleet/graft/pkg/apply"
)

// kindPatience is how long a new object waits for its kind or namespace, which the same run may be creating.
const kindPatience = 30 * time.Second

// Create makes the object, and fails if its name is taken by one that no interrupted run on this state has made.
func (c *Cluster) Create(ctx context.Context, w Write) (*unstructured.Unstructured, error) {
	if schema.Holds(w.Object, schema.Hidden) {
		return nil, errors.New("ignore_changes has kept a hidden value, from which no object can be created; apply once more")
	}
	kube, err := c.Client()
	if err != nil {
		return nil, err
	}
	id, applier := IdentityOf(w.Object), apply.New(kube, w.Manager, apply.WithOverride(w.Override))
	if live, err := c.resume(ctx, applier, w); live != nil || err != nil {
		return live, err
	}
	for patience := time.Now().Add(kindPatience); ; {
		live := Stub(id)
		if err = checkScope(kube, id); err == nil && id.Name == "" {
			live.Object = runtime.DeepCopyJSON(w.Object)
			_, err = applier.Create(ctx, live)
		} else if err == nil {
			live, err = c.createNamed(ctx, applier, w)
		}
		if exists := new(apply.ExistsError); errors.As(err, &exists) {
			return nil, fmt.Errorf("%w; import it, or choose another name", err)
		}
		if !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			return live, err
		}
		if time.Now().After(patience) || pause(ctx, 250*time.Millisecond) != nil {
			return nil, err
		}
	}
}

func (c *Cluster) createNamed(ctx context.Context, applier *apply.Applier, w Write) (*unstructured.Unstructured, error) {
	id, sent := IdentityOf(w.Object), time.Now()
	live, noted := Stub(id), c.Journal.begin(c.server(), id, sent)
	_, err := applier.Apply(ctx, live, apply.Intent{Object: w.Object})
	if unanswered(err) {
		made, readErr := c.madeSince(ctx, id, w.Manager, sent)
		if readErr != nil {
			return nil, err // The note stays, for the next run to find out.
		} else if made != nil {
			live, err = made, nil
		}
	}
	if err != nil {
		noted.drop()
		return nil, err
	}
	noted.answer()
	return live, nil
}

// resume returns the object, brought up to date, if an earlier provider made it and could not tell Terraform.
func (c *Cluster) resume(ctx context.Context, applier *apply.Applier, w Write) (*unstructured.Unstructured, error) {
	id := IdentityOf(w.Object)
	for _, abandoned := range c.Journal.abandoned(c.server(), id) {
		live, err := c.madeSince(ctx, id, w.Manager, abandoned.sent)
		if err != nil {
			return nil, err
		}
		// What came long after the request had timed out is another's.
		if live == nil || live.GetDeletionTimestamp() != nil || live.GetCreationTimestamp().After(abandoned.sent.Add(2*requestTimeout)) {
			abandoned.drop()
			continue
		}
		noted, taken := abandoned.take()
		if !taken {
			break
		}
		// The configuration may have changed since.
		if _, err := applier.Apply(ctx, live, apply.Intent{Object: w.Object, Force: w.Force, ForceUpdates: true}); err != nil {
			noted.giveBack(abandoned)
			return nil, fmt.Errorf("%w; an interrupted run created the object, so delete it if it cannot be changed", err)
		}
		c.InState(id)
		noted.answer()
		return live, nil
	}
	return nil, nil
}

// InState says that a resource has the object, so that no other may take it for the work of an interrupted run.
func (c *Cluster) InState(id schema.Identity) {
	if c.Journal.isBlank() {
		return
	}
	for _, path := range c.Journal.about(c.server(), id) {
		_ = os.Remove(path) // Another process may have been first.
	}
}

// unanswered reports whether a write may have been stored despite its error.
func unanswered(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return status.Status().Code >= http.StatusInternalServerError
	}
	return err != nil && !errors.As(err, new(*apply.ExistsError))
}

// madeSince returns the object if manager has created it since then. An older one is another's, whose name was taken.
func (c *Cluster) madeSince(ctx context.Context, id schema.Identity, manager string, since time.Time) (*unstructured.Unstructured, error) {
	// Also after an interrupt: an object that stays out of state fails the next apply.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	live, err := c.Get(ctx, id)
	// What lost the reply may last a moment. If it lasts longer, the write's error is the one to report.
	for delay := 100 * time.Millisecond; delay < 2*time.Second && err != nil && pause(ctx, delay) == nil; delay *= 2 {
		live, err = c.Get(ctx, id)
	}
	if live == nil || live.GetCreationTimestamp().Time.Before(since.Truncate(time.Second)) {
		return nil, err
	}
	// An object that has only a name has no managers.
	if len(live.GetManagedFields()) > 0 && !apply.Manages(live, manager) {
		return nil, nil
	}
	return live, nil
}

func checkScope(kube client.Client, id schema.Identity) error {
	namespaced, err := kube.IsObjectNamespaced(Stub(id))
	switch {
	case err != nil:
		return fmt.Errorf("the cluster serves no %s in %s: %w", id.Kind, id.APIVersion, err)
	case namespaced && id.Namespace == "":
		return fmt.Errorf("%s needs metadata.namespace, since its kind is namespaced", Describe(id))
	case !namespaced && id.Namespace != "":
		return fmt.Errorf("%s must not have metadata.namespace, since its kind is cluster-wide", Describe(id))
	}
	return nil
}
