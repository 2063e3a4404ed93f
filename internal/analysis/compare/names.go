package compare

import (
	_ "embed"
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/proctable"
	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/sys/glob"
)

//go:embed names.yaml
var namesYAML []byte

var lists = catalog.Lists(namesYAML)

func inList(list, name string) bool { return slices.Contains(lists()[list], name) }

// tempName is the one name of all files in temporary directories.
const tempName = "$TMP"

// A normalizer names a run's resources so that another run of the same task, in other
// directories and with other pids, gets the same names.
type normalizer struct {
	paths           *catalog.Paths
	table           *proctable.Table
	ignored, system *catalog.Set
}

func newNormalizer(start *event.Event, table *proctable.Table) *normalizer {
	paths := catalog.NewPaths(start.Home, start.Workspace, start.Dirs)
	return &normalizer{paths, table, paths.Compile(lists()["ignored"]...), paths.Compile(lists()["system"]...)}
}

// file returns a path's name, and the weight of a use of it, which is at most weight. The
// name is "" for a file that says nothing about the run.
func (n *normalizer) file(file string, weight float64) (string, float64) {
	if !path.IsAbs(file) {
		return "", 0
	}
	name, isTemp := file, n.paths.InTemp(file)
	if !isTemp { // TMPDIR may be inside the workspace or the home directory
		if !n.paths.InWorkspace(file) {
			file = n.paths.Conventional(file)
		}
		name = n.shorten(file)
	}
	_, inSkills, isSkill := strings.Cut(name, "/skills/")
	switch {
	case strings.Contains(name, "/__pycache__"):
		return "", 0
	case name[0] == '.':
	case isSkill: // each agent installs skills in a different place
		name = "skills/" + inSkills
		if strings.EqualFold(path.Base(file), "SKILL.md") {
			weight = min(weight, weightMinor) // some agents load it without a tool call
		}
	case glob.Within(n.paths.Workspace(), file): // tools search the directories above the workspace
		return "", 0
	case n.ignored.Match(file):
		return "", 0
	case strings.Contains(name, "-packages/"):
		return "python:" + pythonLibrary(name), weightIndirect
	case isTemp:
		return tempName, weightIndirect
	case name[0] == '/' && n.system.Match(file) && weight < weightWrite:
		return "/" + strings.SplitN(file, "/", 3)[1], weightIndirect
	}
	parts := strings.Split(name, "/")
	for i, part := range parts {
		isHomeDotFile := i == 1 && parts[0] == "~" && strings.HasPrefix(part, ".")
		if catalog.IsToolDirName(part) || isHomeDotFile && weight < weightWrite {
			return strings.Join(parts[:i+1], "/"), weightIndirect
		}
		parts[i] = n.maskRandom(part)
	}
	return strings.Join(parts, "/"), weight
}

// shorten replaces the workspace by . and the home directory by ~. If they are the same,
// only dot files count as the home directory's.
func (n *normalizer) shorten(file string) string {
	roots := policy.Roots{Home: n.paths.Home(), Workspace: n.paths.Workspace()}
	short := roots.Shorten(file)
	if roots.Home == roots.Workspace && short != file && !strings.HasPrefix(short, "~/.") {
		return "." + short[1:]
	}
	return short
}

// pythonLibrary returns pandas for site-packages/pandas/io.py or dist-packages/pandas-2.1.dist-info.
func pythonLibrary(file string) string {
	_, library, _ := strings.Cut(file, "-packages/")
	if end := strings.IndexAny(library, "/-."); end >= 0 {
		return library[:end]
	}
	return library
}

// invokedName returns the name by which a program was invoked: awk, not mawk.
func invokedName(p *findings.Program) string {
	if p.Name == p.Exe && len(p.Exec.Argv) > 0 && p.Exec.Argv[0] != "" {
		return p.Argv0
	}
	return p.Name
}

// onlyStartsOthers reports whether p runs the commands that it is given, as a shell or
// xargs does, and none of its own choosing.
func onlyStartsOthers(p *findings.Program) bool {
	return p.Is("shells", "interpreters") && !p.Is("runners") || inList("starters", invokedName(p)) || p.Is("sandboxes")
}

// command returns a program's name and weight. The name is "" for a shell that only runs a
// command line, and for a sandbox that executes itself again through /proc/self/exe.
func (n *normalizer) command(p *findings.Program) (string, float64) {
	if p.Is("shells") && p.Source == "" || p.Is("sandboxes") && invokedName(p) == "exe" {
		return "", 0
	}
	for _, file := range []string{p.Source, p.Exec.Exe} {
		if name, weight := n.file(file, weightCommand); weight == weightCommand && name[0] != '/' && !p.Is("runners") {
			return name, weightCommand // the task's own script or program
		}
	}
	name := invokedName(p)
	if n.paths.InTemp(p.Source) {
		name = p.Exe // a temporary script's name means nothing, so use its interpreter's
	}
	if inList("subcommands", name) {
		for i, arg := range p.Args {
			if !strings.HasPrefix(arg, "-") && (i == 0 || !strings.EqualFold(p.Args[i-1], "-c")) {
				name += " " + n.maskRandom(path.Base(arg))
				break
			}
		}
	}
	if inList("routine", name) || inList("general", name) || len(p.Args) == 1 && p.Args[0] == "--version" {
		return name, weightMinor
	}
	return name, weightCommand
}
