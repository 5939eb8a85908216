package vault

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
)

// The SDK's core is WebAssembly, and sends its requests with http.DefaultClient. A request that fails aborts the
// core in mid-call, and after some twenty of those it is broken until the process ends. So it only ever gets answers.
func init() { http.DefaultClient.Transport = alwaysAnswering{} }

// maxSDKAnswerBytes is what the core can take.
const maxSDKAnswerBytes = 50 << 20

type failureKey struct{}

// answered runs a call of the SDK. If that fails after a request did, it returns the request's error.
func answered[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	var failure error
	value, err := call(context.WithValue(ctx, failureKey{}, &failure))
	if err != nil && failure != nil {
		err = fmt.Errorf("reach 1Password: %w", causeOf(failure))
	}
	return value, err
}

// alwaysAnswering turns the failure of a request under [answered] into a 502. It leaves other requests alone.
type alwaysAnswering struct{}

func (alwaysAnswering) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	failure, fromSDK := request.Context().Value(failureKey{}).(*error)
	if !fromSDK {
		return response, err
	}
	if err == nil {
		var body []byte
		body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxSDKAnswerBytes))
		_ = response.Body.Close()
		response.Body = io.NopCloser(bytes.NewReader(body))
	}
	if *failure = err; err != nil {
		response = &http.Response{StatusCode: http.StatusBadGateway, Body: http.NoBody, Request: request}
	}
	return response, nil
}
