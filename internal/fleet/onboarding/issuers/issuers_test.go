package issuers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/graft-fleet/graft/internal/fleet/onboarding/issuers"
)

const header = "apiVersion: apiserver.config.k8s.io/v1beta1\nkind: AuthenticationConfiguration\n"

func entry(host, prefix string) string {
	return fmt.Sprintf("- issuer: {url: 'https://%s', audiences: [greenhouse]}\n  claimMappings: {username: {claim: sub, prefix: %q}}\n", host, prefix)
}

func config(entries ...string) string { return header + "jwt:\n" + strings.Join(entries, "") }

func parse(t *testing.T, text string) []issuers.Issuer {
	t.Helper()
	list, err := issuers.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return list
}

// merge also checks that a second merge changes nothing, and which hosts are then trusted.
func merge(t *testing.T, doc issuers.Document, writer issuers.Writer, want string, hosts ...string) issuers.Document {
	t.Helper()
	merged, err := issuers.Merge(doc, parse(t, want), writer)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := issuers.Merge(merged, parse(t, want), writer); err != nil || again != merged {
		t.Errorf("a second merge gives %+v (error: %v), not %+v", again, err, merged)
	}
	if got := strings.ReplaceAll(strings.Join(issuers.URLs(parse(t, merged.Text)), " "), "https://", ""); got != strings.Join(hosts, " ") {
		t.Errorf("trusted: %q, want %q", got, hosts)
	}
	return merged
}

var ours, theirs = issuers.Writer{Name: "a/ci", UID: "1"}, issuers.Writer{Name: "b/ci", UID: "2"}

func TestMergeAddsToADocumentHoweverItWasSaved(t *testing.T) {
	for name, text := range map[string]string{
		"empty":                      "",
		"without a list":             header,
		"with a null list":           header + "jwt:\n",
		"with an empty list":         header + "jwt: []\n",
		"as JSON":                    `{"apiVersion":"apiserver.config.k8s.io/v1beta1","kind":"AuthenticationConfiguration","jwt":[]}`,
		"with CRLF, a BOM and a ---": "\ufeff---\r\n" + strings.ReplaceAll(header, "\n", "\r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			doc := merge(t, issuers.Document{Text: text}, ours, config(entry("hub", "x:")), "hub")
			if !strings.Contains(doc.Text, "v1beta1") || strings.HasPrefix(doc.Text, "{") {
				t.Errorf("Gardener would refuse:\n%s", doc.Text)
			}
			merge(t, doc, ours, config())
		})
	}
}

func TestMergeKeepsWhatItDoesNotKnowAndCarriesOnlyIssuers(t *testing.T) {
	doc := issuers.Document{Text: config("# Staff.\n"+entry("staff", "s:")+"  future: 1\n") + "anonymous: {enabled: false}\n"}
	doc = merge(t, doc, ours, config(entry("hub", "x:")+"  newer: 'no'\n")+"other: 1\n", "hub", "staff")
	for _, part := range []string{"# Staff.", "future: 1", "anonymous:", `newer: "no"`} {
		if !strings.Contains(doc.Text, part) || strings.Contains(doc.Text, "other") {
			t.Errorf("want %q and no other hub field in:\n%s", part, doc.Text)
		}
	}
}

func TestIssuerThatWasThereBeforeIsOverwrittenButNeverRemoved(t *testing.T) {
	doc := merge(t, issuers.Document{Text: config(entry("hub", "old:"))}, ours, config(entry("hub", "new:")), "hub")
	if !strings.Contains(doc.Text, "new:") {
		t.Errorf("the hub's entry did not win:\n%s", doc.Text)
	}
	if doc = merge(t, doc, ours, config(), "hub"); doc.Record != "" {
		t.Errorf("a record is left: %s", doc.Record)
	}
}

func TestSharedIssuerGoesWithItsLastWriter(t *testing.T) {
	hub := config(entry("hub", "x:"))
	doc := merge(t, merge(t, issuers.Document{}, ours, hub, "hub"), theirs, hub, "hub")
	changed := config(entry("hub", "y:"))
	doc = merge(t, merge(t, doc, theirs, changed, "hub"), ours, changed, "hub")
	merge(t, merge(t, doc, ours, config(), "hub"), theirs, config())
}

func TestWritersThatDisagreeDoNotTakeTurns(t *testing.T) {
	doc := merge(t, issuers.Document{}, ours, config(entry("hub", "x:")), "hub")
	if _, err := issuers.Merge(doc, parse(t, config(entry("hub", "y:"))), theirs); err == nil || !strings.Contains(err.Error(), ours.Name) {
		t.Errorf("got %v, want an error that names the first writer", err)
	}
}

func TestNamesakeInAnotherHubKeepsItsIssuerAndASuccessorInherits(t *testing.T) {
	doc := merge(t, issuers.Document{}, ours, config(entry("hub", "x:")), "hub")
	doc = merge(t, doc, issuers.Writer{Name: ours.Name, UID: "3"}, config(entry("staging", "x:")), "hub", "staging")
	merge(t, doc, issuers.Writer{Name: ours.Name, UID: "4", Known: []string{"https://hub"}}, config(), "staging")
}

func TestParseNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"# Nothing yet.":                             "set kind",
		"kind: ConfigMap":                            "set kind",
		header + "jwt:\n\t- a":                       "line 4",
		header + "jwt: []\njwt: []":                  "already defined",
		config("- issuer: {url: 'http://hub'}\n"):    "jwt[0].issuer.url",
		config(entry("hub", "a"), entry("hub", "b")): "listed twice",
	} {
		if _, err := issuers.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestUsernamePrefix(t *testing.T) {
	mapped := func(username string) string {
		return "- issuer: {url: 'https://hub', audiences: [greenhouse]}\n  claimMappings: {username: " + username + "}\n"
	}
	people := strings.ReplaceAll(entry("people", "staff:"), "greenhouse", "kubectl")
	const refused = "refused"
	for name, tc := range map[string]struct {
		entries []string
		want    string
	}{
		"another audience is not the hub's": {[]string{people}, "greenhouse:"},
		"the hub's prefix is taken":         {[]string{people, entry("hub", "hub:")}, "hub:"},
		"it may be empty":                   {[]string{entry("hub", "")}, ""},
		"or part of a plain expression":     {[]string{mapped(`{expression: "'hub:' + claims.sub"}`)}, "hub:"},
		"the usual one wins among several":  {[]string{entry("a", "a:"), entry("b", "greenhouse:")}, "greenhouse:"},
		"two others are not guessed from":   {[]string{entry("a", "a:"), entry("b", "b:")}, refused},
		"nor is another claim":              {[]string{mapped("{claim: email, prefix: ''}")}, refused},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := issuers.UsernamePrefix(parse(t, config(tc.entries...)))
			if err != nil {
				got = refused
			}
			if got != tc.want {
				t.Errorf("got %q (error: %v), want %q", got, err, tc.want)
			}
		})
	}
}
