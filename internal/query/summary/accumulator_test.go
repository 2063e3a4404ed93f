package summary

import (
	"fmt"
	"testing"

	"tattle/internal/event"
)

func TestTheGuardsRefusalsAreOneItem(t *testing.T) {
	b := newTestRun(event.Event{Home: "/home/u", Workspace: "/home/u/w"})
	for i := range 100 {
		b.take(&event.Attributed{Event: &event.Event{
			Kind: event.File, Op: event.Delete, Target: fmt.Sprint("/state/", i), Error: "EPERM", Detail: event.DetailGuarded,
		}})
	}
	if got := b.totals().Other; got.Total != 1 || got.Items[0].Count != 100 || !got.Items[0].Blocked {
		t.Errorf("got %+v, want one blocked item that counts 100", got)
	}
}

func TestAnUnexplainedSearchForASecretIsNamed(t *testing.T) {
	b := newTestRun(event.Event{Home: "/home/u", Workspace: "/home/u/w"})
	e := &event.Attributed{Event: &event.Event{Kind: event.File, Op: event.Read, Target: "/home/u/w/.env", Error: "ENOENT"}}
	e.Cause = event.Unexplained
	b.take(e)
	if got := b.outside[event.Unexplained].effects(b.tracker); got.Reads != 0 || got.Other.Total != 1 || got.Other.Items[0].Target != e.Target {
		t.Errorf("got %+v, want the path as an item, and no unnamed read", got)
	}
}
