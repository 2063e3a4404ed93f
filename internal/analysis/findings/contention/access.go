package contention

import (
	"path"
	"strings"
	"time"

	"tattle/internal/catalog"
	"tattle/internal/event"
)

// An access is the part of a file event that bears on contention.
type access struct {
	Ref
	time              event.Time
	agent, call       string
	op                event.Op // Read, Write, Mkdir or Lock
	path, errno, mode string
	waited            time.Duration
	count             int64 // of deduplicated repeats, if the event stands for those
	created           bool
	paths             *catalog.Paths // of its run
}

// accessOf returns false for an event that cannot affect another agent.
func accessOf(e *event.Attributed, run, agent string, paths *catalog.Paths) (access, bool) {
	if e.Kind != event.File || agent == "" || e.Cause == event.ByHousekeeping {
		return access{}, false
	}
	a := access{
		Ref: Ref{run, e.Seq}, time: e.Time, agent: agent, call: e.Call, op: e.Op, path: e.Target, errno: e.Error, mode: e.Mode,
		waited: time.Duration(e.Waited), count: e.Count, created: e.Created, paths: paths,
	}
	switch e.Op {
	case event.Rename, event.Link, event.Symlink:
		a.op, a.path, a.created = event.Write, e.Dest, true
	case event.Mkdir:
		a.created = true
	case event.Read, event.Write, event.Lock:
	default:
		return access{}, false
	}
	// Most accesses are to the system's files, for which agents compete only by locks.
	switch top, _, _ := strings.Cut(strings.TrimPrefix(a.path, "/"), "/"); top {
	case "usr", "lib", "lib64", "bin", "etc", "proc", "sys", "dev":
		return a, e.Op == event.Lock
	}
	return a, true
}

// isSharedByTools reports whether the file is one that tools share as a matter of course,
// such as a lock, a cache or a file in .git. A read of one is never stale.
func (a *access) isSharedByTools() bool {
	return isLockName(a.path) || a.paths.GeneratedDir(a.path) != ""
}

func isLockName(name string) bool {
	name = strings.ToLower(path.Base(name))
	return strings.HasSuffix(name, "lock") || strings.HasPrefix(name, "lock") || strings.HasSuffix(name, ".lck")
}
