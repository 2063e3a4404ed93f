// Package protocol is what a launcher and its recorder say to each other: lines
// of JSON, over any stream. The recorder may be root and the launcher anyone, so
// no message says who is speaking; the socket's peer credentials do.
//
// The launcher sends a Request and reads Started. It then sends Orders, some of
// which have a Reply, until one has Finish set.
package protocol

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"tattle/internal/capture/pipeline"
	"tattle/internal/event"
)

// Version changes when an old recorder would misread a new launcher.
const Version = 1

// MaxMessage is the size of the longest message.
const MaxMessage = 16 << 20

// The names of sensors and taps. Auto leaves the choice to the recorder.
const (
	Auto   = "auto"
	EBPF   = "ebpf"
	Ptrace = "ptrace"
	Uprobe = "uprobe"
	Proxy  = "proxy"
	Off    = "off"
)

// A Request asks for a run to be recorded. Its paths and arguments have been
// through event.Escape, as JSON holds only UTF-8.
type Request struct {
	Version int
	// Probe asks only whether eBPF would work, which Started.Error answers.
	Probe bool

	// PID is the caller's child, held at the gate, unless Attach is set. An
	// attachment is to PID with its descendants, or else to Cgroup.
	PID    int
	Attach bool
	Cgroup string

	Sensor, Tap, Content string
	// Guest says that this is a microVM, whose processor may be emulated.
	Guest bool

	// Store is written with the caller's rights. If Protect is set, a recorder
	// with more rights than the caller uses its own store instead.
	Store   string
	Protect bool

	Name, Release   string // of the run, and of the launcher's build
	Labels          map[string]string
	Argv            []string
	Home, Workspace string
	Dirs            map[string]string // as catalog.Dirs returns them
	Config          json.RawMessage
	Env             []string // searched for secrets, and never stored

	// Enforce says that the launcher has confined the process, and asks for denied
	// commands to be refused. Hidden lists the paths that it has covered.
	Enforce bool
	Hidden  []string
}

// Started answers a Request.
type Started struct {
	// WantProxy comes alone. It asks for an Order with Proxy, and the answer follows that.
	WantProxy bool

	Error       string
	ID, Store   string
	Sensor, Tap string
	Enforced    bool     // an older recorder would pass over Request.Enforce
	Cgroup      string   // made for the run, if any
	Steps       []Step   // for the held process to take before its exec
	Notices     []string // what the user should know about the choices made
}

// A Step is a gate.Step.
type Step struct{ Name, Arg string }

// An Order has one of its fields set.
type Order struct {
	Proxy  string       `json:",omitempty"` // the address of the launcher's proxy
	Batch  *event.Batch `json:",omitempty"` // from that proxy
	Census bool         `json:",omitempty"` // its Reply lists the living processes
	Finish *Finish      `json:",omitempty"` // its Reply comes once nothing is left behind
}

// Finish ends the recording.
type Finish struct {
	Exit *int // the command's status, if the launcher knows it
}

// A Reply answers an Order.
type Reply struct {
	Error  string
	Living []pipeline.Process
}

// A Conn carries messages. Send is safe for concurrent use; Receive is not.
type Conn struct {
	stream io.ReadWriteCloser
	lines  *bufio.Scanner
	mu     sync.Mutex
}

// NewConn speaks the protocol on stream, and owns it.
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

// Receive reads one message. It returns io.EOF once the other end has gone.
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
