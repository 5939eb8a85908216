package helmrecord_test

import (
	"testing"

	"github.com/graft-fleet/graft/internal/helmrecord"
)

func TestOnlyAWholeRecordIsUnpacked(t *testing.T) {
	stored := helmrecord.Pack([]byte(`{"name":"r"}`))
	if release, err := helmrecord.Unpack(stored); err != nil || string(release) != `{"name":"r"}` {
		t.Errorf("got %q, %v", release, err)
	}
	for _, broken := range [][]byte{nil, []byte("not base64"), stored[:len(stored)-8]} {
		if _, err := helmrecord.Unpack(broken); err == nil {
			t.Errorf("%q was accepted", broken)
		}
	}
}
