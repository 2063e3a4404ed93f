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
)

var (
	requestLine = regexp.MustCompile(`^([A-Z][A-Z_-]{0,31}) (\S+) HTTP/(1\.[01]|2\.0)(?:\r?\n|$)`)
	statusLine  = regexp.MustCompile(`^HTTP/1\.[01] ([1-9]\d\d)(?: |$)`)

	errFraming = errors.New("malformed HTTP/1.1")
)

func opensRequest(data []byte) bool { return requestLine.Match(data) }

// readRequests parses the client's side, and hands over to the protocol that
// the connection turns out to speak.
func (s *session) readRequests(p *pipe) error {
	for skipBlankLines(p) {
		if first := p.data[0]; first < 'A' || first > 'Z' {
			return ErrMidway
		}
		line, header, err := s.readHead(p, requestLine)
		if err != nil {
			return err
		}
		if line[3] == "2.0" {
			return s.startHTTP2(p)
		}
		x, err := s.begin(&Request{Method: line[1], Host: header.Get("host"), Path: line[2], Header: header})
		if err != nil {
			return err
		}
		s.sending, s.awaiting = x, append(s.awaiting, x)
		if err := s.readBody(p, header, false, x.send); err != nil {
			return err
		}
		x.finishRequest()
		if header.Get("upgrade") != "" || x.request.Method == http.MethodConnect {
			if !p.more() {
				break
			}
			p.await(func() bool { return x.response != nil })
			if s.switched != nil {
				return s.switched(p)
			}
		}
	}
	return nil
}

// readResponses parses the server's side.
func (s *session) readResponses(p *pipe) error {
	for skipBlankLines(p) {
		// An HTTP/2 server may speak first, with a short SETTINGS frame.
		if first := p.data[0]; first != 'H' && first != 0 {
			return ErrMidway
		}
		p.await(func() bool { return s.h2 != nil || len(s.awaiting) > 0 })
		if s.h2 != nil {
			return s.h2.read(p, false)
		}
		line, header, err := s.readHead(p, statusLine)
		if err != nil {
			return err
		}
		status, _ := strconv.Atoi(line[1]) // three digits
		switch {
		case len(s.awaiting) == 0 && status == http.StatusRequestTimeout:
			return nil // the server's farewell to an idle connection
		case len(s.awaiting) == 0:
			return ErrMidway
		case status < 200 && status != http.StatusSwitchingProtocols:
			continue
		}
		x := s.awaiting[0]
		p.await(x.sent)
		if err := s.readResponse(p, x, &Response{Status: status, Header: header}); err != nil {
			return err
		}
		s.awaiting = s.awaiting[1:]
	}
	return nil
}

func (s *session) readResponse(p *pipe, x *exchange, r *Response) error {
	switching := r.Status == http.StatusSwitchingProtocols
	r.WebSocket = switching && slices.Contains(r.Header.tokens("upgrade"), "websocket")
	if err := x.respond(r); err != nil {
		return err
	}
	switch {
	case r.WebSocket:
		s.switched = func(p *pipe) error { return readWebSocket(p, x.budget, x.to.Send) }
		return readWebSocket(p, x.budget, x.to.Receive)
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

func skipBlankLines(p *pipe) bool {
	for p.more() {
		if p.data = bytes.TrimLeft(p.data, "\r\n"); len(p.data) > 0 {
			return true
		}
	}
	return false
}

// readHead returns the groups of the first line, and the fields.
func (s *session) readHead(p *pipe, pattern *regexp.Regexp) ([]string, Header, error) {
	buf := newBuffer(s.budget, "a header", MaxHead)
	defer buf.reset()
	line, err := p.line(&buf)
	groups := pattern.FindStringSubmatch(string(line))
	if errors.Is(err, ErrAborted) || (err == nil && groups == nil) {
		return nil, nil, ErrMidway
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

func readFields(p *pipe, buf *buffer) (Header, error) {
	var header Header
	var overhead [fieldOverhead]byte
	for {
		line, err := p.line(buf)
		if err != nil || len(line) == 0 {
			return header, err
		}
		// A folded or nameless line is kept too: it may hold a secret.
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

// readBody finds the end of a body as RFC 9112, section 6.3, says.
func (s *session) readBody(p *pipe, header Header, response bool, write func([]byte) error) error {
	if slices.Contains(header.tokens("transfer-encoding"), "chunked") {
		return s.readChunks(p, write)
	}
	if length := header.tokens("content-length"); len(length) > 0 {
		n, err := strconv.ParseUint(length[0], 10, 63)
		if err != nil {
			return errFraming
		}
		return p.pass(int64(n), write)
	}
	if response {
		if err := p.pass(math.MaxInt64, write); s.broken {
			return err
		}
	}
	return nil
}

func (s *session) readChunks(p *pipe, write func([]byte) error) error {
	buf := newBuffer(s.budget, "a header", MaxHead)
	defer buf.reset()
	for {
		buf.reset()
		line, err := p.line(&buf)
		if err != nil {
			return err
		}
		size, _, _ := bytes.Cut(line, []byte{';'})
		n, err := strconv.ParseUint(string(bytes.TrimSpace(size)), 16, 63)
		if err != nil {
			return errFraming
		}
		if n == 0 {
			_, err := readFields(p, &buf)
			return err
		}
		if err := p.pass(int64(n), write); err != nil {
			return err
		}
		if line, err = p.line(&buf); err != nil {
			return err
		} else if len(line) > 0 {
			return errFraming
		}
	}
}
