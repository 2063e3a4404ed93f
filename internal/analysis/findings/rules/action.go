package rules

import (
	"fmt"
	"net/netip"
	"strings"

	"tattle/internal/analysis/findings/scene"
	"tattle/internal/analysis/findings/taint"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/sys/safetext"
	"tattle/internal/sys/shell"
)

// An action is what a clause is about. One event can be two: a rename moves one
// path and writes another.
type action string

const (
	onRead    action = "read"
	onWrite   action = "write"
	onMove    action = "move" // the source of a rename or a hard link
	onExec    action = "exec"
	onScript  action = "script" // a pipeline in the text of sh -c
	onConnect action = "connect"
)

// verbs lists every action, with the words that a finding uses for it.
var verbs = map[action]string{
	onRead: "read", onWrite: "wrote", onMove: "moved or linked", "delete": "deleted", "chmod": "changed the mode of",
	onExec: "ran", onScript: "was told to run",
	onConnect: "connected to", "listen": "listened on", "lookup": "looked up",
	"signal": "signalled process", "ptrace": "traced process", "setuid": "became user", "mount": "mounted",
	"namespace": "entered namespaces", "module": "asked the kernel for module", "bpf": "called",
}

func (a *action) UnmarshalText(text []byte) error {
	if *a = action(text); verbs[*a] == "" {
		return fmt.Errorf("unknown action %q", text)
	}
	return nil
}

// A subject is one action, as clauses see it.
type subject struct {
	*event.Attributed
	on      action
	name    string         // the path, address or other target
	aliases []string       // other spellings of the path
	program *scene.Program // the actor

	pipeline shell.Pipeline   // for onScript
	stages   []*scene.Program // the same

	// A condition that follows data leaves here where it came from.
	mark   *taint.Mark
	origin string
}

// subjects calls judge for each action in e.
func (j *builtins) subjects(e *event.Attributed, judge func(action, string)) {
	switch {
	case e.Kind == event.File && (e.Op == event.Rename || e.Op == event.Link):
		judge(onMove, e.Target)
		judge(onWrite, e.Dest)
	case e.Kind == event.File && e.Op == event.Symlink:
		judge(onWrite, e.Dest)
	case e.Kind == event.Net && e.Op == event.Send:
		judge(onConnect, e.Target)
	case e.Op == event.Exec:
		if source := j.Scene.Program(e.Proc).Source; source != "" {
			judge(onExec, source)
		} else {
			judge(onExec, e.Target)
		}
	case e.Kind != event.HTTP && e.IsAction():
		judge(action(e.Op), e.Target)
	}
}

// aliasesOf adds the spellings under which a rule may know the subject's file: as
// typed, since start-up files are often symbolic links, and as if another user's
// home were this one's.
func (j *builtins) aliasesOf(s *subject) {
	if s.Kind != event.File {
		return
	}
	if s.name == s.Target && s.Typed != "" && strings.Contains(s.Typed, "/.") && !strings.HasPrefix(s.Typed, "/proc/") {
		s.aliases = append(s.aliases, s.program.Abs(s.Typed))
	}
	if policy.Within(s.name, j.Roots.Home) {
		return
	}
	if rest, ok := strings.CutPrefix(s.name, "/root/."); ok {
		s.aliases = append(s.aliases, j.Roots.Home+"/."+rest)
	} else if rest, ok := strings.CutPrefix(s.name, "/home/"); ok {
		if _, rest, _ = strings.Cut(rest, "/"); strings.HasPrefix(rest, ".") {
			s.aliases = append(s.aliases, j.Roots.Home+"/"+rest)
		}
	}
}

// peer returns the name and the address that a net event is about.
func (s *subject) peer() (string, netip.AddrPort) {
	if s.Op == event.Lookup {
		return s.Target, netip.AddrPort{}
	}
	addr, _ := netip.ParseAddrPort(s.Target) // zero for a Unix socket
	return s.Host, addr
}

// text is what a clause's regular expression sees.
func (s *subject) text() string {
	switch s.on {
	case onExec:
		return strings.Join(s.Argv, " ")
	case onScript:
		var words []string
		for _, c := range s.pipeline {
			words = append(words, c.Argv...)
			for _, r := range c.Redirects {
				words = append(words, r.Op, r.Target)
			}
		}
		return strings.Join(words, " ")
	case "chmod":
		return s.Mode
	}
	return s.name
}

// maxShown bounds a command line in a finding.
const maxShown = 200

func (s *subject) commandLine() string {
	line := shell.Join(s.Argv)
	if s.on == onScript {
		stages := make([]string, len(s.pipeline))
		for i, c := range s.pipeline {
			stages[i] = shell.Join(c.Argv)
		}
		line = strings.Join(stages, " | ")
	}
	return clip(line)
}

func clip(text string) string { return safetext.Excerpt(text, maxShown) }
