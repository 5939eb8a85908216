package charts

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/expect"
	"github.com/graft-fleet/graft/internal/sandbox"
	"github.com/graft-fleet/graft/internal/sandbox/chartrepo"
)

func files(version string, more ...string) map[string]string {
	all := map[string]string{"Chart.yaml": "apiVersion: v2\nname: app\nversion: " + version}
	for i := 0; i < len(more); i += 2 {
		all[more[i]] = more[i+1]
	}
	return all
}

func pack(t *testing.T, more ...string) []byte {
	chart, err := chartrepo.Package(chartrepo.Files(files("1.0.0", more...)))
	expect.NoError(t, err)
	return chart.Archive
}

func TestVersionsAreResolvedAndFetchedOnce(t *testing.T) {
	repository, err := chartrepo.Start()
	expect.NoError(t, err)
	defer func() { expect.NoError(t, repository.Stop()) }()
	registry, err := chartrepo.StartRegistry(nil)
	expect.NoError(t, err)
	defer func() { expect.NoError(t, registry.Stop()) }()
	for _, version := range []string{"1.0.0", "1.2.0+build", "1.10.0", "1.11.0-rc.1", "2.0.0"} {
		expect.NoError(t, repository.Add(chartrepo.Files(files(version))))
		expect.NoError(t, registry.Push(t.Context(), chartrepo.Files(files(version))))
	}
	store := NewStore(nil)
	var group sync.WaitGroup
	for _, address := range []string{repository.URL + "/", registry.URL} {
		for version, want := range map[string]string{"1.0.0": "1.0.0", "1.2.0+build": "1.2.0+build", "1.x": "1.10.0", "3.0.0": "no such chart"} {
			for range 5 {
				group.Go(func() {
					chart, err := store.Get(t.Context(), greenhouse.HelmChartReference{Name: "app", Repository: address, Version: version})
					if (err == nil && chart.ID.Version != want) || (err != nil && !strings.Contains(err.Error(), want)) {
						t.Errorf("%s from %s: %v, %v", version, address, chart, err)
					}
				})
			}
		}
	}
	group.Wait()
	if a, b := repository.Downloads("app", "1.0.0"), registry.Downloads("app", "1.0.0"); a != 1 || b != 1 {
		t.Errorf("%d and %d downloads", a, b)
	}
}

func TestARegistryOverTLSMustBeTrusted(t *testing.T) {
	authority, err := sandbox.NewAuthority("registry")
	expect.NoError(t, err)
	registry, err := chartrepo.StartRegistry(authority)
	expect.NoError(t, err)
	defer func() { expect.NoError(t, registry.Stop()) }()
	expect.NoError(t, registry.Push(t.Context(), chartrepo.Files(files("1.2.0"))))
	ref := greenhouse.HelmChartReference{Name: "app", Repository: registry.URL, Version: "1.x"}
	if _, err := NewStore(nil).Get(t.Context(), ref); !strings.Contains(fmt.Sprint(err), "certificate") {
		t.Errorf("with the system's roots: %v", err)
	}
	transport := newTransport().(*http.Transport)
	transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(authority.PEM)
	if chart, err := NewStore(transport).Get(t.Context(), ref); err != nil || chart.ID.Version != "1.2.0" {
		t.Errorf("with its authority: %v", err)
	}
}

func TestAnArchiveIsFetchedAsHelmDoes(t *testing.T) {
	archive := pack(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/index.yaml":
			_, _ = w.Write([]byte("entries: {app: [{version: 1.0.0, urls: [app.tgz]}]}"))
		case strings.Contains(r.Header.Get("Accept"), "application/octet-stream"):
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(archive)
		}
	}))
	defer server.Close()
	_, err := NewStore(nil).Get(t.Context(), greenhouse.HelmChartReference{Name: "app", Repository: server.URL, Version: "1.0.0"})
	expect.NoError(t, err)
}

func TestBadRepositoriesAreRefused(t *testing.T) {
	dir := t.TempDir()
	local := filepath.Join(dir, "app.tgz")
	expect.NoError(t, os.WriteFile(local, pack(t), 0o600))
	index := func(entry string) string { return "entries: {app: [{version: 1.0.0, " + entry + "}]}" }
	pages := map[string]string{
		"/file/index.yaml":   index("urls: ['file://" + local + "']"),
		"/path/index.yaml":   index("urls: ['" + local + "']"),
		"/digest/index.yaml": index("urls: [../app.tgz], digest: abc"),
		"/large/index.yaml":  index("urls: [../large.tgz]"),
		"/other/index.yaml":  "private: [text",
		"/app.tgz":           string(pack(t)),
		"/large.tgz":         strings.Repeat("x", maxArchiveBytes+1),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page, found := pages[r.URL.Path]; found {
			_, _ = w.Write([]byte(page))
		} else {
			http.Error(w, "private", http.StatusNotFound)
		}
	}))
	defer server.Close()
	for repository, want := range map[string]string{
		dir:                    "must be an https://",
		"file://" + dir:        "must be an https://",
		"stable":               "must be an https://",
		server.URL + "/file":   "must give the chart an https://",
		server.URL + "/path":   "404",
		server.URL + "/digest": "digest",
		server.URL + "/large":  "limit of 10 MiB",
		server.URL + "/other":  "is not the index",
		strings.Replace(server.URL, "//", "//user:private@", 1): "404",
	} {
		_, err := NewStore(nil).Get(t.Context(), greenhouse.HelmChartReference{Name: "app", Repository: repository, Version: "1.0.0"})
		if text := strings.ReplaceAll(fmt.Sprint(err), dir, ""); !strings.Contains(text, want) || strings.Contains(text, "private") {
			t.Errorf("%s: %v, want %s", repository, err, want)
		}
	}
}

func TestLinkLocalAddressesFailTheCheck(t *testing.T) {
	for address, allowed := range map[string]bool{"127.0.0.1:80": true, "[::1]:80": true, "169.254.1.1:80": false, "[fe80::1%eth0]:80": false} {
		if err := checkAddress(address); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestSubchartsShareTheSizeLimit(t *testing.T) {
	subchart := string(pack(t, "zeros", strings.Repeat("0", maxUnpackedBytes*2/5)))
	if _, err := open(t.Context(), "r", pack(t, "charts/a.tgz", subchart, "charts/b.tgz", subchart, "charts/c.tgz", subchart)); !strings.Contains(fmt.Sprint(err), "limit of 50 MiB") {
		t.Errorf("have %v", err)
	}
}

func TestSchemaReadsNoFileAndNoURL(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	local := filepath.Join(t.TempDir(), "schema.json")
	expect.NoError(t, os.WriteFile(local, []byte("true"), 0o600))
	for ref, want := range map[string]string{
		"#/$defs/number": "/v (type)", "file://" + local: "may not leave", local: "may not leave", server.URL: "<nil>",
	} {
		schema := fmt.Sprintf(`{"$schema": "http://json-schema.org/draft-07/schema#", "$defs": {"number": {"type": "integer"}}, "properties": {"v": {"$ref": %q}}}`, ref)
		chart, err := open(t.Context(), "r", pack(t, "values.schema.json", schema))
		expect.NoError(t, err)
		if _, err := chart.Prepare(t.Context(), "a", map[string]any{"v": "text"}); !strings.Contains(fmt.Sprint(err), want) || requests.Load() > 0 {
			t.Errorf("%s: %v after %d requests, want %s", ref, err, requests.Load(), want)
		}
	}
}
