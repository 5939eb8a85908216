package chartrepo

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/graft-fleet/graft/internal/sandbox"
)

// Repository is an HTTP chart repository. Its URL is what "helm repo add" takes.
type Repository struct {
	*sandbox.HTTPServer

	mu        sync.Mutex // Guards the fields below. The maps' keys are file names.
	charts    map[string]*Chart
	downloads map[string]int
}

// Start starts a repository with the charts in these folders.
func Start(folders ...fs.FS) (_ *Repository, err error) {
	r := &Repository{charts: map[string]*Chart{}, downloads: map[string]int{}}
	for _, folder := range folders {
		if err := r.Add(folder); err != nil {
			return nil, err
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /index.yaml", r.serveIndex)
	mux.HandleFunc("GET /charts/{file}", r.serveChart)
	if r.HTTPServer, err = sandbox.Serve(mux, nil); err != nil {
		return nil, err
	}
	return r, nil
}

// Add packages a chart and publishes it, in place of any with the same name and version.
func (r *Repository) Add(folder fs.FS) error {
	chart, err := Package(folder)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.charts[fileName(chart.Name, chart.Version)] = chart
	return nil
}

// Downloads counts the downloads of one version of a chart.
func (r *Repository) Downloads(name, version string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.downloads[fileName(name, version)]
}

func fileName(name, version string) string { return name + "-" + version + ".tgz" }

func (r *Repository) serveIndex(w http.ResponseWriter, _ *http.Request) {
	entries := map[string][]map[string]any{}
	r.mu.Lock()
	for _, file := range slices.Sorted(maps.Keys(r.charts)) {
		chart := r.charts[file]
		entry := maps.Clone(chart.metadata)
		entry["urls"], entry["digest"] = []string{"charts/" + file}, fmt.Sprintf("%x", sha256.Sum256(chart.Archive))
		entries[chart.Name] = append(entries[chart.Name], entry)
	}
	r.mu.Unlock()
	index, err := yaml.Marshal(map[string]any{"apiVersion": "v1", "entries": entries})
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_, _ = w.Write(index)
}

func (r *Repository) serveChart(w http.ResponseWriter, request *http.Request) {
	file := request.PathValue("file")
	r.mu.Lock()
	chart := r.charts[file]
	if chart != nil {
		r.downloads[file]++
	}
	r.mu.Unlock()
	if chart == nil {
		http.NotFound(w, request)
		return
	}
	_, _ = w.Write(chart.Archive)
}
