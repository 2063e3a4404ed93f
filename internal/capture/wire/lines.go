package wire

import "bytes"

// Lines splits one direction of a child's standard streams into the lines that
// may be JSON-RPC messages: those that open as an object or a batch. Any other
// line costs no memory.
type Lines struct {
	buf      buffer
	deliver  func(Message)
	skipping bool
}

// NewLines returns a Lines that holds an unfinished line from budget.
func NewLines(budget *Budget, deliver func(Message)) *Lines {
	return &Lines{buf: newBuffer(budget, "a message", MaxMessage), deliver: deliver}
}

// Feed reads p, and delivers each line that it ends. A line over the limit is
// delivered as an error.
func (l *Lines) Feed(p []byte) {
	for len(p) > 0 {
		part, rest, ended := bytes.Cut(p, []byte{'\n'})
		if !l.skipping && len(l.buf.data) == 0 {
			part = trimBlank(part)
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

// Reset forgets the unfinished line.
func (l *Lines) Reset() {
	l.buf.reset()
	l.skipping = false
}
