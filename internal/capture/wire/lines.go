package wire

import "bytes"

// A LineSplitter splits a process's standard input or output into lines, and delivers those that
// may be JSON-RPC messages: lines that start with { or [. Other lines are skipped without
// being buffered.
type LineSplitter struct {
	buf      buffer
	deliver  func(Message)
	skipping bool
}

// NewLineSplitter returns a splitter that reserves the memory for an incomplete line from budget.
func NewLineSplitter(budget *Budget, deliver func(Message)) *LineSplitter {
	return &LineSplitter{buf: newBuffer(budget, "a message", MaxMessage), deliver: deliver}
}

// Feed reads p, and delivers each line that p completes. A line longer than MaxMessage is
// delivered as an error.
func (l *LineSplitter) Feed(p []byte) {
	for len(p) > 0 {
		part, rest, ended := bytes.Cut(p, []byte{'\n'})
		if !l.skipping && len(l.buf.data) == 0 {
			part = trimPadding(part)
			l.skipping = len(part) > 0 && part[0] != '{' && part[0] != '['
		}
		if !l.skipping {
			if err := l.buf.write(part); err != nil {
				l.Reset()
				l.skipping = true
				l.deliver(Message{Err: err})
			}
		}
		if p = rest; ended {
			if len(l.buf.data) > 0 {
				l.deliver(Message{Data: l.buf.data})
			}
			l.Reset()
		}
	}
}

// Reset discards the incomplete line.
func (l *LineSplitter) Reset() {
	l.buf.reset()
	l.skipping = false
}
