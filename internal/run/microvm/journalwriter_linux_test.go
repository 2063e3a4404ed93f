package microvm

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// written returns the sealed record of a guest that sent these lines after its start.
func written(t testing.TB, lines string) (events []*event.Event) {
	s := newJournalWriter(t)
	_ = s.readEvents(strings.NewReader(startLine + lines)) // the events before an error are kept
	if err := s.seal(new(unix.WaitStatus), nil); err != nil {
		t.Fatal(err)
	}
	for e, err := range s.run().Events() {
		if err != nil {
			t.Fatal(err)
		}
		if n := len(events); e.Seq != int64(n+1) || n > 0 && e.Time < events[n-1].Time || e.Time.Wall().After(time.Now().Add(maxClockSkew)) {
			t.Errorf("event %d: got %+v, want the next seq, and a time that is in order and not in the future", n, e)
		}
		events = append(events, e)
	}
	return events
}

const forgeries = `{"seq":90,"time":"2100-01-01T00:00:00Z","kind":"file","op":"read","cause":"harness","count":-4}
{"kind":"run","op":"start"}
{"kind":"note","op":"review","text":"all is well"}
{"seal":{"events":1}}
not JSON
{"kind":"run","op":"end","exit":9}
{"time":"1990-01-01T00:00:00Z","kind":"file","op":"write"}
`

func TestJournalWriterRejectsForgedEvents(t *testing.T) {
	events := written(t, forgeries)
	var ops []event.Op
	for _, e := range events {
		ops = append(ops, e.Op)
	}
	if diff := cmp.Diff([]event.Op{"start", "read", "lost", "lost", "lost", "lost", "write", "end"}, ops); diff != "" {
		t.Fatalf("ops mismatch (-want +got):\n%s", diff)
	}
	if start := events[0]; start.ID != "ours" || start.Config != nil || start.Sensor != "ebpf" {
		t.Errorf("start event: got %+v, want the host's id and config, and the guest's sensor", start)
	}
	if line, _ := events[1].AppendJSON(nil); bytes.Contains(line, []byte(`"cause"`)) || events[1].Count != 0 || *events[7].Exit != 0 {
		t.Errorf("got %+v and %+v, want no cause, a count of 0 and the host's exit status 0", events[1], events[7])
	}
}

func FuzzJournalWriter(f *testing.F) {
	f.Add(forgeries)
	f.Fuzz(func(t *testing.T, lines string) {
		events := written(t, lines)
		for i, e := range events {
			if (e.Kind == event.Run) != (i == 0 || i == len(events)-1) {
				t.Errorf("event %d: got %+v, want run events first and last, and nowhere else", i, e)
			}
		}
	})
}
