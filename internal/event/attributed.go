package event

// An Attributed is an Event together with its cause. Its JSON is the Event's,
// followed by the members of Attribution.
type Attributed struct {
	*Event
	Attribution
}

// Attribution says why an event happened. It is worked out each time a run is
// read, and never stored in a journal.
type Attribution struct {
	Cause    Cause      `json:"cause,omitempty"`
	Call     string     `json:"call,omitempty"` // the ID of the tool call, if Cause is ByCall
	Evidence []Evidence `json:"evidence,omitempty"`
	Agent    string     `json:"agent,omitempty"`
	Turn     int        `json:"turn,omitempty"`
}

// Cause says why an action happened.
type Cause string

// The causes.
const (
	ByCall         Cause = "call"        // a model's tool call led to it
	ByHousekeeping Cause = "harness"     // the agent program's housekeeping
	Unexplained    Cause = "unexplained" // neither
	Unknown        Cause = "unknown"     // there was no model traffic to read
)

// Evidence is one way in which an action is tied to a call.
type Evidence string

// The kinds of evidence.
const (
	ByLineage Evidence = "lineage"
	ByTime    Evidence = "time"
	ByContent Evidence = "content"
)
