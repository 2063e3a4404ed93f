package pipeline

import (
	"testing"

	"tattle/internal/event"
)

func TestARefusalOfTheGuardIsRecordedOnce(t *testing.T) {
	g := guardRefusals{}
	for i, c := range []struct {
		proc           int
		target, detail string
		dropped        bool
	}{
		{1, "/a", event.DetailGuarded, false},
		{1, "/a", event.DetailGuarded, false},
		{2, "/a", "", false},
		{1, "/b", "", false},
		{1, "/a", "", true},
		{1, "/a", "", true},
		{1, "/a", "", false},
	} {
		e := event.Event{Kind: event.File, Op: event.Delete, Error: "EPERM", Proc: c.proc, Target: c.target, Detail: c.detail}
		if got := g.absorb(&e); got != c.dropped {
			t.Errorf("event %d, %+v: got dropped %v", i, c, got)
		}
	}
}
