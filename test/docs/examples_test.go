package docs

import (
	_ "embed"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

//go:embed testdata/reader.sh
var reader string

// notRun matches the commands that need a container engine, a predecessor or a build of their own.
var notRun = regexp.MustCompile(`(?m)^(docker|make|go|tar|helm upgrade connect|tofu|kubectl -n acme get plugins .*\n) .*\n`)

// secretsPages need the sandbox that has a Connect stand-in.
var secretsPages = []string{"docs/reference/onepassworditem.md", "docs/switching/onepassword-operator.md"}

// script runs a page's commands, has the API server check its manifests, and loads its rules files.
func script(name, page string) string {
	var steps strings.Builder
	for _, code := range blocks(page, "sh") {
		steps.WriteString(notRun.ReplaceAllString(strings.ReplaceAll(code, "\\\n", " "), ""))
	}
	for _, code := range blocks(page, "yaml") {
		if strings.HasPrefix(code, "apiVersion:") {
			fmt.Fprintf(&steps, "kubectl apply --dry-run=server --validate=strict -f - <<'END'\n%sEND\n", code)
		} else if strings.HasPrefix(code, "version:") {
			fmt.Fprintf(&steps, "cat >rules.yaml <<'END'\n%sEND\ngraft clean --rules rules.yaml examples/migrate >/dev/null 2>&1\n", code)
		}
	}
	if steps.Len() == 0 {
		return ""
	}
	return fmt.Sprintf("(\nbegin %s\n%s)\n", name, steps.String())
}

func TestTheExamplesRun(t *testing.T) {
	t.Parallel()
	all := pages(t)
	for name, mode := range map[string][]string{"fleet": nil, "secrets": {"secrets"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			steps := reader + "prepare_" + name + "\n"
			for _, page := range slices.Sorted(maps.Keys(all)) {
				if slices.Contains(secretsPages, page) == (name == "secrets") {
					steps += script(page, all[page])
				}
			}
			checkout, err := filepath.Abs(root)
			if err != nil {
				t.Fatal(err)
			}
			sandboxtest.Binary(t, "graft")
			sandboxtest.Binary(t, "graft-operator")
			sandboxtest.Binary(t, "terraform-provider-kubernetes")
			cmd := exec.CommandContext(t.Context(), sandboxtest.Binary(t, "graft-sandbox"), append(mode, "--", "bash", "-c", steps)...)
			cmd.Dir = t.TempDir()
			cmd.Env = append(os.Environ(), "CHECKOUT="+checkout, "TMPDIR="+t.TempDir(), "HELM="+sandboxtest.Program(t, "helm"))
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v; the output ends with:\n%s", err, out[max(0, len(out)-3000):])
			}
		})
	}
}
