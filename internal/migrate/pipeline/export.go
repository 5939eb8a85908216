package pipeline

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/internal/migrate/cluster"
)

// Export writes one namespace's raw objects into dir, and returns what it read.
func Export(ctx context.Context, source *cluster.Cluster, query cluster.Query, dir string, overwrite bool) (*cluster.Snapshot, error) {
	if err := checkOutput(dir, exportLayout, overwrite); err != nil {
		return nil, err
	}
	query.ForExport = true
	snapshot, err := source.Gather(ctx, query)
	if err != nil {
		return nil, err
	}
	resources, failures := "resources/"+query.Namespaces[0], "failures/"+query.Namespaces[0]
	var objects []object
	for _, content := range slices.Concat(snapshot.Objects, snapshot.ClusterWide) {
		objects = append(objects, newObject(content, nil))
	}
	files := tree{}
	if _, err := files.add(objects, func(r ref) (string, string) {
		if r.namespace == "" {
			return resources + "/" + clusterFolder, r.file()
		}
		return resources, r.file()
	}); err != nil {
		return nil, err
	}
	names := namer{}
	for _, failure := range snapshot.Failures {
		name, cause := failure.Type.Name, any(failure.Err.Error())
		if failure.Type.Kind == "Namespace" {
			continue
		} else if failure.Name != "" {
			name = failure.Type.SingularName + "-" + failure.Name
		}
		if status, ok := errors.AsType[*apierrors.StatusError](failure.Err); ok {
			cause = status
		}
		text, err := manifest.YAML(map[string]any{"APIResource": failure.Type.APIResource, "error": cause})
		if err != nil {
			return nil, err
		}
		files[names.claim(failures, fit(name, ".yaml"), ref{name: failure.What()})] = file{data: text}
	}
	return snapshot, replace(dir, func(temporary string) error { return files.write(temporary, resources, failures) })
}
