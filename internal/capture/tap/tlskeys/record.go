package tlskeys

import (
	"bytes"
	"encoding/binary"
	"iter"
)

// The content types of TLS records.
const (
	ChangeCipherSpec = 20
	Handshake        = 22
	ApplicationData  = 23
	heartbeat        = 24
)

const (
	headerSize = 5
	tagSize    = 16
	// AlertSize is the size of the body of an alert in TLS 1.3, which is encrypted and
	// labelled as application data.
	AlertSize = 2 + 1 + tagSize
)

// A Record is one TLS record, with its header.
type Record []byte

// Type returns the content type in the record's header.
func (r Record) Type() byte { return r[0] }

// Body returns the record without its header.
func (r Record) Body() []byte { return r[headerSize:] }

// A RecordParser finds the TLS records in one direction of a connection, whose bytes may
// be split anywhere. Its zero value is ready for the connection's first byte.
type RecordParser struct {
	// Broken is set once the bytes are not TLS records. The caller sets it if some bytes
	// are missing. No records are found after that.
	Broken  bool
	partial []byte
}

// Records yields each record that ends in data. A record is valid until the next is yielded.
func (p *RecordParser) Records(data []byte) iter.Seq[Record] {
	// fill reports whether the partial record could be extended to size bytes.
	fill := func(size int) bool {
		n := min(max(size-len(p.partial), 0), len(data))
		p.partial, data = append(p.partial, data[:n]...), data[n:]
		return len(p.partial) >= size
	}
	return func(yield func(Record) bool) {
		for !p.Broken && fill(headerSize) {
			if kind, major := p.partial[0], p.partial[1]; kind < ChangeCipherSpec || kind > heartbeat || major != 3 {
				p.Broken = true
				return
			}
			if !fill(headerSize + int(binary.BigEndian.Uint16(p.partial[3:]))) {
				return
			}
			complete := Record(p.partial)
			if p.partial = p.partial[:0]; !yield(complete) {
				return
			}
		}
	}
}

// InnerData returns the content of a decrypted TLS 1.3 record, and whether that is
// application data. The plaintext ends in the true content type, and then padding.
func InnerData(plaintext []byte) (data []byte, ok bool) {
	return bytes.CutSuffix(bytes.TrimRight(plaintext, "\x00"), []byte{ApplicationData})
}
