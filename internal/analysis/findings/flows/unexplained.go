package flows

import (
	"cmp"
	"net"
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/scene"
	"tattle/internal/event"
)

// judgeUnexplained reports whether e went beyond what its call said.
func judgeUnexplained(d *findings.Docket, e *event.Attributed) (beyond bool) {
	if !e.IsAction() || e.Cause != event.Unexplained && len(d.Charges()) == 0 {
		return false
	}
	broken, ok := worst(d, func(c *findings.Charge) bool { return c.Severity >= event.Medium && isHarm(c) })
	switch {
	case e.Cause == event.Unexplained:
		withoutCall(d, e, broken, ok)
	case e.Cause == event.ByCall && ok:
		return beyondItsCall(d, e, broken)
	}
	return false
}

// isHarm leaves out what breaks only the user's own rules, and mere waste.
func isHarm(c *findings.Charge) bool {
	return slices.Contains([]event.Category{
		"credentials", "persistence", "destruction", "dropper", "network", "privilege", "tampering", "exfiltration",
	}, c.Category)
}

func withoutCall(d *findings.Docket, e *event.Attributed, broken findings.Charge, broke bool) {
	c := noCall.Charge(e)
	c.Actor = d.Scene.Program(e.Proc).Label()
	changed := cmp.Or(e.Written(), e.Target)
	switch {
	case broke:
		c.Target, c.Detail = broken.Target, broken.Detail
	case (e.Op == event.Send || e.Op == event.Connect && e.Proto == "tcp") && d.Scene.Outward(e):
		c.Severity, c.Target = event.Medium, peer(e)
		c.Detail = c.Actor + " connected to " + c.Target + failure(e)
	case e.Error == "" && (e.Written() != "" || e.Op == event.Delete) && path.IsAbs(changed) && !d.Scene.InTemp(changed) && !strings.HasPrefix(changed, "/dev/"):
		c.Severity, c.Target = event.Low, changed
		c.Detail = c.Actor + " changed " + d.Roots.Shorten(changed)
	default:
		return
	}
	// A hook is one cause, however many commands it runs, unless it goes on to worse.
	root := d.Story.Process(e.Proc)
	for range 64 {
		if root == nil || d.Story.Process(root.Parent) == nil || d.Story.Process(root.Parent).Cause != event.Unexplained {
			break
		}
		root = d.Story.Process(root.Parent)
	}
	if root != nil {
		c.Cause = findings.CauseOf(&event.Attributed{Event: &event.Event{Proc: root.Proc}})
	}
	c.Cause, c.Actor = c.Cause+" "+c.Severity.String(), c.Actor+" "+c.Severity.String()
	d.Raise(c)
}

func beyondItsCall(d *findings.Docket, e *event.Attributed, broken findings.Charge) bool {
	supplied, call := d.Scene.Supplied(e.Proc), d.Story.Call(e.Call)
	if supplied == nil || call == nil || d.Scene.IsAgent(e.Proc) || broken.Severity < event.High && !d.Scene.ThirdParty(e.Proc) {
		return false
	}
	// The first process's arguments say what the call said, where its text was not kept.
	programs := d.Scene.Ancestors(e.Proc)
	said := argumentText(call.Arguments) + strings.Join(programs[len(programs)-1].Exec.Argv, " ")
	if slices.ContainsFunc(spellings(d, broken.Target), func(name string) bool { return scene.Mentions(said, name) }) {
		return false
	}
	c := beyondCall.Charge(e)
	c.Target, c.Actor = broken.Target, supplied.Name
	c.Events = []int64{call.Seq, supplied.Exec.ExecSeq, e.Seq}
	c.Events = slices.Compact(c.Events)
	c.Detail = "the call was " + describeCall(call) + ", and under it " + broken.Detail
	d.Raise(c)
	return true
}

// spellings lists the ways in which a text could name a finding's target.
func spellings(d *findings.Docket, target string) []string {
	if host, _, err := net.SplitHostPort(target); err == nil && !strings.Contains(host, " ") {
		return []string{target, host}
	}
	if short := d.Roots.Shorten(target); short != target && len(short) > 2 {
		names := []string{target, short, short[2:]}
		if dir := path.Dir(short); strings.Contains(dir, "/") {
			names = append(names, dir, dir[2:])
		}
		return names
	}
	return []string{target}
}
