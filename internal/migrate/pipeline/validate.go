package pipeline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/internal/migrate/cluster"
	"github.com/graft-fleet/graft/pkg/ownership"
)

// The statuses of a result.
const (
	StatusOK           = "OK"
	StatusIncompatible = "Incompatible"
)

// Validation is crane's report, with two lists of graft's own.
type Validation struct {
	Mode               string   `json:"mode"`
	ClusterContext     string   `json:"clusterContext,omitempty"`
	APIResourcesSource string   `json:"apiResourcesSource,omitempty"`
	Results            []Result `json:"results"`
	TotalScanned       int      `json:"totalScanned"`
	Compatible         int      `json:"compatible"`
	Incompatible       int      `json:"incompatible"`
	// Warnings name requests that nothing on the target will answer.
	Warnings []string `json:"warnings,omitempty"`
	// Rejected lists what the server refused in a dry run.
	Rejected []string `json:"rejected,omitempty"`
}

// Result says whether the target serves a kind.
type Result struct {
	APIVersion     string `json:"apiVersion"`
	Kind           string `json:"kind"`
	Namespace      string `json:"namespace,omitempty"`
	ResourcePlural string `json:"resourcePlural,omitempty"`
	Status         string `json:"status"`
	Reason         string `json:"reason,omitempty"`
	Suggestion     string `json:"suggestion,omitempty"`
}

// ReadAPIResources reads crane's offline description of a cluster.
func ReadAPIResources(path string) (cluster.Types, error) {
	content, err := manifest.ReadValueFile(path)
	if err != nil {
		return nil, err
	}
	var described struct {
		Lists []*metav1.APIResourceList `json:"apiResourceLists"`
	}
	if raw, err := json.Marshal(content); err != nil || json.Unmarshal(raw, &described) != nil || len(described.Lists) == 0 {
		return nil, fmt.Errorf(`%s: it must hold {"apiResourceLists": [APIResourceList, ...]}`, path)
	}
	return cluster.TypesOf(described.Lists), nil
}

// ReadInput returns the objects to validate, after checking that the report has a place.
func ReadInput(dir, reportDir string, overwrite bool) ([]map[string]any, error) {
	if err := checkOutput(reportDir, validateLayout, overwrite, dir); err != nil {
		return nil, err
	}
	objects, err := manifest.ReadPaths(nil, dir)
	if err == nil && len(objects) == 0 {
		err = fmt.Errorf("no manifests found in %s", dir)
	}
	return manifest.Contents(manifest.Distinct(objects)), err
}

// Validate checks that each kind is served, by the target or by a CRD among the objects.
func Validate(objects []map[string]any, served cluster.Types) *Validation {
	v, types, seen := &Validation{}, served.With(objects...), map[ref]bool{}
	var refs []ref
	for _, content := range objects {
		r := newObject(content, nil).ref
		if r.name = ""; !seen[r] {
			seen[r], refs = true, append(refs, r)
		}
	}
	slices.SortFunc(refs, func(a, b ref) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.namespace, b.namespace))
	})
	for _, r := range refs {
		result := Result{APIVersion: r.GroupVersion().String(), Kind: r.Kind, Namespace: r.namespace, Status: StatusOK}
		if t, found := types.Of(map[string]any{"apiVersion": result.APIVersion, "kind": r.Kind}); found {
			result.ResourcePlural = t.Name
			v.Compatible++
		} else {
			result.Status = StatusIncompatible
			result.Reason, result.Suggestion = types.Missing(result.APIVersion, r.Kind)
			v.Incompatible++
		}
		v.Results = append(v.Results, result)
	}
	v.TotalScanned = len(refs)
	for _, o := range ownership.Default().Clean(objects, ownership.CleanOptions{Alone: true}) {
		for _, note := range served.Unmet(o.Needs) {
			v.Warnings = append(v.Warnings, o.ID.String()+": "+note)
		}
	}
	return v
}

// Write stores the report as json or yaml, with a file for each incompatible result.
func (v *Validation) Write(dir, format string) error {
	text, err := json.MarshalIndent(v, "", "  ")
	if text = append(text, '\n'); format == "yaml" {
		text, err = manifest.YAML(v)
	}
	if err != nil {
		return err
	}
	files := tree{"report." + format: {data: text}}
	for _, result := range v.Results {
		if result.Status == StatusOK {
			continue
		}
		version, _ := schema.ParseGroupVersion(result.APIVersion) // A malformed one is named unknown.
		stem := strings.Join([]string{result.Kind, cmp.Or(version.Group, "unknown"), cmp.Or(version.Version, "unknown"), cmp.Or(result.Namespace, "clusterscoped")}, "_")
		if text, err = manifest.YAML(result); err != nil {
			return err
		}
		files["failures/"+fit(stem, ".yaml")] = file{data: text}
	}
	return replace(dir, func(temporary string) error { return files.write(temporary) })
}
