package plugin

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
	"github.com/graft-fleet/graft/internal/fleet/plugin/desired"
)

func TestPresetStatusFitsAnObjectWhateverTheFleet(t *testing.T) {
	for _, tc := range []struct {
		clusters, listed int
		ready            meta.Condition
	}{
		{2000, 2000, meta.True(meta.Ready, "", "ready")},
		{10000, 1000, meta.False(meta.Ready, "FluxHelmReleaseStalled", strings.Repeat(`"long" `, 600))},
	} {
		fleet := &desired.Fleet{}
		for i := range tc.clusters {
			m := &desired.Member{Cluster: &greenhouse.Cluster{}, Live: &greenhouse.Plugin{}}
			m.Cluster.Name = fmt.Sprintf("%040d", i)
			m.Live.Status.StatusConditions.Set(tc.ready)
			fleet.Members = append(fleet.Members, m)
		}
		status := statusOfPreset(&greenhouse.PluginPreset{}, fleet, nil, meta.Condition{})
		if text, _ := json.Marshal(status); len(text) > 700<<10 || status.TotalPlugins != tc.clusters || len(status.PluginStatuses) < tc.listed {
			t.Errorf("%d clusters: %d bytes, %d counted, %d listed", tc.clusters, len(text), status.TotalPlugins, len(status.PluginStatuses))
		}
	}
}
