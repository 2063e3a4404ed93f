package contention

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
)

func at(second int, e event.Event) event.Event {
	e.Time = event.Time(time.Duration(second+1000) * time.Second)
	return e
}

func fileEvent(second int, op event.Op, path, errno string) event.Event {
	return at(second, event.Event{Kind: event.File, Op: op, Target: path, Error: errno})
}

// reportOn reports on a job with one run for each list of events: a, b and so on. Each
// begins at second 0 and ends with its last event.
func reportOn(t *testing.T, runs ...[]event.Event) *Report {
	j := Job{MultipleRuns: true}
	for i, events := range runs {
		start := at(0, event.Event{Kind: event.Run, Op: event.Start, ID: string(rune('a' + i))})
		err := j.Add(func(yield func(*event.Event, error) bool) {
			for n, e := range append([]event.Event{start}, events...) {
				e.Seq = int64(n + 1)
				yield(&e, nil)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return j.Report()
}

func (r *Report) lines() (lines []string) {
	for _, w := range r.Waits {
		lines = append(lines, fmt.Sprintf("%s on %s: %s %v %d", w.Agent, w.On, w.Kind, w.Waited, w.Retries))
	}
	for _, c := range r.Conflicts {
		lines = append(lines, fmt.Sprintf("%s stale by %s: %v", c.Reader, c.Writer, c.Overwritten))
	}
	return lines
}

func lockAfterWaiting(second, waited int) event.Event {
	e := fileEvent(second, event.Lock, "/w/db", "")
	e.Waited = int64(time.Duration(waited) * time.Second)
	return e
}

func end(second int) event.Event { return at(second, event.Event{Kind: event.Run, Op: event.End}) }

func TestQueueOnALockGivesTheCriticalPath(t *testing.T) {
	r := reportOn(t, []event.Event{lockAfterWaiting(1, 0), end(5)}, []event.Event{lockAfterWaiting(5, 3), end(8)}, []event.Event{lockAfterWaiting(8, 5), end(10)})
	if diff := cmp.Diff([]string{"b on a: lock 3s 0", "c on a: lock 2s 0", "c on b: lock 3s 0"}, r.lines()); diff != "" {
		t.Errorf("waits mismatch (-want +got):\n%s", diff)
	}
	var path string
	for _, s := range r.Path {
		path += fmt.Sprint(s.Agent, s.End.Sub(s.Start), " ")
	}
	if want := "a5s b3s c2s "; path != want {
		t.Errorf("critical path: got %q, want %q", path, want)
	}
	if r.Saving != 5*time.Second {
		t.Errorf("Saving: got %v, want 5s", r.Saving)
	}
	if c := r.Agents[2]; c.Waiting != 5*time.Second || c.Tools != 5*time.Second {
		t.Errorf("agent c: got %v waiting and %v in tools, want 5s each", c.Waiting, c.Tools)
	}
}

func TestWaitsAndConflicts(t *testing.T) {
	repeats := fileEvent(6, event.Mkdir, "/w/x", "EEXIST")
	repeats.Count = 7
	created := fileEvent(4, event.Write, "/w/x", "")
	created.Created = true
	mkdir := []event.Event{fileEvent(1, event.Mkdir, "/w/x", ""), fileEvent(1, event.Mkdir, "/w/x.lock", ""), end(9)}
	for name, c := range map[string]struct {
		a, b []event.Event
		want []string
	}{
		"retries, counted late":     {mkdir, []event.Event{fileEvent(2, event.Mkdir, "/w/x", "EEXIST"), fileEvent(6, event.Mkdir, "/w/x", ""), repeats}, []string{"b on a: lock 4s 8"}},
		"gave up":                   {mkdir, []event.Event{fileEvent(2, event.Mkdir, "/w/x.lock", "EEXIST"), fileEvent(4, event.Mkdir, "/w/x.lock", "EEXIST")}, []string{"b on a: lock 2s 2"}},
		"mkdir -p":                  {mkdir, []event.Event{fileEvent(2, event.Mkdir, "/w/x", "EEXIST"), fileEvent(6, event.Mkdir, "/w/x", "EEXIST")}, nil},
		"lock held outside the job": {mkdir, []event.Event{lockAfterWaiting(5, 3)}, nil},
		"polled for a file": {
			[]event.Event{created},
			[]event.Event{fileEvent(1, event.Read, "/w/x", "ENOENT"), fileEvent(3, event.Read, "/w/x", "ENOENT"), fileEvent(5, event.Read, "/w/x", "")},
			[]string{"b on a: file 4s 2"},
		},
		"stale read": {[]event.Event{created}, []event.Event{fileEvent(1, event.Read, "/w/x", ""), end(9)}, []string{"b stale by a: false"}},
		"tool's own file": {
			[]event.Event{fileEvent(4, event.Write, "/w/.git/index", "")},
			[]event.Event{fileEvent(1, event.Read, "/w/.git/index", ""), end(9)},
			nil,
		},
		"reader ended": {[]event.Event{created}, []event.Event{fileEvent(1, event.Read, "/w/x", ""), end(2)}, nil},
		"lost update":  {[]event.Event{created}, []event.Event{fileEvent(1, event.Read, "/w/x", ""), fileEvent(5, event.Write, "/w/x", "")}, []string{"b stale by a: true"}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, reportOn(t, c.a, c.b).lines()); diff != "" {
				t.Errorf("waits and conflicts mismatch (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAReportForgetsNoPath(t *testing.T) {
	reader := []event.Event{fileEvent(1, event.Read, "/w/shared", "")}
	for i := range maxPaths {
		reader = append(reader, fileEvent(2, event.Read, fmt.Sprint("/w/", i), ""))
	}
	r := reportOn(t, append(reader, end(9)), []event.Event{fileEvent(3, event.Write, "/w/shared", ""), end(4)})
	if diff := cmp.Diff([]string{"a stale by b: false"}, r.lines()); diff != "" {
		t.Errorf("conflicts mismatch (-want +got):\n%s", diff)
	}
}
