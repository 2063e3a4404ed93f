package wire

import (
	"bytes"
	"io"
	"iter"
)

// maxQueued bounds the input that is queued while a parser waits for the other direction.
// Beyond it, the wait ends although its condition is not met.
const maxQueued = 1 << 20

// A pushReader lets an ordinary blocking parser read input that is pushed to it. The
// parser is a coroutine: it runs only inside write, wake and close, and yields when it has
// consumed the input.
type pushReader struct {
	data   []byte // input that the parser has not consumed
	closed bool

	condition func() bool // the condition that the parser waits for in waitUntil, or nil
	queued    *Budget     // counts data during that wait

	yield  func(struct{}) bool
	resume func() (struct{}, bool)

	done bool
	err  error // what the parser returned
}

func newPushReader(budget *Budget, parse func(*pushReader) error) *pushReader {
	p := &pushReader{queued: budget.Child("queued input", maxQueued)}
	// Pull's stop function is not needed, as close runs the parser to its end.
	p.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
		p.yield = yield
		p.err = parse(p)
		p.done = true
	})
	return p
}

// write runs the parser over data, or queues a copy if the parser is waiting. It does not
// retain data.
func (p *pushReader) write(data []byte) {
	if p.done || len(data) == 0 {
		return
	}
	if p.condition == nil {
		p.data = data
	} else if p.data = append(p.data, data...); p.queued.Reserve(len(data)) == nil {
		return
	}
	p.run()
}

// wake resumes the parser if the condition that it waits for now holds, and reports
// whether it did so.
func (p *pushReader) wake() bool {
	if p.condition == nil || !p.condition() {
		return false
	}
	p.run()
	return true
}

// close ends the input, and runs the parser until it returns.
func (p *pushReader) close() {
	p.closed = true
	p.run()
}

// run resumes the parser until it needs more input, returns, or waits with a queue that
// fits the budget.
func (p *pushReader) run() {
	for {
		p.queued.Release()
		p.resume()
		if p.condition == nil {
			p.data = nil
			return
		}
		if p.queued.Reserve(len(p.data)) == nil {
			p.data = bytes.Clone(p.data)
			return
		}
	}
}

// Only the parser calls the methods below.

// waitUntil suspends the parser until ready reports true, the queue of input is full, or
// the input ends.
func (p *pushReader) waitUntil(ready func() bool) {
	if !p.closed && !ready() {
		p.condition = ready
		p.yield(struct{}{})
		p.condition = nil
	}
}

// more waits for input, and reports whether there is any.
func (p *pushReader) more() bool {
	for len(p.data) == 0 && !p.closed {
		p.yield(struct{}{})
	}
	return len(p.data) > 0
}

// next consumes up to n bytes. They are valid until the next read.
func (p *pushReader) next(n int64) ([]byte, error) {
	if !p.more() {
		return nil, io.EOF
	}
	part := p.data[:min(n, int64(len(p.data)))]
	p.data = p.data[len(part):]
	return part, nil
}

func (p *pushReader) Read(to []byte) (int, error) {
	part, err := p.next(int64(len(to)))
	return copy(to, part), err
}

// ReadByte keeps decompressors from adding a buffer, which would read ahead.
func (p *pushReader) ReadByte() (byte, error) {
	part, err := p.next(1)
	if err != nil {
		return 0, err
	}
	return part[0], nil
}

// readFull reads exactly len(to) bytes.
func (p *pushReader) readFull(to []byte) error {
	if _, err := io.ReadFull(p, to); err != nil {
		return ErrAborted
	}
	return nil
}

// copyN passes the next n bytes to write, in pieces as they arrive.
func (p *pushReader) copyN(n int64, write func([]byte) error) error {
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

// readLine appends a line to buf, and returns it without its LF or CRLF.
func (p *pushReader) readLine(buf *buffer) ([]byte, error) {
	start := len(buf.data)
	for p.more() {
		part, rest, complete := bytes.Cut(p.data, []byte{'\n'})
		p.data = rest
		if err := buf.write(part); err != nil {
			return nil, err
		}
		if complete {
			return bytes.TrimSuffix(buf.data[start:], []byte{'\r'}), nil
		}
	}
	return nil, ErrAborted
}
