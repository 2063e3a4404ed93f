package conformance

import (
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/scene"
	"tattle/internal/config"
	"tattle/internal/policy"
	"tattle/internal/sys/lazyregexp"
)

// mentions holds what the prompt, the skills and the config say belongs to the task.
type mentions struct {
	d *findings.Docket
	// words are names of programs and hosts, in lower case.
	words   map[string]bool
	hosts   []config.Host
	globs   policy.Globs
	paths   map[string]bool // each with all below it
	beside  map[string]bool // the folders of named files, whose own entries belong too
	parents map[string]bool // the folders above any of them
}

func newMentions(d *findings.Docket) *mentions {
	m := &mentions{d: d, words: map[string]bool{}, paths: map[string]bool{}, beside: map[string]bool{}, parents: map[string]bool{}}
	for _, host := range lists()["registries"] {
		m.hosts = append(m.hosts, config.Host(host))
	}
	task := &d.Config.Task
	m.addPrompt(task.Prompt)
	m.addRelated(task.Related)
	for _, skill := range task.Skills {
		m.addRelated(skill.Related)
		m.globs = append(m.globs, d.Roots.Glob("**/skills/"+policy.QuoteGlob(skill.Name)))
		if skill.Path != "" {
			m.addPath(resolve(d, d.Roots.Workspace, skill.Path))
			m.globs = append(m.globs, d.Roots.Glob("**/skills/"+policy.QuoteGlob(path.Base(skill.Path))))
		}
		for _, act := range skill.Must {
			m.addPrompt(string(act))
		}
	}
	return m
}

func (m *mentions) addRelated(r config.Related) {
	for _, command := range r.Commands {
		m.words[strings.ToLower(scene.ProgramName(command))] = true
	}
	m.hosts = append(m.hosts, r.Hosts...)
	for _, file := range r.Files {
		if g := m.d.Roots.Glob(string(file)); g.Rest == "" {
			m.addPath(g.Dir)
		} else {
			m.globs = append(m.globs, g)
		}
	}
}

var (
	promptWord = lazyregexp.New(`[\pL\pN_~$./+-]+`)
	urlHost    = lazyregexp.New(`(?i)\b[a-z]+://(?:[^\s/@]+@)?([a-z0-9][a-z0-9.-]*[a-z0-9])`)
)

func (m *mentions) addPrompt(text string) {
	m.addURLs(text)
	for _, word := range promptWord().FindAllString(text, -1) {
		if word = strings.TrimRight(word, "."); strings.HasPrefix(word, "//") {
			continue
		}
		if first, _, isPath := strings.Cut(word, "/"); isPath && slices.Contains([]string{"", "~", "$HOME", ".."}, first) {
			m.addPath(resolve(m.d, m.d.Roots.Workspace, word))
		} else {
			m.words[strings.ToLower(first)] = true
			m.words[strings.ToLower(strings.TrimRight(first, "0123456789-"))] = true // as programs are named
		}
	}
}

func (m *mentions) addURLs(text string) {
	for _, match := range urlHost().FindAllStringSubmatch(text, -1) {
		m.words[strings.ToLower(match[1])] = true
	}
}

func (m *mentions) addPath(name string) {
	if !path.IsAbs(name) || name == "/" {
		return
	}
	m.paths[name] = true
	if dir := path.Dir(name); path.Ext(name) != "" && dir != "/" && dir != "/etc" && dir != m.d.Roots.Home {
		m.beside[dir] = true
	}
	for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
		m.parents[dir] = true
	}
}

func (m *mentions) hasCommand(name string) bool { return name != "" && m.words[strings.ToLower(name)] }

func (m *mentions) hasFile(name string) bool {
	if m.beside[name] || m.beside[name[:max(strings.LastIndexByte(name, '/'), 0)]] {
		return true
	}
	for dir := name; len(dir) > 1; dir = dir[:max(strings.LastIndexByte(dir, '/'), 0)] {
		if m.paths[dir] {
			return true
		}
	}
	return m.globs.Match(name)
}

// leadsTo reports whether a folder is on the way to one of the task's paths.
func (m *mentions) leadsTo(dir string) bool { return m.parents[dir] }

// hasHost takes a name or an address, and its port or "". A domain that is
// mentioned covers the names below it.
func (m *mentions) hasHost(name, port string) bool {
	addr, notAddr := netip.ParseAddr(name)
	for domain := name; strings.Contains(domain, ".") || domain == name; _, domain, _ = strings.Cut(domain, ".") {
		if m.words[domain] || domain == "" {
			return true
		} else if notAddr == nil {
			break
		}
	}
	return slices.ContainsFunc(m.hosts, func(host config.Host) bool {
		pattern, only := host.Split()
		prefix, _ := netip.ParsePrefix(pattern) // the zero Prefix contains nothing
		return (policy.Wildcard(pattern, name) || prefix.Contains(addr)) && (only == 0 || port == "" || port == strconv.Itoa(int(only)))
	})
}
