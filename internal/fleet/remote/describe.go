package remote

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// passing matches what differs between two tries of one fault: the request's URL, the local port, and the time.
var passing = regexp.MustCompile(`(?:Get|Post|Put|Patch|Delete) "[^"]*": |\S+:\d+->|current time \S+ `)

// Stable drops from an error's text what a retry would change, so that a retry rewrites no status.
func Stable(text string) string { return passing.ReplaceAllString(text, "") }

// Describe words a failed request for a condition, after what the error's wrappers say. One fault always gives
// the same words. It never quotes the body of a server that is not Kubernetes, since a tenant chooses the address.
func Describe(err error) string {
	status, _ := errors.AsType[*apierrors.StatusError](err)
	timeout, isNet := errors.AsType[net.Error](err)
	switch {
	case status != nil && apierrors.IsUnauthorized(status):
		return reword(err, status, "the API server refused the credential")
	case status != nil && apierrors.IsUnexpectedServerError(status):
		return reword(err, status, fmt.Sprintf("the server answered with HTTP status %d", status.Status().Code))
	case isNet && timeout.Timeout():
		return reword(err, timeout, "the API server did not answer in time")
	}
	return Stable(err.Error())
}

func reword(err, cause error, words string) string {
	if context, _, found := strings.Cut(err.Error(), cause.Error()); found {
		return Stable(context) + words
	}
	return words
}
