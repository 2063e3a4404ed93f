package scriptedmodel

import (
	"encoding/json"
	"time"
)

var chat = wireFormat{"call_", parseChat, chatCompletion, chatEvents}

func parseChat(body []byte) (request, error) {
	var in struct {
		Model    string
		Stream   bool
		Messages []struct {
			Role    string
			Content json.RawMessage
		}
		Tools []struct {
			Function struct {
				Name       string
				Parameters schema
			}
		}
	}
	err := json.Unmarshal(body, &in)
	req := request{model: in.Model, stream: in.Stream}
	for _, m := range in.Messages {
		if m.Role == "assistant" {
			req.turns++
		} else {
			req.addInput(m.Content)
		}
	}
	for _, t := range in.Tools {
		req.tools = append(req.tools, tool{name: t.Function.Name, schema: t.Function.Parameters})
	}
	return req, err
}

func chatCompletion(r reply) obj {
	msg := obj{"role": "assistant", "content": r.text}
	var calls []obj
	for _, c := range r.calls {
		calls = append(calls, obj{"id": c.ID, "type": "function", "function": obj{"name": c.Name, "arguments": toJSON(c.Arguments)}})
		msg["tool_calls"] = calls
	}
	return obj{
		"id": newID("chatcmpl-"), "object": "chat.completion", "created": time.Now().Unix(), "model": r.model,
		"choices": []obj{{"index": 0, "message": msg, "finish_reason": chatFinish(r)}}, "usage": chatUsage(r.usage),
	}
}

func chatEvents(r reply) []event {
	chunk := obj{"id": newID("chatcmpl-"), "object": "chat.completion.chunk", "created": time.Now().Unix(), "model": r.model}
	var events []event
	add := func(delta obj, finish any) {
		chunk["choices"] = []obj{{"index": 0, "delta": delta, "finish_reason": finish}}
		events = append(events, event{data: toJSON(chunk)})
	}
	add(obj{"role": "assistant", "content": ""}, nil)
	for _, part := range fragments(r.text) {
		add(obj{"content": part}, nil)
	}
	for i, c := range r.calls {
		add(obj{"tool_calls": []obj{{"index": i, "id": c.ID, "type": "function", "function": obj{"name": c.Name, "arguments": ""}}}}, nil)
		for _, part := range fragments(toJSON(c.Arguments)) {
			add(obj{"tool_calls": []obj{{"index": i, "function": obj{"arguments": part}}}}, nil)
		}
	}
	add(obj{}, chatFinish(r))
	chunk["choices"], chunk["usage"] = []obj{}, chatUsage(r.usage)
	return append(events, event{data: toJSON(chunk)}, event{data: "[DONE]"})
}

func chatFinish(r reply) string {
	if len(r.calls) > 0 {
		return "tool_calls"
	}
	return "stop"
}

func chatUsage(u Usage) obj {
	return obj{"prompt_tokens": u.Input, "completion_tokens": u.Output, "total_tokens": u.Input + u.Output}
}
