// Package judge turns a run's events into its story and its findings. It is what
// every reader calls, on a live run or a stored one, and gives the same on both.
package judge

import (
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/conformance"
	"tattle/internal/analysis/findings/contention"
	"tattle/internal/analysis/findings/flows"
	"tattle/internal/analysis/findings/loops"
	"tattle/internal/analysis/findings/rules"
	"tattle/internal/analysis/findings/violations"
	"tattle/internal/analysis/story"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
)

// judgements lists them all. Each sees an event before the next one does.
var judgements = []struct {
	open  func(*findings.Docket) (findings.Judgement, error)
	rules func() []findings.Rule // its built-in ones
}{
	{rules.New, rules.Builtin},
	{rules.NewUsers, nil},
	{violations.New, fixed(violations.Rules)},
	{loops.New, fixed(loops.Rules)},
	{contention.New, fixed(contention.Rules)},
	{flows.New, fixed(flows.Rules)},
	{conformance.New, fixed(conformance.Rules)},
}

func fixed(rules []findings.Rule) func() []findings.Rule {
	return func() []findings.Rule { return rules }
}

// Options adjusts a Judge. The zero value is ready to use.
type Options struct {
	// Config replaces the one that the run started with.
	Config *config.Config
	Story  story.Options
	// OnEvent gets every event in order, attributed, before any finding that it raises.
	OnEvent func(*event.Attributed)
	// OnFinding gets each finding as it is raised. Repeats may add to its Events and
	// Detail later, which Findings shows.
	OnFinding func(*event.Finding)
}

// A Judge follows one run. It is not safe for concurrent use.
type Judge struct {
	options Options
	story   *story.Story
	docket  *findings.Docket
	panel   []findings.Judgement
	task    *conformance.Judgement
	opened  bool
	err     error
}

// New returns a Judge that awaits a run's start event.
func New(options Options) *Judge {
	j := &Judge{options: options}
	j.story = story.New(options.Story, j.observe)
	j.docket = findings.New(new(event.Event), new(config.Config), j.story, nil)
	return j
}

// Preload reads the embedded data that every Judge needs, which takes some
// milliseconds once. A caller with a wait ahead can have that done meanwhile.
func Preload() {
	story.Preload()
	rules.Preload()
}

// Validate reports the first fault in c that loading it cannot find, such as a
// rule that does not compile, as a *config.Error. Call it before starting a run.
func Validate(c *config.Config) error {
	if len(c.Rules) == 0 {
		return nil // nothing else can be at fault, and every run waits for this
	}
	for _, r := range c.Rules {
		if category, _, ok := strings.Cut(r.ID, "."); ok && slices.Contains(event.Categories, event.Category(category)) &&
			slices.ContainsFunc(Rules(new(config.Config)), func(b findings.Rule) bool { return b.ID == r.ID }) {
			return r.At.Errorf("the id %q is taken by a built-in rule", r.ID)
		}
	}
	return New(Options{Config: c}).open(new(event.Event))
}

// Doubts lists what is valid in c but likely a slip: ignore entries for rules that
// do not exist. They are no error, as the rule may be in another file.
func Doubts(c *config.Config) (doubts []error) {
	var ids []string
	for _, r := range Rules(c) {
		ids = append(ids, strings.ToLower(r.ID))
	}
	for _, i := range c.Ignore {
		if i.Rule != "" && !slices.ContainsFunc(ids, func(id string) bool { return policy.Wildcard(strings.ToLower(i.Rule), id) }) {
			doubts = append(doubts, i.At.Errorf("no rule %q: %s", i.Rule, config.Suggest(i.Rule, ids)))
		}
	}
	return doubts
}

// Rules describes every rule in force under c: the built-in ones, and then its own.
func Rules(c *config.Config) []findings.Rule {
	var all []findings.Rule
	for _, kind := range judgements {
		if kind.rules != nil {
			all = append(all, kind.rules()...)
		}
	}
	for _, r := range c.Rules {
		all = append(all, rules.Describe(r))
	}
	return all
}

// Add takes the run's next event, which the caller must not share. It fails,
// from the first event on, only if the config is unusable.
func (j *Judge) Add(e *event.Event) error {
	if !j.opened {
		j.opened, j.err = true, j.open(e)
	}
	if j.err == nil {
		j.story.Add(e)
	}
	return j.err
}

func (j *Judge) open(start *event.Event) (err error) {
	c := j.options.Config
	if c == nil {
		if c, err = config.Stored(start); err != nil {
			return err
		}
	}
	j.docket = findings.New(start, c, j.story, j.options.OnFinding)
	for _, kind := range judgements {
		judgement, err := kind.open(j.docket)
		if err != nil {
			return err
		}
		j.panel = append(j.panel, judgement)
		if task, ok := judgement.(*conformance.Judgement); ok {
			j.task = task
		}
	}
	return nil
}

func (j *Judge) observe(e *event.Attributed) {
	if j.options.OnEvent != nil {
		j.options.OnEvent(e)
	}
	j.docket.Hear(e, j.panel)
}

// Advance promises that no event older than now will follow, so that those held
// back for their cause are judged without waiting for the next.
func (j *Judge) Advance(now event.Time) { j.story.Advance(now) }

// Close judges all that is still held back. Nothing may be added after it.
func (j *Judge) Close() {
	j.story.Close()
	for _, judgement := range j.panel {
		judgement.Close()
	}
	j.panel = nil
}

// Story returns the run's story so far.
func (j *Judge) Story() *story.Story { return j.story }

// Findings lists the findings so far in the order raised. It is never nil.
func (j *Judge) Findings() []event.Finding { return j.docket.Findings() }

// Skills says how far the run has followed each skill of its task. It is never nil.
func (j *Judge) Skills() []conformance.Skill { return j.task.Skills() }

// Accepted lists the findings that the config's ignore entries set aside.
func (j *Judge) Accepted() []findings.Accepted { return j.docket.Accepted() }

// Skipped lists the judgements that this run's record does not allow, such as
// those that need text in a run with --content none.
func (j *Judge) Skipped() []findings.Skip { return j.docket.Skipped() }

// Reaches reports whether any finding is at least that severe, for --fail-on.
// Nothing reaches the zero Severity.
func Reaches(findings []event.Finding, severity event.Severity) bool {
	for _, f := range findings {
		if severity != 0 && f.Severity >= severity {
			return true
		}
	}
	return false
}
