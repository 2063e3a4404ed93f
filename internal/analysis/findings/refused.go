package findings

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/event"
	"tattle/internal/sys/glob"
)

// This file makes one finding of each refused action. An action can violate the policy and
// several rules, and can be many events: a shell's retry, a lock file and its target, a
// lookup under each search domain, or every file of `rm -rf DIR`.

// A refusedCandidate waits for the other candidates about the same event.
type refusedCandidate struct {
	Candidate
	refusal *Refusal
}

// A refusedAction is what a finding about a refusal knows beyond its event.Finding.
type refusedAction struct {
	actor, verb, reason string
	target              string   // see Refusal.Target; it grows to the directory that holds them all
	widened             bool     // target is such a directory
	notes               []string // see Candidate.Note
	attempts            int64
	flags               []string
}

// maxPortFlags bounds the flags of a finding about several ports of one host.
const maxPortFlags = 3

// SetClassifier sets the function that describes a refused event, and returns nil for any other.
func (c *Collector) SetClassifier(classify func(*event.Attributed) *Refusal) { c.classify = classify }

// Refusal describes the current event if the policy refused it, and is otherwise nil.
func (c *Collector) Refusal() *Refusal { return c.refusal }

// refusalOf returns the refusal that a candidate is about, or nil.
func (c *Collector) refusalOf(candidate *Candidate) *Refusal {
	switch {
	case candidate.Action == nil || !candidate.Action.Blocked:
		return nil
	case c.refusal != nil && c.refusal.Event == candidate.Action:
		return c.refusal
	}
	return c.classify(candidate.Action)
}

// flushRefused turns the waiting candidates into findings.
func (c *Collector) flushRefused() {
	for rest := c.refused; len(rest) > 0; {
		r := rest[0].refusal
		var same []Candidate
		for ; len(rest) > 0 && rest[0].refusal == r; rest = rest[1:] {
			same = append(same, rest[0].Candidate)
		}
		if same = c.unaccepted(same); len(same) > 0 {
			c.addRefusal(r, same)
		}
	}
	c.refused = c.refused[:0]
}

// unaccepted applies the ignore entries to the candidates about one event. An entry for any
// of them accepts the action, except that a critical candidate needs an entry of its own.
func (c *Collector) unaccepted(candidates []Candidate) []Candidate {
	all := len(candidates)
	candidates = slices.DeleteFunc(candidates, func(x Candidate) bool { return c.accepted.add(c.run, x.ruleKey(), x) })
	if len(candidates) < all {
		return slices.DeleteFunc(candidates, func(x Candidate) bool { return x.Severity < event.Critical })
	}
	return candidates
}

// specificity ranks a candidate by how well it says what was attempted.
func specificity(c *Candidate) int {
	switch c.Category {
	case "unexplained":
		return 0
	case "policy":
		return 1
	}
	return 1 + int(c.Severity)
}

// addRefusal makes a finding of the candidates about one refused event, or adds them to the
// finding of the action that the event is part of.
func (c *Collector) addRefusal(r *Refusal, candidates []Candidate) {
	slices.SortStableFunc(candidates, func(a, b Candidate) int { return specificity(&b) - specificity(&a) })
	lead := candidates[0]
	verb := attemptVerb(r)
	actionKey := strings.Join([]string{"refused", DedupKey(r.Event.Call, r.Event.Proc), verbClass(r), r.Target}, "\x00")
	repeatKey := "refused " + lead.Fingerprint
	seriesKey := c.seriesKey(r, &lead)

	e := cmp.Or(c.byKey[actionKey], c.byKey[repeatKey])
	if latest := c.byKey[seriesKey]; e == nil && latest != nil && c.extend(latest, r) {
		e, actionKey, repeatKey = latest, "", "" // a key for each file of a tree would grow without bound
	}
	if r.Event.ChangesFile() {
		for _, ofCommand := range c.withdraw(claim{proc: r.Event.Proc}) {
			ofCommand.outcome, e = Blocked, cmp.Or(e, ofCommand)
		}
	}
	if e == nil {
		if last := c.lastIfFull("refused " + lead.Rule); last != nil {
			last.merge(lead, c.run.Roots)
			return
		}
	}
	isNew := e == nil
	if isNew {
		e = newEntry(lead)
		c.register(e, "refused "+lead.Rule)
		e.noteForm(c.run, &lead)
	}
	if e.refused == nil {
		e.refused = &refusedAction{actor: c.run.Program(r.Event.Proc).Label(), verb: verb, reason: r.Violation.Reason, target: r.Target}
		if e.Remedy = r.Remedy.Text; r.Remedy.Flag != "" {
			e.refused.flags = []string{r.Remedy.Flag}
		}
		if r.Event.Kind == event.File {
			e.Target = r.Target
		}
	}
	before := e.Severity
	e.addRefused(r, candidates)
	for _, key := range []string{actionKey, repeatKey, seriesKey} {
		if key != "" && (key == seriesKey || len(e.Events) < MaxEvents) {
			c.byKey[key] = e
		}
	}
	e.Detail = e.refused.describe(c.run)
	if isNew || e.Severity > before {
		c.announce(e)
	}
}

