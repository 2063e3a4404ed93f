package rules

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/goccy/go-yaml"

	"tattle/internal/analysis/findings"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/sys/shell"
)

// users is the judgement by the config's rules.
type users struct {
	*findings.Docket
	rules []userRule
}

type userRule struct {
	findings.Rule
	message string
	holds   func(*event.Attributed) bool
}

// NewUsers returns the judgement by the config's rules, or a *config.Error for the
// first that does not compile.
func NewUsers(d *findings.Docket) (findings.Judgement, error) {
	j := &users{Docket: d}
	scope := sync.OnceValues(func() (*celScope, error) { return newCELScope(d) })
	compile := func(when config.When) (func(*event.Attributed) bool, error) {
		if when.CEL == "" {
			return compileLogira(when, d)
		}
		s, err := scope()
		if err != nil {
			return nil, err
		}
		return s.compile(when.CEL)
	}
	for _, r := range d.Config.Rules {
		holds, err := compile(r.When)
		if err != nil {
			return nil, r.When.At.Errorf("rule %s: %v", r.ID, err)
		}
		j.rules = append(j.rules, userRule{Describe(r), r.Message, holds})
	}
	return j, nil
}

// Describe fills in the defaults of a user's rule.
func Describe(r config.Rule) findings.Rule {
	var when any = r.When
	if r.When.CEL != "" {
		when = r.When.CEL
	}
	definition, _ := yaml.MarshalWithOptions(map[string]any{"when": when}, yaml.OmitZero()) // plain data
	return findings.Rule{
		ID: r.ID, Title: cmp.Or(r.Title, r.ID), Severity: cmp.Or(r.Severity, event.Medium), Category: cmp.Or(r.Category, "custom"),
		Source: r.At.String(), Definition: strings.TrimSpace(string(definition)),
	}
}

func (j *users) Observe(e *event.Attributed) {
	for i := range j.rules {
		r := &j.rules[i]
		if !r.holds(e) {
			continue
		}
		c := r.Charge(e)
		c.Actor = j.Scene.Program(e.Proc).Name
		if e.Op == event.Exec {
			c.Target = clip(shell.Join(e.Argv))
		}
		c.Detail = cmp.Or(render(r.message, e), strings.TrimSpace(fmt.Sprint(c.Actor, " ", e.Op, " ", j.Roots.Shorten(c.Target))))
		j.Raise(c)
	}
}

func (j *users) Close() {}

var placeholder = regexp.MustCompile(`\{\{\s*\.?([\w.]+)\s*\}\}`)

// render fills a message with the event's fields, under tattle's names or Logira's.
func render(message string, e *event.Attributed) string {
	return placeholder.ReplaceAllStringFunc(message, func(match string) string {
		name := strings.ToLower(placeholder.FindStringSubmatch(match)[1])
		if i := slices.IndexFunc(event.Fields, func(f event.Field) bool { return f.Name == name }); i >= 0 {
			if value := reflect.Indirect(event.Fields[i].Of(e)); value.IsValid() {
				return clip(fmt.Sprint(value.Interface()))
			}
		}
		return clip(logiraField(name, e))
	})
}
