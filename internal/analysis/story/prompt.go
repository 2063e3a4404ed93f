package story

import (
	"slices"
	"strings"

	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/sys/lazyregexp"
)

// An author says who wrote the text in a request's user messages.
type author int

const (
	byAgent   author = iota // there is none, or the agent program or another model wrote it
	byUser                  // nothing suggests otherwise
	byUnknown               // it may be the user's, or only partly
)

// userPrompt returns the text of the user's last message, or "" if the model has already
// answered it.
func userPrompt(messages []event.Message) (text string, by author) {
	from := len(messages)
	for from > 0 && messages[from-1].Role != event.RoleAssistant {
		from--
	}
	afterResult := false // text that comes along with results is seldom the user's
	var previous catalog.Insertion
	for _, m := range messages[from:] {
		if afterResult = afterResult || m.Role == event.RoleTool; m.Role != event.RoleUser {
			continue
		}
		if previous == catalog.Attachment {
			previous = 0
			continue
		}
		kind := catalog.InsertionOf(m.Text)
		if kind == catalog.Attachments {
			break
		}
		if kept := withoutInjectedBlocks(catalog.WithoutReminder(m.Text)); kept != "" && kind != catalog.Context && kind != catalog.Attachment {
			switch text = kept; {
			case kind != 0 || previous == catalog.Envelope:
				if by == byUser {
					by = byUnknown // the user's text is no longer the one returned
				}
			case previous == catalog.Expansion || afterResult || closesABlockTwice(m.Text):
				by = byUnknown
			default:
				by = byUser
			}
		}
		previous = kind
	}
	return text, by
}

var closingTag = lazyregexp.New(`</\w+[-_][\w-]*>`)

// closesABlockTwice reports whether a message has the same closing tag twice. The first may be
// part of a file or of a hook's output, whose remainder would then pass for the user's words.
func closesABlockTwice(text string) bool {
	tags := closingTag().FindAllString(text, -1)
	slices.Sort(tags)
	return len(slices.Compact(tags)) < len(tags)
}

// UserTurn returns the turn whose Prompt the model was working on when it made a call, or nil if
// that prompt is not known to be the user's own words. A sub-agent works on its parent's.
func (s *Story) UserTurn(call *Call) *Turn {
	if t := s.Turn(call.Turn); t != nil {
		return t.userTurn
	}
	return nil
}

// findUserTurn returns what [Story.UserTurn] gives for the calls of a new turn.
func (s *Story) findUserTurn(t *Turn, by author) *Turn {
	agent, previous := s.byAgent[t.Agent], s.Turn(t.Follows)
	switch {
	case agent == nil:
	case agent.Parent != "":
		if call := s.Call(agent.Call); call != nil {
			return s.UserTurn(call)
		}
	case by == byAgent && previous != nil:
		return previous.userTurn
	case by == byUser && (!agent.hasCalled || previous != nil && !previous.Aside):
		// A conversation that starts in the middle of the work starts with the model's summary of it.
		return t
	}
	return nil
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
