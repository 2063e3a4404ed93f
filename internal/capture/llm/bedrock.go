package llm

import (
	"encoding/base64"

	"github.com/tidwall/gjson"

	"tattle/internal/event"
)

// unwrapBedrock returns the model's own event from a chunk of
// InvokeModelWithResponseStream.
func unwrapBedrock(chunk []byte) []byte {
	encoded := parse(chunk).Get("bytes").Str
	if encoded == "" {
		return chunk
	}
	if inner, err := base64.StdEncoding.DecodeString(encoded); err == nil {
		return inner
	}
	return []byte(encoded) // which is not JSON, and so becomes a gap
}

// readConverse reads a request to Converse, Bedrock's own format for all models.
func (p *prompt) readConverse(body object) {
	p.provider = bedrock
	for block := range elements(body["system"]) {
		p.addText(event.RoleSystem, block.Get("text").Str)
	}
	for message := range elements(body["messages"]) {
		role := roleOf(message.Get("role").Str)
		for block := range elements(message.Get("content")) {
			if use := block.Get("toolUse"); present(use) {
				p.addCall(converseCall(use))
			} else if result := block.Get("toolResult"); present(result) {
				text := plainText(result.Get("content.#.text"))
				if text == "" {
					text = plainText(result.Get("content.#.json"))
				}
				p.addResult(call{id: result.Get("toolUseId").Str}, text, result.Get("status").Str == "error")
			} else {
				p.addText(role, block.Get("text").Str)
			}
		}
	}
	for tool := range elements(body["toolConfig"].Get("tools")) {
		p.addTool(tool.Get("toolSpec.name").Str)
	}
}

func converseCall(use gjson.Result) call {
	return call{id: use.Get("toolUseId").Str, name: use.Get("name").Str, input: use.Get("input").Raw}
}

// readConverse reads a whole response or a named event, and reports whether it
// was one.
func (r *reply) readConverse(name string, body object) bool {
	index := body["contentBlockIndex"].Int()
	switch name {
	case "contentBlockStart":
		if use := body["start"].Get("toolUse"); present(use) {
			r.beginCall(index, converseCall(use))
		}
	case "contentBlockDelta":
		r.write(&r.text, body["delta"].Get("text").Str)
		r.write(&r.thinking, body["delta"].Get("reasoningContent.text").Str)
		if d := r.partialCalls[index]; d != nil {
			r.write(&d.pieces, body["delta"].Get("toolUse.input").Str)
		}
	case "contentBlockStop":
		r.finishCall(index)
	case "messageStop", "metadata":
	default:
		if !body.has("output") {
			return false
		}
		for block := range elements(body["output"].Get("message.content")) {
			r.write(&r.text, block.Get("text").Str)
			r.write(&r.thinking, block.Get("reasoningContent.reasoningText.text").Str)
			if use := block.Get("toolUse"); present(use) {
				r.emitCall(converseCall(use))
			}
		}
	}
	r.setStop(body["stopReason"])
	if usage := body["usage"]; usage.IsObject() {
		r.usage = &event.Usage{
			Input:     sumTokens(usage, "inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"),
			Output:    sumTokens(usage, "outputTokens"),
			CacheRead: sumTokens(usage, "cacheReadInputTokens"), CacheWrite: sumTokens(usage, "cacheWriteInputTokens"),
		}
	}
	return true
}
