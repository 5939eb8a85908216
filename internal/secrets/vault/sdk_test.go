//go:build !race

package vault

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/1password/onepassword-sdk-go"
)

// This runs the SDK's real core, which is too large to compile under the race detector in good time.

type outage struct{}

func (outage) RoundTrip(*http.Request) (*http.Response, error) { return nil, errors.New("no network") }

func TestTheRealSDKStartsWithAnyVersionAndOutlivesAnOutage(t *testing.T) {
	// No request leaves the process.
	network := http.DefaultTransport
	http.DefaultTransport = outage{}
	t.Cleanup(func() { http.DefaultTransport = network })
	token := "ops_" + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"signInAddress": "test.b5local.com", "email": "a@example.com",
"userAuth": {"method": "SRPg-4096", "alg": "PBES2g-HS256", "iterations": 1, "salt": %q}, "srpX": %q, "deviceUuid": %q,
"muk": {"alg": "A256GCM", "ext": true, "k": %q, "key_ops": ["encrypt", "decrypt"], "kty": "oct", "kid": "mp"},
"secretKey": "A3-AAAAAA-AAAAAA-AAAAA-AAAAA-AAAAA-AAAAA"}`, strings.Repeat("A", 22), strings.Repeat("1", 64), strings.Repeat("a", 26), strings.Repeat("A", 43)))

	const want = "reach 1Password: no network"
	account := NewServiceAccount(token)
	for i := range 50 {
		if _, err := account.Vaults(t.Context()); fmt.Sprint(err) != want {
			t.Fatalf("call %d: %v", i, err)
		}
	}
	for _, version := range []string{"0.1.0", "(devel)", "v0.1.0+dirty", "v0.0.0-20270102150000-d5c41157835f"} {
		_, err := answered(t.Context(), func(ctx context.Context) (*sdk.Client, error) {
			return sdk.NewClient(ctx, sdk.WithServiceAccountToken(token), sdk.WithIntegrationInfo("graft", integrationVersion(version)))
		})
		if fmt.Sprint(err) != want {
			t.Errorf("version %s: %v", version, err)
		}
	}
}
