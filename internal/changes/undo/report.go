// Package undo takes back a run's changes to files, and takes back its own.
//
// A [Plan] compares three states of each path: before the run, after it, and now. Applying
// it first keeps every content that it will destroy, then logs all that it will do, and
// only then changes anything. Each step checks the path first and can be repeated, so a log
// that was left unfinished is simply executed again. Redo plans from the log as undo plans
// from the journal.
//
//	history.go    the edits of each path that are still to be undone
//	renames.go    which paths a rename ties together
//	plan.go       what each path should become, and which must be left
//	revert.go     taking one edit back from a path's present state
//	sources.go    where each file comes from: the store, a rename or a hard link
//	links.go      files with several names
//	git.go        repositories as units
//	gitpaths.go   what each path in a .git directory is
//	gitindex.go   telling a staged change from a refresh of the index
//	gitmoved.go   whether a repository has moved since
//	apply.go      keeping, logging and executing a plan
//	resume.go     checking an interrupted plan again
//	batch.go      the same writing without a log, for a microVM's changes
//	execute.go    the steps that change the file system
//	write.go      the system calls that those steps share
//	log.go        the log
//	tree.go       reaching paths without following symbolic links
//	outside.go    what a run sent to other machines and processes
//
// In an edit, "before" and "after" are what the record says. In an entry, From is what is at
// the path now, and To is what it will be. A path is "left" if it stays as it is, with a reason.
//
// Paths are absolute, and escaped as in events, until they reach a system call.
package undo

// A Report says what a Plan will do, or has done.
type Report struct {
	Items []Item `json:"changes"`
	Left  []Left `json:"left"`
	Redo  bool   `json:"-"`
}

// An Item is what happens to one path.
type Item struct {
	Path   string `json:"path"`
	Action Action `json:"action"`
	From   string `json:"from,omitempty"` // where a moved file is taken from
	Dir    bool   `json:"directory,omitempty"`
}

// An Action is a kind of Item.
type Action string

// The actions.
const (
	Overwrite Action = "overwrite" // a later edit is replaced, because of --force
	Merge     Action = "merge"     // the path is reverted, and its later edits stay
	Restore   Action = "restore"   // nothing is at the path now
	Revert    Action = "revert"
	Move      Action = "move"
	Chmod     Action = "mode"
	Remove    Action = "remove"
)

// Left is a path that stays as it is, and why. A git repository is one Left.
type Left struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// Conflict says that a later edit is in the way, which --force would overwrite.
	Conflict bool `json:"conflict,omitempty"`
	// Harmless says that nothing is missing because of it. An example is a new directory
	// that now holds the user's files.
	Harmless bool `json:"harmless,omitempty"`
}

// Failures returns how many paths are left that are not Harmless.
func (r *Report) Failures() (n int) {
	for _, left := range r.Left {
		if !left.Harmless {
			n++
		}
	}
	return n
}
