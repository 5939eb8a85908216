package command

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/graft-fleet/graft/internal/sandbox/demo"
)

const (
	// markerFile says that a sandbox wrote the folder's files. It is locked while one runs.
	markerFile   = ".graft-sandbox"
	examplesFile = "examples.yaml"
)

// kubeconfigs lists the kubeconfigs that the sandbox writes. The hub's is written last, so that a script
// may wait for it.
var kubeconfigs = []struct {
	name, about string
	content     func(*demo.Example) []byte
}{
	{"hub", "the hub", func(e *demo.Example) []byte { return e.Hub.Kubeconfig }},
	{"garden", "the stand-in for Gardener", func(e *demo.Example) []byte { return e.Garden.Kubeconfig }},
	{demo.ShopProject, "an admin of that project", projectAdmin(demo.ShopProject)},
	{demo.DataProject, "an admin of that project", projectAdmin(demo.DataProject)},
	{demo.WorkerCluster, "a Shoot with workers", clusterAdmin(demo.WorkerCluster)},
	{demo.WorkerlessCluster, "a workerless Shoot", clusterAdmin(demo.WorkerlessCluster)},
	{demo.StaticCluster, "a cluster outside Gardener", clusterAdmin(demo.StaticCluster)},
}

func projectAdmin(namespace string) func(*demo.Example) []byte {
	return func(e *demo.Example) []byte { return e.Projects[namespace].Admin.Kubeconfig }
}

func clusterAdmin(name string) func(*demo.Example) []byte {
	return func(e *demo.Example) []byte { return e.Clusters[name].Kubeconfig }
}

// folder is the directory that one sandbox has to itself.
type folder struct {
	path      string
	temporary bool
	lock      *flock.Flock
}

// claimFolder takes path, or a temporary folder if that is empty, and clears what an earlier sandbox left.
func claimFolder(path string) (_ *folder, err error) {
	f := &folder{temporary: path == ""}
	if f.temporary {
		if path, err = os.MkdirTemp("", "graft-sandbox-"); err != nil {
			return nil, err
		}
	}
	if f.path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return nil, err
	}
	if err := f.refuseOthersFiles(); err != nil {
		return nil, err
	}
	f.lock = flock.New(f.file(markerFile))
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another sandbox is running in %s; stop it, or choose another --dir", f.path)
	}
	for _, path := range f.ownFiles() {
		if err := os.RemoveAll(path); err != nil {
			return nil, errors.Join(err, f.lock.Unlock())
		}
	}
	return f, nil
}

func (f *folder) refuseOthersFiles() error {
	if _, err := os.Stat(f.file(markerFile)); err == nil {
		return nil
	}
	for _, path := range f.ownFiles() {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s exists and no sandbox wrote it; move it, or choose another --dir", path)
		}
	}
	return nil
}

func (f *folder) file(name string) string { return filepath.Join(f.path, name) }

func (f *folder) kubeconfig(name string) string { return f.file(name + ".kubeconfig") }

func (f *folder) ownFiles() []string {
	paths := []string{f.file(demo.ServersDir), f.file(demo.OperatorLog), f.file(examplesFile)}
	for _, k := range kubeconfigs {
		paths = append(paths, f.kubeconfig(k.name))
	}
	return paths
}

// publish writes the files that lead to a fleet that is ready.
func (f *folder) publish(e *demo.Example) error {
	manifests, err := e.HubManifests()
	if err != nil {
		return err
	}
	if err := os.WriteFile(f.file(examplesFile), manifests, 0o600); err != nil {
		return err
	}
	for _, k := range slices.Backward(kubeconfigs) {
		if err := os.WriteFile(f.kubeconfig(k.name), k.content(e), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) release(keep bool) error {
	err := f.lock.Unlock()
	if f.temporary && !keep {
		err = errors.Join(err, os.RemoveAll(f.path))
	}
	return err
}
