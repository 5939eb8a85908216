package chartrepo

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io/fs"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/registry"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/graft-fleet/graft/internal/sandbox"
)

const (
	configMediaType = "application/vnd.cncf.helm.config.v1+json"
	chartMediaType  = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

// Registry is go-containerregistry's OCI registry, in memory and without authentication.
type Registry struct {
	// URL is oci://127.0.0.1:PORT/charts. A chart is at URL/NAME.
	URL string

	server *sandbox.HTTPServer
	client *http.Client

	mu        sync.Mutex // Guards the maps.
	digests   map[string]string
	downloads map[string]int
}

// StartRegistry starts an empty registry. It speaks TLS under the authority, or plain HTTP if that is nil.
func StartRegistry(authority *sandbox.Authority) (_ *Registry, err error) {
	roots := x509.NewCertPool()
	if authority != nil {
		roots.AppendCertsFromPEM(authority.PEM)
	}
	r := &Registry{
		client:    &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}},
		digests:   map[string]string{},
		downloads: map[string]int{},
	}
	handler := registry.New(registry.Logger(slog.NewLogLogger(slog.DiscardHandler, slog.LevelInfo)))
	r.server, err = sandbox.Serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, digest, isBlob := strings.Cut(request.URL.Path, "/blobs/"); isBlob && request.Method == http.MethodGet {
			r.mu.Lock()
			r.downloads[digest]++
			r.mu.Unlock()
		}
		handler.ServeHTTP(w, request)
	}), authority)
	if err != nil {
		return nil, err
	}
	_, host, _ := strings.Cut(r.server.URL, "://")
	r.URL = "oci://" + host + "/charts"
	return r, nil
}

// Stop closes the registry.
func (r *Registry) Stop() error { return r.server.Stop() }

// Push packages a chart and uploads it, as "helm push" does.
func (r *Registry) Push(ctx context.Context, folder fs.FS) error {
	chart, err := Package(folder)
	if err != nil {
		return err
	}
	metadata, err := json.Marshal(chart.metadata)
	if err != nil {
		return err
	}
	repository, err := remote.NewRepository(strings.TrimPrefix(r.URL, "oci://") + "/" + chart.Name)
	if err != nil {
		return err
	}
	repository.Client, repository.PlainHTTP = r.client, strings.HasPrefix(r.server.URL, "http://")
	config, err := oras.PushBytes(ctx, repository, configMediaType, metadata)
	if err != nil {
		return err
	}
	layer, err := oras.PushBytes(ctx, repository, chartMediaType, chart.Archive)
	if err != nil {
		return err
	}
	manifest, err := oras.PackManifest(ctx, repository, oras.PackManifestVersion1_0, "",
		oras.PackManifestOptions{ConfigDescriptor: &config, Layers: []ocispec.Descriptor{layer}})
	if err != nil {
		return err
	}
	r.mu.Lock()
	r.digests[fileName(chart.Name, chart.Version)] = layer.Digest.String()
	r.mu.Unlock()
	return repository.Tag(ctx, manifest, strings.ReplaceAll(chart.Version, "+", "_")) // A tag cannot hold a plus.
}

// Downloads counts the downloads of one version of a chart.
func (r *Registry) Downloads(name, version string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.downloads[r.digests[fileName(name, version)]]
}
