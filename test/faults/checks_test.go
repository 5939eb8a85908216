package faults

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	// planted starts every secret value.
	planted = "pl4nted-s3cret"
	// personsValue is valid as a label, and as base64.
	personsValue = "bWluZSEh"
)

type personsKey struct {
	object objectID
	path   []string
}

func differences(calm, rough state) (err error) {
	for _, id := range calm.ids() {
		if rough[id].raw == nil {
			err = errors.Join(err, fmt.Errorf("%s is missing after faults", id))
		} else if encode(calm[id].plain) != encode(rough[id].plain) {
			err = errors.Join(err, fmt.Errorf("%s differs (-without faults +with):\n%s", id, cmp.Diff(calm[id].plain, rough[id].plain)))
		}
	}
	for _, id := range rough.ids() {
		if calm[id].raw == nil {
			err = errors.Join(err, fmt.Errorf("%s is left over after faults", id))
		}
	}
	return err
}

func lostKeys(keys []personsKey, s state) (err error) {
	for _, key := range keys {
		var value string
		if obj := s[key.object].raw; obj != nil {
			value, _, _ = unstructured.NestedString(obj.Object, key.path...)
		}
		if value != personsValue {
			err = errors.Join(err, fmt.Errorf("%s has lost the person's key %s", key.object, strings.Join(key.path, ".")))
		}
	}
	return err
}

// needlessDeletions rests on the scripts, which never use a name again. So what the calm run has, had no cause to go.
func needlessDeletions(deleted []objectID, calm state) (err error) {
	for _, id := range deleted {
		if calm[id].raw != nil {
			err = errors.Join(err, fmt.Errorf("%s was deleted without cause", id))
		}
	}
	return err
}

func recreations(before, after state, restored []objectID) (err error) {
	for _, id := range before.ids() {
		if now := after[id].raw; now != nil && now.GetUID() != before[id].raw.GetUID() && !id.isRecord() && !slices.Contains(restored, id) {
			err = errors.Join(err, fmt.Errorf("%s was recreated", id))
		}
	}
	return err
}

func leaksIn(s state) (err error) {
	for id, obj := range s {
		err = errors.Join(err, leak("the metadata or status of "+id.String(), encode([]any{obj.raw.Object["metadata"], obj.raw.Object["status"]})))
	}
	return err
}

// leak finds a planted value as text, and at any place inside base64.
func leak(where, text string) error {
	forms := []string{planted}
	for start := range 3 {
		whole := planted[start:]
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3])))
	}
	for _, form := range forms {
		if at := strings.Index(text, form); at >= 0 {
			return fmt.Errorf("%s has a secret value: %s", where, text[max(0, at-200):min(len(text), at+50)])
		}
	}
	return nil
}

func TestEachCheckCanFail(t *testing.T) {
	id := objectID{"hub", "secrets", "RUN", "db"}
	key := personsKey{id, []string{"metadata", "labels", "mine"}}
	with := func(run string, value any, path ...string) state {
		raw := &unstructured.Unstructured{Object: map[string]any{"kind": "Secret", "metadata": map[string]any{
			"namespace": run, "uid": "0b0b0b0b-1111-2222-3333-444444444444", "labels": map[string]any{"mine": personsValue},
		}}}
		if err := unstructured.SetNestedField(raw.Object, value, path...); err != nil {
			t.Fatal(err)
		}
		return state{id: {raw, plain(raw, strings.NewReplacer(run, "RUN"))}}
	}
	inBase64 := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	calm := with("calm", "2026-01-01T00:00:00Z", "status", "since")
	later := with("rough", "2026-01-01T00:00:07Z", "status", "since")
	successor := with("rough", "0c0c0c0c-1111-2222-3333-444444444444", "metadata", "uid")

	if err := errors.Join(differences(calm, later), lostKeys([]personsKey{key}, later), needlessDeletions([]objectID{id}, state{}),
		recreations(calm, later, nil), recreations(calm, successor, []objectID{id}), leaksIn(with("rough", inBase64(planted), "data", "password"))); err != nil {
		t.Errorf("a sound run fails: %v", err)
	}
	for name, err := range map[string]error{
		"another status":           differences(calm, with("rough", "never", "status", "since")),
		"other data":               differences(with("calm", inBase64("new"), "data", "password"), with("rough", inBase64("old"), "data", "password")),
		"a missing object":         differences(calm, state{}),
		"an object left over":      differences(state{}, later),
		"a dropped key":            lostKeys([]personsKey{key}, with("rough", map[string]any{}, "metadata", "labels")),
		"a key gone with its host": lostKeys([]personsKey{key}, state{}),
		"a needless deletion":      needlessDeletions([]objectID{id}, calm),
		"a recreation":             recreations(calm, successor, nil),
		"a value in an annotation": leaksIn(with("rough", planted+"-1", "metadata", "annotations", "note")),
		"a value in a status":      leaksIn(with("rough", "refused "+planted, "status", "message")),
		"base64":                   leak("a log", inBase64(planted)),
		"base64, one byte on":      leak("a log", inBase64("a"+planted)),
		"base64, two bytes on":     leak("a log", inBase64("ab"+planted)),
	} {
		if err == nil {
			t.Errorf("%s goes unnoticed", name)
		}
	}
}
