package journal

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"

	"github.com/klauspost/compress/zstd"

	"tattle/internal/sys/textfile"
)

var decoderOptions = []zstd.DOption{zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128 << 20)}

// A lineReader splits a journal, plain or compressed, into lines. For a live journal, it
// can read on after io.EOF once the file has grown.
type lineReader struct {
	in      *bufio.Reader
	zstd    *zstd.Decoder
	partial []byte // a line that has no newline yet
	number  int
}

func newLineReader(f *os.File) (*lineReader, error) {
	live := locked(f)
	const bufferSize = 64 << 10
	lr := &lineReader{in: bufio.NewReaderSize(f, bufferSize)}
	switch head, _ := lr.in.Peek(4); {
	case string(head) == "\x28\xb5\x2f\xfd":
		var err error
		if lr.zstd, err = zstd.NewReader(lr.in, decoderOptions...); err != nil {
			return nil, err
		}
		lr.in = bufio.NewReaderSize(lr.zstd, bufferSize)
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		unpacked, err := gzip.NewReader(lr.in)
		if err != nil {
			return nil, err
		}
		lr.in = bufio.NewReaderSize(unpacked, bufferSize)
	case !live:
		// An export may have been saved by an editor, or as UTF-16 by PowerShell. A live
		// journal has not, and the decoder could not read on after its first io.EOF.
		lr.in = bufio.NewReaderSize(textfile.NewReader(lr.in), bufferSize)
	}
	return lr, nil
}

// next returns a whole line with its newline, valid until the next call.
func (lr *lineReader) next() ([]byte, error) {
	for {
		line, err := lr.in.ReadSlice('\n')
		if err != nil || len(lr.partial) > 0 {
			if len(lr.partial)+len(line) > MaxLine {
				return nil, fmt.Errorf("line %d is longer than %d MiB", lr.number+1, MaxLine>>20)
			}
			lr.partial = append(lr.partial, line...)
			line = lr.partial
		}
		if err == nil {
			lr.partial = nil
			lr.number++
			return line, nil
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
	}
}

func (lr *lineReader) close() {
	if lr.zstd != nil {
		lr.zstd.Close()
	}
}
