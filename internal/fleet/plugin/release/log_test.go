package release

import (
	"log"
	"strings"
	"testing"

	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
)

func TestHelmsWarningsQuoteNoValue(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	clash := func() {
		valuesutil.CoalesceTables(map[string]any{"a": "text", "b": map[string]any{}}, map[string]any{"a": map[string]any{"k": "hunter2"}, "b": "hunter2"})
	}
	if clash(); strings.Count(logged.String(), "hunter2") != 2 {
		t.Fatalf("Helm's warnings have changed: %q", logged.String())
	}
	logged.Reset()
	muteValueWarnings()
	clash()
	log.Print("something else")
	if text := logged.String(); strings.Contains(text, "hunter2") || !strings.Contains(text, "something else") {
		t.Errorf("the log has %q", text)
	}
}
