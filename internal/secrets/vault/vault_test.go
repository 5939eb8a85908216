package vault

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/1password/onepassword-sdk-go"
	"github.com/google/go-cmp/cmp"
)

// The stand-ins below implement the SDK's interfaces. The SDK itself is never started.
type sdkVaults struct {
	sdk.VaultsAPI
	list func() ([]sdk.VaultOverview, error)
}

func (v sdkVaults) List(context.Context, ...sdk.VaultListParams) ([]sdk.VaultOverview, error) {
	return v.list()
}

type sdkItems struct {
	sdk.ItemsAPI
	item sdk.Item
}

func (i sdkItems) List(context.Context, string, ...sdk.ItemListFilter) ([]sdk.ItemOverview, error) {
	return []sdk.ItemOverview{
		{ID: "archived", Title: i.item.Title, State: sdk.ItemStateArchived},
		{ID: i.item.ID, Title: i.item.Title, UpdatedAt: i.item.UpdatedAt, State: sdk.ItemStateActive},
	}, nil
}
func (i sdkItems) Get(context.Context, string, string) (sdk.Item, error) { return i.item, nil }
func (sdkItems) Files() sdk.ItemsFilesAPI                                { return sdkFiles{} }

type sdkFiles struct{ sdk.ItemsFilesAPI }

func (sdkFiles) Read(_ context.Context, vaultID, itemID string, file sdk.FileAttributes) ([]byte, error) {
	return []byte(vaultID + itemID + file.ID), nil
}

func accountWith(item sdk.Item, vaults func() ([]sdk.VaultOverview, error)) *serviceAccount {
	return &serviceAccount{start: func(context.Context) (*sdk.Client, error) {
		return &sdk.Client{VaultsAPI: sdkVaults{list: vaults}, ItemsAPI: sdkItems{item: item}}, nil
	}}
}

func TestAServiceAccountsItemIsReadWhole(t *testing.T) {
	store := NewStore(accountWith(sdk.Item{
		ID: "i", Title: "db", Version: 7, UpdatedAt: time.Unix(0, 0), Fields: []sdk.ItemField{{Title: "password", Value: "p"}},
		Websites: []sdk.Website{{Label: "a", URL: "1"}, {Label: "b", URL: "2"}},
		Files:    []sdk.ItemFile{{Attributes: sdk.FileAttributes{ID: "f", Name: "huge", Size: MaxFileBytes + 1}}},
		Document: &sdk.FileAttributes{ID: "d", Name: "doc", Size: 3},
	}, func() ([]sdk.VaultOverview, error) { return []sdk.VaultOverview{{ID: "v", Title: "Shop"}}, nil }), 4)
	found, err := store.Find(t.Context(), Query{Path: Path{"shop", "db"}})
	if err != nil {
		t.Fatal(err)
	}
	got, err := store.Fetch(t.Context(), found)
	want := &Item{
		Overview: found.Overview, Version: 7, Fields: []Field{{"password", "p"}}, URLs: []URL{{"a", "1", true}, {"b", "2", false}},
		Files: []File{{ID: "f", Name: "huge", Size: MaxFileBytes + 1, TooLarge: true}, {ID: "d", Name: "doc", Size: 3, Content: []byte("vid")}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestAServiceAccountsRateLimitPausesCalls(t *testing.T) {
	calls := 0
	store := NewStore(accountWith(sdk.Item{}, func() ([]sdk.VaultOverview, error) {
		calls++
		return nil, fmt.Errorf("wrapped: %w", &sdk.RateLimitExceededError{})
	}), 4)
	store.gate.pause = time.Minute
	for range 3 {
		if limit, ok := errors.AsType[*RateLimitError](store.Poll(t.Context())); !ok || limit.RetryAfter <= time.Minute || calls != 1 {
			t.Fatalf("got %+v after %d calls", limit, calls)
		}
	}
}

func TestAHangingSDKDoesNotHoldItsCaller(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := accountWith(sdk.Item{}, func() ([]sdk.VaultOverview, error) {
		cancel()
		<-t.Context().Done()
		return nil, nil
	}).Vaults(ctx)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestLookupOrder(t *testing.T) {
	vaults := []Vault{{Entry: Entry{"a", "x", time.Unix(2, 0)}}, {Entry: Entry{"b", "X", time.Unix(1, 0)}}, {Entry: Entry{"c", "a", time.Unix(3, 0)}}}
	for name, want := range map[string]string{"x": "b", "a": "c", "b": "b", "z": ""} {
		if got, _ := newVaultIndex(vaults).pick(name, ""); got.ID != want {
			t.Errorf("vault %q is %q, want %q", name, got.ID, want)
		}
	}
	l := newListing(0, []Overview{{Entry: vaults[0].Entry}, {Entry: vaults[1].Entry}, {Entry: vaults[2].Entry}, {Entry: Entry{ID: "d", Title: "Db"}}})
	for name, want := range map[string]string{"x": "a", "a": "a", "db": "d", "z": ""} {
		if got, _ := l.pick(Query{Path: Path{Item: name}}); got.ID != want {
			t.Errorf("item %q is %q, want %q", name, got.ID, want)
		}
	}
}

func TestAnAccentMayBeComposedOrNot(t *testing.T) {
	for title, name := range map[string]string{"Caf\u00e9": "Cafe\u0301", "Cafe\u0301": "CAF\u00c9"} {
		entry := Entry{ID: "a", Title: title}
		_, vault := newVaultIndex([]Vault{{Entry: entry}}).pick(name, "")
		if _, item := newListing(0, []Overview{{Entry: entry}}).pick(Query{Path: Path{Item: name}}); !vault || !item {
			t.Errorf("%+q finds the vault %+q: %t, and the item: %t", name, title, vault, item)
		}
	}
}

func TestOddAnswersAreErrorsThatQuoteNothing(t *testing.T) {
	for body, status := range map[string]int{`{}`: 200, `{"id":"i","fields":[{"value":Zecret`: 200, `{"id":"i","version":"Zecret"}`: 200, `{"message":"Zecret"}`: 500} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = w.Write([]byte(body))
		}))
		backend, _ := NewConnect(server.URL, "token")
		if _, err := backend.Item(t.Context(), "v", "i"); err == nil || strings.Contains(err.Error(), "Z") {
			t.Errorf("%s gave %v", body, err)
		}
		server.Close()
	}
}

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	inAnHour := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	if retryAfter("7") != 7*time.Second || retryAfter("soon") != 0 || retryAfter(inAnHour).Round(time.Hour) != time.Hour {
		t.Error(retryAfter("7"), retryAfter("soon"), retryAfter(inAnHour))
	}
}

