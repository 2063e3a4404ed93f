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

	// What a decompressor is charged.
	flateMemory = 128 << 10
	tableMemory = 2 << 20 // brotli and zstd, besides the window
	zstdWindow  = 8 << 20 // the most that RFC 9659 lets a sender use
)

var (
	errCorrupt = errors.New("the compressed data is corrupt")
	errCoding  = errors.New("the content encoding is not gzip, deflate, br or zstd")
)

// A sink takes the decoded bytes of a body. Its close gets the reason why the
// body stops short, or nil.
type sink interface {
	write([]byte) error
	close(error)
}

// A body decompresses one direction of an exchange into a sink. After an error
// it takes no more notice of its input, and neither does a nil body.
type body struct {
	sink    sink // nil once closed
	codings []string
	budget  *Budget
	decoder *pipe
}

func newBody(header Header, budget *Budget, to sink) *body {
	codings := slices.DeleteFunc(header.tokens("content-encoding"), func(c string) bool {
		return c == "identity" || c == "aws-chunked" // neither is a compression
	})
	return &body{sink: to, codings: codings, budget: budget.Part("a connection", MaxConn)}
}

func (b *body) write(p []byte) {
	if b == nil || b.sink == nil || len(p) == 0 {
		return
	}
	var err error
	if len(b.codings) == 0 {
		err = b.sink.write(p)
	} else {
		if b.decoder == nil {
			b.decoder = newPipe(b.budget, b.decompress)
		}
		b.decoder.write(p)
		err = b.decoder.err
	}
	if err != nil {
		b.close(err)
	}
}

func (b *body) close(err error) {
	if b == nil || b.sink == nil {
		return
	}
	if b.decoder != nil {
		if b.decoder.close(); err == nil {
			err = b.decoder.err
		}
	}
	b.budget.Close()
	b.sink.close(err)
	b.sink, b.decoder = nil, nil
}

func (b *body) decompress(p *pipe) error {
	if len(b.codings) > maxCodings {
		return errCoding
	}
	var r io.Reader = p
	for _, coding := range slices.Backward(b.codings) {
		var first [1]byte
		if _, err := io.ReadFull(r, first[:]); err != nil {
			return errCorrupt
		}
		var err error
		if r, err = b.open(coding, first[0], io.MultiReader(bytes.NewReader(first[:]), r)); err != nil {
			return err
		}
	}
	// A stream is cut into messages, so no buffer would stop an endless one.
	total := 0
	return drain(r, make([]byte, scratchSize), func(p []byte) error {
		if total += len(p); total > MaxTotal {
			return overLimit("a compressed body", MaxTotal)
		}
		return b.sink.write(p)
	})
}

// open returns a decompressor that gives up its output at each flush of the
// sender's. first is the first byte of r.
func (b *body) open(coding string, first byte, r io.Reader) (out io.Reader, err error) {
	memory := flateMemory
	switch coding {
	case "br":
		memory = tableMemory + brotliWindow(first)
	case "zstd":
		memory = tableMemory + zstdWindow
	}
	if err := b.budget.Take(memory); err != nil {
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
		return nil, errCoding
	}
	if err != nil {
		return nil, errCorrupt
	}
	return out, nil
}

// brotliWindow bounds the window that a stream declares (RFC 7932, section 9.1).
func brotliWindow(first byte) int { return 1 << (17 + first>>1&7*(first&1)) }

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
