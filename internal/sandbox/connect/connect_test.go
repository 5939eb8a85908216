package connect_test

import (
	"errors"
	"net/http"
	"testing"

	sdk "github.com/1Password/connect-sdk-go/connect"
	"github.com/1Password/connect-sdk-go/onepassword"
	"github.com/google/go-cmp/cmp"
	"github.com/opentracing/opentracing-go"

	"github.com/graft-fleet/graft/internal/sandbox/connect"
)

func TestConnectsOwnClientReadsTheStandIn(t *testing.T) {
	// Without a tracer of ours, the client starts one that sends to fixed local ports.
	opentracing.SetGlobalTracer(opentracing.NoopTracer{})
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server, err := connect.Start()
	must(err)
	defer server.Stop() //nolint:errcheck // The test is over.
	vaultID := server.AddVault("Shop")
	server.Put(vaultID, connect.Item{Title: "other"}, connect.Item{
		Title: "db", Tags: []string{"a"}, Fields: connect.Fields("password", "p"),
		URLs:  []connect.URL{{Label: "site", Href: "https://example.com", Primary: true}},
		Files: []connect.File{{Name: "key.bin", Content: []byte{0, 255}}},
	})

	client := sdk.NewClient(server.URL, connect.Token)
	vault, err := client.GetVaultByTitle("Shop")
	must(err)
	item, err := client.GetItemByTitle("db", vault.ID)
	must(err)
	content, err := client.GetFileContent(item.Files[0])
	must(err)
	want := []any{1, 1, vaultID, []string{"a"}, "p", onepassword.ItemURL{Label: "site", URL: "https://example.com", Primary: true}, "key.bin", 2, []byte{0, 255}}
	got := []any{vault.ContentVersion, item.Version, item.Vault.ID, item.Tags, item.GetValue("password"), item.URLs[0], item.Files[0].Name, item.Files[0].Size, content}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	_, err = sdk.NewClient(server.URL, "wrong").GetVaults()
	if refusal, ok := errors.AsType[*onepassword.Error](err); !ok || refusal.StatusCode != http.StatusUnauthorized {
		t.Errorf("a wrong token gave %v", err)
	}
}
