package charts

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
)

const (
	maxUnpackedBytes = 50 << 20
	maxNesting       = 10
)

var (
	errTooLarge = fmt.Errorf("unpacked with its subcharts, it is larger than the limit of %d MiB", maxUnpackedBytes>>20)
	// tpl counts, since it renders text from elsewhere.
	mentionsCapabilities = regexp.MustCompile(`Capabilities|\btpl\b`)
)

// Chart is a fetched chart. It is shared, and never changes.
type Chart struct {
	ID desired.ChartID
	// NeedsCapabilities is false if rendering cannot depend on the cluster's version or APIs, which saves discovery.
	NeedsCapabilities bool
	// Plain is true if the chart has neither CRDs nor a schema.
	Plain bool

	files []*archive.BufferedFile
	size  int
	// schemas maps a schema's text to the function that compiles it once.
	schemas sync.Map
}

// Unpack reads a chart's archive.
func Unpack(data []byte) (*Chart, error) {
	budget := new(int64(maxUnpackedBytes))
	if err := measure(bytes.NewReader(data), budget, 0); *budget <= 0 {
		return nil, errTooLarge
	} else if err != nil {
		return nil, fmt.Errorf("the archive is not a chart: %w", err)
	}
	c := &Chart{size: maxUnpackedBytes - int(*budget), Plain: true}
	var loaded *helmchart.Chart
	var err error
	if c.files, err = archive.LoadArchiveFiles(bytes.NewReader(data)); err == nil {
		loaded, err = c.Load()
	}
	if err != nil {
		return nil, fmt.Errorf("the archive is not a chart: %w", err)
	}
	if loaded.Metadata.Type == "library" {
		return nil, errors.New("a library chart cannot be installed")
	}
	c.ID = desired.ChartID{Name: loaded.Name(), Version: loaded.Metadata.Version}
	c.survey(loaded)
	return c, nil
}

// measure charges an archive and those inside it to one budget. Helm gives each a budget of its own.
func measure(packed io.Reader, budget *int64, depth int) error {
	if depth > maxNesting {
		return fmt.Errorf("subcharts are nested more than %d deep", maxNesting)
	}
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return err
	}
	for files := tar.NewReader(charged{unpacked, budget}); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) && *budget > 0 {
			return nil
		}
		if err == nil && header.Size > *budget {
			*budget, err = 0, errTooLarge
		}
		if err == nil && strings.HasSuffix(header.Name, ".tgz") && strings.Contains(header.Name, "charts") {
			if err = measure(files, budget, depth+1); errors.Is(err, gzip.ErrHeader) {
				err = nil
			}
		}
		if err != nil {
			return err
		}
	}
}

type charged struct {
	from   io.Reader
	budget *int64
}

func (c charged) Read(p []byte) (int, error) {
	if *c.budget <= 0 {
		return 0, errTooLarge
	}
	n, err := c.from.Read(p)
	*c.budget -= int64(n)
	return n, err
}

func (c *Chart) survey(chart *helmchart.Chart) {
	c.Plain = c.Plain && len(chart.Schema) == 0 && len(chart.CRDObjects()) == 0
	c.NeedsCapabilities = c.NeedsCapabilities || chart.Metadata.KubeVersion != ""
	for _, template := range chart.Templates {
		c.NeedsCapabilities = c.NeedsCapabilities || mentionsCapabilities.Match(template.Data)
	}
	for _, subchart := range chart.Dependencies() {
		c.survey(subchart)
	}
}

// Load returns a copy for one operation, since Helm changes a chart to suit the values.
func (c *Chart) Load() (*helmchart.Chart, error) { return loader.LoadFiles(c.files) }
