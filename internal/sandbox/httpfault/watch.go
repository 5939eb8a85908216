package httpfault

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
)

// blindSpell is how long a watch loses its events before it learns that it has expired.
const blindSpell = 500 * time.Millisecond

// stream passes a watch on, event by event.
type stream struct {
	path     string
	protobuf bool
	upstream io.ReadCloser
	expiring atomic.Bool
}

// follow makes a watch one of those that may expire.
func (s *Schedule) follow(reply *http.Response) error {
	if reply.StatusCode != http.StatusOK {
		return nil
	}
	w := &stream{path: reply.Request.URL.Path, protobuf: strings.Contains(reply.Header.Get("Content-Type"), "protobuf"), upstream: reply.Body}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watches = append(s.watches, w)
	body, client := io.Pipe()
	reply.Body = body
	go func() {
		defer client.Close()
		defer w.upstream.Close()
		w.copyTo(client)
		s.mu.Lock()
		s.watches = slices.DeleteFunc(s.watches, func(other *stream) bool { return other == w })
		s.mu.Unlock()
		if w.expiring.Load() && reply.Request.Context().Err() == nil {
			s.Record(ExpiredWatch, w.path)
			_, _ = client.Write(w.expiry())
		}
	}()
	return nil
}

func (s *Schedule) expireAWatch(choice int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.watches) > 0 {
		w := s.watches[choice%len(s.watches)]
		w.expiring.Store(true)
		time.AfterFunc(blindSpell, func() { _ = w.upstream.Close() })
	}
}

func (w *stream) copyTo(client io.Writer) {
	for events := bufio.NewReader(w.upstream); ; {
		event, err := w.read(events)
		if err == nil && !w.expiring.Load() {
			_, err = client.Write(event)
		}
		if err != nil {
			return
		}
	}
}

func (w *stream) read(events *bufio.Reader) ([]byte, error) {
	if !w.protobuf {
		return events.ReadBytes('\n')
	}
	const lengthBytes = 4
	length, err := events.Peek(lengthBytes)
	if err != nil {
		return nil, err
	}
	event := make([]byte, lengthBytes+binary.BigEndian.Uint32(length))
	_, err = io.ReadFull(events, event)
	return event, err
}

// expiry is the event with which an API server ends a watch that has fallen behind. A Status always encodes.
func (w *stream) expiry() []byte {
	status := statusOf(apierrors.NewResourceExpired("too old resource version"))
	event := metav1.WatchEvent{Type: string(watch.Error), Object: runtime.RawExtension{Object: status}}
	if !w.protobuf {
		text, _ := json.Marshal(event)
		return text
	}
	var object bytes.Buffer
	_ = protobuf.NewSerializer(nil, nil).Encode(status, &object)
	event.Object = runtime.RawExtension{Raw: object.Bytes()}
	frame, _ := event.Marshal()
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)
}
