package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const (
	// relistEvery polls, the vaults in use are listed even if their ContentVersion has not moved.
	relistEvery = 10
	// refreshSpacing makes a burst of new sources share one list of vaults.
	refreshSpacing = 100 * time.Millisecond
	// maxItemFileBytes bounds what is read of one item. It exceeds a Secret, since fields may shadow files.
	maxItemFileBytes = 4 * MaxFileBytes
)

// Store answers from the last poll. It lists a vault when a lookup finds that it has moved, and sends
// each request once for all callers. It is safe for concurrent use.
type Store struct {
	backend Backend
	gate    *gate
	vaults  cell[vaultIndex]
	// listings maps a vault's id to a *cell[*listing], and items an item's path to a *cell[*Item].
	listings, items sync.Map
	polls           atomic.Int64
	relistAfter     atomic.Pointer[time.Time]
}

type vaultIndex struct {
	byID map[string]Vault
	// byTitle has keys from foldVault.
	byTitle map[string][]Entry
}

type listing struct {
	contentVersion int64
	byID           map[string]Overview
	// byTitle has folded keys.
	byTitle map[string][]Entry
}

// NewStore returns a store that has at most that many calls under way.
func NewStore(backend Backend, concurrency int) *Store {
	if _, serial := backend.(*serviceAccount); serial {
		concurrency = 1 // Or calls would time out in the SDK's queue.
	}
	s := &Store{backend: backend, gate: &gate{slots: make(chan struct{}, concurrency)}}
	s.relistAfter.Store(&time.Time{})
	return s
}

// Poll lists the vaults. The lookups that follow it see what has changed.
func (s *Store) Poll(ctx context.Context) error {
	began := time.Now()
	err := s.listVaults(ctx, began).err
	if s.polls.Add(1)%relistEvery == 0 {
		s.relistAfter.Store(&began)
	}
	// Items are held only to be shared by the Secrets that follow one change.
	for path, held := range s.items.Range {
		if last := held.(*cell[*Item]).last.Load(); last != nil && last.err == nil && began.Sub(last.asked) > time.Minute {
			s.items.Delete(path)
		}
	}
	return err
}

// Polls returns how many polls have ended.
func (s *Store) Polls() int64 { return s.polls.Load() }

func (s *Store) listVaults(ctx context.Context, since time.Time) *answer[vaultIndex] {
	return s.vaults.get(since, func() (vaultIndex, error) {
		vaults, err := through(ctx, s.gate, "vaults", s.backend.Vaults)
		if err != nil {
			return vaultIndex{}, fmt.Errorf("list the vaults: %w", err)
		}
		return newVaultIndex(vaults), nil
	})
}

// Query is a lookup.
type Query struct {
	Path Path
	// Held is the item that the caller has, as ids. It settles a tie between equal titles.
	Held Path
	// Since is when the path was asked for. The answer rests on a list of vaults that is no older.
	Since time.Time
	// Forced is when a sync was last requested. Nothing that was read before it is trusted.
	Forced time.Time
}

// Found is the result of a lookup.
type Found struct {
	Overview
	listed, polled, forced time.Time
}

// Find resolves a path. When 1Password fails, it returns the error together with what the last good
// lists say, if they have the item.
func (s *Store) Find(ctx context.Context, q Query) (Found, error) {
	since := later(q.Since, q.Forced)
	if last := s.vaults.last.Load(); last != nil && last.asked.Before(since) {
		time.Sleep(refreshSpacing - time.Since(last.asked))
	}
	vaults := s.listVaults(ctx, since)
	vault, known := vaults.value.pick(q.Path.Vault, q.Held.Vault)
	if !known {
		return Found{}, cmp.Or(vaults.err, fmt.Errorf("vault %q: %w; check its title or id, and that the token may read it", q.Path.Vault, ErrNotFound))
	}
	items := cellOf[*listing](&s.listings, vault.ID)
	held := items.peek()
	if vaults.err != nil {
		overview, _ := held.pick(q)
		return Found{Overview: overview, polled: vaults.asked}, vaults.err
	}
	relist := later(*s.relistAfter.Load(), q.Forced)
	if last := items.last.Load(); held == nil || last.err != nil || held.contentVersion != vault.ContentVersion {
		relist = later(relist, vaults.asked)
	} else if _, listed := held.pick(q); !listed {
		relist = later(relist, since)
	}
	answer := items.get(relist, func() (*listing, error) { return s.listItems(ctx, vault) })
	overview, listed := answer.value.pick(q)
	if answer.err == nil && !listed {
		return Found{}, fmt.Errorf("item %q in vault %q: %w; check its title or id, and that it is not archived", q.Path.Item, q.Path.Vault, ErrNotFound)
	}
	return Found{Overview: overview, listed: answer.asked, polled: vaults.asked, forced: q.Forced}, answer.err
}

