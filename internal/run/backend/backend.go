// Package backend defines what the recorder needs from a way of observing a run. A
// backend supplies a sensor, the taps that go with it, and whatever they need, such as a
// cgroup. Each backend is a package below this one, and is listed in
// recorder/backends.go.
//
// The recorder has checked that the caller may record the target before it starts a
// backend, and checks again afterwards.
package backend

import (
	"errors"
	"os"
	"slices"

	"tattle/internal/capture/pipeline"
	"tattle/internal/capture/tap/tlskeys"
	"tattle/internal/changes/keep"
	"tattle/internal/run/protocol"
	"tattle/internal/sandbox/callcheck"
)

// A Backend starts observing a run.
type Backend interface {
	// Name is the backend's value of --sensor.
	Name() string
	// Supports returns an error if the backend cannot do what o asks on any machine.
	Supports(o Options) error
	// Probe returns an error if this process cannot use the backend on this machine.
	Probe() error
	// Start begins to observe the target of o, which Supports has accepted. It adds all
	// that it starts to s, which the caller closes even if Start fails. After an
	// *UnavailableError, the caller may try another backend.
	Start(o Options, s *Session) error
}

// Options says what to observe, and how.
type Options struct {
	RunID string
	// Description is for package join to give to the run's processes. The backend adds its sensor and tap.
	Description protocol.Description

	// PID is a process that is held before its exec, unless Attach is set. Attach
	// observes PID with its descendants, or the cgroup at the path Cgroup if that is set.
	PID    int
	Attach bool
	Cgroup string

	// UID is the user for whom the run is recorded. A tap must not read a process that
	// has more privileges than that user.
	UID int
	// Guest is set inside a microVM, whose processor may be emulated.
	Guest bool

	// Tap is the requested tap, as package protocol names it.
	Tap string
	// TapHosts are the servers whose TLS the key tap decrypts.
	TapHosts tlskeys.Hosts
	// MemoryDenied, if not nil, is the reason why no tap may read the target's memory.
	MemoryDenied error

	// DeniedCommands are the commands whose exec must fail. A backend that cannot refuse
	// them must not start.
	DeniedCommands []string

	// Keep, if set, asks the backend to hold each call that changes a file, and to pass it to
	// a keep.Keeper with these options. A backend that cannot says why in the Session.
	Keep *keep.Options
	// Check, if set, asks likewise for a callcheck.Checker, which sees each call first. Broker
	// is the Checker's socket, which may be closed once Start has returned.
	Check  *callcheck.Options
	Broker *os.File
}

// A Session is a backend at work on one run.
type Session struct {
	Sources  []pipeline.Source // the sensor first
	Tap      string            // the tap in use, as package protocol names it
	Steps    []protocol.Step   // for the held process to run before its exec
	Existing []int             // for Attach, the processes that were already running
	Cgroup   string            // the path of the cgroup that was created for the run, if any
	Notices  []string          // what the user should know about the choices made
	Fallback string            // why the recorder did not choose a better backend, if it tried one

	// CannotHold says why neither Options.Keep nor Options.Check is honoured, and CannotKeep why
	// Options.Keep alone is not.
	CannotHold, CannotKeep *Limitation
	// Listen is set if the backend holds calls through a seccomp listener, which the recorder must
	// get. It takes ownership of that. Once it has returned nil, the calls are answered for as long
	// as any process has the filter, whatever becomes of the session.
	Listen func(listener *os.File) error
	// Unobserved is set whenever Listen is. It runs f while the held process is not recorded, so
	// that its next exec is not taken for the command's.
	Unobserved func(f func() error) error

	// Cleanup, if set, frees what the sources needed, once they are closed.
	Cleanup func() error
}

// A Limitation is something that a backend cannot do here, and what the user can do about it.
type Limitation struct{ Reason, Remedy string }

// Close stops observing and frees everything. Processes that are left go on running.
func (s *Session) Close() error {
	var errs []error
	for _, source := range slices.Backward(s.Sources) {
		errs = append(errs, source.Close())
	}
	if s.Cleanup != nil {
		errs = append(errs, s.Cleanup())
	}
	return errors.Join(errs...)
}

// An UnavailableError says that a backend's sensor could not be started.
type UnavailableError struct{ Err error }

func (e *UnavailableError) Error() string { return e.Err.Error() }
func (e *UnavailableError) Unwrap() error { return e.Err }
