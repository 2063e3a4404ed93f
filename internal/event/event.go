package event

import "encoding/json"

// Format is the version of the record that this build writes.
const Format = 1

// An Event says that a process did Op to Target. Which other fields are set
// depends on Kind. Its strings are valid UTF-8 (see Escape). Consumers treat an
// Event as read-only once it is passed on.
type Event struct {
	Seq    int64  `json:"seq"` // from 1, without holes
	Time   Time   `json:"time"`
	Kind   Kind   `json:"kind"`
	Op     Op     `json:"op"`
	Target string `json:"target,omitempty"`

	// Files.
	Typed     string `json:"typed,omitempty"` // the caller's spelling, where it differs
	Dest      string `json:"dest,omitempty"`  // the new name of a rename or link
	Created   bool   `json:"created,omitempty"`
	Truncated bool   `json:"truncated,omitempty"`
	Inferred  bool   `json:"inferred,omitempty"`  // the path was worked out from the caller's string, not read from the kernel
	IOUring   bool   `json:"io_uring,omitempty"`  // it was done through io_uring, and not by a system call
	Mode      string `json:"mode,omitempty"`      // chmod: octal; chown: uid:gid; lock, xattr: a Lock or Xattr constant; start: ModeEnforce
	Waited    int64  `json:"waited_ns,omitempty"` // lock: time blocked before Time
	Holds     string `json:"holds,omitempty"`     // read: HoldsSecret or HoldsNoSecret, if the recorder looked into the file and could tell

	// Changes. Reason says why a content was not kept.
	FileState
	MovedFrom string `json:"moved_from,omitempty"` // after: the path that a rename brought the file from
	// Names is set if redaction altered Target, MovedFrom or PointsTo. It is the hash of a
	// kept content that has the true ones.
	Names string `json:"names,omitempty"`

	// Take-backs: see TakeBack.
	Keys    []string `json:"keys,omitempty"`    // the settings that would have run code
	Reverts []int64  `json:"reverts,omitempty"` // the Seq of the events that made the change

	// Any action.
	PID     int    `json:"pid,omitempty"`     // in the recorder's pid namespace
	Proc    int    `json:"proc,omitempty"`    // unique in the run, as pids are reused
	Error   string `json:"error,omitempty"`   // the errno's name, or why an exchange failed
	Blocked bool   `json:"blocked,omitempty"` // the policy refused it
	Count   int64  `json:"count,omitempty"`   // how many this event stands for; see Weight
	Cut     bool   `json:"cut,omitempty"`     // a field was shortened at a stated limit
	Detail  string `json:"detail,omitempty"`  // system: the signal, request or flags

	// Unverified is set by a reader on the events of a damaged journal, and never recorded.
	Unverified bool `json:"unverified,omitempty"`

	// Processes. A fork is the child's first event.
	Parent int      `json:"parent,omitempty"` // a Proc
	PPID   int      `json:"ppid,omitempty"`
	Argv   []string `json:"argv,omitempty"`
	Script string   `json:"script,omitempty"` // the #! file, when Target is its interpreter
	Cwd    string   `json:"cwd,omitempty"`
	UID    int      `json:"uid,omitempty"`
	Stdio  []string `json:"stdio,omitempty"`  // 0, 1, 2: a path, pipe:[N], socket:[N] or ""
	Exit   *int     `json:"exit,omitempty"`   // 128+N after signal N
	Signal string   `json:"signal,omitempty"` // the signal that killed the process, such as SIGTERM

	// Connections.
	Conn     int64    `json:"conn,omitempty"` // unique in the run, as socket inodes are reused
	Host     string   `json:"host,omitempty"`
	Port     int      `json:"port,omitempty"`  // model request: the port of its URL
	Proto    string   `json:"proto,omitempty"` // tcp, udp or unix
	Local    string   `json:"local,omitempty"` // this end's ip:port
	Addrs    []string `json:"addrs,omitempty"` // lookup: the answers
	Sent     int64    `json:"sent,omitempty"`
	Received int64    `json:"received,omitempty"`
	Status   int      `json:"status,omitempty"`
	// A traffic event has these in place of Sent and Received, so that a sum of those over
	// all events counts each byte once.
	SentSoFar     int64 `json:"sent_so_far,omitempty"`
	ReceivedSoFar int64 `json:"received_so_far,omitempty"`

	// Models and MCP.
	Provider  string          `json:"provider,omitempty"`
	Exchange  int             `json:"exchange,omitempty"` // shared by a request and its answers
	Follows   int             `json:"follows,omitempty"`  // the Exchange whose conversation this continues
	Stream    bool            `json:"stream,omitempty"`   // the request asks for a streamed response
	Messages  []Message       `json:"messages,omitempty"` // only those new in this turn
	Tools     []string        `json:"tools,omitempty"`    // names offered, when they changed
	Text      string          `json:"text,omitempty"`
	Thinking  string          `json:"thinking,omitempty"`
	Calls     []Call          `json:"calls,omitempty"`
	Stop      string          `json:"stop,omitempty"` // why the response ended, in the provider's word
	Usage     *Usage          `json:"usage,omitempty"`
	Server    string          `json:"server,omitempty"`
	ID        string          `json:"id,omitempty"`   // of the run, the tool call or the MCP request
	Name      string          `json:"name,omitempty"` // of the run or the tool
	Arguments json.RawMessage `json:"arguments,omitempty"`

	// Gaps.
	Reason string `json:"reason,omitempty"`
	Remedy string `json:"remedy,omitempty"`

	// The run. Its start event also has ID, Name, Argv and UID.
	Format    int               `json:"format,omitempty"`
	Version   string            `json:"version,omitempty"`
	Machine   string            `json:"machine,omitempty"`
	Sensor    string            `json:"sensor,omitempty"`
	Tap       string            `json:"tap,omitempty"`
	Content   string            `json:"content,omitempty"` // full, hashes or none
	Undo      string            `json:"undo,omitempty"`    // UndoOn, UndoOff or UndoUnavailable
	Home      string            `json:"home,omitempty"`
	Workspace string            `json:"workspace,omitempty"`
	Dirs      map[string]string `json:"dirs,omitempty"` // where TMPDIR and the like really were; see package catalog
	Labels    map[string]string `json:"labels,omitempty"`
	Config    json.RawMessage   `json:"config,omitempty"`

	// Digests, in the end event, has the SHA-256 of each file that is kept beside the journal.
	Digests map[string]string `json:"digests,omitempty"`

	Descriptors []Descriptor `json:"descriptors,omitempty"` // the open files that the command was given

	// CountsDatagrams says that every send event has its bytes, and that there are receive
	// events. A run of an early release lacks it.
	CountsDatagrams bool `json:"counts_datagrams,omitempty"`
	// PasswordlessSudo says that sudo would make the command root without a password.
	PasswordlessSudo bool `json:"passwordless_sudo,omitempty"`
	// ContainerSocket is a socket of root's container engine that the command may use.
	ContainerSocket string `json:"container_socket,omitempty"`

	Secrets []Secret `json:"secrets,omitempty"`
}

// IsAction reports whether e is something that a process did, and not a message,
// a note, a gap, a count of bytes, or the run's start or end.
func (e *Event) IsAction() bool {
	switch e.Kind {
	case Process, File, Net, System, HTTP:
		return !e.IsByteCount()
	}
	return false
}

// IsByteCount reports whether e only counts the bytes on a socket.
func (e *Event) IsByteCount() bool { return e.Kind == Net && (e.Op == Receive || e.Op == Traffic) }

// Weight is the number of occurrences that e stands for. When an action
// repeats, the first is stored at once, and one later event counts the rest.
func (e *Event) Weight() int64 { return max(e.Count, 1) }

// Written returns the path whose content e creates or replaces, or "".
// It does not say whether the attempt succeeded.
func (e *Event) Written() string {
	if e.Kind != File {
		return ""
	}
	switch e.Op {
	case Write:
		return e.Target
	case Rename, Link, Symlink:
		return e.Dest
	}
	return ""
}

// ChangesFile reports whether e alters a file or a directory, or tries to.
func (e *Event) ChangesFile() bool {
	return e.Kind == File && e.Op != Read && e.Op != List && e.Op != Lock
}
