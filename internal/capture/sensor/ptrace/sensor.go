//go:build linux

// Package ptrace is the sensor that needs no privilege. A seccomp filter stops
// the run's processes at the calls of interest, and a tracer reads them.
//
// A filtered call fails when nobody traces it, so the tracer is a process of its
// own, which outlives the recorder until its last tracee has gone.
// docs/rootless.md says what this costs, and what cannot work under it.
package ptrace

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/sys/execgate"
)

// Options say what to watch.
type Options struct {
	// PID is a process that waits at the gate.
	PID int
	// Proxy is the address of the run's own proxy, if it has one. Connections to
	// it are the proxy's to read.
	Proxy netip.AddrPort
	// NoTap leaves out what is said on connections: no chunks, and no unread gaps.
	NoTap bool
	// Refuse lists the commands that may not be run, as a policy's commands.deny.
	Refuse []string
	// RefuseOnly stops at no other call, and reports nothing but refusals. It is
	// for a run that another sensor records.
	RefuseOnly bool
}

// A Sensor is the recorder's end of a tracer. It is an event.Source, which also
// gives the chunks of plain HTTP and of JSON-RPC on standard streams.
type Sensor struct {
	conn    *net.UnixConn
	reports *gob.Decoder
	step    execgate.Step
}

// Probe reports why the sensor cannot work here, and what to do about it.
func Probe() error {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc is missing, or belongs to another pid namespace: mount this namespace's own")
	}
	action := uint32(unix.SECCOMP_RET_TRACE)
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_GET_ACTION_AVAIL, 0, uintptr(unsafe.Pointer(&action))); errno != 0 {
		return fmt.Errorf("seccomp filters are not available (%w): use --sudo, or a kernel with CONFIG_SECCOMP_FILTER", errno)
	}
	// No process has the number 0, so any other answer comes from a sandbox.
	if err := request(unix.PTRACE_CONT, 0, 0, 0); !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("ptrace is forbidden here (%w): allow it in the container's seccomp profile", err)
	}
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent without Yama
	if s := strings.TrimSpace(string(scope)); s == "3" || s == "2" && os.Geteuid() != 0 {
		return fmt.Errorf("ptrace is forbidden here (kernel.yama.ptrace_scope is %s): use --sudo, or run tattle setup", s)
	}
	return nil
}

// New starts a tracer on the held process, which must then be released with Step.
// The caller is that process's parent, or descends from it.
func New(o Options) (*Sensor, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("start tracer: %w", err)
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "tracer"), os.NewFile(uintptr(fds[1]), "recorder")
	defer ours.Close()
	// It holds on to nothing of the user's: no terminal, stream, folder or variable.
	cmd := tracerProcess.Command()
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", []string{}, []*os.File{theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	theirs.Close()
	if err != nil {
		return nil, fmt.Errorf("start tracer: %w", err)
	}
	go func() { _ = cmd.Wait() }() // Run learns how it ended from the socket
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, fmt.Errorf("start tracer: %w", err)
	}
	s := &Sensor{conn.(*net.UnixConn), gob.NewDecoder(conn), filterStep(strconv.FormatBool(o.RefuseOnly))}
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
	return s, nil
}

// Step installs the filter. It comes last, as the process cannot trace or be
// traced by anything else from then on.
func (s *Sensor) Step() execgate.Step { return s.step }

// Run implements event.Source.
func (s *Sensor) Run(ctx context.Context, deliver func(event.Batch)) error {
	// The tracer answers the end of its input with its last report.
	defer context.AfterFunc(ctx, func() { _ = s.conn.CloseWrite() })()
	for last := false; !last; {
		var r report
		if err := s.reports.Decode(&r); err != nil {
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
	// Nothing is left to trace, but other sources may still wait for this one's clock.
	beat := time.NewTicker(reportEvery)
	defer beat.Stop()
	for ctx.Err() == nil {
		select {
		case <-beat.C:
		case <-ctx.Done():
		}
		deliver(event.Batch{UpTo: event.Monotonic()})
	}
	return nil
}

// Close lets go of the tracer. Processes that are still alive run on, unrecorded.
func (s *Sensor) Close() error { return s.conn.Close() }
