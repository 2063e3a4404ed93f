package llm

import (
	"github.com/tidwall/gjson"

	"tattle/internal/event"
)

// readAnthropic reads a request to the Messages API, which Bedrock and Vertex
// take too, with the model in the path.
func (p *prompt) readAnthropic(body object) {
	p.provider = anthropic
	p.previous = body["thread"].Get("previous_message_id").Str
	for block := range elements(body["system"]) {
		p.addText(event.RoleSystem, blockText(block))
	}
	for message := range elements(body["messages"]) {
		role := roleOf(message.Get("role").Str)
		for block := range elements(message.Get("content")) {
			switch kind := kindOf(block); {
			case kind == "tool_use":
				p.addCall(anthropicCall(block))
			case kind == "tool_result":
				p.addResult(call{id: block.Get("tool_use_id").Str}, plainText(block.Get("content")), block.Get("is_error").Bool())
			case kind == "text" || role != event.RoleAssistant:
				p.addText(role, blockText(block))
			}
		}
	}
	for tool := range elements(body["tools"]) {
		p.addTool(tool.Get("name").Str)
	}
}

// kindOf returns the type of a block of content. A bare string is text.
func kindOf(block gjson.Result) string {
	if block.Type == gjson.String {
		return "text"
	}
	return block.Get("type").Str
}

func anthropicCall(block gjson.Result) call {
	return call{id: block.Get("id").Str, name: block.Get("name").Str, input: block.Get("input").Raw}
}

// readAnthropic reads a whole message, or one event of its stream.
func (r *reply) readAnthropic(kind string, body object) {
	index := body["index"].Int()
	switch kind {
	case "message":
		r.anthropicMessage(body)
		r.finished = true
	case "message_start":
		r.anthropicMessage(members(body["message"]))
	case "content_block_start":
		if block := body["content_block"]; kindOf(block) == "tool_use" {
			r.beginCall(index, anthropicCall(block))
		} else {
			r.anthropicBlock(block)
		}
	case "content_block_delta":
		delta := body["delta"]
		r.write(&r.text, delta.Get("text").Str)
		r.write(&r.thinking, delta.Get("thinking").Str)
		if d := r.partialCalls[index]; d != nil {
			r.write(&d.pieces, delta.Get("partial_json").Str)
		}
	case "content_block_stop":
		r.finishCall(index)
	case "message_delta":
		r.setStop(body["delta"].Get("stop_reason"))
		r.anthropicUsage(body["usage"])
	case "message_stop":
		r.finished = true
	}
}

func (r *reply) anthropicMessage(message object) {
	r.setIdentity(message["id"], message["model"])
	r.setStop(message["stop_reason"])
	r.anthropicUsage(message["usage"])
	for block := range elements(message["content"]) {
		r.anthropicBlock(block)
	}
}

// anthropicBlock skips server_tool_use and its results: those tools run
// at the provider.
func (r *reply) anthropicBlock(block gjson.Result) {
	switch kindOf(block) {
	case "text":
		r.newBlock(&r.text)
		r.write(&r.text, blockText(block))
	case "thinking":
		r.newBlock(&r.thinking)
		r.write(&r.thinking, block.Get("thinking").Str)
	case "tool_use":
		r.emitCall(anthropicCall(block))
	}
}

// anthropicUsage takes running totals, each of which may leave some counts out.
func (r *reply) anthropicUsage(usage gjson.Result) {
	if !usage.IsObject() {
		return
	}
	if r.usage == nil {
		r.usage = new(event.Usage)
	}
	update := func(total *int64, path string) {
		if n := sumTokens(usage, path); n > 0 {
			*total = n
		}
	}
	update(&r.uncached, "input_tokens")
	update(&r.usage.Output, "output_tokens")
	update(&r.usage.CacheRead, "cache_read_input_tokens")
	update(&r.usage.CacheWrite, "cache_creation_input_tokens")
	update(&r.usage.CacheWriteHour, "cache_creation.ephemeral_1h_input_tokens")
	r.usage.Input = r.uncached + r.usage.CacheRead + r.usage.CacheWrite
}
