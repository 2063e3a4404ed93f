package llm

import (
	"strings"
	"testing"
)

func TestHook(t *testing.T) {
	big := strings.Repeat("x", maxHook)
	for payload, want := range map[string]string{
		"{'hook_event_name':'PostToolUse','tool_input':{'c':'ls'},'tool_response':{'stdout':'a'}}":  `hook claude-code {"c":"ls"} says({"stdout":"a"})`,
		"{'hook_event_name':'PostToolUseFailure','error':'exit 1'}":                                 "hook claude-code says(exit 1) ! the agent reported an error",
		"\ufeff{'hook_event_name':'UserPromptSubmit','turn_id':'1','prompt':'hi'}\r\n":              "hook codex says(hi)",
		"{'type':'agent-turn-complete','turn-id':'1','last-assistant-message':'done'}":              "hook codex says(done)",
		"{'hook_event_name':'PostToolUse','tool_input':{},'tool_response':'" + big + "'}":           "hook claude-code {} cut",
		"{'hook_event_name':'PostToolUse','tool_input':{'c':'" + big + "'},'tool_response':'fine'}": "hook claude-code says(fine) cut",
	} {
		if e, err := Hook([]byte(js(payload))); err != nil || describe(e) != want {
			t.Errorf("%.80s: got %+v, %v; want %s", payload, e, err, want)
		}
	}
	for _, payload := range []string{"", "[]", "{}", `{"hook_event_name":`} {
		if _, err := Hook([]byte(payload)); err == nil {
			t.Errorf("Hook(%q) succeeded, want an error", payload)
		}
	}
}
