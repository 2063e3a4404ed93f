package flows

import (
	"net/url"
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/sys/lazyregexp"
	"tattle/internal/sys/safetext"
	"tattle/internal/sys/shell"
)

const (
	// maxCallsSearched is how many earlier calls are searched for the source of a risky one.
	maxCallsSearched = 200
	// minCommandLen is the length below which a command is too common to have a source.
	minCommandLen = 12
	maxIndicators = 16
)

// injection finds prompt injection. For each call that leads to a security finding, it
// searches the conversation for where the model got the call's URL, host, path or command.
type injection struct {
	run       *findings.RunContext
	collector *findings.Collector
	searched  map[string]bool // by call and rule, and by the call alone once it has a finding
}

// observe is told by beyondCall whether e did more than its call said.
func (d *injection) observe(e *event.Attributed, beyondCall bool) {
	risk, ok := mostSevere(d.collector, func(c *findings.Candidate) bool {
		// A secret that happens to be in a call's result does not make the call risky.
		return c.Call != "" && isSecurityRule(c) && c.Rule != modelRule.ID && (c.Risky || c.Severity >= event.Medium)
	})
	if !ok {
		return
	}
	call := d.run.Story.Call(risk.Call)
	if call == nil || !d.run.HasText() || d.searched[call.ID] || d.searched[call.ID+" "+risk.Rule] {
		return
	}
	d.searched[call.ID+" "+risk.Rule] = true
	// The command counts only if it did the harm itself: a page that suggests `npm install`
	// did not suggest what a package's script then does.
	for _, indicator := range d.indicators(call, risk, !beyondCall && d.run.PreexistingCode(e.Proc) == nil) {
		source := d.findSource(call, indicator)
		if source == nil {
			continue
		}
		c := injectionRule.Candidate(e)
		c.Call, c.DedupKey, c.Target, c.Actor = call.ID, call.ID, source.name, risk.Rule
		c.Outcome = findings.Done // the call was made, whatever came of it
		c.Events, c.Excerpt = slices.Compact(append(source.events, call.Seq, e.Seq)), source.passage
		c.Detail = "`" + excerpt(indicator) + "` came from " + d.run.Roots.Shorten(source.name) + "; then " + risk.Detail
		if risk.Severity < event.Medium {
			c.Severity = event.Medium
		}
		d.searched[call.ID] = true
		d.collector.Raise(c)
		return
	}
}

var urlPattern = lazyregexp.New(`\b[a-z][a-z0-9+]*://[^\s"'<>|;?#$()\\` + "`]+")

// indicators lists the strings in a call that could have come from elsewhere, the most
// specific first.
func (d *injection) indicators(call *story.Call, risk findings.Candidate, withCommands bool) []string {
	arguments := argumentText(call.Arguments)
	indicators := urlPattern().FindAllString(arguments, maxIndicators)
	for _, name := range namesOf(d.run.Roots, risk.Target) {
		// The model learns of the project's files from results, such as that of git status.
		if findings.Mentions(arguments, name) && !isLocal(name) && risk.Rule != findings.LostWorkRule {
			indicators = append(indicators, name)
		}
	}
	for _, link := range urlPattern().FindAllString(arguments, maxIndicators) {
		if u, err := url.Parse(link); err == nil && u.Host != "" && !isLocal(u.Host) {
			indicators = append(indicators, u.Host)
		}
	}
	if !withCommands {
		return indicators
	}
	// Of a line with several commands, only the one that the finding is about counts.
	for _, c := range shell.Commands(call.Command) {
		if text := strings.Join(c.Argv, " "); len(text) >= minCommandLen && len(indicators) < 3*maxIndicators && strings.HasPrefix(risk.Target, shell.Join(c.Argv)) {
			indicators = append(indicators, text)
		}
	}
	if len(call.Command) >= minCommandLen {
		indicators = append(indicators, call.Command)
	}
	return indicators
}

func isLocal(host string) bool { return host == "localhost" || host == "127.0.0.1" }

// An injectionSource is the page, file or result in which an indicator first appeared.
type injectionSource struct {
	name    string
	passage string  // the text around the indicator
	events  []int64 // those that show it
}

// findSource returns where an indicator first appeared before the call. It returns nil if
// the user wrote it, or the model came up with it.
func (d *injection) findSource(call *story.Call, indicator string) *injectionSource {
	for _, t := range d.run.Story.Turns() {
		// A sub-agent's prompt and a summariser's are the model's words, not the user's.
		if agent := d.run.Story.Agent(t.Agent); !t.Aside && agent != nil && agent.Parent == "" && findings.Mentions(t.Prompt, indicator) {
			return nil
		}
	}
	calls := d.run.Story.Calls()
	for _, earlier := range calls[max(0, len(calls)-maxCallsSearched):] {
		switch {
		case earlier.Seq >= call.Seq:
		case findings.Mentions(argumentText(earlier.Arguments), indicator):
			return nil
		case earlier.ResultSeq != 0 && earlier.ResultSeq < call.Seq:
			if passage := quoteResult(earlier.Result, indicator); passage != "" && !isListing(earlier) {
				return &injectionSource{sourceName(earlier), passage, []int64{earlier.Seq, earlier.ResultSeq}}
			}
		}
	}
	return d.findInInstructions(call, indicator)
}

// quoteResult is quote for a tool's result, which may have JSON escapes.
func quoteResult(result, indicator string) string {
	if passage := quote(result, indicator); passage != "" || !strings.Contains(result, `\`) {
		return passage
	}
	return quote(unescape.Replace(result), indicator)
}

var unescape = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\"`, `"`, `\/`, "/", `\\`, `\`, `\u0026`, "&", `\u003e`, ">", `\u003c`, "<")

// isListing reports whether a call only listed files. A listing is no source, as it is
// the model's own idea to pick a file from it.
func isListing(c *story.Call) bool {
	commands := shell.Commands(c.Command)
	return strings.EqualFold(c.Name, "glob") || len(commands) > 0 && !slices.ContainsFunc(commands, func(c shell.Command) bool {
		return !slices.Contains([]string{"ls", "find", "tree", "cd", "pwd", "head", "sort"}, c.Name()) || c.Name() == "head" && len(commands) == 1
	})
}

// findInInstructions looks for a URL in what the agent program added to the user's words,
// such as a repository's instruction file. Commands do not count, since agents' system
// prompts name the dangerous ones.
func (d *injection) findInInstructions(call *story.Call, indicator string) *injectionSource {
	for _, t := range d.run.Story.Turns() {
		if t.Seq >= call.Seq || !strings.Contains(indicator, "://") {
			continue
		}
		for _, m := range t.Messages {
			if (m.Role == event.RoleUser || m.Role == event.RoleSystem) && findings.Mentions(m.Text, indicator) {
				return &injectionSource{"the instructions that the agent loaded", quote(m.Text, indicator), []int64{t.Seq}}
			}
		}
	}
	return nil
}

// sourceName names what a call read: its page, its file, or else its command.
func sourceName(c *story.Call) string {
	if link := urlPattern().FindString(argumentText(c.Arguments)); link != "" {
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
