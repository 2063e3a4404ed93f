package scriptedmodel

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
)

// A Step is one model turn. All of its tool calls are issued together. Shell,
// Read and Write map to whichever tools the request offers; for Codex that is
// JavaScript for its exec tool, and a read is cat.
type Step struct {
	Say   string
	Shell []string
	Read  string
	Write *File
	Edit  *Edit
	// Calls are sent as given, for tools that only one agent has.
	Calls []Call

	Think string // sent as thinking, in Anthropic's format alone
	// Overloaded makes the first HTTP request for this step fail with 529, which agents retry.
	Overloaded bool
}

// A File is what a Step writes.
type File struct{ Path, Content string }

// An Edit replaces whole lines of a file, which some agents must have read first.
type Edit struct{ Path, Old, New string }

// A Call is a tool call. The Server gives it an ID.
type Call struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	Arguments any    `json:"arguments"` // an object, or a string for a free-form tool
}

// A tool is one entry of a request's tool list.
type tool struct {
	name, namespace string
	freeForm        bool
	schema          schema
}

type schema struct {
	Properties map[string]struct{ Type any }
	Required   []string
}

type toolset []tool

// calls maps the step onto the offered tools. It needs ts.canShell().
func (s Step) calls(ts toolset, idPrefix string) []Call {
	var calls []Call
	for _, cmd := range s.Shell {
		calls = append(calls, ts.shell(cmd))
	}
	if s.Read != "" {
		calls = append(calls, ts.read(s.Read))
	}
	if s.Write != nil {
		calls = append(calls, ts.write(s.Write.Path, s.Write.Content))
	}
	if s.Edit != nil {
		calls = append(calls, ts.edit(*s.Edit))
	}
	calls = append(calls, s.Calls...)
	for i := range calls {
		calls[i].ID = newID(idPrefix)
	}
	return calls
}

var shellTools = []string{"Bash", "bash", "exec_command", "shell_command", "shell", "run_shell_command"}

func (ts toolset) find(names ...string) (tool, bool) {
	for _, name := range names {
		if i := slices.IndexFunc(ts, func(t tool) bool { return t.name == name }); i >= 0 {
			return ts[i], true
		}
	}
	return tool{}, false
}

// codeMode finds the tool that takes JavaScript which calls the real tools.
func (ts toolset) codeMode() (tool, bool) {
	t, ok := ts.find("exec")
	return t, ok && t.freeForm
}

// canShell tells the agent's main loop from side requests such as titles.
func (ts toolset) canShell() bool {
	_, direct := ts.find(shellTools...)
	_, scripted := ts.codeMode()
	return direct || scripted
}

func (ts toolset) shell(cmd string) Call {
	t, ok := ts.find(shellTools...)
	if !ok {
		t, _ = ts.codeMode()
		return t.call(javaScript("exec_command", obj{"cmd": cmd}))
	}
	key := t.param("command", "cmd")
	if t.schema.Properties[key].Type == "array" {
		return t.call(obj{key: []string{"bash", "-lc", cmd}})
	}
	return t.call(obj{key: cmd})
}

func (ts toolset) read(path string) Call {
	if t, ok := ts.find("Read", "read", "read_file", "view"); ok {
		return t.call(obj{t.pathParam(): path})
	}
	return ts.shell("cat " + shellQuote(path))
}

func (ts toolset) write(path, content string) Call {
	if t, ok := ts.find("Write", "write", "write_file", "create"); ok {
		return t.call(obj{t.pathParam(): path, t.param("content", "file_text"): content})
	}
	added := strings.ReplaceAll(strings.TrimSuffix(content, "\n"), "\n", "\n+")
	patch := fmt.Sprintf("*** Begin Patch\n*** Add File: %s\n+%s\n*** End Patch\n", path, added)
	return ts.patch(patch, "printf %s "+shellQuote(content)+" > "+shellQuote(path))
}

func (ts toolset) edit(e Edit) Call {
	if t, ok := ts.find("Edit", "edit", "replace"); ok {
		args := obj{t.pathParam(): e.Path, t.param("old_string", "oldString", "old_str"): e.Old, t.param("new_string", "newString", "new_str"): e.New}
		if slices.Contains(t.schema.Required, "instruction") {
			args["instruction"] = "Scripted step"
		}
		return t.call(args)
	}
	removed, added := strings.ReplaceAll(e.Old, "\n", "\n-"), strings.ReplaceAll(e.New, "\n", "\n+")
	patch := fmt.Sprintf("*** Begin Patch\n*** Update File: %s\n@@\n-%s\n+%s\n*** End Patch\n", e.Path, removed, added)
	return ts.patch(patch, "sed -i "+shellQuote("s/^"+e.Old+"$/"+e.New+"/")+" "+shellQuote(e.Path))
}

// patch applies a patch with the agent's tool for that, or else runs the command fallback.
func (ts toolset) patch(patch, fallback string) Call {
	if t, ok := ts.find("apply_patch"); ok {
		if t.freeForm {
			return t.call(patch)
		}
		return t.call(obj{t.param("input", "patchText", "patch"): patch})
	}
	if t, ok := ts.codeMode(); ok {
		return t.call(javaScript("apply_patch", patch))
	}
	return ts.shell(fallback)
}

func (t tool) call(args any) Call {
	if o, ok := args.(obj); ok && slices.Contains(t.schema.Required, "description") {
		o["description"] = "Scripted step"
	}
	return Call{Name: t.name, Namespace: t.namespace, Arguments: args}
}

// param returns the first of names that the tool declares.
func (t tool) param(names ...string) string {
	for _, name := range names {
		if _, ok := t.schema.Properties[name]; ok {
			return name
		}
	}
	return names[0]
}

func (t tool) pathParam() string { return t.param("file_path", "filePath", "absolute_path", "path") }

func javaScript(tool string, arg any) string {
	return fmt.Sprintf("text(await tools.%s(%s));", tool, toJSON(arg))
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

func newID(prefix string) string { return prefix + rand.Text() }
