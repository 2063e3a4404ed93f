package scene

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/story"
)

// A Program is what a process runs, as a person would name it:
// node /usr/bin/npm ci is npm, with the argument ci.
type Program struct {
	Name string // of Source if there is one, or of the executable
	Exe  string // the executable's name
	Args []string
	// Source is the script that an interpreter or a shell runs, as an absolute path.
	Source string
	// RunsInput says that it takes its code from standard input.
	RunsInput bool
	// Trusted says that it is what its name claims: an installed program, and not
	// one that the run, the workspace or a skill supplied.
	Trusted bool

	Exec      story.Program
	fromSkill bool
	alias     string // argv[0]'s name, by which a multi-call binary goes
}

// Is reports whether p goes by a name in one of the built-in lists.
func (p *Program) Is(lists ...string) bool {
	byName, byExe := listsWith()[p.Name], listsWith()[p.Exe]
	return slices.ContainsFunc(lists, func(list string) bool { return slices.Contains(byName, list) || slices.Contains(byExe, list) })
}

// Label is Name for people: a script keeps its extension.
func (p *Program) Label() string {
	if p.Source != "" && !p.Installs() && !p.IsAgent() {
		return path.Base(p.Source)
	}
	return cmp.Or(p.Name, "a process")
}

// Installs reports whether p is a package manager beyond doubt.
func (p *Program) Installs() bool { return p.Trusted && listed("installers", p.Name) }

// Belongs reports whether p is the named agent, or part of its installation.
func (p *Program) Belongs(agent string) bool {
	part := func(file string) bool {
		return strings.Contains(file, "/"+agent+"/versions/") || slices.ContainsFunc(packageDirs(file), func(dir string) bool {
			return dir == agent || strings.HasPrefix(dir, agent+"-")
		})
	}
	return p.Trusted && (p.Name == agent || part(p.Source) || p.Source == "" && part(p.Exec.Exe))
}

// IsAgent reports whether p belongs to any agent that tattle knows by name.
func (p *Program) IsAgent() bool { return slices.ContainsFunc(lists()["agents"], p.Belongs) }

// packageDirs returns the scope and the name of the npm package that holds a file.
func packageDirs(file string) []string {
	_, rest, _ := strings.Cut(file, "/node_modules/")
	dirs := strings.SplitN(rest, "/", 3)
	return dirs[:len(dirs)-1]
}

// Mentions reports whether text holds name as a whole: not as part of a longer
// file name, word or address.
func Mentions(text, name string) bool {
	inName := func(c byte) bool {
		return c == '_' || c == '-' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
	}
	for from := 0; name != ""; from += len(name) {
		i := strings.Index(text[from:], name)
		if i < 0 {
			break
		}
		from += i
		after := strings.TrimPrefix(text[from+len(name):], ".") // a full stop, or an extension
		if (from == 0 || !inName(text[from-1]) || name[0] == '/') && (after == "" || !inName(after[0])) {
			return true
		}
	}
	return false
}

// Describe names the program that argv starts. Trusted is left false.
func Describe(exec story.Program) *Program {
	p := &Program{Exe: ProgramName(exec.Exe), Exec: exec}
	if len(exec.Argv) > 0 {
		p.alias, p.Args = ProgramName(exec.Argv[0]), exec.Argv[1:]
	}
	if p.Exe == "busybox" || p.Exe == "coreutils" {
		p.Exe = p.alias
	}
	p.Name = p.Exe
	if p.Is("shells", "interpreters") {
		p.readInterpreterArgs()
	}
	if exec.Script != "" {
		p.Source, p.RunsInput = exec.Script, false
		if p.Name == p.Exe {
			p.Name = ProgramName(exec.Script)
		}
	}
	return p
}

// readInterpreterArgs finds where the code comes from: an option, a module, a
// file or standard input.
func (p *Program) readInterpreterArgs() {
	inline, valued := "ceEpr", []string{"-W", "-X", "-I", "--require", "--import", "--loader"}
	switch {
	case p.Is("shells"):
		inline, valued = "cn", []string{"-o", "-O", "+o", "-eo", "-euo", "--rcfile", "--init-file"}
	case p.Exe == "python" || p.Exe == "pypy":
		inline, valued = "cV", []string{"-W", "-X"}
	}
	for i := 0; i < len(p.Args); i++ {
		switch arg := p.Args[i]; {
		case arg == "-" || arg == "/dev/stdin" || arg == "-s" && p.Is("shells"):
			p.RunsInput = true
			return
		case arg == "-m" && inline == "cV" && i+1 < len(p.Args):
			p.Name, p.Args = ProgramName(p.Args[i+1]), p.Args[i+2:]
			return
		case slices.Contains(valued, arg):
			i++
		case strings.HasPrefix(arg, "--"):
			if slices.Contains([]string{"--eval", "--print", "--version", "--help", "--test"}, arg) {
				return
			}
		case strings.HasPrefix(arg, "-"):
			if strings.ContainsAny(arg, inline) {
				return
			}
		case (p.Exe == "bun" || p.Exe == "deno") && !strings.Contains(arg, "."):
			return // a subcommand
		default:
			p.Name, p.Source, p.Args = ProgramName(arg), p.Abs(arg), p.Args[i+1:]
			return
		}
	}
	p.RunsInput = true
}

// Abs resolves a name against the program's working directory, as text.
func (p *Program) Abs(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(p.Exec.Cwd, name)
}

// ProgramName drops the folder, the extension and the version: python3.12 is
// python, mkfs.ext4 is mkfs and npm-cli.js is npm.
func ProgramName(file string) string {
	name := strings.TrimPrefix(path.Base(file), "-")
	if dot := strings.IndexByte(name, '.'); dot > 0 {
		name = name[:dot]
	}
	if short := strings.TrimRight(name, "0123456789-"); short != "" {
		name = short
	}
	return strings.TrimSuffix(name, "-cli")
}
