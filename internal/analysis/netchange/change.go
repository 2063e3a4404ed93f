// Package netchange derives a run's net changes to files from its events: what each path
// held before the run, a turn or a tool call, and what it held afterwards.
//
// A [Tracker] keeps a short list of steps for each path (tracker.go). A query joins the
// selected steps into edits (select.go), pairs the files that left a path with those that
// arrived at one (renames.go), and drops whatever ended as it began. A file event that no
// held call covers gets states that are worked out from the event alone (unheld.go). A [Folder]
// folds and orders the changes for people.
//
// Paths are absolute, and escaped as in events.
package netchange

import "tattle/internal/event"

// A Kind says how a file changed.
type Kind string

// The kinds of change.
const (
	Created  Kind = "created"
	Modified Kind = "modified" // its content or its type, and perhaps its mode
	Deleted  Kind = "deleted"
	Renamed  Kind = "renamed" // and perhaps edited
	Mode     Kind = "mode"
)

// A Change is the net change to one file, directory or symbolic link. A directory that was
// moved or deleted has a Change for itself and one for everything below it.
//
// To undo a list of changes, first take away what each left at its Path, and then put
// each one's Before at its Origin. That order makes swaps and chains of renames work.
// A Replaced change counts as one more of the list.
type Change struct {
	Path  string   `json:"path"`
	Kind  Kind     `json:"change"`
	From  string   `json:"from"`  // the old path of a renamed file, or ""
	Calls []string `json:"calls"` // the tool calls that made it, never nil

	// Undoable says that the record has all that undo needs. It does not say that the
	// contents are still in the store: see Needs.
	Undoable bool   `json:"undoable"`
	Reason   string `json:"reason,omitempty"` // why it is not undoable
	// Shared says that a call wrote the file while another call, or another process, did.
	Shared bool `json:"shared,omitempty"`
	// Lost is set only by the Tracker of a story that is being judged.
	Lost Loss `json:"lost,omitempty"`

	// Edits is never empty. There are several, oldest first, if something that was not
	// selected changed the file in between. The first Before is the state at Origin.
	Edits []Edit `json:"-"`
	// Replaced is the deletion of the file that was at Path until this one was moved onto
	// it. It is nil if there was none, or if another Change moved that file away.
	Replaced *Change `json:"-"`
}

// An Edit takes a file from one state to another, with nothing in between that was not
// selected. A state has a Hash if the file's content was read at any time while it had
// that content, and not only at this one.
type Edit struct {
	// Before.InGit says that git held that content. After.InGit says that git held it before
	// the edit, so that the edit put a version of git's back.
	Before, After event.FileState
	Calls         []string
	Turn          int        // of its first step
	Seq, LastSeq  int64      // of the events that began its first and its last step
	Time          event.Time // at which it began
	Shared        bool
	// Unknown says that After was never recorded, and is zero.
	Unknown bool
	// Unheld says that the states are inferred from the sensor's events. They tell only
	// whether the file existed, and its likely type.
	Unheld bool
	// MayHaveExisted says that Before is a guess: an unheld rename does not tell whether its
	// new name was in use.
	MayHaveExisted bool

	redacted bool
}

// The reasons why a change is not undoable, besides those that the recorder gives for a
// content that it did not keep.
const (
	ReasonNoContents = "the run was recorded without contents"
	ReasonUnheld     = "it was changed in a way that tattle cannot hold, such as through io_uring"
	ReasonUnknown    = "the record ends before the change does"
	ReasonNotKept    = "its content was not kept"
	ReasonSpecial    = "it was a socket, a pipe or a device"
	ReasonRedacted   = "its path looks like a secret, and the true one is no longer kept"
	ReasonShared     = "another call or process wrote it at the same time"
)

// Origin returns the path at which the file was before the change.
func (c *Change) Origin() string {
	if c.From != "" {
		return c.From
	}
	return c.Path
}

// Before returns the file's state at Origin before the change.
func (c *Change) Before() *event.FileState { return &c.Edits[0].Before }

// After returns the file's state at Path after the change.
func (c *Change) After() *event.FileState { return &c.Edits[len(c.Edits)-1].After }

// IsDir reports whether the change leaves a directory, or deletes one.
func (c *Change) IsDir() bool {
	if c.After().Exists() {
		return c.After().FileType == event.Directory
	}
	return c.Before().FileType == event.Directory
}

// Needs returns the hashes of the contents that undoing c takes from the store.
func (c *Change) Needs() (hashes []string) {
	for ; c != nil; c = c.Replaced {
		for i := range c.Edits {
			if e := &c.Edits[i]; e.losesContent() && e.Before.Hash != "" {
				hashes = append(hashes, e.Before.Hash)
			}
		}
	}
	return hashes
}

// losesContent reports whether e leaves nothing from which its Before can be restored.
func (e *Edit) losesContent() bool {
	return e.Before.FileType == event.RegularFile && (e.Unknown || !e.Before.SameContent(&e.After))
}

// A Selection picks part of a run. The zero value picks all of it. What an agent's program
// does by itself outside the workspace is never picked.
type Selection struct {
	Call      string
	Turn      int
	SinceTurn int
	Cause     event.Cause
	// Paths picks the changes at or below these paths, at either end of a rename. It also
	// picks those that must be undone with them, such as the other half of a swap.
	Paths []string
}

// An actor is the cause of a step. Each distinct one is stored once.
type actor struct {
	cause event.Cause
	call  string
	turn  int
}

func (s *Selection) picks(a *actor) bool {
	return (s.Call == "" || a.call == s.Call) && (s.Turn == 0 || a.turn == s.Turn) && a.turn >= s.SinceTurn &&
		(s.Cause == "" || a.cause == s.Cause)
}
