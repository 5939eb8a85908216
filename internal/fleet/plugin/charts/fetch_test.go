package charts

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
)

func outcome(t *testing.T, repository, name, version string) string {
	chart, err := NewStore(nil).Get(t.Context(), greenhouse.HelmChartReference{Name: name, Repository: repository, Version: version})
	if err != nil {
		return err.Error()
	}
	return "fetched " + chart.ID.Version
}

func digestOf(text string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))) }

// The registry is a stand-in with tokens, pages of tags, redirected blobs and an image index.
func TestARegistryIsReadAsHelmDoes(t *testing.T) {
	archive := string(pack(t))
	manifest := fmt.Sprintf(`{"layers": [{"mediaType": %q, "digest": %q, "size": %d}]}`, chartMediaTypes[0], digestOf(archive), len(archive))
	const image = `{"layers": []}`
	index := fmt.Sprintf(`{"manifests": [{"digest": %q}, {"digest": %q}]}`, digestOf(image), digestOf(manifest))
	manifests := map[string]string{"1.0.0": manifest, "stable": manifest, "2.0.0": index, "2041": image, "0.1.0": image, digestOf(manifest): manifest, digestOf(image): image}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, reference, isManifest := strings.Cut(r.URL.Path, "/manifests/")
		switch {
		case r.URL.Path == "/index.yaml":
			fmt.Fprintf(w, "entries: {app: [{version: 7.0.0, urls: ['oci://%s/app:stable']}, {version: 8.0.0, urls: ['oci://%[1]s/app@%s']}]}", r.Host, digestOf(manifest))
		case r.URL.Path == "/token":
			fmt.Fprint(w, `{"token": "anonymous"}`)
		case r.URL.Path == "/storage":
			fmt.Fprint(w, archive)
		case r.Header.Get("Authorization") != "Bearer anonymous":
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case isManifest && manifests[reference] == "":
			http.NotFound(w, r)
		case isManifest:
			w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
			w.Header().Set("Docker-Content-Digest", digestOf(manifests[reference]))
			fmt.Fprint(w, manifests[reference])
		case strings.Contains(r.URL.Path, "/blobs/"):
			http.Redirect(w, r, "/storage", http.StatusTemporaryRedirect)
		case r.URL.Query().Has("last"):
			fmt.Fprint(w, `{"tags": ["1.0.0", "2041"]}`)
		default:
			w.Header().Set("Link", `</v2/app/tags/list?last=0.1.0>; rel="next"`)
			fmt.Fprint(w, `{"tags": ["0.1.0"]}`)
		}
	}))
	defer server.Close()
	registry := strings.Replace(server.URL, "http", "oci", 1)
	for name, tc := range map[string]struct{ repository, name, version, want string }{
		"a tag that is no version is in no range": {registry, "app", ">=0.1.0", "fetched 1.0.0"},
		"an image index is followed":              {registry, "app", "2.0.0", "fetched 1.0.0"},
		"an image is no chart":                    {registry, "app", "0.1.0", "not a Helm chart"},
		"a digest pins the chart":                 {registry, "app@" + digestOf(manifest), "1.0.0", "fetched 1.0.0"},
		"a version must have that digest":         {registry, "app@" + digestOf(image), "1.0.0", "does not have the digest"},
		"a tag belongs in the version":            {registry, "app:0.1.0", "1.0.0", "ends in a tag"},
		"an index may name a tag":                 {server.URL, "app", "7.0.0", "fetched 1.0.0"},
		"an index may name a digest":              {server.URL, "app", "8.0.0", "fetched 1.0.0"},
	} {
		if got := outcome(t, tc.repository, tc.name, tc.version); !strings.Contains(got, tc.want) {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestCredentialsGoToTheRepositoryAlone(t *testing.T) {
	archive := pack(t)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if seen := r.URL.RawQuery + r.Referer() + r.Header.Get("Authorization"); seen != "" {
			t.Errorf("another server saw %s", seen)
		}
		_, _ = w.Write(archive)
	}))
	defer other.Close()
	own := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != "private" || r.URL.RawQuery != "token=private":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/index.yaml":
			fmt.Fprintf(w, "entries: {app: [{version: 1.0.0, urls: ['http://%s/app.tgz']}, {version: 2.0.0, urls: ['%s']}]}", r.Host, other.URL)
		default:
			http.Redirect(w, r, other.URL, http.StatusFound)
		}
	}))
	defer own.Close()
	for _, version := range []string{"1.0.0", "2.0.0"} {
		if got := outcome(t, strings.Replace(own.URL, "//", "//user:private@", 1)+"?token=private", "app", version); got != "fetched 1.0.0" {
			t.Error(got)
		}
	}
}

func TestAnIndexMayBeJSONAndItsNewestBuildWins(t *testing.T) {
	for _, index := range []string{
		`{"entries": {"app": [null, {"version": "1.0.0+b", "urls": ["b"], "description": "\ud83d\ude00"}]}}`,
		`entries: {app: [{version: 1.0.0+a, urls: [a], created: 2025-01-01T00:00:00Z}, {version: 1.0.0+b, urls: [b], created: "2026-01-01T00:00:00.5+01:00"}]}`,
	} {
		if entry, err := (indexQuery{"app", "1.x"}).in([]byte(index)); err != nil || entry.Version != "1.0.0+b" {
			t.Errorf("%s gave %v, %v", index, entry, err)
		}
	}
}

type silent struct{}

func (silent) RoundTrip(request *http.Request) (*http.Response, error) {
	<-request.Context().Done()
	return nil, request.Context().Err()
}

func TestAnEndlessDownloadNamesItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := NewStore(silent{}).Get(t.Context(), greenhouse.HelmChartReference{Repository: "http://127.0.0.1", Name: "app", Version: "1.0.0"})
		if !strings.Contains(fmt.Sprint(err), "more than the limit of 2 minutes") {
			t.Errorf("got %v", err)
		}
	})
}
