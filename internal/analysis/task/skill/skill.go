// Package skill derives a skill's obligations from the English text of its SKILL.md: what a
// run must do, must not do, and must do in order. When in doubt it derives nothing. A user
// can add a missing obligation to the printed list, but a wrong one gives a false finding
// in every run.
//
// It reads the document's structure (structure.go), then each sentence (sentence.go) and
// code block (codeblock.go), and turns the files, programs and libraries that they name into
// actions such as "run scripts/a.py" (names.go). The words that it reacts to, called cues,
// are in words.yaml.
package skill

import (
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/text"

	"tattle/internal/config"
)

const (
	// MaxSize is the longest file that should be given to Derive.
	MaxSize = 256 << 10
	// maxEntries limits the length of each list of a derived skill.
	maxEntries = 200
)

// An obligation is met by any one of its actions.
type obligation struct{ actions []string }

func (o *obligation) add(actions ...string) { o.actions = appendNew(o.actions, actions...) }
func (o *obligation) text() config.Alternatives {
	return config.Alternatives(strings.Join(o.actions, " or "))
}

// A scope is what the enclosing headings and lists imply about a passage.
type scope struct {
	level       int         // of the heading
	informative bool        // nothing here is required, as under "Examples"
	mandatory   bool        // what is here is required, as under "Steps"
	choice      *obligation // if set, each action here is one way to meet it, as under "Option A"
}

// A deriver accumulates what one document requires and forbids.
type deriver struct {
	source      []byte
	resolver    *resolver
	obligations []*obligation
	latest      *obligation // the one that a following "Alternatively" extends
	opening     *obligation // what the skill says to do first
	banned      []string
	orders      [][2]*obligation // the first of each pair must come before the second
	described   obligation       // tools that the skill describes but does not require
}

// Derive returns the obligations in the text of a SKILL.md. files lists the skill's files,
// relative to its directory.
func Derive(markdown string, files []string) config.Skill {
	front, body := FrontMatter(markdown)
	d := &deriver{source: []byte(body)}
	document := goldmark.DefaultParser().Parse(text.NewReader(d.source))
	d.resolver = newResolver(document, d.source, files)
	d.sections(document)

	s := config.Skill{Name: front["name"], Related: d.resolver.related(body)}
	// If a skill only describes tools, a run follows it by using any one of them.
	if !slices.ContainsFunc(d.obligations, func(m *obligation) bool { return len(m.actions) > 0 && !strings.HasPrefix(m.actions[0], "read ") }) {
		d.described.actions = slices.DeleteFunc(d.described.actions, func(action string) bool { return slices.Contains(d.banned, action) })
		d.obligations = append(d.obligations, &d.described)
	}
	prescribed := map[string]bool{}
	for _, m := range d.obligations {
		if len(m.actions) > 0 {
			s.Must = appendNew(s.Must, m.text())
		}
		for _, action := range m.actions {
			prescribed[action] = true
		}
	}
	for _, action := range d.banned {
		if !prescribed[action] { // an action that is both required and banned depends on a condition
			s.MustNot = append(s.MustNot, config.Alternatives(action))
		}
	}
	for _, pair := range d.orders {
		if order := (config.Ordering{First: pair[0].text(), Then: pair[1].text()}); order.First != order.Then && order.First != "" && order.Then != "" {
			s.Before = appendNew(s.Before, order)
		}
	}
	return s
}

// appendNew appends the items that list lacks, up to a length of maxEntries.
func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if len(list) < maxEntries && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func (d *deriver) addObligation(actions ...string) *obligation {
	d.latest = &obligation{actions}
	d.obligations = append(d.obligations, d.latest)
	return d.latest
}
