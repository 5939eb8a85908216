package wary

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// silenceLimit is how long a server may send nothing. It ends a request, or sends a watch a bookmark, within a minute.
// HTTP/2's pings are not enough, since a gateway answers them itself.
const silenceLimit = 90 * time.Second

var errSilent = fmt.Errorf("the server has sent nothing for %s", silenceLimit)

// send makes one request, which silence ends.
func (t *transport) send(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	body := &timedBody{ctx: ctx, cancel: cancel, isWatch: request.URL.Query().Get("watch") == "true"}
	body.timer = time.AfterFunc(silenceLimit, func() { cancel(errSilent) })
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	body.timer.Stop()
	if err != nil {
		if cancel(nil); body.timedOut() {
			err = errSilent
		}
		return nil, err
	}
	body.ReadCloser, response.Body = response.Body, body
	return response, nil
}

type timedBody struct {
	io.ReadCloser
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	isWatch bool
}

func (b *timedBody) timedOut() bool { return errors.Is(context.Cause(b.ctx), errSilent) }

// Read counts only the time that it waits, so a slow reader is not taken for a silent server.
func (b *timedBody) Read(into []byte) (int, error) {
	b.timer.Reset(silenceLimit)
	n, err := b.ReadCloser.Read(into)
	b.timer.Stop()
	switch {
	case err == nil || !b.timedOut():
		return n, err
	case b.isWatch:
		return n, io.EOF // It may just be quiet, and its client resumes one that has ended.
	}
	return n, errSilent
}

func (b *timedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
