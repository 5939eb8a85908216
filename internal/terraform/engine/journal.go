package engine

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/graft-fleet/graft/internal/terraform/schema"
)

const (
	// journalLife bounds how long an object has had to find its way into another state.
	journalLife = 7 * 24 * time.Hour
	lockName    = "lock"
)

// Journal notes the creations that Terraform may not have heard of, so that the run after a killed provider
// can tell that provider's objects from anyone else's.
//
// Each process has a folder, which it locks while it lives. A note is a file in it, named by digests of the
// object's name and of the server, with the time of the request. A note that cannot be written or read only
// leaves the object to be imported, so errors are dropped. A nil Journal notes nothing.
type Journal struct {
	root, own string
	lock      *flock.Flock
	// open makes and locks the own folder.
	open func() error
	// others has the paths of the notes that other processes had written by its first call, by object.
	others func() map[string][]string
	// answered has, as keys, the own notes that a clean exit drops.
	answered sync.Map
}

// NewJournal returns the journal of the state that Terraform works on in the current folder.
func NewJournal() *Journal {
	data := cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform")
	selected, _ := os.ReadFile(filepath.Join(data, "environment"))
	workspace := cmp.Or(os.Getenv("TF_WORKSPACE"), string(bytes.TrimSpace(selected)), "default")
	// One folder can serve several states in turn, through init -backend-config.
	var initialized struct{ Backend struct{ Config any } }
	text, _ := os.ReadFile(filepath.Join(data, "terraform.tfstate"))
	_ = json.Unmarshal(text, &initialized) // Without a backend there is no such file.

	j := &Journal{root: filepath.Join(data, "graft-creations", digest(workspace, initialized.Backend.Config))}
	j.own = filepath.Join(j.root, rand.Text())
	j.lock = flock.New(filepath.Join(j.own, lockName))
	j.open = sync.OnceValue(func() error {
		if err := os.MkdirAll(j.own, 0o777); err != nil {
			return err
		}
		return j.lock.Lock()
	})
	j.others = sync.OnceValue(j.list)
	return j
}

func digest(parts ...any) string {
	text, _ := json.Marshal(parts) // They are strings, or were decoded from JSON.
	return fmt.Sprintf("%.16x", sha256.Sum256(text))
}

func objectDigest(id schema.Identity) string {
	return digest(Stub(id).GroupVersionKind().Group, id.Kind, id.Namespace, id.Name)
}

func (j *Journal) list() map[string][]string {
	notes := map[string][]string{}
	folders, _ := os.ReadDir(j.root)
	for _, folder := range folders {
		path := filepath.Join(j.root, folder.Name())
		if info, err := folder.Info(); err != nil || path == j.own {
			continue
		} else if time.Since(info.ModTime()) > journalLife {
			_ = os.RemoveAll(path)
			continue
		}
		files, _ := os.ReadDir(path)
		for _, file := range files {
			if object, _, isNote := strings.Cut(file.Name(), "-"); isNote {
				notes[object] = append(notes[object], filepath.Join(path, file.Name()))
			}
		}
	}
	return notes
}

// about returns the paths of others' notes about an object. An empty server stands for any.
func (j *Journal) about(server string, id schema.Identity) (paths []string) {
	if j.isBlank() {
		return nil
	}
	for _, path := range j.others()[objectDigest(id)] {
		if server == "" || strings.HasSuffix(path, digest(server)) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (j *Journal) isBlank() bool { return j == nil || len(j.others()) == 0 }

// note is about one creation. The zero value is none.
type note struct {
	journal *Journal
	path    string
	sent    time.Time
}

// begin notes a request that is about to be sent. A second one for the same object gets no note.
func (j *Journal) begin(server string, id schema.Identity, sent time.Time) note {
	if j == nil || j.open() != nil {
		return note{}
	}
	path := filepath.Join(j.own, objectDigest(id)+"-"+digest(server))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return note{}
	}
	_, _ = file.WriteString(sent.UTC().Format(time.RFC3339))
	_ = file.Close()
	return note{j, path, sent}
}

// abandoned returns the notes about an object whose writers have ended.
func (j *Journal) abandoned(server string, id schema.Identity) (notes []note) {
	for _, path := range j.about(server, id) {
		text, _ := os.ReadFile(path)
		sent, err := time.Parse(time.RFC3339, string(text))
		writer := flock.New(filepath.Join(filepath.Dir(path), lockName))
		if ended, _ := writer.TryRLock(); ended && err == nil {
			notes = append(notes, note{j, path, sent})
		}
		_ = writer.Close()
	}
	return notes
}

// take moves an abandoned note to the own folder. Of several who try, one succeeds.
func (n note) take() (note, bool) {
	taken := note{n.journal, filepath.Join(n.journal.own, filepath.Base(n.path)), n.sent}
	return taken, n.journal.open() == nil && os.Rename(n.path, taken.path) == nil
}

func (n note) giveBack(abandoned note) { _ = os.Rename(n.path, abandoned.path) }

// answer keeps the note only until the exit: before that, nothing tells that the answer has reached Terraform.
func (n note) answer() {
	if n.journal != nil {
		n.journal.answered.Store(n.path, nil)
	}
}

func (n note) drop() {
	if n.journal != nil {
		_ = os.Remove(n.path)
	}
}

// Close is for when Terraform has hung up. Only the notes of creations with an unknown outcome stay.
func (j *Journal) Close() {
	if !j.lock.Locked() {
		return
	}
	for path := range j.answered.Range {
		_ = os.Remove(path.(string))
	}
	_ = j.lock.Close()
	for _, path := range []string{j.lock.Path(), j.own} {
		_ = os.Remove(path)
	}
}
