// Package connect is a stand-in for a 1Password Connect server: the four reads of its API that graft
// uses, with request counts, latency and faults. It has not been compared with a real server.
package connect

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/graft-fleet/graft/internal/sandbox"
)

// Token is the bearer token that the stand-in accepts.
const Token = "stand-in-token"

// Item is an item, in Connect's format.
type Item struct {
	ID        string    `json:"id"`
	Title     string    `json:"title"`
	Vault     VaultRef  `json:"vault"`
	Category  string    `json:"category"`
	Version   int       `json:"version"`
	State     string    `json:"state,omitempty"`
	Tags      []string  `json:"tags,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	URLs      []URL     `json:"urls,omitempty"`
	Fields    []Field   `json:"fields,omitempty"`
	Files     []File    `json:"files,omitempty"`
}

// Path returns the item's path, as ids.
func (i Item) Path() string { return "vaults/" + i.Vault.ID + "/items/" + i.ID }

// VaultRef names an item's vault.
type VaultRef struct {
	ID string `json:"id"`
}

// URL is one of an item's websites.
type URL struct {
	Label   string `json:"label,omitempty"`
	Href    string `json:"href"`
	Primary bool   `json:"primary,omitempty"`
}

// Field is a labelled value. The server fills in ID and Type.
type Field struct {
	ID    string `json:"id"`
	Type  string `json:"type"`
	Label string `json:"label"`
	Value string `json:"value,omitempty"`
}

// Fields makes fields from labels and values in turn.
func Fields(pairs ...string) []Field {
	var fields []Field
	for pair := range slices.Chunk(pairs, 2) {
		fields = append(fields, Field{Label: pair[0], Value: pair[1]})
	}
	return fields
}

// File is an attachment. The server fills in all but Name and Content.
type File struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Size        int    `json:"size"`
	ContentPath string `json:"content_path"`
	Content     []byte `json:"-"`
}

type vault struct {
	ID             string    `json:"id"`
	Name           string    `json:"name"`
	ContentVersion int       `json:"contentVersion"`
	CreatedAt      time.Time `json:"createdAt"`

	items map[string]Item
}

// Fault spoils the requests whose path contains Path.
type Fault struct {
	Path string
	// Status is the answer. Zero means none, until the client gives up.
	Status     int
	RetryAfter string
	// Times is how many requests it spoils. Zero means all.
	Times int
}

// Server is a running stand-in. It is safe for concurrent use.
type Server struct {
	*sandbox.HTTPServer

	mu       sync.Mutex
	vaults   []*vault
	ids      int
	latency  time.Duration
	fault    *Fault
	frozen   bool
	requests []string
}

// Start serves an account without vaults on a free loopback port.
func Start() (*Server, error) {
	s := &Server{}
	var err error
	s.HTTPServer, err = sandbox.Serve(s.handler(), nil)
	return s, err
}

func (s *Server) newID() string {
	s.ids++
	return fmt.Sprintf("id%024d", s.ids)
}

// AddVault adds an empty vault, and returns its id.
func (s *Server) AddVault(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	v := &vault{ID: s.newID(), Name: name, CreatedAt: time.Now().UTC(), items: map[string]Item{}}
	s.vaults = append(s.vaults, v)
	return v.ID
}

func (s *Server) vault(id string) *vault {
	if i := slices.IndexFunc(s.vaults, func(v *vault) bool { return v.ID == id }); i >= 0 {
		return s.vaults[i]
	}
	return nil
}

// Put stores items at one moment, each as a new version if it has an id. It returns the last one as stored.
func (s *Server) Put(vaultID string, items ...Item) (stored Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v := s.vault(vaultID)
	for _, item := range items {
		if item.ID == "" {
			item.ID = s.newID()
		}
		if item.CreatedAt.IsZero() {
			item.CreatedAt = time.Now().UTC()
		}
		item.Vault.ID, item.Category, item.Version = vaultID, "CUSTOM", v.items[item.ID].Version+1
		item.Fields, item.Files = slices.Clone(item.Fields), slices.Clone(item.Files)
		for i := range item.Fields {
			item.Fields[i].ID, item.Fields[i].Type = s.newID(), "CONCEALED"
		}
		for i := range item.Files {
			file := &item.Files[i]
			file.ID, file.Size = s.newID(), len(file.Content)
			file.ContentPath = "/v1/" + item.Path() + "/files/" + file.ID + "/content"
		}
		v.items[item.ID], stored = item, item
	}
	s.moved(v)
	return stored
}

// Delete removes an item.
func (s *Server) Delete(item Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v := s.vault(item.Vault.ID)
	delete(v.items, item.ID)
	s.moved(v)
}

func (s *Server) moved(v *vault) {
	if !s.frozen {
		v.ContentVersion++
	}
}

// FreezeContentVersions makes later changes leave each vault's contentVersion as it is.
func (s *Server) FreezeContentVersions() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.frozen = true
}

// SetLatency delays every answer.
func (s *Server) SetLatency(latency time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latency = latency
}

// SetFault replaces the current fault. Nil ends it.
func (s *Server) SetFault(fault *Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Requests returns the paths of all requests so far, in order.
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}
