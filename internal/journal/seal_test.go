//go:build linux

package journal

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tattle/internal/event"
)

func TestSealSavesWhatTheRunRemoved(t *testing.T) {
	for _, c := range []struct{ name, script, note, wantErr string }{
		{"nothing", "true", "", ""},
		{"store", "rm -r $STORE", "the store was", ""},
		{"store's parent", "rm -r $(dirname $STORE)", "the store was", ""},
		{"store moved", "mv $STORE $STORE.old", "the store was", ""},
		{"store replaced by another", "rm -r $STORE; mv $OTHER $STORE", "the store was", ""},
		{"run's directory", "rm -r $RUN", "the journal was", ""},
		{"file for the run's directory", "rm -r $RUN; : >$RUN", "the journal was", ""},
		{"journal", "rm $RUN/journal.jsonl", "the journal was", ""},
		{"journal replaced by a copy", "cp $RUN/journal.jsonl $RUN/x; mv $RUN/x $RUN/journal.jsonl", "the journal was", ""},
		{"journal replaced by a directory", "rm $RUN/journal.jsonl; mkdir -p $RUN/journal.jsonl/x", "the journal was", ""},
		{"both keys", "rm $STORE/key.*", "the store's key was", ""},
		{"private key", "rm $STORE/key.pem", "the store's key was", ""},
		{"public key emptied", ": >$STORE/key.pub", "the store's key was", ""},
		{"lines appended", "seq 10000 >>$RUN/journal.jsonl", "", ""},
		{"file for the store", "rm -r $STORE; : >$STORE", "", "cannot be saved again"},
		{"journal emptied", ": >$RUN/journal.jsonl", "", "overwrote the journal"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := OpenStore(filepath.Join(t.TempDir(), "workspace", "store"))
			w := begin(t, s, event.Event{})
			followed, err := Set{s}.Find("last")
			check(t, err)
			sh := exec.Command("sh", "-ec", c.script)
			sh.Env = append(os.Environ(), "STORE="+s.Dir, "RUN="+w.run.Dir, "OTHER="+sealed(t, 0).store.Dir)
			check(t, sh.Run())
			check(t, w.Append(event.AssertRedacted(read(0))))
			check(t, w.Append(event.AssertRedacted(&event.Event{Kind: event.Run, Op: event.End})))
			if err := w.Seal(); c.wantErr != "" {
				if err == nil || !strings.Contains(err.Error(), c.wantErr) || w.run.Verify("").OK {
					t.Errorf("Seal: got %v, want the error %q and a run that does not verify", err, c.wantErr)
				}
				return
			} else if v := w.run.Verify(""); err != nil || !v.OK {
				t.Fatalf("got error %v and %+v, want a run that verifies", err, v)
			}
			var note string
			var last *event.Event
			for e, err := range followed.Follow(t.Context(), nil) {
				if check(t, err); e.Op == event.Restored {
					note = e.Text
				}
				last = e
			}
			if last.Op != event.End || !strings.HasPrefix(note, c.note) || c.note == "" && note != "" {
				t.Errorf("a follower got the note %q and last %+v, want %q and the end", note, last, c.note)
			}
		})
	}
}
