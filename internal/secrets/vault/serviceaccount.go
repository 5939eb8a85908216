package vault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"

	"github.com/graft-fleet/graft/internal/version"
)

type serviceAccount struct {
	start func(context.Context) (*sdk.Client, error)

	mu sync.Mutex // Held for each call, as the SDK's core has one thread.
	// client is kept whole, since the SDK ends its session when it is collected.
	client *sdk.Client
}

// NewServiceAccount returns the back end for a service account. The SDK starts with the first call.
func NewServiceAccount(token string) Backend {
	return &serviceAccount{start: func(ctx context.Context) (*sdk.Client, error) {
		return sdk.NewClient(ctx, sdk.WithServiceAccountToken(token), sdk.WithIntegrationInfo("graft", integrationVersion(version.String())))
	}}
}

// integrationVersion fits a version to the SDK, which refuses to start with "(devel)", "+dirty" or a pseudo-version.
func integrationVersion(version string) string {
	return fmt.Sprintf("%.20s", regexp.MustCompile(`[^\w.-]`).ReplaceAllString(version, "_"))
}

// invoke returns when ctx ends, even if the SDK does not.
func invoke[T any](ctx context.Context, s *serviceAccount, call func(context.Context, *sdk.Client) (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		err := ctx.Err()
		if err == nil && s.client == nil {
			// Compiling the core may outlast the call that began it, and then serves the next.
			starting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
			defer cancel()
			s.client, err = answered(starting, s.start)
		}
		if err == nil {
			value, err = answered(ctx, func(ctx context.Context) (T, error) { return call(ctx, s.client) })
		}
		done <- err
	}()
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case err := <-done:
		switch {
		case errors.As(err, new(*sdk.RateLimitExceededError)):
			err = &RateLimitError{}
		case errors.As(err, new(*json.SyntaxError)), errors.As(err, new(*json.UnmarshalTypeError)):
			err = errMalformed
		}
		return value, err
	}
}

func (s *serviceAccount) Vaults(ctx context.Context) ([]Vault, error) {
	listed, err := invoke(ctx, s, func(ctx context.Context, c *sdk.Client) ([]sdk.VaultOverview, error) {
		return c.Vaults().List(ctx, sdk.VaultListParams{DecryptDetails: new(true)})
	})
	vaults := make([]Vault, len(listed))
	for i, v := range listed {
		vaults[i] = Vault{Entry{v.ID, v.Title, v.CreatedAt}, int64(v.ContentVersion)}
	}
	return vaults, err
}

func (s *serviceAccount) Items(ctx context.Context, vaultID string) ([]Overview, error) {
	listed, err := invoke(ctx, s, func(ctx context.Context, c *sdk.Client) ([]sdk.ItemOverview, error) {
		return c.Items().List(ctx, vaultID)
	})
	var items []Overview
	for _, i := range listed {
		if i.State != sdk.ItemStateArchived {
			items = append(items, Overview{Entry{i.ID, i.Title, i.CreatedAt}, vaultID, revisionAt(i.UpdatedAt, time.Now()), i.Tags})
		}
	}
	return items, err
}

// revisionAt names an item's state by its time of update. That may be in whole seconds, which a second
// edit may share, so a recent one never matches a later list.
func revisionAt(updated, now time.Time) string {
	const recent = 5 * time.Second // With room for clocks that differ.
	revision := updated.UTC().Format(time.RFC3339Nano)
	if now.Sub(updated).Abs() < recent {
		revision += " seen " + now.UTC().Format(time.RFC3339Nano)
	}
	return revision
}

func (s *serviceAccount) Item(ctx context.Context, vaultID, itemID string) (*Item, error) {
	got, err := invoke(ctx, s, func(ctx context.Context, c *sdk.Client) (sdk.Item, error) {
		return c.Items().Get(ctx, vaultID, itemID)
	})
	if err != nil {
		return nil, err
	}
	// Nothing says that UpdatedAt has the same precision as in the list, so the list's revision stands.
	item := &Item{Overview: Overview{Entry{got.ID, got.Title, got.CreatedAt}, vaultID, "", got.Tags}, Version: int64(got.Version)}
	for _, field := range got.Fields {
		item.Fields = append(item.Fields, Field{field.Title, field.Value})
	}
	for i, site := range got.Websites {
		item.URLs = append(item.URLs, URL{site.Label, site.URL, i == 0})
	}
	addFile := func(f sdk.FileAttributes) {
		item.Files = append(item.Files, File{ID: f.ID, Name: f.Name, Size: int64(f.Size)})
	}
	for _, file := range got.Files {
		addFile(file.Attributes)
	}
	if got.Document != nil {
		addFile(*got.Document)
	}
	return item, nil
}

func (s *serviceAccount) File(ctx context.Context, vaultID, itemID string, file File) ([]byte, error) {
	return invoke(ctx, s, func(ctx context.Context, c *sdk.Client) ([]byte, error) {
		return c.Items().Files().Read(ctx, vaultID, itemID, sdk.FileAttributes{ID: file.ID, Name: file.Name, Size: uint32(file.Size)})
	})
}
