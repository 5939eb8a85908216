package charts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
)

var chartMediaTypes = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

// pull fetches a chart from a registry, anonymously. Only a registry on loopback may speak plain HTTP.
func (s *Store) pull(ctx context.Context, name, version string) ([]byte, error) {
	repository, err := remote.NewRepository(name)
	if err != nil {
		return nil, err
	}
	repository.Client = &auth.Client{Client: s.client, Cache: auth.NewCache()}
	archive, err := pullFrom(ctx, repository, version)
	if errors.Is(err, http.ErrSchemeMismatch) && isLoopback(repository.Reference.Host()) {
		repository.PlainHTTP = true
		archive, err = pullFrom(ctx, repository, version)
	}
	if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return nil, fmt.Errorf("the registry answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	if errors.Is(err, errdef.ErrNotFound) {
		return nil, errNoVersion
	}
	return archive, withoutURL(err)
}

func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, _ := netip.ParseAddr(name)
	return name == "localhost" || address.IsLoopback()
}

func pullFrom(ctx context.Context, repository *remote.Repository, version string) (_ []byte, err error) {
	if desired.IsRange(version) {
		if version, err = resolveRange(ctx, repository, version); err != nil {
			return nil, err
		}
	}
	// A tag cannot hold a plus.
	_, text, err := oras.FetchBytes(ctx, repository, strings.ReplaceAll(version, "+", "_"), oras.DefaultFetchBytesOptions)
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	_ = json.Unmarshal(text, &manifest) // What is no manifest has no chart.
	i := slices.IndexFunc(manifest.Layers, func(layer ocispec.Descriptor) bool { return slices.Contains(chartMediaTypes, layer.MediaType) })
	if i < 0 {
		return nil, errors.New("the artifact is not a Helm chart")
	}
	if manifest.Layers[i].Size > maxArchiveBytes {
		return nil, fmt.Errorf("the archive is larger than the limit of %d MiB", maxArchiveBytes>>20)
	}
	return content.FetchAll(ctx, repository.Blobs(), manifest.Layers[i])
}

func resolveRange(ctx context.Context, repository *remote.Repository, want string) (string, error) {
	const maxTags = 100_000
	var versions []string
	err := repository.Tags(ctx, "", func(tags []string) error {
		for _, tag := range tags {
			versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
		}
		if len(versions) > maxTags {
			return fmt.Errorf("the chart has more than %d tags; name one version", maxTags)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	i, err := pickVersion(versions, want)
	if err != nil {
		return "", err
	}
	return versions[i], nil
}
