//go:build linux

package recorder

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"tattle/internal/capture/pipeline"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/run/checkpoint"
	"tattle/internal/run/protocol"
)

// SystemConfigDir holds root's settings for the privileged stores.
const SystemConfigDir = "/etc/tattle"

// DefaultMaxRunSize caps a journal, before compression.
const DefaultMaxRunSize = 2 << 30

// A store is the destination of a run.
type store struct {
	*journal.Store
	limits   config.Store
	hasFleet bool // its config names a fleet
	// access runs a function with the privileges that the store is to be written with.
	access func(func() error) error
	// stream, if set, gets the events. The Store then supplies only the redaction key.
	stream io.Writer
}

// A writer stores one run's events.
type writer interface {
	pipeline.Sink
	Seal() error
}

func (s *store) create(start event.Redacted) (writer, error) {
	if s.stream == nil {
		return s.Create(start)
	}
	w := &streamWriter{out: bufio.NewWriterSize(s.stream, 64<<10)}
	return w, errors.Join(w.Append(start), w.Flush())
}

// A streamWriter writes events as JSON Lines. It blocks while its reader is behind,
// which slows the run and loses nothing.
type streamWriter struct {
	out  *bufio.Writer
	size int64
}

func (w *streamWriter) Append(e event.Redacted) error { return w.write(e.Event()) }

func (w *streamWriter) write(e *event.Event) error {
	line, err := e.AppendJSON(w.out.AvailableBuffer())
	if err != nil || len(line) >= journal.MaxLine {
		return w.write(&event.Event{
			Time: e.Time, Kind: event.Gap, Op: event.Lost, Target: string(e.Kind) + " " + string(e.Op),
			PID: e.PID, Proc: e.Proc, Count: 1, Reason: "the event is too large to store, or malformed",
		})
	}
	n, err := w.out.Write(append(line, '\n'))
	w.size += int64(n)
	return err
}

func (w *streamWriter) Flush() error { return w.out.Flush() }
func (w *streamWriter) Size() int64  { return w.size }
func (w *streamWriter) Seal() error  { return w.Flush() }

func openStore(c caller, req *protocol.Request, userConfig *config.Config, stream io.Writer) (*store, error) {
	asRecorder := func(f func() error) error { return f() }
	if stream != nil {
		return &store{journal.OpenStore("/run/tattle/store"), userConfig.Store, false, asRecorder, stream}, nil
	}
	if !req.Protect || !c.lessPrivileged() {
		dir := event.Unescape(req.Store)
		if !filepath.IsAbs(dir) {
			return nil, errors.New("there is no home directory to keep runs in: set HOME, or use --store")
		}
		return &store{journal.OpenStore(dir), userConfig.Store, userConfig.Fleet.URL != "", c.impersonate, nil}, nil
	}
	// The agent can write the user's config, and must not expire its own record.
	system, err := config.LoadFrom(SystemConfigDir, nil)
	if err != nil {
		return nil, fmt.Errorf("the recorder's own config: %w", err)
	}
	s := journal.SystemStore(journal.SystemDir, c.UID)
	return &store{s, system.Store, system.Fleet.URL != "", asRecorder, nil}, s.Grant(c.UID)
}

func (s *store) maxRunSize() int64 {
	if s.limits.MaxRunSize > 0 {
		return int64(s.limits.MaxRunSize)
	}
	return DefaultMaxRunSize
}

// expire removes the runs that the retention settings no longer keep.
func (s *store) expire() error {
	keep := journal.Retention{MaxAge: time.Duration(s.limits.MaxAge), MaxSize: int64(s.limits.MaxSize)}
	if keep.MaxAge == 0 && keep.MaxSize == 0 {
		return nil
	}
	return s.access(func() error {
		keep.Keep = checkpoint.KeepUnshipped(s.Store, s.hasFleet)
		_, err := s.Prune(keep, time.Now())
		return err
	})
}
