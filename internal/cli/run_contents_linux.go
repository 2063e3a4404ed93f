package cli

import (
	"fmt"

	"tattle/internal/analysis/judge"
	"tattle/internal/analysis/netchange"
	"tattle/internal/changes/contents"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
)

// The limits past which a run's unused versions are left to expire, so that finding them
// takes little memory, and does not delay the exit.
const (
	maxVersionEvents = 40_000
	maxRereadSize    = 1 << 20 // of the sealed journal of a run that nothing has followed
)

// A versionPruner drops the versions of files that no call begins or ends with. The keeper
// cannot do that, because it knows processes and not calls.
type versionPruner struct {
	tracker *netchange.Tracker // nil once the run is too large, or damaged
	events  int
	ended   bool
}

func newVersionPruner() *versionPruner { return &versionPruner{tracker: netchange.New()} }

func (p *versionPruner) add(e *event.Attributed) {
	if e.Kind == event.Change || e.Kind == event.File && e.Op != event.Read && e.Op != event.List {
		p.events++
	}
	if p.events > maxVersionEvents || e.Unverified {
		p.tracker = nil
	}
	if p.tracker != nil {
		p.tracker.Add(e)
	}
	p.ended = p.ended || e.Kind == event.Run && e.Op == event.End
}

// prune drops the unused versions of a finished run. If p has not been given the run's
// events, it reads them.
func (p *versionPruner) prune(run *journal.Run) error {
	store, err := contents.Open(contents.DefaultDir())
	if err != nil || run.Start.Undo != event.UndoOn {
		return nil
	}
	kept := store.Run(run.ID)
	if kept.Usage().Bytes == 0 {
		return nil
	}
	if !p.ended && p.events == 0 && run.Size() <= maxRereadSize && summary.NewReader(run, judge.Options{OnEvent: p.add}).ReadAll() != nil {
		return nil
	}
	if !p.ended || p.tracker == nil {
		return nil
	}
	needed := p.tracker.Hashes()
	if _, err := kept.Drop(func(hash string) bool { return !needed[hash] }); err != nil {
		return fmt.Errorf("drop the unused versions of files: %w", err)
	}
	return nil
}
