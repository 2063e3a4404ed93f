package sensor

import (
	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// AppendOpen appends the events of one open, based on e: none for O_PATH, and
// otherwise a read or list, a write, or a read and a write. dir reports that a
// directory was opened. The caller sets e.Created, which the flags cannot tell.
// Only the write keeps it.
func AppendOpen(events []*event.Raw, e *event.Raw, flags uint64, dir bool) []*event.Raw {
	if flags&unix.O_PATH != 0 {
		return events
	}
	access := flags & unix.O_ACCMODE
	// O_TRUNC empties a file even when it is opened for reading.
	truncates := flags&unix.O_TRUNC != 0
	writes := access != unix.O_RDONLY || truncates || e.Created
	e.Kind = event.File
	if !writes {
		e.Op = event.Read
		if dir || flags&unix.O_DIRECTORY != 0 {
			e.Op = event.List
		}
		return append(events, e)
	}
	if access != unix.O_WRONLY {
		read := *e
		read.Op, read.Created = event.Read, false
		events = append(events, &read)
	}
	e.Op, e.Truncated = event.Write, truncates && !e.Created && e.Error == ""
	return append(events, e)
}
