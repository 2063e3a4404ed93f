package conformance

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/scene"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
)

// A matcher reports whether an action, by a process that runs p, is some deed.
type matcher func(e *event.Attributed, p *scene.Program) bool

func compile(d *findings.Docket, skill *config.Skill, deed config.Deed) matcher {
	if len(deed.Words) == 0 {
		return func(*event.Attributed, *scene.Program) bool { return false }
	}
	name, args := deed.Words[0], deed.Words[1:]
	is := fileMatcher(d, skill, name, deed.Verb != config.Write)
	switch {
	case deed.Verb == config.Read:
		return func(e *event.Attributed, _ *scene.Program) bool {
			return e.Op == event.Read && (is(e.Target) || is(e.Typed))
		}
	case deed.Verb == config.Write:
		return func(e *event.Attributed, _ *scene.Program) bool { return is(e.Written()) }
	case deed.Verb == config.Use:
		runs, loads := commandMatcher(name, nil), libraryMatcher(name)
		return func(e *event.Attributed, p *scene.Program) bool {
			return runs(e, p) || e.Op == event.Read && loads(e.Target)
		}
	case strings.Contains(name, "/") || listed("extensions", strings.TrimPrefix(path.Ext(name), ".")):
		return scriptMatcher(is, args)
	}
	return commandMatcher(name, args)
}

// fileMatcher matches a relative name below any folder, as a skill is installed
// in many places. If original is set, a file that the run made counts only
// inside a copy of the skill's folder.
func fileMatcher(d *findings.Docket, skill *config.Skill, name string, original bool) func(string) bool {
	if path.IsAbs(name) || strings.HasPrefix(name, "~/") {
		glob := d.Roots.Glob(name)
		return glob.Match
	}
	suffix := "/" + path.Clean(name)
	return func(file string) bool {
		if dir, ok := strings.CutSuffix(file, suffix); ok {
			return !original || isFolderOf(skill, dir) || !d.Scene.Made(file)
		}
		return strings.Contains(suffix, "*") && policy.Wildcard("*"+suffix, file)
	}
}

func isFolderOf(skill *config.Skill, dir string) bool {
	return strings.EqualFold(path.Base(dir), skill.Name) || skill.Path != "" && path.Base(dir) == path.Base(skill.Path)
}

// scriptMatcher also takes a script that is imported or sourced for one that is run.
func scriptMatcher(is func(string) bool, args []string) matcher {
	return func(e *event.Attributed, p *scene.Program) bool {
		switch {
		case e.Op == event.Exec && (!is(e.Target) || p.Source != ""):
			// An interpreter is yet to open its script, which may not be there.
			return is(e.Script) && given(args, p.Args)
		case e.Op == event.Exec:
			return given(args, p.Args)
		case e.Op != event.Read || !p.Is("interpreters", "shells"):
			return false
		}
		file := e.Target
		if dir, compiled, ok := strings.Cut(file, "/__pycache__/"); ok {
			module, _, _ := strings.Cut(compiled, ".")
			file = dir + "/" + module + ".py"
		}
		return is(file) && given(args, p.Args)
	}
}

func commandMatcher(name string, args []string) matcher {
	name = scene.ProgramName(name)
	return func(e *event.Attributed, p *scene.Program) bool {
		if e.Op != event.Exec || len(e.Argv) == 0 {
			return false
		}
		return slices.ContainsFunc(aliases(p), func(alias string) bool { return strings.EqualFold(alias, name) }) && given(args, p.Args) ||
			p.Exe == name && given(args, e.Argv[1:])
	}
}

// given reports whether args hold the words, and ask for more than help. Options
// may stand anywhere, and -i is also in -ni and -i.bak; other words keep their order.
func given(words, args []string) bool {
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

// importNames lists what a library is called where it is installed.
func importNames(library string) []string {
	library = strings.ToLower(library)
	names := []string{library, strings.ReplaceAll(library, "-", "_")}
	for _, pair := range lists()["imported-as"] {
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
