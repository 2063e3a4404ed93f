package compare

import (
	"cmp"
	"math"
	"net/netip"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/proctable"
	"tattle/internal/event"
)

// The weight of one use of a resource. What a run leaves behind, and what it made that
// from, say most about its task. How it looked around says least.
const (
	weightWrite   = 3
	weightInput   = 2 // a file read by a step that writes
	weightHost    = 2
	weightBrowse  = 1 // shared by all the reads of a step that writes nothing
	weightCommand = 0.5
	// weightMinor is for a command such as ls or sed, and for a directory.
	weightMinor = 0.1
	// weightIndirect is for what a tool or a script starts, and for a name that stands for
	// many files: a library, node_modules, the temporary files.
	weightIndirect = 0.05
)

const (
	// maxPerStep is how many resources of one kind a step can use at full weight. A step
	// that uses more shares that much weight among them.
	maxPerStep = 8
	// maxListings is the same limit for the directories that the whole run lists.
	maxListings = 4
)

// A Builder makes the graph of one run. It is not safe for concurrent use.
type Builder struct {
	table    *proctable.Table
	commands *proctable.State[command]
	names    *normalizer
	nodes    map[Resource]*node
	steps    map[step]map[Kind]map[*node]bool // the uses that have not been weighed yet
}

// A step is a tool call or, for actions without one, a process.
type step struct {
	call string
	proc int
}

// A command is the program that a process runs, with the call for which it was started.
type command struct {
	*findings.Program
	call     string
	indirect bool // a tool or a script started it, not the call's own shell text
}

// inheritCommand passes a command on within its call only. The first process of a call is
// a fork of the agent, but what it runs was not started by a tool.
func inheritCommand(child *proctable.Process, parent *command) *command {
	if parent.call != child.Call {
		return nil
	}
	return new(*parent)
}

// A node holds the uses of one resource.
type node struct {
	heaviest, sum int64 // of the weights of its uses, in units
	// A file that is both created and removed was the run's own scratch file.
	created, removed bool
}

func (n *node) addUse(weight float64) {
	units := max(int64(math.Round(weight*unitsPerWeight)), 1)
	n.heaviest, n.sum = max(n.heaviest, units), n.sum+units
}

// NewBuilder returns a Builder for the run with that process table. Give it each event
// right after the table has been updated with it, as when a story emits the event.
func NewBuilder(table *proctable.Table) *Builder {
	return &Builder{
		table: table, commands: proctable.Attach(table, inheritCommand), names: newNormalizer(new(event.Event), table),
		nodes: map[Resource]*node{}, steps: map[step]map[Kind]map[*node]bool{},
	}
}

// Add takes the run's next event.
func (b *Builder) Add(e *event.Attributed) {
	switch {
	case e.Kind == event.Run && e.Op == event.Start:
		b.names = newNormalizer(e.Event, b.table)
	case e.Kind == event.Process && e.Op == event.Exit:
		b.weighStep(step{proc: e.Proc})
	case e.Kind == event.Process && e.Op == event.Exec && e.Error == "":
		b.addCommand(e)
	case e.Cause == event.ByHousekeeping:
	case e.Kind == event.File && e.Error == "":
		b.addFile(e)
	case e.Op == event.Connect && e.Proto != "udp" || e.Op == event.Send || e.Op == event.Lookup:
		b.addHost(e)
	}
}

func (b *Builder) addCommand(exec *event.Attributed) {
	c, isHousekeeping := b.commands.Ensure(exec.Proc), exec.Cause == event.ByHousekeeping
	*c = command{
		Program: findings.DescribeProgram(proctable.ProgramOf(exec.Event)), call: exec.Call,
		indirect: !isHousekeeping && c.call == exec.Call && c.startsIndirectly(),
	}
	if isHousekeeping {
		return
	}
	if name, weight := b.names.command(c.Program); name != "" {
		if c.indirect {
			weight = weightIndirect
		}
		b.use(exec, Resource{Command, name}, weight)
	}
}

// startsIndirectly reports whether the programs that c starts are its own doing, as the
// compilers of make are, and so say little about the task.
func (c *command) startsIndirectly() bool {
	switch {
	case c.indirect:
		return true
	case c.Program == nil:
		return false
	case c.Source != "":
		return c.call != "" // outside a call, a script may be the agent itself
	}
	return c.Name != "" && !onlyStartsOthers(c.Program)
}

