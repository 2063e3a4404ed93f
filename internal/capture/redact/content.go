package redact

import (
	"encoding/json"
	"fmt"
	"slices"

	"tattle/internal/event"
)

// How much of a conversation is kept.
const (
	Full   = "full"
	Hashes = "hashes" // keyed hashes, which still show what repeats
	None   = "none"
)

// CheckContent says whether content names a level.
func CheckContent(content string) error {
	if content != Full && content != Hashes && content != None {
		return fmt.Errorf("unknown content level %q: use full, hashes or none", content)
	}
	return nil
}

// kernelArguments are the tool arguments whose values the kernel's events show
// anyway. The Hashes level keeps them, because attribution needs them.
var kernelArguments = []string{"command", "cmd", "workdir", "path", "file_path", "filePath", "absolute_path", "dir_path", "notebook_path"}

// reduceContent hashes or removes a conversation's text. Redact has already cloned
// the slices that it changes.
func (r *Redactor) reduceContent(e *event.Event) {
	e.Text, e.Thinking, e.Arguments = r.hashText(e.Text), r.hashText(e.Thinking), r.hashJSON(e.Arguments)
	r.reduceCalls(e.Calls)
	if e.Op == event.Start || len(e.Argv) > 0 {
		r.reducePrompts(e)
	}
	if e.Error != "" && (e.Kind == event.Model || e.Kind == event.MCP) {
		e.Error = "failed" // a provider's message may quote the request
	}
	for i := range e.Messages {
		e.Messages[i].Text = r.hashText(e.Messages[i].Text)
		r.reduceCalls(e.Messages[i].Calls)
	}
}

func (r *Redactor) reduceCalls(calls []event.Call) {
	for i := range calls {
		calls[i].Arguments = r.hashJSON(calls[i].Arguments)
	}
}

func (r *Redactor) hashText(s string) string {
	if s == "" || r.content == None {
		return ""
	}
	return fmt.Sprintf("[hash:%s:%d]", r.fingerprint(s), len(s))
}

func (r *Redactor) hashJSON(raw json.RawMessage) json.RawMessage {
	if r.content == None && len(raw) > 0 {
		return json.RawMessage("{}")
	}
	return mapStrings(raw, func(name, s string) string {
		if slices.Contains(kernelArguments, name) {
			return s
		}
		return r.hashText(s)
	}, func(name string) string { return name })
}
