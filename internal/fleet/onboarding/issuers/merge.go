package issuers

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// emptyConfig has the newest version that Gardener's admission accepts.
const emptyConfig = "apiVersion: apiserver.config.k8s.io/v1beta1\nkind: " + kind + "\n"

// Document is a Shoot's configuration, and the record of who put which issuer into it.
type Document struct{ Text, Record string }

// Writer is the CareInstruction that merges.
type Writer struct {
	// Name is its namespace and name, which another hub may use too. UID tells them apart.
	Name, UID string
	// Known are the URLs that it has wanted before, also under an earlier UID.
	Known []string
	// OwnsDocument says that the document was made for it, so that Known issuers are its own without a record.
	OwnsDocument bool
}

// claim records that a writer wants an issuer.
type claim struct {
	URL         string `json:"url"`
	Instruction string `json:"instruction"`
	UID         string `json:"uid"`
	Digest      string `json:"digest"`
	// Added is false for an issuer that was there before, which is never removed.
	Added bool `json:"added,omitempty"`
}

func (w Writer) made(c claim) bool {
	return c.UID == w.UID || (c.Instruction == w.Name && slices.Contains(w.Known, c.URL))
}

// merger holds a merge in progress.
type merger struct {
	writer       Writer
	live         []Issuer
	mine, others []claim
	// kept are the writer's claims afterwards.
	kept   []claim
	set    []Issuer
	remove []string
}

// Merge returns the document with the wanted issuers, and without those that the writer added and no longer wants.
// Everything else stays, comments included. A document that already means the same is returned as it is.
func Merge(doc Document, want []Issuer, writer Writer) (Document, error) {
	text := doc.Text
	if strings.TrimSpace(text) == "" {
		text = emptyConfig
	}
	live, err := Parse(text)
	if err != nil {
		return doc, err
	}
	m := &merger{writer: writer, live: live}
	var claims []claim
	if json.Unmarshal([]byte(doc.Record), &claims) != nil {
		claims = nil // An unreadable record proves nothing.
	}
	for _, c := range claims {
		if writer.made(c) {
			m.mine = append(m.mine, c)
		} else {
			m.others = append(m.others, c)
		}
	}
	for _, issuer := range want {
		if err := m.ensure(issuer); err != nil {
			return doc, err
		}
	}
	m.dropUnwanted(want)

	if len(m.set)+len(m.remove) > 0 {
		if doc.Text, err = m.rewrite(text); err != nil {
			return doc, err
		}
	}
	doc.Record = encodeClaims(slices.Concat(m.kept, m.others))
	return doc, nil
}

func claimsOn(claims []claim, url string) []claim {
	return slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return c.URL != url })
}

func anyAdded(claims []claim) bool {
	return slices.ContainsFunc(claims, func(c claim) bool { return c.Added })
}

func (m *merger) ensure(issuer Issuer) error {
	mine, others := claimsOn(m.mine, issuer.URL), claimsOn(m.others, issuer.URL)
	next := claim{URL: issuer.URL, Instruction: m.writer.Name, UID: m.writer.UID, Digest: issuer.Digest, Added: anyAdded(mine) || anyAdded(others)}
	switch at := indexOf(m.live, issuer.URL); {
	case at < 0:
		next.Added = true
		m.set = append(m.set, issuer)
	case m.live[at].Digest != issuer.Digest:
		// Only a change on the writer's own side may replace what another writer wants, or the two would never stop.
		holder := slices.IndexFunc(others, func(c claim) bool { return c.Digest == m.live[at].Digest })
		if holder >= 0 && (len(mine) == 0 || mine[0].Digest == issuer.Digest) {
			return fmt.Errorf("CareInstruction %s configures issuer %s differently; make the two entries equal", others[holder].Instruction, issuer.URL)
		}
		next.Added = next.Added || m.writer.OwnsDocument
		m.set = append(m.set, issuer)
	case len(mine)+len(others) == 0:
		return nil
	case len(mine) > 0 && mine[0].Digest == issuer.Digest:
		next = mine[0]
	}
	m.kept = append(m.kept, next)
	return nil
}

func (m *merger) dropUnwanted(want []Issuer) {
	for _, issuer := range m.live {
		added := anyAdded(claimsOn(m.mine, issuer.URL)) || (m.writer.OwnsDocument && slices.Contains(m.writer.Known, issuer.URL))
		if added && indexOf(want, issuer.URL) < 0 && len(claimsOn(m.others, issuer.URL)) == 0 {
			m.remove = append(m.remove, issuer.URL)
		}
	}
}

func (m *merger) rewrite(text string) (string, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return "", err
	}
	root := document.Content[0]
	list := jwtList(root)
	if len(list.Content) != len(m.live) {
		return "", errors.New("its jwt list comes from a YAML alias; write the list out")
	}
	for _, issuer := range m.set {
		entry := &yaml.Node{}
		if err := entry.Encode(issuer.content); err != nil {
			return "", err
		}
		if at := indexOf(m.live, issuer.URL); at >= 0 {
			entry.HeadComment, list.Content[at] = list.Content[at].HeadComment, entry
		} else {
			list.Content = append(list.Content, entry)
		}
	}
	for at, issuer := range slices.Backward(m.live) {
		if slices.Contains(m.remove, issuer.URL) {
			list.Content = slices.Delete(list.Content, at, at+1)
		}
	}
	// Kubernetes takes a text that starts with a brace for JSON, which YAML's flow style is not.
	root.Style, list.Style = 0, 0
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := errors.Join(encoder.Encode(&document), encoder.Close()); err != nil {
		return "", err
	}
	if _, err := Parse(out.String()); err != nil {
		return "", fmt.Errorf("another entry depends on a YAML anchor in the hub's; write it out: %w", err)
	}
	return out.String(), nil
}

// jwtList returns the node of the jwt list, which it adds if need be.
func jwtList(root *yaml.Node) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for i := 0; i < len(root.Content); i += 2 {
		if root.Content[i].Value != "jwt" {
			continue
		}
		if root.Content[i+1].Kind != yaml.SequenceNode {
			root.Content[i+1] = list
		}
		return root.Content[i+1]
	}
	root.Content = append(root.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "jwt"}, list)
	return list
}

func encodeClaims(claims []claim) string {
	if len(claims) == 0 {
		return ""
	}
	slices.SortFunc(claims, func(a, b claim) int { return cmp.Or(cmp.Compare(a.URL, b.URL), cmp.Compare(a.UID, b.UID)) })
	record, _ := json.Marshal(claims) // Strings always encode.
	return string(record)
}
