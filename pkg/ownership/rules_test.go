package ownership

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
)

func writeRules(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "my rules.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRulesExtendAndOverride(t *testing.T) {
	const rules = `version: 1
metadata:
- {owner: machine, writer: Büro, keys: [example.com/*]}
- {owner: person, keys: [example.com/team, job-name, kubectl.kubernetes.io/*]}
- {owner: person, keys: [later]}
managers:
- {owner: machine, names: [robot-*]}
`
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + rules)) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	later := writeRules(t, "version: 1\nmetadata: [{owner: tracking, keys: [later]}]")
	for form, text := range map[string]string{
		"plain": rules, "BOM": "\ufeff" + rules, "CRLF": strings.ReplaceAll(rules, "\n", "\r\n"),
		"UTF-16": string(wide), "empty documents": "---\n---\n" + rules + "---\n",
	} {
		c, err := Load(writeRules(t, text), later)
		if err != nil {
			t.Fatalf("%s: %v", form, err)
		}
		in := c.Inspect(build("", "built", "v", "robot-1"))
		for name, want := range map[string]Owner{
			"example.com/id": Machine, "example.com/team": Person, "job-name": Person,
			LastAppliedAnnotation: Machine, "built": Machine, "later": Tracking,
		} {
			if got := in.Label(name); got.Owner != want {
				t.Errorf("%s: %s: got %v, want %s", form, name, got, want)
			}
		}
	}
	if got := Default().Inspect(nil).Label("job-name"); got.Owner != Machine {
		t.Errorf("Load changed the default catalogue: %v", got)
	}
}

func TestBadRulesNameFileAndLine(t *testing.T) {
	const head = "version: 1\nmetadata:\n"
	for text, want := range map[string]string{
		"":                                       "line 1: the file is empty",
		strings.Repeat("a: 1\n", 51):             "line 1: a map with more than 50 keys",
		"metadata: []":                           `line 1: the file needs "version: 1"`,
		"future: x\nversion: 2":                  "line 2: version 2 needs a newer graft",
		"version: 1\nversion: 1":                 `line 2: key "version" is given twice`,
		"version: 1\n---\nversion: 1":            "line 3: a second YAML document",
		head + "- keys: [a]\n\n\towner: person":  "line 5: a tab in the indentation",
		head + "-\n":                             "line 3: the rule needs keys",
		head + "- {ownr: person}":                "line 3: field ownr not found",
		head + "- {when: {kind: Pod}}":           "line 3: field kind not found",
		head + "- {when: {with: [a b]}}":         "line 3: bad pattern",
		head + "- {owner: robot, keys: [a]}":     `line 3: owner "robot"`,
		head + "- {owner: person, keys: [a*b]}":  "line 3: bad pattern",
		head + "- {owner: person, keys: [^a]}":   "line 3: bad pattern",
		head + "- {owner: person, keys: [a/]}":   "line 3: bad pattern",
		head + "- {owner: person, keys: [a/.*]}": "line 3: bad pattern",
		head + "- {owner: person, keys: [a]}\n- {owner: machine, labels: [a]}": `line 4: "a" is already decided on line 3`,
		"version: 1\nmanagers:\n- {owner: tracking, names: [a]}":               "line 3: a manager's owner",
	} {
		path := writeRules(t, text)
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), path+": "+want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	if _, err := Load(writeRules(t, strings.Repeat("#", maxRulesBytes+1))); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("oversized file: got %v", err)
	}
}
