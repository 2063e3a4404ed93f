package taint

import (
	"strings"

	"tattle/internal/analysis/proctable"
	"tattle/internal/event"
)

// maxFiles bounds the files that are tainted one by one. Beyond it, a file's directory
// is tainted instead: to forget taints would let a flood of writes launder data.
const maxFiles = 50_000

// Options say how far one kind of data spreads. Every function must be set.
type Options struct {
	// Inherit spreads taint from a process to its children, and back to its parent
	// through command substitution.
	Inherit bool
	// CanTaint reports whether a process can become tainted at all.
	CanTaint func(proc int) bool
	// SpreadsByFiles reports whether a process takes taint from the files that it reads,
	// and gives it to those that it writes. The source's own process always gives it, and
	// pipes always carry it.
	SpreadsByFiles func(proc int) bool
	// OnTaint is called for each process that becomes tainted.
	OnTaint func(proc int)
}

// A Tracker follows one kind of data through one run. It is not safe for concurrent use.
type Tracker struct {
	options Options
	procs   *proctable.Table
	states  *proctable.State[processState] // every running process that has had an event has one
	files   map[string]*Taint              // of files, directories and pipes
	readers map[string][]int               // the processes that have opened each pipe for reading
	guesses map[string]*guess              // by pipe
}

type processState struct {
	taint *Taint
	// lastWritten is the file that it last opened for writing, which may still be open:
	// tar opens its archive before it reads what goes into it.
	lastWritten    string
	lastWrittenSeq int64
}

// NewTracker returns a Tracker with nothing tainted.
func NewTracker(procs *proctable.Table, o Options) *Tracker {
	states := proctable.Attach(procs, func(_ *proctable.Process, parent *processState) *processState {
		if !o.Inherit {
			return nil
		}
		return &processState{taint: parent.taint}
	})
	return &Tracker{o, procs, states, map[string]*Taint{}, map[string][]int{}, map[string]*guess{}}
}

// OfProcess returns the taint of a running process, or nil.
func (t *Tracker) OfProcess(proc int) *Taint {
	if s := t.states.Get(proc); s != nil {
		return s.taint.valid()
	}
	return nil
}

// OfStdin returns the taint of the standard input that a process had at its own exec, or nil.
func (t *Tracker) OfStdin(proc int) *Taint {
	if p := t.procs.Get(proc); p != nil && len(p.Execs) > 0 {
		return t.OfFile(p.Stdin())
	}
	return nil
}

// OfFile returns the taint of a file or a pipe, or else of a directory above it, or nil.
func (t *Tracker) OfFile(name string) *Taint {
	for ; len(t.files) > 0 && name != ""; name = name[:max(strings.LastIndexByte(name, '/'), 0)] {
		if taint := t.files[name].valid(); taint != nil {
			return taint
		}
	}
	return nil
}

// Observe takes the run's next event.
func (t *Tracker) Observe(e *event.Event) {
	if e.Error != "" || e.Proc == 0 || e.Kind != event.Process && e.Kind != event.File {
		return
	}
	s := t.states.Ensure(e.Proc)
	switch e.Op {
	case event.Exec:
		t.exec(s, e)
	case event.Exit:
		t.exit(s, e.Proc)
	case event.Read:
		t.read(e.Proc, e.Target, e.Seq)
	case event.Write:
		s.lastWritten, s.lastWrittenSeq = e.Target, e.Seq
		if e.Truncated || e.Created {
			delete(t.files, e.Target)
		}
		t.write(e.Proc, s, e.Target, e.Seq)
	case event.Rename, event.Link:
		taint := t.OfFile(e.Target)
		if delete(t.files, e.Dest); taint != nil {
			t.TaintFile(e.Dest, taint.Via(e.Seq))
		}
	case event.Delete:
		delete(t.files, e.Target)
	}
}

func (t *Tracker) exec(s *processState, e *event.Event) {
	program := proctable.ProgramOf(e)
	s.lastWritten = ""
	t.read(e.Proc, program.Stdin(), e.Seq)
	if s.taint.valid() != nil {
		s.taint = s.taint.Via(e.Seq)
		t.write(e.Proc, s, program.Stdout(), e.Seq)
	}
}

