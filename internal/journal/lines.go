package journal

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"

	"tattle/internal/sys/textfile"
)

var errLongLine = fmt.Errorf("a line is longer than %d MiB", MaxLine>>20)

// A lineReader splits a journal, plain or compressed, into lines. For a live journal, it
// can read on after io.EOF once the file has grown.
type lineReader struct {
	in      *bufio.Reader
	zstd    *zstd.Decoder
	partial []byte // a line that has no newline yet
	number  int
	buffers []*bufio.Reader // from bufferPool
}

// bufferPool saves most of the time that it takes to read only the first line of each of many runs.
var bufferPool = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 64<<10) }}

// buffer makes lr read from r, through a buffer.
func (lr *lineReader) buffer(r io.Reader) {
	lr.in = bufferPool.Get().(*bufio.Reader)
	lr.in.Reset(r)
	lr.buffers = append(lr.buffers, lr.in)
}

// isZstd also trusts the file's name, in case its first bytes are the damaged ones.
func isZstd(f *os.File) bool {
	var head [len(frameMagic)]byte
	_, _ = f.ReadAt(head[:], 0) // a shorter file matches neither prefix
	return string(head[:]) == frameMagic || strings.HasSuffix(f.Name(), ".zst") && string(head[:2]) != `{"`
}

// newLineReader reads f from its start, whatever its offset. With salvage set, it skips
// what cannot be decompressed and reports no error for that.
func newLineReader(f *os.File, salvage bool) (*lineReader, error) {
	live := locked(f)
	lr := new(lineReader)
	lr.buffer(readFrom(f, 0))
	switch head, _ := lr.in.Peek(2); {
	case salvage && isZstd(f):
		s, err := newSalvager(f)
		if err != nil {
			return nil, err
		}
		lr.zstd = s.decoder
		lr.buffer(s)
	case isZstd(f):
		var err error
		if lr.zstd, err = newDecoder(lr.in, false); err != nil {
			return nil, err
		}
		lr.buffer(lr.zstd)
	case bytes.Equal(head, []byte("\x1f\x8b")):
		unpacked, err := gzip.NewReader(lr.in)
		if err != nil {
			return nil, err
		}
		lr.buffer(unpacked)
	case !live:
		// An export may have been saved by an editor, or as UTF-16 by PowerShell. A live
		// journal has not, and the decoder could not read on after its first io.EOF.
		lr.buffer(textfile.NewReader(lr.in))
	}
	return lr, nil
}

// next returns a whole line with its newline, valid until the next call. After
// errLongLine it can go on, in the middle of that line.
func (lr *lineReader) next() ([]byte, error) {
	for {
		line, err := lr.in.ReadSlice('\n')
		if err != nil || len(lr.partial) > 0 {
			if len(lr.partial)+len(line) > MaxLine {
				lr.partial = lr.partial[:0]
				return nil, errLongLine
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
	for _, buffer := range lr.buffers {
		buffer.Reset(nil)
		bufferPool.Put(buffer)
	}
	*lr = lineReader{}
}
