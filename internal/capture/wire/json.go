package wire

import (
	"bytes"
	"strings"
)

// separators holds the bytes that may lie between the objects of a stream. The last is
// that of JSON text sequences (RFC 7464).
const separators = padding + ",[]\x1e"

// A jsonSplitter delivers each JSON object that is at the top level or in a top-level
// array. That covers a single document, JSON Lines, a JSON-RPC batch and a streamed array.
// Any other text is delivered by the line, so that a damaged object is never dropped.
type jsonSplitter struct {
	splitter
	nesting BracketScanner
	// lines is set if the media type promises one object to a line. An object that lacks a
	// closing bracket then ends with its line, and the next ones can still be read.
	lines bool
	stray bool // the current message is not an object
}

func (v *jsonSplitter) write(p []byte) error {
	for len(p) > 0 {
		if len(v.buf.data) == 0 {
			if strings.IndexByte(separators, p[0]) >= 0 {
				p = p[1:]
				continue
			}
			v.nesting, v.stray = BracketScanner{}, p[0] != '{'
		}
		n, ended := v.scan(p)
		if err := v.buf.write(p[:n]); err != nil {
			return err
		}
		if p = p[n:]; ended {
			v.flush("")
		}
	}
	return nil
}

// scan returns how many bytes of p belong to the current message, and whether they end it.
func (v *jsonSplitter) scan(p []byte) (n int, ended bool) {
	if v.stray {
		line, _, found := bytes.Cut(p, []byte{'\n'})
		return len(line), found
	}
	if !v.lines {
		return v.nesting.Scan(p)
	}
	for i := range p {
		if p[i] == '\n' {
			return i, true
		}
		if _, closed := v.nesting.Scan(p[i : i+1]); closed {
			return i + 1, true
		}
	}
	return len(p), false
}

func (v *jsonSplitter) close(err error) {
	if err == nil && v.stray && len(v.buf.data) > 0 {
		v.flush("")
	}
	v.splitter.close(err)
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
