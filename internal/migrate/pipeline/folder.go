package pipeline

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/internal/parallel"
)

// tree is a folder's files, by their paths with slashes.
type tree map[string]file

type file struct {
	data []byte
	// mode is zero for a plain file. For a link, data is the target.
	mode fs.FileMode
}

// digest passes over line endings, which a checkout on Windows changes without anyone's edit.
func (f file) digest() string {
	if crlf := []byte("\r\n"); bytes.Contains(f.data, crlf) {
		f.data = bytes.ReplaceAll(f.data, crlf, []byte("\n"))
	}
	sum := sha256.Sum256(f.data)
	return hex.EncodeToString(sum[:16])
}

func (t tree) paths() []string { return slices.Sorted(maps.Keys(t)) }

func (t tree) digest() string {
	var list bytes.Buffer
	for _, name := range t.paths() {
		list.WriteString(name + "\x00" + t[name].digest())
	}
	return file{data: list.Bytes()}.digest()
}

// readTree reads a folder, apart from the named entries at its top. One that is missing is empty.
func readTree(dir string, except ...string) (tree, error) {
	var names []string
	modes := map[string]fs.FileMode{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == "." && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return fmt.Errorf("%s: %w", dir, err)
		case slices.Contains(except, name) && entry.IsDir():
			return fs.SkipDir
		case !entry.IsDir() && !slices.Contains(except, name) && entry.Name() != ".DS_Store":
			names, modes[name] = append(names, name), entry.Type()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	files, err := parallel.Map(names, 0, func(name string) (file, error) { return readFile(filepath.Join(dir, name), modes[name]) })
	t := make(tree, len(files))
	for i, f := range files {
		t[names[i]] = f
	}
	return t, err
}

func readFile(name string, kind fs.FileMode) (file, error) {
	if kind&fs.ModeSymlink != 0 {
		target, err := os.Readlink(name)
		return file{[]byte(target), fs.ModeSymlink}, err
	}
	opened, err := os.OpenFile(name, os.O_RDONLY|noWaiting, 0)
	if err != nil {
		return file{}, err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil {
		return file{}, err
	} else if !info.Mode().IsRegular() || info.Size() > manifest.MaxFileBytes {
		return file{}, fmt.Errorf("%s: not a plain file of at most %d MiB", name, manifest.MaxFileBytes>>20)
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(opened, data); err != nil {
		return file{}, fmt.Errorf("%s: %w", name, err)
	}
	return file{data, info.Mode() & 0o100}, nil
}

// noWaiting means nothing to a plain file. With it, Go saves four system calls for each, and a pipe cannot hang a read.
const noWaiting = syscall.O_NONBLOCK

func (f file) write(name string) error {
	if f.mode == fs.ModeSymlink {
		return os.Symlink(string(f.data), name)
	}
	opened, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|noWaiting, 0o600|f.mode)
	if err != nil {
		return err
	}
	_, err = opened.Write(f.data)
	return errors.Join(err, opened.Close())
}

// read parses one of the tree's files. dir is where the tree is.
func (t tree) read(dir, name string) ([]manifest.Object, error) {
	if f, found := t[name]; found && f.mode != fs.ModeSymlink {
		return manifest.Read(filepath.Join(dir, name), bytes.NewReader(f.data))
	}
	return manifest.ReadPaths(nil, filepath.Join(dir, name))
}

// objects parses the tree's manifests. An object that appears twice must be the same both times.
func (t tree) objects(dir string) ([]object, error) {
	names := slices.DeleteFunc(t.paths(), func(name string) bool {
		linked := t[name].mode == fs.ModeSymlink && !strings.Contains("/"+name, "/.") && manifest.LinksToFolder(filepath.Join(dir, name))
		return !linked && !manifest.HoldsObjects(name)
	})
	lists, err := parallel.Map(names, 0, func(name string) ([]manifest.Object, error) { return t.read(dir, name) })
	if err != nil {
		return nil, err
	}
	var objects []object
	seen := map[ref]manifest.Object{}
	for _, found := range slices.Concat(lists...) {
		o := newObject(found.Object, found.Text)
		earlier, repeated := seen[o.ref]
		switch {
		case o.ref.name == "":
			return nil, fmt.Errorf("%s: the %s has no name", found.Place(), o.ref.Kind)
		case repeated && !reflect.DeepEqual(earlier.Object, found.Object):
			return nil, fmt.Errorf("%s: %s is also at %s, with other content; remove one", found.Place(), o.id(), earlier.Place())
		case !repeated:
			seen[o.ref], objects = found, append(objects, o)
		}
	}
	return objects, nil
}

// add puts objects into the tree, and returns the path of each. It also notes their YAML in them.
func (t tree) add(objects []object, place func(ref) (folder, name string)) ([]string, error) {
	texts, err := parallel.Map(objects, 0, object.yaml)
	if err != nil {
		return nil, err
	}
	names, paths := namer{}, make([]string, len(objects))
	for i, o := range objects {
		folder, name := place(o.ref)
		paths[i], objects[i].text = names.claim(folder, name, o.ref), texts[i]
		t[paths[i]] = file{data: texts[i]}
	}
	return paths, nil
}

// write stores the tree for its owner's eyes only, since any file may hold a Secret.
func (t tree) write(dir string, emptyFolders ...string) error {
	names, folders := t.paths(), map[string]bool{".": true}
	for _, name := range names {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("refusing to write %q, which is outside the folder", name)
		}
		folders[path.Dir(name)] = true
	}
	for _, folder := range slices.AppendSeq(emptyFolders, maps.Keys(folders)) {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			return err
		}
	}
	// A folder takes one new file at a time, so more writers only help across folders.
	byFolder := map[string][]string{}
	for _, name := range names {
		byFolder[path.Dir(name)] = append(byFolder[path.Dir(name)], name)
	}
	return parallel.Each(slices.Collect(maps.Values(byFolder)), 0, func(names []string) error {
		return parallel.Each(names, 1, func(name string) error { return t[name].write(filepath.Join(dir, name)) })
	})
}

