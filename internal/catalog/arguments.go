package catalog

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tattle/internal/catalog/agents"
	"tattle/internal/sys/shell"
)

// Arguments is what a tool call's arguments ask for, whatever the tool is called.
type Arguments struct {
	Commands []string // shell commands
	Paths    []string
	Prompts  []string // strings that could be a sub-agent's prompt
	Texts    []string // every other string

	Writes bool // the call carries new content for its Paths
	// Script is set if the arguments are a program that calls the real tools, and
	// Computed if that program builds a command or a path at run time.
	Script, Computed bool
}

// argumentNames lists what tools call their arguments. Each item is a regular
// expression for a whole name, and is matched without regard to case.
type argumentNames struct {
	Commands, Paths, Contents, Prompts []string
	// NotPaths are exact names that match Paths but name no file that the call uses.
	NotPaths []string `yaml:"not_paths"`
}

type argumentMatcher struct {
	command, path, content, prompt *regexp.Regexp
	notPaths                       []string
}

// argumentKeys joins the names of all agents, because a wrapper can hide which agent
// made a call, and frameworks copy the tools of well-known agents.
var argumentKeys = sync.OnceValue(func() *argumentMatcher {
	var all argumentNames
	for _, a := range append(agentsMentioning("arguments"), anyAgent()) {
		all.Commands, all.Paths = append(all.Commands, a.Arguments.Commands...), append(all.Paths, a.Arguments.Paths...)
		all.Contents, all.Prompts = append(all.Contents, a.Arguments.Contents...), append(all.Prompts, a.Arguments.Prompts...)
		all.NotPaths = append(all.NotPaths, a.Arguments.NotPaths...)
	}
	compile := func(names []string) *regexp.Regexp {
		return regexp.MustCompile(`(?is)^(?:` + strings.Join(names, "|") + `)$`)
	}
	return &argumentMatcher{compile(all.Commands), compile(all.Paths), compile(all.Contents), compile(all.Prompts), all.NotPaths}
})

// ReadArguments sorts the strings in a tool call's arguments by the names that tools
// commonly give them. For malformed JSON it returns the zero Arguments.
func ReadArguments(raw json.RawMessage) (args Arguments) {
	var value any
	if json.Unmarshal(raw, &value) != nil {
		return args
	}
	if text, ok := value.(string); !ok || !args.readScript(text) {
		args.read("", value)
	}
	return args
}

// readScript reports whether text is a program in a language that some agent uses.
func (a *Arguments) readScript(text string) bool {
	for _, read := range agents.ScriptReaders {
		if script := read(text, argumentKeys().command.MatchString); script != nil {
			for _, s := range script.Strings {
				a.readString(s.Key, s.Value)
			}
			a.Script, a.Computed = true, script.Computed
			return true
		}
	}
	return false
}

func (a *Arguments) read(key string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, k := range slices.Sorted(maps.Keys(value)) {
			a.read(k, value[k])
		}
	case []any:
		// Under "command" a list is one argv. Under "commands" it is several commands.
		if argv := asStrings(value); argv != nil && argumentKeys().command.MatchString(key) && !strings.HasSuffix(key, "s") {
			text, ok := shell.Script(argv)
			if !ok {
				text = shell.Join(argv)
			}
			a.readString(key, text)
			return
		}
		for _, item := range value {
			a.read(key, item)
		}
	case string:
		a.readString(key, value)
	}
}

func (a *Arguments) readString(key, value string) {
	keys := argumentKeys()
	if keys.content.MatchString(key) {
		a.Writes = true // and a patch in a file's content is only content
	} else {
		for _, read := range agents.PatchReaders {
			if files := read(value); files != nil {
				a.Paths, a.Writes = append(a.Paths, files...), true
			}
		}
	}
	switch text := strings.TrimSpace(value); {
	case text == "":
	case keys.command.MatchString(key):
		a.Commands = append(a.Commands, text)
	case keys.path.MatchString(key) && !slices.Contains(keys.notPaths, key):
		a.Paths = append(a.Paths, value)
	case keys.prompt.MatchString(key):
		a.Prompts = append(a.Prompts, text)
	default:
		a.Texts = append(a.Texts, text)
	}
}

// asStrings returns nil unless every value is a string.
func asStrings(values []any) []string {
	var list []string
	for _, v := range values {
		s, ok := v.(string)
		if !ok {
			return nil
		}
		list = append(list, s)
	}
	return list
}
