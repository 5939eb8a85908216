// Package crds embeds the generated CustomResourceDefinitions.
package crds

import (
	"bytes"
	"embed"
	"fmt"
)

//go:embed *.yaml
var files embed.FS

// YAML returns the named CRDs as one stream. A name has the form "group_plural".
func YAML(names ...string) ([]byte, error) {
	var stream bytes.Buffer
	for _, name := range names {
		crd, err := files.ReadFile(name + ".yaml")
		if err != nil {
			return nil, fmt.Errorf("read CRD: %w", err)
		}
		stream.Write(crd)
	}
	return stream.Bytes(), nil
}
