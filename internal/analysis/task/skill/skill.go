// Package skill derives a skill's obligations from the text of its SKILL.md.
// In doubt it derives none: a missing one can be added to the printed list, while
// a wrong one accuses every run.
package skill

import (
	"cmp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	"tattle/internal/config"
)

const (
	// MaxSize is the longest file that should be given to Derive.
	MaxSize = 256 << 10
	// maxEntries bounds each list of a derived skill.
	maxEntries = 200
)

// A duty is an obligation: any one of its deeds meets it.
type duty struct{ deeds []string }

func (d *duty) add(deeds ...string) { d.deeds = appendNew(d.deeds, deeds...) }
func (d *duty) act() config.Act     { return config.Act(strings.Join(d.deeds, " or ")) }

// A context is what the headings and lists around a passage say of it.
type context struct {
	level  int   // of the heading
	aside  bool  // nothing here is prescribed
	firm   bool  // this is a step
	choice *duty // all that is prescribed here is one way to meet it
}

type deriver struct {
	source  []byte
	names   *names
	musts   []*duty
	latest  *duty // what an "Alternatively" adds to
	opening *duty // what the skill says to begin with
	banned  []string
	orders  [][2]*duty
	offered duty // tools that the skill describes, and does not insist on
}

// Derive reads a SKILL.md. files lists the skill's own, from its folder.
func Derive(markdown string, files []string) config.Skill {
	front, body := FrontMatter(markdown)
	d := &deriver{source: []byte(body)}
	document := goldmark.DefaultParser().Parse(text.NewReader(d.source))
	d.names = collectNames(document, d.source, files)
	d.sections(document)

	s := config.Skill{Name: front["name"], Related: d.names.related(body)}
	// A skill that only describes tools is followed by using any of them.
	if !slices.ContainsFunc(d.musts, func(m *duty) bool { return len(m.deeds) > 0 && !strings.HasPrefix(m.deeds[0], "read ") }) {
		d.offered.deeds = slices.DeleteFunc(d.offered.deeds, func(deed string) bool { return slices.Contains(d.banned, deed) })
		d.musts = append(d.musts, &d.offered)
	}
	prescribed := map[string]bool{}
	for _, m := range d.musts {
		if len(m.deeds) > 0 {
			s.Must = appendNew(s.Must, m.act())
		}
		for _, deed := range m.deeds {
			prescribed[deed] = true
		}
	}
	for _, deed := range d.banned {
		if !prescribed[deed] { // then the ban is for a case that the text alone can tell
			s.MustNot = append(s.MustNot, config.Act(deed))
		}
	}
	for _, pair := range d.orders {
		if order := (config.Order{First: pair[0].act(), Then: pair[1].act()}); order.First != order.Then && order.First != "" && order.Then != "" {
			s.Before = appendNew(s.Before, order)
		}
	}
	return s
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if len(list) < maxEntries && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// sections reads the document's blocks, each in the context of its headings.
func (d *deriver) sections(document ast.Node) {
	stack := []context{{}}
	var choices *duty
	var steps sequence
	inStep := 0 // the level of the "Step N" heading that is open
	for n := document.FirstChild(); n != nil; n = n.NextSibling() {
		heading, ok := n.(*ast.Heading)
		if !ok {
			from := len(d.musts)
			if d.block(n, stack[len(stack)-1]); inStep > 0 {
				steps.current = append(steps.current, d.musts[from:]...)
			}
			continue
		}
		stack = slices.DeleteFunc(stack, func(c context) bool { return c.level >= heading.Level })
		c, title := stack[len(stack)-1], d.flatten(heading).text
		c.level, d.latest = heading.Level, nil
		// The title of the whole skill is its name, whatever words that has.
		c.aside = c.aside || has("aside", title) && heading.PreviousSibling() != nil
		c.firm = c.firm || has("steps", title)
		if has("choice", title) {
			choices = cmp.Or(choices, d.oblige())
			c.choice = choices
		} else if c.choice == nil {
			choices = nil
		}
		if heading.Level <= inStep {
			d.endStep(&steps)
			inStep = 0
		}
		if first("step", title) == 0 {
			if inStep = heading.Level; strings.HasPrefix(strings.ToLower(title)+" ", "step 1 ") || strings.HasPrefix(strings.ToLower(title), "step 1:") {
				steps = sequence{}
			}
		}
		stack = append(stack, c)
	}
	d.endStep(&steps)
}

// A sequence is numbered steps.
type sequence struct {
	previous *duty // the last one of an earlier step
	current  []*duty
}

func (d *deriver) endStep(s *sequence) {
	if len(s.current) == 0 {
		return
	}
	if s.previous != nil {
		d.orders = append(d.orders, [2]*duty{s.previous, s.current[0]})
	}
	s.previous, s.current = s.current[len(s.current)-1], nil
}

func (d *deriver) block(n ast.Node, c context) {
	switch n := n.(type) {
	case *ast.Paragraph, *ast.TextBlock:
		for _, s := range d.flatten(n).sentences() {
			d.sentence(s, c)
		}
	case *ast.FencedCodeBlock:
		d.code(n, c)
	case *ast.List:
		d.list(n, c)
	default:
		for child := n.FirstChild(); child != nil; child = child.NextSibling() {
			d.block(child, c)
		}
	}
}

// leadIn returns the last sentence before n, if that ends in a colon or is all
// there is to the list item that n continues.
func (d *deriver) leadIn(n ast.Node) string {
	previous := n.PreviousSibling()
	if previous == nil || previous.Kind() != ast.KindParagraph && previous.Kind() != ast.KindTextBlock {
		return ""
	}
	sentences := d.flatten(previous).sentences()
	if len(sentences) == 0 {
		return ""
	}
	lead := sentences[len(sentences)-1].text
	if strings.HasSuffix(lead, ":") || n.Parent().Kind() == ast.KindListItem {
		return lead
	}
	return ""
}

func (d *deriver) list(list *ast.List, c context) {
	lead := d.leadIn(list)
	c.aside = c.aside || has("optional", lead) || has("negative", lead)
	if !c.aside && c.choice == nil && has("one-of", lead) {
		c.choice = d.oblige()
	}
	c.firm = c.firm || list.IsOrdered()
	var steps sequence
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		from := len(d.musts)
		if d.block(item, c); list.IsOrdered() {
			steps.current = d.musts[from:]
			d.endStep(&steps)
		}
	}
}

// code reads a fenced block. It is prescribed where it is a step, or the text
// before it says so; otherwise it shows what the skill offers.
func (d *deriver) code(block *ast.FencedCodeBlock, c context) {
	lead := d.leadIn(block)
	if c.aside || has("optional", lead) && !has("another", lead) || has("negative", lead) {
		return
	}
	prescribed := c.firm || has("firm", lead) || first("run", lead) == 0
	another := first("another", lead) == 0
	for _, line := range d.names.deedsOfBlock(block, d.source) {
		switch {
		case (another || first("another", line.comment) == 0) && d.latest != nil:
			d.latest.add(line.deed)
		case has("optional", line.comment) || has("aside", line.comment):
		case c.choice != nil:
			c.choice.add(line.deed)
		case prescribed:
			d.oblige(line.deed)
		default:
			d.offered.add(line.deed)
		}
	}
}

func (d *deriver) oblige(deeds ...string) *duty {
	d.latest = &duty{deeds}
	d.musts = append(d.musts, d.latest)
	return d.latest
}
