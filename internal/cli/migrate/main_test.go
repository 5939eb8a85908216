package migrate_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/graft-fleet/graft/internal/cli/console"
	"github.com/graft-fleet/graft/internal/cli/migrate"
	"github.com/graft-fleet/graft/internal/manifest"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
	"github.com/graft-fleet/graft/pkg/ownership"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

const example = "../../../examples/migrate/openshift-namespace.yaml"

type result struct {
	t           *testing.T
	code        int
	out, errOut string
}

func graft(t *testing.T, args ...string) result {
	t.Helper()
	return graftWith(t, "", args...)
}

func graftWith(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	var out, errOut bytes.Buffer
	root := &cobra.Command{Use: "graft"}
	migrate.AddCommands(root)
	root.SetArgs(args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&errOut)
	return result{t, console.Run(root), out.String(), errOut.String()}
}

// want checks the exit code, and that the output has each text, or lacks one that starts with "!".
func (r result) want(code int, texts ...string) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("exit code %d, want %d\n%s%s", r.code, code, r.out, r.errOut)
	}
	contains(r.t, r.out+r.errOut, texts...)
	return r
}

func contains(t *testing.T, all string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if text, unwanted := strings.CutPrefix(text, "!"); strings.Contains(all, text) == unwanted {
			t.Fatalf("want %q: %v, in\n%s", text, !unwanted, all)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(path string) string { return string(must(os.ReadFile(path))) }

// objects holds each object by "Kind name", with the group only where it is OpenShift's second view.
type objects map[string]map[string]any

func parse(text string) objects {
	all := objects{}
	for _, o := range must(manifest.Read("text", strings.NewReader(text))) {
		key := o.GetKind() + " " + o.GetName()
		if all[key] != nil {
			key += " " + o.GetAPIVersion()
		}
		all[key] = o.Object
	}
	return all
}

// at returns the value at a path of keys with spaces between them, as text.
func (all objects) at(key, path string) string {
	return fmt.Sprint(ownership.Path(strings.Fields(path)).In(all[key]))
}

func (all objects) keys() []string {
	var keys []string
	for key := range all {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

func (all objects) stream() string {
	var list []map[string]any
	for _, key := range all.keys() {
		list = append(list, all[key])
	}
	return string(must(manifest.Stream(list)))
}

// object writes a manifest in one line: "group/version Kind name", and the rest in flow style.
func object(identity, rest string) string {
	parts := strings.Fields(identity)
	metadata, rest, _ := strings.Cut(rest, " | ")
	if rest == "" {
		metadata, rest = "", metadata
	}
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %q, %s}, %s}\n", parts[0], parts[1], parts[2], metadata, rest)
}
