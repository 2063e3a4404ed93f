package story

import (
	"strings"

	"tattle/internal/event"
)

// userPrompt returns the text of the user's last message, or "" if the model has
// already answered it.
func userPrompt(messages []event.Message) string {
	for i := len(messages) - 1; i >= 0 && messages[i].Role != event.RoleAssistant; i-- {
		if messages[i].Role == event.RoleUser {
			if text := withoutInjectedBlocks(messages[i].Text); text != "" {
				return text
			}
		}
	}
	return ""
}

// withoutInjectedBlocks drops the blocks, such as <system-reminder>…</system-reminder>,
// that agent programs add to the user's message. Their tags have a hyphen or an
// underscore, which tells them apart from markup that the user typed.
func withoutInjectedBlocks(text string) string {
	var kept []string
	closing := ""
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		if closing == "" && strings.HasPrefix(trimmed, "<") {
			if end := strings.IndexAny(trimmed, "> "); end > 0 && strings.ContainsAny(trimmed[:end], "-_") {
				closing = "</" + trimmed[1:end] + ">"
			}
		}
		if closing == "" {
			kept = append(kept, line)
		} else if _, rest, closed := strings.Cut(line, closing); closed {
			kept, closing = append(kept, rest), ""
		}
	}
	return strings.TrimSpace(strings.Join(kept, ""))
}
