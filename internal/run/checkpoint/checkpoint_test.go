//go:build linux

package checkpoint_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/run/checkpoint"
)

func newRun(t testing.TB, store *journal.Store) *journal.Run {
	t.Helper()
	w, err := store.Create(event.AssertRedacted(&event.Event{Kind: event.Run, Op: event.Start}))
	if err == nil {
		err = w.Seal()
	}
	if err != nil {
		t.Fatal(err)
	}
	return w.Run()
}

// The file's name and keys are part of a store's layout: if they changed, an upgrade
// would ship every run again.
func TestLoad(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       checkpoint.Checkpoint
	}{
		{
			"complete", `{"to":"http://db/tattle","clock_offset_ns":5,"seq":7,"ended":true,"notes":9}`,
			checkpoint.Checkpoint{To: "http://db/tattle", ClockOffset: 5, Seq: 7, Ended: true, Notes: 9},
		},
		{"truncated", `{"to":"http://db/tattle","seq":7,`, checkpoint.Checkpoint{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			run := newRun(t, journal.OpenStore(t.TempDir()))
			if err := os.WriteFile(filepath.Join(run.Dir, "shipment.json"), []byte(c.text), 0o600); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.want, checkpoint.Load(run)); diff != "" {
				t.Errorf("Load mismatch (-want +got):\n%s", diff)
			}
		})
	}
}

func TestSaveIn(t *testing.T) {
	store := journal.OpenStore(t.TempDir())
	run, done := newRun(t, store), checkpoint.Checkpoint{Seq: 1, Ended: true}
	for _, c := range []struct {
		name, id string
		wantErr  bool
	}{
		{"parent directory", "..", true},
		{"path", run.ID + "/../..", true},
		{"empty", "", true},
		{"removed run", "absent", false},
		{"stored run", run.ID, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			if err := checkpoint.SaveIn(store, c.id, done); (err != nil) != c.wantErr {
				t.Errorf("SaveIn(%q): got error %v, want one: %v", c.id, err, c.wantErr)
			}
			if got, want := checkpoint.Unshipped(run), c.id != run.ID; got != want {
				t.Errorf("Unshipped: got %v, want %v", got, want)
			}
		})
	}
}
