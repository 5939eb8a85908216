package httpfault

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

var requestInfos = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// namesObject says that a 404 is word for word the API server's for a missing object.
func (f fault) namesObject() bool { return f.form%3 == 0 }

// refuse answers in the server's place, and says how.
func (f fault) refuse(w http.ResponseWriter, r *http.Request) (form string) {
	switch info, _ := requestInfos.NewRequestInfo(r); {
	case f.kind == TooManyRequests:
		writeStatus(w, apierrors.NewTooManyRequests("too many requests", f.form%2))
		return "Retry-After " + strconv.Itoa(f.form%2)
	case f.kind == ServerError:
		writeStatus(w, apierrors.NewInternalError(errors.New("etcdserver: leader changed")))
		return "a Status"
	case f.namesObject() && info != nil && info.Name != "":
		writeStatus(w, apierrors.NewNotFound(schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}, info.Name))
		return "a Status that names the object"
	case f.form%2 == 0:
		writeStatus(w, apierrors.NewGenericServerResponse(http.StatusNotFound, r.Method, schema.GroupResource{}, "", "", 0, false))
		return "a Status that names nothing"
	}
	http.NotFound(w, r)
	return "a gateway's page"
}

// loseReply ends a request whose write the server has stored.
func (f fault) loseReply(w http.ResponseWriter, r *http.Request, record func(form string)) {
	switch f.form % 4 {
	case 0:
		record("the connection closes")
		_ = connOf(r).Close()
	case 1:
		record("the stream is reset")
		panic(http.ErrAbortHandler)
	case 2:
		record("a gateway's 504")
		http.Error(w, "upstream request timeout", http.StatusGatewayTimeout)
	default:
		// client-go sends the request again by itself.
		record("a 500 with Retry-After")
		writeStatus(w, apierrors.NewServerTimeout(schema.GroupResource{}, r.Method, 1))
	}
}

func statusOf(err *apierrors.StatusError) *metav1.Status {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return &status
}

func writeStatus(w http.ResponseWriter, err *apierrors.StatusError) {
	if seconds, _ := apierrors.SuggestsClientDelay(err); seconds > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(seconds))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(err.Status().Code))
	_ = json.NewEncoder(w).Encode(statusOf(err)) // It fails only if the client has gone.
}
