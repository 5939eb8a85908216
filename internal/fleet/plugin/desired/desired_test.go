package desired

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/api/meta"
)

func parse(text string) any { return decode(&apiextensionsv1.JSON{Raw: []byte(text)}) }

func plain(name, text string) option { return option{name: name, value: parse(text)} }

func secret(name, text string) option { return option{name: name, value: text, secret: &text} }

func mustValues(t *testing.T, options ...option) *Values {
	t.Helper()
	values, err := newValues(options)
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func TestPackageLinksNoHelm(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || strings.Contains(string(out), "helm.sh/") {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestOptionsBecomeValues(t *testing.T) {
	asDefault := plain("db", `{"password": "", "host": "h"}`)
	asDefault.isDefault = true
	for name, tc := range map[string]struct {
		options []option
		want    string
	}{
		"dots nest":                          {[]option{plain("a.b", "1")}, `{"a":{"b":1}}`},
		"a backslash escapes":                {[]option{plain(`a\.b\,c`, "1")}, `{"a.b,c":1}`},
		"an index pads with null":            {[]option{plain("l[1][1].x", "1")}, `{"l":[null,[null,{"x":1}]]}`},
		"a later option wins":                {[]option{plain("m.k", "1"), plain("m", `{"j":2}`)}, `{"m":{"j":2}}`},
		"a secret replaces a default's part": {[]option{secret("db.password", "s"), asDefault}, `{"db":{"host":"h","password":"s"}}`},
		"a secret gives way to a value":      {[]option{secret("db.password", "s"), plain("db", `{"password":"p"}`)}, `{"db":{"password":"p"}}`},
		"a secret joins a list's item":       {[]option{secret("env[0].value", "s"), plain("env[0].name", `"N"`)}, `{"env":[{"name":"N","value":"s"}]}`},
		"tpl on another value is fine":       {[]option{plain("a", `"{{ tpl .Values.ab . }}"`), plain("ab", `"x"`)}, `{"a":"{{ tpl .Values.ab . }}","ab":"x"}`},
		"a name cannot set a second value":   {[]option{plain("a=1,b", "2")}, "stray '='"},
		"an empty part":                      {[]option{plain("a..b", "2")}, "empty part"},
		"a huge index":                       {[]option{plain("a[99999999]", "2")}, "from 0 to 1000"},
		"too deep":                           {[]option{plain(strings.Repeat("a.", 40)+"a", "2")}, "more than 30"},
		"a key below a string":               {[]option{plain("a", `"s"`), plain("a.b", "2")}, "not a map"},
		"tpl on itself":                      {[]option{plain("a.b", `"{{ tpl .Values.c . }}"`), plain("c", `["{{ tpl (toYaml $.Values.a) $ }}"]`)}, "never end"},
	} {
		t.Run(name, func(t *testing.T) {
			values, err := newValues(tc.options)
			got := fmt.Sprint(err)
			if err == nil {
				text, _ := json.Marshal(values.ForHelm())
				got = string(text)
			}
			if !strings.Contains(got, tc.want) {
				t.Errorf("have %s, want %s", got, tc.want)
			}
		})
	}
}

func FuzzOptionName(f *testing.F) {
	for _, name := range []string{"a.b", `a\.b`, "l[1].x", `a\`, "[0]", "a[", "a[0]b", "ü.é"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if path, err := parseName(name); err == nil {
			if tree, err := path.set(map[string]any{}, "v"); err != nil || path.get(tree) != "v" {
				t.Errorf("%q gives %v, %v", name, tree, err)
			}
		}
	})
}

func TestComparisonNamesOptionsAndNoPartOfASecret(t *testing.T) {
	for name, tc := range map[string]struct {
		options []option
		stored  string
		byGraft bool
		want    Comparison
	}{
		"equal":               {options: []option{plain("a.b", "1.0")}, stored: `{"a":{"b":1}}`},
		"a rounded integer":   {options: []option{plain("n", "9007199254740993")}, stored: `{"n":9007199254740992}`, want: Comparison{Changed: []string{"n"}}},
		"a dropped value":     {options: []option{plain("a.b", "1")}, stored: `{"a":{"b":1,"c.d":2}}`, want: Comparison{Changed: []string{`a.c\.d`}}},
		"typed by Flux":       {options: []option{secret("n", "123"), secret("b", "True"), secret("q", `"x"`)}, stored: `{"n":123,"b":true,"q":"x"}`, want: Comparison{Retyped: []string{"n", "b", "q"}}},
		"quotes added later":  {options: []option{secret("q", `"x"`)}, stored: `{"q":"x"}`, byGraft: true, want: Comparison{Changed: []string{"q"}}},
		"split apart by Flux": {options: []option{secret("s", "x,part=z")}, stored: `{"s":"x","part":"z"}`, want: Comparison{Changed: []string{unnamedValue, "s"}}},
	} {
		t.Run(name, func(t *testing.T) {
			revision := &Revision{Version: 1, Config: parse(tc.stored).(map[string]any)}
			if tc.byGraft {
				revision.Labels = map[string]string{LabelRevision: "1"}
			}
			if diff := cmp.Diff(tc.want, mustValues(t, tc.options...).Compare(revision)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestNextStepFollowsTheHistory(t *testing.T) {
	target := &Target{Plugin: &greenhouse.Plugin{}, Values: mustValues(t, plain("v", `"new"`))}
	// Each revision is status:value, then optionally :attempt or :rollback.
	for history, want := range map[string]Operation{
		"":                                   Install,
		"uninstalled:new":                    Install,
		"deployed:new":                       Keep,
		"deployed:old":                       Upgrade,
		"pending-install:new":                Unlock,
		"deployed:old uninstalling:old":      Unlock,
		"failed:new:3":                       Install,
		"failed:new:4":                       GiveUp,
		"failed:old:4":                       Install,
		"deployed:old failed:new:4":          Rollback,
		"deployed:new failed:old:1":          Upgrade,
		"failed:new:1 deployed:old:rollback": Upgrade,
		"failed:new:4 deployed:old:rollback": GiveUp,
		"failed:old:4 deployed:new:rollback": Keep,
		"deployed:old failed:new:4 failed:old:rollback": GiveUp,
	} {
		var revisions History
		for i, text := range strings.Fields(history) {
			parts := append(strings.Split(text, ":"), "")
			r := &Revision{Version: i + 1, Config: map[string]any{"v": parts[1]}}
			r.Labels = map[string]string{LabelRevision: fmt.Sprint(i + 1), LabelAttempt: parts[2], LabelReset: target.ResetToken()}
			if r.Info.Status = parts[0]; parts[2] == "rollback" {
				r.Info.Description = "Rollback to 1"
			}
			revisions = revisions.With(r)
		}
		if got := target.Next(revisions, ChartID{}).Operation; got != want {
			t.Errorf("%q: operation %d, want %d", history, got, want)
		}
	}
}

func TestExpressions(t *testing.T) {
	variables := map[string]any{"global": map[string]any{"zone": "010", "text": "${global.zone}"}}
	ten := "[0,1,2,3,4,5,6,7,8,9]"
	for expression, want := range map[string]string{
		`${global.zone}`:            `8`,
		`"${global.zone}"`:          `"010"`,
		`"${global.text}"`:          `"${global.zone}"`,
		"a: ${[1, 'x', null]}":      `{"a":[1,"x",null]}`,
		`${[9007199254740993]}`:     `[9007199254740993]`,
		`${global}`:                 `"zone":"010"`,
		`${global.zone.split('1')}`: `["0","0"]`,
		`${global.missing}`:         "no such key",
		`${1 +}`:                    "Syntax error",
		`${''}`:                     "is empty",
		"${" + strings.Repeat(ten+".map(x, ", 8) + "x" + strings.Repeat(")", 8) + "}":                    "cost limit",
		"${['" + strings.Repeat("a", 100) + "']" + strings.Repeat(".map(s, s.replace('a', s))", 4) + "}": "cost limit",
		"${[[1]]" + strings.Repeat(".map(l, [l, l, l, l])", 20) + "}":                                    "cost limit",
		strings.Repeat("${'"+strings.Repeat("a", 4000)+"'}", 70):                                         "longer than",
		strings.Repeat("[{a: ", 100) + strings.Repeat("}]", 100):                                         `[{"a":null}]`,
		strings.Repeat("[{a: ", 100) + "[]" + strings.Repeat("}]", 100):                                  "limit of 200 levels",
		strings.Repeat("${1}", 1001):                                                                     "more than 1000 placeholders",
		"[&a " + strings.Repeat("a", 100_000) + strings.Repeat(",*a", 200) + "]":                         "aliases expand",
	} {
		result, err := evaluator{}.evaluate(expression, variables)
		got := fmt.Sprint(err)
		if err == nil {
			got = string(result.Raw)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%.60s gives %.200s, want %s", expression, got, want)
		}
	}
}

func TestAnOrganizationsPluginGetsNoLabels(t *testing.T) {
	for kind, want := range map[string]int{"Organization": 0, "PluginPreset": 2} {
		plugin := &greenhouse.Plugin{}
		plugin.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}}
		if Default(plugin, nil); len(plugin.Labels) != want || len(plugin.Finalizers) != 1 {
			t.Errorf("under a controller of kind %s, a Plugin gets %v and %v", kind, plugin.Labels, plugin.Finalizers)
		}
	}
}

func FuzzExpression(f *testing.F) {
	for _, seed := range []string{"a: ${global.a.map(x, [x + 1]).size()}", "${'a'.replace('a', 'b')}${[1].join()", "${{}}", "- ${global.a.exists(x, x > 0) ? b'a' : null}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		if result, err := (evaluator{}).evaluate(expression, map[string]any{"global": map[string]any{"a": []any{int64(1)}}}); err == nil && !json.Valid(result.Raw) {
			t.Errorf("%q gives %s", expression, result.Raw)
		}
	})
}

func TestAReleasesNameNeverChangesItsSelector(t *testing.T) {
	for name, want := range map[string]bool{"a.b-c": true, "a,owner!=x": false, "a b": false, "": false} {
		plugin := &greenhouse.Plugin{}
		if plugin.Spec.ReleaseName, plugin.Spec.ReleaseNamespace = name, "n"; HasRelease(plugin) != want {
			t.Errorf("%q is not judged %v", name, want)
		}
	}
}

func TestMaxUnavailable(t *testing.T) {
	for text, want := range map[string]int{"3": 3, " 3 ": 3, "25%": 2, "1%": 1, "100%": 10, "0": 0, "0%": 0, "-1": 0, "": 0, "1.5": 0, "half": 0} {
		preset := &greenhouse.PluginPreset{}
		preset.Annotations = map[string]string{meta.AnnotationMaxUnavailable: text}
		if got, err := maxUnavailable(preset, 10); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gives %d, %v", text, got, err)
		}
	}
}

func TestHostFromASecretIsNotExposed(t *testing.T) {
	const ingress = `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i, annotations: {greenhouse.sap/expose: "true"}}, spec: {rules: [{host: %s}]}}`
	target := &Target{
		Plugin: &greenhouse.Plugin{}, Values: mustValues(t, secret("host", "hidden"), secret("user", "grafana")),
		Definition: &Definition{Spec: &greenhouse.PluginDefinitionSpec{HelmChart: &greenhouse.HelmChartReference{Name: "grafana"}}},
	}
	exposed, condition := target.Exposed(&Revision{Manifest: fmt.Sprintf(ingress+"\n---\n"+ingress, "hidden.example.com", "grafana.example.com")})
	if len(exposed) != 1 || exposed["http://grafana.example.com"].Name != "i" || !condition.IsFalse() {
		t.Errorf("have %v, %v", exposed, condition)
	}
}
