package engine

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/graft-fleet/graft/internal/terraform/schema"
)

var noted = schema.Identity{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "web"}

func TestANoteCountsOnlyForItsOwnStateAndOnceItsWriterHasDied(t *testing.T) {
	die := func(j *Journal) error { return j.lock.Close() }
	dieAndWrite := func(name, text string) func(*Journal) error {
		return func(j *Journal) error {
			if err := die(j); err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(os.Getenv("TF_DATA_DIR"), name), []byte(text), 0o600)
		}
	}
	for name, tc := range map[string]struct {
		then   func(writer *Journal) error
		server string
		want   int
	}{
		"a killed writer":  {die, "a", 1},
		"a living writer":  {func(*Journal) error { return nil }, "a", 0},
		"a clean exit":     {func(j *Journal) error { j.Close(); return nil }, "a", 0},
		"another server":   {die, "b", 0},
		"the same by name": {dieAndWrite("environment", "default\n"), "a", 1},
		"other workspace":  {dieAndWrite("environment", "prod"), "a", 0},
		"another backend":  {dieAndWrite("terraform.tfstate", `{"backend": {"config": {"key": "prod"}}}`), "a", 0},
		"a month later": {func(j *Journal) error {
			if err := die(j); err != nil {
				return err
			}
			return os.Chtimes(j.own, time.Time{}, time.Now().AddDate(0, -1, 0))
		}, "a", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("TF_DATA_DIR", t.TempDir())
			writer := NewJournal()
			defer writer.Close()
			writer.begin("a", noted, time.Now()).answer()
			if err := tc.then(writer); err != nil {
				t.Fatal(err)
			}
			if got := NewJournal().abandoned(tc.server, noted); len(got) != tc.want {
				t.Errorf("%d notes count, not %d", len(got), tc.want)
			}
		})
	}
}

func TestWithoutAWritableFolderNothingIsNoted(t *testing.T) {
	t.Setenv("TF_DATA_DIR", os.DevNull)
	j := NewJournal()
	defer j.Close()
	if got := j.begin("a", noted, time.Now()); got != (note{}) || len(j.abandoned("a", noted)) > 0 {
		t.Errorf("there is the note %v", got)
	}
}

func BenchmarkNotingACreation(b *testing.B) {
	b.Setenv("TF_DATA_DIR", b.TempDir())
	j := NewJournal()
	defer j.Close()
	for b.Loop() {
		j.begin("a", noted, time.Now()).drop()
	}
}
