package event

// Kind is the family of an event.
type Kind string

// The kinds of event.
const (
	Run     Kind = "run"
	Process Kind = "process"
	File    Kind = "file"
	Change  Kind = "change"
	Net     Kind = "net"
	System  Kind = "system"
	HTTP    Kind = "http"
	Model   Kind = "model"
	MCP     Kind = "mcp"
	Note    Kind = "note"
	Gap     Kind = "gap"
)

// Op is what was done. For HTTP it is the request's method.
type Op string

// The operations, grouped by kind.
const (
	Start Op = "start"
	End   Op = "end"

	Fork Op = "fork"
	Exec Op = "exec"
	Exit Op = "exit"

	Read    Op = "read"
	Write   Op = "write"
	List    Op = "list"
	Delete  Op = "delete"
	Rename  Op = "rename"
	Link    Op = "link"
	Symlink Op = "symlink"
	Mkdir   Op = "mkdir"
	Chmod   Op = "chmod"
	Chown   Op = "chown"
	Xattr   Op = "xattr"
	Lock    Op = "lock"

	// Before is the state of a path that a process is about to change, or to try to.
	// After is its state once that process, and any that overlapped with it, have finished.
	Before Op = "before"
	After  Op = "after"

	Connect Op = "connect"
	Send    Op = "send"
	Listen  Op = "listen"
	Accept  Op = "accept"
	Lookup  Op = "lookup"
	Close   Op = "close"
	// Receive is a datagram that came to a UDP socket that is not connected. Target is
	// its sender, or "" if the program did not ask for that.
	Receive Op = "receive"
	// Traffic gives the bytes that an open connection has moved so far.
	Traffic Op = "traffic"

	Signal    Op = "signal"
	Ptrace    Op = "ptrace"
	Setuid    Op = "setuid"
	Mount     Op = "mount"
	Namespace Op = "namespace"
	Module    Op = "module"
	BPF       Op = "bpf"

	Request  Op = "request"
	Response Op = "response"
	// ToolCall is an MCP call, or the moment at which one tool call of a model's
	// response is complete: tools start while the response is still streaming.
	// It has ID, Name and Arguments, and the Response repeats it in Calls.
	ToolCall Op = "call"
	Result   Op = "result"

	Hook   Op = "hook"
	Review Op = "review"
	// Restored says that the run removed or replaced its journal or the store's key, and
	// that the recorder saved it again.
	Restored Op = "restored"
	// TakeBack says that tattle took back a change to Target at the end of an enforced run or,
	// if Error is set, that it could not. Detail says why the change could not stay.
	TakeBack Op = "take_back"

	Lost   Op = "lost"
	Unread Op = "unread"
	Cut    Op = "cut"
	// Damaged is added by a reader, after the events of a journal that fails its check.
	Damaged Op = "damaged"
)

// Ops lists the operations of each kind but HTTP, whose methods are open-ended.
var Ops = map[Kind][]Op{
	Run:     {Start, End},
	Process: {Fork, Exec, Exit},
	File:    {Read, Write, List, Delete, Rename, Link, Symlink, Mkdir, Chmod, Chown, Xattr, Lock},
	Change:  {Before, After},
	Net:     {Connect, Send, Listen, Accept, Lookup, Close, Receive, Traffic},
	System:  {Signal, Ptrace, Setuid, Mount, Namespace, Module, BPF},
	HTTP:    nil,
	Model:   {Request, ToolCall, Response},
	MCP:     {ToolCall, Result},
	Note:    {Hook, Review, Restored, TakeBack},
	Gap:     {Lost, Unread, Cut, Damaged},
}

// ModeEnforce is the Mode of the start event of a run whose policy was enforced.
const ModeEnforce = "enforce"

// The values of a TakeBack's Detail.
const (
	DetailRunsCode  = "runs_code" // the path is in files.take_back, and the change would run code
	DetailProtected = "protected" // the policy forbids any change to the path
)

// The values of a net event's Detail.
const (
	DetailStillOpen     = "still open"          // close: the connection outlasted the recording
	DetailRepliesUnseen = "replies not counted" // send: the sensor cannot see what the socket receives
)

// UncountedBytes is the Target of the gap for bytes that a sensor could not count.
const UncountedBytes = "byte counts"

// The modes of a Lock.
const (
	LockShared    = "shared"
	LockExclusive = "exclusive"
	LockRelease   = "release"
)

// The values of Holds.
const (
	HoldsSecret   = "secret"
	HoldsNoSecret = "no-secret"
)

// TraceLabel is the label that holds the W3C TRACEPARENT that a run was started with.
const TraceLabel = "traceparent"

// The modes of an Xattr event.
const (
	XattrSet    = "set"
	XattrRemove = "remove"
)

// Dropped stands for a prompt that --content kept out of a command line or a stored config.
const Dropped = "[dropped]"

// LeftRunning is the Reason of the gap for a process that outlived the recording.
const LeftRunning = "it was still running when the recording ended"

// The Reasons of the gaps for calls that failed because the run's calls were held.
const (
	SecondListener  = "a program's request for a seccomp listener failed with EBUSY, because undo uses the only one"
	HoldInterrupted = "a signal made a call fail with EINTR while it was held for undo, as can happen in a traced process"
)
