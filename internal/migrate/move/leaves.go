package move

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/graft-fleet/graft/internal/migrate/drift"
	"github.com/graft-fleet/graft/pkg/ownership"
)

const keyBytes, valueBytes = 4, 5

// leaf is a value without parts that have names. A list whose items have none is one leaf.
type leaf struct {
	// key is a digest of the names that lead to it, and so does not depend on the order of a list.
	key   string
	path  ownership.Path
	value any
	// mapDepth is how many steps of the path come before the first list.
	mapDepth int
	// secret says that no digest of the value may be kept.
	secret bool
}

var identity = []ownership.Path{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}}

// leavesOf returns the leaves of an object, apart from its identity.
func leavesOf(object map[string]any) (leaves []leaf) {
	secret := ownership.HoldsSecrets(object)
	var walk func(names ownership.Path, at leaf)
	walk = func(names ownership.Path, at leaf) {
		fields, _ := at.value.(map[string]any)
		for name, field := range fields {
			next := leaf{path: at.path.With(name), value: field, mapDepth: at.mapDepth}
			if at.mapDepth == len(at.path) {
				next.mapDepth++
			}
			walk(names.With(name), next)
		}
		var keys []string
		items, _ := at.value.([]any)
		if len(items) > 0 {
			keys, _ = drift.KeysOf(at.path[len(at.path)-1], items)
		}
		for i, key := range keys {
			walk(names.With(key), leaf{path: at.path.With(strconv.Itoa(i)), value: items[i], mapDepth: at.mapDepth})
		}
		if len(fields)+len(keys) == 0 && len(at.path) > 0 && !slices.ContainsFunc(identity, at.path.HasPrefix) {
			sum := sha256.Sum256([]byte(names.Pointer()))
			at.key, at.secret = string(sum[:keyBytes]), secret && !at.path.HasPrefix(ownership.Path{"metadata", "labels"})
			leaves = append(leaves, at)
		}
	}
	walk(nil, leaf{value: object})
	return leaves
}

// isScale reports whether the leaf may be one that scaling sets, which the server records with no time, or not at all.
func (l leaf) isScale() bool {
	switch l.value.(type) {
	case int64, float64, json.Number:
		return len(l.path) == 2 && l.path[0] == "spec"
	}
	return false
}

func valueDigest(value any) []byte {
	raw, _ := json.Marshal(value) // It was decoded from JSON.
	sum := sha256.Sum256(raw)
	return sum[:valueBytes]
}

// items returns the pointers of the list items that the leaf is in.
func (l leaf) items() (pointers []string) {
	for end := l.mapDepth; end < len(l.path); end++ {
		if _, err := strconv.Atoi(l.path[end]); err == nil {
			pointers = append(pointers, l.path[:end+1].Pointer())
		}
	}
	return pointers
}

// digestsOf returns each leaf's key and the digest of its value, which is zero for a secret.
func digestsOf(leaves []leaf) []byte {
	entries := make([][]byte, len(leaves))
	for i, l := range leaves {
		digest := make([]byte, valueBytes)
		if !l.secret {
			digest = valueDigest(l.value)
		}
		entries[i] = append([]byte(l.key), digest...)
	}
	slices.SortFunc(entries, bytes.Compare)
	return slices.Concat(entries...)
}

func byKey(leaves []leaf) map[string]leaf {
	found := make(map[string]leaf, len(leaves))
	for _, l := range leaves {
		found[l.key] = l
	}
	return found
}
