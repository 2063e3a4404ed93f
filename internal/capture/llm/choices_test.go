package llm

import (
	"testing"

	"tattle/internal/event"
)

func TestFurtherChoicesAreOneGap(t *testing.T) {
	chat := func(index, text string) string {
		return "{'choices':[{'index':" + index + ",'delta':{'content':'" + text + "'},'finish_reason':'stop'}]}"
	}
	candidate := func(index, text string) string {
		return "{'candidates':[{'index':" + index + ",'content':{'parts':[{'text':'" + text + "'}]},'finishReason':'STOP'}]}"
	}
	for _, c := range []struct {
		name, path, request string
		chunk               func(index, text string) string
	}{
		{"Chat Completions", "/v1/chat/completions", "{'model':'m','messages':[{'role':'user','content':'hi'}]}", chat},
		{"Gemini", "/v1beta/models/m:streamGenerateContent", "{'contents':[{'parts':[{'text':'hi'}]}]}", candidate},
	} {
		t.Run(c.name, func(t *testing.T) {
			body := sse(c.chunk("1", "two"), c.chunk("0", "one"), c.chunk("2", "three"), "[DONE]")
			events := decode(t, chunksOf(post(c.path, c.request), in("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"+body)))
			gaps := 0
			for _, e := range events {
				if e.Op == event.Cut && e.Reason == errOtherChoices.Error() {
					gaps++
				}
			}
			if gaps != 1 || events[len(events)-1].Text != "one" {
				t.Errorf("got %q, want one gap, and a response that says one", describeAll(events))
			}
		})
	}
}
