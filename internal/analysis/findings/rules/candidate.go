package rules

import (
	"path"
	"strconv"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/scene"
	"tattle/internal/event"
	"tattle/internal/policy"
)

// A tally counts towards a clause that needs many actions.
type tally struct {
	events []int64
	dir    string // holds them all
}

// charge describes how s breaks c, unless that is not yet, or not, worth a finding.
func (j *builtins) charge(c *clause, s *subject) (findings.Charge, bool) {
	rule := c.spec.rule()
	if s.Kind == event.File && s.Error == "ENOENT" {
		if rule.Category != missing.Category || rule.Severity < event.High || s.Cause == event.ByHarness || strings.HasPrefix(s.name, "/proc/") {
			return findings.Charge{}, false
		}
		rule = missing
	}
	charge := rule.Charge(s.Attributed)
	charge.Risky, charge.Quiet = c.spec.Risky || rule == missing, c.spec.Quiet
	charge.Actor, charge.Target = s.program.Name, scene.Final(s.Attributed, s.name)
	if c.Count > 0 && !j.count(c, s, &charge) {
		return charge, false
	}
	switch {
	case s.origin != "":
		// The shell's text and the kernel's pipes can show one and the same thing.
		charge.Actor, charge.Target = "", s.origin
		if s.mark != nil {
			charge.Events, charge.Cause = s.mark.Chain(s.Seq), j.siblings(s)
		}
	case s.on == onScript || s.on == onExec && c.commands != nil:
		charge.Actor, charge.Target = "", s.commandLine()
	case s.Host != "" && s.on == onConnect:
		_, addr := s.peer()
		charge.Target = s.Host + ":" + strconv.Itoa(int(addr.Port()))
	}
	charge.Detail = j.detail(c, s, charge.Target)
	return charge, true
}

// siblings is a cause that the commands of one shell share when there is no call.
func (j *builtins) siblings(s *subject) string {
	cause := event.Attributed{Event: &event.Event{Proc: s.Proc}, Attribution: s.Attribution}
	if p := j.Story.Process(s.Proc); p != nil && p.Parent != 0 {
		cause.Proc = p.Parent
	}
	return findings.CauseOf(&cause)
}

// count reports whether c has now held often enough.
func (j *builtins) count(c *clause, s *subject, charge *findings.Charge) bool {
	charge.Cause, charge.Outcome = j.siblings(s), findings.Done // the earlier ones may have gone through
	t := c.tallies[charge.Cause]
	if t == nil {
		t = &tally{dir: path.Dir(s.name)}
		c.tallies[charge.Cause] = t
	}
	if len(t.events) >= c.Count {
		charge.Target = t.dir
		return true
	}
	if s.Count == 0 { // a folded repeat is no further file
		t.events = append(t.events, s.Seq)
	}
	for !policy.Within(s.name, t.dir) && len(t.dir) > 1 {
		t.dir = path.Dir(t.dir)
	}
	charge.Target, charge.Events = t.dir, t.events
	return len(t.events) == c.Count
}

func (j *builtins) detail(c *clause, s *subject, target string) string {
	actor, what := s.program.Label(), j.Roots.Shorten(target)
	var text string
	switch {
	case c.Count > 0:
		text = actor + " " + verbs[s.on] + " " + strconv.Itoa(c.Count) + " files in " + what
	case s.on == onScript:
		text = s.commandLine()
	case s.on == onExec && s.origin != "":
		text = actor + " ran what came from " + what
		if !s.program.RunsInput {
			text = j.Roots.Shorten(s.name) + " came from " + what
		}
	case s.on == onExec && c.commands == nil:
		text = "ran " + what
	case s.on == onExec:
		text = what
	default:
		text = actor + " " + verbs[s.on] + " " + what
	}
	if s.Error != "" && s.Error != "EINPROGRESS" {
		text += " (failed: " + s.Error + ")"
	}
	return text
}

// raise enters a charge. A process gets one finding in a category and a call, unless it
// does worse; each kind of credential stays apart, as each must be replaced.
func (j *builtins) raise(charge findings.Charge, s *subject) {
	p := j.procs[s.Proc]
	if charge.Category == "credentials" {
		j.Raise(charge)
		return
	}
	if earlier, ok := p.findings[charge.Category]; ok && earlier.call == s.Call && earlier.severity >= charge.Severity {
		j.RaiseUnder(earlier.id, charge)
	} else if id := j.Raise(charge); id != "" {
		if p.findings == nil {
			p.findings = map[event.Category]held{}
		}
		p.findings[charge.Category] = held{id, s.Call, charge.Severity}
	}
}
