package secrets

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/graft-fleet/graft/api/meta"
	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/internal/secrets/vault"
	"github.com/graft-fleet/graft/pkg/apply"
)

const (
	// outagePolls is how many polls in a row must fail before a synced Secret counts as not ready.
	outagePolls = 3
	eventFailed = "ReconcileError"
)

func reasonFor(err error) string {
	if p, ok := errors.AsType[*problem](err); ok {
		return p.reason
	}
	switch {
	case errors.Is(err, vault.ErrNotFound):
		return onepassword.ReasonItemNotFound
	case errors.As(err, new(*vault.RateLimitError)):
		return onepassword.ReasonRateLimited
	case errors.As(err, new(*vault.RetryError)):
		return onepassword.ReasonUnavailable
	}
	return onepassword.ReasonWriteFailed
}

func isOutage(err error) bool {
	reason := reasonFor(err)
	return reason == onepassword.ReasonUnavailable || reason == onepassword.ReasonRateLimited
}

// report tells each source how the pass went. It returns false if a status is left for a later pass to complete.
func (p *pass) report(ctx context.Context, syncErr error) (complete bool, err error) {
	p.fail(syncErr)
	if !isOutage(p.leader.err) {
		p.failingSince = 0
	} else if p.failingSince == 0 {
		p.failingSince = p.store.Polls() + 1
	}
	brief := p.store.Polls()+1-p.failingSince < outagePolls-1

	complete = true
	reported := map[types.UID]string{}
	for _, s := range p.sources {
		if s.err != nil {
			reported[s.GetUID()] = s.err.Error()
		}
		if s.err != nil && p.reported[s.GetUID()] != s.err.Error() {
			p.announce(ctx, s)
		}
		if s.item == nil {
			continue
		}
		if !brief || !isOutage(s.err) || !p.mayRideOut(s.item) {
			if complete, err = p.writeStatus(ctx, s); err != nil {
				return false, err
			}
		}
		ready := 0.0
		if s.item.Status.Ready().Status == metav1.ConditionTrue {
			ready = 1
		}
		readyGauge.WithLabelValues(p.key.Namespace, p.key.Name).Set(ready)
	}
	if p.reported = nil; len(reported) > 0 {
		p.reported = reported
	}
	return complete, nil
}

// mayRideOut reports whether a OnePasswordItem's status is still true while 1Password fails.
func (p *pass) mayRideOut(item *onepassword.OnePasswordItem) bool {
	ready := item.Status.Ready()
	current := ready.ObservedGeneration == item.Generation || ready.Reason == ""
	return apply.Exists(p.live) && ready.Status != "" && current
}

// announce logs a new failure, and gives a Deployment the event that stands in for a status.
func (p *pass) announce(ctx context.Context, s *source) {
	logger := log.FromContext(ctx).WithValues("kind", s.reference().Kind, "source", s.GetName(), "cause", s.err.Error())
	if isOutage(s.err) {
		logger = logger.V(1) // It would be repeated for every Secret.
	}
	logger.Info("the Secret is not synced")
	if s.item == nil {
		reason := eventFailed
		if reasonFor(s.err) == onepassword.ReasonRateLimited {
			reason = onepassword.ReasonRateLimited
		}
		p.events.Warn(s.Object, reason, "Secret %s is not synced: %v", p.key.Name, s.err)
	}
}

// statusDescribes reports whether the item need not be read again for the sake of the status.
func (p *pass) statusDescribes(c *content) bool {
	item := p.owners[0].item
	if c.described || item == nil {
		return true
	}
	if ready := item.Status.Ready(); ready.Reason == "" {
		return ready.Status == metav1.ConditionTrue // The predecessor's CRD has no room for more.
	}
	return c.isIn(item.Status)
}

func (p *pass) writeStatus(ctx context.Context, s *source) (complete bool, err error) {
	status := s.item.Status.DeepCopy()
	was := status.Ready()
	ready := onepassword.Condition{Type: meta.Ready, Status: metav1.ConditionTrue, Reason: onepassword.ReasonSynced, ObservedGeneration: s.item.Generation}
	switch {
	case s.err != nil:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, reasonFor(s.err), fmt.Sprintf("%.2000s", s.err.Error())
	case p.ignored:
		ready.Reason, ready.Message = onepassword.ReasonIgnored, "the item has the tag "+onepassword.TagIgnore+", so the Secret keeps its data"
	}
	if ready.LastTransitionTime = was.LastTransitionTime; was.Status != ready.Status || was.LastTransitionTime.IsZero() {
		ready.LastTransitionTime = metav1.Now().Rfc3339Copy()
	}
	if was.Reason == "" && was.Status == ready.Status && was.Message == ready.Message && !p.crd.keepsDetails(ctx) {
		return false, nil
	}
	status.Conditions = []onepassword.Condition{ready}
	if !p.forcedAt.IsZero() {
		status.ObservedSyncRequest = s.syncRequest()
	}
	// If the Secret is lost with the record of its rollout, only the old version here says that one is owed.
	if s.owns(p.live) && p.owed == nil {
		status.ItemPath = p.live.Annotations[onepassword.AnnotationItemPath]
		status.ItemVersion, _ = strconv.ParseInt(p.live.Annotations[onepassword.AnnotationItemVersion], 10, 64)
		if p.good != nil && p.good.described {
			status.SkippedKeys, status.CollidedKeys = p.good.skipped, p.good.collided
		}
	}
	seen := s.item.ObjectMeta.DeepCopy()
	err = p.applier.EditStatus(ctx, s.item, func() { status.DeepCopyInto(&s.item.Status) })
	// The answer may bring someone's edit, which this pass has not acted on.
	seen.ResourceVersion, seen.ManagedFields = s.item.ResourceVersion, s.item.ManagedFields
	return equality.Semantic.DeepEqual(*seen, s.item.ObjectMeta) && s.item.Status.Ready().Status == ready.Status, err
}

// crdProbe tells graft's CRD from the predecessor's, which prunes all that graft adds to a status.
// It reads the published schema, for which no right is needed.
type crdProbe struct {
	server rest.Interface

	mu      sync.Mutex
	checked time.Time
	keeps   bool
}

func (c *crdProbe) keepsDetails(ctx context.Context) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.checked) > time.Minute {
		// A failed look counts as the predecessor's CRD, which at worst delays the details.
		schema, _ := c.server.Get().AbsPath("/openapi/v3/apis", onepassword.GroupVersion.String()).SetHeader("Accept", "application/json").DoRaw(ctx)
		c.checked, c.keeps = time.Now(), bytes.Contains(schema, []byte(`"collidedKeys"`))
	}
	return c.keeps
}
