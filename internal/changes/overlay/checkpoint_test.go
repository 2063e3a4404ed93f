//go:build linux

package overlay

import (
	"bytes"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheLastWholeCheckpointIsRestored(t *testing.T) {
	mount, upper, store := t.TempDir(), t.TempDir(), t.TempDir()
	root, err := os.OpenRoot(upper)
	must(t, err)
	defer root.Close()
	overlays := []Overlay{{Path: mount, Upper: root, Merged: root}}
	c := TakeSnapshot([]string{mount}).NewCheckpoints(store, 1<<20)
	defer c.Close()
	if s, err := c.Restore(store); s != nil || err != nil {
		t.Fatalf("Restore with no checkpoint: got %v, %v, want nothing", s, err)
	}
	send := func(text string) {
		before := Fingerprint(overlays)
		tree{"dir": "/", "dir/file": text}.create(t, upper)
		if Fingerprint(overlays) == before {
			t.Errorf("Fingerprint after writing %q: got the same, want another", text)
		}
		must(t, Send(c, overlays))
	}
	send("first")
	c.End(true)
	send("second")
	c.End(true)
	send("the guest gave this one up")
	c.End(false)
	send("the guest failed during this one")

	if left, _ := os.ReadDir(store); len(left) > 0 {
		t.Errorf("files in the store: got %v, want none", left)
	}
	_, err = c.Restore(store)
	must(t, err)
	s, err := Open(store)
	must(t, err)
	content, err := s.Content(s.Changes[1].New)
	must(t, err)
	defer content.Close()
	var got bytes.Buffer
	_, err = got.ReadFrom(content)
	must(t, err)
	if diff := cmp.Diff("second", got.String()); diff != "" || s.Caveat() == "" {
		t.Errorf("got the caveat %q, want one; content mismatch (-want +got):\n%s", s.Caveat(), diff)
	}
}
