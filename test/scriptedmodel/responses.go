package scriptedmodel

import (
	"encoding/json"
	"maps"
	"strings"
	"time"
)

var responses = wireFormat{"call_", parseResponses, responsesObject, responsesEvents}

type responsesTool struct {
	Type, Name string
	Parameters schema
	Tools      []responsesTool // members of a namespace
}

func parseResponses(body []byte) (request, error) {
	var in struct {
		Model    string
		Stream   bool
		Generate *bool
		Previous string `json:"previous_response_id"`
		Input    json.RawMessage
		Tools    []responsesTool
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return request{}, err
	}
	var items []struct {
		Type, Role string
		Content    json.RawMessage
		Tools      []responsesTool
	}
	if len(in.Input) > 0 && in.Input[0] == '[' { // It may also be a plain string.
		if err := json.Unmarshal(in.Input, &items); err != nil {
			return request{}, err
		}
	}
	req := request{model: in.Model, stream: in.Stream, warmUp: in.Generate != nil && !*in.Generate}
	req.position = positionOf(in.Previous, "resp")
	req.tools = flattenTools(in.Tools, "")
	inTurn := false // One turn is a run of items made by the model.
	for _, item := range items {
		byModel := item.Role == "assistant" || item.Type == "reasoning" || strings.HasSuffix(item.Type, "_call")
		if byModel && !inTurn {
			req.turns++
		}
		inTurn = byModel
		req.addInput(item.Content)
		req.tools = append(req.tools, flattenTools(item.Tools, "")...)
	}
	return req, nil
}

func flattenTools(tools []responsesTool, namespace string) toolset {
	var ts toolset
	for _, t := range tools {
		if t.Type == "namespace" {
			ts = append(ts, flattenTools(t.Tools, t.Name)...)
		} else {
			ts = append(ts, tool{t.Name, namespace, t.Type == "custom", t.Parameters})
		}
	}
	return ts
}

func responsesObject(r reply) obj {
	output := []obj{}
	if r.text != "" {
		output = append(output, obj{
			"type": "message", "id": newID("msg_"), "role": "assistant", "status": "completed",
			"content": []obj{outputText(r.text)},
		})
	}
	for _, c := range r.calls {
		item := obj{"call_id": c.ID, "name": c.Name, "status": "completed"}
		if input, ok := c.Arguments.(string); ok {
			item["type"], item["id"], item["input"] = "custom_tool_call", newID("ctc_"), input
		} else {
			item["type"], item["id"], item["arguments"] = "function_call", newID("fc_"), toJSON(c.Arguments)
		}
		if c.Namespace != "" {
			item["namespace"] = c.Namespace
		}
		output = append(output, item)
	}
	return obj{
		"id": r.id("resp"), "object": "response", "created_at": time.Now().Unix(),
		"model": r.model, "status": "completed", "output": output,
		"usage": obj{
			"input_tokens": r.usage.Input, "input_tokens_details": obj{"cached_tokens": 0},
			"output_tokens": r.usage.Output, "output_tokens_details": obj{"reasoning_tokens": 0},
			"total_tokens": r.usage.Input + r.usage.Output,
		},
	}
}

func outputText(text string) obj {
	return obj{"type": "output_text", "text": text, "annotations": []obj{}}
}

func responsesEvents(r reply) []event {
	var events []event
	add := func(name string, parts ...obj) {
		data := obj{"sequence_number": len(events)}
		for _, p := range parts {
			maps.Copy(data, p)
		}
		events = append(events, typed("response."+name, data))
	}
	done := responsesObject(r)
	started := maps.Clone(done)
	started["status"], started["output"], started["usage"] = "in_progress", []obj{}, nil
	add("created", obj{"response": started})
	for i, item := range done["output"].([]obj) {
		at := obj{"output_index": i, "item_id": item["id"]}
		empty := maps.Clone(item)
		empty["status"] = "in_progress"
		stream := func(name, field, payload string) {
			for _, part := range fragments(payload) {
				add(name+".delta", at, obj{"delta": part})
			}
			add(name+".done", at, obj{field: payload})
		}
		if item["type"] == "message" {
			empty["content"], at["content_index"] = []obj{}, 0
			add("output_item.added", obj{"output_index": i, "item": empty})
			add("content_part.added", at, obj{"part": outputText("")})
			stream("output_text", "text", r.text)
			add("content_part.done", at, obj{"part": outputText(r.text)})
		} else {
			field := "arguments"
			if item["type"] == "custom_tool_call" {
				field = "input"
			}
			empty[field] = ""
			add("output_item.added", obj{"output_index": i, "item": empty})
			stream(item["type"].(string)+"_"+field, field, item[field].(string))
		}
		add("output_item.done", obj{"output_index": i, "item": item})
	}
	add("completed", obj{"response": done})
	return events
}
