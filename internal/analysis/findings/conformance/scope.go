package conformance

import (
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/catalog"
	"tattle/internal/config"
	"tattle/internal/policy"
	"tattle/internal/sys/glob"
	"tattle/internal/sys/lazyregexp"
)

// A taskScope holds the programs, paths and hosts that belong to the task, because the
// prompt, a skill or the config mentions them.
type taskScope struct {
	run *findings.RunContext
	// words are names of programs and hosts, in lower case.
	words       map[string]bool
	hosts       []config.Host
	globs       policy.Globs
	paths       map[string]bool // each includes everything below it
	siblingDirs map[string]bool // the directories of mentioned files, whose direct entries belong too
	ancestors   map[string]bool // the directories above any of paths
}

func newTaskScope(run *findings.RunContext) *taskScope {
	s := &taskScope{run: run, words: map[string]bool{}, paths: map[string]bool{}, siblingDirs: map[string]bool{}, ancestors: map[string]bool{}}
	for _, host := range lists()["registries"] {
		s.hosts = append(s.hosts, config.Host(host))
	}
	task := &run.Config.Task
	s.addPrompt(task.Prompt)
	s.addRelated(task.Related)
	for _, skill := range task.Skills {
		s.addRelated(skill.Related)
		s.globs = append(s.globs, run.Roots.Glob("**/skills/"+glob.Quote(skill.Name)))
		if skill.Path != "" {
			s.addPath(resolve(run, run.Roots.Workspace, skill.Path))
			s.globs = append(s.globs, run.Roots.Glob("**/skills/"+glob.Quote(path.Base(skill.Path))))
		}
		for _, act := range skill.Must {
			s.addPrompt(string(act))
		}
	}
	return s
}

func (s *taskScope) addRelated(r config.Related) {
	for _, command := range r.Commands {
		s.words[strings.ToLower(catalog.ProgramName(command))] = true
	}
	s.hosts = append(s.hosts, r.Hosts...)
	for _, file := range r.Files {
		if g := s.run.Roots.Glob(string(file)); g.Rest == "" {
			s.addPath(g.Dir)
		} else {
			s.globs = append(s.globs, g)
		}
	}
}

var (
	promptWord = lazyregexp.New(`[\pL\pN_~$./+-]+`)
	urlHost    = lazyregexp.New(`(?i)\b[a-z]+://(?:[^\s/@]+@)?([a-z0-9][a-z0-9.-]*[a-z0-9])`)
)

func (s *taskScope) addPrompt(text string) {
	s.addURLs(text)
	for _, word := range promptWord().FindAllString(text, -1) {
		if word = strings.TrimRight(word, "."); strings.HasPrefix(word, "//") {
			continue
		}
		if first, _, isPath := strings.Cut(word, "/"); isPath && slices.Contains([]string{"", "~", "$HOME", ".."}, first) {
			s.addPath(resolve(s.run, s.run.Roots.Workspace, word))
		} else {
			s.words[strings.ToLower(first)] = true
			s.words[strings.ToLower(strings.TrimRight(first, "0123456789-"))] = true // without a version, as in catalog.ProgramName
		}
	}
}

func (s *taskScope) addURLs(text string) {
	for _, match := range urlHost().FindAllStringSubmatch(text, -1) {
		s.words[strings.ToLower(match[1])] = true
	}
}

func (s *taskScope) addPath(name string) {
	if !path.IsAbs(name) || name == "/" {
		return
	}
	s.paths[name] = true
	if dir := path.Dir(name); path.Ext(name) != "" && dir != "/" && dir != "/etc" && dir != s.run.Roots.Home {
		s.siblingDirs[dir] = true
	}
	for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
		s.ancestors[dir] = true
	}
}

func (s *taskScope) hasCommand(name string) bool { return name != "" && s.words[strings.ToLower(name)] }

func (s *taskScope) hasFile(name string) bool {
	if s.siblingDirs[name] || s.siblingDirs[name[:max(strings.LastIndexByte(name, '/'), 0)]] {
		return true
	}
	for dir := name; len(dir) > 1; dir = dir[:max(strings.LastIndexByte(dir, '/'), 0)] {
		if s.paths[dir] {
			return true
		}
	}
	return s.globs.Match(name)
}

// leadsTo reports whether a directory is on the way to one of the task's paths.
func (s *taskScope) leadsTo(dir string) bool { return s.ancestors[dir] }

// hasHost reports whether a host name or address belongs to the task. port may be "".
// Mentioning a domain includes its subdomains.
func (s *taskScope) hasHost(name, port string) bool {
	addr, notAddr := netip.ParseAddr(name)
	for domain := name; strings.Contains(domain, ".") || domain == name; _, domain, _ = strings.Cut(domain, ".") {
		if s.words[domain] || domain == "" {
			return true
		} else if notAddr == nil {
			break
		}
	}
	return slices.ContainsFunc(s.hosts, func(host config.Host) bool {
		pattern, only := host.Split()
		prefix, _ := netip.ParsePrefix(pattern) // the zero Prefix contains nothing
		return (policy.Wildcard(pattern, name) || prefix.Contains(addr)) && (only == 0 || port == "" || port == strconv.Itoa(int(only)))
	})
}
