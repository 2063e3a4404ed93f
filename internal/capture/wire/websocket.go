package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/flate"
)

// The bits of a frame's first two bytes, from RFC 6455 and RFC 7692.
const (
	wsFinal    = 0x80
	wsDeflated = 0x40
	wsReserved = 0x30
	wsControl  = 0x08
	wsOpcode   = 0x0f
	wsMasked   = 0x80

	deflateWindow = 32 << 10
)

var errMalformedWebSocket = errors.New("malformed WebSocket frame")

// readWebSocket delivers the data messages of one direction.
func readWebSocket(p *pushReader, budget *Budget, deliver func(Message)) error {
	message := newBuffer(budget, "a message", MaxMessage)
	inflater := inflater{budget: budget}
	var started bool  // a fragmented message is under way
	var deflated bool // that message is compressed
	for {
		bits, length, mask, err := readWebSocketFrame(p)
		if err != nil {
			return err
		}
		if bits&wsControl != 0 {
			if err := p.copyN(length, discard); err != nil {
				return err
			}
			continue
		}
		if continues := bits&wsOpcode == 0; continues != started {
			return errMalformedWebSocket
		}
		if !started {
			deflated = bits&wsDeflated != 0
		}
		from := len(message.data)
		if err := p.copyN(length, message.write); err != nil {
			return err
		}
		for i := range message.data[from:] {
			message.data[from+i] ^= mask[i%4]
		}
		if started = bits&wsFinal == 0; started {
			continue
		}
		if !deflated {
			deliver(Message{Data: message.data})
		} else if err := inflater.inflate(message.data, deliver); err != nil {
			return err
		}
		message.reset()
	}
}

// readWebSocketFrame reads a frame's header. bits is its first byte: the flags and the
// opcode. mask is zero if the payload is not masked.
func readWebSocketFrame(p *pushReader) (bits byte, length int64, mask [4]byte, err error) {
	var head [2]byte
	var long [8]byte
	if err := p.readFull(head[:]); err != nil {
		return 0, 0, mask, err
	}
	switch short := head[1] &^ wsMasked; short {
	case 126:
		err = p.readFull(long[6:])
	case 127:
		err = p.readFull(long[:])
	default:
		long[7] = short
	}
	if err == nil && head[1]&wsMasked != 0 {
		err = p.readFull(mask[:])
	}
	if length = int64(binary.BigEndian.Uint64(long[:])); length < 0 || head[0]&wsReserved != 0 {
		err = errMalformedWebSocket
	}
	return head[0], length, mask, err
}

// An inflater decompresses permessage-deflate (RFC 7692). It always keeps the window
// between messages, which is harmless if the sender negotiated no_context_takeover.
type inflater struct {
	budget  *Budget
	reader  io.ReadCloser
	window  []byte
	scratch []byte
}

func (z *inflater) inflate(deflated []byte, deliver func(Message)) error {
	// Restore the four bytes that the sender removes from each flush, and add an empty
	// final block so that the reader sees an end.
	const tail = "\x00\x00\xff\xff" + "\x01\x00\x00\xff\xff"
	source := bytes.NewReader(append(deflated, tail...))
	if z.reader == nil {
		if err := z.budget.Reserve(flateMemory + 2*deflateWindow); err != nil {
			return err
		}
		z.reader, z.scratch = flate.NewReader(source), make([]byte, scratchSize)
	} else if err := z.reader.(flate.Resetter).Reset(source, z.window); err != nil {
		return errCorrupt
	}
	text := newBuffer(z.budget, "a message", MaxMessage)
	defer text.reset()
	if err := drain(z.reader, z.scratch, text.write); err != nil {
		return err
	}
	z.window = append(z.window, text.data[max(0, len(text.data)-deflateWindow):]...)
	z.window = z.window[max(0, len(z.window)-deflateWindow):]
	deliver(Message{Data: text.data})
	return nil
}