func (s *Store) listItems(ctx context.Context, vault Vault) (*listing, error) {
	items, err := through(ctx, s.gate, "items", func(ctx context.Context) ([]Overview, error) { return s.backend.Items(ctx, vault.ID) })
	if err != nil {
		return nil, fmt.Errorf("list the items of vault %q: %w", vault.Title, err)
	}
	return newListing(vault.ContentVersion, items), nil
}

func newListing(contentVersion int64, items []Overview) *listing {
	l := &listing{contentVersion: contentVersion, byID: make(map[string]Overview, len(items)), byTitle: make(map[string][]Entry, len(items))}
	for _, item := range items {
		title := fold(item.Title)
		l.byID[item.ID], l.byTitle[title] = item, append(l.byTitle[title], item.Entry)
	}
	return l
}

// Fetch returns a whole item with its files. Callers share it, and must not modify it.
func (s *Store) Fetch(ctx context.Context, found Found) (*Item, error) {
	item, since := cellOf[*Item](&s.items, found.Path()), found.forced
	if last := item.last.Load(); last != nil && (last.err != nil || last.value.Revision != found.Revision) {
		since = later(since, later(found.listed, found.polled))
	}
	answer := item.get(since, func() (*Item, error) { return s.fetch(ctx, found.Overview) })
	if answer.err != nil {
		return nil, answer.err
	}
	return answer.value, nil
}

func (s *Store) fetch(ctx context.Context, o Overview) (*Item, error) {
	item, err := through(ctx, s.gate, "item", func(ctx context.Context) (*Item, error) { return s.backend.Item(ctx, o.VaultID, o.ID) })
	if err != nil {
		return nil, fmt.Errorf("read item %q: %w", o.Title, err)
	}
	item.Revision = cmp.Or(item.Revision, o.Revision)
	read := 0
	for i := range item.Files {
		file := &item.Files[i]
		if file.TooLarge = file.Size > MaxFileBytes || read > maxItemFileBytes; file.TooLarge {
			continue
		}
		file.Content, err = through(ctx, s.gate, "file", func(ctx context.Context) ([]byte, error) { return s.backend.File(ctx, o.VaultID, o.ID, *file) })
		if errors.Is(err, ErrNotFound) || (err == nil && len(file.Content) == 0 && file.Size > 0) {
			err = errors.New("it is not available yet") // The item exists, so this is no proof of a deletion.
		}
		if err != nil {
			return nil, fmt.Errorf("read file %q of item %q: %w", file.Name, o.Title, err)
		}
		read += len(file.Content)
	}
	return item, nil
}

// fold ignores case, and whether an accent is a character of its own, as it is in the name of a file from a Mac.
func fold(title string) string { return strings.ToLower(norm.NFC.String(title)) }

// foldVault gives two titles the same key if their composed forms are equal to strings.EqualFold.
func foldVault(title string) string {
	return strings.Map(func(r rune) rune {
		least := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
		return least
	}, norm.NFC.String(title))
}

func newVaultIndex(vaults []Vault) vaultIndex {
	index := vaultIndex{byID: make(map[string]Vault, len(vaults)), byTitle: make(map[string][]Entry, len(vaults))}
	for _, vault := range vaults {
		title := foldVault(vault.Title)
		index.byID[vault.ID], index.byTitle[title] = vault, append(index.byTitle[title], vault.Entry)
	}
	return index
}

// pick tries the title, ignoring case, and then the id.
func (index vaultIndex) pick(name, heldID string) (Vault, bool) {
	if titled := index.byTitle[foldVault(name)]; len(titled) > 0 {
		name = oldest(titled, heldID)
	}
	vault, found := index.byID[name]
	return vault, found
}

// pick tries the id, then the exact title, and then the folded one.
func (l *listing) pick(q Query) (Overview, bool) {
	if l == nil {
		return Overview{}, false
	}
	if item, found := l.byID[q.Path.Item]; found {
		return item, true
	}
	titled := l.byTitle[fold(q.Path.Item)]
	if exact := slices.DeleteFunc(slices.Clone(titled), func(e Entry) bool { return e.Title != q.Path.Item }); len(exact) > 0 {
		titled = exact
	}
	if len(titled) == 0 {
		return Overview{}, false
	}
	return l.byID[oldest(titled, q.Held.Item)], true
}

// oldest returns the id of the oldest entry. A tie goes to the held id, and else to the lowest.
func oldest(entries []Entry, heldID string) string {
	rank := func(e Entry) string {
		if e.ID == heldID {
			return ""
		}
		return e.ID
	}
	return slices.MinFunc(entries, func(a, b Entry) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(rank(a), rank(b)))
	}).ID
}

func cellOf[T any](cells *sync.Map, key string) *cell[T] {
	found, _ := cells.LoadOrStore(key, &cell[T]{})
	return found.(*cell[T])
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
