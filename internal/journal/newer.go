package journal

import (
	"encoding/json"
	"errors"
	"fmt"

	"tattle/internal/event"
)

// A NewerError says that a run is in a format that is newer than this build reads.
type NewerError struct {
	Format int
	start  *event.Event // the fields that the first line has in every format
}

func (e *NewerError) Error() string {
	return fmt.Sprintf("the run is in format %d, and this tattle reads up to format %d: upgrade tattle", e.Format, event.Format)
}

// Newer reports whether r is in a format that this build must neither read nor delete.
func (r *Run) Newer() bool {
	_, newer := errors.AsType[*NewerError](r.Err)
	return newer
}

// checkFormat returns a *NewerError if a journal's first line names a newer format. It
// runs before the line is parsed as an event, because in that format it may not be one.
func checkFormat(line []byte) error {
	var version struct{ Format int }
	if json.Unmarshal(line, &version) != nil || version.Format <= event.Format {
		return nil //nolint:nilerr // parsing the event says what else is wrong
	}
	// Without these fields, selecting by "last" or by a label would silently skip the
	// run.
	var known struct {
		Time                    event.Time
		Target, Name, Workspace string
		UID                     int
		Labels                  map[string]string
	}
	_ = json.Unmarshal(line, &known) // what cannot be read stays empty
	return &NewerError{version.Format, &event.Event{
		Kind: event.Run, Op: event.Start, Format: version.Format, Time: known.Time,
		Target: known.Target, Name: known.Name, Workspace: known.Workspace, UID: known.UID, Labels: known.Labels,
	}}
}
