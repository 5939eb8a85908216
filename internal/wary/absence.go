package wary

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

const (
	// tries is how often a request is sent whose 404 proves nothing.
	tries          = 4
	firstPause     = 50 * time.Millisecond
	maxStatusBytes = 1 << 20
)

type expectation struct{}

// ExpectAbsence spares reads under ctx the second request that confirms a 404 which names the object.
// It is for callers to whom a wrong one does no harm, such as those that go on to create it.
func ExpectAbsence(ctx context.Context) context.Context {
	return context.WithValue(ctx, expectation{}, true)
}

// verifyAbsence lets a 404 through only with proof: the server names the missing object twice, or its discovery lacks
// the kind. Gateways, and API servers that are starting, answer 404 too. Without proof, the answer is a 502.
func (t *transport) verifyAbsence(request *http.Request, response *http.Response) (*http.Response, error) {
	path := strings.Split(strings.Trim(strings.TrimPrefix(request.URL.Path, t.prefix), "/"), "/")
	if path[0] != "api" && path[0] != "apis" {
		return response, nil
	}
	ctx := request.Context()
	// A creation's 404 is about its namespace, and nothing is concluded from it.
	believed := request.Method == http.MethodPost || (request.Method == http.MethodGet && ctx.Value(expectation{}) != nil)
	for try := 1; response.StatusCode == http.StatusNotFound; try++ {
		status, err := statusIn(response)
		if err != nil {
			return nil, err
		}
		named := status.Details != nil && status.Details.Name != ""
		switch {
		case named && believed, !named && t.isUnserved(request, path):
			return response, nil
		case named:
			believed = true
		case try >= tries:
			return unproven(request, status), nil
		default:
			select {
			case <-time.After(firstPause << (try - 1)):
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		again := request.Clone(ctx)
		if request.Body != nil && request.Body != http.NoBody {
			if request.GetBody == nil {
				return unproven(request, status), nil
			}
			if again.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
		if response, err = t.send(again); err != nil {
			return nil, err
		}
	}
	return response, nil
}

var statusDecoder = sync.OnceValue(func() runtime.Decoder {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	return serializer.NewCodecFactory(scheme).UniversalDeserializer()
})

// statusIn returns an empty Status for any other body, and leaves the body to be read again.
func statusIn(response *http.Response) (*metav1.Status, error) {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxStatusBytes))
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	status := &metav1.Status{}
	_, _, _ = statusDecoder().Decode(body, nil, status)
	return status, err
}

// isUnserved reports whether discovery lacks the group, version or resource of a path.
func (t *transport) isUnserved(request *http.Request, path []string) bool {
	root := 2 // As in api/v1.
	if path[0] == "apis" {
		root = 3
	}
	var resources metav1.APIResourceList
	if len(path) > root && t.discover(request, path[:root], "APIResourceList", &resources) {
		rest := path[root:]
		if len(rest) > 2 && rest[0] == "namespaces" && rest[2] != "status" && rest[2] != "finalize" {
			rest = rest[2:]
		}
		name := rest[0]
		if len(rest) > 2 {
			name += "/" + rest[2]
		}
		return !slices.ContainsFunc(resources.APIResources, func(r metav1.APIResource) bool { return r.Name == name })
	}
	if path[0] == "api" || len(path) == 1 {
		return len(path) > 1 && path[1] != "v1"
	}
	var groups metav1.APIGroupList
	return t.discover(request, path[:1], "APIGroupList", &groups) && !slices.ContainsFunc(groups.Groups, func(g metav1.APIGroup) bool {
		return g.Name == path[1] && (len(path) == 2 || slices.ContainsFunc(g.Versions, func(v metav1.GroupVersionForDiscovery) bool { return v.Version == path[2] }))
	})
}

// discover reads a discovery document with another request's credentials, and reports whether that worked.
func (t *transport) discover(like *http.Request, path []string, kind string, into runtime.Object) bool {
	request := like.Clone(like.Context())
	request.Method, request.Body, request.GetBody, request.ContentLength = http.MethodGet, nil, nil, 0
	request.URL.Path, request.URL.RawPath, request.URL.RawQuery = t.prefix+"/"+strings.Join(path, "/"), "", ""
	request.Header.Set("Accept", runtime.ContentTypeJSON)
	response, err := t.send(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK && json.NewDecoder(response.Body).Decode(into) == nil && into.GetObjectKind().GroupVersionKind().Kind == kind
}

func unproven(request *http.Request, said *metav1.Status) *http.Response {
	message := "the answer for " + request.URL.Path + " is a 404 that proves nothing; check the address, and any gateway before the API server"
	if said.Message != "" {
		message += ": " + said.Message
	}
	body, _ := json.Marshal(metav1.Status{ // A Status always encodes.
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: http.StatusBadGateway, Message: message,
	})
	return &http.Response{
		StatusCode: http.StatusBadGateway, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}},
		Body: io.NopCloser(bytes.NewReader(body)), Request: request,
	}
}
