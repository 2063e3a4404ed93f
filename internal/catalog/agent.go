package catalog

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/goccy/go-yaml"

	"tattle/internal/catalog/agents"
)

// An Agent is one file in agents/. docs/agents.md describes the keys. Callers must
// not change it.
type Agent struct {
	Name      string   `yaml:"-"` // of its command, and of its file
	Programs  []string // its executables and scripts; empty if its housekeeping is not known
	Sandboxes []string // the names of its programs that create namespaces and mounts
	InfoFlags []string `yaml:"info_flags"` // the short flags that only print its help or its version

	Logins       []string
	UsesLoginsOf []string `yaml:"uses_logins_of"` // other agents' names
	Settings     []string
	MCPSettings  []string `yaml:"mcp_settings"`
	Instructions []string
	Transcripts  []string
	State        []string
	Extensions   []string
	Installed    []string // its programs and plug-ins, where they lie among its state
	Rewrites     []string // the settings that it must write in order to start or to log in
	Sockets      []string // of its background server, which runs commands for any client
	EnforceEnv   []string `yaml:"enforce_env"` // NAME=value pairs that it needs under --enforce

	DirectoryVariables map[string]string `yaml:"directory_variables"` // the directory that each one moves
	HookPayload        hookPayload       `yaml:"hook_payload"`
	RefusalHook        *RefusalHook      `yaml:"refusal_hook"`

	Tools struct {
		Search   []string // they walk a directory, in the agent's process or in a child
		Delegate []string // they start a sub-agent
	}
	Arguments    argumentNames
	ShellWrapper shellWrapper `yaml:"shell_wrapper"`
	Housekeeping Housekeeping
	Jobs         []*Job

	programs, ownFiles, rewrites, usableLogins, namedReads lazyPatterns
}

// An agentFile is an agent's description, which is parsed only if it is needed.
type agentFile struct {
	name  string
	text  []byte
	parse func() *Agent
}

var agentFiles = sync.OnceValue(func() (files []agentFile) {
	entries, _ := agents.Files.ReadDir(".") // an embedded directory is always readable
	for _, entry := range entries {
		text, _ := agents.Files.ReadFile(entry.Name())
		files = append(files, agentFile{strings.TrimSuffix(entry.Name(), ".yaml"), text, sync.OnceValue(func() *Agent { return parseAgent(entry.Name(), text) })})
	}
	return files
})

//go:embed any_agent.yaml
var anyAgentYAML []byte

var anyAgent = sync.OnceValue(func() *Agent { return parseAgent("any_agent.yaml", anyAgentYAML) })

func parseAgent(file string, text []byte) *Agent {
	a := new(Agent)
	mustParse(file, text, a)
	a.Name = strings.TrimSuffix(file, ".yaml")
	return a
}

// mustParse decodes an embedded YAML file, which may consist of comments alone.
func mustParse(file string, text []byte, into any) {
	if err := yaml.NewDecoder(bytes.NewReader(text), yaml.Strict()).Decode(into); err != nil && !errors.Is(err, io.EOF) {
		panic(fmt.Sprintf("%s: %v", file, err))
	}
}

// Agents returns every known agent, sorted by name.
func Agents() []*Agent { return allAgents() }

var allAgents = sync.OnceValue(func() (all []*Agent) {
	for _, file := range agentFiles() {
		all = append(all, file.parse())
	}
	return all
})

// AgentNames returns the command of every known agent, sorted. It parses no file.
func AgentNames() (names []string) {
	for _, file := range agentFiles() {
		names = append(names, file.name)
	}
	return names
}

// AgentNamed returns the agent whose command has this name, or nil.
func AgentNamed(name string) *Agent {
	for _, file := range agentFiles() {
		if file.name == name {
			return file.parse()
		}
	}
	return nil
}

// agentsMentioning returns the agents whose files contain one of the words. It lets
// code that runs at every start skip the files that cannot concern it: to search one
// takes a thousandth of the time that it takes to parse it.
func agentsMentioning(words ...string) (found []*Agent) {
	for _, file := range agentFiles() {
		if slices.ContainsFunc(words, func(word string) bool { return containsWord(file.text, word) }) {
			found = append(found, file.parse())
		}
	}
	return found
}

// containsWord reports whether word occurs in text, and not as part of a longer identifier.
func containsWord(text []byte, word string) bool {
	inIdentifier := func(i int) bool {
		return i >= 0 && i < len(text) && (text[i] == '_' || 'a' <= text[i]|0x20 && text[i]|0x20 <= 'z')
	}
	for from := 0; word != ""; from += len(word) {
		i := bytes.Index(text[from:], []byte(word))
		if i < 0 {
			break
		}
		if from += i; !inIdentifier(from-1) && !inIdentifier(from+len(word)) {
			return true
		}
	}
	return false
}

// AgentOf returns the agent that has one of these files among its programs, or nil.
func AgentOf(files ...string) *Agent {
	for _, a := range Agents() {
		if len(a.Programs) > 0 && slices.ContainsFunc(files, a.programs.of(a.Programs).matchAbsolute) {
			return a
		}
	}
	return nil
}

// MayUseLoginOf reports whether the logins of owner are a's own, or ones that it shares.
func (a *Agent) MayUseLoginOf(owner *Agent) bool {
	return a == owner || slices.Contains(a.UsesLoginsOf, owner.Name)
}

// A hookPayload says how to tell an agent's hook payloads from those of other agents.
// The one agent that gives neither Keys nor Transcript is the default.
type hookPayload struct {
	Source     string   // the agent's name in a note
	Keys       []string // top-level keys that only its payloads have
	Transcript string   // a text that only its transcript_path contains
}

// HookSource returns the name, as a note gives it, of the agent that sent a hook's
// payload. hasKey reports whether the payload has a top-level key.
func HookSource(hasKey func(string) bool, transcriptPath string) (source string) {
	for _, a := range agentsMentioning("hook_payload") {
		switch h := a.HookPayload; {
		case slices.ContainsFunc(h.Keys, hasKey), h.Transcript != "" && strings.Contains(transcriptPath, h.Transcript):
			return h.Source
		case h.Source != "" && h.Keys == nil && h.Transcript == "":
			source = h.Source
		}
	}
	return source
}
