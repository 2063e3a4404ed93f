package llm

import (
	"cmp"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"tattle/internal/event"
)

var errBackground = errors.New("the response is made in the background, and polling for it is not read")

// isResponses tells a request to OpenAI's Responses API from the others that
// have a model and an input, such as speech.
func isResponses(body object, hint string) bool {
	return body["type"].Str == "response.create" || body.has("previous_response_id") ||
		body.has("input") && (hint == openAI || body.has("tools") || present(firstOf(body["input"], "0.role", "0.type")))
}

func (p *prompt) readResponses(body object) {
	p.provider = openAI
	p.streamID, p.steers = body["stream_id"].Str, body["type"].Str == "response.steer"
	p.conversation = cmp.Or(body["conversation"].Str, body["conversation"].Get("id").Str)
	p.previous = cmp.Or(body["previous_response_id"].Str, p.conversation)
	p.addText(event.RoleSystem, body["instructions"].Str)
	p.addTools(body["tools"])
	for entry := range elements(body["input"]) {
		if entry.Type == gjson.String {
			p.addText(event.RoleUser, entry.Str)
			continue
		}
		e := members(entry)
		p.addTools(e["tools"])
		if c, ok := responsesCall(e); ok {
			p.addCall(c)
		} else if strings.HasSuffix(e["type"].Str, "_output") {
			failed := e["status"].Str == "failed"
			p.addResult(call{id: cmp.Or(e["call_id"].Str, e["id"].Str)}, plainText(e["output"]), failed)
		} else if e["type"].Str != "reasoning" {
			// An item with content and no role, such as one agent's message to another,
			// is input like the user's.
			for block := range elements(e["content"]) {
				p.addText(roleOf(e["role"].Str), blockText(block))
			}
		}
	}
}

// addTools lists tools, and those of a namespace in its place.
func (p *prompt) addTools(tools gjson.Result) {
	for tool := range elements(tools) {
		if kindOf(tool) != "namespace" {
			p.addTool(firstOf(tool, "name", "type").Str)
			continue
		}
		for member := range elements(tool.Get("tools")) {
			p.addTool(member.Get("name").Str)
		}
	}
}

// responsesCall reads an item that the client is to run. Those that run at the
// provider, such as a web search, have no call_id.
func responsesCall(e object) (call, bool) {
	tool, ok := strings.CutSuffix(e["type"].Str, "_call")
	if !ok || e["call_id"].Str == "" {
		return call{}, false
	}
	c := call{id: e["call_id"].Str, name: cmp.Or(e["name"].Str, tool), freeForm: tool == "custom_tool"}
	for _, key := range []string{"arguments", "input", "action", "operation"} {
		if e.has(key) {
			c.input = e[key].String()
			break
		}
	}
	if e.has("actions") && c.input == "" {
		c.input = `{"actions":` + e["actions"].Raw + "}"
	}
	return c, true
}

// readResponses reads a whole response, or one event of its stream.
func (r *reply) readResponses(kind string, body object) {
	switch kind {
	case "response.created":
		r.setIdentity(body["response"].Get("id"), body["response"].Get("model"))
	case "response.output_text.delta", "response.refusal.delta":
		if !r.streamed {
			r.newBlock(&r.text)
		}
		r.streamed = true
		r.write(&r.text, body["delta"].Str)
	case "response.output_item.done":
		r.responsesItem(members(body["item"]))
	case "response.completed", "response.incomplete", "response.failed", "response.done":
		r.responsesEnd(members(body["response"]))
	case "":
		r.responsesEnd(body)
	}
}

func (r *reply) responsesItem(e object) {
	if c, ok := responsesCall(e); ok && !r.turn.hasCall(c) {
		r.emitCall(c)
	}
	switch e["type"].Str {
	case "message":
		if !r.streamed {
			r.newBlock(&r.text)
			r.write(&r.text, plainText(e["content"]))
		}
	case "reasoning":
		r.newBlock(&r.thinking)
		r.write(&r.thinking, cmp.Or(plainText(e["content"]), plainText(e["summary"])))
	}
	r.streamed = false
}

func (r *reply) responsesEnd(response object) {
	r.setIdentity(response["id"], response["model"])
	// The last event repeats the items that were streamed. A compaction lists history.
	if known := r.text.Len()+r.thinking.Len() > 0; response["object"].Str != "response.compaction" {
		for e := range elements(response["output"]) {
			if !known || present(e.Get("call_id")) {
				r.responsesItem(members(e))
			}
		}
	}
	if status := response["status"].Str; status == "queued" || status == "in_progress" {
		r.err = cmp.Or(r.err, errBackground)
	}
	r.setStop(response["status"])
	r.setStop(response["incomplete_details"].Get("reason"))
	r.failure, r.finished = errorText(response["error"]), true
	if usage := response["usage"]; usage.IsObject() {
		r.usage = &event.Usage{
			Input: sumTokens(usage, "input_tokens"), Output: sumTokens(usage, "output_tokens"),
			CacheRead:  sumTokens(usage, "input_tokens_details.cached_tokens"),
			CacheWrite: sumTokens(usage, "input_tokens_details.cache_write_tokens"),
		}
	}
}
