package controller

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"

	"github.com/graft-fleet/graft/api/meta"
)

// MaxNoteBytes is the API server's limit. It drops a longer event.
const MaxNoteBytes = 1024

// Events records events whose action equals their reason.
type Events struct{ recorder events.EventRecorder }

// Events returns a recorder that reports under a controller's name.
func (rt *Runtime) Events(name string) Events { return Events{rt.Manager.GetEventRecorder(name)} }

// Inform records a Normal event.
func (e Events) Inform(regarding runtime.Object, reason, format string, args ...any) {
	e.Record(regarding, nil, corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...))
}

// Warn records a Warning event.
func (e Events) Warn(regarding runtime.Object, reason, format string, args ...any) {
	e.Record(regarding, nil, corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...))
}

// Record records an event. Those with the same objects and reason are folded into one series, which keeps the first note.
func (e Events) Record(regarding, related runtime.Object, eventType, reason, note string) {
	e.recorder.Eventf(regarding, related, eventType, reason, reason, "%s", meta.Shorten(note, MaxNoteBytes))
}
