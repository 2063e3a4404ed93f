package secretfile

import (
	"bytes"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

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

	files  *simplelru.LRU[string, *trackedFile]
	recent []*trackedFile
	total  int
}

// A trackedFile is what is remembered of a secret file that the run has opened.
type trackedFile struct {
	path      string
	pid       int // the last process that opened it
	kind      catalog.SecretFile
	written   bool           // the run has opened it for writing
	checkedAt event.MonoTime // when it was last checked for changes
	holds     string         // the value for the Holds of a read

	// These describe the last read.
	version     version
	local       bool      // it is on one of the localFileSystems
	stableSince time.Time // it has not changed or been replaced after this time
	guessed     bool      // what was read may be another file with the same path
}

// An age says whether a file's content is older than the run.
type age int

const (
	writtenInRun age = iota
	olderByMtime     // the run has renamed or deleted it, and could have changed it and set its mtime back
	olderByCtime     // the run cannot have changed it
)

func (in *Inspector) ageOf(ctime time.Time) age {
	if ctime.Before(in.began) {
		return olderByCtime
	}
	return writtenInRun
}

// New returns an Inspector for a run that is about to begin. The caller closes it.
func New(o Options) *Inspector {
	in := &Inspector{
		redactor: o.Redactor, asUser: o.AsUser, privileged: o.Privileged, began: time.Now(),
		home: event.Unescape(o.Start.Home), workspace: event.Unescape(o.Start.Workspace),
	}
	in.paths = catalog.NewPaths(in.home, in.workspace, o.Start.Dirs)
	in.files, _ = simplelru.NewLRU[string, *trackedFile](maxTracked, nil) // fails only for a size below 1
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
		if f := in.track(e.Target, kind, e); f != nil && e.Op == event.Read && !f.guessed {
			// A file that has changed since the open may have held a secret then.
			if openedAt := time.Now().Add(e.Time.Sub(event.Monotonic())); f.holds == event.HoldsSecret || f.stableSince.Before(openedAt) {
				return f.holds
			}
		}
	case event.Rename, event.Link:
		if in.view != nil && in.view.pinned[e.Target] != nil {
			in.track(e.Target, in.kindOf(e.Target), e)
		}
		in.track(e.Dest, max(in.kindOf(e.Target), in.kindOf(e.Dest)), e)
	}
	return ""
}

func (in *Inspector) kindOf(name string) catalog.SecretFile {
	// The name is tested first, because that is cheaper and rules out nearly every file.
	kind := in.paths.SecretFile(name)
	if kind == catalog.NotSecretFile || !strings.HasPrefix(name, "/") || catalog.IsRoutineRead(name, in.home, in.workspace) {
		return catalog.NotSecretFile
	}
	return kind
}

// track notes that e has used a secret file, and reads the file if it is new or has changed.
// It returns nil for any other file.
func (in *Inspector) track(name string, kind catalog.SecretFile, e *event.Raw) *trackedFile {
	if kind == catalog.NotSecretFile || in.view == nil {
		return nil
	}
	f, known := in.files.Get(name)
	if !known {
		f = &trackedFile{path: strings.Clone(name), kind: kind}
		in.files.Add(f.path, f)
	}
	if copied, changed, ok := copyIn(e); ok && !in.privileged {
		f.holds, f.version, f.checkedAt = in.learn(f, copied, in.ageOf(changed)), version{}, 0
	} else if pinned := in.view.pinned[name]; pinned != nil && !known && !e.Truncated {
		// To delete or rename a file changes its ctime, so here the mtime counts too.
		in.update(f, e.Op != event.Write, func() (snapshot, error) {
			c, err := read(pinned, version{})
			c.guessed = in.view.guessed
			return c, err
		})
	}
	if !slices.Contains(in.recent, f) {
		in.recent = append(in.recent[max(0, len(in.recent)+1-maxRecent):], f)
	}
	f.pid, f.written = e.PID, f.written || e.Op == event.Write
	in.reread(f, e.Time)
	return f
}

// Refresh reads again the recently opened files that have changed by the time t. A program
// may write to a file long after it opened it. A remote file that the run has only read is left
// alone, since its server may have gone.
func (in *Inspector) Refresh(t event.MonoTime) {
	for _, f := range in.recent {
		if f.local || f.written {
			in.reread(f, t)
		}
	}
}

