package garden

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// proxy passes everything to the API server as the caller, and answers adminkubeconfig itself.
func (g *Garden) proxy() (http.Handler, error) {
	backend, err := url.Parse(g.backend.Host)
	if err != nil {
		return nil, err
	}
	forward := func(w http.ResponseWriter, r *http.Request, onReply func(*http.Response) error) {
		transport, err := g.CA.TransportAsCaller(r)
		if err != nil {
			writeError(w, r, err)
			return
		}
		(&httputil.ReverseProxy{
			Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(backend) },
			Transport:      transport,
			ModifyResponse: onReply,
			ErrorHandler:   writeError,
			ErrorLog:       slog.NewLogLogger(slog.DiscardHandler, slog.LevelError), // Every ended watch would be logged.
		}).ServeHTTP(w, r)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { forward(w, r, nil) })
	mux.HandleFunc("POST /apis/core.gardener.cloud/v1beta1/namespaces/{namespace}/shoots/{name}/adminkubeconfig",
		func(w http.ResponseWriter, r *http.Request) {
			// The API server authenticates, authorizes and audits the request before it finds that it
			// has no such subresource. So a 404 means that the caller is allowed.
			probe := r.Clone(r.Context())
			probe.Body, probe.ContentLength = http.NoBody, 0
			forward(w, probe, func(reply *http.Response) error {
				if reply.StatusCode != http.StatusNotFound {
					return nil
				}
				return g.answerAdminKubeconfig(r, reply)
			})
		})
	return mux, nil
}

func statusOf(err error) *metav1.Status {
	var known *apierrors.StatusError
	if !errors.As(err, &known) {
		known = apierrors.NewInternalError(err)
	}
	status := known.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return &status
}

func writeError(w http.ResponseWriter, _ *http.Request, err error) {
	status := statusOf(err)
	writeJSON(w, int(status.Code), status)
}

func writeJSON(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has gone.
}
