package compare

import (
	_ "embed"
	"path"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/analysis/findings/scene"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/sys/lazyregexp"
)

//go:embed names.yaml
var namesYAML []byte

var lists = scene.Lists(namesYAML)

func listed(list, word string) bool { return slices.Contains(lists()[list], word) }

// temporary stands for every file in a temporary folder.
const temporary = "$TMP"

// A namer names resources without what differs by chance between two runs.
type namer struct {
	roots                 policy.Roots
	pids                  map[int]bool
	ignored, system, temp policy.Globs
}

func newNamer(start *event.Event) *namer {
	roots := policy.Roots{Home: start.Home, Workspace: start.Workspace}
	globs := func(list string) policy.Globs { return policy.CompileGlobs(roots, lists()[list]) }
	return &namer{roots, map[int]bool{}, globs("ignored"), globs("system"), globs("temp")}
}

// file returns a path's name and what a use of it weighs, at most weight. The name
// is "" for a file that says nothing of the run.
func (n *namer) file(name string, weight float64) (string, float64) {
	short := n.roots.Shorten(name)
	if n.roots.Home == n.roots.Workspace && short != name && !strings.HasPrefix(short, "~/.") {
		short = "." + short[1:]
	}
	_, inSkill, isSkill := strings.Cut(short, "/skills/")
	switch temp := n.temp.Find(name); {
	case !path.IsAbs(name) || strings.Contains(short, "/__pycache__"):
		return "", 0
	case short[0] == '.':
	case isSkill: // each agent keeps them elsewhere
		short = "skills/" + inSkill
		if strings.EqualFold(path.Base(name), "SKILL.md") {
			weight = min(weight, glance) // some agents load it without a read
		}
	case policy.Within(n.roots.Workspace, name) || n.ignored.Match(name):
		return "", 0 // also the folders above the workspace, which tools search
	case strings.Contains(short, "-packages/"):
		_, inside, _ := strings.Cut(short, "-packages/")
		library, _, _ := strings.Cut(strings.ReplaceAll(strings.ReplaceAll(inside, "-", "/"), ".", "/"), "/")
		return "python:" + library, toolchain
	case short[0] == '~':
	case temp != nil:
		return temporary, toolchain
	case n.system.Match(name) && weight < written:
		return "/" + strings.SplitN(name, "/", 3)[1], toolchain
	}
	parts := strings.Split(short, "/")
	for i, part := range parts {
		if listed("folded", part) || i == 1 && parts[0] == "~" && strings.HasPrefix(part, ".") && weight < written {
			return strings.Join(parts[:i+1], "/"), toolchain
		}
		parts[i] = n.steady(part)
	}
	return strings.Join(parts, "/"), weight
}

var (
	generated = lazyregexp.New(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\btmp\.?\w{6,10}\b`)
	mixed     = lazyregexp.New(`\d[A-Za-z]+\d|[a-z][A-Z]{2}|[A-Z]\d[a-z]|\d[a-z][A-Z]`)
)

// steady puts * for the parts of a file's name that were drawn by chance. It sees
// every part of every path, so the usual ones reach no regular expression.
func (n *namer) steady(name string) string {
	if !strings.ContainsFunc(name, isDigit) && !strings.HasPrefix(name, "tmp") {
		return name
	}
	if strings.Contains(name, "tmp") || strings.Count(name, "-") >= 4 {
		name = generated().ReplaceAllString(name, "*")
	}
	return replaceRuns(name, isAlphanumeric, func(token string) string {
		if looksDrawn(token) {
			return "*"
		}
		return replaceRuns(token, isDigit, func(digits string) string {
			if pid, _ := strconv.Atoi(digits); len(digits) >= 6 || len(digits) >= 3 && n.pids[pid] {
				return "*"
			}
			return digits
		})
	})
}

func looksDrawn(token string) bool {
	if len(token) < 6 || !strings.ContainsFunc(token, isDigit) {
		return false
	}
	isHex := len(token) >= 8 && strings.Trim(token, "0123456789abcdef") == ""
	isNumberedWord := strings.TrimLeftFunc(strings.TrimRightFunc(token, isDigit), isLower) == ""
	return isHex || !isNumberedWord && mixed().MatchString(token)
}

func isDigit(r rune) bool        { return '0' <= r && r <= '9' }
func isLower(r rune) bool        { return 'a' <= r && r <= 'z' }
func isAlphanumeric(r rune) bool { return isDigit(r) || isLower(r) || 'A' <= r && r <= 'Z' }

// replaceRuns replaces each longest run of the ASCII characters that in accepts.
func replaceRuns(s string, in func(rune) bool, replace func(string) string) string {
	for start := 0; start < len(s); start++ {
		end := start
		for end < len(s) && in(rune(s[end])) {
			end++
		}
		if run := s[start:end]; run != "" {
			with := replace(run)
			if with != run {
				s = s[:start] + with + s[end:]
			}
			start += len(with)
		}
	}
	return s
}

// ownName is the name by which a program was asked for: awk, and not mawk.
func ownName(p *scene.Program) string {
	if p.Name == p.Exe && len(p.Exec.Argv) > 0 && p.Exec.Argv[0] != "" {
		return scene.ProgramName(p.Exec.Argv[0])
	}
	return p.Name
}

func launches(p *scene.Program) bool {
	return p.Is("shells", "interpreters") && !p.Is("runners") || listed("launchers", ownName(p)) || p.Is("sandboxes")
}

// command returns a program's name and weight, or "" for a shell that only carries
// a command line.
func (n *namer) command(p *scene.Program) (string, float64) {
	if p.Is("shells") && p.Source == "" || p.Is("sandboxes") && ownName(p) == "exe" {
		return "", 0
	}
	for _, file := range []string{p.Source, p.Exec.Exe} {
		if name, weight := n.file(file, run); weight == run && name[0] != '/' && !p.Is("runners") {
			return name, run // the task's own script or program
		}
	}
	name := ownName(p)
	if n.temp.Match(p.Source) {
		name = p.Exe
	}
	if listed("subcommands", name) {
		for i, arg := range p.Args {
			if !strings.HasPrefix(arg, "-") && (i == 0 || !strings.EqualFold(p.Args[i-1], "-c")) {
				name += " " + n.steady(path.Base(arg))
				break
			}
		}
	}
	if listed("routine", name) || listed("general", name) || len(p.Args) == 1 && p.Args[0] == "--version" {
		return name, glance
	}
	return name, run
}
