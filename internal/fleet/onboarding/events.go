package onboarding

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/graft-fleet/graft/api/meta"
	shootgrafter "github.com/graft-fleet/graft/api/shootgrafter/v1alpha1"
	"github.com/graft-fleet/graft/internal/controller"
	"github.com/graft-fleet/graft/internal/fleet/onboarding/gardener"
	"github.com/graft-fleet/graft/pkg/apply"
)

// Reasons of normal events.
const (
	reasonSecretCreated  = "SecretCreated"
	reasonSecretUpdated  = "SecretUpdated"
	reasonClusterDeleted = "ClusterDeleted"
	reasonShootDeleted   = "ShootDeleted"
	reasonOIDCConfigured = "OIDCConfigured"
	reasonRBACCreated    = "RBACCreated"
	reasonRBACUpdated    = "RBACUpdated"
)

// Reasons of warnings.
const (
	reasonAPIServerURLMissing     = "APIServerURLMissing"
	reasonCAConfigMapFetchFailed  = "CAConfigMapFetchFailed"
	reasonCADataMissing           = "CADataMissing"
	reasonSecretOperationFailed   = "SecretOperationFailed"
	reasonClusterDeletionFailed   = "ClusterDeletionFailed"
	reasonOIDCConfigurationFailed = "OIDCConfigurationFailed"
	reasonShootClientFetchFailed  = "ShootClientFetchFailed"
	reasonRBACOperationFailed     = "RBACOperationFailed"
	reasonCELFilterError          = "CELFilterError"
	reasonShootReconcileFailed    = "ShootReconcileFailed"
)

const (
	// eventDelay gathers the Shoots that one cause affects.
	eventDelay = 250 * time.Millisecond
	// A topic may have this many events for single Shoots in a row, and then one per interval.
	singleEventBurst    = 20
	singleEventInterval = 10 * time.Second
	flushTimeout        = 5 * time.Second
)

// recorder writes events about CareInstructions. A few Shoots get one each, and a crowd is named in shared ones.
// client-go's recorder would either write one for each of a thousand Shoots, or name only the first.
type recorder struct {
	applier  *apply.Applier
	instance string
	singles  allowance
	wake     chan struct{}

	mu      sync.Mutex // Guards pending.
	pending map[topic][]occurrence
}

type topic struct {
	instruction       client.ObjectKey
	uid               types.UID
	eventType, reason string
}

type occurrence struct {
	shoot  types.NamespacedName
	detail string
}

func newRecorder(applier *apply.Applier) *recorder {
	host, _ := os.Hostname() // Any name will do.
	return &recorder{applier: applier, instance: meta.Shorten(cmp.Or(host, Manager), 128), singles: newAllowance(singleEventBurst, singleEventInterval), wake: make(chan struct{}, 1)}
}

func (r *recorder) add(in *instruction, reason string, shoot types.NamespacedName, detail string) {
	r.record(topic{in.ObjectKey, in.uid, corev1.EventTypeNormal, reason}, occurrence{shoot, detail})
}

func (r *recorder) warn(in *instruction, reason string, shoot types.NamespacedName, detail string) {
	r.record(topic{in.ObjectKey, in.uid, corev1.EventTypeWarning, reason}, occurrence{shoot, detail})
}

func (r *recorder) record(about topic, what occurrence) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending == nil {
		r.pending = map[topic][]occurrence{}
	}
	r.pending[about] = append(r.pending[about], what)
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// run writes events until ctx ends, and then those that are left.
func (r *recorder) run(ctx context.Context) {
	writeCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() { time.AfterFunc(flushTimeout, cancel) })
	for delay := eventDelay; ctx.Err() == nil; {
		select {
		case <-r.wake:
		case <-ctx.Done():
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
		if delay = eventDelay; r.flush(writeCtx) {
			delay *= 8 // More of the crowd is coming, and fuller events are fewer.
		}
	}
}

func (r *recorder) flush(ctx context.Context) (crowded bool) {
	r.mu.Lock()
	pending := r.pending
	r.pending = nil
	r.mu.Unlock()
	for about, occurrences := range pending {
		if !r.singles.of(about).AllowN(time.Now(), len(occurrences)) && len(occurrences) > 1 {
			crowded = true
			for _, note := range sharedNotes(occurrences) {
				r.write(ctx, about, note, nil)
			}
			continue
		}
		for _, o := range occurrences {
			related := &corev1.ObjectReference{APIVersion: gardener.GroupVersion.String(), Kind: "Shoot", Namespace: o.shoot.Namespace, Name: o.shoot.Name}
			r.write(ctx, about, fmt.Sprintf("Shoot %s: %s", o.shoot, o.detail), related)
		}
	}
	return crowded
}

// sharedNotes names each Shoot in as few notes as hold them.
func sharedNotes(occurrences []occurrence) []string {
	var notes []string
	open := map[string]int{}
	for _, o := range occurrences {
		if at, found := open[o.shoot.Namespace]; found && len(notes[at])+len(", ")+len(o.shoot.Name) <= controller.MaxNoteBytes {
			notes[at] += ", " + o.shoot.Name
			continue
		}
		open[o.shoot.Namespace] = len(notes)
		notes = append(notes, fmt.Sprintf("Shoots in %s: %s", o.shoot.Namespace, o.shoot.Name))
	}
	return notes
}

func (r *recorder) write(ctx context.Context, about topic, note string, related *corev1.ObjectReference) {
	_, err := r.applier.Create(ctx, &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: about.instruction.Namespace, GenerateName: about.instruction.Name + "-"},
		EventTime:  metav1.NowMicro(), ReportingController: "graft.dev/onboarding", ReportingInstance: r.instance,
		Type: about.eventType, Reason: about.reason, Action: about.reason, Note: meta.Shorten(note, controller.MaxNoteBytes), Related: related,
		Regarding: corev1.ObjectReference{
			APIVersion: shootgrafter.GroupVersion.String(), Kind: "CareInstruction",
			Namespace: about.instruction.Namespace, Name: about.instruction.Name, UID: about.uid,
		},
	})
	if err != nil {
		log.FromContext(ctx).Error(err, "Could not write an event", "reason", about.reason, "note", note)
	}
}
