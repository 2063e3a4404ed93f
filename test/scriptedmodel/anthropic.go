package scriptedmodel

import "encoding/json"

var anthropic = wireFormat{"toolu_", parseAnthropic, anthropicMessage, anthropicEvents}

func parseAnthropic(body []byte) (request, error) {
	var in struct {
		Model    string
		Stream   bool
		Messages []struct {
			Role    string
			Content json.RawMessage
		}
		Thread struct {
			Previous string `json:"previous_message_id"`
		}
		Tools []struct {
			Name   string
			Schema schema `json:"input_schema"`
		}
	}
	err := json.Unmarshal(body, &in)
	req := request{position: positionOf(in.Thread.Previous, "msg"), model: in.Model, stream: in.Stream}
	for _, m := range in.Messages {
		if m.Role == "assistant" {
			req.turns++
		} else {
			req.addInput(m.Content)
		}
	}
	for _, t := range in.Tools {
		req.tools = append(req.tools, tool{name: t.Name, schema: t.Schema})
	}
	return req, err
}

func anthropicMessage(r reply) obj {
	content, stop := []obj{}, "end_turn"
	if r.thinking != "" {
		content = append(content, obj{"type": "thinking", "thinking": r.thinking, "signature": "c2lnbmVk"})
	}
	if r.text != "" {
		content = append(content, obj{"type": "text", "text": r.text})
	}
	for _, c := range r.calls {
		content = append(content, obj{"type": "tool_use", "id": c.ID, "name": c.Name, "input": c.Arguments})
		stop = "tool_use"
	}
	return obj{
		"id": r.id("msg"), "type": "message", "role": "assistant", "model": r.model,
		"content": content, "stop_reason": stop, "stop_sequence": nil, "usage": r.usage,
	}
}

func anthropicEvents(r reply) []event {
	msg := anthropicMessage(r)
	blocks, stop := msg["content"].([]obj), msg["stop_reason"]
	msg["content"], msg["stop_reason"], msg["usage"] = []obj{}, nil, Usage{r.usage.Input, 1, r.usage.CacheRead}
	events := []event{typed("message_start", obj{"message": msg})}
	for i, block := range blocks {
		kind, field, payload := "text_delta", "text", r.text
		switch block["type"] {
		case "text":
			block["text"] = ""
		case "thinking":
			kind, field, payload = "thinking_delta", "thinking", r.thinking
			block["thinking"] = ""
		default:
			kind, field, payload = "input_json_delta", "partial_json", toJSON(block["input"])
			block["input"] = obj{}
		}
		events = append(events, typed("content_block_start", obj{"index": i, "content_block": block}))
		for _, part := range fragments(payload) {
			events = append(events, typed("content_block_delta", obj{"index": i, "delta": obj{"type": kind, field: part}}))
		}
		events = append(events, typed("content_block_stop", obj{"index": i}))
	}
	return append(events,
		typed("message_delta", obj{"delta": obj{"stop_reason": stop, "stop_sequence": nil}, "usage": obj{"output_tokens": r.usage.Output}}),
		typed("message_stop", obj{}))
}
