package wire

import (
	"bytes"
	"errors"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

var errMalformedHTTP1 = errors.New("malformed HTTP/1.1")

// The patterns are compiled on first use, as most processes parse no HTTP.
var (
	requestLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([A-Z][A-Z_-]{0,31}) (\S+) HTTP/(1\.[01]|2\.0)(?:\r?\n|$)`)
	})
	statusLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^HTTP/1\.[01] ([1-9]\d\d)(?: |$)`)
	})
)

func startsWithRequest(data []byte) bool { return requestLine().Match(data) }

// readRequests parses what the client sends. It hands over to the HTTP/2 or WebSocket
// parser if the connection turns out to use one of those.
func (s *parseState) readRequests(p *pushReader) error {
	for skipBlankLines(p) {
		if first := p.data[0]; first < 'A' || first > 'Z' {
			return ErrMidstream
		}
		line, header, err := s.readHead(p, requestLine())
		if err != nil {
			return err
		}
		method, path, version := line[1], line[2], line[3]
		if version == "2.0" {
			return s.startHTTP2(p)
		}
		x, err := s.begin(&Request{Method: method, Host: header.Get("host"), Path: path, Header: header})
		if err != nil {
			return err
		}
		s.latest, s.unanswered = x, append(s.unanswered, x)
		if err := s.readBody(p, header, false, x.send); err != nil {
			return err
		}
		x.finishRequest()
		if header.Get("upgrade") != "" || x.request.Method == http.MethodConnect {
			if !p.more() {
				break
			}
			// The protocol of the client's next bytes depends on the response.
			p.waitUntil(func() bool { return x.response != nil })
			if s.readUpgraded != nil {
				return s.readUpgraded(p)
			}
		}
	}
	return nil
}

// readResponses parses what the server sends.
func (s *parseState) readResponses(p *pushReader) error {
	for skipBlankLines(p) {
		// An HTTP/2 server may send first. Its SETTINGS frame is short, so the first byte
		// of the frame's length is 0.
		if first := p.data[0]; first != 'H' && first != 0 {
			return ErrMidstream
		}
		p.waitUntil(func() bool { return s.h2 != nil || len(s.unanswered) > 0 })
		if s.h2 != nil {
			return s.h2.read(p, false)
		}
		line, header, err := s.readHead(p, statusLine())
		if err != nil {
			return err
		}
		status, _ := strconv.Atoi(line[1]) // the pattern matches only digits
		switch {
		case len(s.unanswered) == 0 && status == http.StatusRequestTimeout:
			return nil // the server is closing an idle connection
		case len(s.unanswered) == 0:
			return ErrMidstream
		case status < 200 && status != http.StatusSwitchingProtocols:
			continue
		}
		x := s.unanswered[0]
		p.waitUntil(x.requestDone)
		if err := s.readResponse(p, x, &Response{Status: status, Header: header}); err != nil {
			return err
		}
		s.unanswered = s.unanswered[1:]
	}
	return nil
}

func (s *parseState) readResponse(p *pushReader, x *exchange, r *Response) error {
	switching := r.Status == http.StatusSwitchingProtocols
	r.WebSocket = switching && slices.Contains(r.Header.tokens("upgrade"), "websocket")
	if err := x.respond(r); err != nil {
		return err
	}
	switch {
	case r.WebSocket:
		s.readUpgraded = func(p *pushReader) error { return readWebSocket(p, x.budget, x.handler.Send) }
		return readWebSocket(p, x.budget, x.handler.Receive)
	case switching:
		x.finishResponse()
		return errors.New("the connection switched to a protocol other than WebSocket")
	case x.request.Method == http.MethodConnect && r.Status/100 == 2:
		x.finishResponse()
		return errTunnel
	case x.request.Method != http.MethodHead && r.Status != http.StatusNoContent && r.Status != http.StatusNotModified:
		if err := s.readBody(p, r.Header, true, x.receive); err != nil {
			return err
		}
	}
	x.finishResponse()
	return nil
}

// skipBlankLines consumes line endings, and reports whether more input follows.
func skipBlankLines(p *pushReader) bool {
	for p.more() {
		if p.data = bytes.TrimLeft(p.data, "\r\n"); len(p.data) > 0 {
			return true
		}
	}
	return false
}

// readHead parses a start line and a header. It returns the submatches of pattern in the
// start line.
func (s *parseState) readHead(p *pushReader, pattern *regexp.Regexp) ([]string, Header, error) {
	buf := newBuffer(s.budget, "a header", MaxHead)
	defer buf.reset()
	line, err := p.readLine(&buf)
	groups := pattern.FindStringSubmatch(string(line))
	if errors.Is(err, ErrAborted) || (err == nil && groups == nil) {
		return nil, nil, ErrMidstream
	}
	if err != nil {
		return nil, nil, err
	}
	header, err := readFields(p, &buf)
	if errors.Is(err, ErrAborted) {
		err = errors.New("the connection ended within a header")
	}
	return groups, header, err
}

func readFields(p *pushReader, buf *buffer) (Header, error) {
	var header Header
	var overhead [fieldOverhead]byte
	for {
		line, err := p.readLine(buf)
		if err != nil || len(line) == 0 {
			return header, err
		}
		// A continuation line, or one with no name, is kept too: it may hold a secret that
		// the redactor has to learn.
		name, value, ok := strings.Cut(string(line), ":")
		if !ok {
			name, value = "", name
		}
		header = append(header, Field{strings.ToLower(name), strings.TrimSpace(value)})
		if err := buf.write(overhead[:]); err != nil {
			return nil, err
		}
	}
}

// readBody passes a body to write. It finds the body's end by the rules of RFC 9112,
// section 6.3.
func (s *parseState) readBody(p *pushReader, header Header, response bool, write func([]byte) error) error {
	if slices.Contains(header.tokens("transfer-encoding"), "chunked") {
		return s.readChunks(p, write)
	}
	if length := header.tokens("content-length"); len(length) > 0 {
		n, err := strconv.ParseUint(length[0], 10, 63)
		if err != nil {
			return errMalformedHTTP1
		}
		return p.copyN(int64(n), write)
	}
	if response {
		// A response with no length ends when the connection closes, which is an error
		// only if parsing was interrupted.
		if err := p.copyN(math.MaxInt64, write); s.interrupted {
			return err
		}
	}
	return nil
}

func (s *parseState) readChunks(p *pushReader, write func([]byte) error) error {
	buf := newBuffer(s.budget, "a header", MaxHead)
	defer buf.reset()
	for {
		buf.reset()
		line, err := p.readLine(&buf)
		if err != nil {
			return err
		}
		size, _, _ := bytes.Cut(line, []byte{';'})
		n, err := strconv.ParseUint(string(bytes.TrimSpace(size)), 16, 63)
		if err != nil {
			return errMalformedHTTP1
		}
		if n == 0 {
			_, err := readFields(p, &buf)
			return err
		}
		if err := p.copyN(int64(n), write); err != nil {
			return err
		}
		if line, err = p.readLine(&buf); err != nil {
			return err
		} else if len(line) > 0 {
			return errMalformedHTTP1
		}
	}
}
