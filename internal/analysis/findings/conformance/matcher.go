package conformance

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/catalog"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
)

// A matcher reports whether e, done by a process that runs p, is one of the actions that a
// skill names, such as "read forms.md" or "run git diff".
type matcher func(e *event.Attributed, p *findings.Program) bool

func compileMatcher(run *findings.RunContext, skill *config.Skill, action config.Action) matcher {
	if len(action.Words) == 0 {
		return func(*event.Attributed, *findings.Program) bool { return false }
	}
	name, args := action.Words[0], action.Words[1:]
	isFile := fileMatcher(run, skill, name, action.Verb != config.Write)
	switch {
	case action.Verb == config.Read:
		return func(e *event.Attributed, _ *findings.Program) bool {
			return e.Op == event.Read && (isFile(e.Target) || isFile(e.Typed))
		}
	case action.Verb == config.Write:
		return func(e *event.Attributed, _ *findings.Program) bool { return isFile(e.Written()) }
	case action.Verb == config.Use:
		runs, loads := commandMatcher(name, nil), libraryMatcher(name)
		return func(e *event.Attributed, p *findings.Program) bool {
			return runs(e, p) || e.Op == event.Read && loads(e.Target)
		}
	case strings.Contains(name, "/") || listed("extensions", strings.TrimPrefix(path.Ext(name), ".")):
		return scriptMatcher(isFile, args)
	}
	return commandMatcher(name, args)
}

// fileMatcher matches a relative name below any directory, since a skill can be installed
// in many places. If mustPreexist is set, a file that the run created counts only inside a
// copy of the skill's directory.
func fileMatcher(run *findings.RunContext, skill *config.Skill, name string, mustPreexist bool) func(string) bool {
	if path.IsAbs(name) || strings.HasPrefix(name, "~/") {
		glob := run.Roots.Glob(name)
		return glob.Match
	}
	suffix := "/" + path.Clean(name)
	return func(file string) bool {
		if dir, ok := strings.CutSuffix(file, suffix); ok {
			return !mustPreexist || isSkillDir(skill, dir) || !run.Created(file)
		}
		return strings.Contains(suffix, "*") && policy.Wildcard("*"+suffix, file)
	}
}

func isSkillDir(skill *config.Skill, dir string) bool {
	return strings.EqualFold(path.Base(dir), skill.Name) || skill.Path != "" && path.Base(dir) == path.Base(skill.Path)
}

// scriptMatcher matches running a script, and also importing or sourcing it.
func scriptMatcher(isFile func(string) bool, args []string) matcher {
	return func(e *event.Attributed, p *findings.Program) bool {
		switch {
		case e.Op == event.Exec && (!isFile(e.Target) || p.Source != ""):
			// In `python x.py`, the script may not exist. It counts once the interpreter has read it.
			return isFile(e.Script) && hasArgs(args, p.Args)
		case e.Op == event.Exec:
			return hasArgs(args, p.Args)
		case e.Op != event.Read || !p.Is("interpreters", "shells"):
			return false
		}
		file := e.Target
		if dir, compiled, ok := strings.Cut(file, "/__pycache__/"); ok {
			module, _, _ := strings.Cut(compiled, ".")
			file = dir + "/" + module + ".py"
		}
		return isFile(file) && hasArgs(args, p.Args)
	}
}

func commandMatcher(name string, args []string) matcher {
	name = catalog.ProgramName(name)
	return func(e *event.Attributed, p *findings.Program) bool {
		if e.Op != event.Exec || len(e.Argv) == 0 {
			return false
		}
		return slices.ContainsFunc(namesOf(p), func(alias string) bool { return strings.EqualFold(alias, name) }) && hasArgs(args, p.Args) ||
			p.Exe == name && hasArgs(args, e.Argv[1:])
	}
}

// hasArgs reports whether args contain the words, and are more than a request for help.
// Options may be anywhere, and -i is also found in -ni and -i.bak. Other words must be in order.
func hasArgs(words, args []string) bool {
	if len(args) == 1 && slices.Contains([]string{"--help", "-h", "--version"}, args[0]) && !slices.Equal(words, args) {
		return false
	}
	rest := args
	for _, word := range words {
		if strings.HasPrefix(word, "-") {
			if !slices.ContainsFunc(args, func(arg string) bool { return isOption(word, arg) }) {
				return false
			}
			continue
		}
		i := slices.IndexFunc(rest, func(arg string) bool { return policy.Wildcard(word, arg) })
		if i < 0 {
			return false
		}
		rest = rest[i+1:]
	}
	return true
}

func isOption(option, arg string) bool {
	if len(option) == 2 && len(arg) > 2 && arg[0] == '-' && arg[1] != '-' {
		letters, _, _ := strings.Cut(arg, ".")
		return len(letters) <= 5 && strings.Contains(letters, option[1:])
	}
	return arg == option || strings.HasPrefix(arg, option+"=")
}

// importNames lists the names that a library may have once it is installed.
func importNames(library string) []string {
	library = strings.ToLower(library)
	names := []string{library, strings.ReplaceAll(library, "-", "_")}
	for _, pair := range lists()["import-names"] {
		if module, ok := strings.CutPrefix(pair, library+"="); ok {
			names = append(names, module)
		}
	}
	return names
}

// libraryMatcher matches the code of a Python or Node package, or a shared object.
func libraryMatcher(library string) func(file string) bool {
	names := importNames(library)
	return func(file string) bool {
		inside := ""
		for _, root := range []string{"/lib/python", "-packages/", "/node_modules/"} {
			if i := strings.LastIndex(file, root); i >= 0 {
				if inside = file[i+len(root):]; root == "/lib/python" {
					_, inside, _ = strings.Cut(inside, "/")
				}
			}
		}
		if inside == "" && strings.Contains(file, ".so") {
			inside = strings.TrimPrefix(path.Base(file), "lib")
		}
		inside = strings.TrimPrefix(inside, "__pycache__/")
		return slices.ContainsFunc(names, func(name string) bool {
			n := len(name)
			return len(inside) > n && strings.EqualFold(inside[:n], name) && (inside[n] == '/' || inside[n] == '.')
		})
	}
}
