// Package crds embeds the generated CustomResourceDefinitions.
package crds

import (
	"bytes"
	"embed"
	"slices"
	"strings"
)

//go:embed *.yaml
var files embed.FS

// All returns every CRD as one YAML stream.
func All() []byte { return stream(func(string) bool { return true }) }

// Of returns the CRDs of the given resources, such as "clusters", as one YAML stream.
func Of(resources ...string) []byte {
	return stream(func(resource string) bool { return slices.Contains(resources, resource) })
}

func stream(wanted func(resource string) bool) []byte {
	var out bytes.Buffer
	entries, _ := files.ReadDir(".") // Embedded files can always be read.
	for _, entry := range entries {
		if _, resource, _ := strings.Cut(strings.TrimSuffix(entry.Name(), ".yaml"), "_"); wanted(resource) {
			crd, _ := files.ReadFile(entry.Name())
			out.Write(crd)
		}
	}
	return out.Bytes()
}
