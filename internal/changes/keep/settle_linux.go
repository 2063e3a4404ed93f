package keep

import (
	"bufio"
	"container/heap"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"tattle/internal/sys/dirlist"
	"tattle/internal/sys/proc"
)

const (
	// A file that is open is probed at an eighth of its age, within these bounds. Someone
	// else's write between the run's close and the next probe is taken for the run's.
	minInterval = time.Millisecond
	maxInterval = 50 * time.Millisecond
	// intervalPerProbe stretches maxInterval when very many files are open.
	intervalPerProbe = 200 * time.Microsecond
	// batchSize is how many files the settler probes before it lets held calls in.
	batchSize = 16
)

// A schedule is a heap of the writes to probe.
type schedule []probe

type probe struct {
	due  time.Time
	step *step
}

func (s schedule) Len() int           { return len(s) }
func (s schedule) Less(i, j int) bool { return s[i].due.Before(s[j].due) }
func (s schedule) Swap(i, j int)      { s[i], s[j] = s[j], s[i] }
func (s *schedule) Push(p any)        { *s = append(*s, p.(probe)) }
func (s *schedule) Pop() any {
	last := (*s)[len(*s)-1]
	*s = slices.Delete(*s, len(*s)-1, len(*s))
	return last
}

func (k *Keeper) interval(age time.Duration) time.Duration {
	return min(max(age/8, minInterval), max(maxInterval, time.Duration(len(k.schedule))*intervalPerProbe))
}

// scheduleProbe has the settler probe a write, unless it is going to already.
func (k *Keeper) scheduleProbe(s *step, now time.Time) {
	if !s.scheduled && s.call == nil {
		s.scheduled = true
		due := now.Add(k.interval(now.Sub(s.opened)))
		heap.Push(&k.schedule, probe{due, s})
		k.wakeBy(due)
	}
}

// wakeBy makes sure that the settler runs at t, or before.
func (k *Keeper) wakeBy(t time.Time) {
	if k.finished || !k.nextWake.IsZero() && !k.nextWake.After(t) {
		return
	}
	k.nextWake = t
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

// runSettler is the goroutine that finds out when calls have returned and files are closed.
func (k *Keeper) runSettler() {
	defer close(k.settled)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case _, open := <-k.wake:
			if !open {
				return
			}
		case <-timer.C:
		}
		closed := k.findClosed()
		if next := k.endClosed(closed, k.readClosed(closed)); !next.IsZero() {
			timer.Reset(time.Until(next))
		}
	}
}

// A closedFile is the file of a write that has finished.
type closedFile struct {
	*file
	step     *step
	revision int
	reading  reading
	// again says that the file's time changed while it was read. The run may have set it,
	// since that call is not held.
	again bool
}

// findClosed completes the calls that have returned, and probes the writes that are due.
func (k *Keeper) findClosed() (closed []closedFile) {
	k.mu.Lock()
	defer k.unlock()
	if !k.isWorking() {
		return nil
	}
	now := time.Now()
	k.nextWake = now
	due := k.returnedWrites(now)
	k.closes.update()
	for len(due) < batchSize && len(k.schedule) > 0 && !k.schedule[0].due.After(now) {
		s := heap.Pop(&k.schedule).(probe).step
		if s.scheduled = false; k.isStillOpen(s, now) {
			k.scheduleProbe(s, now)
		} else if !slices.Contains(due, s) {
			due = append(due, s)
		}
	}
	for _, s := range due {
		if k.steps[s.path] != s || s.call != nil {
			continue
		}
		if f := k.fs.open(s.path); k.probe(s, f, now) {
			closed = append(closed, closedFile{file: f, step: s, revision: s.revision, reading: k.readingOfWrite(s, f)})
			k.beingRead.Add(1)
		} else {
			f.close()
		}
	}
	return closed
}

// returnedWrites completes the calls that have returned, and returns some of their writes.
func (k *Keeper) returnedWrites(now time.Time) (writes []*step) {
	for _, c := range k.calls {
		if len(c.steps) == 0 || c.nextPoll.After(now) {
			continue
		}
		if !c.hasReturned() {
			c.nextPoll = now.Add(k.interval(now.Sub(c.allowed)))
			continue
		}
		k.complete(c)
		if s := c.steps[0]; s.isWrite() && len(writes) < batchSize && !slices.Contains(writes, s) {
			writes = append(writes, s)
		}
	}
	return writes
}

