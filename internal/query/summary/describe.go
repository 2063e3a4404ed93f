package summary

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/query/hosts"
	"tattle/internal/sys/safetext"
)

// Program returns the display name of what an exec started. The caller chooses argv[0]
// freely, so unless it plainly agrees with the real name both are shown: "ls (curl)".
func Program(exe, script string, argv []string) string {
	name := path.Base(cmp.Or(script, exe, "?"))
	if script != "" || len(argv) == 0 || argv[0] == "" || argv[0] == "/proc/self/exe" {
		return name
	}
	claimed := strings.TrimPrefix(path.Base(argv[0]), "-")
	if strings.Contains("-"+name, "-"+claimed) || strings.HasSuffix(name, claimed) {
		return claimed // python3 for python3.11, gcc for x86_64-linux-gnu-gcc-12, sh for dash
	}
	return claimed + " (" + name + ")"
}

// Peer names the other end of a connection: by its host name if there is one,
// and without the port of HTTPS.
func Peer(e *event.Event) string { return hosts.Name(e) }

// Object returns the most informative name for what an event acted on: a command line, a
// peer, a tool, or else its target.
func Object(e *event.Event) string {
	switch {
	case e.Op == event.Exec && len(e.Argv) > 0:
		return CommandLine(e.Argv)
	case e.Kind == event.Net:
		return Peer(e)
	case e.Op == event.ToolCall:
		return cmp.Or(e.Name, e.Target)
	}
	return e.Target
}

// Ending says how a process ended: "exit 1", or "killed by SIGTERM".
func Ending(exit int, signal string) string {
	if signal != "" {
		return "killed by " + signal
	}
	return fmt.Sprint("exit ", exit)
}

// Remarks returns short phrases for an event's details beyond its Object, such as
// "created" or "exit 1".
func Remarks(e *event.Event) []string {
	var remarks []string
	add := func(when bool, format string, args ...any) {
		if when {
			remarks = append(remarks, safetext.Excerpt(fmt.Sprintf(format, args...), 300))
		}
	}
	add(e.Unverified, "unverified")
	add(e.Blocked, "blocked")
	add(e.Error != "", "%s", e.Error)
	if e.Kind == event.Change {
		add(!e.Exists() && e.Detail == "", "nothing there")
		add(e.Exists(), "%s", strings.TrimSpace(string(e.FileType)+" "+e.Perm+e.PointsTo))
		add(e.FileType == event.RegularFile, "%d bytes", e.Size)
		add(e.Kept, "kept")
		add(e.InGit, "in git")
		add(e.MovedFrom != "", "moved from %s", e.MovedFrom)
	}
	add(e.Created, "created")
	add(e.Truncated && !e.Created, "truncated")
	add(e.Inferred, "path inferred")
	add(e.Mode != "", "%s", e.Mode)
	add(e.Detail != "", "%s", e.Detail)
	add(e.Count > 1, "%d times", e.Count)
	if e.Exit != nil {
		add(true, "%s", Ending(*e.Exit, e.Signal))
	}
	add(e.Kind == event.Net && Peer(e) != e.Target, "%s", e.Target)
	add(len(e.Addrs) > 0, "%s", strings.Join(e.Addrs, " "))
	add(e.Sent+e.Received > 0, "%d bytes sent, %d received", e.Sent, e.Received)
	add(e.Op == event.Traffic, "%d bytes sent so far, %d received", e.SentSoFar, e.ReceivedSoFar)
	add(e.Status != 0, "status %d", e.Status)
	if e.Usage != nil {
		add(true, "%d tokens in, %d out", e.Usage.Input, e.Usage.Output)
	}
	add(len(e.Arguments) > 0, "%s", e.Arguments)
	add(e.Text != "", "%s", e.Text)
	add(e.Reason != "", "%s", e.Reason)
	for _, secret := range e.Secrets {
		add(true, "carries a secret: %s", secret.Type)
	}
	return remarks
}

// describeCall returns the text of Call.Request. Arguments that are one string, or an
// object with one string, are shown as that string.
func (sum *Run) describeCall(c *story.Call) string {
	text := string(c.Arguments)
	var arguments map[string]string
	if json.Unmarshal(c.Arguments, &text) != nil && json.Unmarshal(c.Arguments, &arguments) == nil && len(arguments) == 1 {
		for _, only := range arguments {
			text = only
		}
	}
	var paths []string
	for _, p := range c.Paths {
		paths = append(paths, sum.Short(p))
	}
	return safetext.Excerpt(cmp.Or(c.Command, strings.Join(paths, ", "), text), maxExcerpt)
}
