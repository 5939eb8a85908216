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

	"github.com/santhosh-tekuri/jsonschema/v6"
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
	errTooDeep  = fmt.Errorf("its subcharts are nested more than %d deep", maxNesting)
	// tpl counts, since it renders text from elsewhere.
	mentionsCapabilities = regexp.MustCompile(`Capabilities|\btpl\b`)
)

// unpacked is a chart in a child.
type unpacked struct {
	packed []byte
	files  []*archive.BufferedFile
	// schemas has each compiled schema by its text.
	schemas map[string]*jsonschema.Schema
}

// orUnpack returns u if it was made from this archive.
func (u *unpacked) orUnpack(packed []byte) (*unpacked, error) {
	if u != nil && bytes.Equal(u.packed, packed) {
		return u, nil
	}
	room := new(int64(maxUnpackedBytes))
	err := measure(bytes.NewReader(packed), room, 0)
	if *room <= 0 {
		return nil, errTooLarge
	}
	if errors.Is(err, errTooDeep) {
		return nil, err
	}
	u = &unpacked{packed: packed, schemas: map[string]*jsonschema.Schema{}}
	if err == nil {
		u.files, err = archive.LoadArchiveFiles(bytes.NewReader(packed))
	}
	if err != nil {
		return nil, fmt.Errorf("the archive is not a chart: %w", err)
	}
	return u, nil
}

// measure charges an archive and those inside it to one budget. Helm gives each a budget of its own.
func measure(packed io.Reader, room *int64, depth int) error {
	if depth > maxNesting {
		return errTooDeep
	}
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return err
	}
	for files := tar.NewReader(charged{unpacked, room}); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) && *room > 0 {
			return nil
		}
		if err == nil && header.Size > *room {
			*room, err = 0, errTooLarge
		}
		if err == nil && strings.HasSuffix(header.Name, ".tgz") && strings.Contains(header.Name, "charts") {
			if err = measure(files, room, depth+1); errors.Is(err, gzip.ErrHeader) {
				err = nil
			}
		}
		if err != nil {
			return err
		}
	}
}

type charged struct {
	from io.Reader
	room *int64
}

func (c charged) Read(p []byte) (int, error) {
	if *c.room <= 0 {
		return 0, errTooLarge
	}
	n, err := c.from.Read(p)
	*c.room -= int64(n)
	return n, err
}

// load returns a copy for one task, since Helm changes a chart to suit the values.
func (u *unpacked) load() (*helmchart.Chart, error) { return loader.LoadFiles(u.files) }

func (u *unpacked) inspect() (Facts, error) {
	loaded, err := u.load()
	if err != nil {
		return Facts{}, fmt.Errorf("the archive is not a chart: %w", err)
	}
	if loaded.Metadata.Type == "library" {
		return Facts{}, errors.New("a library chart cannot be installed")
	}
	facts := Facts{ID: desired.ChartID{Name: loaded.Name(), Version: loaded.Metadata.Version}, Plain: true}
	facts.survey(loaded)
	return facts, nil
}

func (f *Facts) survey(chart *helmchart.Chart) {
	f.Plain = f.Plain && len(chart.Schema) == 0 && len(chart.CRDObjects()) == 0
	f.NeedsCapabilities = f.NeedsCapabilities || chart.Metadata.KubeVersion != ""
	for _, template := range chart.Templates {
		f.NeedsCapabilities = f.NeedsCapabilities || mentionsCapabilities.Match(template.Data)
	}
	for _, subchart := range chart.Dependencies() {
		f.survey(subchart)
	}
}