// probe ends a write or schedules it again. It returns true instead if the write has
// finished, and f is open to be read without the lock.
func (k *Keeper) probe(s *step, f *file, now time.Time) bool {
	switch {
	case k.isBeingWritten(s, f):
		k.watchForClose(s, f, now)
		k.scheduleProbe(s, now)
	case s.isDelayed(f, now):
		s.closedAs = new(f.snapshot)
		k.scheduleProbe(s, now)
	case f.err == nil && f.fd != noFD && !f.mount.remote && !s.wasOverwritten(f):
		return true
	default:
		k.endWrite(s, f)
	}
	return false
}

// readClosed returns the value of a panic, if there is one.
func (k *Keeper) readClosed(closed []closedFile) (fault any) {
	if len(closed) == 0 {
		return nil
	}
	defer func() { fault = recover() }()
	defer mustSwitch(k.fs.user)()
	for i, c := range closed {
		asClosed := c.snapshot
		k.readOpen(c.file, c.reading)
		switch size, mtime, err := c.sizeAndTime(); {
		case err != nil, size != asClosed.Size:
			c.snapshot, c.reason = asClosed, reasonChangedAgain
		case mtime != asClosed.MTime:
			closed[i].again = true
		}
	}
	return nil
}

// endClosed ends the writes that no call has touched since they were probed. It returns when
// the settler is next needed, or the zero time.
func (k *Keeper) endClosed(closed []closedFile, fault any) (next time.Time) {
	for _, c := range closed {
		c.close()
		k.beingRead.Done()
	}
	k.mu.Lock()
	defer k.unlock()
	if fault != nil {
		k.fail(fault)
	}
	if !k.isWorking() {
		return time.Time{}
	}
	for _, c := range closed {
		if c.step.revision == c.revision && c.again {
			k.scheduleProbe(c.step, time.Now())
		} else if c.step.revision == c.revision {
			k.endWriteAs(c.step, c.file)
		}
	}
	if len(k.schedule) > 0 {
		next = k.schedule[0].due
	}
	for _, c := range k.calls {
		if len(c.steps) > 0 && (next.IsZero() || c.nextPoll.Before(next)) {
			next = c.nextPoll
		}
	}
	// Writes that are due close together are probed together.
	if now := time.Now(); next.After(now) && next.Sub(now) < minInterval {
		next = now.Add(minInterval)
	}
	k.nextWake = next
	return next
}

// isBeingWritten reports whether a process of the run can still write f, the file of s. If
// none can, it refreshes f, since the last write may have come after f was opened.
func (k *Keeper) isBeingWritten(s *step, f *file) bool {
	if !f.isRegular() || s.closedAs != nil {
		return false
	}
	if k.isOpenInRun(s, f) {
		return true
	}
	k.fs.refresh(f)
	return false
}

func (k *Keeper) isOpenInRun(s *step, f *file) bool {
	writer := k.fs.hasWriter(f)
	if writer == yes && !s.withoutLease {
		return true
	}
	// A mapping on overlayfs refers to the underlying file, which the lease does not see.
	if writer == no && (!f.mount.overlay || !s.mayMap) {
		return false
	}
	k.fs.becomeSelf()
	return slices.ContainsFunc(s.writers, func(pid int) bool { return writer != no && hasOpen(pid, f.path) || hasMapped(pid, f.path) })
}

// hasOpen reports whether a process has path open. Unlike a lease it misses the descriptors
// that the process has passed on.
func hasOpen(pid int, path string) bool {
	const maxDescriptors = 4096
	entries := dirlist.Read(fmt.Sprintf("/proc/%d/fd", pid), maxDescriptors)
	if len(entries) == 0 || len(entries) >= maxDescriptors {
		return proc.Alive(pid) // they cannot all be seen
	}
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return proc.Link(pid, "fd/"+e.Name()) == path })
}

func hasMapped(pid int, path string) bool {
	maps, err := os.Open(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		return false
	}
	defer maps.Close()
	for lines := bufio.NewScanner(maps); lines.Scan(); {
		if line := lines.Text(); strings.HasSuffix(line, " "+path) && strings.Contains(line, "s ") {
			return true
		}
	}
	return false
}