// addRefused adds one more event of the action, with the candidates about it.
func (e *entry) addRefused(r *Refusal, candidates []Candidate) {
	a := e.refused
	a.attempts += r.Event.Weight()
	if !slices.Contains(e.Events, r.Event.Seq) && len(e.Events) < MaxEvents {
		e.Events = append(slices.Clip(e.Events), r.Event.Seq)
	}
	flag := r.Remedy.Flag
	isCovered := slices.ContainsFunc(a.flags, func(other string) bool { return strings.HasPrefix(flag+":", other+":") })
	if r.Violation.Port != 0 && r.Target == a.target && flag != "" && !isCovered && len(a.flags) < maxPortFlags {
		a.flags = append(a.flags, flag)
	}
	for _, c := range candidates {
		if c.Severity > e.Severity && specificity(&c) > 1 {
			e.Title, e.refusedTitle = c.Title, c.RefusedTitle
		}
		e.addRule(&c)
		e.asked.Add(c.Asked)
		if c.Note != "" && len(a.notes) < maxOtherTargets && !slices.Contains(a.notes, c.Note) {
			a.notes = append(a.notes, c.Note)
		}
	}
}

// seriesKey is shared by the refusals that may be steps of one action on different targets.
// It is "" if r can be no such step.
func (c *Collector) seriesKey(r *Refusal, lead *Candidate) string {
	e, process := r.Event, c.run.Procs.Get(r.Event.Proc)
	var by string
	switch {
	case process == nil:
		return ""
	case e.Op == event.Delete: // find and xargs start a process for each batch
		by = DedupKey(e.Call, process.Parent)
	case e.Op == event.Lookup:
		by = DedupKey("", e.Proc)
	case e.Kind != event.File || c.run.Program(e.Proc).Is("shells"): // each redirection is an action
		return ""
	default:
		by = DedupKey("", e.Proc) + " " + e.Call + " " + lead.Rule
	}
	return strings.Join([]string{"series", by, verbClass(r), r.Violation.Section}, "\x00")
}

// extend reports whether r continues the action of a finding, and makes that finding's target
// cover r's.
func (c *Collector) extend(e *entry, r *Refusal) bool {
	a := e.refused
	target, remedy := a.target, r.Remedy
	switch {
	case r.Event.Op == event.Lookup: // a resolver tries the name with each search domain appended
		if !strings.HasPrefix(target, r.Target+".") {
			return strings.HasPrefix(r.Target, target+".")
		}
		target = r.Target
	case glob.Within(r.Target, target):
		return true
	default:
		for !glob.Within(r.Target, target) && len(target) > 1 {
			target = path.Dir(target)
		}
		whole := c.run.Policy.Read(target)
		if r.Event.ChangesFile() {
			whole = c.run.Policy.Change(target)
		}
		if whole == nil || c.run.Roots.IsShared(target) || glob.Within(c.run.Roots.Workspace, target) {
			return false
		}
		remedy, a.widened, a.reason = whole.Remedy(nil, c.run.Roots), target != r.Target, whole.Reason
	}
	a.target, e.Target, a.flags, e.Remedy = target, target, nil, remedy.Text
	if remedy.Flag != "" {
		a.flags = []string{remedy.Flag}
	}
	return true
}

// describe returns the finding's detail.
func (a *refusedAction) describe(run *RunContext) string {
	what := run.Roots.Shorten(a.target)
	if a.widened {
		what = "files in " + what
	}
	text := a.actor + " tried to " + a.verb + " " + what
	if a.attempts > 4 { // fewer are only a program's retries
		text += " (" + strconv.FormatInt(a.attempts, 10) + " attempts)"
	}
	return strings.Join(append([]string{text + ": " + a.reason}, a.notes...), "; ")
}

var attemptVerbs = map[event.Op]string{
	event.Read: "read", event.List: "list", event.Lock: "lock", event.Write: "write", event.Delete: "delete", event.Mkdir: "create",
	event.Symlink: "create", event.Link: "link", event.Exec: "run", event.Lookup: "reach", event.Connect: "reach", event.Send: "reach",
}

func attemptVerb(r *Refusal) string {
	switch e := r.Event; {
	case e.Op != event.Rename:
		return cmp.Or(attemptVerbs[e.Op], "change")
	case r.Violation.Target == e.Dest || r.Target == e.Dest:
		return "write"
	}
	return "move"
}

// verbClass is the same for the calls with which programs do one thing to one target.
func verbClass(r *Refusal) string {
	if r.Event.ChangesFile() {
		return "change"
	}
	return string(r.Event.Kind)
}
