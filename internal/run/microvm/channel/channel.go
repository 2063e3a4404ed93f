// Package channel is all that a host and its guest say to each other: frames on
// one virtio-serial port. A frame is a Kind, a length in four big-endian bytes,
// and that many bytes.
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

// MaxFrame is the most bytes that a frame carries.
const MaxFrame = 4 << 20

// A Kind says what a frame carries.
type Kind byte

// From the host.
const (
	Begin  Kind = iota + 1 // a Plan; always first
	Stdin                  // bytes, or none at the end; the next waits for Taken
	Signal                 // a number, for the command
	Resize                 // a number: the terminal's rows<<16 | columns
	Unread                 // a number: the Kind of an output that nobody reads any more
	Stop                   // end the command, by force if need be
)

// From the guest. Those that are streams may be cut anywhere.
const (
	Alive    Kind = iota + 64 // once a second; the first asks for the Plan
	Taken                     // the last Stdin has been passed on
	Stdout                    // a stream
	Stderr                    // a stream
	Terminal                  // a stream: what the guest's terminal shows
	Events                    // a stream of JSON lines, from the recorder
	Syscalls                  // a stream, as package syscalls has it
	Changes                   // a stream, as package changes has it
	Stopped                   // the command was suspended
	Failed                    // text: why the guest cannot go on; always last
	Exited                    // a number: the command's status; always last
)

// A Conn carries frames. Sending is safe for concurrent use; Receive is not.
type Conn struct {
	in      *bufio.Reader
	payload []byte

	mu    sync.Mutex
	out   io.Writer
	frame []byte
}

// New speaks on port.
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

// SendNumber writes a frame for Number to read.
func (c *Conn) SendNumber(kind Kind, n int) error {
	return c.Send(kind, binary.BigEndian.AppendUint32(nil, uint32(n)))
}

// Number reads what SendNumber wrote. Anything else is -1.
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
	const piece = 64 << 10 // lets the other streams have their turn
	for n < len(p) {
		size := min(len(p)-n, piece)
		if err := s.conn.Send(s.kind, p[n:n+size]); err != nil {
			return n, err
		}
		n += size
	}
	return n, nil
}

// SendPlan writes the Begin frame. Only the guest decodes gob, as it trusts the host.
func (c *Conn) SendPlan(p *Plan) error {
	var b bytes.Buffer
	if err := gob.NewEncoder(&b).Encode(p); err != nil {
		return err
	}
	return c.Send(Begin, b.Bytes())
}

// ReceivePlan reads the Begin frame.
func (c *Conn) ReceivePlan() (*Plan, error) {
	_, payload, err := c.Receive()
	if err != nil {
		return nil, err
	}
	p := new(Plan)
	return p, gob.NewDecoder(bytes.NewReader(payload)).Decode(p)
}