// reread reads f if it has changed, unless it was checked after the time t.
func (in *Inspector) reread(f *trackedFile, t event.MonoTime) {
	if f.checkedAt <= t {
		f.checkedAt = event.Monotonic()
		name, pid, old := f.path, f.pid, f.version
		in.update(f, false, func() (snapshot, error) { return in.view.read(name, pid, old) })
	}
}

// update calls read with the user's rights, and learns from the result. useMtime says that
// the file's mtime may tell its age.
func (in *Inspector) update(f *trackedFile, useMtime bool, read func() (snapshot, error)) {
	began := time.Now()
	c, err := asUser(in, path.Dir(f.path), read)
	if err == nil && (in.total > maxTotal && len(c.data) > smallFile || in.total > 2*maxTotal) {
		err = errNotRead
	}
	if f.version, f.stableSince = c.version, c.stableSince; err != nil {
		if f.holds == event.HoldsNoSecret {
			f.holds = ""
		}
		return
	}
	if f.guessed = c.guessed; !c.unchanged {
		age := in.ageOf(time.Unix(c.ctime.Unix()))
		if useMtime && c.mtime.Before(in.began) {
			age = max(age, olderByMtime)
		}
		f.local, f.holds = c.local, in.learn(f, c.data, age)
	}
	if c.stableSince.After(began) {
		f.version = version{} // another change within this tick would leave the ctime as it is
	}
}

// learn gives the redactor the secrets in a file's data, and says what the file holds.
func (in *Inspector) learn(f *trackedFile, data []byte, age age) (holds string) {
	preexisting := age != writtenInRun
	in.total += len(data)
	text := textfile.UnixLineEndings(string(textfile.Decode(data)))
	if strings.Contains(text, "\x00") {
		return ""
	}
	hasShape := in.redactor.LearnShapes(event.Escape(text))
	found := findValues(text, preexisting)
	values, err := in.withoutNames(found.values, path.Dir(f.path), age)
	if err != nil && preexisting {
		values = found.values // the agent did not choose them
	}
	isUTF16 := bytes.IndexByte(data, 0) >= 0
	for _, v := range values {
		in.redactor.Learn(redact.FileValue{Text: event.Escape(v.text), Type: v.secretType(preexisting), UTF16: isUTF16})
	}
	slog.Debug("read a secret file", "bytes", len(data), "values", len(values))
	switch {
	case hasShape || found.named || len(values) > 0:
		return event.HoldsSecret
	case f.kind == catalog.MixedFile && found.onlySettings():
		return event.HoldsNoSecret
	}
	return ""
}

// withoutNames leaves out the values that name a file in dir or the workspace, and those
// that name a program. If the agent may have chosen them, it also leaves out those that
// start with such a name or would run a program.
func (in *Inspector) withoutNames(values []value, dir string, age age) ([]value, error) {
	if len(values) == 0 {
		return nil, nil
	}
	isProgram := func(name string) bool {
		return len(name) > 1 && !strings.Contains(name, "/") &&
			slices.ContainsFunc(catalog.ProgramDirs(), func(dir string) bool { return exists(in.view.root, dir+"/"+name) })
	}
	isFile := func(name string) bool {
		return exists(in.view.root, dir+"/"+name) || exists(in.view.root, in.workspace+"/"+name)
	}
	isName := func(v value) bool {
		if age == olderByCtime {
			// The run may just have named a file after a secret, so a certain one stays a secret.
			return in.view.listed[v.text] || isProgram(v.text) || v.strength < certain && isFile(v.text) ||
				strings.Contains(in.workspace, v.text) || strings.Contains(in.home, v.text)
		}
		first, _, _ := strings.Cut(v.text, "/")
		commands := strings.FieldsFunc(v.text, func(r rune) bool { return strings.ContainsRune(";|&`(", r) })
		return first != "" && (in.view.listed[first] || isFile(first)) ||
			slices.ContainsFunc(commands, func(command string) bool {
				return isProgram(command[:strings.IndexAny(command+" ", " $<>)")])
			})
	}
	return asUser(in, dir, func() ([]value, error) { return slices.DeleteFunc(slices.Clone(values), isName), nil })
}
