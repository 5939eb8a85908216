package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// passing matches what differs between two tries of one fault: the local port, and the time.
var passing = regexp.MustCompile(`\S+:\d+->|current time \S+ `)

// Describe words a failed request for a condition. One fault always gives the same words, so a retry
// rewrites no status. It never quotes the body of a server that is not Kubernetes, since a tenant chooses the address.
func Describe(err error) string {
	var status apierrors.APIStatus
	request, isRequest := errors.AsType[*url.Error](err)
	timeout, isNet := errors.AsType[net.Error](err)
	switch {
	case apierrors.IsUnauthorized(err):
		return "the API server refused the credential"
	case apierrors.IsUnexpectedServerError(err) && errors.As(err, &status):
		return fmt.Sprintf("the server answered with HTTP status %d", status.Status().Code)
	case errors.Is(err, context.DeadlineExceeded) || (isNet && timeout.Timeout()):
		return "the API server did not answer in time"
	case isRequest:
		err = request.Err
	}
	return passing.ReplaceAllString(err.Error(), "")
}
