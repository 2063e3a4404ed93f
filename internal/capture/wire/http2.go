package wire

import (
	"encoding/binary"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"golang.org/x/net/http2/hpack"
)

// The frame types and flags of RFC 9113 that carry or end messages.
const (
	frameData         = 0
	frameHeaders      = 1
	frameReset        = 3
	framePushPromise  = 5
	frameContinuation = 9

	flagEndStream  = 0x01
	flagEndHeaders = 0x04
	flagPadded     = 0x08
	flagPriority   = 0x20

	streamMask = 1<<31 - 1
)

const (
	defaultTable = 4 << 10
	maxTable     = 64 << 10 // the HPACK table of one direction
)

var errHTTP2 = errors.New("malformed HTTP/2")

// http2 is the state that the two directions of a connection share.
type http2 struct {
	session *session
	streams map[uint32]*exchange
	last    uint32 // the client's newest stream
}

// A frame is a frame's header. The length counts content only, once
// readFrame has taken the padding and other fixed fields out of it.
type frame struct {
	kind, flags     byte
	stream          uint32
	length, padding int64
}

// startHTTP2 takes over from the HTTP/1.1 parser, which has read the part of
// the client's preface that looks like a request.
func (s *session) startHTTP2(p *pipe) error {
	const rest = "SM\r\n\r\n"
	var got [len(rest)]byte
	if err := p.fill(got[:]); err != nil {
		return err
	}
	if string(got[:]) != rest {
		return errHTTP2
	}
	if err := s.budget.Take(2 * maxTable); err != nil {
		return err
	}
	s.h2 = &http2{session: s, streams: map[uint32]*exchange{}}
	return s.h2.read(p, true)
}

// open returns the unfinished exchanges, oldest first.
func (h *http2) open() []*exchange {
	var open []*exchange
	for _, id := range slices.Sorted(maps.Keys(h.streams)) {
		open = append(open, h.streams[id])
	}
	return open
}

func (h *http2) read(p *pipe, client bool) error {
	table := hpack.NewDecoder(defaultTable, nil)
	table.SetAllowedMaxDynamicTableSize(maxTable)
	for p.more() {
		f, err := readFrame(p)
		if err != nil {
			return err
		}
		switch f.kind {
		case frameHeaders, framePushPromise:
			err = h.readHeaders(p, f, table, client)
		case frameData:
			write := discard
			if x := h.streams[f.stream]; x != nil && client {
				write = x.send
			} else if x != nil {
				write = x.receive
			}
			err = f.pass(p, write)
		default:
			err = f.pass(p, discard)
		}
		if err != nil {
			return err
		}
		h.advance(f, client)
	}
	return nil
}

// advance applies what a whole frame says about the end of its stream.
func (h *http2) advance(f frame, client bool) {
	x := h.streams[f.stream]
	if x == nil {
		return
	}
	last := f.flags&flagEndStream != 0 && (f.kind == frameData || f.kind == frameHeaders)
	switch {
	case f.kind == frameReset:
		x.end(ErrReset)
	case last && client:
		x.finishRequest()
	case last:
		x.finishResponse()
	}
	if x.ended {
		delete(h.streams, f.stream)
	}
}

func readFrame(p *pipe) (frame, error) {
	var head [9]byte
	if err := p.fill(head[:]); err != nil {
		return frame{}, err
	}
	f := frame{
		length: int64(binary.BigEndian.Uint32(head[:]) >> 8),
		kind:   head[3], flags: head[4],
		stream: binary.BigEndian.Uint32(head[5:]) & streamMask,
	}
	if f.flags&flagPadded != 0 && (f.kind == frameData || f.kind == frameHeaders || f.kind == framePushPromise) {
		if err := p.fill(head[:1]); err != nil {
			return f, err
		}
		f.padding = int64(head[0])
		f.length -= 1 + f.padding
	}
	var fixed int64
	if f.kind == framePushPromise {
		fixed = 4
	} else if f.kind == frameHeaders && f.flags&flagPriority != 0 {
		fixed = 5
	}
	if f.length -= fixed; f.length < 0 {
		return f, errHTTP2
	}
	return f, p.pass(fixed, discard)
}

func (f frame) pass(p *pipe, write func([]byte) error) error {
	if err := p.pass(f.length, write); err != nil {
		return err
	}
	return p.pass(f.padding, discard)
}

func (h *http2) readHeaders(p *pipe, f frame, table *hpack.Decoder, client bool) error {
	// Every block is decoded, wanted or not, because each one changes the table.
	block := newBuffer(h.session.budget, "a header", MaxHead)
	defer block.reset()
	for part := f; ; {
		err := part.pass(p, block.write)
		if err != nil {
			return err
		}
		if part.flags&flagEndHeaders != 0 {
			break
		}
		if part, err = readFrame(p); err != nil {
			return err
		} else if part.kind != frameContinuation || part.stream != f.stream {
			return errHTTP2
		}
	}
	pseudo, header, err := decodeFields(table, block.data)
	switch {
	case err != nil || f.kind == framePushPromise:
		return err
	case client:
		return h.request(f.stream, pseudo, header)
	}
	return h.response(p, f.stream, pseudo, header)
}

func decodeFields(table *hpack.Decoder, block []byte) (pseudo, header Header, err error) {
	size := 0
	table.SetEmitFunc(func(hf hpack.HeaderField) {
		f := Field{hf.Name, hf.Value}
		if size += f.size(); size > MaxHead {
			table.SetEmitEnabled(false)
		} else if hf.IsPseudo() {
			pseudo = append(pseudo, f)
		} else {
			header = append(header, f)
		}
	})
	defer table.SetEmitFunc(nil) // or it would keep the fields alive
	if _, err := table.Write(block); err != nil || table.Close() != nil {
		return nil, nil, errHTTP2
	}
	if size > MaxHead {
		return nil, nil, overLimit("a header", MaxHead)
	}
	return pseudo, header, nil
}

func (h *http2) request(id uint32, pseudo, header Header) error {
	if id <= h.last {
		return nil // trailers
	}
	h.last = id
	r := &Request{Method: pseudo.Get(":method"), Host: pseudo.Get(":authority"), Path: pseudo.Get(":path"), Header: header}
	if r.Host == "" {
		r.Host = header.Get("host")
	}
	if !opensRequest([]byte(r.Method + " / HTTP/2.0")) {
		return errHTTP2
	}
	x, err := h.session.begin(r)
	if err != nil {
		return err
	}
	h.streams[id] = x
	if r.Method == http.MethodConnect {
		x.upload.close(errors.New("a tunnel inside HTTP/2 is not read"))
	}
	return nil
}

func (h *http2) response(p *pipe, id uint32, pseudo, header Header) error {
	status, _ := strconv.Atoi(pseudo.Get(":status"))
	if status < 200 || status > 999 || id%2 == 0 {
		return nil // interim, trailers or pushed
	}
	p.await(func() bool {
		// A request of no stated length may go on for as long as its response.
		x := h.streams[id]
		return id <= h.last && (x == nil || x.sent() || x.request.Header.Get("content-length") == "")
	})
	if x := h.streams[id]; x != nil && x.response == nil {
		return x.respond(&Response{Status: status, Header: header})
	}
	return nil
}
