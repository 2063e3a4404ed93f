package taint

import (
	"fmt"
	"testing"

	"tattle/internal/event"
)

func TestAFloodOfWritesLaundersNothing(t *testing.T) {
	tracker, mark := New(Options{}), NewMark(Origin{Event: &event.Attributed{Event: &event.Event{Seq: 1}}})
	name := func(n int) string { return fmt.Sprintf("/data/%d/copy", n) }
	for n := range 3 * maxMarks {
		if tracker.MarkFile(name(n), mark); tracker.File(name(n)) == nil {
			t.Fatalf("%s has no mark", name(n))
		}
	}
	if len(tracker.marks) > 2*maxMarks+1 || tracker.File(name(0)) == nil || tracker.File("/home/file") != nil {
		t.Errorf("%d marks", len(tracker.marks))
	}
}
