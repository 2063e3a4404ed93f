package wire

import (
	"bytes"
	"io"
	"iter"
)

// maxHeld bounds the input that piles up while a pipe waits for the other
// direction. Past it, the parser goes on with what it knows.
const maxHeld = 1 << 20

// A pipe lets an ordinary blocking parser read input that is pushed to it. The
// parser is a coroutine: it runs only inside write, wake and close, and gives
// control back when it has used up the input.
type pipe struct {
	data   []byte
	closed bool

	until func() bool // what the parser waits for, other than input
	held  *Budget

	pause  func(struct{}) bool
	resume func() (struct{}, bool)

	done bool
	err  error // what the parser returned
}

func newPipe(budget *Budget, parse func(*pipe) error) *pipe {
	p := &pipe{held: budget.Part("early bytes", maxHeld)}
	// close runs the parser to its end, which leaves nothing for stop to do.
	p.resume, _ = iter.Pull(func(pause func(struct{}) bool) {
		p.pause = pause
		p.err = parse(p)
		p.done = true
	})
	return p
}

// write runs the parser over data, which it does not keep.
func (p *pipe) write(data []byte) {
	if p.done || len(data) == 0 {
		return
	}
	if p.until == nil {
		p.data = data
	} else if p.data = append(p.data, data...); p.held.Take(len(data)) == nil {
		return
	}
	p.run()
}

// wake resumes a parser whose wait is over, and reports whether there was one.
func (p *pipe) wake() bool {
	if p.until == nil || !p.until() {
		return false
	}
	p.run()
	return true
}

// close ends the input, and runs the parser until it returns.
func (p *pipe) close() {
	p.closed = true
	p.run()
}

func (p *pipe) run() {
	for {
		p.held.Free()
		p.resume()
		if p.until == nil {
			p.data = nil
			return
		}
		if p.held.Take(len(p.data)) == nil {
			p.data = bytes.Clone(p.data)
			return
		}
	}
}

// The methods below are the parser's.

// await holds the input back until ready reports true, too much of it piles up,
// or it ends.
func (p *pipe) await(ready func() bool) {
	if !p.closed && !ready() {
		p.until = ready
		p.pause(struct{}{})
		p.until = nil
	}
}

// more waits for input, and reports whether there is any.
func (p *pipe) more() bool {
	for len(p.data) == 0 && !p.closed {
		p.pause(struct{}{})
	}
	return len(p.data) > 0
}

// next consumes up to n bytes. They are valid until the next read.
func (p *pipe) next(n int64) ([]byte, error) {
	if !p.more() {
		return nil, io.EOF
	}
	part := p.data[:min(n, int64(len(p.data)))]
	p.data = p.data[len(part):]
	return part, nil
}

func (p *pipe) Read(to []byte) (int, error) {
	part, err := p.next(int64(len(to)))
	return copy(to, part), err
}

// ReadByte keeps decompressors from adding a buffer, which would read ahead.
func (p *pipe) ReadByte() (byte, error) {
	part, err := p.next(1)
	if err != nil {
		return 0, err
	}
	return part[0], nil
}

// fill reads exactly len(to) bytes.
func (p *pipe) fill(to []byte) error {
	if _, err := io.ReadFull(p, to); err != nil {
		return ErrAborted
	}
	return nil
}

// pass hands the next n bytes to write, piece by piece.
func (p *pipe) pass(n int64, write func([]byte) error) error {
	for n > 0 {
		part, err := p.next(n)
		if err != nil {
			return ErrAborted
		}
		if err := write(part); err != nil {
			return err
		}
		n -= int64(len(part))
	}
	return nil
}

func discard([]byte) error { return nil }

// line appends a line to buf, and returns it without its LF or CRLF.
func (p *pipe) line(buf *buffer) ([]byte, error) {
	start := len(buf.data)
	for p.more() {
		part, rest, whole := bytes.Cut(p.data, []byte{'\n'})
		p.data = rest
		if err := buf.write(part); err != nil {
			return nil, err
		}
		if whole {
			return bytes.TrimSuffix(buf.data[start:], []byte{'\r'}), nil
		}
	}
	return nil, ErrAborted
}
