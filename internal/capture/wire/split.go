package wire

import (
	"bytes"
	"errors"
	"strings"
)

// blank is JSON's white space, and the bytes of a byte order mark.
const blank = " \t\r\n\xef\xbb\xbf"

func trimBlank(p []byte) []byte {
	for len(p) > 0 && strings.IndexByte(blank, p[0]) >= 0 {
		p = p[1:]
	}
	return p
}

// whole delivers a body as one message.
type whole struct {
	buf     buffer
	deliver func(Message)
	sniffed bool
}

// newUpload keeps much more of a body that opens as a JSON object than of any
// other: it may be a request to a model, which is of use only if whole.
func newUpload(budget *Budget, deliver func(Message)) sink {
	return &whole{buf: newBuffer(budget, "a body", MaxUpload), deliver: deliver}
}

func (w *whole) write(p []byte) error {
	if rest := trimBlank(p); !w.sniffed && len(rest) > 0 {
		if w.sniffed = true; rest[0] == '{' {
			w.buf.budget.limit = MaxMessage
		}
	}
	return w.buf.write(p)
}

func (w *whole) close(err error) {
	w.deliver(Message{Data: w.buf.data, Err: err})
	w.buf.reset()
}

// A download chooses by its first byte how to split a response, because
// servers label streams wrongly or not at all.
type download struct {
	media   string
	budget  *Budget
	deliver func(Message)
	split   sink
}

func newDownload(header Header, budget *Budget, deliver func(Message)) sink {
	media, _, _ := strings.Cut(strings.ToLower(header.Get("content-type")), ";")
	return &download{media: strings.TrimSpace(media), budget: budget, deliver: deliver}
}

func (d *download) write(p []byte) error {
	if d.split == nil {
		if p = trimBlank(p); len(p) == 0 {
			return nil
		}
		d.split = d.choose(p[0])
	}
	return d.split.write(p)
}

func (d *download) choose(first byte) sink {
	out := splitter{buf: newBuffer(d.budget, "a message", MaxMessage), deliver: d.deliver}
	switch {
	case d.media == "application/vnd.amazon.eventstream":
		return &awsEvents{splitter: out}
	case first == '{' || first == '[':
		return &values{splitter: out}
	case d.media == "text/event-stream" || first == 'd' || first == 'e' || first == ':':
		return &events{splitter: out, line: newBuffer(d.budget, "a message", MaxMessage)}
	}
	return newUpload(d.budget, d.deliver)
}

func (d *download) close(err error) {
	if d.split != nil {
		d.split.close(err)
	} else if err != nil {
		d.deliver(Message{Err: err})
	}
}

// A splitter is the part that all ways of splitting a body share.
type splitter struct {
	buf     buffer
	deliver func(Message)
}

func (s *splitter) flush(name string) {
	s.deliver(Message{Name: name, Data: s.buf.data})
	s.buf.reset()
}

func (s *splitter) close(err error) {
	if err == nil && len(s.buf.data) > 0 {
		err = errors.New("the body ends within a message")
	}
	if s.buf.reset(); err != nil {
		s.deliver(Message{Err: err})
	}
}

// values splits out each JSON object at the top level or in a top-level array.
// That covers a plain document, JSON Lines, a batch and a streamed array.
type values struct {
	splitter
	nesting Nesting
}

func (v *values) write(p []byte) error {
	for len(p) > 0 {
		if len(v.buf.data) == 0 {
			start := bytes.IndexByte(p, '{')
			if start < 0 {
				return nil
			}
			p = p[start:]
		}
		n, closed := v.nesting.Scan(p)
		if err := v.buf.write(p[:n]); err != nil {
			return err
		}
		if p = p[n:]; closed {
			v.flush("")
		}
	}
	return nil
}

// A Nesting finds where a JSON object or array ends, as its text comes in. It
// checks no other syntax.
type Nesting struct {
	Deepest int

	depth           int
	quoted, escaped bool
}

// Scan reads p up to the bracket that closes the outermost one, and returns how
// much it read and whether it found it.
func (s *Nesting) Scan(p []byte) (n int, closed bool) {
	for i, c := range p {
		switch {
		case s.escaped:
			s.escaped = false
		case s.quoted:
			s.quoted, s.escaped = c != '"', c == '\\'
		case c == '"':
			s.quoted = true
		case c == '{' || c == '[':
			s.depth++
			s.Deepest = max(s.Deepest, s.depth)
		case c == '}' || c == ']':
			if s.depth--; s.depth == 0 {
				return i + 1, true
			}
		}
	}
	return len(p), false
}
