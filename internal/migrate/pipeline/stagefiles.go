package pipeline

import (
	"bytes"
	"os"
	"path/filepath"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/internal/parallel"
	"github.com/graft-fleet/graft/pkg/ownership"
	"github.com/graft-fleet/graft/pkg/yamltext"
)

// checkManifests returns the files that a stage names as resources or patches. It reads them first,
// since kustomize has no limits, and names neither the file nor the line of most faults.
func checkManifests(dir string, files tree) (map[string]bool, error) {
	content, err := files.value(dir, kustomizationFile)
	if err != nil {
		return nil, err
	}
	var paths []string
	manifests := map[string]bool{}
	for _, field := range []ownership.Path{{"resources", "*"}, {"patchesStrategicMerge", "*"}, {"patches", "*", "path"}, {"patchesJson6902", "*", "path"}} {
		for _, at := range field.Expand(content) {
			path := filepath.Join(dir, cluster.Text(content, at...))
			// The rest are folders, addresses and inline patches.
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				paths, manifests[manifest.RealPath(path)] = append(paths, path), true
			}
		}
	}
	return manifests, parallel.Each(paths, 0, manifest.CheckFile)
}

const disguise = "graft.dev/disguised-local-config"

// stageFiles is what kustomize reads. The kustomization and manifests are plain UTF-8, and migrated objects lack the annotation with which
// kustomize would leave them out. A generator's files stay as they are.
type stageFiles struct {
	filesys.FileSystem
	stage     string
	manifests map[string]bool
}

func (s stageFiles) ReadFile(path string) ([]byte, error) {
	if path == filepath.Join(s.stage, kustomizationFile) {
		content, err := manifest.ReadValueFile(path)
		if err != nil {
			return nil, err
		}
		return manifest.YAML(content)
	}
	data, err := s.FileSystem.ReadFile(path)
	if err == nil && s.manifests[manifest.RealPath(path)] {
		data, err = yamltext.Decode(data)
	}
	if folder := filepath.Dir(path); folder == filepath.Join(s.stage, "input") || folder == filepath.Join(s.stage, "new") {
		data = bytes.ReplaceAll(data, []byte(ownership.LocalConfigAnnotation), []byte(disguise))
	}
	return data, err
}
