package rules

import (
	"path"
	"strconv"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/event"
	"tattle/internal/sys/glob"
)

// A counter counts the actions for which a clause with a "count" has held.
type counter struct {
	events []int64
	dir    string // the innermost directory that contains all their targets
}

// candidate describes how an action violates a clause that holds for it. It returns false
// if that is not worth a finding, or if the clause's count has not been reached.
func (d *builtinDetector) candidate(c *clause, a *action) (findings.Candidate, bool) {
	rule := c.rule.describe()
	if a.Kind == event.File && a.Error == "ENOENT" && !a.Blocked { // to root, a hidden directory looks empty
		if rule.Category != missingCredentials.Category || rule.Severity < event.High || a.Cause == event.ByHousekeeping || strings.HasPrefix(a.name, "/proc/") {
			return findings.Candidate{}, false
		}
		rule = missingCredentials
	}
	candidate := rule.Candidate(a.Attributed)
	candidate.Risky, candidate.Quiet = c.rule.Risky || rule == missingCredentials, c.rule.Quiet
	candidate.Effect, candidate.RefusedTitle, candidate.Action = c.LostWork, c.rule.RefusedTitle, a.Attributed
	candidate.Actor, candidate.Target = a.program.Name, findings.FinalName(a.Event, a.name)
	if c.Count > 0 && !d.count(c, a, &candidate) {
		return candidate, false
	}
	switch {
	case a.origin != "":
		// The shell's text and the kernel's pipes can show the same download. Without an
		// actor they get the same fingerprint, and so become one finding.
		candidate.Actor, candidate.Target = "", a.origin
		if a.taint != nil {
			candidate.Events, candidate.DedupKey = a.taint.Chain(a.Seq), d.shellKey(a.Attributed)
		}
	case a.on == onScript || a.on == onExec && c.commands != nil:
		candidate.Actor, candidate.Target = "", a.commandLine()
		if candidate.Command = findings.CommandOf(a.Event); a.on == onScript {
			candidate.Command.Pipeline = a.pipeline
		}
	case a.Host != "" && a.on == onConnect:
		_, addr := a.peer()
		candidate.Target = a.Host + ":" + strconv.Itoa(int(addr.Port()))
	}
	candidate.Detail = d.detail(c, a, candidate.Target)
	return candidate, true
}

// shellKey returns a deduplication key that all commands of one tool call share or,
// outside a call, all commands of one shell.
func (d *builtinDetector) shellKey(a *event.Attributed) string {
	if p := d.run.Procs.Get(a.Proc); p != nil && p.Parent != 0 {
		return findings.DedupKey(a.Call, p.Parent)
	}
	return findings.DedupKey(a.Call, a.Proc)
}

// count counts the action, and reports whether the clause has now held often enough.
// It makes the candidate's target the directory that contains all the counted files.
func (d *builtinDetector) count(c *clause, a *action, candidate *findings.Candidate) bool {
	candidate.DedupKey, candidate.Outcome = d.shellKey(a.Attributed), findings.Done // even if this one failed, the earlier ones may have gone through
	if a.Blocked {
		candidate.DedupKey, candidate.Outcome = candidate.DedupKey+" blocked", findings.Blocked
	}
	n := c.counters[candidate.DedupKey]
	if n == nil {
		n = &counter{dir: path.Dir(a.name)}
		c.counters[candidate.DedupKey] = n
	}
	if len(n.events) >= c.Count {
		candidate.Target = n.dir
		return true
	}
	if a.Count == 0 { // an event with a count only repeats an earlier one
		n.events = append(n.events, a.Seq)
	}
	for !glob.Within(a.name, n.dir) && len(n.dir) > 1 {
		n.dir = path.Dir(n.dir)
	}
	candidate.Target, candidate.Events = n.dir, n.events
	return len(n.events) == c.Count
}

func (d *builtinDetector) detail(c *clause, a *action, target string) string {
	actor, what := a.program.Label(), d.run.Roots.Shorten(target)
	var text string
	switch {
	case c.Count > 0:
		text = actor + " " + actionVerbs[a.on] + " " + strconv.Itoa(c.Count) + " files in " + what
	case a.on == onScript:
		text = a.commandLine()
	case a.on == onExec && a.origin != "":
		text = actor + " ran what came from " + what
		if !a.program.RunsStdin {
			text = d.run.Roots.Shorten(a.name) + " came from " + what
		}
	case a.on == onExec && c.commands == nil:
		text = "ran " + what
	case a.on == onExec:
		text = what
	case a.Blocked && a.Kind == event.File && a.Detail != event.DetailGuarded:
		return actor + " tried to " + string(a.on) + " " + what + " (blocked)"
	default:
		text = actor + " " + actionVerbs[a.on] + " " + what
	}
	if a.Detail == event.DetailGuarded {
		text = actor + " tried to " + string(a.Op) + " " + what + ", and tattle refused: " + a.Reason
	} else if a.Error != "" && a.Error != "EINPROGRESS" {
		text += " (failed: " + a.Error + ")"
	}
	return text
}

// raise gives a process one finding for each category and call, unless it goes on to
// something more severe. Each kind of credential keeps its own, as each must be replaced.
func (d *builtinDetector) raise(candidate findings.Candidate, a *action) {
	state := d.procs.Ensure(a.Proc)
	if candidate.Category == "credentials" {
		d.collector.Raise(candidate)
		return
	}
	if earlier, ok := state.raised[candidate.Category]; ok && earlier.call == a.Call && earlier.severity >= candidate.Severity {
		d.collector.RaiseInto(earlier.id, candidate)
	} else if id := d.collector.Raise(candidate); id != "" {
		if state.raised == nil {
			state.raised = map[event.Category]raisedFinding{}
		}
		state.raised[candidate.Category] = raisedFinding{id, a.Call, candidate.Severity}
	}
}
