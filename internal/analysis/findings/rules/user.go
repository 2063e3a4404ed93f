package rules

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/interpreter"
	"github.com/goccy/go-yaml"

	"tattle/internal/analysis/findings"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/sys/lazyregexp"
	"tattle/internal/sys/shell"
)

// userDetector checks every event against the config's rules.
type userDetector struct {
	run       *findings.RunContext
	collector *findings.Collector
	rules     []userRule
}

type userRule struct {
	findings.Rule
	message  string
	test     userTest
	cutShort int // how many of its evaluations passed maxCost
	// failed counts those that ended in another error, and firstFailure describes the first.
	failed       int
	firstFailure string
}

// A userTest reports whether a rule holds for an event, or why it could not tell.
type userTest func(*event.Attributed) (bool, error)

// NewUser returns the detector for the config's rules, or a *config.Error for the first
// rule that does not compile.
func NewUser(run *findings.RunContext, collector *findings.Collector) (findings.Detector, error) {
	d := &userDetector{run: run, collector: collector}
	scope := sync.OnceValues(func() (*celScope, error) { return newCELScope(run) })
	compile := func(when config.When) (userTest, error) {
		if when.CEL == "" {
			holds, err := compileLogira(when, run)
			return func(e *event.Attributed) (bool, error) { return holds(e), nil }, err
		}
		s, err := scope()
		if err != nil {
			return nil, err
		}
		return s.compile(when)
	}
	for _, r := range run.Config.Rules {
		test, err := compile(r.When)
		if err != nil {
			return nil, r.When.At.Errorf("rule %s: %v", r.ID, err)
		}
		d.rules = append(d.rules, userRule{Rule: Describe(r), message: r.Message, test: test})
	}
	return d, nil
}

// Describe returns the description of a user's rule, with the defaults filled in.
func Describe(r config.Rule) findings.Rule {
	var when any = r.When
	if r.When.CEL != "" {
		when = r.When.CEL
	}
	definition, _ := yaml.MarshalWithOptions(map[string]any{"when": when}, yaml.OmitZero()) // cannot fail on plain data
	return findings.Rule{
		ID: r.ID, Title: cmp.Or(r.Title, r.ID), Severity: cmp.Or(r.Severity, event.Medium), Category: cmp.Or(r.Category, "custom"),
		Source: r.At.String(), Definition: strings.TrimSpace(string(definition)),
	}
}

func (d *userDetector) Observe(e *event.Attributed) {
	for i := range d.rules {
		r := &d.rules[i]
		if !d.holds(r, e) {
			continue
		}
		c := r.Candidate(e)
		c.Actor = d.run.Program(e.Proc).Name
		if e.Op == event.Exec {
			c.Target, c.Command = excerpt(shell.Join(e.Argv)), findings.CommandOf(e.Event)
		}
		c.Detail = cmp.Or(renderMessage(r.message, e), strings.TrimSpace(fmt.Sprint(c.Actor, " ", e.Op, " ", d.run.Roots.Shorten(c.Target))))
		d.collector.Raise(c)
	}
}

// holds evaluates a rule, and reports to the collector the first time that it is cut short.
func (d *userDetector) holds(r *userRule, e *event.Attributed) bool {
	if r.cutShort == maxCutShort {
		return false
	}
	holds, err := r.test(e)
	if err == nil {
		return holds
	}
	if _, cutShort := errors.AsType[interpreter.EvalCancelledError](err); !cutShort {
		if r.failed++; r.failed == 1 {
			r.firstFailure = fmt.Sprintf("it failed on event %d (%s)", e.Seq, excerpt(err.Error()))
		}
		return false
	}
	if r.cutShort++; r.cutShort == 1 {
		d.collector.SkipRule(r.ID, fmt.Sprintf("it passed the limit of %d steps on event %d (%d such events turn a rule off)", maxCost, e.Seq, maxCutShort))
	}
	return false
}

// Close reports the rules that failed on some events. Unlike a rule that was cut short, they
// fail no gate, since argv[1] == "publish" is rightly false where there is no argv[1].
func (d *userDetector) Close() {
	for _, r := range d.rules {
		events := "1 event"
		if r.failed > 1 {
			events = fmt.Sprint(r.failed, " events")
		}
		if r.failed > 0 {
			d.collector.Skip(events+" by rule "+r.ID, r.firstFailure+": test for the value first, with size() or has()")
		}
	}
}

var placeholder = lazyregexp.New(`\{\{\s*\.?([\w.]+)\s*\}\}`)

// renderMessage replaces each {{field}} by the event's value, under tattle's name or Logira's.
func renderMessage(message string, e *event.Attributed) string {
	return placeholder().ReplaceAllStringFunc(message, func(match string) string {
		name := strings.ToLower(placeholder().FindStringSubmatch(match)[1])
		if i := slices.IndexFunc(event.Fields, func(f event.Field) bool { return f.Name == name }); i >= 0 {
			if value := reflect.Indirect(event.Fields[i].Of(e)); value.IsValid() {
				return excerpt(fmt.Sprint(value.Interface()))
			}
		}
		return excerpt(logiraField(name, e))
	})
}
