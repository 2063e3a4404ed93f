package netchange

import (
	"strings"

	"tattle/internal/catalog"
	"tattle/internal/event"
)

// A Loss says how a change destroyed work: content from before the run that git does not
// hold, and that no tool makes again.
type Loss string

// The kinds of loss.
const (
	NoLoss      Loss = ""
	LostDeleted Loss = "deleted"
	Emptied     Loss = "emptied"
	Overwritten Loss = "overwritten" // another existing file was moved onto it
	Reverted    Loss = "reverted"    // it was put back to a version of git's
)

// Loss returns the work that c destroyed. A change that was not held is never a loss, since
// nothing is known of its content.
func (t *Tracker) Loss(c *Change) Loss {
	if c.Replaced != nil && t.Loss(c.Replaced) != NoLoss {
		return Overwritten
	}
	after := c.After()
	for i := range c.Edits {
		e := &c.Edits[i]
		switch {
		case e.Unheld || e.Unknown || !e.Preexisting || !e.losesContent() || e.Before.InGit || e.Before.Size == 0:
		case after.FileType == event.RegularFile && after.Size > 0 && !after.InGit: // an ordinary edit
		case !t.holdsWork(c, &e.Before):
		case after.FileType != event.RegularFile:
			return LostDeleted
		case after.Size == 0:
			return Emptied
		default:
			return Reverted
		}
	}
	return NoLoss
}

// holdsWork reports whether the file that c changes is one that no tool makes again. Git
// removes and replaces its own files all the time, but never a repository's HEAD.
func (t *Tracker) holdsWork(c *Change, state *event.FileState) bool {
	if t.work == nil {
		t.work = catalog.NewWorkClassifier(t.paths)
	}
	name := c.Origin()
	if repository, isHead := strings.CutSuffix(name, "/.git/HEAD"); isHead && c.Kind == Deleted {
		name = repository + "/HEAD"
	}
	return t.paths.GeneratedDir(name) == "" && t.work.IsWork(name, state.Size, state.FileMode()&0o100 != 0)
}
