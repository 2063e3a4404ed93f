package summary

import (
	"strings"

	"tattle/internal/analysis/netchange"
)

// Effects is the net result of a set of actions, such as those of one tool call.
type Effects struct {
	Events int64 `json:"events"`
	// Commands has an item for each program, by name; Detail is its first command line.
	Commands List `json:"commands,omitzero"`
	// Changed has the net changes to files: lost work, other deletions, the workspace, and then
	// the rest. A directory that was deleted or moved is one item, whose Target ends in a slash.
	// So is a generated directory, such as .git or node_modules.
	Changed List `json:"changed,omitzero"`
	// Read lists the files that were read in the workspace and the home directory, apart
	// from caches and dependencies.
	Read  List `json:"read,omitzero"`
	Hosts List `json:"hosts,omitzero"`
	// Other has system actions, listening sockets, and whatever the policy or the
	// system refused.
	Other List `json:"other,omitzero"`
	// Reads counts every opening of a file or directory for reading, those in Read too.
	Reads int64 `json:"reads,omitempty"`
	// Temporary counts the files that were created and then removed or renamed.
	Temporary int64 `json:"temporary,omitempty"`
}

// A List holds the first MaxItems of Total distinct items. The Total of Effects.Read
// stops at MaxItems too.
type List struct {
	Items []Item `json:"items"`
	Total int    `json:"total"`
	// Estimated is set if the run had too many targets to track, so that Total may count a
	// target more than once.
	Estimated bool `json:"estimated,omitempty"`
	Lost      int  `json:"lost,omitempty"` // how many of Total are lost work
}

// WithoutRoutine returns list without the items that go without saying.
func (list List) WithoutRoutine() List {
	return list.Without(func(item Item) bool { return item.Routine })
}

// Without returns a copy of list that neither has nor counts the unwanted items.
func (list List) Without(unwanted func(Item) bool) List {
	items := list.Items
	list.Items = nil
	for _, item := range items {
		if !unwanted(item) {
			list.Items = append(list.Items, item)
			continue
		}
		n := 1
		if item.Partial {
			n = int(item.Count)
		}
		if list.Total -= n; item.Lost != "" {
			list.Lost -= n
		}
	}
	return list
}

// MaxItems is the length of the longest List.
const MaxItems = 50

// An Item merges the actions on one target.
type Item struct {
	Seq     int64  `json:"seq"` // of the first, or of the last change to a file
	Op      string `json:"op"`
	Target  string `json:"target"`
	Detail  string `json:"detail,omitempty"`
	Error   string `json:"error,omitempty"` // set only if all of them failed
	Blocked bool   `json:"blocked,omitempty"`
	Count   int64  `json:"count"`
	// Routine marks what goes without saying, and is left out of a story: a shell that only runs
	// the command, a program or a file that the call names, a tool's cache.
	Routine bool `json:"routine,omitempty"`
	// Finding is the id of the call's first finding about the target.
	Finding string `json:"finding,omitempty"`
	// startedAs is the #! script that this program interprets, if env started it for one.
	startedAs string
	// planted is set by runState.mayBePlanted for a program, and hasGitSettings by
	// isGitSettings for a directory.
	planted, hasGitSettings bool

	// In Effects.Changed, Op is a netchange.Kind or Wrote, and Count is a number of files.
	// The rest is set only there.
	From   string         `json:"from,omitempty"`
	Lost   netchange.Loss `json:"lost,omitempty"`
	Shared bool           `json:"shared,omitempty"`
	// Partial says that the item is not about the directory itself, but counts changes
	// below it that were too many to follow.
	Partial  bool      `json:"partial,omitempty"`
	Versions *Versions `json:"versions,omitempty"`
}

// IsFolded reports whether an item of Effects.Changed stands for the files in a directory.
func (item *Item) IsFolded() bool { return strings.HasSuffix(item.Target, "/") && item.Count > 0 }

// Wrote is the Op of a file that may have been created or modified. Without contents, a rename
// does not say whether its new name was in use.
const Wrote = "wrote"
