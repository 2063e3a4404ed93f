package event

import "encoding/json"

// A Raw is an event as a sensor, tap or decoder reports it. It may hold secrets.
// Fields without a comment mean the same as in Event.
//
// Paths, arguments and host names are the kernel's bytes, which need not be
// UTF-8. The conversation fields come from JSON, and their decoder has already
// passed them through Escape.
type Raw struct {
	Time   MonoTime
	Kind   Kind
	Op     Op
	Target string

	// Files.
	Typed     string
	Dest      string
	Created   bool
	Truncated bool
	Inferred  bool
	IOUring   bool
	Mode      string
	Waited    int64

	// Changes.
	FileState
	MovedFrom string

	// Any action.
	PID     int // 0 where only Socket or Local identifies the process
	Error   string
	Blocked bool
	Count   int64
	Cut     bool
	Detail  string

	// Processes.
	PPID   int
	Argv   []string
	Script string
	Cwd    string
	UID    int
	Stdio  []string
	Exit   *int
	Signal string

	// Connections.
	Socket   int64 // the socket's inode number, which the kernel reuses
	Host     string
	Port     int
	Proto    string
	Local    string
	Addrs    []string
	Sent     int64
	Received int64
	Status   int

	SentSoFar, ReceivedSoFar int64

	// Conversations with models and MCP servers.
	Provider  string
	Exchange  int
	Follows   int
	Stream    bool
	Messages  []Message
	Tools     []string
	Text      string
	Thinking  string
	Calls     []Call
	Stop      string
	Usage     *Usage
	Server    string
	ID        string
	Name      string
	Arguments json.RawMessage `json:",omitempty"` // or nil would be decoded as the text "null"

	// Gaps.
	Reason string
	Remedy string

	// Payload is data that the process sent, such as headers and bodies. It is
	// searched for secrets and never stored.
	Payload []Payload
}

// A Payload is one part of what a process sent.
type Payload struct {
	Part string // "header" or "body"
	Name string // a header's name, in lower case
	Data string
}

// Weight is the number of occurrences that r stands for.
func (r *Raw) Weight() int64 { return max(r.Count, 1) }

// Event returns r as an Event, with its strings escaped. The fields that depend
// on the rest of the run (Seq, Time, Proc, Parent and Conn) are left for the
// caller to set. The result shares r's slices.
func (r *Raw) Event() Event {
	e := Event{
		Kind: r.Kind, Op: r.Op, Target: Escape(r.Target),

		Typed: Escape(r.Typed), Dest: Escape(r.Dest), Created: r.Created, Truncated: r.Truncated,
		Inferred: r.Inferred, IOUring: r.IOUring, Mode: r.Mode, Waited: r.Waited,

		FileState: r.FileState, MovedFrom: Escape(r.MovedFrom),

		PID: r.PID, Error: r.Error, Blocked: r.Blocked, Count: r.Count, Cut: r.Cut, Detail: Escape(r.Detail),

		PPID: r.PPID, Argv: EscapeAll(r.Argv), Script: Escape(r.Script), Cwd: Escape(r.Cwd), UID: r.UID,
		Stdio: EscapeAll(r.Stdio), Exit: r.Exit, Signal: r.Signal,

		Host: Escape(r.Host), Port: r.Port, Proto: r.Proto, Local: r.Local, Addrs: r.Addrs,
		Sent: r.Sent, Received: r.Received, Status: r.Status, SentSoFar: r.SentSoFar, ReceivedSoFar: r.ReceivedSoFar,

		Provider: r.Provider, Exchange: r.Exchange, Follows: r.Follows, Stream: r.Stream, Messages: r.Messages, Tools: r.Tools,
		Text: r.Text, Thinking: r.Thinking, Calls: r.Calls, Stop: r.Stop, Usage: r.Usage,
		Server: r.Server, ID: r.ID, Name: r.Name, Arguments: r.Arguments,

		Reason: r.Reason, Remedy: r.Remedy,
	}
	e.PointsTo = Escape(r.PointsTo)
	return e
}
