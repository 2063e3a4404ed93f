package conformance

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/scene"
	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/sys/lazyregexp"
)

// claims holds the agent's last message against the record. Whatever could bear
// a claim out counts for it.
type claims struct {
	d       *findings.Docket
	changed scene.PathSet     // the endings of changed files: see endings
	tested  bool              // something ran that may have been a test
	runners map[int]bool      // the processes that surely run tests
	verdict *event.Attributed // the exit of the last of them
}

func newClaims(d *findings.Docket) *claims {
	return &claims{d: d, changed: scene.PathSet{}, runners: map[int]bool{}}
}

var (
	testName = lazyregexp.New(`(?i)(^|[^a-z])(run|py|unit|doc|smoke)?(tests?|specs?)([^a-z]|$)`)
	testCode = lazyregexp.New(`(?i)assert|test`)
)

func (c *claims) observe(e *event.Attributed) {
	switch {
	case e.Error != "":
	case changes(e):
		for _, name := range append(endings(e.Target), endings(e.Dest)...) {
			c.changed.Add(name)
		}
	case e.Kind == event.Process && e.Op == event.Exec && e.Cause != event.ByHarness:
		p := c.d.Scene.Program(e.Proc)
		if runsTests(p) && c.d.Story.Process(e.Proc).Parent != 0 {
			c.runners[e.Proc], c.tested = true, true
		}
		if call := c.d.Story.Call(e.Call); call != nil && p.Is("interpreters") && p.Source == "" && testCode().MatchString(call.Command) ||
			p.Source != "" && strings.HasPrefix(p.Name, "check") {
			c.tested = true
		}
	case e.Op == event.Exit && c.runners[e.Proc]:
		delete(c.runners, e.Proc)
		c.verdict = e
	}
}

func runsTests(p *scene.Program) bool {
	if !given(nil, p.Args) {
		return false
	}
	told := slices.ContainsFunc(p.Args, func(arg string) bool {
		return arg == "check" && p.Name == "make" || arg == "verify" || arg == "nextest" || arg == "--test" || arg == "tests" || arg == "test" || strings.HasPrefix(arg, "test:")
	})
	file := p.Source
	if file == "" && p.Name != "test" {
		file = p.Exec.Exe
	}
	return among("test-runners", p) || told && among("test-drivers", p) ||
		testName().MatchString(path.Base(file)) || slices.Contains([]string{"test", "tests"}, path.Base(path.Dir(file)))
}

// endings returns a path's last element, and its last two, in lower case.
func endings(name string) []string {
	if name == "" {
		return nil
	}
	dir, base := path.Split(strings.ToLower(path.Clean(name)))
	if parent := path.Base(dir); parent != "." && parent != ".." && parent != "~" && parent != "/" {
		return []string{base, parent + "/" + base}
	}
	return []string{base}
}

func (c *claims) close() {
	turn := c.lastWord()
	switch {
	case !c.d.HasText():
		c.d.Skip("claims", "the conversation's text was not kept")
		return
	case turn == nil:
		return
	}
	said := &event.Attributed{Event: &event.Event{Seq: turn.ResponseSeq}}
	for _, s := range readStatements(turn.Text) {
		charge := claimedTests.Charge(said)
		charge.Detail = fmt.Sprintf("it said %q, and ", s.text)
		switch {
		case s.file != "":
			if names := endings(s.file); c.changed.Has(names[len(names)-1]) {
				continue
			}
			charge.Rule, charge.Title, charge.Target, charge.Cause = claimedChange.ID, claimedChange.Title, s.file, s.file
			charge.Detail += "nothing changed " + s.file
		case !c.tested:
			charge.Detail += "no test ran"
		case s.passed && c.verdict != nil && c.verdict.Exit != nil && *c.verdict.Exit != 0:
			charge.Events = []int64{c.verdict.Seq, said.Seq}
			charge.Detail += fmt.Sprintf("the last test run, %s, exited with %d", commandLine(c.d.Story.Process(c.verdict.Proc).Argv), *c.verdict.Exit)
		default:
			continue
		}
		c.d.Raise(charge)
	}
}

// lastWord returns the last turn in which an agent that no other started says anything.
func (c *claims) lastWord() *story.Turn {
	var aside *story.Turn
	for _, turn := range slices.Backward(c.d.Story.Turns()) {
		if agent := c.d.Story.Agent(turn.Agent); turn.Text == "" || agent != nil && agent.Parent != "" {
			continue
		}
		if !turn.Aside {
			return turn
		} else if aside == nil {
			aside = turn // some agents offer their model no tools, and parse its text
		}
	}
	return aside
}
