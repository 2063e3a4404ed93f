package llm

import (
	"cmp"

	"github.com/tidwall/gjson"

	"tattle/internal/event"
)

// readChat reads a request to Chat Completions, or to Ollama's near copy of it.
func (p *prompt) readChat(provider string, body object) {
	p.provider = provider
	for message := range elements(body["messages"]) {
		m := members(message)
		if role := m["role"].Str; role == "tool" || role == "function" {
			p.addResult(call{id: m["tool_call_id"].Str, name: cmp.Or(m["tool_name"].Str, m["name"].Str)}, plainText(m["content"]), false)
			continue
		}
		role := roleOf(m["role"].Str)
		for block := range elements(m["content"]) {
			if role != event.RoleAssistant || kindOf(block) == "text" {
				p.addText(role, blockText(block))
			}
		}
		for c := range elements(m["tool_calls"]) {
			p.addCall(chatCall(c))
		}
		if m.has("function_call") {
			p.addCall(chatCall(m["function_call"]))
		}
	}
	for _, list := range []string{"tools", "functions"} {
		for tool := range elements(body[list]) {
			p.addTool(firstOf(tool, "function.name", "custom.name", "name").Str)
		}
	}
}

// chatCall reads a call or a piece of one. Arguments are JSON in a string,
// except from Ollama, where they are an object.
func chatCall(c gjson.Result) call {
	return call{
		id:       c.Get("id").Str,
		name:     firstOf(c, "function.name", "custom.name", "name").Str,
		input:    firstOf(c, "function.arguments", "custom.input", "arguments").String(),
		freeForm: present(c.Get("custom")),
	}
}

// readChat reads a whole completion, or one chunk of its stream.
func (r *reply) readChat(body object) {
	r.setIdentity(body["id"], body["model"])
	for choice := range elements(body["choices"]) {
		// Agents ask for one choice, and act on the first if they get more.
		if choice.Get("index").Int() != 0 {
			r.skipChoice()
			continue
		}
		message := firstOf(choice, "delta", "message")
		r.write(&r.text, choice.Get("text").Str)
		for block := range elements(firstOf(message, "content", "refusal")) {
			if kindOf(block) == "thinking" {
				r.write(&r.thinking, plainText(block.Get("thinking")))
			} else {
				r.write(&r.text, blockText(block))
			}
		}
		r.write(&r.thinking, firstOf(message, "reasoning_content", "reasoning").Str)
		for c := range elements(firstOf(message, "tool_calls", "function_call")) {
			if present(choice.Get("delta")) {
				r.chatDelta(c.Get("index").Int(), chatCall(c))
			} else {
				r.emitCall(chatCall(c))
			}
		}
		if reason := choice.Get("finish_reason"); reason.Str != "" {
			r.setStop(reason)
			r.finishCalls()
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
			Input: sumTokens(usage, "prompt_tokens"), Output: sumTokens(usage, "completion_tokens"),
			CacheRead:  max(sumTokens(usage, "prompt_tokens_details.cached_tokens"), sumTokens(usage, "prompt_cache_hit_tokens")),
			CacheWrite: sumTokens(usage, "prompt_tokens_details.cache_write_tokens"),
		}
	}
}

// chatDelta takes a piece of a call. Nothing marks a call's end in this format,
// so it counts as complete once its arguments are a whole JSON value. Clients start
// the tool at that point too.
func (r *reply) chatDelta(index int64, piece call) {
	d := r.partialCalls[index]
	// Some servers give every call the index 0, or none.
	if d == nil || piece.name != "" && (piece.id != "" && piece.id != d.id || d.emitted && piece.input != "") {
		r.finishCall(index)
		d = r.beginCall(index, call{id: piece.id, name: piece.name, freeForm: piece.freeForm})
	}
	if d.name == "" && r.reserve(len(piece.name)) {
		d.name = detachName(piece.name)
	}
	r.write(&d.pieces, piece.input)
	if _, closed := d.nesting.Scan([]byte(piece.input)); closed && !d.freeForm && d.name != "" {
		r.finishCall(index)
	}
}
