package secretfile

import (
	"bytes"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sys/unix"

	"tattle/internal/capture/redact"
	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/sys/textfile"
)

const (
	maxTracked = 4096     // files whose last version is remembered
	maxRecent  = 16       // files that are checked for changes without being opened again
	maxTotal   = 32 << 20 // bytes examined in a run, past which only small files are, up to as much again
	smallFile  = 8 << 10
)

// Options configure an Inspector.
type Options struct {
	Redactor *redact.Redactor
	// Start is the run's start event, and PID one of its first processes.
	Start *event.Event
	PID   int
	// AsUser runs a function with the rights of the run's user. Every access goes through it.
	AsUser func(func() error) error
	// Privileged says that the sensor has more rights than the user, so that what its
	// [Copier] read is not used.
	Privileged bool
}

// An Inspector reads the secret files that one run opens. It is not safe for concurrent
// use, and shares its Redactor's goroutine.
type Inspector struct {
	redactor        *redact.Redactor
	asUser          func(func() error) error
	privileged      bool
	home, workspace string
	paths           *catalog.Paths
	began           time.Time
	timeout         timeout
	view            *view // nil if it could not be opened

	files  *simplelru.LRU[string, *file]
	recent []*file
	total  int
}

// A file is what is remembered of a path.
type file struct {
	path     string
	pid      int // the last process that opened it
	kind     catalog.SecretFile
	version  version
	local    bool
	written  bool // the run has opened it for writing
	lookedAt event.MonoTime
	since    time.Time // see content
	holds    string    // as in an event
}

// New returns an Inspector for a run that is about to begin. The caller closes it.
func New(o Options) *Inspector {
	in := &Inspector{
		redactor: o.Redactor, asUser: o.AsUser, privileged: o.Privileged, began: time.Now(),
		home: event.Unescape(o.Start.Home), workspace: event.Unescape(o.Start.Workspace),
	}
	in.paths = catalog.NewPaths(in.home, in.workspace, o.Start.Dirs)
	in.files, _ = simplelru.NewLRU[string, *file](maxTracked, nil) // fails only for a size below 1
	var err error
	if in.view, err = asUser(in, "", func() (*view, error) { return openView(o.PID, in.workspace, in.home) }); err != nil {
		in.view, _ = asUser(in, "/", func() (*view, error) { return openView(o.PID) }) // one of the directories may hang
	}
	return in
}

// Close releases the files that the Inspector holds.
func (in *Inspector) Close() {
	if in.view != nil && len(in.timeout.hung) == 0 { // an abandoned call may still use them
		in.view.close()
	}
}

func asUser[T any](in *Inspector, key string, f func() (T, error)) (T, error) {
	return within(&in.timeout, key, func() (value T, err error) {
		err = in.asUser(func() (err error) {
			value, err = f()
			return err
		})
		return value, err
	})
}

// Inspect learns from an event, which must not have been redacted yet. For a read, it
// returns the value of the event's Holds.
func (in *Inspector) Inspect(e *event.Raw) (holds string) {
	switch {
	case e.Kind == event.Net:
		in.redactor.KeepName(e.Host)
		if e.Op == event.Lookup {
			in.redactor.KeepName(e.Target)
		}
	case e.Error != "":
	case e.Op == event.Exec:
		in.Refresh(e.Time)
		in.redactor.KeepName(e.Target)
		in.redactor.KeepName(e.Script)
	case e.Kind == event.File:
		holds = in.inspectFile(e)
		in.redactor.KeepName(e.Target)
		in.redactor.KeepName(e.Dest)
		e.Payload = nil
	}
	return holds
}

func (in *Inspector) inspectFile(e *event.Raw) (holds string) {
	switch e.Op {
	case event.Read, event.Write:
		kind := in.kindOf(e.Target)
		if kind == catalog.NotSecretFile {
			kind = kindOfLink(e)
		}
		if f := in.opened(e.Target, kind, e); f != nil && e.Op == event.Read {
			// A file that has changed since the open may have held a secret then.
			if openedAt := time.Now().Add(e.Time.Sub(event.Monotonic())); f.holds == event.HoldsSecret || f.since.Before(openedAt) {
				return f.holds
			}
		}
	case event.Rename, event.Link:
		if in.view != nil && in.view.pinned[e.Target] != nil {
			in.opened(e.Target, in.kindOf(e.Target), e)
		}
		in.opened(e.Dest, max(in.kindOf(e.Target), in.kindOf(e.Dest)), e)
	}
	return ""
}

func (in *Inspector) kindOf(name string) catalog.SecretFile {
	if !strings.HasPrefix(name, "/") || catalog.IsRoutineRead(name, in.home, in.workspace) {
		return catalog.NotSecretFile
	}
	return in.paths.SecretFile(name)
}

