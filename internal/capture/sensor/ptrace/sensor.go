//go:build linux

package ptrace

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/tap/tlskeys"
	"tattle/internal/changes/keep"
	"tattle/internal/event"
	"tattle/internal/sandbox/callcheck"
	"tattle/internal/sys/debuglog"
	"tattle/internal/sys/execgate"
	"tattle/internal/sys/seccomp"
)

// Options configure a Sensor.
type Options struct {
	// PID is the process to trace, which waits at the exec gate.
	PID int
	// TapHosts are the servers whose TLS is decrypted. TLS to any other is an unread gap.
	TapHosts tlskeys.Hosts
	// NoTap turns off the inspection of connections: there are no chunks, and no
	// unread gaps.
	NoTap bool
	// DenyCommands lists the commands that may not be run, as a policy's commands.deny.
	DenyCommands []string
	// EnforceOnly stops only at the calls that enforcement needs, and reports only
	// blocked commands. It is for a run that another sensor records.
	EnforceOnly bool
	// Keep, if set, makes the tracer run a keep.Keeper, and deliver its events too.
	Keep *keep.Options
	// Check, if set, makes the tracer run a callcheck.Checker. WithBroker must then be used.
	Check *callcheck.Options
	// Description is what the function of that name returns to the run's processes.
	Description []byte

	broker *os.File // unexported, so that it is not encoded
}

// WithBroker returns o with the Checker's socket, of which the tracer gets a copy.
func (o Options) WithBroker(socket *os.File) Options {
	o.broker = socket
	return o
}

// A Sensor is the recorder's connection to a tracer process. It is an
// event.Source, and also delivers the chunks of HTTP, with or without TLS, and of
// JSON-RPC on standard streams. It is not safe for concurrent use.
type Sensor struct {
	conn    *net.UnixConn
	reports *gob.Decoder
	step    execgate.Step
	keepErr error
}

// Probe returns nil if the sensor can work here. Otherwise its error says why not,
// and what the user can do.
func Probe() error {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc is missing, or belongs to another pid namespace: mount this namespace's own")
	}
	if err := seccomp.Available(trace); err != nil {
		return fmt.Errorf("seccomp filters are not available (%w): use --sudo, or a kernel with CONFIG_SECCOMP_FILTER", err)
	}
	// No process has pid 0, so any error but ESRCH comes from a seccomp profile or
	// the like.
	if err := ptraceRequest(unix.PTRACE_CONT, 0, 0, 0); !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("ptrace is forbidden here (%w): allow it in the container's seccomp profile", err)
	}
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent without Yama
	if s := strings.TrimSpace(string(scope)); s == "3" || s == "2" && os.Geteuid() != 0 {
		return fmt.Errorf("ptrace is forbidden here (kernel.yama.ptrace_scope is %s): use --sudo, or run tattle setup", s)
	}
	return nil
}

// New starts a tracer for the process at the exec gate, which the caller must then
// release with Step. The caller must be that process's parent, or a descendant of
// its parent.
func New(o Options) (*Sensor, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("start tracer: %w", err)
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "tracer"), os.NewFile(uintptr(fds[1]), "recorder")
	defer ours.Close()
	// The tracer can outlive tattle, so it keeps nothing of the user's: no
	// terminal, standard stream, working directory or environment. The debug log
	// is the exception.
	cmd := tracerProcess.Command()
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", debuglog.Env(), []*os.File{theirs}
	if o.Check != nil {
		cmd.ExtraFiles = append(cmd.ExtraFiles, o.broker)
	}
	if debuglog.Enabled() {
		cmd.Stderr = os.Stderr
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	theirs.Close()
	if err != nil {
		return nil, fmt.Errorf("start tracer: %w", err)
	}
	go func() { _ = cmd.Wait() }() // Run learns of its exit from the socket
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, fmt.Errorf("start tracer: %w", err)
	}
	s := &Sensor{conn: conn.(*net.UnixConn), reports: gob.NewDecoder(conn), step: filterStep(strconv.FormatBool(o.EnforceOnly))}
	var first report
	if err = gob.NewEncoder(conn).Encode(o); err == nil {
		err = s.reports.Decode(&first)
	}
	if first.Failure != "" {
		err = errors.New(first.Failure)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("start tracer: %w", err)
	}
	if first.KeepFailure != "" {
		s.keepErr = errors.New(first.KeepFailure)
	}
	return s, nil
}

// KeepError returns the reason why Options.Keep is not honoured, or nil. The sensor records
// the run either way.
func (s *Sensor) KeepError() error { return s.keepErr }

// Step returns the exec gate step that installs the seccomp filter. It must be the
// last step, because from then on the process can neither trace another nor get a
// different tracer.
func (s *Sensor) Step() execgate.Step { return s.step }

// Run implements event.Source.
func (s *Sensor) Run(ctx context.Context, deliver func(event.Batch)) error {
	// When its input ends, the tracer sends its last report.
	defer context.AfterFunc(ctx, func() { _ = s.conn.CloseWrite() })()
	for last := false; !last; {
		var r report
		if err := s.reports.Decode(&r); err != nil {
			slog.Debug("lost the connection to the tracer", "err", err)
			now := event.Monotonic()
			r = report{Last: true, Batch: event.Batch{UpTo: now, Events: []*event.Raw{{
				Time: now, Kind: event.Gap, Op: event.Lost, Target: "the run's last moments",
				Reason: "the tracer died, and the kernel ended the run's processes with it",
				Remedy: "record with --sudo or through the daemon, whose recorder is out of the agent's reach",
			}}}}
		}
		for _, e := range r.Batch.Events {
			if e.Op == event.Exit && e.Exit == nil {
				e.Exit = new(0) // gob drops a pointer to zero
			}
		}
		deliver(r.Batch)
		last = r.Last
	}
	// Nothing is left to trace, but other sources' events may still be waiting for
	// this source's UpTo to advance.
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
		deliver(event.Batch{UpTo: event.Monotonic()})
	}
	return nil
}

// Close disconnects from the tracer. Processes that are still alive keep running,
// unrecorded.
func (s *Sensor) Close() error { return s.conn.Close() }
