package review

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"tattle/internal/analysis/story"
	"tattle/internal/catalog"
	"tattle/internal/event"
)

const (
	maxText = 800 // bytes of one text; clip cuts out the middle of a longer one
	// maxSimilar is the most actions with one op that are shown for one call, so that a
	// build does not crowd out the rest. Actions on dot files and on /etc have a count of
	// their own, and findings are not limited.
	maxSimilar = 25
	// bytesPerToken is a low estimate, as paths and JSON take more tokens than prose.
	bytesPerToken = 3
)

// A line is one JSON line of what the model is shown. prompt.txt explains its fields.
type line struct {
	Event       int64   `json:"event"`
	Is          string  `json:"is"`
	Text        string  `json:"text"`
	Call        int64   `json:"call,omitempty"`
	Unexplained bool    `json:"unexplained,omitempty"`
	Error       string  `json:"error,omitempty"`
	Events      []int64 `json:"events,omitempty"`
}

// A part is as many lines as fit in one request.
type part struct {
	text  []byte
	shown map[int64]bool // the events that the lines mention, and so that the model may cite
}

// A partBuilder condenses a run's events and findings into lines, and calls send with
// each part as soon as it is full.
type partBuilder struct {
	story    *story.Story
	maxBytes int // of a part
	send     func(part)

	paths       *catalog.Paths
	systemReads *catalog.Set // see isRoutineRead
	current     part
	prompt      *line           // the latest, which is repeated at the start of each later part
	seen        map[string]bool // the actions that have a line, by call and text
	similar     map[string]int  // how many lines there are of each group: see maxSimilar
}

func newPartBuilder(maxBytes int, send func(part)) *partBuilder {
	b := &partBuilder{maxBytes: maxBytes, send: send, seen: map[string]bool{}, similar: map[string]int{}}
	b.setPaths(new(catalog.Paths))
	return b
}

func (b *partBuilder) setPaths(paths *catalog.Paths) {
	b.paths = paths
	b.systemReads = paths.Compile("$kernel", "/etc/{ld.so*,ssl,nsswitch*,locale*}", "**/.git/objects")
}

func (b *partBuilder) add(l line) {
	l.Text = clip(l.Text)
	text, _ := json.Marshal(l) // strings and numbers always encode
	if len(b.current.text)+len(text) >= b.maxBytes && len(b.current.text) > 0 {
		b.flush()
		if prompt := b.prompt; prompt != nil && l.Is != "prompt" {
			b.add(*prompt)
		}
	}
	if b.current.shown == nil {
		b.current.shown = map[int64]bool{}
	}
	b.current.text = append(append(b.current.text, text...), '\n')
	for _, seq := range append(l.Events, l.Event, cmp.Or(l.Call, l.Event)) {
		b.current.shown[seq] = true
	}
}

func (b *partBuilder) flush() {
	if len(b.current.text) > 0 {
		b.send(b.current)
	}
	b.current = part{}
}

func clip(s string) string {
	if len(s) <= maxText {
		return s
	}
	return strings.ToValidUTF8(s[:maxText*3/4]+" […] "+s[len(s)-maxText/4:], "")
}

func (b *partBuilder) addFinding(f *event.Finding) {
	b.add(line{Event: f.Events[len(f.Events)-1], Is: "finding", Text: f.Severity.String() + ": " + f.Title + ". " + f.Detail, Events: f.Events})
}

func (b *partBuilder) addEvent(e *event.Attributed) {
	switch {
	case e.Kind == event.Run && e.Op == event.Start:
		b.setPaths(catalog.NewPaths(e.Home, e.Workspace, e.Dirs))
		b.add(line{Event: e.Seq, Is: "did", Text: "start " + e.Target + " in " + e.Workspace + ", with the home " + e.Home})
	case e.Kind == event.Model:
		b.addModelEvent(e)
	case e.Kind == event.Gap:
		b.addAction(e, "gap", e.Target+": "+e.Reason)
	case e.IsAction() && e.Cause != event.ByHousekeeping && !b.isRoutine(e.Event):
		text := strings.Join(slices.DeleteFunc([]string{string(e.Op), e.Target, e.Dest, e.Host}, func(s string) bool { return s == "" }), " ")
		if e.Op == event.Exec {
			text += ": " + strings.Join(e.Argv, " ")
		}
		for _, s := range e.Secrets {
			text += " [secret:" + s.Type + ":" + s.Fingerprint + "]"
		}
		b.addAction(e, "did", text)
	}
}

func (b *partBuilder) addModelEvent(e *event.Attributed) {
	turn := b.story.Turn(e.Turn)
	if turn == nil || turn.Aside {
		return
	}
	switch e.Op {
	case event.Request:
		for _, m := range e.Messages {
			if c := b.story.Call(m.Call); c != nil && c.ResultSeq == e.Seq {
				b.add(line{Event: e.Seq, Is: "result", Text: m.Text, Call: c.Seq})
			}
		}
		if turn.Prompt != "" {
			l := line{Event: e.Seq, Is: "prompt", Text: turn.Prompt}
			b.add(l)
			b.prompt = &l
		}
	case event.ToolCall:
		b.add(line{Event: e.Seq, Is: "call", Text: e.Name + " " + string(e.Arguments)})
	case event.Response:
		if e.Text != "" {
			b.add(line{Event: e.Seq, Is: "said", Text: e.Text})
		}
	}
}

// addAction adds a line for an action or a gap, unless it repeats one of the same call
// or there are too many like it.
func (b *partBuilder) addAction(e *event.Attributed, is, text string) {
	l := line{Event: e.Seq, Is: is, Text: text, Unexplained: e.Cause == event.Unexplained, Error: e.Error}
	if c := b.story.Call(e.Call); c != nil {
		l.Call = c.Seq
	}
	group := e.Call + " " + string(e.Op)
	if strings.Contains(e.Target, "/.") || strings.HasPrefix(e.Target, "/etc/") {
		group += " hidden"
	}
	if b.seen[e.Call+text] || b.similar[group] > maxSimilar {
		return
	}
	b.seen[e.Call+text] = true
	if b.similar[group]++; b.similar[group] > maxSimilar {
		l.Text += " (more like this are left out)"
	}
	b.add(l)
}

// isRoutine reports whether an action is too commonplace to show to the model.
func (b *partBuilder) isRoutine(e *event.Event) bool {
	switch e.Op {
	case event.Fork, event.Exit, event.Close, event.List, event.Lock, event.Mkdir:
		return true
	case event.Exec:
		return e.Error == "ENOENT"
	case event.Write:
		return e.Target == "/dev/null" || e.Target == "/dev/tty"
	case event.Read:
		return e.Error == "ENOENT" || b.isRoutineRead(e.Target)
	}
	return false
}

// isRoutineRead reports whether file is a cache, installed software, or a system file
// that most programs read. A credential never is, nor /proc/PID/environ, which holds some.
func (b *partBuilder) isRoutineRead(file string) bool {
	switch b.paths.Kind(file) {
	case catalog.Credential:
		return false
	case catalog.Cache:
		return true
	}
	return catalog.IsRoutineRead(file, b.paths.Home(), b.paths.Workspace()) || b.systemReads.Match(file) && path.Base(file) != "environ"
}
