// Package judge is the entry point to analysis. A [Judge] takes a run's events, builds its
// story, and passes each attributed event to every detector. Every reader of a journal
// uses one, and gets the same findings from a live run as from the stored one.
package judge

import (
	"log/slog"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/asked"
	"tattle/internal/analysis/findings/conformance"
	"tattle/internal/analysis/findings/contention"
	"tattle/internal/analysis/findings/flows"
	"tattle/internal/analysis/findings/loops"
	"tattle/internal/analysis/findings/lostwork"
	"tattle/internal/analysis/findings/refusals"
	"tattle/internal/analysis/findings/rules"
	"tattle/internal/analysis/findings/violations"
	"tattle/internal/analysis/story"
	"tattle/internal/config"
	"tattle/internal/event"
)

// detectorKinds lists every detector, in the order in which they see each event. The order
// matters: lostwork and flows build on the candidates that the rules raise.
var detectorKinds = []struct {
	new   func(*findings.RunContext, *findings.Collector) (findings.Detector, error) // nil if it does not apply to the run
	rules func() []findings.Rule                                                     // describes its built-in rules, if it has any
}{
	{rules.New, rules.Builtin},
	{lostwork.New, fixed(lostwork.Rules)},
	{rules.NewUser, nil},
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
	// NoFindings runs no detector, for a reader that needs only the story.
	NoFindings bool
	// OnEvent gets every event in order, attributed, before any finding that it raises.
	OnEvent func(*event.Attributed)
	// OnFinding gets each finding when it is raised. Duplicates may add to its Events and Detail
	// later, and clear its Asked, which only [Judge.Findings] shows. It gets a refusal again if its severity rises.
	OnFinding func(*event.Finding)
	// OnRefusal gets each event that the policy refused, after OnEvent, even with NoFindings.
	OnRefusal func(*findings.Refusal)
}

// A Judge follows one run. It is not safe for concurrent use.
type Judge struct {
	options     Options
	story       *story.Story
	collector   *findings.Collector
	detectors   []findings.Detector
	refusals    *refusals.Classifier
	conformance *conformance.Detector
	heldBack    int // the events that attribution has not released yet
	begun       bool
	err         error
}

// New returns a Judge that expects a run's start event first.
func New(options Options) *Judge {
	j := &Judge{options: options, collector: new(findings.Collector)}
	j.story = story.New(options.Story, j.observe)
	return j
}

// Preload parses the embedded data that every Judge needs, which takes some milliseconds
// once per process. A caller that is about to wait can have it done meanwhile.
func Preload() {
	story.Preload()
	rules.Preload()
}

// Add takes the run's next event. The Judge keeps e, so the caller must not use it again.
// Add fails only if the config is unusable, and then for every event.
func (j *Judge) Add(e *event.Event) error {
	if !j.begun {
		j.begun, j.err = true, j.begin(e)
	}
	if j.err == nil {
		j.heldBack++
		j.story.Add(e)
	}
	return j.err
}

// begin makes the detectors, which need the start event.
func (j *Judge) begin(start *event.Event) (err error) {
	c := j.options.Config
	if c == nil {
		if c, err = config.Stored(start); err != nil {
			return err
		}
	}
	slog.Debug("starting the detectors", "config_from_run", j.options.Config == nil, "user_rules", len(c.Rules),
		"ignore_entries", len(c.Ignore), "task", !c.Task.IsZero(), "moved_directories", len(start.Dirs))
	run := findings.NewRunContext(start, c, j.story)
	j.refusals = refusals.New(run)
	j.collector = findings.NewCollector(run, j.options.OnFinding)
	j.collector.SetClassifier(j.refusals.Classify)
	if j.options.NoFindings {
		return nil
	}
	j.collector.SetPromptMatcher(asked.New(run))
	for _, kind := range detectorKinds {
		detector, err := kind.new(run, j.collector)
		if err != nil {
			return err
		}
		if detector != nil {
			j.detectors = append(j.detectors, detector)
		}
		if d, ok := detector.(*conformance.Detector); ok {
			j.conformance = d
		}
	}
	return nil
}

func (j *Judge) observe(e *event.Attributed) {
	j.heldBack--
	if j.options.OnEvent != nil {
		j.options.OnEvent(e)
	}
	if j.options.OnRefusal != nil {
		if r := j.refusals.Classify(e); r != nil {
			j.options.OnRefusal(r)
		}
	}
	if !e.IsByteCount() {
		j.collector.Observe(e, j.detectors)
	}
}

// Advance promises that no event older than now will follow. The events that attribution
// is holding back can then be released without waiting for the next one.
func (j *Judge) Advance(now event.Time) {
	if j.story.Advance(now); j.heldBack == 0 {
		j.collector.Advance(now)
	}
}

// Close releases the events that are still held back, and lets the detectors finish.
// Nothing may be added after it.
func (j *Judge) Close() {
	j.story.Close()
	for _, detector := range j.detectors {
		detector.Close()
	}
	j.detectors = nil
}

// Story returns the run's story so far.
func (j *Judge) Story() *story.Story { return j.story }

// Findings lists the findings so far in the order raised. It is never nil.
func (j *Judge) Findings() []event.Finding { return j.collector.Findings() }

// Masked lists the files that the run was shown without their secrets, outside housekeeping.
func (j *Judge) Masked() []findings.MaskedFile { return j.collector.Masked() }

// Skills says how far the run has followed each skill of its task. It is never nil.
func (j *Judge) Skills() []conformance.Skill { return j.conformance.Skills() }

// Accepted lists the findings that the config's ignore entries set aside.
func (j *Judge) Accepted() []findings.Accepted { return j.collector.Accepted() }

// Forms returns the forms that together accept the finding with that ID in later runs.
func (j *Judge) Forms(id string) []findings.Form { return j.collector.Forms(id) }

// Skipped lists what could not be checked in this run, such as anything that needs the
// conversation's text in a run with --content none.
func (j *Judge) Skipped() []findings.Skip { return j.collector.Skipped() }

// AnyAtLeast reports whether any finding is at least that severe, for --fail-on.
// It is false for the zero Severity, which means that the flag was not given.
func AnyAtLeast(findings []event.Finding, severity event.Severity) bool {
	for _, f := range findings {
		if severity != 0 && f.Severity >= severity {
			return true
		}
	}
	return false
}