// layout is what a command writes into its folder.
type layout struct {
	command string
	// files are patterns for the paths. marker, if set, is a file that is always among them.
	files  []string
	marker string
}

var (
	objectFiles    = []string{"resources/*/*_*_*.yaml", "resources/*/" + clusterFolder + "/*_*_*.yaml"}
	exportLayout   = layout{command: "export", files: append([]string{"failures/*/*.yaml"}, objectFiles...)}
	renderLayout   = layout{command: "apply", files: append([]string{"output.yaml"}, objectFiles...), marker: "output.yaml"}
	validateLayout = layout{command: "validate", files: []string{"report.json", "report.yaml", "failures/*_*_*.yaml"}}
)

// check refuses a folder with a file that the command did not write.
func (l layout) check(dir string) error {
	_, unmarked := os.Stat(filepath.Join(dir, l.marker))
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == ".DS_Store" {
			return err
		}
		if unmarked != nil || !slices.ContainsFunc(l.files, func(pattern string) bool { matches, _ := path.Match(pattern, name); return matches }) {
			return fmt.Errorf("refusing to overwrite %s, which holds %s that %s did not write; move it, or name another folder", dir, name, l.command)
		}
		return nil
	})
}

// checkOutput refuses a folder that exists, unless it may be overwritten, and holds only the command's
// own files and nothing that the run reads.
func checkOutput(dir string, own layout, overwrite bool, inputs ...string) error {
	info, err := os.Stat(dir)
	switch {
	case dir == "":
		return errors.New("the name of the output folder is empty")
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is a file, not a folder", dir)
	case !overwrite:
		return fmt.Errorf("%s already exists; pass --overwrite to replace it", dir)
	}
	home, _ := os.UserHomeDir()
	for _, input := range append(inputs, ".", home) {
		if inside, err := filepath.Rel(manifest.RealPath(dir), manifest.RealPath(input)); err == nil && filepath.IsLocal(inside) {
			return fmt.Errorf("refusing to overwrite %s, which holds %s", dir, manifest.RealPath(input))
		}
	}
	return own.check(dir)
}

// replace has fill write a hidden folder beside dir, which then takes its place. A failure leaves dir as it was.
func replace(dir string, fill func(temporary string) error) error {
	dir = manifest.RealPath(dir)
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	temporary, err := os.MkdirTemp(filepath.Dir(dir), ".graft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temporary)
	if err := fill(temporary); err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), temporary, dir))
	}
	old := temporary + "-old"
	if err := os.Rename(dir, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(temporary, dir); err != nil {
		return errors.Join(err, os.Rename(old, dir))
	}
	return os.RemoveAll(old)
}
