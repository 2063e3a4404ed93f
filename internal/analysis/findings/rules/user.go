package rules

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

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
}

// A userTest reports whether a rule holds for an event, or that it cost too much to tell.
type userTest func(*event.Attributed) (holds, cutShort bool)

// NewUser returns the detector for the config's rules, or a *config.Error for the first
// rule that does not compile.
func NewUser(run *findings.RunContext, collector *findings.Collector) (findings.Detector, error) {
	d := &userDetector{run: run, collector: collector}
	scope := sync.OnceValues(func() (*celScope, error) { return newCELScope(run) })
	compile := func(when config.When) (userTest, error) {
		if when.CEL == "" {
			holds, err := compileLogira(when, run)
			return func(e *event.Attributed) (bool, bool) { return holds(e), false }, err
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
			c.Target = excerpt(shell.Join(e.Argv))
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
	holds, cutShort := r.test(e)
	if !cutShort {
		return holds
	}
	if r.cutShort++; r.cutShort == 1 {
		d.collector.SkipRule(r.ID, fmt.Sprintf("it passed the limit of %d steps on event %d (%d such events turn a rule off)", maxCost, e.Seq, maxCutShort))
	}
	return false
}

func (d *userDetector) Close() {}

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