// exit handles command substitution. If a tainted process wrote to a pipe that nobody is
// known to read, the shell that started it is taken to have read its output.
func (t *Tracker) exit(s *processState, proc int) {
	t.states.Delete(proc)
	if !t.options.Inherit || s.taint.valid() == nil {
		return
	}
	p := t.procs.Get(proc)
	if p == nil {
		return
	}
	if len(p.Execs) == 0 {
		// A subshell's streams are unknown. If it read the source itself and wrote no
		// file, as in $(<key), the data went to its parent.
		if s.taint.Event.Proc == proc && s.lastWritten == "" {
			t.TaintProcess(p.Parent, s.taint)
		}
		return
	}
	pipe := p.Stdout()
	if !isPipe(pipe) || len(t.readers[pipe]) > 0 {
		return
	}
	if t.guesses[pipe] == nil {
		t.guesses[pipe] = new(guess)
	}
	guessed := *s.taint
	guessed.guess = t.guesses[pipe]
	// Go up through subshells to the shell itself. One that writes to this pipe does not read it.
	depth := 0
	for up := range t.procs.Lineage(p.Parent) {
		if t.states.Get(up.Proc) == nil || up.Stdout() == pipe || depth == maxHops {
			break
		}
		if t.TaintProcess(up.Proc, &guessed); len(up.Execs) > 0 {
			break
		}
		depth++
	}
}

// isPipe includes sockets, which some runtimes use for their children's standard streams.
func isPipe(name string) bool {
	return strings.HasPrefix(name, "pipe:") || strings.HasPrefix(name, "socket:")
}

func (t *Tracker) read(proc int, name string, seq int64) {
	if isPipe(name) {
		t.readers[name] = append(t.readers[name], proc)
		if g := t.guesses[name]; g != nil {
			g.withdrawn = true
		}
	}
	if taint := t.OfFile(name); taint != nil && (isPipe(name) || t.options.SpreadsByFiles(proc)) {
		t.TaintProcess(proc, taint.Via(seq))
	}
}

func (t *Tracker) write(proc int, s *processState, name string, seq int64) {
	if s.taint.valid() != nil && (isPipe(name) || s.taint.Event.Proc == proc || t.options.SpreadsByFiles(proc)) {
		t.TaintFile(name, s.taint.Via(seq))
	}
}

// TaintProcess taints a running process, its standard output and the file that it last
// opened for writing.
func (t *Tracker) TaintProcess(proc int, taint *Taint) {
	s := t.states.Get(proc)
	if s == nil || !taint.replaces(s.taint) || !t.options.CanTaint(proc) {
		return
	}
	s.taint = taint
	t.options.OnTaint(proc)
	if p := t.procs.Get(proc); p != nil {
		t.write(proc, s, p.Stdout(), 0)
	}
	t.write(proc, s, s.lastWritten, s.lastWrittenSeq)
}

// TaintFile taints a file, or a pipe and the processes that read from it. A device, such
// as /dev/null, keeps no data and is never tainted.
func (t *Tracker) TaintFile(name string, taint *Taint) {
	isDevice := strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, "/dev/shm/")
	if len(t.files) >= maxFiles && t.files[name] == nil {
		name = enclosingDir(name, len(t.files) >= 2*maxFiles)
	}
	if name == "" || isDevice || !taint.replaces(t.files[name]) {
		return
	}
	t.files[strings.Clone(name)] = taint // name may share memory with its event's whole journal line
	for _, reader := range t.readers[name] {
		var exec int64 // the event that shows the reader holding the pipe
		if p := t.procs.Get(reader); p != nil && len(p.Execs) > 0 {
			exec = p.ExecSeq
		}
		t.TaintProcess(reader, taint.Via(exec))
	}
}

// enclosingDir returns the directory that holds a file, or the outermost one below /.
func enclosingDir(name string, outermost bool) string {
	end := strings.LastIndexByte(name, '/')
	if end <= 0 {
		return name
	}
	if outermost {
		end = 1 + strings.IndexByte(name[1:], '/')
	}
	return name[:end]
}