func FuzzParsePath(f *testing.F) {
	for _, seed := range []string{"vaults/a/items/b", "vaults//items/b", "vaults/a/items/b/c", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := ParsePath(text); err == nil && (p.Vault == "" || p.Item == "" || "vaults/"+p.Vault+"/items/"+p.Item != text) {
			t.Errorf("%q gave %+v", text, p)
		}
	})
}

// bareConnect serves one item with only what the specification requires, below a path.
func bareConnect(t *testing.T, item func() string, file string) *Store {
	mux := http.NewServeMux()
	for path, body := range map[string]func() string{
		"":                           func() string { return `[{"id":"v"}]` },
		"/v/items":                   func() string { return `[{"id":"i"}]` },
		"/v/items/i":                 item,
		"/v/items/i/files/f/content": func() string { return file },
	} {
		mux.HandleFunc("/op/v1/vaults"+path, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body())) })
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	backend, err := NewConnect(server.URL+"/op/", "token")
	if err != nil {
		t.Fatal(err)
	}
	return NewStore(backend, 1)
}

func readItem(t *testing.T, store *Store) (*Item, error) {
	found, err := store.Find(t.Context(), Query{Path: Path{"v", "i"}})
	if err != nil {
		t.Fatal(err)
	}
	return store.Fetch(t.Context(), found)
}

func TestAnItemWithoutAVersionIsReadAgainWithEachList(t *testing.T) {
	var reads atomic.Int32
	store := bareConnect(t, func() string { return fmt.Sprintf(`{"id":"i","fields":[{"value":"%d"}]}`, reads.Add(1)) }, "")
	for poll := range relistEvery + 1 {
		item, err := readItem(t, store)
		if err = errors.Join(err, store.Poll(t.Context())); err != nil || item.Fields[0].Value != fmt.Sprint(1+poll/relistEvery) {
			t.Fatalf("poll %d: %+v, %v", poll, item, err)
		}
	}
}

func TestAFileThatArrivesEmptyDespiteItsSizeIsRetried(t *testing.T) {
	store := bareConnect(t, func() string { return `{"id":"i","files":[{"id":"f","name":"tls.key","size":4}]}` }, "")
	if item, err := readItem(t, store); !errors.As(err, new(*RetryError)) {
		t.Errorf("%+v, %v", item, err)
	}
}

func TestATitleIsNeverSentToConnect(t *testing.T) {
	const title = `a" or title eq "b&filter=c?../%00`
	var asked []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked = append(asked, r.RequestURI)
		fmt.Fprintf(w, `[{"id":"other","name":"b","title":"b"}, {"id":"x/?y","name":%q,"title":%[1]q}]`, title)
	}))
	defer server.Close()
	backend, _ := NewConnect(server.URL, "token")
	found, err := NewStore(backend, 1).Find(t.Context(), Query{Path: Path{title, title}})
	if diff := cmp.Diff([]string{"/v1/vaults", "/v1/vaults/x%2F%3Fy/items"}, asked); diff != "" || err != nil || found.ID != "x/?y" {
		t.Errorf("%+v, %v, %s", found, err, diff)
	}
}

func TestTwoEditsInOneSecondAreToldApart(t *testing.T) {
	updated := time.Unix(100, 0)
	listedAfter := func(wait time.Duration) string { return revisionAt(updated, updated.Add(wait)) }
	if between, later := listedAfter(time.Second/2), listedAfter(time.Minute); between == later || later != listedAfter(time.Hour) {
		t.Error(between, later, listedAfter(time.Hour))
	}
}
