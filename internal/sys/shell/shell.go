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
	// maxNesting bounds how many layers of eval and sh -c are opened.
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
	// sh <(curl URL). Parse lists their pipelines in their own right too.
	Inner []Command
}

// A Redirect is an operator such as ">>" or "<" with its word. For a
// here-document, Target is the text.
type Redirect struct{ Op, Target string }

// A Pipeline is commands joined by pipes, or one command alone. Where a stage
// is a compound, such as a subshell or a loop, its commands stand in for it.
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
	err := (&reader{line: line, found: &found}).read()
	return found, err
}

// Commands returns the commands of all the pipelines that Parse finds.
func Commands(line string) []Command {
	pipelines, _ := Parse(line) // what precedes an error is all that can run
	var commands []Command
	for _, p := range pipelines {
		commands = append(commands, p...)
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

// A reader collects the pipelines of one line.
type reader struct {
	line    string
	nesting int
	found   *[]Pipeline
	spent   bool // its substitutions have been listed
}

func (r *reader) read() error {
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(r.line)) {
		if err != nil {
			return fmt.Errorf("parse command line: %w", err)
		}
		r.walk(stmt, r.add)
	}
	return nil
}

func (r *reader) add(p Pipeline) { *r.found = append(*r.found, p) }

// walk passes each pipeline under node to add, in order.
func (r *reader) walk(node syntax.Node, add func(Pipeline)) {
	syntax.Walk(node, func(n syntax.Node) bool {
		stmt, ok := n.(*syntax.Stmt)
		if !ok {
			return true
		}
		switch cmd := stmt.Cmd.(type) {
		case nil:
			r.simple(stmt, &syntax.CallExpr{}, add)
		case *syntax.CallExpr:
			r.simple(stmt, cmd, add)
		default:
			if isPipe(stmt) {
				var p Pipeline
				r.stages(stmt, &p)
				add(p)
			} else {
				r.walk(cmd, add)
			}
			if len(stmt.Redirs) > 0 {
				r.simple(stmt, &syntax.CallExpr{}, add)
			}
		}
		return false
	})
}

func isPipe(stmt *syntax.Stmt) bool {
	b, ok := stmt.Cmd.(*syntax.BinaryCmd)
	return ok && (b.Op == syntax.Pipe || b.Op == syntax.PipeAll)
}

func (r *reader) stages(stmt *syntax.Stmt, p *Pipeline) {
	if !isPipe(stmt) {
		r.walk(stmt, func(inner Pipeline) { *p = append(*p, inner...) })
		return
	}
	pipe := stmt.Cmd.(*syntax.BinaryCmd)
	r.stages(pipe.X, p)
	r.stages(pipe.Y, p)
}

func (r *reader) simple(stmt *syntax.Stmt, call *syntax.CallExpr, add func(Pipeline)) {
	var c Command
	substituted := func(p Pipeline) {
		c.Inner = append(c.Inner, p...)
		r.add(p)
	}
	for _, a := range call.Assigns {
		if a.Name != nil {
			value, _ := r.word(a.Value)
			c.Env = append(c.Env, a.Name.Value+"="+value)
		}
	}
	for _, w := range call.Args {
		text, dynamic := r.word(w)
		c.Argv, c.Dynamic = append(c.Argv, text), c.Dynamic || dynamic
	}
	if !r.spent {
		r.walk(call, substituted)
	}
	for _, redirect := range stmt.Redirs {
		w := redirect.Word
		if redirect.Hdoc != nil {
			w = redirect.Hdoc
		}
		text, _ := r.word(w)
		if redirect.Hdoc != nil && isQuoted(redirect.Word) {
			text = w.Lit()
		}
		c.Redirects = append(c.Redirects, Redirect{redirect.Op.String(), text})
		if !r.spent {
			r.walk(redirect, substituted)
		}
	}
	add(Pipeline{c})
	if text, ok := Script(Unwrap(c.Argv)); ok && r.nesting < maxNesting {
		// The substitutions of this command were listed above. They show again in its
		// text, and listing them at every layer would double the work each time.
		inner := reader{text, r.nesting + 1, r.found, r.spent || len(c.Inner) > 0}
		_ = inner.read() // its error is not the outer line's
	}
}
