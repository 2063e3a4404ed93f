// Package note carries a note from a process inside a run to that run's recorder.
//
// A run has no environment variable, socket or file that identifies it, and a hook may
// run in a sandbox or a container. But the sensor sees every open, even one that fails.
// So the sender encodes a note into paths below /dev/null, where no file can exist, and
// opens them; the recorder reassembles the note. Outside a run, the opens have no
// effect.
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
	// A piece begins with one of these marks, which gives its position in the note.
	first, middle, last = '<', '-', '>'
	// maxPartial bounds the notes that are partly received at one time.
	maxPartial = 32
)

// The alphabet has no slash or dot, which would be cleaned out of a path.
var encoding = base32.StdEncoding.WithPadding(base32.NoPadding)

// Send adds e to the run that this process is in, if there is one, as a hook's
// note. Calls from one process must not overlap.
func Send(e *event.Raw) error {
	paths, err := encodePaths(e)
	for _, path := range paths {
		_, _ = os.Open(path) // fails with ENOTDIR; the sensor has seen the path by then
	}
	return err
}

func encodePaths(e *event.Raw) ([]string, error) {
	data, err := json.Marshal(payloadOf(e))
	if err != nil {
		return nil, fmt.Errorf("encode note: %w", err)
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the note has %d bytes, and the limit is %d", len(data), MaxSize)
	}
	var paths []string
	for text, mark := encoding.EncodeToString(data), first; text != ""; mark = middle {
		n := min(len(text), pieceSize)
		paths = append(paths, prefix+string(mark)+text[:n])
		text = text[n:]
	}
	return append(paths, prefix+string(last)), nil
}

// A payload holds the only fields that a sender may set, so that a note cannot pass for
// an action.
type payload struct {
	Target, ID, Name, Text, Detail, Cwd, Error string `json:",omitempty"`

	Arguments json.RawMessage `json:",omitempty"`
	Cut       bool            `json:",omitempty"`
}

func payloadOf(e *event.Raw) payload {
	return payload{
		Target: e.Target, ID: e.ID, Name: e.Name, Arguments: e.Arguments, Text: e.Text,
		Detail: e.Detail, Cwd: e.Cwd, Error: e.Error, Cut: e.Cut,
	}
}

func (n payload) event() *event.Raw {
	return &event.Raw{
		Kind: event.Note, Op: event.Hook, Target: n.Target,
		ID: n.ID, Name: n.Name, Arguments: n.Arguments, Text: n.Text,
		Detail: n.Detail, Cwd: n.Cwd, Error: n.Error, Cut: n.Cut,
	}
}

// An Assembler reassembles notes from failed opens. The zero value is ready to use. It
// is not safe for concurrent use.
type Assembler struct {
	partial map[int][]byte // by pid
}

// Take returns the event to record in place of e. That is e itself if it is no piece of
// a note, and nil for any piece but the last. For the last piece it is the note, or a
// gap if the note is incomplete.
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
	text, begun := a.partial[e.PID]
	switch piece[0] {
	case first:
		if a.partial == nil || len(a.partial) >= maxPartial {
			a.partial = map[int][]byte{} // their senders get a gap
		}
		a.partial[e.PID] = []byte(piece[1:])
	case middle:
		if begun && len(text) < encoding.EncodedLen(MaxSize) {
			a.partial[e.PID] = append(text, piece[1:]...)
		}
	case last:
		delete(a.partial, e.PID)
		whole := decode(text)
		whole.Time, whole.PID = e.Time, e.PID
		return whole
	default:
		return e
	}
	return nil
}

func decode(text []byte) *event.Raw {
	var n payload
	data, err := encoding.AppendDecode(nil, text)
	if err != nil || json.Unmarshal(data, &n) != nil {
		return &event.Raw{Kind: event.Gap, Op: event.Cut, Target: "a hook's note", Reason: "it arrived incomplete or malformed"}
	}
	return n.event()
}
