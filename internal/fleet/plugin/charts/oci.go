package charts

import (
	"cmp"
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

var (
	chartMediaTypes = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}
	errNoChart      = errors.New("the artifact is not a Helm chart")
)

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

func pullFrom(ctx context.Context, repository *remote.Repository, version string) ([]byte, error) {
	reference, err := referenceOf(ctx, repository, version)
	if err != nil {
		return nil, err
	}
	layer, err := chartLayer(ctx, repository, reference, true)
	if err != nil {
		return nil, err
	}
	if layer.Size > maxArchiveBytes {
		return nil, fmt.Errorf("the archive is larger than the limit of %d MiB", maxArchiveBytes>>20)
	}
	return content.FetchAll(ctx, repository.Blobs(), layer)
}

// referenceOf returns the tag or digest that the chart's address ends in, or else the version's tag.
func referenceOf(ctx context.Context, repository *remote.Repository, version string) (_ string, err error) {
	pinned := repository.Reference.Reference
	if pinned == "" && desired.IsRange(version) {
		version, err = resolveRange(ctx, repository, version)
	}
	// A tag cannot hold a plus.
	tag := strings.ReplaceAll(version, "+", "_")
	if repository.Reference.ValidateReferenceAsDigest() == nil && !desired.IsRange(version) {
		if tagged, err := repository.Resolve(ctx, tag); err == nil && tagged.Digest.String() != pinned {
			return "", errors.New("that version does not have the digest in the chart's address")
		}
	}
	return cmp.Or(pinned, tag), err
}

// chartLayer finds the archive in a manifest, or in one that an image index lists.
func chartLayer(ctx context.Context, repository *remote.Repository, reference string, mayBeIndex bool) (none ocispec.Descriptor, _ error) {
	const maxManifests = 16
	_, text, err := oras.FetchBytes(ctx, repository, reference, oras.DefaultFetchBytesOptions)
	if err != nil {
		return none, err
	}
	var parts struct{ Layers, Manifests []ocispec.Descriptor }
	_ = json.Unmarshal(text, &parts) // What is no manifest has no chart.
	if i := slices.IndexFunc(parts.Layers, func(layer ocispec.Descriptor) bool { return slices.Contains(chartMediaTypes, layer.MediaType) }); i >= 0 {
		return parts.Layers[i], nil
	}
	for i := 0; mayBeIndex && i < min(len(parts.Manifests), maxManifests); i++ {
		if layer, err := chartLayer(ctx, repository, parts.Manifests[i].Digest.String(), false); !errors.Is(err, errNoChart) {
			return layer, err
		}
	}
	return none, errNoChart
}

func resolveRange(ctx context.Context, repository *remote.Repository, want string) (string, error) {
	const maxTags = 100_000
	var versions []string
	count := 0
	err := repository.Tags(ctx, "", func(tags []string) error {
		for _, tag := range tags {
			// A date or a commit such as 2041 would pass for a very high version.
			if version := strings.ReplaceAll(tag, "_", "+"); tag == want || !desired.IsRange(version) {
				versions = append(versions, version)
			}
		}
		if count += len(tags); count > maxTags {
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
