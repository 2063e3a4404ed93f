package attribution

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/catalog/profile"
	"tattle/internal/event"
)

// decideAction decides what a process does to a file or to the system.
func (a *Attributor) decideAction(e *event.Attributed) wait {
	p := a.process(e.Proc)
	if p.prompt && (p.role == tool || p.role == helper) {
		if l := a.typedInto(p, e); l.call != nil {
			e.Attribution = l.attribution()
			return nil
		}
	}
	switch p.role {
	case outside, tool, stray:
		e.Attribution = a.ofProcess(p)
		return nil
	}
	g, routine := p.program, a.isRoutine(p, e)
	var l link
	if p.role == self && e.Kind == event.File {
		var w wait
		if l, w = a.namedBy(p, e, routine); w != nil {
			return w
		}
	}
	return a.settle(e, p, l, routine || !changes(e) && g.named[e.Target] != nil)
}

// settle labels an action of an agent, or of one of its chores or helpers, for
// which l is the best link by content.
func (a *Attributor) settle(e *event.Attributed, p *process, l link, routine bool) wait {
	g := p.program
	if l.call == nil {
		var guess link
		switch {
		case p.role == self:
			guess = likeliest(g.open, e, func(c *call) bool { return c.vague })
		case p.prompt && p.role == helper:
			guess = likeliest(g.open, nil, func(c *call) bool { return c.claims == 0 && len(c.commands) > 0 })
		case p.role == helper:
			guess = p.service.working(g, e)
		}
		// Time alone does not outweigh habit, unless a server is known to be at work.
		if !routine || slices.Contains(guess.evidence, event.ByContent) || p.role == helper && p.service.tapped {
			l = guess
		}
	}
	switch {
	case l.call != nil:
		e.Attribution = l.attribution()
		if e.Kind == event.File && (p.role == helper || changes(e) || !routine) {
			remember(g.named, cmp.Or(e.Dest, e.Target), l.call)
		}
	case routine:
		e.Attribution = a.housekeeping(g)
	default:
		if w := a.untilHeard(g); w != nil {
			return w
		}
		e.Attribution = a.unexplained(g)
	}
	return nil
}

func changes(e *event.Attributed) bool {
	return e.Op != event.Read && e.Op != event.List && e.Op != event.Lock
}

// isRoutine reports whether a file or system action is housekeeping for p.
func (a *Attributor) isRoutine(p *process, e *event.Attributed) bool {
	grants := p.grants()
	builds := grants[len(grants)-1].Sandbox
	switch e.Op {
	case event.Mount, event.Namespace:
		return builds
	case event.Mkdir:
		if builds || e.Error == "EEXIST" {
			return true
		}
	}
	if e.Kind == event.System {
		return e.Op == event.Signal
	}
	at := a.place
	at.Install = p.install
	granted := func(file string, write bool) bool {
		return slices.ContainsFunc(grants, func(g *profile.Profile) bool { return g.Touches(at, file, write) })
	}
	switch {
	case !strings.HasPrefix(e.Target, "/") && e.Dest == "": // a pipe or a socket, opened anew through /proc
		return true
	case e.Op == event.Symlink:
		return granted(e.Dest, true)
	case e.Dest != "":
		return granted(e.Target, true) && granted(e.Dest, true)
	case changes(e):
		return granted(e.Target, true)
	case e.Op == event.List || e.Error != "":
		// Looking for a file shows nothing of it, but nobody looks for a key by habit.
		return granted(e.Target, false) || !profile.Common().Shuns(at, e.Target)
	}
	return granted(e.Target, false) || e.Target == "/proc/"+strconv.Itoa(e.PID)+"/environ"
}

// A closeness says how surely a path in a call's arguments means an event's file.
type closeness int

const (
	unrelated closeness = iota
	namesake            // in another folder: the call's path went through a link, or the agent moved
	within              // read below the named folder, or made on the way to the named file
	draft               // a temporary file beside it, with its name in its own
	same
)

// namedBy returns the call whose arguments name the file that the agent's own
// process touched.
func (a *Attributor) namedBy(p *process, e *event.Attributed, routine bool) (link, wait) {
	g := p.program
	if c := g.named[e.Target]; c != nil && e.Count > 0 && !routine { // folded repeats are written late
		return link{call: c, evidence: byContent}, nil
	}
	l, writing := a.closest(p, e, routine)
	if l.call != nil || routine || !writing || !changes(e) {
		return l, nil
	}
	// A temporary file of any name shows its purpose when it is renamed.
	if w := a.until(func() bool { return a.renames[e.Target] != nil }); w != nil {
		return l, w
	}
	if rename := a.renames[e.Target]; rename != nil {
		l, _ = a.closest(p, rename, false)
	}
	return l, nil
}

// closest also reports whether any open call has content to write.
func (a *Attributor) closest(p *process, e *event.Attributed, routine bool) (l link, writing bool) {
	var best []int
	cwd := cmp.Or(p.cwd, a.place.Workspace)
	for _, c := range p.program.open {
		writing = writing || c.writes
		names := c.Paths
		if c.searches && len(names) == 0 {
			names = []string{"."}
		}
		for _, name := range names {
			near := compare(resolve(cwd, a.place.Home, name), name, e)
			if near == unrelated || routine && near == namesake || near == within && len(c.commands) > 0 {
				continue
			}
			suits := 0 // of a Read and a Write of one file, each has its own operations
			if c.writes == changes(e) {
				suits = 1
			}
			if rank := []int{int(near), suits, len(name)}; slices.Compare(rank, best) > 0 {
				l, best = link{call: c, evidence: byBoth}, rank
			}
		}
	}
	return l, writing
}

func compare(named, spelt string, e *event.Attributed) closeness {
	file := cmp.Or(e.Dest, e.Target)
	_, below := profile.Under(named, file)
	_, above := profile.Under(file, named)
	switch {
	case named == file || named == e.Target || e.Typed != "" && (named == e.Typed || spelt == e.Typed):
		return same
	case path.Dir(named) == path.Dir(file) && isDraft(path.Base(file), path.Base(named)):
		return draft
	case below && !changes(e), above && e.Op == event.Mkdir:
		return within
	case path.Base(file) == path.Base(named) || isDraft(path.Base(file), path.Base(named)):
		return namesake
	}
	return unrelated
}

func isDraft(name, final string) bool {
	rest, ok := strings.CutPrefix(name, final)
	if !ok {
		rest, ok = strings.CutPrefix(name, "."+final)
	}
	return ok && (strings.Contains(rest, "tmp") || strings.Contains(rest, "temp") || rest == "~" || rest == ".swp")
}
