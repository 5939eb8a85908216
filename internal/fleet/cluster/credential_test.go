package cluster

import (
	"testing"
	"time"
)

func TestATokenIsRenewedWellBeforeItExpiresAndNeverAtOnce(t *testing.T) {
	const issued = 1_000_000
	for name, tc := range map[string]struct{ lifetime, validity, renewAfter time.Duration }{
		"the default leaves 20 hours":          {72 * time.Hour, 72 * time.Hour, 52 * time.Hour},
		"the shortest validity does too":       {24 * time.Hour, 24 * time.Hour, 4 * time.Hour},
		"a low cap renews at half":             {time.Hour, 72 * time.Hour, 30 * time.Minute},
		"so does a cap just above the reserve": {20*time.Hour + 2*time.Minute, 72 * time.Hour, 10*time.Hour + time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			token := claims{IssuedAt: issued, Expiry: issued + int64(tc.lifetime.Seconds())}
			if got := token.renewal(tc.validity, DefaultRenewBefore).Sub(time.Unix(issued, 0)); got != tc.renewAfter {
				t.Errorf("renewed after %s, want %s", got, tc.renewAfter)
			}
		})
	}
	for name, token := range map[string]claims{
		"no JWT":                     credential{token: "a.b.c"}.claims(),
		"longer than is now allowed": {IssuedAt: issued, Expiry: issued + 72*3600},
	} {
		if got := token.renewal(24*time.Hour, DefaultRenewBefore); !got.IsZero() {
			t.Errorf("%s: due at %s, want at once", name, got)
		}
	}
}
