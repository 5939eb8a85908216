package secrets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/secrets/vault"
	"github.com/graft-fleet/graft/pkg/apply"
)

// pass is one look at a Secret and all that ask for it.
type pass struct {
	*reconciler
	*memo
	key     client.ObjectKey
	began   time.Time
	sources []*source
	// owners are the sources that agree with the leader on the item.
	leader *source
	owners []*source
	// forcedAt is when a sync was last requested.
	forcedAt time.Time
	// vanished says that the Secret was there at the last pass, and ignored that its item has the ignore tag.
	vanished, ignored bool
}

// errOutdated says that a cache is behind the API server.
var errOutdated = errors.New("a source has changed since it was cached")

// Reconcile syncs the Secret that a request names.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p := &pass{reconciler: r, memo: r.memory.of(request.NamespacedName), key: request.NamespacedName, began: time.Now()}
	err := p.run(ctx)
	p.finish(p.began, err != nil)
	r.ledger.passed(p.key)
	failure, retries := errors.AsType[*vault.RetryError](err)
	switch {
	case ctx.Err() != nil:
		return reconcile.Result{}, nil //nolint:nilerr // The operator is stopping.
	case errors.Is(err, errOutdated):
		return reconcile.Result{RequeueAfter: time.Second}, nil
	case retries:
		return reconcile.Result{RequeueAfter: max(time.Until(failure.At), time.Second)}, nil
	}
	return controller.Retry(err)
}

func (p *pass) run(ctx context.Context) error {
	all, err := p.sourcesOf(ctx, p.key)
	if err != nil {
		return err
	}
	p.sources = p.staying(all)
	if !slices.ContainsFunc(p.sources, func(s *source) bool { return s.item != nil }) {
		readyGauge.DeleteLabelValues(p.key.Namespace, p.key.Name)
	}
	if len(p.sources) == 0 {
		p.memory.Delete(p.key)
		p.ledger.close(p.key)
	} else {
		err = p.converge(ctx)
	}
	// Released last, so that those who stay own the Secret before the garbage collector looks at it.
	if controller.IsStale(err) {
		return err
	}
	return cmp.Or(p.releaseLeaving(ctx, all), err)
}

func (p *pass) converge(ctx context.Context) error {
	if err := p.readSecret(ctx); err != nil {
		return err
	}
	p.lookUp(ctx)
	if p.settled == p.inputs() {
		return nil
	}
	p.settled = ""

	syncErr := p.sync(ctx)
	// New pods could not start without the Secret. The rollout stays owed, and resumes when that is back.
	if p.owed != nil && (!apply.Exists(p.live) || !isSynced(p.live, p.sources)) {
		p.ledger.close(p.key)
	}
	if ctx.Err() != nil || controller.IsStale(syncErr) || errors.Is(syncErr, errOutdated) {
		return syncErr
	}
	// The status follows a rollout that goes well, whose end starts a pass.
	if p.owed != nil && syncErr == nil && !slices.ContainsFunc(p.owners, func(s *source) bool { return s.err != nil }) {
		return nil
	}
	complete, err := p.report(ctx, syncErr)
	if err == nil && syncErr == nil {
		err = p.releaseOwners(ctx)
	}
	if err = cmp.Or(err, syncErr); err != nil {
		return err
	}
	for _, s := range p.sources {
		if errors.As(s.err, new(*vault.RetryError)) {
			return s.err
		}
		complete = complete && s.err == nil
	}
	if complete && p.owed == nil && (p.ignored || p.holds(p.good)) {
		p.settled = p.inputs()
	}
	return nil
}

// staying returns the sources that are not being deleted. A Secret is in the shard of the first.
func (r *reconciler) staying(sources []*source) []*source {
	sources = slices.DeleteFunc(slices.Clone(sources), (*source).leaving)
	if len(sources) == 0 || !r.rt.InShard(sources[0]) {
		return nil
	}
	return sources
}

// inputs names all that a pass depends on.
func (p *pass) inputs() string {
	var text strings.Builder
	fmt.Fprint(&text, p.live.ResourceVersion, " ", p.forcedAt.UnixNano())
	for _, s := range p.sources {
		fmt.Fprint(&text, " ", s.GetResourceVersion(), " ", s.found.Path(), " ", s.found.Revision, s.found.Tags, s.err)
	}
	return text.String()
}

// readSecret costs one request for each version of the Secret that another writer made.
func (p *pass) readSecret(ctx context.Context) error {
	known := p.live != nil && apply.Exists(p.live)
	seen, err := p.secrets.Version(ctx, p.key)
	switch {
	case client.IgnoreNotFound(err) != nil:
		return err
	case err != nil && p.live == nil:
		p.live = &corev1.Secret{} // If the watch lags, the creation fails.
		return nil
	case err != nil && !known:
		return nil
	case err == nil && known:
		if order, err := resourceversion.CompareResourceVersion(seen, p.live.ResourceVersion); err == nil && order <= 0 {
			return nil
		}
	}
	secret := &corev1.Secret{}
	if err := p.rt.Direct.Get(ctx, p.key, secret); apierrors.IsNotFound(err) {
		p.vanished = true
	} else if err != nil {
		return err
	} else if !isSynced(secret, p.sources) {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{ResourceVersion: secret.ResourceVersion}}
	}
	first := p.live == nil
	p.live = secret
	if first {
		p.adoptRotation()
	} else if stored := rotationIn(secret); stored != nil && !p.unconfirmed.IsZero() && !stored.Stamp.Before(p.unconfirmed) {
		p.owed, p.unconfirmed = stored, time.Time{}
	}
	return nil
}