// opened brings what is known of a secret file up to date. It returns nil for any other file.
func (in *Inspector) opened(name string, kind catalog.SecretFile, e *event.Raw) *file {
	if kind == catalog.NotSecretFile || in.view == nil {
		return nil
	}
	f, known := in.files.Get(name)
	if !known {
		f = &file{path: strings.Clone(name), kind: kind}
		in.files.Add(f.path, f)
	}
	if copied, changed, ok := copyIn(e); ok && !in.privileged {
		f.holds, f.version, f.lookedAt = in.learn(f, copied, changed.Before(in.began)), version{}, 0
	} else if pinned := in.view.pinned[name]; pinned != nil && !known && !e.Truncated {
		written := e.Op == event.Write
		in.update(f, func() (content, error) {
			c, err := read(pinned, version{})
			if c.modified.Before(in.began) && !written {
				c.changed = unix.NsecToTimespec(c.modified.UnixNano()) // to delete or rename a file changes its ctime
			}
			return c, err
		})
	}
	if !slices.Contains(in.recent, f) {
		in.recent = append(in.recent[max(0, len(in.recent)+1-maxRecent):], f)
	}
	f.pid, f.written = e.PID, f.written || e.Op == event.Write
	in.look(f, e.Time)
	return f
}

// Refresh reads again the recently opened files that have changed by the time t. A program
// may write to a file long after it opened it. A remote file that the run has only read is left
// alone, since its server may have gone.
func (in *Inspector) Refresh(t event.MonoTime) {
	for _, f := range in.recent {
		if f.local || f.written {
			in.look(f, t)
		}
	}
}

// look reads f if it has changed, unless it was looked at after the time t.
func (in *Inspector) look(f *file, t event.MonoTime) {
	if f.lookedAt <= t {
		f.lookedAt = event.Monotonic()
		name, pid, old := f.path, f.pid, f.version
		in.update(f, func() (content, error) { return in.view.read(name, pid, old) })
	}
}

func (in *Inspector) update(f *file, read func() (content, error)) {
	began := time.Now()
	c, err := asUser(in, path.Dir(f.path), read)
	if err == nil && (in.total > maxTotal && len(c.data) > smallFile || in.total > 2*maxTotal) {
		err = errNotRead
	}
	if f.version, f.since = c.version, c.since; err != nil {
		if f.holds == event.HoldsNoSecret {
			f.holds = ""
		}
		return
	}
	if !c.unchanged {
		f.local = c.local
		f.holds = in.learn(f, c.data, time.Unix(c.changed.Unix()).Before(in.began))
	}
	if c.since.After(began) {
		f.version = version{} // another change within this tick would leave the ctime as it is
	}
}

// learn gives the redactor the secrets in a file's data, and says what the file holds.
func (in *Inspector) learn(f *file, data []byte, preexisting bool) (holds string) {
	in.total += len(data)
	text := textfile.UnixLineEndings(string(textfile.Decode(data)))
	if strings.Contains(text, "\x00") {
		return ""
	}
	hasShape := in.redactor.LearnShapes(event.Escape(text))
	found := findValues(text, preexisting)
	values, err := in.withoutNames(found.values, path.Dir(f.path))
	if err != nil && preexisting {
		values = found.values // the agent did not choose them
	}
	for _, v := range values {
		kind := "password"
		if v.strength == certain && preexisting {
			kind = event.FileSecret
		}
		in.redactor.Learn(event.Escape(v.text), kind, bytes.IndexByte(data, 0) >= 0)
	}
	slog.Debug("read a secret file", "bytes", len(data), "values", len(values))
	switch {
	case hasShape || found.named || len(values) > 0:
		return event.HoldsSecret
	case f.kind == catalog.MixedFile && !found.doubtful && len(found.values) == 0:
		return event.HoldsNoSecret
	}
	return ""
}

// withoutNames leaves out the values that name a file in dir or the workspace, and those
// that name a program or would run one.
func (in *Inspector) withoutNames(values []value, dir string) ([]value, error) {
	if len(values) == 0 {
		return nil, nil
	}
	isProgram := func(name string) bool {
		return len(name) > 1 && !strings.Contains(name, "/") &&
			slices.ContainsFunc(catalog.ProgramDirs(), func(dir string) bool { return exists(in.view.root, dir+"/"+name) })
	}
	isName := func(v value) bool {
		first, _, _ := strings.Cut(v.text, "/")
		commands := strings.FieldsFunc(v.text, func(r rune) bool { return strings.ContainsRune(";|&`(", r) })
		return first != "" && (in.view.listed[first] || exists(in.view.root, dir+"/"+first) || exists(in.view.root, in.workspace+"/"+first)) ||
			slices.ContainsFunc(commands, func(command string) bool {
				return isProgram(command[:strings.IndexAny(command+" ", " $<>)")])
			})
	}
	return asUser(in, dir, func() ([]value, error) { return slices.DeleteFunc(slices.Clone(values), isName), nil })
}
