// Package channel is the protocol between a host and its guest: frames on one virtio-serial
// port. A frame is a one-byte Kind, a four-byte big-endian length, and a payload of that length.
package channel

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"io"
	"sync"
)

// MaxFrame is the size of the largest payload.
const MaxFrame = 4 << 20

// A Kind says what a frame carries.
type Kind byte

// The frames that the host sends. "A number" is a payload that SendNumber writes.
const (
	PlanFrame   Kind = iota + 1 // a Plan; always first
	Stdin                       // input, or empty for EOF; the host then waits for StdinAck
	Signal                      // a number: the signal to send to the command
	Resize                      // a number: the terminal's rows<<16 | columns
	CloseOutput                 // a number: the Kind of an output whose reader on the host has gone
	Stop                        // end the command with SIGTERM, and then SIGKILL
)

// The frames that the guest sends. A stream may be split between frames at any byte.
const (
	Heartbeat     Kind = iota + 64 // once a second; the first asks for the Plan
	StdinAck                       // the last Stdin has been written to the command
	Stdout                         // a stream
	Stderr                         // a stream
	Terminal                       // a stream: what the guest's terminal shows
	Events                         // a stream of JSON lines, from the recorder
	Syscalls                       // a stream, in the format of package syscalls
	Changes                        // a stream, in the format of package changes
	Suspended                      // the command was suspended
	Failed                         // text: why the guest cannot go on; always last
	Exited                         // a number: the command's wait status; always last
	Checkpoint                     // a stream, like Changes, that is sent while the command runs
	CheckpointEnd                  // a number: 1 if the Checkpoint stream so far is whole, or 0; the next starts afresh
)

// A Conn carries frames. Sending is safe for concurrent use; Receive is not.
type Conn struct {
	in      *bufio.Reader
	payload []byte

	mu    sync.Mutex
	out   io.Writer
	frame []byte
}

// New returns a Conn that reads and writes port.
func New(port io.ReadWriter) *Conn { return &Conn{in: bufio.NewReaderSize(port, 64<<10), out: port} }

// Send writes one frame.
func (c *Conn) Send(kind Kind, payload []byte) error {
	if len(payload) > MaxFrame {
		return fmt.Errorf("a message of %d bytes is too long", len(payload))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.frame = append(binary.BigEndian.AppendUint32(append(c.frame[:0], byte(kind)), uint32(len(payload))), payload...)
	_, err := c.out.Write(c.frame)
	return err
}

// SendNumber writes a frame whose payload is n, as four big-endian bytes.
func (c *Conn) SendNumber(kind Kind, n int) error {
	return c.Send(kind, binary.BigEndian.AppendUint32(nil, uint32(n)))
}

// Number decodes a payload that SendNumber wrote. It returns -1 for one of another size.
func Number(payload []byte) int {
	if len(payload) != 4 {
		return -1
	}
	return int(binary.BigEndian.Uint32(payload))
}

// Receive reads one frame, whose payload is valid until the next call.
func (c *Conn) Receive() (Kind, []byte, error) {
	var head [5]byte
	if _, err := io.ReadFull(c.in, head[:]); err != nil {
		return 0, nil, err
	}
	size := int(binary.BigEndian.Uint32(head[1:]))
	if size > MaxFrame {
		return 0, nil, fmt.Errorf("a message of %d bytes is too long", size)
	}
	if size > cap(c.payload) {
		c.payload = make([]byte, size)
	}
	_, err := io.ReadFull(c.in, c.payload[:size])
	return Kind(head[0]), c.payload[:size], err
}

// Stream returns a writer whose bytes go out in frames of one kind.
func (c *Conn) Stream(kind Kind) io.Writer { return stream{c, kind} }

type stream struct {
	conn *Conn
	kind Kind
}

func (s stream) Write(p []byte) (n int, err error) {
	const maxChunk = 64 << 10 // so that one large write does not delay the other streams
	for n < len(p) {
		size := min(len(p)-n, maxChunk)
		if err := s.conn.Send(s.kind, p[n:n+size]); err != nil {
			return n, err
		}
		n += size
	}
	return n, nil
}

// SendPlan writes the PlanFrame. The plan is encoded with gob, which is not safe on hostile
// input: only the guest decodes it, and the guest trusts the host.
func (c *Conn) SendPlan(p *Plan) error {
	var b bytes.Buffer
	if err := gob.NewEncoder(&b).Encode(p); err != nil {
		return err
	}
	return c.Send(PlanFrame, b.Bytes())
}

// ReceivePlan reads the PlanFrame.
func (c *Conn) ReceivePlan() (*Plan, error) {
	_, payload, err := c.Receive()
	if err != nil {
		return nil, err
	}
	p := new(Plan)
	return p, gob.NewDecoder(bytes.NewReader(payload)).Decode(p)
}
