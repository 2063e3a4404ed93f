// Package taint follows data, in the order of time, through a run's processes,
// pipes and files. It sees opens and not reads or writes, so it says where data
// could have gone.
package taint

import (
	"slices"
	"strings"

	"tattle/internal/event"
)

// maxHops bounds the steps that a Mark remembers. Later ones still carry it.
const maxHops = 16

// maxMarks bounds the files that are marked one by one. Forgetting would let a
// flood of writes launder data, so later ones have a folder marked instead.
const maxMarks = 50_000

// A Mark says that something may hold data from an Origin, and how that came about.
type Mark struct {
	*Origin
	// Copied says that it came through a pipe or a file, and not by descent alone.
	Copied bool

	prev  *Mark
	seq   int64
	hops  int
	guess *guess
}

// An Origin is where marked data first appeared.
type Origin struct {
	Event *event.Attributed
	What  string // for people: a path or a URL
	Rank  int    // a mark yields only to one of higher rank
}

// A guess is that a pipe without a known reader is read by the process that made
// it, as in $(cat key). It is withdrawn if a reader turns up.
type guess struct{ wrong bool }

// NewMark returns the mark of data at its origin.
func NewMark(o Origin) *Mark { return &Mark{Origin: &o, seq: o.Event.Seq} }

// Via returns the mark of data that went on through the event seq.
func (m *Mark) Via(seq int64) *Mark {
	if m.hops == maxHops || m.seq == seq || seq == 0 {
		return m
	}
	next := *m
	next.prev, next.seq, next.hops = m, seq, m.hops+1
	return &next
}

// Chain lists the events from the origin on, and then last.
func (m *Mark) Chain(last int64) []int64 {
	chain := []int64{last}
	for ; m != nil; m = m.prev {
		if !slices.Contains(chain, m.seq) {
			chain = append(chain, m.seq)
		}
	}
	slices.Reverse(chain)
	return chain
}

func (m *Mark) copied() *Mark {
	next := *m
	next.Copied = true
	return &next
}

func (m *Mark) valid() *Mark {
	if m == nil || m.guess != nil && m.guess.wrong {
		return nil
	}
	return m
}

func (m *Mark) beats(old *Mark) bool {
	return m.valid() != nil && (old.valid() == nil || m.Rank > old.Rank)
}

// Options say how far one kind of data travels. Every function must be set.
type Options struct {
	// Kin lets marks pass to children, and back through command substitution.
	Kin bool
	// Holds says whether a process can be marked at all.
	Holds func(proc int) bool
	// Carries says whether a process takes marks from files and gives them to files.
	// An origin always gives them.
	Carries func(proc int) bool
	// Marked is told of each process that gains a mark.
	Marked func(proc int)
}

// A Tracker follows one kind of data through one run.
type Tracker struct {
	Options
	procs   map[int]*process // the living
	marks   map[string]*Mark // of files and pipes
	readers map[string][]int // of pipes
	guesses map[string]*guess
}

type process struct {
	id, parent    int
	mark          *Mark
	exec          int64 // 0 until it runs a program of its own
	stdin, stdout string
	// written is the file last opened for writing, which may still be open: tar
	// opens its archive before it reads.
	written    string
	writtenSeq int64
}

// New returns a Tracker with nothing marked.
func New(o Options) *Tracker {
	return &Tracker{o, map[int]*process{}, map[string]*Mark{}, map[string][]int{}, map[string]*guess{}}
}

// Process returns a living process's mark, or nil.
func (t *Tracker) Process(proc int) *Mark {
	if p := t.procs[proc]; p != nil {
		return p.mark.valid()
	}
	return nil
}

// Input returns the mark of a living process's standard input, or nil.
func (t *Tracker) Input(proc int) *Mark {
	if p := t.procs[proc]; p != nil {
		return t.File(p.stdin)
	}
	return nil
}

// File returns the mark of a file, or of a renamed or linked folder above it, or nil.
func (t *Tracker) File(name string) *Mark {
	for ; len(t.marks) > 0 && name != ""; name = name[:max(strings.LastIndexByte(name, '/'), 0)] {
		if m := t.marks[name].valid(); m != nil {
			return m
		}
	}
	return nil
}