func (b *Builder) addFile(e *event.Attributed) {
	switch e.Op {
	case event.Read:
		// The script that a process runs already counts as a command.
		if c := b.commands.Get(e.Proc); c == nil || c.Source != e.Target {
			b.useFile(e, Read, e.Target, weightInput)
		}
	case event.List:
		if name, weight := b.names.file(e.Target, weightMinor); weight >= weightMinor && name != tempName {
			b.use(e, Resource{Read, strings.TrimSuffix(name, "/") + "/"}, weight)
		}
	case event.Delete, event.Rename:
		if n := b.useFile(e, Write, e.Target, weightWrite); n != nil {
			n.removed = true
		}
	case event.Mkdir:
		if n := b.useFile(e, Write, e.Target, weightMinor); n != nil {
			n.created, n.removed = true, false
		}
	case event.Chmod, event.Chown, event.Xattr:
		b.useFile(e, Write, e.Target, weightMinor)
	}
	if file := e.Written(); file != "" {
		name, _ := b.names.file(file, weightWrite)
		firstWrite := b.nodes[Resource{Write, name}] == nil
		// A file that is renamed into place is new, unless the run has read it before.
		isNew := e.Created || e.Op == event.Symlink || e.Op == event.Rename && b.nodes[Resource{Read, name}] == nil
		if n := b.useFile(e, Write, file, weightWrite); n != nil {
			n.created, n.removed = n.created || firstWrite && isNew, false
		}
	}
}

// useFile notes a use of a file. It returns the node if that stands for this file alone,
// so that creating or removing the file applies to it, and otherwise nil.
func (b *Builder) useFile(e *event.Attributed, kind Kind, file string, weight float64) *node {
	name, weight := b.names.file(file, weight)
	if name == "" {
		return nil
	}
	if n := b.use(e, Resource{kind, name}, weight); name != tempName && weight > weightIndirect {
		return n
	}
	return nil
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
	b.use(e, Resource{Host, strings.ToLower(strings.TrimSuffix(name, "."))}, weightHost)
}

// use notes a use of r. A use of weightMinor or less counts only if it is the first. Any
// other is weighed when its step ends, as its weight depends on what else the step does.
func (b *Builder) use(e *event.Attributed, r Resource, weight float64) *node {
	n := b.nodes[r]
	if n == nil {
		n = new(node)
		b.nodes[Resource{r.Kind, strings.Clone(r.Name)}] = n // the name may share memory with its event's whole line
	}
	if weight <= weightMinor {
		if n.sum == 0 {
			n.addUse(weight)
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

// weighStep adds the uses of a step that has ended to their nodes.
func (b *Builder) weighStep(s step) {
	for kind, nodes := range b.steps[s] {
		weight := map[Kind]float64{Command: weightCommand, Read: weightInput, Write: weightWrite, Host: weightHost}[kind]
		limit := float64(maxPerStep)
		if kind == Read && len(b.steps[s][Write]) == 0 {
			weight, limit = weightBrowse, 1
		}
		for n := range nodes {
			n.addUse(weight * min(1, limit/float64(len(nodes))))
		}
	}
	delete(b.steps, s)
}

// Graph returns the graph of the events so far. Nothing may be added after it.
func (b *Builder) Graph() Graph {
	for s := range b.steps {
		b.weighStep(s)
	}
	listings := 0
	for r := range b.nodes {
		if strings.HasSuffix(r.Name, "/") {
			listings++
		}
	}
	var edges []Edge
	for r, n := range b.nodes {
		// A file that the run created is not an input, nor a result once it has been removed.
		if file := b.nodes[Resource{Write, strings.TrimSuffix(r.Name, "/")}]; file != nil && file.created && (file.removed || r.Kind == Read) {
			continue
		}
		// Repeats add only logarithmically to the heaviest use.
		units := float64(n.heaviest) * (1 + math.Log(float64(n.sum)/float64(n.heaviest))/4)
		if strings.HasSuffix(r.Name, "/") {
			units *= min(1, maxListings/float64(listings))
		}
		edges = append(edges, Edge{r, max(math.Round(units), 1) / unitsPerWeight})
	}
	return newGraph(edges)
}
