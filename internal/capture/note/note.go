// Package note carries a note from a process inside a run to that run's recorder.
//
// A run has no variable, socket or file that names it, and a hook may sit in a
// sandbox or a container. But the sensor sees every open, even one that fails.
// So a note is spelled out in paths below /dev/null, where nothing can exist,
// and the recorder puts it together again. Outside a run, nobody is listening.
package note

import (
	"encoding/base32"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"tattle/internal/event"
)

// MaxSize is the size of the largest note, as JSON.
const MaxSize = 1 << 20

const (
	prefix    = "/dev/null/tattle-note/"
	pieceSize = 3840 // leaves a path below PATH_MAX
	// A piece begins with its place in the note.
	first, middle, last = '<', '-', '>'
	// maxOpen bounds the notes that are half sent at one time.
	maxOpen = 32
)

// The alphabet has no slash or dot, which would be cleaned out of a path.
var encoding = base32.StdEncoding.WithPadding(base32.NoPadding)

// Send adds e to the run that this process is in, if there is one, as a hook's
// note. Calls from one process must not overlap.
func Send(e *event.Raw) error {
	paths, err := spell(e)
	for _, path := range paths {
		_, _ = os.Open(path) // fails with ENOTDIR, which is all that is wanted
	}
	return err
}

func spell(e *event.Raw) ([]string, error) {
	data, err := json.Marshal(noteOf(e))
	if err != nil {
		return nil, fmt.Errorf("encode note: %w", err)
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the note has %d bytes, and the limit is %d", len(data), MaxSize)
	}
	var paths []string
	for text, place := encoding.EncodeToString(data), first; text != ""; place = middle {
		n := min(len(text), pieceSize)
		paths = append(paths, prefix+string(place)+text[:n])
		text = text[n:]
	}
	return append(paths, prefix+string(last)), nil
}

// A note has the only fields that a sender may set, so that it cannot pose as an action.
type note struct {
	Target, ID, Name, Text, Detail, Cwd, Error string `json:",omitempty"`

	Arguments json.RawMessage `json:",omitempty"`
	Cut       bool            `json:",omitempty"`
}

func noteOf(e *event.Raw) note {
	return note{
		Target: e.Target, ID: e.ID, Name: e.Name, Arguments: e.Arguments, Text: e.Text,
		Detail: e.Detail, Cwd: e.Cwd, Error: e.Error, Cut: e.Cut,
	}
}

func (n note) event() *event.Raw {
	return &event.Raw{
		Kind: event.Note, Op: event.Hook, Target: n.Target,
		ID: n.ID, Name: n.Name, Arguments: n.Arguments, Text: n.Text,
		Detail: n.Detail, Cwd: n.Cwd, Error: n.Error, Cut: n.Cut,
	}
}

// An Assembler puts notes together. The zero value is ready.
type Assembler struct {
	open map[int][]byte // by pid
}

// Take returns the event to record in place of e: e itself, unless it is a piece
// of a note; nil for a piece; the note, or a gap, for its last piece.
func (a *Assembler) Take(e *event.Raw) *event.Raw {
	if e.Kind != event.File || e.Op != event.Read || e.Error == "" {
		return e
	}
	piece, ok := strings.CutPrefix(e.Target, prefix)
	if !ok {
		piece, ok = strings.CutPrefix(e.Typed, prefix)
	}
	if !ok || piece == "" || strings.Contains(piece, "/") {
		return e
	}
	text, begun := a.open[e.PID]
	switch piece[0] {
	case first:
		if a.open == nil || len(a.open) >= maxOpen {
			a.open = map[int][]byte{} // their senders get a gap
		}
		a.open[e.PID] = []byte(piece[1:])
	case middle:
		if begun && len(text) < encoding.EncodedLen(MaxSize) {
			a.open[e.PID] = append(text, piece[1:]...)
		}
	case last:
		delete(a.open, e.PID)
		whole := read(text)
		whole.Time, whole.PID = e.Time, e.PID
		return whole
	default:
		return e
	}
	return nil
}

func read(text []byte) *event.Raw {
	var n note
	data, err := encoding.AppendDecode(nil, text)
	if err != nil || json.Unmarshal(data, &n) != nil {
		return &event.Raw{Kind: event.Gap, Op: event.Cut, Target: "a hook's note", Reason: "it arrived incomplete or malformed"}
	}
	return n.event()
}