// Observe takes the run's next event.
func (t *Tracker) Observe(e *event.Attributed) {
	if e.Error != "" || e.Proc == 0 || e.Kind != event.Process && e.Kind != event.File {
		return
	}
	p := t.procs[e.Proc]
	if p == nil {
		p = &process{id: e.Proc, parent: e.Parent}
		t.procs[p.id] = p
		if parent := t.procs[e.Parent]; parent != nil {
			if p.stdout = parent.stdout; t.Kin {
				p.mark = parent.mark
			}
		}
	}
	switch e.Op {
	case event.Exec:
		t.exec(p, e)
	case event.Exit:
		t.exit(p)
	case event.Read:
		t.read(p, e.Target, e.Seq)
	case event.Write:
		p.written, p.writtenSeq = e.Target, e.Seq
		if e.Truncated || e.Created {
			delete(t.marks, e.Target)
		}
		t.write(p, e.Target, e.Seq)
	case event.Rename, event.Link:
		m := t.File(e.Target)
		if delete(t.marks, e.Dest); m != nil {
			t.MarkFile(e.Dest, m.Via(e.Seq))
		}
	case event.Delete:
		delete(t.marks, e.Target)
	}
}

func (t *Tracker) exec(p *process, e *event.Attributed) {
	p.exec, p.stdout, p.written = e.Seq, "", ""
	if len(e.Stdio) > 1 {
		p.stdin, p.stdout = e.Stdio[0], e.Stdio[1]
		t.read(p, p.stdin, e.Seq)
	}
	if p.mark.valid() != nil {
		p.mark = p.mark.Via(e.Seq)
		t.write(p, p.stdout, e.Seq)
	}
}

// exit hands a marked process's output to whoever collects it.
func (t *Tracker) exit(p *process) {
	delete(t.procs, p.id)
	if !t.Kin || p.mark.valid() == nil {
		return
	}
	if p.exec == 0 { // a subshell, whose streams are unknown
		if p.mark.Event.Proc == p.id && p.written == "" {
			t.MarkProcess(p.parent, p.mark)
		}
		return
	}
	if !isPipe(p.stdout) || len(t.readers[p.stdout]) > 0 {
		return
	}
	if t.guesses[p.stdout] == nil {
		t.guesses[p.stdout] = new(guess)
	}
	m := p.mark.copied()
	m.guess = t.guesses[p.stdout]
	for up, depth := t.procs[p.parent], 0; up != nil && up.stdout != p.stdout && depth < maxHops; up, depth = t.procs[up.parent], depth+1 {
		if t.MarkProcess(up.id, m); up.exec != 0 {
			break
		}
	}
}

func isPipe(name string) bool {
	return strings.HasPrefix(name, "pipe:") || strings.HasPrefix(name, "socket:")
}

func (t *Tracker) read(p *process, name string, seq int64) {
	if isPipe(name) {
		t.readers[name] = append(t.readers[name], p.id)
		if g := t.guesses[name]; g != nil {
			g.wrong = true
		}
	}
	if m := t.File(name); m != nil && (isPipe(name) || t.Carries(p.id)) {
		t.MarkProcess(p.id, m.Via(seq).copied())
	}
}

func (t *Tracker) write(p *process, name string, seq int64) {
	if p.mark.valid() != nil && (isPipe(name) || p.mark.Event.Proc == p.id || t.Carries(p.id)) {
		t.MarkFile(name, p.mark.Via(seq))
	}
}

// MarkProcess marks a living process, and what it has open for writing.
func (t *Tracker) MarkProcess(proc int, m *Mark) {
	p := t.procs[proc]
	if p == nil || !m.beats(p.mark) || !t.Holds(proc) {
		return
	}
	p.mark = m
	t.Marked(proc)
	t.write(p, p.stdout, 0)
	t.write(p, p.written, p.writtenSeq)
}

// MarkFile marks a file, or a pipe and those who read from it.
func (t *Tracker) MarkFile(name string, m *Mark) {
	device := strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, "/dev/shm/")
	if len(t.marks) >= maxMarks && t.marks[name] == nil {
		name = standIn(name, len(t.marks) >= 2*maxMarks)
	}
	if name == "" || device || !m.beats(t.marks[name]) {
		return
	}
	t.marks[strings.Clone(name)] = m // name may be part of its event's whole line
	for _, reader := range t.readers[name] {
		if p := t.procs[reader]; p != nil {
			t.MarkProcess(reader, m.Via(p.exec).copied())
		}
	}
}

// standIn returns the folder that a file is in: the nearest, or the outermost.
func standIn(name string, outermost bool) string {
	end := strings.LastIndexByte(name, '/')
	if end <= 0 {
		return name
	}
	if outermost {
		end = 1 + strings.IndexByte(name[1:], '/')
	}
	return name[:end]
}
