package lostwork

import (
	"slices"
	"strings"

	"tattle/internal/event"
)

// noteStashed adds w to the latest stash, if `git stash` removed it.
func (d *detector) noteStashed(w *work) {
	if last := len(d.stashes) - 1; last >= 0 && w.removal.actor.stashes {
		d.stashes[last] = append(d.stashes[last], w)
	}
}

// observeStashCommand follows the stack of stashes, as far as the run built it.
func (d *detector) observeStashCommand(e *event.Attributed) {
	subcommand, args := gitCommand(d.run.Program(e.Proc))
	if subcommand != "stash" {
		return
	}
	action, last := stashAction(args), len(d.stashes)-1
	namesAnother := slices.ContainsFunc(args[min(1, len(args)):], func(arg string) bool {
		return !strings.HasPrefix(arg, "-") && arg != "0" && arg != "stash@{0}"
	})
	d.stashApplied = d.stashApplied || action == "apply" || action == "pop" || action == "branch"
	var dropped []*work
	switch {
	case action == "push":
		d.stashes = append(d.stashes, nil)
	case action == "clear":
		dropped, d.stashes = slices.Concat(d.stashes...), nil
	case last < 0 || action != "drop" && action != "pop":
	case namesAnother:
		d.stashes = nil // the order is no longer known
	case action == "drop":
		dropped, d.stashes = d.stashes[last], d.stashes[:last]
	default:
		d.stashes = d.stashes[:last]
	}
	for _, w := range dropped {
		if w.names == 0 && w.removal.actor.stashes {
			d.loseParked(w, unstashed, e)
		}
	}
}

// stashAction returns what `git stash ARGS` does: push, pop, drop and so on.
func stashAction(args []string) string {
	if len(args) == 0 || args[0] == "save" || strings.HasPrefix(args[0], "-") {
		return "push"
	}
	return args[0]
}

// stashLog has a line for each stash of a repository.
const stashLog = "/.git/logs/refs/stash"

// noteStashLog takes a finished change to a stashLog. The log shrinks below its size from before
// the run only if an earlier stash is removed, and that loses work unless it was applied first.
func (d *detector) noteStashLog(c *change, after *event.Attributed) {
	e := c.before
	earlier, known := d.earlierStashes[e.Target]
	if !known {
		earlier = e.Size
	}
	if known || len(d.earlierStashes) < maxRemembered {
		d.earlierStashes[e.Target] = min(earlier, after.Size)
	}
	if after.Size >= e.Size {
		return
	}
	if after.Size < earlier && c.actor.dropsStash && !d.stashApplied {
		d.lose(c.command, &work{origin: place{e.Target, e.Inode}, removal: newRemoval(c, stashDropped)})
		d.postpone(c.command, after.Time)
	}
	d.stashApplied = false
}
