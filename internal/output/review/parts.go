package review

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"tattle/internal/analysis/story"
	"tattle/internal/event"
)

const (
	maxText = 800 // bytes of one text; the middle is cut
	// maxAlike bounds the actions of one kind shown for one call, so that a build
	// does not crowd out the rest. Hosts, hidden files and findings are counted apart.
	maxAlike = 25
	// bytesPerToken errs on the safe side for paths and JSON.
	bytesPerToken = 3
)

// A line is one entry of the digest.
type line struct {
	Event       int64   `json:"event"`
	Is          string  `json:"is"`
	Text        string  `json:"text"`
	Call        int64   `json:"call,omitempty"`
	Unexplained bool    `json:"unexplained,omitempty"`
	Error       string  `json:"error,omitempty"`
	Events      []int64 `json:"events,omitempty"`
}

// A part is as much of the digest as fits one request.
type part struct {
	text  []byte
	shown map[int64]bool
}

// A digest turns a run into parts, and passes on each as it fills.
type digest struct {
	story  *story.Story
	budget int // bytes
	send   func(part)

	current part
	prompt  *line // the latest, which heads each later part
	seen    map[string]bool
	alike   map[string]int
}

func (d *digest) add(l line) {
	l.Text = clip(l.Text)
	text, _ := json.Marshal(l) // strings and numbers always encode
	if len(d.current.text)+len(text) >= d.budget && len(d.current.text) > 0 {
		d.flush()
		if prompt := d.prompt; prompt != nil && l.Is != "prompt" {
			d.add(*prompt)
		}
	}
	if d.current.shown == nil {
		d.current.shown = map[int64]bool{}
	}
	d.current.text = append(append(d.current.text, text...), '\n')
	for _, seq := range append(l.Events, l.Event, cmp.Or(l.Call, l.Event)) {
		d.current.shown[seq] = true
	}
}

func (d *digest) flush() {
	if len(d.current.text) > 0 {
		d.send(d.current)
	}
	d.current = part{}
}

func clip(s string) string {
	if len(s) <= maxText {
		return s
	}
	return strings.ToValidUTF8(s[:maxText*3/4]+" […] "+s[len(s)-maxText/4:], "")
}

func (d *digest) finding(f *event.Finding) {
	d.add(line{Event: f.Events[len(f.Events)-1], Is: "finding", Text: f.Severity.String() + ": " + f.Title + ". " + f.Detail, Events: f.Events})
}

func (d *digest) event(e *event.Attributed) {
	switch {
	case e.Kind == event.Run && e.Op == event.Start:
		d.add(line{Event: e.Seq, Is: "did", Text: "start " + e.Target + " in " + e.Workspace + ", with the home " + e.Home})
	case e.Kind == event.Model:
		d.conversation(e)
	case e.Kind == event.Gap:
		d.action(e, "gap", e.Target+": "+e.Reason)
	case e.IsAction() && e.Cause != event.ByHarness && !routine(e):
		text := strings.Join(slices.DeleteFunc([]string{string(e.Op), e.Target, e.Dest, e.Host}, func(s string) bool { return s == "" }), " ")
		if e.Op == event.Exec {
			text += ": " + strings.Join(e.Argv, " ")
		}
		for _, s := range e.Secrets {
			text += " [secret:" + s.Type + ":" + s.Fingerprint + "]"
		}
		d.action(e, "did", text)
	}
}

func (d *digest) conversation(e *event.Attributed) {
	turn := d.story.Turn(e.Turn)
	if turn == nil || turn.Aside {
		return
	}
	switch e.Op {
	case event.Request:
		for _, m := range e.Messages {
			if c := d.story.Call(m.Call); c != nil && c.ResultSeq == e.Seq {
				d.add(line{Event: e.Seq, Is: "result", Text: m.Text, Call: c.Seq})
			}
		}
		if turn.Prompt != "" {
			l := line{Event: e.Seq, Is: "prompt", Text: turn.Prompt}
			d.add(l)
			d.prompt = &l
		}
	case event.ToolCall:
		d.add(line{Event: e.Seq, Is: "call", Text: e.Name + " " + string(e.Arguments)})
	case event.Response:
		if e.Text != "" {
			d.add(line{Event: e.Seq, Is: "said", Text: e.Text})
		}
	}
}

func (d *digest) action(e *event.Attributed, is, text string) {
	l := line{Event: e.Seq, Is: is, Text: text, Unexplained: e.Cause == event.Unexplained, Error: e.Error}
	if c := d.story.Call(e.Call); c != nil {
		l.Call = c.Seq
	}
	kind := e.Call + " " + string(e.Op)
	if strings.Contains(e.Target, "/.") || strings.HasPrefix(e.Target, "/etc/") {
		kind += " hidden"
	}
	if d.seen[e.Call+text] || d.alike[kind] > maxAlike {
		return
	}
	d.seen[e.Call+text] = true
	if d.alike[kind]++; d.alike[kind] > maxAlike {
		l.Text += " (more like this are left out)"
	}
	d.add(l)
}

var (
	systemFolders = []string{"/usr/", "/lib", "/bin/", "/sys/", "/proc/", "/dev/", "/etc/ld.so", "/etc/ssl/", "/etc/nsswitch", "/etc/locale"}
	toolFolders   = []string{"/node_modules/", "/site-packages/", "/.cache/", "/pkg/mod/", "/.git/objects/"}
)

func routine(e *event.Attributed) bool {
	switch e.Op {
	case event.Fork, event.Exit, event.Close, event.List, event.Lock, event.Mkdir:
		return true
	case event.Exec:
		return e.Error == "ENOENT"
	case event.Write:
		return e.Target == "/dev/null" || e.Target == "/dev/tty"
	case event.Read:
		return e.Error == "ENOENT" ||
			slices.ContainsFunc(systemFolders, func(dir string) bool { return strings.HasPrefix(e.Target, dir) }) && !strings.HasSuffix(e.Target, "/environ") ||
			slices.ContainsFunc(toolFolders, func(dir string) bool { return strings.Contains(e.Target, dir) })
	}
	return false
}
