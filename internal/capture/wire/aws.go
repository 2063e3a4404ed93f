package wire

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// An AWS event is its total length, its headers' length, a checksum of those
// two, the headers, the payload, and a checksum of it all.
const (
	awsPrelude  = 12
	awsChecksum = 4
)

var errAWS = errors.New("malformed AWS event stream")

// awsEvents splits application/vnd.amazon.eventstream, in which Bedrock streams.
type awsEvents struct {
	splitter
	length int // of the current event, once its prelude is in
}

func (a *awsEvents) write(p []byte) error {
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
			return errAWS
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

// awsEventType finds the name of the event or exception among the headers.
func awsEventType(headers []byte) string {
	// The size of a value of each type; byte arrays and strings state their own.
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
