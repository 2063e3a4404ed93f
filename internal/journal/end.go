package journal

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"

	"tattle/internal/event"
)

// End returns the run's end event, or nil. It reads only the tail of a file that tattle
// wrote.
func (r *Run) End() *event.Event {
	f, err := r.openJournal()
	if err != nil {
		return nil
	}
	defer f.Close()
	end, _ := readEnd(f)
	if end == nil && r.File != "" {
		// Another program may have reformatted or re-encoded the export. Events reports
		// any damage.
		_, _ = scanFile(f, func() bool { return false }, func(e *event.Event) bool {
			if e.Kind == event.Run && e.Op == event.End {
				end = e
			}
			return end == nil
		})
	}
	return end
}

// maxTail bounds the search for a journal's end.
const maxTail = 1 << 20

func readEnd(f *os.File) (end *event.Event, sealed bool) {
	info, err := f.Stat()
	if err != nil {
		return nil, false
	}
	tail, ok := lastFrame(f, info.Size())
	if !ok {
		tail, _ = lastLines(f, info.Size())
	}
	for line := range bytes.Lines(tail) {
		sealed = isSeal(line) && line[len(line)-1] == '\n'
		if e, err := event.Parse(line); err == nil && e.Kind == event.Run && e.Op == event.End {
			end = e
		}
	}
	return end, sealed
}

// lastLines returns a plain journal from its end event on, or else its last line.
func lastLines(f io.ReaderAt, size int64) ([]byte, error) {
	tail := make([]byte, min(size, maxTail))
	if _, err := f.ReadAt(tail, size-int64(len(tail))); err != nil || len(tail) == 0 {
		return nil, err
	}
	at := bytes.LastIndex(tail, []byte(`"kind":"run","op":"end"`))
	if at < 0 {
		at = len(tail) - 1
	}
	return tail[bytes.LastIndexByte(tail[:at], '\n')+1:], nil
}

// lastFrame returns the content of a sealed journal's last zstd frame, if f has one.
func lastFrame(f io.ReaderAt, size int64) ([]byte, bool) {
	var trailer [trailerSize]byte
	size -= int64(trailerSize)
	if _, err := f.ReadAt(trailer[:], size); err != nil || !bytes.HasPrefix(trailer[:], []byte(trailerHeader)) {
		return nil, false
	}
	length := int64(binary.LittleEndian.Uint32(trailer[len(trailerHeader):]))
	z, err := zstd.NewReader(io.NewSectionReader(f, size-length, length), decoderOptions...)
	if err != nil {
		return nil, false
	}
	defer z.Close()
	tail, err := io.ReadAll(io.LimitReader(z, maxTail))
	return tail, err == nil
}
