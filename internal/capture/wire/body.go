package wire

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	maxCodings  = 2
	scratchSize = 16 << 10

	// The memory that is reserved from the budget for a decompressor.
	flateMemory = 128 << 10
	tableMemory = 2 << 20 // brotli and zstd, besides the window
	zstdWindow  = 8 << 20 // the most that RFC 9659 lets a sender use
)

var (
	errCorrupt       = errors.New("the compressed data is corrupt")
	errUnknownCoding = errors.New("the content encoding is not gzip, deflate, br or zstd")
)

// A sink consumes the decoded bytes of a body. The argument of close is the reason why the
// body is truncated, or nil.
type sink interface {
	write([]byte) error
	close(error)
}

// A bodyDecoder decompresses a request's or response's body into a sink. It ignores its
// input after an error. A nil bodyDecoder ignores all input.
type bodyDecoder struct {
	sink       sink // nil once closed
	codings    []string
	budget     *Budget
	compressed *pushReader
}

func newBodyDecoder(header Header, budget *Budget, to sink) *bodyDecoder {
	codings := slices.DeleteFunc(header.tokens("content-encoding"), func(c string) bool {
		return c == "identity" || c == "aws-chunked" // neither is a compression
	})
	return &bodyDecoder{sink: to, codings: codings, budget: budget.Child("a connection", MaxConn)}
}

func (b *bodyDecoder) write(p []byte) {
	if b == nil || b.sink == nil || len(p) == 0 {
		return
	}
	var err error
	if len(b.codings) == 0 {
		err = b.sink.write(p)
	} else {
		if b.compressed == nil {
			b.compressed = newPushReader(b.budget, b.decompress)
		}
		b.compressed.write(p)
		err = b.compressed.err
	}
	if err != nil {
		b.close(err)
	}
}

func (b *bodyDecoder) close(err error) {
	if b == nil || b.sink == nil {
		return
	}
	if b.compressed != nil {
		if b.compressed.close(); err == nil {
			err = b.compressed.err
		}
	}
	b.budget.Close()
	b.sink.close(err)
	b.sink, b.compressed = nil, nil
}

func (b *bodyDecoder) decompress(p *pushReader) error {
	if len(b.codings) > maxCodings {
		return errUnknownCoding
	}
	var r io.Reader = p
	for _, coding := range slices.Backward(b.codings) {
		var first [1]byte
		if _, err := io.ReadFull(r, first[:]); err != nil {
			return errCorrupt
		}
		var err error
		if r, err = b.newDecompressor(coding, first[0], io.MultiReader(bytes.NewReader(first[:]), r)); err != nil {
			return err
		}
	}
	// A streamed body is delivered message by message and fills no buffer, so only this
	// limit on the total stops an endless decompression.
	total := 0
	return drain(r, make([]byte, scratchSize), func(p []byte) error {
		if total += len(p); total > MaxTotal {
			return overLimit("a compressed body", MaxTotal)
		}
		return b.sink.write(p)
	})
}

// newDecompressor returns a reader that decompresses r, and yields output each time that
// the sender flushed. first is the first byte of r.
func (b *bodyDecoder) newDecompressor(coding string, first byte, r io.Reader) (out io.Reader, err error) {
	memory := flateMemory
	switch coding {
	case "br":
		memory = tableMemory + brotliWindow(first)
	case "zstd":
		memory = tableMemory + zstdWindow
	}
	if err := b.budget.Reserve(memory); err != nil {
		return nil, err
	}
	switch coding {
	case "gzip", "x-gzip":
		out, err = gzip.NewReader(r)
	case "deflate":
		if first&0x0f != 8 { // some senders leave out zlib's wrapper
			return flate.NewReader(r), nil
		}
		out, err = zlib.NewReader(r)
	case "br":
		out = brotli.NewReader(r)
	case "zstd":
		// With no concurrency the decoder starts no goroutine, and needs no Close.
		out, err = zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow))
	default:
		return nil, errUnknownCoding
	}
	if err != nil {
		return nil, errCorrupt
	}
	return out, nil
}

// brotliWindow returns an upper bound on the window size that a stream declares in its
// first byte (RFC 7932, section 9.1).
func brotliWindow(first byte) int { return 1 << (17 + first>>1&7*(first&1)) }

// drain passes all the output of the decompressor r to write. A read error becomes
// errCorrupt.
func drain(r io.Reader, scratch []byte, write func([]byte) error) error {
	for {
		n, err := r.Read(scratch)
		if n > 0 {
			if err := write(scratch[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return errCorrupt
		}
	}
}
