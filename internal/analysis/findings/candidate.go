package findings

import (
	"crypto/sha256"
	"encoding/hex"
	"path"
	"strconv"
	"strings"

	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/sys/lazyregexp"
)

// A Candidate is a finding as a detector raises it, before deduplication. It has no ID
// or Fingerprint yet, and must cite at least one event.
type Candidate struct {
	event.Finding
	// DedupKey groups candidates. Of those with the same Rule and DedupKey, the first
	// becomes the finding, and each later one adds its last event to it. It is usually
	// from [DedupKey].
	DedupKey string
	// Actor is part of the fingerprint, with Rule and Target. It must be the same in
	// every run that does the same thing, as a program's name is.
	Actor string
	// Command, if set, is the command line that Target abbreviates.
	Command *Command
	// Risky asks the injection detector to look for the call's source, however low the
	// severity is.
	Risky bool
	// Quiet keeps it from becoming a finding. Later detectors still see it.
	Quiet bool

	// RefusedTitle, if set, is the whole title of a finding in which no action went through.
	RefusedTitle string

	// Action, if set, is the event that the candidate is about. If the sandbox refused it, the
	// candidate becomes part of that refusal's one finding, to whose detail it adds Note.
	Action *event.Attributed
	Note   string

	Outcome Outcome
	contact contact
	Effect  Effect
	// Loss names the lost work and the command that brings it back. It takes the place of
	// Detail in the finding, which is never merged with another command's.
	Loss string
}

// DedupKey returns the key that groups all actions of a tool call or, if call is "",
// all actions of a process.
func DedupKey(call string, proc int) string {
	if call != "" {
		return "call " + call
	}
	return "process " + strconv.Itoa(proc)
}

func (c *Candidate) ruleKey() string { return c.Rule + "\x00" + c.DedupKey }

var procDir = lazyregexp.New(`^/proc/\d+(/task/\d+)?`)

// fingerprint identifies the finding across runs, so that one which was accepted in
// one run is accepted in the next. It leaves out pids, and where the home directory
// and the workspace are.
func (c *Candidate) fingerprint(roots policy.Roots) string {
	return hashFields(c.Rule, c.Actor, procDir().ReplaceAllString(roots.Shorten(c.Target), "/proc/PID"))
}

func hashFields(fields ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(fields, "\x00")))
	return hex.EncodeToString(sum[:8])
}

var draftSuffix = lazyregexp.New(`(\.tmp([.-]\w+)+|\.[0-9a-f]{8}[\w-]*\.tmp)$`)

// FinalName returns the name that a file is meant to have, if e changes a temporary
// copy of it. Agents write NAME.tmp.RANDOM or NAME.UUID.tmp and rename it, and a finding with that
// target would have a different fingerprint in every run. A blocked NAME.lock also
// stands for NAME, which the program then never gets to.
func FinalName(e *event.Event, name string) string {
	if e.Kind != event.File || e.Op == event.Read {
		return name
	}
	if e.Blocked && e.ChangesFile() && e.Op != event.Delete && !catalog.IsDependencyLock(path.Base(name)) {
		return policy.Original(name)
	}
	return draftSuffix().ReplaceAllString(name, "")
}
