package attribution

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/proctable"
	"tattle/internal/catalog"
	"tattle/internal/sys/shell"
)

// programFile returns the script that p runs, or else its executable.
func programFile(p proctable.Program) string {
	if p.Script != "" {
		return p.Script
	}
	if len(p.Argv) > 1 && runsScripts(p.Exe) {
		for _, arg := range p.Argv[1:] {
			if arg == "-c" || arg == "-e" {
				break
			}
			if !strings.HasPrefix(arg, "-") {
				return absolute(p.Cwd, "", arg)
			}
		}
	}
	return p.Exe
}

func runsScripts(exe string) bool {
	name := catalog.ProgramName(exe)
	return name == "env" || catalog.ProgramIs(name, "interpreters")
}

// agentProfileOf returns the catalog's entry for the agent that p is, or nil.
func agentProfileOf(p proctable.Program) *catalog.Agent {
	if script := programFile(p); script != p.Exe {
		return catalog.AgentOf(p.Exe, script)
	}
	return catalog.AgentOf(p.Exe)
}

// programName returns the name of p's file without its extension, or "" if the file is not
// known. Unlike [catalog.ProgramName] it keeps a version, as an unknown agent goes by it.
func programName(p proctable.Program) string {
	file := programFile(p)
	if file == "" {
		return ""
	}
	name := path.Base(file)
	if ext := path.Ext(name); ext != name && strings.Trim(ext, ".0123456789") != "" {
		return strings.TrimSuffix(name, ext)
	}
	return name
}

// typedArgv returns p's arguments without those that the kernel put first for a #! line.
func typedArgv(p proctable.Program) []string {
	if p.Script == "" {
		return p.Argv
	}
	// The interpreter has at most one argument. The script cannot be found by its name,
	// which may be that of a symbolic link.
	script := 1
	if len(p.Argv) > 2 && !strings.Contains(p.Argv[1], "/") {
		script = 2
	}
	return p.Argv[min(script, len(p.Argv)):]
}

// readsCommandsFromStdin reports whether p is a shell with neither a script nor -c.
func readsCommandsFromStdin(p proctable.Program) bool {
	return shell.IsShell(p.Exe) && p.Script == "" && len(p.Argv) > 0 &&
		!slices.ContainsFunc(p.Argv[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
}

// absolute makes a path absolute and clean, without touching the file system.
func absolute(cwd, home, name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok && home != "" {
		return path.Join(home, rest)
	}
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(cwd, name)
}
