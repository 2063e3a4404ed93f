package redact

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode"

	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/sys/shell"
)

// reducePrompts hashes or drops the prompts in a start or exec event: those in the command
// line, and the one of the stored task.
func (r *Redactor) reducePrompts(e *event.Event) {
	if e.Op == event.Start {
		r.learnPrompts(e.Argv)
		e.Config = mapStrings(e.Config, func(name, s string) string {
			if name == "prompt" {
				return event.Dropped
			}
			return s
		}, func(name string) string { return name })
	}
	argv := slices.Clone(e.Argv)
	first, last := agentArguments(argv)
	for i, arg := range argv {
		if reduced, ok := r.prompts[arg]; ok {
			argv[i] = reduced
		} else if first <= i && i < last {
			argv[i] = r.reduceProse(arg)
		}
	}
	if e.Op == event.Start && !slices.Equal(argv, e.Argv) {
		e.Target = strings.Join(argv, " ")
	}
	e.Argv = argv
}

// learnPrompts notes the prompts in the run's own command, so that they are reduced in every
// program to which they are passed on. Any program may be an agent or its wrapper, so that is
// every argument that is prose, apart from code. Nothing is learnt from later commands, or
// an agent could choose what its record leaves out.
func (r *Redactor) learnPrompts(argv []string) {
	r.prompts = map[string]string{}
	learn := func(arg string) {
		if reduced := r.reduceProse(arg); reduced != arg {
			r.prompts[arg] = reduced
		}
	}
	argv = shell.Unwrap(argv)
	script, isScript := shell.Script(argv)
	for _, arg := range argv[min(programIndex(argv)+1, len(argv)):] {
		if !isScript || arg != script {
			learn(arg)
		}
	}
	reduced := script
	for _, c := range shell.Commands(script) {
		first, last := agentArguments(c.Argv)
		for _, arg := range c.Argv[first:last] {
			if learn(arg); r.prompts[arg] == "" {
				continue
			}
			if !strings.Contains(script, arg) { // it is written with escapes
				learn(script)
				return
			}
			reduced = strings.ReplaceAll(reduced, arg, r.prompts[arg])
		}
	}
	if reduced != script {
		r.prompts[script] = reduced
	}
}

// programIndex returns the index of an interpreter's script or code, and otherwise 0.
func programIndex(argv []string) int {
	if len(argv) == 0 || !catalog.ProgramIs(catalog.ProgramName(argv[0]), "interpreters", "shells") {
		return 0
	}
	return 1 + slices.IndexFunc(argv[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
}

// agentArguments returns the bounds of the arguments that argv gives to a known agent. They
// end where a shell's command line begins, as an agent may run its own program as a sandbox.
func agentArguments(argv []string) (first, last int) {
	command := shell.Unwrap(argv)
	i := programIndex(command)
	if len(command) == 0 || !catalog.ProgramIs(strings.TrimSuffix(path.Base(command[i]), ".js"), "agents") {
		return 0, 0
	}
	first = len(argv) - len(command) + i + 1
	for last = first; last < len(argv); last++ {
		if _, isScript := shell.Script(argv[last:min(last+4, len(argv))]); isScript && last > first && argv[last-1] == "--" {
			break
		}
	}
	return first, last
}

// reduceProse hashes or drops an argument, or the value of --option=value, if it has a space
// or a letter of a script that is written without spaces. One word cannot be told from a
// subcommand or a model's name.
func (r *Redactor) reduceProse(arg string) string {
	isProse := func(s string) bool {
		return strings.ContainsFunc(s, func(c rune) bool {
			return unicode.IsSpace(c) || unicode.In(c, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
		})
	}
	if !isProse(arg) {
		return arg
	}
	option := ""
	if name, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(name, "-") && !isProse(name) {
		option, arg = name+"=", value
	}
	return option + cmp.Or(r.hashText(arg), event.Dropped)
}
