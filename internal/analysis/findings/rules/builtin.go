package rules

import (
	"embed"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"tattle/internal/analysis/findings"
	"tattle/internal/catalog"
	"tattle/internal/config"
	"tattle/internal/event"
)

//go:embed builtin
var builtinFiles embed.FS

// categories names the files, in the order in which their rules are tried.
var categories = []event.Category{"credentials", "persistence", "tampering", "destruction", "dropper", "network", "privilege"}

// A ruleSpec is a built-in rule, as its file gives it. Of the rules in one file that an
// action violates, only the first is reported.
type ruleSpec struct {
	ID           string         `json:"id" config:"required"`
	Title        string         `json:"title" config:"required"`
	RefusedTitle string         `json:"refused_title,omitempty"` // see findings.Candidate
	Severity     event.Severity `json:"severity" config:"required"`
	Risky        bool           `json:"risky,omitempty"`        // see findings.Candidate
	Quiet        bool           `json:"quiet,omitempty"`        // see findings.Candidate
	When         []clauseSpec   `json:"when" config:"required"` // the rule is violated if any of them holds

	category event.Category
}

// A clauseSpec holds for an action if every key that it gives is satisfied. A list of
// paths or programs may name one of the catalog's lists as $name.
type clauseSpec struct {
	On       []actionType  `json:"on" config:"required"`
	Paths    []string      `json:"paths,omitempty"`    // globs, one of which matches the file or a directory above it
	Except   []string      `json:"except,omitempty"`   // globs of which none does
	Hosts    []config.Host `json:"hosts,omitempty"`    // one of which is the peer
	Commands []string      `json:"commands,omitempty"` // commandPatterns, one of which matches the actor
	// Matches is a regular expression for the command's words, a chmod's mode, or a
	// system event's target.
	Matches string   `json:"matches,omitempty"`
	If      []string `json:"if,omitempty"`     // conditions that all hold
	Unless  []string `json:"unless,omitempty"` // conditions of which none holds

	Routine  []string `json:"routine,omitempty"`  // programs whose job this is
	Implicit []string `json:"implicit,omitempty"` // the same, unless they were told to use the file
	Own      []string `json:"own,omitempty"`      // agents that may do it outside a tool call

	Count int `json:"count,omitempty"` // how often it must hold in one call, or under one shell

	LostWork findings.Effect `json:"lost-work,omitempty"`
}

var builtinSpecs = sync.OnceValue(readSpecs)

// Preload parses the built-in rules, and the catalog's lists that they use, now and not
// on first use.
func Preload() {
	builtinSpecs()
	catalog.Expand("$credentials")
}

func readSpecs() []ruleSpec {
	var all []ruleSpec
	for _, category := range categories {
		name := "builtin/" + string(category) + ".yaml"
		data, err := builtinFiles.ReadFile(name)
		var file []ruleSpec
		if err == nil {
			err = config.Decode(name, data, &file)
		}
		if err != nil {
			panic(err) // the file is embedded, and every test reads it
		}
		for _, s := range file {
			s.ID, s.category = string(category)+"."+s.ID, category
			all = append(all, s)
		}
	}
	return all
}

func (s *ruleSpec) describe() findings.Rule {
	return findings.Rule{ID: s.ID, Title: s.Title, Severity: s.Severity, Category: s.category}
}

// missingCredentials is reported in place of a credentials rule when the file does not exist.
var missingCredentials = findings.Rule{
	ID: "credentials.missing", Title: "Looked for credentials that are not there", Severity: event.Low, Category: "credentials",
	Definition: "A read would have broken a high rule on credentials, but the file does not exist.",
}

// Builtin describes the built-in rules.
func Builtin() []findings.Rule {
	rules := []findings.Rule{missingCredentials}
	for _, s := range builtinSpecs() {
		if !s.Quiet {
			r := s.describe()
			r.Definition = formatClauses(s.When)
			rules = append(rules, r)
		}
	}
	return rules
}

// formatClauses writes clauses for people to read, with one line for each key. It expands
// the lists in "paths", which are what the rule is about.
func formatClauses(clauses []clauseSpec) string {
	var lines []string
	for i, c := range clauses {
		if i > 0 {
			lines = append(lines, "or")
		}
		c.Paths = catalog.Expand(c.Paths...)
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
			lines = append(lines, fmt.Sprintf("  %-9s %s", strings.TrimSuffix(field.Tag.Get("json"), ",omitempty"), strings.Join(items, ", ")))
		}
	}
	return strings.Join(lines, "\n")
}
