package plugin_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	greenhouse "github.com/graft-fleet/graft/api/greenhouse/v1alpha1"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func TestDefaultsAndClusterMetadataAreNeverStored(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a", greenhouse.LabelPrefixMetadata+"region", "eu")
	w.define()
	w.declare(greenhouse.PluginOption{Name: "greeting", Type: "int", Default: raw("1")})
	p := w.newPlugin("p", "a", value("global.greenhouse.metadata.stale", `"x"`), value("global.greenhouse.teamNames", `["t"]`), value("kept", "true"))
	p.Labels = pairs(greenhouse.LabelOwnedBy, "team")
	w.create(p)
	w.start()
	const global = `{"greenhouse":{"baseDomain":"example.com","clusterName":"a",%s"organizationName":%q,"ownedBy":"team"}}`
	a.awaitData("p", "global", fmt.Sprintf(global, `"metadata":{"region":"eu"},`, w.org))

	w.declare(greenhouse.PluginOption{Name: "greeting", Type: "int", Default: raw("5")})
	a.awaitData("p", "greeting", "5")
	edit(w, "a", func(c *greenhouse.Cluster) { c.Labels = nil })
	a.awaitData("p", "global", fmt.Sprintf(global, "", w.org))
	a.awaitData("p", "values", `{"kept":true}`)
	if p = w.awaitPlugin("p", "OwnerLabelSet=False/OwnerLabelNotExistingTeam"); len(p.Spec.OptionValues) != 3 {
		t.Errorf("options were stored: %v", p.Spec.OptionValues)
	}
}

func TestEveryOptionTypeIsCheckedAndIntegersAreExact(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define("templates/float.yaml", `{{ if gt .Values.small 1.5 }}{apiVersion: v1, kind: ConfigMap, metadata: {name: compared}}{{ end }}`)
	w.declare(
		greenhouse.PluginOption{Name: "greeting", Type: "int", Required: true}, greenhouse.PluginOption{Name: "b", Type: "bool"},
		greenhouse.PluginOption{Name: "l", Type: "list"}, greenhouse.PluginOption{Name: "m", Type: "map"},
		greenhouse.PluginOption{Name: "s", Type: "string"}, greenhouse.PluginOption{Name: "v", Type: "secret"})
	preset := w.newPreset()
	w.create(preset)
	w.start()
	w.awaitPlugin("app-a", "HelmReleaseCreated=False/PluginOptionValueInvalid", `"greeting" is required`)
	set := func(items ...string) {
		edit(w, "app", func(p *greenhouse.PluginPreset) {
			p.Spec.Plugin.OptionValues = nil
			for i := 0; i < len(items); i += 2 {
				p.Spec.Plugin.OptionValues = append(p.Spec.Plugin.OptionValues, greenhouse.PresetOptionValue{Name: items[i], Value: raw(items[i+1])})
			}
		})
	}
	set("greeting", `"7"`)
	w.awaitPlugin("app-a", "Ready=False/PluginOptionValueInvalid", "has type string")
	a.wantUntouched()

	rest := []string{"b", "false", "l[1].x", "1", "m.k", `"<k>"`, "m", `{"z":1,"a.b":2.50}`, "s", `"a,b"`, "v", `"vault+kvv2:///x"`, "small", "2"}
	set(append(rest, "greeting", "9007199254740992")...)
	a.awaitData("app", "greeting", "9007199254740992")
	set(append(rest, "greeting", "9007199254740993")...)
	a.awaitData("app", "greeting", "9007199254740993")
	a.awaitData("app", "values", `{"b":false,"l":[null,{"x":1}],"m":{"a.b":2.5,"k":"\u003ck\u003e","z":1},"s":"a,b","small":2,"v":"vault+kvv2:///x"}`)
	w.awaitRevision("app-a", 2)
	w.awaitPreset("Ready=True")
	if a.configMap("compared") == nil {
		t.Error("a small integer does not compare with a float, as it does in a values file")
	}
	w.restartQuietly(a)
}

func TestSecretWinsOverADefaultKeepsItsBytesAndUpgradesOnChange(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define("templates/app.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: p}, data: {bytes: "{{ b64enc .Values.greeting }}", flag: "{{ if .Values.flag }}on{{ else }}off{{ end }}"}}`)
	w.declare(greenhouse.PluginOption{Name: "greeting", Type: "string", Default: raw(`"default"`)}, greenhouse.PluginOption{Name: "flag", Type: "bool"})
	w.create(w.newPlugin("p", "a", fromSecret("greeting", "text"), fromSecret("flag", "flag")))
	w.start()
	w.awaitPlugin("p", "HelmReleaseCreated=False/OptionValueResolutionFailed", `Secret "values" does not exist`)
	texts := []string{"a,b", "x,y=z", `back\slash`, "123", "abc", `"abc"`, "two\nlines\n", "\xff\x00", "\xfe\x00"}
	for _, text := range texts {
		w.secret("text", text, "flag", "false\n")
		a.awaitData("p", "bytes", base64.StdEncoding.EncodeToString([]byte(text)))
	}
	a.awaitData("p", "flag", "off")
	w.awaitRevision("p", len(texts))
	w.restartQuietly(a)
}

func TestSecretsReachNoStatusOrEvent(t *testing.T) {
	const secret = "hunter2 Is/Secret"
	for name, tc := range map[string]struct{ file, text, want string }{
		"a template quotes it":        {"templates/x.yaml", `{{ fail (upper .Values.password) }}`, "app/templates/x.yaml:1"},
		"a template fails without it": {"templates/x.yaml", `{{ required "give me a host" .Values.host }}`, "give me a host"},
		"the server quotes it":        {"templates/x.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: x, labels: {a: "{{ upper .Values.password }}"}}}`, "metadata.labels"},
		"it is a name":                {"templates/x.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Values.password }}"}}`, "(sensitive)"},
		"the schema quotes it":        {"values.schema.json", `{"properties": {"password": {"pattern": "^x$"}}}`, "/password (pattern)"},
		"it breaks the YAML":          {"templates/x.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {a: *{{ .Values.password }}}}`, "withheld"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.cluster("a")
			w.define(tc.file, tc.text)
			w.secret("password", secret)
			w.create(w.newPlugin("p", "a", fromSecret("password", "password")))
			w.start()
			p := w.awaitPlugin("p", "HelmReleaseDeployed=False", tc.want)
			seen, _ := json.Marshal([]any{p, w.awaitEvent("InstallFailed")})
			for _, form := range []string{"hunter2", base64.StdEncoding.EncodeToString([]byte(secret)), fmt.Sprintf("%.4x", sha256.Sum256([]byte(secret)))} {
				if strings.Contains(strings.ToLower(string(seen)), strings.ToLower(form)) {
					t.Errorf("%s is in %s", form, seen)
				}
			}
		})
	}
}

