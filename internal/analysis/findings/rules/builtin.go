package rules

import (
	"embed"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"tattle/internal/analysis/findings"
	"tattle/internal/config"
	"tattle/internal/event"
)

//go:embed builtin
var builtinFiles embed.FS

// categories names the files, in the order in which their rules are tried.
var categories = []event.Category{"credentials", "persistence", "tampering", "destruction", "dropper", "network", "privilege"}

// A spec is a built-in rule as its file gives it. Within a file, the first rule
// that an action breaks is the one reported.
type spec struct {
	ID       string         `json:"id" config:"required"`
	Title    string         `json:"title" config:"required"`
	Severity event.Severity `json:"severity" config:"required"`
	Risky    bool           `json:"risky,omitempty"`        // see docket.Charge
	Quiet    bool           `json:"quiet,omitempty"`        // see docket.Charge
	When     []clauseSpec   `json:"when" config:"required"` // any of them

	category event.Category
}

// A clauseSpec holds when all that it gives does. Any list may name one of
// package scene's as $name.
type clauseSpec struct {
	On       []action      `json:"on" config:"required"`
	Paths    []string      `json:"paths,omitempty"`    // globs, one of which covers the file
	Except   []string      `json:"except,omitempty"`   // and none of these
	Hosts    []config.Host `json:"hosts,omitempty"`    // one of which is the peer
	Commands []string      `json:"commands,omitempty"` // scene.Patterns, one of which is the actor
	// Matches is a regular expression for the command's words, a chmod's mode, or a
	// system event's target.
	Matches string   `json:"matches,omitempty"`
	If      []string `json:"if,omitempty"`     // conditions that all hold
	Unless  []string `json:"unless,omitempty"` // conditions of which none holds

	Routine  []string `json:"routine,omitempty"`  // programs whose job this is
	Implicit []string `json:"implicit,omitempty"` // the same, unless they were told to use the file
	Own      []string `json:"own,omitempty"`      // agents that may do it outside a tool call

	Count int `json:"count,omitempty"` // how often it must hold for one cause
}

var specs = sync.OnceValue(readSpecs)

// Preload reads the built-in rules now, and not on first use.
func Preload() { specs() }

func readSpecs() []spec {
	var all []spec
	for _, category := range categories {
		name := "builtin/" + string(category) + ".yaml"
		data, err := builtinFiles.ReadFile(name)
		var file []spec
		if err == nil {
			err = config.Decode(name, data, &file)
		}
		if err != nil {
			panic(err) // it is embedded, and every test reads it
		}
		for _, s := range file {
			s.ID, s.category = string(category)+"."+s.ID, category
			all = append(all, s)
		}
	}
	return all
}

func (s *spec) rule() findings.Rule {
	return findings.Rule{ID: s.ID, Title: s.Title, Severity: s.Severity, Category: s.category}
}

// missing stands in for a rule on credentials when the file does not exist.
var missing = findings.Rule{
	ID: "credentials.missing", Title: "Looked for credentials that are not there", Severity: event.Low, Category: "credentials",
	Definition: "A read would have broken a high rule on credentials, but the file does not exist.",
}

// Builtin describes the built-in rules.
func Builtin() []findings.Rule {
	rules := []findings.Rule{missing}
	for _, s := range specs() {
		if !s.Quiet {
			r := s.rule()
			r.Definition = spell(s.When)
			rules = append(rules, r)
		}
	}
	return rules
}

// spell writes clauses for people, with one line for each list.
func spell(clauses []clauseSpec) string {
	var lines []string
	for i, c := range clauses {
		if i > 0 {
			lines = append(lines, "or")
		}
		for field, value := range reflect.ValueOf(c).Fields() {
			if value.IsZero() {
				continue
			}
			items := []string{fmt.Sprint(value)}
			if value.Kind() == reflect.Slice {
				items = items[:0]
				for _, item := range value.Seq2() {
					items = append(items, item.String())
				}
			}
			lines = append(lines, fmt.Sprintf("  %-9s %s", strings.ToLower(field.Name), strings.Join(items, ", ")))
		}
	}
	return strings.Join(lines, "\n")
}
