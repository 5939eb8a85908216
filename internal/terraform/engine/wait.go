package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/internal/terraform/schema"
)

// Check says what an object still lacks, or nothing once it is ready. An error ends the wait.
type Check func(object schema.Values) (pending string, err error)

// WithTimeout bounds an operation by the resource's timeouts block.
func WithTimeout(ctx context.Context, values schema.Values, operation string, standard time.Duration) (context.Context, context.CancelFunc) {
	configured, _ := time.ParseDuration(schema.As[string](values, "timeouts", operation)) // ValidateTimeouts has seen it.
	return context.WithTimeout(ctx, cmp.Or(configured, standard))
}

// Timeouts returns the attributes of a timeouts block.
func Timeouts(operations ...string) []*schema.Field {
	fields := make([]*schema.Field, len(operations))
	for i, operation := range operations {
		fields[i] = &schema.Field{Name: operation}
	}
	return fields
}

// ValidateTimeouts checks a resource's timeouts block.
func ValidateTimeouts(config schema.Values) error {
	for _, operation := range []string{"create", "read", "update", "delete"} {
		if text := schema.As[string](config, "timeouts", operation); text != "" {
			if _, err := time.ParseDuration(text); err != nil {
				return &schema.Problem{Path: schema.Path{"timeouts"}, Summary: "Invalid timeout", Detail: fmt.Sprintf("%s is %q; write a duration such as \"90s\" or \"10m\".", operation, text)}
			}
		}
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Poll calls check until nothing is pending: soon at first, and then once a second.
func Poll(ctx context.Context, subject string, check func() (pending string, err error)) error {
	last := "it is not ready"
	for delay := 25 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		pending, err := check()
		if ctx.Err() == nil && (err != nil || pending == "") {
			return err
		}
		last = cmp.Or(pending, last)
		if err := pause(ctx, delay); errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("timed out waiting for %s: %s", subject, last)
		} else if err != nil {
			return fmt.Errorf("stopped waiting for %s: %s", subject, last)
		}
	}
}

// Await waits until check passes, beginning with live. It returns the last that it saw of the object, even with an error.
func (c *Cluster) Await(ctx context.Context, live *unstructured.Unstructured, check Check) (*unstructured.Unstructured, error) {
	id, first := IdentityOf(live.Object), true
	err := Poll(ctx, Describe(id), func() (string, error) {
		if !first {
			now, err := c.Get(ctx, id)
			switch {
			case apierrors.IsForbidden(err):
				return "", err
			case err != nil && ctx.Err() == nil:
				return err.Error(), nil // A server that restarts should not fail a rollout.
			case err != nil:
				return "", err
			case now == nil:
				return "", fmt.Errorf("%s %w any more", Describe(id), ErrGone)
			}
			live = now
		}
		first = false
		return check(live.Object)
	})
	return live, err
}

// Condition returns the status condition of that type, or nil.
func Condition(object schema.Values, conditionType string) any {
	for _, condition := range schema.As[[]any](object, "status", "conditions") {
		if schema.Get(condition, "type") == conditionType {
			return condition
		}
	}
	return nil
}

// Rollout is the Check that all pods of a Deployment, StatefulSet or DaemonSet are current and ready.
func Rollout(object schema.Values) (string, error) {
	count := func(name string) int64 { return schema.As[int64](object, "status", name) }
	if count("observedGeneration") < schema.As[int64](object, "metadata", "generation") {
		return "its controller has not seen the change", nil
	}
	wanted, updated, ready := schema.As[int64](object, "spec", "replicas"), count("updatedReplicas"), count("readyReplicas")
	mustUpdate := wanted
	switch object["kind"] {
	case "Deployment":
		if schema.Get(Condition(object, "Progressing"), "reason") == "ProgressDeadlineExceeded" {
			return "", fmt.Errorf("%s exceeded its progress deadline", Describe(IdentityOf(object)))
		}
		if old := count("replicas") - updated; old > 0 {
			return fmt.Sprintf("%d old pods remain", old), nil
		}
		ready = count("availableReplicas")
	case "DaemonSet":
		wanted, updated, ready = count("desiredNumberScheduled"), count("updatedNumberScheduled"), count("numberAvailable")
		mustUpdate = wanted
	case "StatefulSet":
		mustUpdate -= schema.As[int64](object, "spec", "updateStrategy", "rollingUpdate", "partition")
	}
	if schema.Get(object, "spec", "updateStrategy", "type") == "OnDelete" {
		return "", nil
	}
	if updated < mustUpdate || ready < wanted {
		return fmt.Sprintf("of %d pods, %d are updated and %d ready", wanted, updated, ready), nil
	}
	return "", nil
}
