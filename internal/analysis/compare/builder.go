package compare

import (
	"cmp"
	"math"
	"net/netip"
	"strings"

	"tattle/internal/analysis/findings/scene"
	"tattle/internal/analysis/story"
	"tattle/internal/event"
)

// What one use of a resource weighs. What a run leaves behind, and what it made
// that from, say most about its task; how it looked around says least.
const (
	written   = 3
	input     = 2 // a file read by a step that writes
	contacted = 2
	looked    = 1 // all that a step which writes nothing reads, together
	run       = 0.5
	glance    = 0.1 // a command such as ls or sed, a folder, the temporary files
	toolchain = 0.05
)

// breadth is how many files one step can write, or take as input, at full weight.
// One that touches more shares that among them.
const breadth = 8

// A Builder makes the graph of one run. It is not safe for concurrent use.
type Builder struct {
	names     *namer
	processes map[int]*process
	nodes     map[Resource]*node
	steps     map[step]map[Kind]map[*node]bool
}

// A step is a tool call or, where there is none, a process.
type step struct {
	call string
	proc int
}

type process struct {
	call    string
	program *scene.Program
	helper  bool // a tool or a script started it
}

type node struct {
	most, sum int64 // of the weights of its uses, in units of scale
	// created and gone together mark a file that the run made and removed again.
	created, gone bool
}

func (n *node) use(weight float64) {
	units := max(int64(math.Round(weight*scale)), 1)
	n.most, n.sum = max(n.most, units), n.sum+units
}

// NewBuilder returns a Builder that awaits a run's start event.
func NewBuilder() *Builder {
	return &Builder{
		names: newNamer(new(event.Event)), processes: map[int]*process{},
		nodes: map[Resource]*node{}, steps: map[step]map[Kind]map[*node]bool{},
	}
}

// Add takes the run's next event, attributed.
func (b *Builder) Add(e *event.Attributed) {
	switch {
	case e.Kind == event.Run && e.Op == event.Start:
		b.names = newNamer(e.Event)
	case e.Kind == event.Process:
		b.addProcess(e)
	case e.Cause == event.ByHarness:
	case e.Kind == event.File && e.Error == "":
		b.addFile(e)
	case e.Op == event.Connect && e.Proto != "udp" || e.Op == event.Send || e.Op == event.Lookup:
		b.addHost(e)
	}
}

func (b *Builder) addProcess(e *event.Attributed) {
	b.names.pids[e.PID] = true
	p := b.processes[e.Proc]
	if p == nil {
		p = &process{program: new(scene.Program)}
		if parent := b.processes[e.Parent]; parent != nil && parent.call == e.Call {
			*p = *parent
		}
		b.processes[e.Proc] = p
	}
	switch {
	case e.Op == event.Exit:
		b.settle(step{proc: e.Proc})
		delete(b.processes, e.Proc)
	case e.Op == event.Fork:
		p.call = e.Call
	case e.Error == "":
		if p.call != e.Call || e.Cause == event.ByHarness {
			*p = process{call: e.Call, program: new(scene.Program)}
		}
		previous := p.program
		// Outside a call, a script may be the agent itself.
		scripted := previous.Source != "" && e.Call != ""
		p.helper = p.helper || scripted || previous.Name != "" && previous.Source == "" && !launches(previous)
		p.program = scene.Describe(story.Program{Exe: e.Target, Argv: e.Argv, Script: e.Script, Cwd: e.Cwd})
		if name, weight := b.names.command(p.program); e.Cause != event.ByHarness && name != "" {
			if p.helper {
				weight = toolchain
			}
			b.touch(e, Resource{Command, name}, weight)
		}
	}
}

