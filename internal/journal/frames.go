package journal

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/klauspost/compress/zstd"
)

// A sealed journal is a series of independent zstd frames, so damage to one frame leaves
// the others readable. The last frame holds the last block and the seal. A skippable frame
// follows it, made of trailerHeader and the last frame's length, so that a reader finds a
// run's end without decompressing the whole run.
const (
	frameMagic    = "\x28\xb5\x2f\xfd"
	trailerHeader = "\x50\x2a\x4d\x18\x04\x00\x00\x00"
	trailerSize   = len(trailerHeader) + 4
)

// writeFrames compresses a plain journal of that size. The start event gets a frame of its
// own. The others hold about a 32nd of the journal each, and end with a line where they can.
func writeFrames(out io.Writer, plain io.ReaderAt, size int64) error {
	const minFrame, maxFrame = 4 << 10, 1 << 20
	tail, err := lastLines(plain, size)
	if err != nil {
		return err
	}
	z, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(maxFrame))
	if err != nil {
		return err
	}
	var frame []byte
	buf := make([]byte, min(max(size/32, minFrame), maxFrame))
	for at, end := int64(0), size-int64(len(tail)); at < end; {
		text := buf[:min(int64(len(buf)), end-at)]
		if _, err := plain.ReadAt(text, at); err != nil {
			return err
		}
		cut := bytes.LastIndexByte(text, '\n')
		if at == 0 {
			cut = bytes.IndexByte(text, '\n')
		}
		if cut >= 0 {
			text = text[:cut+1]
		}
		frame, at = z.EncodeAll(text, frame[:0]), at+int64(len(text))
		if _, err := out.Write(frame); err != nil {
			return err
		}
	}
	frame = z.EncodeAll(tail, frame[:0])
	_, err = out.Write(binary.LittleEndian.AppendUint32(append(frame, trailerHeader...), uint32(len(frame))))
	return err
}

func newDecoder(in io.Reader, ignoreChecksums bool) (*zstd.Decoder, error) {
	return zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20), zstd.IgnoreChecksum(ignoreChecksums))
}

// lastFrame returns the content of a sealed journal's last zstd frame, if f has one.
func lastFrame(f io.ReaderAt, size int64) ([]byte, bool) {
	var trailer [trailerSize]byte
	size -= int64(trailerSize)
	if _, err := f.ReadAt(trailer[:], size); err != nil || !bytes.HasPrefix(trailer[:], []byte(trailerHeader)) {
		return nil, false
	}
	length := int64(binary.LittleEndian.Uint32(trailer[len(trailerHeader):]))
	if length == 0 || length > size {
		return nil, false
	}
	z, err := newDecoder(io.NewSectionReader(f, size-length, length), false)
	if err != nil {
		return nil, false
	}
	defer z.Close()
	tail, err := io.ReadAll(io.LimitReader(z, maxTail))
	return tail, err == nil
}

// A salvager decompresses what it can of a zstd file. After an error it goes on at the
// next frame. It ignores checksums, since a frame with a wrong one is mostly right.
type salvager struct {
	file    io.ReaderAt
	in      countingReader
	decoder *zstd.Decoder
	resume  int64 // where the search for the next frame starts
	// budget is how many bytes may still be read twice. It keeps a file of false frames
	// from taking quadratic time.
	budget int64
}

type countingReader struct {
	buffer *bufio.Reader
	offset int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.buffer.Read(p)
	c.offset += int64(n)
	return n, err
}

func newSalvager(file io.ReaderAt) (s *salvager, err error) {
	s = &salvager{file: file, in: countingReader{buffer: bufio.NewReader(readFrom(file, 0))}, resume: 1, budget: 64 << 20}
	s.decoder, err = newDecoder(&s.in, true)
	return s, err
}

func readFrom(file io.ReaderAt, offset int64) io.Reader {
	return io.NewSectionReader(file, offset, math.MaxInt64-offset)
}

func (s *salvager) Read(p []byte) (int, error) {
	n, err := s.decoder.Read(p)
	switch {
	case n > 0:
		s.resume = s.in.offset // the decoder reads one block at a time, and never ahead
		return n, nil
	case err == nil || errors.Is(err, io.EOF):
		return 0, err
	case !s.seekFrame():
		return 0, io.EOF
	}
	return copy(p, "\n"), s.decoder.Reset(&s.in) // the newline ends the line that the damage tore
}

// seekFrame moves the input to the next frame, and reports whether there is one.
func (s *salvager) seekFrame() bool {
	in := s.in.buffer
	if s.budget -= max(s.in.offset-s.resume, int64(in.Size())); s.budget < 0 {
		return false
	}
	in.Reset(readFrom(s.file, s.resume))
	for s.in.offset = s.resume; ; s.in.offset++ {
		head, err := in.Peek(len(frameMagic))
		if err != nil || string(head) == frameMagic {
			s.resume = s.in.offset + 1
			return err == nil
		}
		_, _ = in.Discard(1) // Peek has buffered it
	}
}
