package summary

// Effects is the net result of a set of actions, such as those of one tool call.
type Effects struct {
	Events int64 `json:"events"`
	// Commands has an item for each program, by name; Detail is its first command line.
	Commands List `json:"commands,omitzero"`
	// Changed is the net change to each file. All changes inside a generated directory,
	// such as .git or node_modules, are one item, whose Target ends in a slash.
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
}

// The values of Item.Op in Effects.Changed.
const (
	Created  = "created"
	Modified = "modified"
	Deleted  = "deleted"
	Replaced = "wrote" // by a rename, which does not say whether the name was in use
)
