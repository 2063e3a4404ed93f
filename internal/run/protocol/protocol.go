// Package protocol defines the messages between a launcher and its recorder: lines of
// JSON, over any stream. The recorder may be root and the launcher any user, so no
// message identifies its sender; the socket's peer credentials do.
//
// The launcher sends a Request and reads Started, once it has answered each one that only
// holds a Call. It then sends Commands, some of which
// have a Reply, until it sends one with Finish set.
package protocol

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"tattle/internal/capture/pipeline"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
)

// Version is the protocol's version. Raise it with any change to a message: a recorder
// refuses a Request of another version, so neither side ever ignores a field.
const Version = 6

// MaxMessage is the size of the longest message.
const MaxMessage = 16 << 20

// The names of sensors and taps. A sensor's name is also its backend's. Auto leaves the
// choice to the recorder.
const (
	Auto   = "auto"
	EBPF   = "ebpf"
	Ptrace = "ptrace"
	Uprobe = "uprobe"
	Keys   = "proxy" // the key tap, under its published name
	Off    = "off"
)

// A Request asks for a run to be recorded. Its paths and arguments are escaped with
// event.Escape, because JSON holds only UTF-8.
type Request struct {
	Version int
	Release string // of the launcher's build
	// Probe starts no run. It asks whether eBPF would work, and Started.Error says why
	// not. If PID is set, it asks instead whether that process's calls could be held, and
	// the process may be killed.
	Probe bool

	// PID is the caller's child, which is held before its exec, unless Attach is set.
	// Attach records PID with its descendants, or Cgroup if that is set.
	PID    int
	Attach bool
	Cgroup string

	Sensor, Tap, Content string
	// Guest is set inside a microVM, whose processor may be emulated.
	Guest bool

	// Store is written with the caller's privileges. If Protect is set, a recorder that
	// is more privileged than the caller uses the caller's protected store instead.
	Store   string
	Protect bool
	// PasswordlessSudo, ContainerSocket and Descriptors are for the start event.
	PasswordlessSudo bool
	ContainerSocket  string
	Descriptors      []event.Descriptor

	Name            string
	Labels          map[string]string
	Argv            []string
	Home, Workspace string
	Dirs            map[string]string // as catalog.Dirs returns them
	Config          json.RawMessage
	Env             []string // searched for secrets, and never stored

	// Enforce says that the launcher has sandboxed the process, and asks the recorder to
	// refuse the commands that the policy denies, and to check the calls that change files.
	// Hidden lists the paths that the sandbox hides.
	Enforce bool
	Hidden  []string
	// Protected and Reserved are as in callcheck.Options.
	Protected, Reserved []string

	Undo Undo

	// Description is for the run's own processes. The recorder completes it, and trusts none of it.
	Description Description
}

// A Description tells a process how the run that it is in is recorded, so that a `tattle run`
// there can tell whether to join that run would honour its flags.
type Description struct {
	// The recorder sets these. A guest's recorder knows neither ID nor Store.
	ID, Store   string
	Sensor, Tap string
	Privileged  bool // the recorder is root

	Name              string
	Labels            map[string]string
	Content           string
	Enforce, VM, Undo bool
	// Defaults are the default flags that the run started with, as FLAG=VALUE, even those that its
	// command line overrode.
	Defaults []string
	Configs  []string // the digest of each config file
	// Policy is what the run enforces, or else is judged by. It is nil if it is not known.
	Policy *config.Policy
	Roots  policy.Roots
}

// Undo asks for the contents of changed files to be kept. The zero value asks for none.
type Undo struct {
	// Dir is the store of kept contents, which is written with the caller's privileges.
	Dir string
	// Guarded lists what the run may not destroy: Dir, the default store, and the symbolic
	// links that lead to them.
	Guarded []string
	// Failure says why Dir cannot be used.
	Failure string
}

// Started answers a Request.
type Started struct {
	// Version is the protocol version of the recorder or daemon that answers. Version 1
	// had no such field, and reads as 0.
	Version int
	// WrongVersion says that the Request was refused, and nothing was started, because
	// the launcher's protocol version or release is not the recorder's.
	WrongVersion bool
	Release      string // the daemon's, if WrongVersion is set

	// Call, if set, is an execgate.Call for the held process to perform now. The launcher
	// sends its CallResult, and another Started follows.
	Call *Step `json:",omitempty"`

	Error       string
	ID, Store   string
	Sensor, Tap string
	Cgroup      string   // the cgroup that was created for the run, if any
	Steps       []Step   // for the held process to run before its exec
	Notices     []string // what the user should know about the choice of sensor and tap
	Fallback    string   // why Auto did not give the best sensor, if it did not
	// SudoCache says that the run is protected, and that sudo may remember the caller's
	// password.
	SudoCache bool
}

// Result returns the answer to a Request that starts no run: one that failed with err,
// or a probe, for which err may be nil.
func Result(err error) Started {
	started := Started{Version: Version}
	if err != nil {
		started.Error = err.Error()
	}
	return started
}

// A Step is an execgate.Step.
type Step struct{ Name, Arg string }

// A CallResult answers Started.Call.
type CallResult struct {
	Value, Errno int
	Exited       bool // the held process has gone
}

// A Command is a message from the launcher during a run. One of its fields is set.
type Command struct {
	ListProcesses bool    `json:",omitempty"` // its Reply has Processes
	Sync          bool    `json:",omitempty"` // its Reply comes when every event so far is in the journal
	Broker        bool    `json:",omitempty"` // the answer is the broker's socket, from SendFile; once, in an enforced run
	Stop          bool    `json:",omitempty"` // its Reply comes when nothing more is observed, and all that was is in the journal
	Finish        *Finish `json:",omitempty"` // its Reply comes when the journal is sealed and all is cleaned up
}

// Finish ends the recording.
type Finish struct {
	Exit *int // the command's status, if the launcher knows it
	// TakeBacks are the notes and the change events of what the launcher took back after Stop.
	TakeBacks []event.Event `json:",omitempty"`
}

// A Reply answers a Command.
type Reply struct {
	Error     string
	Processes []pipeline.Process // those of the run that have not exited
}

// A Conn carries messages. Send is safe for concurrent use; Receive is not.
type Conn struct {
	stream io.ReadWriteCloser
	lines  *bufio.Scanner
	mu     sync.Mutex
}

// NewConn returns a Conn that owns stream.
func NewConn(stream io.ReadWriteCloser) *Conn {
	c := &Conn{stream: stream, lines: bufio.NewScanner(stream)}
	c.lines.Buffer(nil, MaxMessage)
	return c
}

// Send writes one message.
func (c *Conn) Send(message any) error {
	line, err := json.Marshal(message)
	if err != nil {
		return fmt.Errorf("encode message: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err = c.stream.Write(append(line, '\n'))
	return err
}

// Receive reads one message. It returns io.EOF once the peer has closed the stream.
func (c *Conn) Receive(message any) error {
	if !c.lines.Scan() {
		switch err := c.lines.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			return fmt.Errorf("a message is longer than %d bytes", MaxMessage)
		case err != nil:
			return err
		}
		return io.EOF
	}
	if err := json.Unmarshal(c.lines.Bytes(), message); err != nil {
		return fmt.Errorf("decode message: %w", err)
	}
	return nil
}

// Close closes the stream.
func (c *Conn) Close() error { return c.stream.Close() }