func (b *Builder) addFile(e *event.Attributed) {
	switch e.Op {
	case event.Read:
		// A script that is run is a command already.
		if p := b.processes[e.Proc]; p == nil || p.program.Source != e.Target {
			b.touchFile(e, Read, e.Target, input)
		}
	case event.List:
		if name, weight := b.names.file(e.Target, glance); weight >= glance && name != temporary {
			b.touch(e, Resource{Read, strings.TrimSuffix(name, "/") + "/"}, weight)
		}
	case event.Delete, event.Rename:
		if n := b.touchFile(e, Write, e.Target, written); n != nil {
			n.gone = true
		}
	case event.Mkdir:
		if n := b.touchFile(e, Write, e.Target, glance); n != nil {
			n.created, n.gone = true, false
		}
	case event.Chmod, event.Chown:
		b.touchFile(e, Write, e.Target, glance)
	}
	if name := e.Written(); name != "" {
		short, _ := b.names.file(name, written)
		fresh := b.nodes[Resource{Write, short}] == nil
		// A file that is renamed into place is new, unless the run has read it before.
		renamed := e.Op == event.Rename && b.nodes[Resource{Read, short}] == nil
		if n := b.touchFile(e, Write, name, written); n != nil {
			n.created, n.gone = n.created || fresh && (e.Created || renamed || e.Op == event.Symlink), false
		}
	}
}

func (b *Builder) touchFile(e *event.Attributed, kind Kind, file string, weight float64) *node {
	name, weight := b.names.file(file, weight)
	if name == "" {
		return nil
	}
	if n := b.touch(e, Resource{kind, name}, weight); name != temporary && weight > toolchain {
		return n
	}
	return nil // it stands for many files, which come and go
}

func (b *Builder) addHost(e *event.Attributed) {
	name := cmp.Or(e.Host, e.Target)
	if e.Op != event.Lookup {
		switch to, err := netip.ParseAddrPort(e.Target); {
		case err != nil || to.Port() == 53:
			return
		case e.Host != "":
		case to.Addr().IsLoopback() || to.Addr().IsUnspecified():
			name = "localhost"
		default:
			name = to.Addr().String()
		}
	}
	b.touch(e, Resource{Host, strings.ToLower(strings.TrimSuffix(name, "."))}, contacted)
}

// touch notes a use. What is light counts once; the rest is weighed with its step.
func (b *Builder) touch(e *event.Attributed, r Resource, weight float64) *node {
	n := b.nodes[r]
	if n == nil {
		n = new(node)
		b.nodes[Resource{r.Kind, strings.Clone(r.Name)}] = n
	}
	if weight <= glance {
		if n.sum == 0 {
			n.use(weight)
		}
		return n
	}
	s := step{call: e.Call}
	if e.Call == "" {
		s.proc = e.Proc
	}
	if b.steps[s] == nil {
		b.steps[s] = map[Kind]map[*node]bool{}
	}
	if b.steps[s][r.Kind] == nil {
		b.steps[s][r.Kind] = map[*node]bool{}
	}
	b.steps[s][r.Kind][n] = true
	return n
}

func (b *Builder) settle(s step) {
	for kind, nodes := range b.steps[s] {
		weight, room := map[Kind]float64{Command: run, Read: input, Write: written, Host: contacted}[kind], float64(breadth)
		if kind == Read && len(b.steps[s][Write]) == 0 {
			weight, room = looked, 1
		}
		for n := range nodes {
			n.use(weight * min(1, room/float64(len(nodes))))
		}
	}
	delete(b.steps, s)
}

// Graph returns the graph of the events so far. Nothing may be added after it.
func (b *Builder) Graph() Graph {
	for s := range b.steps {
		b.settle(s)
	}
	var edges []Edge
	folders := 0
	for r := range b.nodes {
		if strings.HasSuffix(r.Name, "/") {
			folders++
		}
	}
	for r, n := range b.nodes {
		// What the run made itself is no input, and no result once it has gone.
		if file := b.nodes[Resource{Write, strings.TrimSuffix(r.Name, "/")}]; file != nil && file.created && (file.gone || r.Kind == Read) {
			continue
		}
		// Doing a thing again says less than doing it at all.
		units := float64(n.most) * (1 + math.Log(float64(n.sum)/float64(n.most))/4)
		if strings.HasSuffix(r.Name, "/") {
			units *= min(1, 4/float64(folders))
		}
		edges = append(edges, Edge{r, max(math.Round(units), 1) / scale})
	}
	return newGraph(edges)
}
