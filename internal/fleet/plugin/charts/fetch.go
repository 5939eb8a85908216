package charts

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
)

const (
	maxIndexBytes   = 50 << 20
	maxArchiveBytes = 10 << 20
)

var errNoVersion = errors.New("the repository has no such chart or version")

func newTransport() http.RoundTripper {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = 30 * time.Second
	transport.DialContext = (&net.Dialer{Timeout: 10 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		return checkAddress(address)
	}}).DialContext
	return transport
}

// checkRedirect drops the Referer, which would show another server the query of the repository's URL.
func checkRedirect(request *http.Request, before []*http.Request) error {
	const maxRedirects = 10
	if request.Header.Del("Referer"); len(before) > maxRedirects {
		return fmt.Errorf("more than %d redirects", maxRedirects)
	}
	return nil
}

// checkAddress keeps a tenant's URL away from the node's metadata service.
func checkAddress(address string) error {
	if parsed, err := netip.ParseAddrPort(address); err != nil || parsed.Addr().Unmap().IsLinkLocalUnicast() {
		return errors.New("link-local addresses are refused")
	}
	return nil
}

func (s *Store) fetch(ctx context.Context, ref greenhouse.HelmChartReference) ([]byte, error) {
	repository, err := url.Parse(strings.TrimSpace(ref.Repository))
	switch {
	case err != nil || repository.Host == "":
	case repository.Scheme == "oci":
		if name, _, _ := strings.Cut(ref.Name, "@"); strings.Contains(name, ":") {
			return nil, errors.New("the name ends in a tag; give that as the version")
		}
		return s.pull(ctx, repository.Host+strings.TrimSuffix(repository.Path, "/")+"/"+ref.Name, ref.Version)
	case isHTTP(repository):
		return s.fetchFromIndex(ctx, repository.JoinPath("index.yaml"), ref)
	}
	return nil, errors.New("the repository must be an https://, http:// or oci:// URL")
}

func isHTTP(address *url.URL) bool { return address.Scheme == "https" || address.Scheme == "http" }

type indexEntry struct {
	Version string   `yaml:"version"`
	URLs    []string `yaml:"urls"`
	Digest  string   `yaml:"digest"`
	Created string   `yaml:"created"`
}

func (e indexEntry) created() time.Time {
	moment, _ := time.Parse(time.RFC3339, e.Created) // One without a time is the oldest.
	return moment
}

func (s *Store) fetchFromIndex(ctx context.Context, index *url.URL, ref greenhouse.HelmChartReference) ([]byte, error) {
	text, err := s.download(ctx, index, "index.yaml", maxIndexBytes, http.Header{})
	if err != nil {
		return nil, err
	}
	result, err := children.run(ctx, lane{index.Host, "index.yaml"}, task{Budget: indexBudget, Input: text, Find: &indexQuery{ref.Name, ref.Version}}, nil)
	if err != nil {
		return nil, describe("reading index.yaml", err)
	}
	found := result.Entry
	address, err := index.Parse(found.URLs[0])
	if err == nil && address.Scheme == "oci" {
		return s.pull(ctx, address.Host+strings.ReplaceAll(address.Path, "+", "_"), found.Version)
	}
	if err != nil || !isHTTP(address) {
		return nil, errors.New("the index must give the chart an https://, http:// or oci:// URL")
	}
	// The credentials in the repository's URL go to its own server, and to no other.
	if address.Scheme == index.Scheme && address.Host == index.Host {
		address.User, address.RawQuery = cmp.Or(address.User, index.User), cmp.Or(address.RawQuery, index.RawQuery)
	}
	// Some servers send the file only for this Accept. Others call its gzip an encoding, which Go would undo.
	header := http.Header{"Accept": {"application/gzip,application/octet-stream"}, "Accept-Encoding": {"identity"}}
	archive, err := s.download(ctx, address, "the archive", maxArchiveBytes, header)
	if want := strings.TrimPrefix(found.Digest, "sha256:"); err == nil && want != "" && !strings.EqualFold(want, fmt.Sprintf("%x", sha256.Sum256(archive))) {
		return nil, errors.New("the archive does not have the digest that the index gives")
	}
	return archive, err
}

// indexQuery asks a child for a chart's entry.
type indexQuery struct{ Name, Version string }

func (q indexQuery) in(text []byte) (indexEntry, error) {
	var index struct {
		Entries map[string][]indexEntry `yaml:"entries"`
	}
	// An index may be JSON, not all of which is YAML to the parser.
	unmarshal := yaml.Unmarshal
	if json.Valid(text) {
		unmarshal = json.Unmarshal
	}
	// The parser's message would show a tenant what some internal server answered.
	if unmarshal(text, &index) != nil || index.Entries == nil {
		return indexEntry{}, errors.New("index.yaml is not the index of a chart repository")
	}
	entries := slices.DeleteFunc(index.Entries[q.Name], func(entry indexEntry) bool { return len(entry.URLs) == 0 })
	// Of versions that differ only after the plus, Flux takes the newest.
	slices.SortStableFunc(entries, func(a, b indexEntry) int { return b.created().Compare(a.created()) })
	versions := make([]string, len(entries))
	for i, entry := range entries {
		versions[i] = entry.Version
	}
	i, err := pickVersion(versions, q.Version)
	if err != nil {
		return indexEntry{}, err
	}
	return entries[i], nil
}

// pickVersion returns the position of the version itself, or else of the highest one in its range.
func pickVersion(versions []string, want string) (int, error) {
	best := slices.Index(versions, want)
	if best >= 0 {
		return best, nil
	}
	for i, version := range versions {
		if desired.InRange(version, want) && (best < 0 || semver.MustParse(version).GreaterThan(semver.MustParse(versions[best]))) {
			best = i
		}
	}
	if best < 0 {
		return 0, errNoVersion
	}
	return best, nil
}

func (s *Store) download(ctx context.Context, address *url.URL, what string, limit int64, header http.Header) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	var response *http.Response
	if err == nil {
		request.Header = header
		response, err = s.client.Do(request)
	}
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", what, withoutURL(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("get %s: the server answered %d %s", what, response.StatusCode, http.StatusText(response.StatusCode))
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", what, err)
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", what, limit>>20)
	}
	return data, nil
}

// withoutURL drops the URL from an error, since it may be signed or hold a password.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
