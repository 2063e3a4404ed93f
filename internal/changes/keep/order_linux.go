package keep

import (
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/sys/glob"
)

// A call is in flight from when it is allowed until it returns. The Keeper cannot know the
// state of a path meanwhile, so a call that could affect one in flight, or be affected by it,
// waits for it. That includes a call that looked sure to fail.

const (
	// maxWait is how long one call waits for another to return.
	maxWait = 2 * time.Second
	// maxBlocking replaces maxWait for an open that may block, as that of a FIFO does. It
	// counts from when the open was allowed.
	maxBlocking = 20 * time.Millisecond
)

func (c *Call) hasReturned() bool { return c.Returned != nil && c.Returned() }

// prepare completes the calls that have returned, and waits for those that could make a path
// that is resolved now lead somewhere else.
func (k *Keeper) prepare(tid int) {
	for _, c := range k.calls {
		if c.TID == tid || c.hasReturned() {
			k.complete(c)
		} else if c.redirects || c.Op == event.Rename || c.linkedFile != nil {
			k.await(c) // the last two change the path of a descriptor, as in /proc/self/fd/3
		}
	}
}

// awaitAll is for a call that redirects paths, since the kernel may not yet have resolved
// those of the others.
func (k *Keeper) awaitAll() {
	for _, c := range k.calls {
		k.await(c)
	}
}

// awaitPath completes the calls that are about path, or a path above or below it.
func (k *Keeper) awaitPath(path string) {
	related := func(other string) bool { return glob.Within(path, other) || glob.Within(other, path) }
	s := k.steps[path] // that of another name of a hard link is not among a call's own paths
	for _, c := range k.calls {
		if related(c.Path) || related(c.Dest) || s != nil && s.call == c {
			k.await(c)
		}
	}
}

// awaitChmods waits without completing anything, so it may be called at any point.
func (k *Keeper) awaitChmods() {
	for _, c := range k.calls {
		if c.Op == event.Chmod {
			c.returnsBy(time.Now().Add(maxWait))
		}
	}
}

func (k *Keeper) await(c *heldCall) {
	if c.mayBlock {
		c.returnsBy(c.allowed.Add(maxBlocking))
	} else if !c.returnsBy(time.Now().Add(maxWait)) && len(c.steps) > 0 {
		k.out.lose(gapUnfinished)
	}
	k.complete(c)
}

func (c *heldCall) returnsBy(deadline time.Time) bool {
	for pause := 10 * time.Microsecond; !c.hasReturned(); pause = min(2*pause, time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		// time.Sleep would take a millisecond. An interrupted pause is only shorter.
		_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(pause))), nil)
	}
	return true
}
