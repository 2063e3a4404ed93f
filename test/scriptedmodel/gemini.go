package scriptedmodel

import "encoding/json"

var gemini = wireFormat{"fc_", parseGemini, geminiResponse, geminiEvents}

func parseGemini(body []byte) (request, error) {
	var in struct {
		Contents []struct {
			Role  string
			Parts json.RawMessage
		}
		Tools []struct {
			FunctionDeclarations []struct {
				Name                             string
				Parameters, ParametersJSONSchema schema
			}
		}
	}
	err := json.Unmarshal(body, &in)
	var req request
	for i, c := range in.Contents {
		if c.Role == "model" && (i == 0 || in.Contents[i-1].Role != "model") {
			req.turns++
		}
		req.addInput(c.Parts)
	}
	for _, group := range in.Tools {
		for _, f := range group.FunctionDeclarations {
			if f.Parameters.Properties == nil {
				f.Parameters = f.ParametersJSONSchema
			}
			req.tools = append(req.tools, tool{name: f.Name, schema: f.Parameters})
		}
	}
	return req, err
}

func geminiResponse(r reply) obj {
	return geminiChunk(r, newID(""), geminiParts(r, []string{r.text}), true)
}

// Text streams in fragments; a function call always arrives whole.
func geminiEvents(r reply) []event {
	var events []event
	id, parts := newID(""), geminiParts(r, fragments(r.text))
	for i := range parts {
		events = append(events, event{data: toJSON(geminiChunk(r, id, parts[i:i+1], i == len(parts)-1))})
	}
	return events
}

func geminiParts(r reply, texts []string) []obj {
	var parts []obj
	for _, text := range texts {
		if text != "" {
			parts = append(parts, obj{"text": text})
		}
	}
	for _, c := range r.calls {
		parts = append(parts, obj{"functionCall": obj{"id": c.ID, "name": c.Name, "args": c.Arguments}})
	}
	return parts
}

func geminiChunk(r reply, id string, parts []obj, last bool) obj {
	candidate := obj{"index": 0, "content": obj{"role": "model", "parts": parts}}
	chunk := obj{"responseId": id, "modelVersion": r.model, "candidates": []obj{candidate}}
	if last {
		candidate["finishReason"] = "STOP"
		chunk["usageMetadata"] = obj{
			"promptTokenCount": r.usage.Input, "candidatesTokenCount": r.usage.Output,
			"totalTokenCount": r.usage.Input + r.usage.Output,
		}
	}
	return chunk
}