func (w *world) awaitEvent(reason string) (events corev1.EventList) {
	w.Helper()
	w.eventually(func() error {
		w.must(w.client.List(w.Context(), &events, client.InNamespace(w.org)))
		for _, event := range events.Items {
			if event.Reason == reason {
				return nil
			}
		}
		return fmt.Errorf("no event %s among %v", reason, events.Items)
	})
	return events
}

func TestOverridesAndExpressionsFollowTheFeatureFlags(t *testing.T) {
	w := newWorld(t)
	a, b := w.cluster("a", greenhouse.LabelPrefixMetadata+"zone", "010"), w.cluster("b")
	w.options.AdminNamespace = sandboxtest.Namespace(t, w.hub)
	w.define()
	preset := w.newPreset()
	preset.Spec.Plugin.OptionValues = []greenhouse.PresetOptionValue{{Name: "greeting", Expression: new(`"${global.greenhouse.metadata.zone}-${global.greenhouse.clusterName.upperAscii()}"`)}}
	w.create(preset)
	w.start()
	a.awaitData("app", "greeting", "010-A")
	w.awaitPreset("PluginFailed=True/PluginReconcileFailed", "app-b", "no such key")

	edit(w, "app", func(p *greenhouse.PluginPreset) {
		p.Spec.ClusterOptionOverrides = []greenhouse.ClusterOptionOverride{
			{ClusterName: "b", Overrides: []greenhouse.PresetOptionValue{{Name: "greeting", Value: raw(`"first"`)}, {Name: "added", Expression: new("${[1, 2]}")}}},
			{ClusterName: "b", Overrides: []greenhouse.PresetOptionValue{{Name: "greeting", Value: raw(`"second"`)}}},
		}
	})
	b.awaitData("app", "greeting", "first")
	b.awaitData("app", "values", `{"added":[1,2]}`)
	w.awaitPreset("Ready=True")

	flags := &corev1.ConfigMap{Data: pairs("pluginPreset", "expressionEvaluationEnabled: false")}
	flags.Namespace, flags.Name = w.options.AdminNamespace, "greenhouse-feature-flags"
	w.create(flags)
	annotate[greenhouse.PluginPreset](w, "app", greenhouse.AnnotationReconcile, "1")
	w.awaitPreset("Ready=False", "expressions are off")
	a.wantRevisions("app", "deployed")
	flags.Data["pluginPreset"] = "expressionEvaluationEnabled: true"
	w.must(w.client.Update(t.Context(), flags))
	annotate[greenhouse.PluginPreset](w, "app", greenhouse.AnnotationReconcile, "2")
	w.awaitPreset("Ready=True")
}

func TestInjectedValueSatisfiesARequiredOption(t *testing.T) {
	w := newWorld(t)
	w.cluster("a")
	w.define()
	w.declare(greenhouse.PluginOption{Name: "global.greenhouse.clusterName", Type: greenhouse.OptionString, Required: true})
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitPlugin("p", "Ready=True")
}

func TestForgottenDomainFlagUpgradesNothing(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define()
	w.create(w.newPlugin("p", "a"))
	w.start()
	w.awaitPlugin("p", "Ready=True")
	w.stop()
	w.options.DNSDomain = ""
	w.start()
	w.awaitPlugin("p", "Ready=False/DNSDomainMissing", "example.com", "--dns-domain")
	w.stop()
	w.options.DNSDomain = "example.com"
	w.start()
	w.awaitPlugin("p", "Ready=True")
	a.wantRevisions("p", "deployed")
}

func TestPresetEditKeepsNullsAndLargeIntegers(t *testing.T) {
	w := newWorld(t)
	a := w.cluster("a")
	w.define()
	preset := w.newPreset(greenhouse.AnnotationPropagateLabels, "a.example/*")
	preset.Labels = pairs("a.example/old", "1")
	w.create(preset)
	w.start()
	w.awaitPreset("Ready=True")
	const probe = `{"httpGet":null,"n":9007199254740993}`
	w.must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		preset = get[greenhouse.PluginPreset](w, "app")
		preset.Labels, preset.Spec.Plugin.OptionValues = pairs("a.example/new", "1"), []greenhouse.PresetOptionValue{{Name: "probe", Value: raw(probe)}}
		return w.client.Update(t.Context(), preset)
	}))
	p := w.awaitRevision("app-a", 2)
	if got := string(p.Spec.OptionValues[0].Value.Raw); got != probe || p.Labels["a.example/old"] != "" || p.Labels["a.example/new"] != "1" {
		t.Errorf("have %s and %v", got, p.Labels)
	}
	w.restartQuietly(a)
}
