package uprobe

import (
	"encoding/binary"
	"iter"
)

// The content types of TLS records.
const (
	changeCipherSpec = 20
	handshake        = 22
	applicationData  = 23
)

// maxPlaintext is the most plaintext that one TLS record carries.
const maxPlaintext = 16 << 10

// A tlsRecord is what is known of a TLS record without decrypting it.
type tlsRecord struct {
	content byte
	size    int
	tag     uint64 // its last 8 bytes, which are the end of its authentication tag
}

// A recordParser finds the TLS records in one direction of a connection, whose bytes may
// be split anywhere.
type recordParser struct {
	header []byte
	left   int // bytes of the current record's body that are still to come
	tag    uint64
	broken bool // the bytes are not TLS records, or some are missing
}

// records yields each TLS record that ends in data.
func (p *recordParser) records(data []byte) iter.Seq[tlsRecord] {
	const headerSize = 5
	return func(yield func(tlsRecord) bool) {
		for len(data) > 0 && !p.broken {
			if n := min(headerSize-len(p.header), len(data)); n > 0 {
				if p.header, data = append(p.header, data[:n]...), data[n:]; len(p.header) < headerSize {
					return
				}
				p.left, p.tag = int(binary.BigEndian.Uint16(p.header[3:])), 0
				if p.broken = p.header[0] < changeCipherSpec || p.header[0] > applicationData+1 || p.header[1] != 3; p.broken {
					return
				}
			}
			n := min(p.left, len(data))
			for _, b := range data[max(n-8, 0):n] {
				p.tag = p.tag>>8 | uint64(b)<<56
			}
			if p.left, data = p.left-n, data[n:]; p.left > 0 {
				return
			}
			complete := tlsRecord{p.header[0], int(binary.BigEndian.Uint16(p.header[3:])), p.tag}
			if p.header = p.header[:0]; !yield(complete) {
				return
			}
		}
	}
}
