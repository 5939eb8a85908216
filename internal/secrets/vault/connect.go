package vault

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// maxAnswerBytes holds a list of some 300,000 items.
const maxAnswerBytes = 128 << 20

type connect struct {
	base, token string
	client      *http.Client
}

// NewConnect returns the back end for a Connect server.
func NewConnect(host, token string) (Backend, error) {
	address, err := url.Parse(host)
	if err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Host == "" {
		return nil, errors.New("not a URL such as http://onepassword-connect:8080")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	// Without pings, every retry would go into the same silent connection.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: callTimeout / 2, PingTimeout: callTimeout / 2}
	return &connect{base: strings.TrimRight(host, "/"), token: token, client: &http.Client{Transport: transport}}, nil
}

type connectItem struct {
	ID, Title, State string
	Version          int64
	Tags             []string
	CreatedAt        time.Time
	UpdatedAt        string
	Fields           []Field
	URLs             []struct {
		Label, Href string
		Primary     bool
	}
	Files []struct {
		ID, Name string
		Size     int64
	}
}

func (i connectItem) overview(vaultID string) Overview {
	o := Overview{Entry: Entry{i.ID, i.Title, i.CreatedAt}, VaultID: vaultID, Tags: i.Tags}
	if i.Version != 0 {
		o.Revision = strconv.FormatInt(i.Version, 10)
	}
	return o
}

func (i connectItem) gone() bool { return i.State == "ARCHIVED" || i.State == "DELETED" }

func (c *connect) Vaults(ctx context.Context) ([]Vault, error) {
	var listed []struct {
		ID, Name       string
		CreatedAt      time.Time
		ContentVersion int64
	}
	if err := c.getJSON(ctx, &listed, "vaults"); err != nil {
		if errors.Is(err, ErrNotFound) {
			return nil, errors.New("the server has no /v1/vaults; check OP_CONNECT_HOST")
		}
		return nil, err
	}
	vaults := make([]Vault, len(listed))
	for i, v := range listed {
		vaults[i] = Vault{Entry{v.ID, v.Name, v.CreatedAt}, v.ContentVersion}
	}
	return vaults, nil
}

func (c *connect) Items(ctx context.Context, vaultID string) ([]Overview, error) {
	var listed []connectItem
	if err := c.getJSON(ctx, &listed, "vaults", vaultID, "items"); err != nil {
		return nil, err
	}
	items := make([]Overview, 0, len(listed))
	// The specification requires neither a version nor a time. Without both, any list may hide a change.
	now := time.Now().UTC().Format(time.RFC3339Nano)
	for _, item := range listed {
		if o := item.overview(vaultID); !item.gone() {
			o.Revision = cmp.Or(o.Revision, item.UpdatedAt, now)
			items = append(items, o)
		}
	}
	return items, nil
}

func (c *connect) Item(ctx context.Context, vaultID, itemID string) (*Item, error) {
	var got connectItem
	switch err := c.getJSON(ctx, &got, "vaults", vaultID, "items", itemID); {
	case err != nil:
		return nil, err
	case got.ID != itemID: // A proxy's "{}" must not pass for an item without fields.
		return nil, errMalformed
	case got.gone():
		return nil, ErrNotFound
	}
	item := &Item{Overview: got.overview(vaultID), Version: got.Version, Fields: got.Fields}
	for _, u := range got.URLs {
		item.URLs = append(item.URLs, URL{u.Label, u.Href, u.Primary})
	}
	for _, f := range got.Files {
		item.Files = append(item.Files, File{ID: f.ID, Name: f.Name, Size: f.Size})
	}
	return item, nil
}

func (c *connect) File(ctx context.Context, vaultID, itemID string, file File) ([]byte, error) {
	return c.get(ctx, MaxFileBytes+1, "vaults", vaultID, "items", itemID, "files", file.ID, "content")
}

// errMalformed replaces a decoder's error, which may quote a value.
var errMalformed = errors.New("the answer is not in 1Password's format")

func (c *connect) getJSON(ctx context.Context, into any, path ...string) error {
	body, err := c.get(ctx, maxAnswerBytes+1, path...)
	if len(body) > maxAnswerBytes {
		return fmt.Errorf("the Connect server's answer is larger than the limit of %d MiB", maxAnswerBytes>>20)
	}
	if err == nil && json.Unmarshal(body, into) != nil {
		return errMalformed
	}
	return err
}

func (c *connect) get(ctx context.Context, limit int64, path ...string) ([]byte, error) {
	address := c.base + "/v1"
	for _, part := range path {
		address += "/" + url.PathEscape(part)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, unreached(err)
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("User-Agent", "graft")
	response, err := c.client.Do(request)
	if err != nil {
		return nil, unreached(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, limit))
	switch code := response.StatusCode; {
	case code == http.StatusNotFound:
		return nil, ErrNotFound
	case code == http.StatusTooManyRequests:
		return nil, &RateLimitError{RetryAfter: retryAfter(response.Header.Get("Retry-After"))}
	case code == http.StatusUnauthorized:
		return nil, errors.New("the Connect server refused the token (401); check OP_CONNECT_TOKEN")
	case code == http.StatusForbidden:
		return nil, errors.New("the Connect server refused access (403); check the token's vaults")
	case code != http.StatusOK: // The body is left out, as nothing says what a proxy puts there.
		return nil, fmt.Errorf("the Connect server answered %d %s", code, http.StatusText(code))
	case err != nil:
		return nil, unreached(err)
	}
	return body, nil
}

func unreached(err error) error { return fmt.Errorf("reach the Connect server: %w", causeOf(err)) }

// causeOf takes URLs and local ports out of an error, so that one fault keeps one message.
func causeOf(err error) error {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		err = fmt.Errorf("cannot look up %s", dns.Name)
	} else if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	} else if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return err
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	return 0
}
