package web

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"tattle/internal/event"
	"tattle/internal/query/index"
	"tattle/test/sample"
)

func TestLargeExportSaysWhatItLeavesOut(t *testing.T) {
	r := sample.Begin(t, t.TempDir(), "large", sample.Start)
	r.Prompt("Build it")
	r.Call("", "Bash", map[string]string{"command": "make"}, func() string {
		proc := r.Exec(1, "/usr/bin/make")
		for i := range 200 {
			r.File(proc, event.Read, fmt.Sprint("/usr/include/", i, ".h"))
			r.File(proc, event.Read, fmt.Sprint("src/", i, ".c"))
			r.File(proc, event.Lock, fmt.Sprint("src/", i, ".lock"))
			r.File(proc, event.Write, fmt.Sprint("src/", i, ".s"))
		}
		r.File(proc, event.Read, sample.Home+"/.aws/credentials")
		return ""
	})
	ix, err := index.Open(r.End(""))
	if err != nil {
		t.Fatal(err)
	}
	defer ix.Close()
	whole, err := takeSnapshot(ix, maxExported)
	if err != nil || whole.Omission != "" {
		t.Fatalf("takeSnapshot: got %+v and the error %v, want nothing left out", whole, err)
	}
	// The story links to the first 50 reads in the workspace and to 50 writes, so those stay.
	for _, c := range []struct {
		name  string
		limit int
		want  string
	}{
		{"one too many", len(whole.Rows) - 1, "out routine reads (202). "},
		{"all reads", 500, "out routine reads (202); other reads (150). "},
		{"all but the writes", 300, "; other reads (150); forks, exits, locks and byte counts (20"},
		{"some writes too", 200, "; other actions from event #"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, err := takeSnapshot(ix, c.limit)
			if err != nil {
				t.Fatal(err)
			}
			if len(s.Rows) > c.limit || !strings.Contains(s.Omission, c.want) {
				t.Errorf("got %d rows and %q, want at most %d, and %q", len(s.Rows), s.Omission, c.limit, c.want)
			}
			if !reflect.DeepEqual(s.Responses, whole.Responses) {
				t.Error("the other responses differ from those of the whole run")
			}
			kept := map[int64]bool{}
			for _, row := range s.Rows {
				kept[row.Event.Seq] = true
			}
			if f := ix.Summary().Findings; len(f) == 0 || !kept[f[0].Events[0]] {
				t.Errorf("got the findings %v, want one whose event is kept", f)
			}
		})
	}
}
