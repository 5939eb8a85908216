package migrate_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
)

// hostile is in YAML's escapes. It would clear a terminal, set its title and overwrite a line.
const hostile = `\e[2J\e]0;x\a\r\x9b31m\x7f`

// inert checks that a command printed the text, and nothing that a terminal would act on.
func (r result) inert(code int) result {
	r.t.Helper()
	all := r.want(code, "[2J").out + r.errOut
	if at := strings.IndexFunc(all, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }); at >= 0 {
		r.t.Errorf("printed %q", all[max(0, at-80):at+1])
	}
	return r
}

func TestTextFromFilesStaysText(t *testing.T) {
	text := strings.ReplaceAll(`{apiVersion: v1, kind: Event, metadata: {name: "X"}}
---
{apiVersion: "X/v1", kind: "X", metadata: {name: "X", namespace: "X", uid: "1", finalizers: ["X"], annotations: {"X": "X"}, managedFields: [{manager: "X", fieldsV1: {"f:spec": {}}}]}, spec: {a: "X"}}`, "X", hostile)
	for _, command := range []string{"clean", "explain"} {
		graftWith(t, text, command).inert(0)
		var printed any
		if err := json.Unmarshal([]byte(graftWith(t, text, command, "-o", "json").inert(0).out), &printed); err != nil {
			t.Fatal(err)
		}
		contains(t, string(must(json.Marshal(printed))), "\u009b31m\x7f")
	}
	graftWith(t, `{"`+hostile+`": 1, "`+hostile+`": 2}`, "clean").inert(1)
	graft(t, "clean", "\x1b[2J.yaml").inert(1)

	inExport(t, text)
	transform(t).inert(0)
	graft(t, "apply").want(0)
	write(t, "api.json", `{"apiResourceLists": [{"groupVersion": "v1"}]}`)
	graft(t, "validate", "--api-resources", "api.json").inert(1)
}

func TestTextFromClustersStaysText(t *testing.T) {
	source, target := sides(t, "text")
	target.createNamespace()
	role := func(note string) string {
		return `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "` + hostile + `?a=b#c", annotations: {note: "` + note + `"}}}`
	}
	source.create("---\n" + role(hostile)) // Some versions of kubectl take a leading brace for JSON.
	for _, format := range []string{"text", "json"} {
		between("migrate", source, target, "-o", format).inert(0)
		graftWith(t, role("plain"), "diff", "-", "-n", "text", "--kubeconfig", target.KubeconfigPath, "-o", format).inert(1)
	}
	// A selector is checked as one, and never becomes more of the request.
	between("migrate", source, target, "-l", "a=b&limit=1").want(1, "label selector")
	between("migrate", source, target, "-l", "a in (b, c),!d").want(0, "!Role")
}
