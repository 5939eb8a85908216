package desired

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/graft-fleet/graft/pkg/apply"
)

// Values are the Helm values of one release. They hold secrets, and must not be printed.
type Values struct {
	tree map[string]any
	// options are those that took effect.
	options []option
}

// newValues sets plain options in order, and then secrets. A secret replaces a default, and gives way to any other value.
func newValues(options []option) (*Values, error) {
	v := &Values{tree: map[string]any{}}
	explicit := map[string]any{}
	for _, secrets := range []bool{false, true} {
		for _, each := range options {
			if (each.secret != nil) != secrets {
				continue
			}
			var err error
			if each.path, err = parseName(each.name); err == nil {
				err = v.add(each, explicit)
			}
			if err != nil {
				return nil, obstacle(ReasonInvalidOption, "option %q: %v", each.name, err)
			}
		}
	}
	if err := v.checkRecursion(); err != nil {
		return nil, err
	}
	return v, nil
}

func (v *Values) add(each option, explicit map[string]any) error {
	if each.secret != nil && each.path.get(explicit) != nil {
		return nil
	}
	if each.secret == nil && !each.isDefault {
		_, _ = each.path.set(explicit, runtime.DeepCopyJSONValue(each.value)) // The tree itself reports a clash.
	}
	v.options = append(v.options, each)
	_, err := each.path.set(v.tree, runtime.DeepCopyJSONValue(each.value))
	return err
}

// ForHelm returns a copy of the values to render with.
func (v *Values) ForHelm() map[string]any {
	tree, _ := forTemplates(runtime.DeepCopyJSON(v.tree)).(map[string]any)
	return tree
}

// forTemplates turns small integers into floats, as in a values file, since charts compare them with
// floats. From a million on a template prints a float with an exponent, so those stay exact integers.
func forTemplates(node any) any {
	const exponentFrom = 1_000_000
	switch node := node.(type) {
	case int64:
		if -exponentFrom < node && node < exponentFrom {
			return float64(node)
		}
	case []any:
		for i := range node {
			node[i] = forTemplates(node[i])
		}
	case map[string]any:
		for key := range node {
			node[key] = forTemplates(node[key])
		}
	}
	return node
}

// WithoutSecrets is ForHelm with a stand-in for each secret.
func (v *Values) WithoutSecrets() map[string]any {
	tree := v.ForHelm()
	for _, each := range v.secrets() {
		_, _ = each.path.set(tree, "STAND1N") // The path is in the tree already.
	}
	return tree
}

func (v *Values) secrets() []option {
	return slices.DeleteFunc(slices.Clone(v.options), func(each option) bool { return each.secret == nil })
}

// Binary returns the secrets that are not UTF-8, which a release's JSON cannot hold. It is nil if there are none.
func (v *Values) Binary() []byte {
	var all []byte
	for _, each := range v.secrets() {
		if !utf8.ValidString(*each.secret) {
			all = fmt.Appendf(all, "%q %q\n", each.name, *each.secret)
		}
	}
	return all
}

// Digest tells values apart within the process. It must not be stored or shown.
func (v *Values) Digest() [sha256.Size]byte {
	text, _ := json.Marshal(v.tree) // It was decoded from JSON.
	return sha256.Sum256(append(text, v.Binary()...))
}

// Mask hides each secret in text, also in the forms in which charts put one into a name.
func (v *Values) Mask(text string) string {
	// Shorter text would match by chance, and so give itself away.
	const shortest = 4
	var forms []string
	for _, each := range v.secrets() {
		if plain := strings.TrimSpace(*each.secret); len(plain) >= shortest {
			raw := []byte(*each.secret)
			digest := fmt.Sprintf("%x", sha256.Sum256(raw))
			forms = append(forms, plain, strings.ToLower(plain), strings.Trim(strconv.Quote(plain), `"`),
				base64.StdEncoding.EncodeToString(raw), digest, digest[:8])
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	for _, form := range forms {
		text = strings.ReplaceAll(text, form, apply.Masked)
	}
	return text
}

// asStored returns the values as they would come back from a release's record.
func (v *Values) asStored() map[string]any {
	var stored map[string]any
	text, _ := json.Marshal(v.tree)
	_ = json.Unmarshal(text, &stored)
	return stored
}

// Comparison is how a revision's values differ from the wanted ones, by option name.
type Comparison struct {
	// Changed is empty if the revision has the wanted values, apart from those in Retyped.
	Changed []string
	// Retyped are the secrets whose text Flux read as a number, a boolean or a quoted string.
	Retyped []string
}

// Compare says how a revision's values differ.
func (v *Values) Compare(revision *Revision) Comparison {
	var result Comparison
	want := v.asStored()
	for _, each := range v.secrets() {
		stored := each.path.get(revision.Config)
		if revision.ByGraft() || reflect.DeepEqual(stored, each.path.get(want)) {
			continue
		}
		if reflect.DeepEqual(stored, asFluxReads(*each.secret)) {
			_, _ = each.path.set(want, stored)
			result.Retyped = append(result.Retyped, each.name)
		}
	}
	sameBinary := !revision.ByGraft() || bytes.Equal(revision.Binary, v.Binary())
	if sameBinary && reflect.DeepEqual(want, revision.Config) {
		return result
	}
	for _, each := range v.options {
		binary := each.secret != nil && !utf8.ValidString(*each.secret)
		if (binary && !sameBinary) || !reflect.DeepEqual(each.path.get(want), each.path.get(revision.Config)) {
			result.Changed = append(result.Changed, each.name)
		}
	}
	result.Changed = append(result.Changed, v.dropped("", want, revision.Config)...)
	if len(result.Changed) == 0 {
		result.Changed = []string{unnamedValue}
	}
	slices.Sort(result.Changed)
	result.Changed = slices.Compact(result.Changed)
	return result
}

const unnamedValue = "(a value that no option sets)"

// dropped names the stored values that are no longer wanted.
func (v *Values) dropped(prefix string, want, stored map[string]any) []string {
	var names []string
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		name := prefix + strings.ReplaceAll(key, ".", `\.`)
		wanted, found := want[key]
		inner, _ := stored[key].(map[string]any)
		switch {
		case slices.ContainsFunc(v.options, func(each option) bool { return each.name == name }):
		case found:
			wantedInner, _ := wanted.(map[string]any)
			names = append(names, v.dropped(name+".", wantedInner, inner)...)
		case slices.ContainsFunc(v.secrets(), func(each option) bool { return strings.Contains(*each.secret, key) }):
			// Flux splits a secret such as "x,y=z", and makes a key of one part.
			names = append(names, unnamedValue)
		default:
			names = append(names, name)
		}
	}
	return names
}

// asFluxReads returns what helm --set makes of a secret, where that is not a mere loss of characters.
func asFluxReads(text string) any {
	for _, quote := range []string{`"`, `'`} {
		if len(text) > 1 && strings.HasPrefix(text, quote) && strings.HasSuffix(text, quote) {
			return strings.Trim(text, `"'`)
		}
	}
	if number, err := strconv.ParseInt(text, 10, 64); err == nil && (text == "0" || text[0] != '0') {
		return number
	}
	if typed, found := map[string]any{"true": true, "false": false, "null": nil}[strings.ToLower(text)]; found {
		return typed
	}
	return text
}
