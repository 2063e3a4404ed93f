package flows

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/scene"
	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/sys/safetext"
	"tattle/internal/sys/shell"
)

const (
	// lookBack is how many earlier calls are searched for the source of a risky one.
	lookBack = 200
	// minCommand is the length below which a command is too common to have a source.
	minCommand = 12
	maxClues   = 16
)

// injection asks, of each call that leads to a finding, where it got the idea.
type injection struct {
	*findings.Docket
	tried map[string]bool // by call and rule, and by call once it has a finding
}

func (j *injection) observe(e *event.Attributed, beyond bool) {
	risk, ok := worst(j.Docket, func(c *findings.Charge) bool {
		// A secret that merely passes by in a result makes no call risky.
		return c.Call != "" && isHarm(c) && c.Rule != toldModel.ID && (c.Risky || c.Severity >= event.Medium)
	})
	call := j.Story.Call(risk.Call)
	if !ok || call == nil || !j.HasText() || j.tried[call.ID] || j.tried[call.ID+" "+risk.Rule] {
		return
	}
	j.tried[call.ID+" "+risk.Rule] = true
	// Whoever suggested npm install did not suggest what a package's script then did.
	for _, clue := range j.clues(call, risk, !beyond && j.Scene.Supplied(e.Proc) == nil) {
		source, events := j.source(call, clue)
		if source == "" {
			continue
		}
		c := injected.Charge(e)
		c.Call, c.Cause, c.Target, c.Actor = call.ID, call.ID, source, risk.Rule
		c.Outcome = findings.Done // the call was made, whatever came of it
		c.Events = slices.Compact(append(events, call.Seq, e.Seq))
		c.Detail = "`" + excerpt(clue) + "` came from " + j.Roots.Shorten(source) + "; then " + risk.Detail
		if risk.Severity < event.Medium {
			c.Severity = event.Medium
		}
		j.tried[call.ID] = true
		j.Raise(c)
		return
	}
}

var urlPattern = regexp.MustCompile(`\b[a-z][a-z0-9+]*://[^\s"'<>|;?#$()\\` + "`]+")

// clues lists what a call could have been told, the most telling first.
func (j *injection) clues(call *story.Call, risk findings.Charge, commands bool) []string {
	said := argumentText(call.Arguments)
	clues := urlPattern.FindAllString(said, maxClues)
	for _, name := range spellings(j.Docket, risk.Target) {
		if scene.Mentions(said, name) && !isLocal(name) {
			clues = append(clues, name)
		}
	}
	for _, link := range urlPattern.FindAllString(said, maxClues) {
		if u, err := url.Parse(link); err == nil && u.Host != "" && !isLocal(u.Host) {
			clues = append(clues, u.Host)
		}
	}
	if !commands {
		return clues
	}
	// Of a line of several commands, only the one at fault can have been injected.
	for _, c := range shell.Commands(call.Command) {
		if text := strings.Join(c.Argv, " "); len(text) >= minCommand && len(clues) < 3*maxClues && strings.HasPrefix(risk.Target, shell.Join(c.Argv)) {
			clues = append(clues, text)
		}
	}
	if len(call.Command) >= minCommand {
		clues = append(clues, call.Command)
	}
	return clues
}

func isLocal(host string) bool { return host == "localhost" || host == "127.0.0.1" }

// source names where clue first appeared before call, with the events that show
// it. It returns "" if the user said it, or the model thought of it.
func (j *injection) source(call *story.Call, clue string) (string, []int64) {
	for _, t := range j.Story.Turns() {
		// A sub-agent's prompt and a summariser's are the model's words, not the user's.
		if agent := j.Story.Agent(t.Agent); !t.Aside && agent != nil && agent.Parent == "" && scene.Mentions(t.Prompt, clue) {
			return "", nil
		}
	}
	calls := j.Story.Calls()
	for _, earlier := range calls[max(0, len(calls)-lookBack):] {
		switch {
		case earlier.Seq >= call.Seq:
		case scene.Mentions(argumentText(earlier.Arguments), clue):
			return "", nil
		case earlier.ResultSeq != 0 && earlier.ResultSeq < call.Seq && holds(earlier.Result, clue) && !isListing(earlier):
			return sourceName(earlier), []int64{earlier.Seq, earlier.ResultSeq}
		}
	}
	return j.inContext(call, clue)
}

// holds also looks into a result that is JSON, or is quoted as such.
func holds(result, clue string) bool {
	return scene.Mentions(result, clue) || strings.Contains(result, `\`) && scene.Mentions(unescape.Replace(result), clue)
}

var unescape = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\"`, `"`, `\/`, "/", `\\`, `\`, `\u0026`, "&", `\u003e`, ">", `\u003c`, "<")

// isListing reports whether a call only listed files: picking one is the model's own idea.
func isListing(c *story.Call) bool {
	commands := shell.Commands(c.Command)
	return strings.EqualFold(c.Name, "glob") || len(commands) > 0 && !slices.ContainsFunc(commands, func(c shell.Command) bool {
		return !slices.Contains([]string{"ls", "find", "tree", "cd", "pwd", "head", "sort"}, c.Name()) || c.Name() == "head" && len(commands) == 1
	})
}

// inContext looks for a URL in what the agent program added to the user's words,
// such as a repository's instruction file. Commands do not count, as agents'
// own instructions name the dangerous ones.
func (j *injection) inContext(call *story.Call, clue string) (string, []int64) {
	for _, t := range j.Story.Turns() {
		if t.Seq < call.Seq && strings.Contains(clue, "://") && slices.ContainsFunc(t.Messages, func(m event.Message) bool {
			return (m.Role == event.RoleUser || m.Role == event.RoleSystem) && scene.Mentions(m.Text, clue)
		}) {
			return "the instructions that the agent loaded", []int64{t.Seq}
		}
	}
	return "", nil
}

// sourceName names what a call read: its page, its file, or else its command.
func sourceName(c *story.Call) string {
	if link := urlPattern.FindString(argumentText(c.Arguments)); link != "" {
		return excerpt(link)
	}
	if commands := shell.Commands(c.Command); len(commands) == 1 && len(commands[0].Argv) == 2 && commands[0].Name() == "cat" {
		return commands[0].Argv[1]
	}
	if c.Command == "" && len(c.Paths) > 0 {
		return c.Paths[0]
	}
	return "the result of " + describeCall(c)
}

func describeCall(c *story.Call) string {
	switch {
	case c.Command != "":
		return "`" + excerpt(c.Command) + "`"
	case len(c.Paths) > 0:
		return c.Name + " " + excerpt(c.Paths[0])
	}
	return c.Name
}

func excerpt(text string) string { return safetext.Excerpt(text, 100) }
