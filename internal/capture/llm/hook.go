package llm

import (
	"cmp"
	"errors"

	"tattle/internal/catalog"
	"tattle/internal/event"
)

// maxHook bounds what a note keeps of a payload, since the agent waits while it
// is sent. A part is dropped, not truncated, since the redactor would not
// recognise half of a secret.
const maxHook = 128 << 10

// Hook returns the note for the JSON payload that an agent passes to a hook.
func Hook(payload []byte) (*event.Raw, error) {
	body := members(parse(payload))
	name := cmp.Or(body["hook_event_name"].Str, body["type"].Str)
	if name == "" {
		return nil, errors.New("not a hook's payload: expected a JSON object with hook_event_name")
	}
	e := &event.Raw{
		Kind: event.Note, Op: event.Hook, Target: catalog.HookSource(body.has, body["transcript_path"].Str), Detail: detachName(name),
		ID: detachName(body["tool_use_id"].Str), Name: detachName(body["tool_name"].Str), Cwd: body["cwd"].Str,
	}
	if body.has("tool_input") {
		e.Arguments = arguments(body["tool_input"].String())
	}
	for _, key := range []string{"tool_response", "error", "prompt", "last_assistant_message", "last-assistant-message", "message", "source", "reason"} {
		if e.Text = detach(body[key].String()); e.Text != "" {
			break
		}
	}
	if body.has("error") {
		e.Error = "the agent reported an error"
	}
	if len(e.Arguments) > maxHook {
		e.Arguments, e.Cut = nil, true
	}
	if len(e.Arguments)+len(e.Text) > maxHook {
		e.Text, e.Cut = "", true
	}
	return e, nil
}
