package ownership_test

import (
	"encoding/json"
	"testing"

	"github.com/graft-fleet/graft/pkg/ownership"
)

func TestWhatHoldsSecrets(t *testing.T) {
	for text, want := range map[string]bool{
		`{"apiVersion":"v1","kind":"Secret"}`:                                                  true,
		`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"labels":{"owner":"helm"}}}`:        true,
		`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"labels":{"OWNER":"TILLER"}}}`:      true,
		`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"sh.helm.release.v1.r.v1"}}`: true,
		`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"labels":{"owner":"shop"}}}`:        false,
		`{"apiVersion":"v1","kind":"Service","metadata":{"labels":{"owner":"helm"}}}`:          false,
	} {
		var object map[string]any
		if err := json.Unmarshal([]byte(text), &object); err != nil || ownership.HoldsSecrets(object) != want {
			t.Errorf("%s: want %v (%v)", text, want, err)
		}
	}
}
