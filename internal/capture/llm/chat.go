package llm

import (
	"cmp"

	"github.com/tidwall/gjson"

	"tattle/internal/event"
)

// readChat reads a request to Chat Completions, or to Ollama's near copy of it.
func (p *prompt) readChat(provider string, body object) {
	p.provider = provider
	for message := range each(body["messages"]) {
		m := members(message)
		if role := m["role"].Str; role == "tool" || role == "function" {
			p.result(call{id: m["tool_call_id"].Str, name: cmp.Or(m["tool_name"].Str, m["name"].Str)}, plainText(m["content"]), false)
			continue
		}
		role := roleOf(m["role"].Str)
		for block := range each(m["content"]) {
			if role != event.RoleAssistant || kindOf(block) == "text" {
				p.say(role, blockText(block))
			}
		}
		for c := range each(m["tool_calls"]) {
			p.call(chatCall(c))
		}
		if m.has("function_call") {
			p.call(chatCall(m["function_call"]))
		}
	}
	for _, list := range []string{"tools", "functions"} {
		for tool := range each(body[list]) {
			p.offer(first(tool, "function.name", "custom.name", "name").Str)
		}
	}
}

// chatCall reads a call or a piece of one. Arguments are JSON in a string,
// except from Ollama, where they are an object.
func chatCall(c gjson.Result) call {
	return call{
		id:       c.Get("id").Str,
		name:     first(c, "function.name", "custom.name", "name").Str,
		input:    first(c, "function.arguments", "custom.input", "arguments").String(),
		freeForm: present(c.Get("custom")),
	}
}

// readChat reads a whole completion, or one chunk of its stream.
func (r *reply) readChat(body object) {
	r.identify(body["id"], body["model"])
	for choice := range each(body["choices"]) {
		// Agents ask for one choice, and act on the first if they get more.
		if choice.Get("index").Int() != 0 {
			continue
		}
		message := first(choice, "delta", "message")
		r.write(&r.text, choice.Get("text").Str)
		for block := range each(first(message, "content", "refusal")) {
			if kindOf(block) == "thinking" {
				r.write(&r.thinking, plainText(block.Get("thinking")))
			} else {
				r.write(&r.text, blockText(block))
			}
		}
		r.write(&r.thinking, first(message, "reasoning_content", "reasoning").Str)
		for c := range each(first(message, "tool_calls", "function_call")) {
			if present(choice.Get("delta")) {
				r.chatDelta(c.Get("index").Int(), chatCall(c))
			} else {
				r.call(chatCall(c))
			}
		}
		if reason := choice.Get("finish_reason"); reason.Str != "" {
			r.stopped(reason)
			r.finishAll()
		}
	}
	if body.has("error") {
		r.failure, r.finished = errorText(body["error"]), true
	}
	usage := body["usage"]
	if !usage.IsObject() {
		usage = body["x_groq"].Get("usage")
	}
	if usage.IsObject() {
		r.usage = &event.Usage{
			Input: tokens(usage, "prompt_tokens"), Output: tokens(usage, "completion_tokens"),
			CacheRead:  max(tokens(usage, "prompt_tokens_details.cached_tokens"), tokens(usage, "prompt_cache_hit_tokens")),
			CacheWrite: tokens(usage, "prompt_tokens_details.cache_write_tokens"),
		}
	}
}

// chatDelta takes a piece of a call. Nothing marks a call's end in this format,
// so it is complete when its arguments close, which is when clients start it.
func (r *reply) chatDelta(index int64, piece call) {
	d := r.drafts[index]
	// Some servers give every call the index 0, or none.
	if d == nil || piece.name != "" && (piece.id != "" && piece.id != d.id || d.sent && piece.input != "") {
		r.finish(index)
		d = r.begin(index, call{id: piece.id, name: piece.name, freeForm: piece.freeForm})
	}
	if d.name == "" && r.pay(len(piece.name)) {
		d.name = label(piece.name)
	}
	r.write(&d.pieces, piece.input)
	if _, closed := d.nesting.Scan([]byte(piece.input)); closed && !d.freeForm && d.name != "" {
		r.finish(index)
	}
}
