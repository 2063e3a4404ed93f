// Package shell reads command lines the way a shell would, without running
// anything: it says which simple commands and pipelines a line holds.
package shell

import (
	"fmt"
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// MaxLine is the longest line that Parse reads. It is the kernel's limit for
	// one argument, and so for the text of sh -c.
	MaxLine = 128 << 10
	// maxNesting limits how many nested layers of eval and sh -c are parsed.
	maxNesting = 8
)

// A Command is one simple command.
type Command struct {
	// Argv has its quotes removed. What only the running shell knows, such as
	// $HOME, $(date), ~ or *.go, stays as it was written.
	Argv      []string
	Dynamic   bool     // some word of Argv holds a variable or a substitution
	Env       []string // the NAME=value words before Argv
	Redirects []Redirect
	// Inner holds the commands substituted into its words: the curl of
	// sh <(curl URL). Parse also lists their pipelines separately.
	Inner []Command
	// Condition says that the line tests the command's failure: it comes before ||, or after
	// if, while or until.
	Condition bool
}

// A Redirect is an operator such as ">>" or "<" with its word. For a
// here-document, Target is the text.
type Redirect struct{ Op, Target string }

// A Pipeline is commands joined by pipes, or one command alone. Where a stage
// is a compound, such as a subshell or a loop, its commands take its place.
type Pipeline []Command

// Name returns the program's name without its directory, or "" for a bare
// assignment or redirection.
func (c Command) Name() string {
	if len(c.Argv) == 0 {
		return ""
	}
	return path.Base(c.Argv[0])
}

// Parse returns every pipeline that line could run, in the order written. It
// looks into compounds, function bodies and substitutions, and into the text
// given to eval or sh -c. After a syntax error it returns the statements before
// it, which a shell would have run, with the error.
func Parse(line string) ([]Pipeline, error) {
	if len(line) > MaxLine {
		return nil, fmt.Errorf("command line of %d bytes is over the limit of %d", len(line), MaxLine)
	}
	var found []Pipeline
	err := (&parser{line: line, found: &found}).parse()
	return found, err
}

// Commands returns the commands of all the pipelines that Parse finds.
func Commands(line string) []Command {
	pipelines, _ := Parse(line) // a shell runs only the statements before an error
	var commands []Command
	for _, pipeline := range pipelines {
		commands = append(commands, pipeline...)
	}
	return commands
}

// Join writes argv as a line that a shell would split back into it.
func Join(argv []string) string {
	words := make([]string, len(argv))
	for i, arg := range argv {
		words[i] = arg
		if arg == "" || strings.ContainsAny(arg, " \t\r\n'\"\\$`|&;()<>*?[]{}#~!") {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// A parser collects the pipelines of one line.
type parser struct {
	line              string
	nesting           int
	found             *[]Pipeline
	skipSubstitutions bool // an enclosing layer has listed them already
	conditions        map[*syntax.Stmt]bool
	inCondition       bool
}

func (p *parser) parse() error {
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(p.line)) {
		if err != nil {
			return fmt.Errorf("parse command line: %w", err)
		}
		p.walk(stmt, p.add)
	}
	return nil
}

func (p *parser) add(pipeline Pipeline) { *p.found = append(*p.found, pipeline) }

// walk passes each pipeline under node to add, in order.
func (p *parser) walk(node syntax.Node, add func(Pipeline)) {
	syntax.Walk(node, func(n syntax.Node) bool {
		p.noteConditions(n)
		stmt, ok := n.(*syntax.Stmt)
		if !ok {
			return true
		}
		defer func(outer bool) { p.inCondition = outer }(p.inCondition)
		p.inCondition = p.inCondition || p.conditions[stmt]
		switch cmd := stmt.Cmd.(type) {
		case nil:
			p.simpleCommand(stmt, &syntax.CallExpr{}, add)
		case *syntax.CallExpr:
			p.simpleCommand(stmt, cmd, add)
		default:
			if isPipe(stmt) {
				var pipeline Pipeline
				p.stages(stmt, &pipeline)
				add(pipeline)
			} else {
				p.walk(cmd, add)
			}
			if len(stmt.Redirs) > 0 {
				p.simpleCommand(stmt, &syntax.CallExpr{}, add)
			}
		}
		return false
	})
}

// noteConditions records the statements whose failure node tests.
func (p *parser) noteConditions(node syntax.Node) {
	var tested []*syntax.Stmt
	switch n := node.(type) {
	case *syntax.IfClause:
		tested = n.Cond
	case *syntax.WhileClause:
		tested = n.Cond
	case *syntax.BinaryCmd:
		if n.Op == syntax.OrStmt {
			tested = []*syntax.Stmt{n.X}
		}
	}
	for _, stmt := range tested {
		if p.conditions == nil {
			p.conditions = map[*syntax.Stmt]bool{}
		}
		p.conditions[stmt] = true
	}
}

func isPipe(stmt *syntax.Stmt) bool {
	b, ok := stmt.Cmd.(*syntax.BinaryCmd)
	return ok && (b.Op == syntax.Pipe || b.Op == syntax.PipeAll)
}

// stages appends the commands of each stage of a pipe to pipeline.
func (p *parser) stages(stmt *syntax.Stmt, pipeline *Pipeline) {
	if !isPipe(stmt) {
		p.walk(stmt, func(inner Pipeline) { *pipeline = append(*pipeline, inner...) })
		return
	}
	pipe := stmt.Cmd.(*syntax.BinaryCmd)
	p.stages(pipe.X, pipeline)
	p.stages(pipe.Y, pipeline)
}

// simpleCommand passes one command to add, and lists the pipelines nested in it.
func (p *parser) simpleCommand(stmt *syntax.Stmt, call *syntax.CallExpr, add func(Pipeline)) {
	c := Command{Condition: p.inCondition}
	substituted := func(pipeline Pipeline) {
		c.Inner = append(c.Inner, pipeline...)
		p.add(pipeline)
	}
	for _, a := range call.Assigns {
		if a.Name != nil {
			value, _ := p.word(a.Value)
			c.Env = append(c.Env, a.Name.Value+"="+value)
		}
	}
	for _, w := range call.Args {
		text, dynamic := p.word(w)
		c.Argv, c.Dynamic = append(c.Argv, text), c.Dynamic || dynamic
	}
	if !p.skipSubstitutions {
		p.walk(call, substituted)
	}
	for _, redirect := range stmt.Redirs {
		w := redirect.Word
		if redirect.Hdoc != nil {
			w = redirect.Hdoc
		}
		text, _ := p.word(w)
		if redirect.Hdoc != nil && isQuoted(redirect.Word) {
			text = w.Lit()
		}
		c.Redirects = append(c.Redirects, Redirect{redirect.Op.String(), text})
		if !p.skipSubstitutions {
			p.walk(redirect, substituted)
		}
	}
	add(Pipeline{c})
	if text, ok := Script(Unwrap(c.Argv)); ok && p.nesting < maxNesting {
		// The substitutions of this command were listed above. They show again in its
		// text, and listing them at every layer would double the work each time.
		inner := parser{line: text, nesting: p.nesting + 1, found: p.found, skipSubstitutions: p.skipSubstitutions || len(c.Inner) > 0, inCondition: c.Condition}
		_ = inner.parse() // a syntax error in the inner text does not stop the outer line
	}
}
