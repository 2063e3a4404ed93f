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
	defaultTableSize = 4 << 10
	maxTableSize     = 64 << 10 // the largest HPACK dynamic table of one direction
)

var errMalformedHTTP2 = errors.New("malformed HTTP/2")

// http2 is the state that the two directions of a connection share.
type http2 struct {
	state   *parseState
	streams map[uint32]*exchange
	lastID  uint32 // the id of the client's latest stream
}

// A frame is the header of an HTTP/2 frame. Its length excludes the padding and the
// priority or promised stream id, which readFrame subtracts.
type frame struct {
	kind, flags     byte
	stream          uint32
	length, padding int64
}

// startHTTP2 takes over from the HTTP/1.1 parser, which has read the part of
// the client's preface that looks like a request.
func (s *parseState) startHTTP2(p *pushReader) error {
	const rest = "SM\r\n\r\n"
	var got [len(rest)]byte
	if err := p.readFull(got[:]); err != nil {
		return err
	}
	if string(got[:]) != rest {
		return errMalformedHTTP2
	}
	if err := s.budget.Reserve(2 * maxTableSize); err != nil {
		return err
	}
	s.h2 = &http2{state: s, streams: map[uint32]*exchange{}}
	return s.h2.read(p, true)
}

// openExchanges returns the unfinished exchanges, oldest first.
func (h *http2) openExchanges() []*exchange {
	var open []*exchange
	for _, id := range slices.Sorted(maps.Keys(h.streams)) {
		open = append(open, h.streams[id])
	}
	return open
}

// read parses the frames of one direction: the client's if client is set.
func (h *http2) read(p *pushReader, client bool) error {
	table := hpack.NewDecoder(defaultTableSize, nil)
	table.SetAllowedMaxDynamicTableSize(maxTableSize)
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
			err = f.copyContent(p, write)
		default:
			err = f.copyContent(p, discard)
		}
		if err != nil {
			return err
		}
		h.endStream(f, client)
	}
	return nil
}

// endStream handles END_STREAM and RST_STREAM, after the frame's content has been read.
func (h *http2) endStream(f frame, client bool) {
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

func readFrame(p *pushReader) (frame, error) {
	var head [9]byte
	if err := p.readFull(head[:]); err != nil {
		return frame{}, err
	}
	f := frame{
		length: int64(binary.BigEndian.Uint32(head[:]) >> 8),
		kind:   head[3], flags: head[4],
		stream: binary.BigEndian.Uint32(head[5:]) & streamMask,
	}
	if f.flags&flagPadded != 0 && (f.kind == frameData || f.kind == frameHeaders || f.kind == framePushPromise) {
		if err := p.readFull(head[:1]); err != nil {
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
		return f, errMalformedHTTP2
	}
	return f, p.copyN(fixed, discard)
}

// copyContent passes the frame's content to write, and skips its padding.
func (f frame) copyContent(p *pushReader, write func([]byte) error) error {
	if err := p.copyN(f.length, write); err != nil {
		return err
	}
	return p.copyN(f.padding, discard)
}

func (h *http2) readHeaders(p *pushReader, f frame, table *hpack.Decoder, client bool) error {
	// Every header block is decoded, even an unused one, because each updates the HPACK
	// table.
	block := newBuffer(h.state.budget, "a header", MaxHead)
	defer block.reset()
	for part := f; ; {
		err := part.copyContent(p, block.write)
		if err != nil {
			return err
		}
		if part.flags&flagEndHeaders != 0 {
			break
		}
		if part, err = readFrame(p); err != nil {
			return err
		} else if part.kind != frameContinuation || part.stream != f.stream {
			return errMalformedHTTP2
		}
	}
	pseudo, header, err := decodeFields(table, block.data)
	switch {
	case err != nil || f.kind == framePushPromise:
		return err
	case client:
		return h.beginRequest(f.stream, pseudo, header)
	}
	return h.beginResponse(p, f.stream, pseudo, header)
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
	defer table.SetEmitFunc(nil) // the decoder would otherwise keep the fields in memory
	if _, err := table.Write(block); err != nil || table.Close() != nil {
		return nil, nil, errMalformedHTTP2
	}
	if size > MaxHead {
		return nil, nil, overLimit("a header", MaxHead)
	}
	return pseudo, header, nil
}

func (h *http2) beginRequest(id uint32, pseudo, header Header) error {
	if id <= h.lastID {
		return nil // trailers
	}
	h.lastID = id
	r := &Request{Method: pseudo.Get(":method"), Host: pseudo.Get(":authority"), Path: pseudo.Get(":path"), Header: header}
	if r.Host == "" {
		r.Host = header.Get("host")
	}
	if !startsWithRequest([]byte(r.Method + " / HTTP/2.0")) {
		return errMalformedHTTP2
	}
	x, err := h.state.begin(r)
	if err != nil {
		return err
	}
	h.streams[id] = x
	if r.Method == http.MethodConnect {
		x.requestBody.close(errors.New("a tunnel inside HTTP/2 is not read"))
	}
	return nil
}

func (h *http2) beginResponse(p *pushReader, id uint32, pseudo, header Header) error {
	status, _ := strconv.Atoi(pseudo.Get(":status"))
	if status < 200 || status > 999 || id%2 == 0 {
		return nil // interim, trailers or pushed
	}
	p.waitUntil(func() bool {
		// Wait for the request to end, unless it has no content-length: such a request may
		// be streamed for as long as its response.
		x := h.streams[id]
		return id <= h.lastID && (x == nil || x.requestDone() || x.request.Header.Get("content-length") == "")
	})
	if x := h.streams[id]; x != nil && x.response == nil {
		return x.respond(&Response{Status: status, Header: header})
	}
	return nil
}
