package manifest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/graft-fleet/graft/internal/parallel"
)

// ReadPaths reads files, folders at any depth, and stdin for "-".
func ReadPaths(stdin io.Reader, paths ...string) ([]Object, error) {
	var files []string
	for _, path := range paths {
		found, err := Files(path)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	if at := slices.Index(files, "-"); at >= 0 && (stdin == nil || slices.Contains(files[at+1:], "-")) {
		return nil, errors.New("standard input cannot be read here, or twice")
	}
	objects, err := parallel.Map(files, 0, func(file string) ([]Object, error) {
		if file == "-" {
			return Read("stdin", stdin)
		}
		return withFile(file, Read)
	})
	return slices.Concat(objects...), err
}

// ReadValueFile is ReadValue for a path.
func ReadValueFile(path string) (any, error) { return withFile(path, ReadValue) }

// CheckFile returns the first fault in a file's text, whatever its documents hold.
func CheckFile(path string) error {
	_, err := withFile(path, readDocuments)
	return err
}

func withFile[T any](path string, read func(string, io.Reader) (T, error)) (none T, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return none, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > MaxFileBytes {
		return none, tooLarge(path)
	}
	return read(path, file)
}

// Files returns a file itself, or a folder's .yaml, .yml and .json files in order, also behind links. It passes
// over what is known to hold no objects: hidden files, kustomizations, and the failures folder of an export.
func Files(path string) ([]string, error) {
	if path == "-" {
		return []string{path}, nil
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	return filesIn(path, map[string]bool{})
}

// filesIn reads each folder once, however many links lead to it.
func filesIn(dir string, seen map[string]bool) (files []string, _ error) {
	place := RealPath(dir)
	if seen[place] {
		return nil, nil
	}
	seen[place] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch {
		case entry.IsDir() || entry.Type()&fs.ModeSymlink != 0 && LinksToFolder(path):
			if strings.HasPrefix(name, ".") || name == "failures" && isFolder(filepath.Join(dir, "resources")) {
				continue
			}
			below, err := filesIn(path, seen)
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		case HoldsObjects(name):
			files = append(files, path)
		}
	}
	return files, nil
}

// LinksToFolder reports whether a link is one to follow: it leads to a folder, and not to one above itself.
func LinksToFolder(link string) bool {
	inside, err := filepath.Rel(RealPath(link), RealPath(filepath.Dir(link)))
	return isFolder(link) && (err != nil || !filepath.IsLocal(inside))
}

// RealPath returns an absolute path without links, as far as that can be told.
func RealPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if followed, err := filepath.EvalSymlinks(path); err == nil {
		return followed
	}
	return path
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Distinct leaves out each exact repeat of an earlier object, as in a folder that has them both singly and in a stream.
func Distinct(objects []Object) []Object {
	seen := map[[4]string]map[string]any{}
	return slices.DeleteFunc(slices.Clone(objects), func(o Object) bool {
		key := [4]string{o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()}
		repeat := o.GetName() != "" && reflect.DeepEqual(seen[key], o.Object)
		seen[key] = o.Object
		return repeat
	})
}

// HoldsObjects reports whether a file found in a folder is to be read. path is relative to that folder, with slashes.
func HoldsObjects(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	extension := filepath.Ext(name)
	return !strings.Contains("/"+path, "/.") && strings.TrimSuffix(name, extension) != "kustomization" &&
		(extension == ".yaml" || extension == ".yml" || extension == ".json")
}
