package celcost_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"

	"github.com/graft-fleet/graft/internal/celcost"
)

func TestWhatGrowsIsCharged(t *testing.T) {
	const refused = "cost limit of 10000"
	// Each is some millions in size, so that it would pass rather than hang if it were not charged.
	for source, want := range map[string]string{
		`v.list.filter(a, a != 'b').map(a, {a: a + v.text}).size()`:                                            "2",
		`v.list.join(', ').replace(',', ';') + strings.quote('%d'.format([1 + 2]))`:                            `a; b; c"3"`,
		`v.list.exists_one(a, a in ['a', 'z']) && has(v.text) && (v.no + 1 > 0 || true)`:                       "true",
		`[v.text]` + strings.Repeat(".map(a, a + a)", 22) + ".size()":                                          refused,
		`[v.list]` + strings.Repeat(".map(a, a + a)", 22) + ".size()":                                          refused,
		`[1]` + strings.Repeat(".map(a, dyn([a, a]))", 22) + ".all(a, a == a)":                                 refused,
		`[1].all(a, ` + strings.Repeat("[dyn({1: a, 2: a})].all(a, ", 20) + "a == a" + strings.Repeat(")", 21): refused,
		strings.Repeat("strings.quote(", 22) + "v.text" + strings.Repeat(")", 22):                              refused,
		`'x'.replace('y', '` + strings.Repeat("z", 2000) + `')`:                                                refused,
		`v.text.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$') && !matches(v.text, 'y')`:                         "true",
		`v.text.matches('(')`: "missing closing )",
		`v.list.matches('a')`: "no such overload",
		`'` + strings.Repeat("a", 1000) + `'.matches('(a?){1000}b') || true`:             refused,
		`[1, 2, 3, 4].all(a, matches('` + strings.Repeat("a", 100) + `', '(a?){1000}'))`: refused,
		"1 +\n 'a'": "1:3: found no matching overload",
	} {
		env, err := celcost.NewEnv(cel.Variable("v", cel.DynType), ext.Strings())
		if err != nil {
			t.Fatal(err)
		}
		var got any
		if tree, issues := celcost.Compile(env, source); issues.Err() != nil {
			got = issues.Err()
		} else if program, err := celcost.Program(env, tree, 10_000); err != nil {
			t.Fatal(err)
		} else if got, _, err = program.Eval(map[string]any{"v": map[string]any{"text": "x", "list": []any{"a", "b", "c"}}}); err != nil {
			got = err
		}
		if !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("%.100s gave %.200v, want %s", source, got, want)
		}
	}
}
