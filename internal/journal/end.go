package journal

import (
	"bytes"
	"io"
	"os"

	"tattle/internal/event"
)

// End returns the run's end event, or nil. It checks nothing, and reads only the tail of
// an intact file that tattle wrote.
func (r *Run) End() *event.Event {
	f, err := r.openJournal()
	if err != nil {
		return nil
	}
	defer f.Close()
	end, _ := r.findEnd(f)
	return end
}

// findEnd is readEnd, but reads all of a file that may have been cut, or that another
// program may have reformatted or compressed again.
func (r *Run) findEnd(f *os.File) (end *event.Event, sealed bool) {
	if end, sealed = readEnd(f); end != nil || r.File == "" && !isZstd(f) {
		return end, sealed
	}
	lines, err := newLineReader(f, true)
	if err != nil {
		return nil, false
	}
	defer lines.close()
	for err == nil {
		var line []byte
		if line, err = lines.next(); err == nil {
			sealed = isSeal(line)
		} else {
			line = lines.partial
		}
		if bytes.Contains(line, []byte(`"end"`)) && isEnd(line) {
			end, _ = event.Parse(line)
		}
	}
	return end, sealed
}

// maxTail bounds the search for a journal's end.
const maxTail = 1 << 20

func readEnd(f *os.File) (end *event.Event, sealed bool) {
	info, err := f.Stat()
	if err != nil {
		return nil, false
	}
	tail, ok := lastFrame(f, info.Size())
	if !ok && !isZstd(f) {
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
