package schema

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	strictjson "sigs.k8s.io/json"
)

func FuzzADynamicValueCrossesTheWire(f *testing.F) {
	for _, seed := range []string{`{"a": [1, "b", 0.1, true, {}], "c": []}`, `9007199254740993`, `[null]`, `1e300`, `"é"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var want any
		if strictjson.UnmarshalCaseSensitivePreserveInts([]byte(text), &want) != nil || strings.Contains(text, "-0") {
			t.Skip("no JSON, or perhaps a negative zero, which arrives as zero")
		}
		field := &Field{Kind: Any}
		message := field.Encode(want)
		if _, err := message.Unmarshal(field.Type()); err != nil {
			t.Fatalf("the protocol's library refuses %s: %v", text, err)
		}
		got, err := Decode(message)
		sent, _ := json.Marshal(JSON(want))
		received, _ := json.Marshal(JSON(got))
		if diff := cmp.Diff(string(sent), string(received)); err != nil || diff != "" {
			t.Errorf("%v (-sent +received):\n%s", err, diff)
		}
	})
}

func FuzzStoredStateIsRestoredOrRefused(f *testing.F) {
	for _, seed := range []string{
		`{"name": 1, "keys": {"a": "b"}, "block": [{"names": ["a"]}], "any": {"value": {"a": 1}, "type": ["object", {"a": "number"}]}}`,
		`{"keys": [{"cpu": "1"}], "block": {}, "gone": 1}`, `null`, `[`,
	} {
		f.Add(seed)
	}
	root := Root("", &Field{Name: "name"}, &Field{Name: "keys", Nesting: Map}, &Field{Name: "any", Kind: Any}, Block("block", "", &Field{Name: "names", Nesting: List}))
	f.Fuzz(func(t *testing.T, text string) {
		values, err := root.Restore([]byte(text))
		if err != nil {
			return
		}
		if _, err := Decode(root.Encode(values)); err != nil {
			t.Errorf("%s is restored as no message: %v", text, err)
		}
	})
}
