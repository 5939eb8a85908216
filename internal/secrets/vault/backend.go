// Package vault reads items from 1Password with as few requests as it can.
package vault

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// MaxFileBytes is the most that a Secret can hold. No larger file is read.
const MaxFileBytes = 1 << 20

// Backend is a way to reach 1Password. Its errors hold no value of an item.
type Backend interface {
	Vaults(ctx context.Context) ([]Vault, error)
	Items(ctx context.Context, vaultID string) ([]Overview, error)
	// Item returns an item without the content of its files. Its Revision may be empty.
	Item(ctx context.Context, vaultID, itemID string) (*Item, error)
	// File returns a file's content. It may cut it off after MaxFileBytes+1.
	File(ctx context.Context, vaultID, itemID string, file File) ([]byte, error)
}

// Entry is what vaults and items are looked up by.
type Entry struct {
	ID, Title string
	CreatedAt time.Time
}

// Vault is one entry of the list of vaults.
type Vault struct {
	Entry
	// ContentVersion moves when the vault's items change.
	ContentVersion int64
}

// Overview is one entry of a vault's list of items.
type Overview struct {
	Entry
	VaultID string
	// Revision changes whenever the item does: Connect's version, or the SDK's time of update.
	Revision string
	Tags     []string
}

// Path returns the item's path, as ids.
func (o Overview) Path() string { return "vaults/" + o.VaultID + "/items/" + o.ID }

// Item is one version of an item.
type Item struct {
	Overview
	Version int64
	Fields  []Field
	URLs    []URL
	Files   []File
}

// Field is a labelled value.
type Field struct{ Label, Value string }

// URL is one of an item's websites.
type URL struct {
	Label, Address string
	Primary        bool
}

// File is an attachment, or a Document's file.
type File struct {
	ID, Name string
	Size     int64
	Content  []byte
	// TooLarge says that Content was not read.
	TooLarge bool
}

// ErrNotFound says that a vault or an item does not exist, as far as the token can see.
var ErrNotFound = errors.New("not found")

// RateLimitError says that 1Password wants fewer requests.
type RateLimitError struct {
	// RetryAfter is zero if the back end did not say.
	RetryAfter time.Duration
}

func (*RateLimitError) Error() string {
	return "1Password's rate limit was hit, so requests are paused"
}

// Path names an item, and its vault, by title or id.
type Path struct{ Vault, Item string }

// ParsePath reads vaults/VAULT/items/ITEM.
func ParsePath(text string) (Path, error) {
	parts := strings.Split(text, "/")
	if len(parts) != 4 || parts[0] != "vaults" || parts[2] != "items" || parts[1] == "" || parts[3] == "" {
		return Path{}, fmt.Errorf(`the item path %.300q is not vaults/VAULT/items/ITEM; use the id where a title has a "/"`, text)
	}
	return Path{Vault: parts[1], Item: parts[3]}, nil
}
