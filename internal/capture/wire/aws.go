package wire

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// An AWS event consists of a prelude, headers, a payload and a checksum of them all. The
// prelude holds the total length, the headers' length and a checksum of those two.
const (
	awsPrelude  = 12
	awsChecksum = 4
)

var errMalformedAWS = errors.New("malformed AWS event stream")

// An awsSplitter splits application/vnd.amazon.eventstream, the format of Bedrock's
// streamed responses.
//
// The AWS SDK's decoder is not used, as it is unsafe on hostile input: its time is
// quadratic in the number of an event's headers, and it has no limit on an event's size.
type awsSplitter struct {
	splitter
	length int // of the current event; 0 until its prelude has been read
}

func (a *awsSplitter) write(p []byte) error {
	for len(p) > 0 {
		want := max(a.length, awsPrelude)
		n := min(len(p), want-len(a.buf.data))
		if err := a.buf.write(p[:n]); err != nil {
			return err
		}
		if p = p[n:]; len(a.buf.data) < want {
			break
		}
		data, sum := a.buf.data[:want-awsChecksum], a.buf.data[want-awsChecksum:]
		total, headers := int64(binary.BigEndian.Uint32(data)), int64(binary.BigEndian.Uint32(data[4:]))
		if crc32.ChecksumIEEE(data) != binary.BigEndian.Uint32(sum) || total < awsPrelude+headers+awsChecksum {
			return errMalformedAWS
		}
		if a.length == 0 {
			a.length = int(total)
			continue
		}
		data = data[awsPrelude:]
		a.deliver(Message{Name: awsEventType(data[:headers]), Data: data[headers:]})
		a.length = 0
		a.buf.reset()
	}
	return nil
}

// awsEventType returns the event type or exception type in an event's headers, or "" if
// there is none.
func awsEventType(headers []byte) string {
	// The size of a value, indexed by its type. -1 is for byte arrays and strings, which
	// have a length prefix.
	sizes := [...]int{0, 0, 1, 2, 4, 8, -1, -1, 8, 16}
	for len(headers) > 0 && len(headers) > int(headers[0])+1 {
		end := 1 + int(headers[0])
		name, kind, rest := string(headers[1:end]), int(headers[end]), headers[end+1:]
		if kind >= len(sizes) {
			break
		}
		size := sizes[kind]
		if size < 0 && len(rest) >= 2 {
			size, rest = int(binary.BigEndian.Uint16(rest)), rest[2:]
		}
		if size < 0 || size > len(rest) {
			break
		}
		if name == ":event-type" || name == ":exception-type" {
			return string(rest[:size])
		}
		headers = rest[size:]
	}
	return ""
}
