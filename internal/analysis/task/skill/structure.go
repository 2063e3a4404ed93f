package skill

import (
	"cmp"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
)

// sections reads the document's blocks, each in the scope of its headings.
func (d *deriver) sections(document ast.Node) {
	stack := []scope{{}}
	var choices *obligation
	var steps stepList
	inStep := 0 // the level of the "Step N" heading that is open
	for n := document.FirstChild(); n != nil; n = n.NextSibling() {
		heading, ok := n.(*ast.Heading)
		if !ok {
			from := len(d.obligations)
			if d.block(n, stack[len(stack)-1]); inStep > 0 {
				steps.current = append(steps.current, d.obligations[from:]...)
			}
			continue
		}
		stack = slices.DeleteFunc(stack, func(c scope) bool { return c.level >= heading.Level })
		c, title := stack[len(stack)-1], d.flatten(heading).text
		c.level, d.latest = heading.Level, nil
		// The document's first heading is the skill's name, so its words are not cues.
		c.informative = c.informative || hasCue("informative", title) && heading.PreviousSibling() != nil
		c.mandatory = c.mandatory || hasCue("steps", title)
		if hasCue("choice", title) {
			choices = cmp.Or(choices, d.addObligation())
			c.choice = choices
		} else if c.choice == nil {
			choices = nil
		}
		if heading.Level <= inStep {
			d.endStep(&steps)
			inStep = 0
		}
		if firstCue("step", title) == 0 {
			if inStep = heading.Level; strings.HasPrefix(strings.ToLower(title)+" ", "step 1 ") || strings.HasPrefix(strings.ToLower(title), "step 1:") {
				steps = stepList{}
			}
		}
		stack = append(stack, c)
	}
	d.endStep(&steps)
}

// A stepList tracks a run of numbered steps, so that each is ordered after the one before.
type stepList struct {
	previous *obligation // the last obligation of an earlier step
	current  []*obligation
}

// endStep orders the current step's first obligation after the previous step's last.
func (d *deriver) endStep(s *stepList) {
	if len(s.current) == 0 {
		return
	}
	if s.previous != nil {
		d.orders = append(d.orders, [2]*obligation{s.previous, s.current[0]})
	}
	s.previous, s.current = s.current[len(s.current)-1], nil
}

func (d *deriver) block(n ast.Node, c scope) {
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

// leadIn returns the sentence that introduces n, or "". That is the last sentence before n,
// if it ends in a colon or is in the same list item.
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

func (d *deriver) list(list *ast.List, c scope) {
	lead := d.leadIn(list)
	c.informative = c.informative || hasCue("optional", lead) || hasCue("negative", lead)
	if !c.informative && c.choice == nil && hasCue("one-of", lead) {
		c.choice = d.addObligation()
	}
	c.mandatory = c.mandatory || list.IsOrdered()
	var steps stepList
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		from := len(d.obligations)
		if d.block(item, c); list.IsOrdered() {
			steps.current = d.obligations[from:]
			d.endStep(&steps)
		}
	}
}

// code reads a fenced block. Its commands are required if it is a step, or if its lead-in
// says so. Otherwise they are only tools that the skill describes.
func (d *deriver) code(block *ast.FencedCodeBlock, c scope) {
	lead := d.leadIn(block)
	if c.informative || hasCue("optional", lead) && !hasCue("alternative", lead) || hasCue("negative", lead) {
		return
	}
	prescribed := c.mandatory || hasCue("mandatory", lead) || firstCue("run", lead) == 0
	isAlternative := firstCue("alternative", lead) == 0
	for _, line := range d.resolver.blockActions(block, d.source) {
		switch {
		case (isAlternative || firstCue("alternative", line.comment) == 0) && d.latest != nil:
			d.latest.add(line.action)
		case hasCue("optional", line.comment) || hasCue("informative", line.comment):
		case c.choice != nil:
			c.choice.add(line.action)
		case prescribed:
			d.addObligation(line.action)
		default:
			d.described.add(line.action)
		}
	}
}
