package pipeline

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/graft-fleet/graft/internal/expect"
)

func TestKustomizeArgsAreSplitAsCraneDoes(t *testing.T) {
	for args, want := range map[string]string{
		`--helm-command "C:\my tools\helm"`:         `{true C:\my tools\helm []}`,
		`--helm-command='a b' -e A="it's so" -e B=`: `{true a b [[A it's so] [B ]]}`,
		`--env 'A=b c'`: `{false helm [[A b c]]}`,
		`--env 'A=b`:    "a quote is not closed",
	} {
		if got := fmt.Sprint(NewBuilder(args)); !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", args, got, want)
		}
	}
}

func TestInstructionsKeepTheTextOfScalars(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plan.yaml")
	expect.NoError(t, os.WriteFile(path, []byte("\ufeff---\n---\nstages:\r\n- 2024\r\n- {name: A, optionals: {tag: 1.10, mode: 0644, on: yes, none: }}"), 0o600))
	if got := fmt.Sprint(ReadInstructions(path)); got != "[2024 A] map[2024:map[] A:map[mode:0644 none: on:yes tag:1.10]] <nil>" {
		t.Errorf("have %s", got)
	}
}
