package wire

import (
	"bytes"
)

// A jsonSplitter delivers each JSON object that is at the top level or in a top-level
// array. That covers a single document, JSON Lines, a JSON-RPC batch and a streamed array.
type jsonSplitter struct {
	splitter
	nesting BracketScanner
}

func (v *jsonSplitter) write(p []byte) error {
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

// A BracketScanner finds the end of a JSON object or array whose text arrives in pieces. It
// checks no other syntax.
type BracketScanner struct {
	MaxDepth int // the greatest depth of nesting so far

	depth           int
	quoted, escaped bool
}

// Scan reads p through the bracket that closes the outermost value. It returns the number
// of bytes read, and whether it found that bracket.
func (s *BracketScanner) Scan(p []byte) (n int, closed bool) {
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
			s.MaxDepth = max(s.MaxDepth, s.depth)
		case c == '}' || c == ']':
			if s.depth--; s.depth == 0 {
				return i + 1, true
			}
		}
	}
	return len(p), false
}
