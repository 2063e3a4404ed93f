package netchange

import (
	"strings"

	"tattle/internal/event"
)

// A Loss says how a change destroyed work. Package lostwork decides that, and tells the
// Tracker through MarkLost, so that the list and the findings agree.
type Loss string

// The kinds of loss.
const (
	NoLoss      Loss = ""
	LostDeleted Loss = "deleted"
	Emptied     Loss = "emptied"
	Overwritten Loss = "overwritten" // another existing file was moved onto it
	Reverted    Loss = "reverted"    // it was put back to a version of git's
)

type lossMark struct {
	loss  Loss
	actor *actor
}

// MarkLost records that the change of an actor destroyed the work in the file that had this
// inode at this path.
func (t *Tracker) MarkLost(path, inode string, by event.Attribution, loss Loss) {
	t.revision++
	if a := t.actorOf(by); t.files[path] == nil {
		t.markOverflow(path, a, loss)
	} else if inode != "" {
		t.lost[strings.Clone(inode)] = lossMark{loss, a}
	}
}

// lossOf returns the work that the selected actors destroyed with c, apart from c.Replaced.
func (t *Tracker) lossOf(c *Change, s *Selection) Loss {
	for i := range c.Edits {
		mark, marked := t.lost[c.Edits[i].Before.Inode]
		switch {
		case !marked || !s.picks(mark.actor) || !c.Edits[i].losesContent():
		case c.Kind == Deleted:
			return LostDeleted
		default:
			return mark.loss
		}
	}
	return NoLoss
}
