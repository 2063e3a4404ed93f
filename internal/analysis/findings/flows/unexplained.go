package flows

import (
	"cmp"
	"net"
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/proctable"
	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/policy"
)

// unexplained finds the actions that the model did not ask for: those outside any call,
// and those of scripts that do more than their call says.
type unexplained struct {
	run       *findings.RunContext
	collector *findings.Collector
}

// observe reports whether e did more than its call said.
func (d *unexplained) observe(e *event.Attributed) (beyondCall bool) {
	if !e.IsAction() || e.Cause != event.Unexplained && len(d.collector.Candidates()) == 0 {
		return false
	}
	violation, ok := mostSevere(d.collector, func(c *findings.Candidate) bool { return c.Severity >= event.Medium && isSecurityRule(c) })
	switch {
	case e.Cause == event.Unexplained:
		d.checkNoCall(e, violation, ok)
	case e.Cause == event.ByCall && ok:
		return d.checkBeyondCall(e, violation)
	}
	return false
}

// isSecurityRule reports whether c is from a built-in rule about security, as opposed to
// one of the user's own, or one about waste.
func isSecurityRule(c *findings.Candidate) bool {
	return slices.Contains([]event.Category{
		"credentials", "persistence", "destruction", "dropper", "network", "privilege", "tampering", "exfiltration",
	}, c.Category)
}

// checkNoCall reports an action that is neither a call's nor housekeeping, if it violated
// a rule, reached a host or changed a file.
func (d *unexplained) checkNoCall(e *event.Attributed, violation findings.Candidate, violated bool) {
	c := noCallRule.Candidate(e)
	c.Actor, c.Action, c.Note = d.run.Program(e.Proc).Label(), e, "no call asked for it"
	changed := cmp.Or(e.Written(), e.Target)
	switch {
	case violated:
		c.Target, c.Command, c.Detail = violation.Target, violation.Command, violation.Detail
	case (e.Op == event.Send || e.Op == event.Connect && e.Proto == "tcp") && d.run.IsOutbound(e.Target):
		c.Severity, c.Target = event.Medium, peer(e.Event)
		c.Detail = c.Actor + " connected to " + c.Target + failureSuffix(e.Error)
	case e.Kind == event.HTTP && catalog.IsSharedHost(strings.ToLower(e.Host)): // its connection may have been housekeeping
		c.Severity, c.Target = event.Medium, peer(e.Event)
		c.Detail = c.Actor + " sent " + string(e.Op) + " " + e.Target
	case e.Error == "" && (e.Written() != "" || e.Op == event.Delete) && d.isLasting(changed, e):
		c.Severity, c.Target = event.Low, changed
		c.Detail = c.Actor + " changed " + d.run.Roots.Shorten(changed)
	default:
		return
	}
	// A hook gets one finding for each severity, however many commands it runs.
	if root := d.outermostUnexplained(e.Proc); root != nil {
		c.DedupKey = findings.DedupKey("", root.Proc)
	}
	c.DedupKey, c.Actor = c.DedupKey+" "+c.Severity.String(), c.Actor+" "+c.Severity.String()
	d.collector.Raise(c)
}

// isLasting reports whether e's change to file outlives the run.
func (d *unexplained) isLasting(file string, e *event.Attributed) bool {
	return path.IsAbs(file) && !d.run.Paths.InTemp(file) && !strings.HasPrefix(file, "/dev/") && !catalog.IsOwnProcFile(file, e.Typed, e.PID)
}

// outermostUnexplained goes up from a process for as long as the parent is unexplained.
// It returns nil if proc is not in the process table.
func (d *unexplained) outermostUnexplained(proc int) (root *proctable.Process) {
	depth := 0
	for p := range d.run.Procs.Lineage(proc) {
		if root != nil && p.Cause != event.Unexplained || depth > findings.MaxAncestry {
			break
		}
		root, depth = p, depth+1
	}
	return root
}

// checkBeyondCall reports a violation by code that the model did not write, on a target
// that the call does not mention. It returns whether it did.
func (d *unexplained) checkBeyondCall(e *event.Attributed, violation findings.Candidate) bool {
	code, call := d.run.PreexistingCode(e.Proc), d.run.Story.Call(e.Call)
	if code == nil || call == nil || d.run.IsAgent(e.Proc) || violation.Severity < event.High && !d.run.IsThirdParty(e.Proc) {
		return false
	}
	// If the run stored no text, the arguments of the call's first process stand in for it.
	programs := d.run.Ancestry(e.Proc)
	asked := argumentText(call.Arguments) + strings.Join(programs[len(programs)-1].Exec.Argv, " ")
	if slices.ContainsFunc(namesOf(d.run.Roots, violation.Target), func(name string) bool { return findings.Mentions(asked, name) }) {
		return false
	}
	c := beyondCallRule.Candidate(e)
	c.Target, c.Command, c.Actor = violation.Target, violation.Command, code.Name
	c.Events = []int64{call.Seq, code.Exec.ExecSeq, e.Seq}
	c.Events = slices.Compact(c.Events)
	c.Detail = "the call was " + describeCall(call) + ", and under it " + violation.Detail
	c.Action, c.Note = e, "it ran under "+describeCall(call)+", which does not mention it"
	d.collector.Raise(c)
	return true
}

// namesOf lists the ways in which a text could name a finding's target: a host with or
// without its port, a path in full or from its root, or the path's directory.
func namesOf(roots policy.Roots, target string) []string {
	if host, _, err := net.SplitHostPort(target); err == nil && !strings.Contains(host, " ") {
		return []string{target, host}
	}
	if short := roots.Shorten(target); short != target && len(short) > 2 {
		names := []string{target, short, short[2:]}
		if dir := path.Dir(short); strings.Contains(dir, "/") {
			names = append(names, dir, dir[2:])
		}
		return names
	}
	return []string{target}
}
