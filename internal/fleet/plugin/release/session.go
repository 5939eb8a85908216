package release

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
	"github.com/graft-fleet/graft/internal/scheme"
	"github.com/graft-fleet/graft/pkg/apply"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// session is one Job's dealings with its cluster. Nothing of it outlives the Job, so an idle cluster costs no memory.
type session struct {
	*Job
	ctx             context.Context
	name, namespace string

	transport *transport
	http      *http.Client
	core      corev1client.CoreV1Interface
	kinds     *kinds
	clients   map[schema.GroupVersion]*rest.RESTClient
	// applier writes what Helm does not: CRDs, repairs and deletions.
	applier func() (*apply.Applier, error)

	// history follows the session's own writes.
	history desired.History
	// current is the Helm operation under way.
	current operation
	*turn
	outcome Outcome
}

func newSession(ctx context.Context, job *Job, turn *turn) (*session, error) {
	spec := job.Target.Plugin.Spec
	s := &session{Job: job, ctx: ctx, name: spec.ReleaseName, namespace: spec.ReleaseNamespace, turn: turn, clients: map[schema.GroupVersion]*rest.RESTClient{}}
	s.transport = &transport{ctx: ctx, next: job.Conn.HTTP.Transport, onSlow: turn.yield, answers: map[question]*answer{}}
	s.http = &http.Client{Transport: s.transport, CheckRedirect: job.Conn.HTTP.CheckRedirect}
	s.applier = sync.OnceValues(func() (*apply.Applier, error) {
		c, err := client.New(job.Conn.Config, client.Options{HTTPClient: s.http, Scheme: scheme.Get(), Mapper: s.kinds.known})
		if err != nil {
			return nil, err
		}
		return apply.New(c, ownership.ManagerHelmController), nil
	})
	var err error
	if s.core, err = corev1client.NewForConfigAndClient(job.Conn.Config, s.http); err != nil {
		return nil, err
	}
	s.kinds, err = newKinds(job.Conn.Config, s.http)
	return s, err
}

// turn is a session's share of the processor and of its cluster.
type turn struct {
	take func(context.Context) func()
	end  atomic.Pointer[func()]
}

func (t *turn) awaitTurn(ctx context.Context) {
	t.yield()
	t.end.Store(new(t.take(ctx)))
}

// yield gives the turn up, before a wait for something slow.
func (t *turn) yield() {
	if end := t.end.Swap(nil); end != nil {
		(*end)()
	}
}

// yieldIfSlow gives the turn up if what follows takes long. resume then waits for another.
func (s *session) yieldIfSlow() (resume func()) {
	slow := time.AfterFunc(slowRequest, s.yield)
	return func() {
		if !slow.Stop() {
			s.awaitTurn(s.ctx)
		}
	}
}
