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

// maxPlainText is the most that one TLS record carries.
const maxPlainText = 16 << 10

// A frame is what can be seen of a TLS record from outside.
type frame struct {
	content byte
	size    int
	tag     uint64 // its last bytes, which end its authentication tag
}

// A framer finds the records in one direction of a connection, cut anywhere.
type framer struct {
	header []byte
	left   int // of the body
	tag    uint64
	broken bool // the bytes are not TLS records, or some are missing
}

// frames yields each record that ends in data.
func (f *framer) frames(data []byte) iter.Seq[frame] {
	const headerSize = 5
	return func(yield func(frame) bool) {
		for len(data) > 0 && !f.broken {
			if n := min(headerSize-len(f.header), len(data)); n > 0 {
				if f.header, data = append(f.header, data[:n]...), data[n:]; len(f.header) < headerSize {
					return
				}
				f.left, f.tag = int(binary.BigEndian.Uint16(f.header[3:])), 0
				if f.broken = f.header[0] < changeCipherSpec || f.header[0] > applicationData+1 || f.header[1] != 3; f.broken {
					return
				}
			}
			n := min(f.left, len(data))
			for _, b := range data[max(n-8, 0):n] {
				f.tag = f.tag>>8 | uint64(b)<<56
			}
			if f.left, data = f.left-n, data[n:]; f.left > 0 {
				return
			}
			whole := frame{f.header[0], int(binary.BigEndian.Uint16(f.header[3:])), f.tag}
			if f.header = f.header[:0]; !yield(whole) {
				return
			}
		}
	}
}