// lookUp resolves each source's path, and finds which of them the Secret serves.
func (p *pass) lookUp(ctx context.Context) {
	var query vault.Query
	query.Since, query.Forced = p.requests()
	query.Held, _ = vault.ParsePath(p.live.Annotations[onepassword.AnnotationItemPath])
	p.forcedAt = query.Forced
	for _, s := range p.sources {
		if query.Path, s.err = s.parse(); s.err == nil {
			s.found, s.err = p.store.Find(ctx, query)
		}
	}
	p.leader = leaderOf(p.sources, p.live)
	for _, s := range p.sources {
		sameItem := s.path == p.leader.path || (s.found.ID != "" && s.found.Path() == p.leader.found.Path())
		switch {
		case s == p.leader, sameItem && (s.found.ID != "" || s.item == nil), s.owns(p.live) && (s.err != nil || p.leader.err != nil):
			p.owners = append(p.owners, s)
		case s.err == nil:
			s.err = problemf(onepassword.ReasonNameTaken, "Secret %s holds another item, for %s %s; choose another name", p.key.Name, p.leader.reference().Kind, p.leader.GetName())
		}
	}
}

// fail gives a failure to each source that the Secret serves.
func (p *pass) fail(err error) {
	for _, s := range p.owners {
		s.err = cmp.Or(s.err, err)
	}
}

// sync writes the Secret and has its workloads rolled. It returns the API server's errors, and leaves others on the sources.
func (p *pass) sync(ctx context.Context) error {
	exists := apply.Exists(p.live)
	// A OnePasswordItem, which alone has a type and metadata, comes first.
	first := p.owners[0]
	switch {
	case exists && !isSynced(p.live, p.sources):
		for _, s := range p.owners {
			s.err = problemf(onepassword.ReasonNameTaken, "Secret %s exists and did not come from 1Password; delete it, or choose another name", p.key.Name)
		}
		return nil
	case p.live.DeletionTimestamp != nil:
		p.fail(problemf(onepassword.ReasonWriteFailed, "Secret %s is being deleted, and waits for its finalizers", p.key.Name))
		return nil
	case exists && first.item != nil && first.secretType() != p.live.Type:
		first.err = problemf(onepassword.ReasonTypeChanged, "Secret %s has type %s, which is immutable; delete the Secret to get one of type %s", p.key.Name, p.live.Type, first.secretType())
		fallthrough
	case errors.As(first.err, new(*problem)):
		p.fail(first.err)
		return p.followRollout(ctx)
	}
	next, err := p.nextContent(ctx)
	if next != nil {
		if unfit := next.suits(cmp.Or(p.live.Type, first.secretType())); unfit != nil {
			next, err = nil, unfit
		}
	}
	p.fail(err)
	if next == nil && p.canRestore(err) {
		next = p.good
	}
	if next == nil && !exists {
		return nil
	}
	if err := p.write(ctx, next); err != nil {
		return err
	}
	return p.followRollout(ctx)
}

// canRestore reports whether an edit or a deletion is undone from memory while the item's new version is of no use.
func (p *pass) canRestore(failure error) bool {
	if failure == nil || errors.Is(failure, vault.ErrNotFound) || p.ignored || p.good == nil {
		return false
	}
	if p.leader.found.ID == "" { // The item may have the ignore tag, so an edit stays.
		return !apply.Exists(p.live)
	}
	return p.good.path == p.leader.found.Path() && (!apply.Exists(p.live) || p.live.Annotations[onepassword.AnnotationItemVersion] == p.good.version)
}

// holds reports whether content is what the leader's item has now.
func (p *pass) holds(c *content) bool {
	found := p.leader.found
	return c != nil && c.path == found.Path() && c.revision == found.Revision && c.emptyValues == p.AllowEmptyValues
}

// nextContent returns what the Secret is to hold, or nil if it keeps its data. In an outage it may return
// both the last good content and the error.
func (p *pass) nextContent(ctx context.Context) (*content, error) {
	found, err := p.leader.found, p.leader.err
	ignores := func(tags []string) bool {
		p.ignored = slices.Contains(tags, onepassword.TagIgnore)
		keeps := p.ignored && apply.Exists(p.live)
		if keeps && p.good != nil && intactContent(p.live) == nil {
			p.good = nil // The edit stays, so it is what workloads may now have.
		}
		return keeps
	}
	if p.good == nil {
		p.good = intactContent(p.live)
	}
	switch {
	case found.ID == "" || ignores(found.Tags):
		return nil, err
	case p.holds(p.good) && (err != nil || (!p.goodAt.Before(p.forcedAt) && p.statusDescribes(p.good))):
		return p.good, err
	case err != nil:
		return nil, err
	}
	item, err := p.store.Fetch(ctx, found)
	if err != nil || ignores(item.Tags) {
		return nil, err
	}
	if p.lags(item) {
		return p.good, nil
	}
	return contentOf(item, p.AllowEmptyValues)
}

// lags reports whether an item is older than what the Secret has, as it is from a replica of Connect that
// has not caught up. It is then read anew at each poll, and believed if it stays so.
func (p *pass) lags(item *vault.Item) bool {
	var held int64
	if p.good != nil && p.good.path == item.Path() {
		held, _ = strconv.ParseInt(p.good.version, 10, 64)
	}
	polls := p.store.Polls() + 1
	if p.behindSince = cmp.Or(p.behindSince, polls); item.Version >= held || polls-p.behindSince >= outagePolls {
		p.behindSince = 0
		return false
	}
	p.ask(true)
	return true
}
