package network

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
)

// maxFrame is the size of the largest frame that is read from a link.
const maxFrame = 1<<16 + 4096

// Stream adapts a byte stream to a link for [Network.Serve]. In the stream each frame
// follows its length, in four big-endian bytes, as in QEMU's socket and stream backends.
func Stream(conn io.ReadWriter) io.ReadWriter {
	return &stream{bufio.NewReaderSize(conn, maxFrame), conn}
}

type stream struct {
	in  *bufio.Reader
	out io.Writer
}

func (s *stream) Read(frame []byte) (int, error) {
	var length [4]byte
	if _, err := io.ReadFull(s.in, length[:]); err != nil {
		return 0, err
	}
	size := binary.BigEndian.Uint32(length[:])
	if int64(size) > int64(len(frame)) {
		return 0, fmt.Errorf("a frame of %d bytes is too long", size)
	}
	return io.ReadFull(s.in, frame[:size])
}

func (s *stream) Write(frame []byte) (int, error) {
	message := binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(frame)), uint32(len(frame)))
	if _, err := s.out.Write(append(message, frame...)); err != nil {
		return 0, err
	}
	return len(frame), nil
}
