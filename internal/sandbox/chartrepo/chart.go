// Package chartrepo serves Helm charts on loopback, from an HTTP repository or an OCI registry.
// It does not use Helm, so that it adds little to a binary.
package chartrepo

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"testing/fstest"

	"sigs.k8s.io/yaml"
)

// Files returns a chart's folder, from its files' paths and texts.
func Files(files map[string]string) fs.FS {
	folder := fstest.MapFS{}
	for path, text := range files {
		folder[path] = &fstest.MapFile{Data: []byte(text)}
	}
	return folder
}

// Chart is a packaged chart.
type Chart struct {
	Name, Version string
	// Archive is what "helm package" would write.
	Archive []byte

	metadata map[string]any // Chart.yaml.
}

// Package packs a folder that has Chart.yaml at its root. Equal files give an equal archive.
func Package(folder fs.FS) (*Chart, error) {
	text, err := fs.ReadFile(folder, "Chart.yaml")
	if err != nil {
		return nil, err
	}
	chart := &Chart{}
	if err := yaml.Unmarshal(text, &chart.metadata); err != nil {
		return nil, fmt.Errorf("read Chart.yaml: %w", err)
	}
	chart.Name, _ = chart.metadata["name"].(string)
	chart.Version, _ = chart.metadata["version"].(string)
	if chart.Name == "" || chart.Version == "" {
		return nil, errors.New("name and version in Chart.yaml must be strings that are not empty")
	}

	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	packer := tar.NewWriter(compressor)
	err = fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(folder, path)
		if err != nil {
			return err
		}
		if err := packer.WriteHeader(&tar.Header{Name: chart.Name + "/" + path, Mode: 0o644, Size: int64(len(data))}); err != nil {
			return err
		}
		_, err = packer.Write(data)
		return err
	})
	if err := errors.Join(err, packer.Close(), compressor.Close()); err != nil {
		return nil, err
	}
	chart.Archive = archive.Bytes()
	return chart, nil
}
