//go:build linux

package launcher

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/journal"
	"tattle/internal/run/backend/ebpf"
	"tattle/internal/run/backend/ptrace"
	"tattle/internal/run/protocol"
	"tattle/internal/sys/execgate"
)

// Status says what a plain `tattle run` would do here, and why.
type Status struct {
	Kernel string `json:"kernel"`
	// Sensor and Tap are empty if nothing can be recorded.
	Sensor    string `json:"sensor"`
	Tap       string `json:"tap"`
	Protected bool   `json:"protected"`
	Store     string `json:"store"`
	// Checks covers ebpf, daemon, sudo and ptrace.
	Checks []Check `json:"checks"`
	Advice string  `json:"advice,omitempty"`
}

// A Check says whether one way of recording is available, or why not.
type Check struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

// CheckStatus tries each way of recording. store and release are as in Options.
func CheckStatus(store, release string) Status {
	var name unix.Utsname
	_ = unix.Uname(&name) // cannot fail
	s := Status{Kernel: unix.ByteSliceToString(name.Release[:]) + " " + unix.ByteSliceToString(name.Machine[:])}
	check := func(name string, err error, detail string) bool {
		if err != nil {
			detail = err.Error()
		}
		s.Checks = append(s.Checks, Check{name, err == nil, detail})
		return err == nil
	}
	root, stores := os.Geteuid() == 0, journal.Stores(store)
	byUs := check(protocol.EBPF, ebpf.Backend{}.Probe(), "this user can load the sensor")
	byDaemon := check("daemon", ProbeDaemon(release), "records with eBPF, at "+Socket()) && !root
	if byDaemon && !byUs {
		s.Checks[0].Detail = "not by this user, and no need: the daemon loads the sensor"
	}
	_, err := exec.LookPath("sudo")
	if err != nil {
		err = errors.New("not installed")
	}
	bySudo := check("sudo", err, "installed, for run --sudo")
	byPtrace := check(protocol.Ptrace, ptrace.Backend{}.Probe(), "works, with no privilege")

	s.Store = stores[0].Dir
	user, _ := findSudoUser() // after an error no run starts, so none is protected
	if s.Protected = store == "" && (byDaemon || user != nil && !user.needsNoPassword()); s.Protected {
		s.Store = stores[1].Dir
	}
	switch {
	case byUs || byDaemon:
		s.Sensor, s.Tap = protocol.EBPF, protocol.Uprobe
		return s
	case byPtrace:
		s.Sensor, s.Tap = protocol.Ptrace, protocol.Keys
	}
	if !root {
		s.Advice = "For eBPF and a record that the agent cannot alter, have root run `tattle setup` once."
		if bySudo {
			s.Advice = "For eBPF and a record that the agent cannot alter, run `sudo tattle setup` once, or use `tattle run --sudo`."
		}
	}
	return s
}

// ProbeDaemon returns an error unless the daemon would record with eBPF for a launcher
// of this release.
func ProbeDaemon(release string) error { return probeDaemon(release, nil) }

// probeDaemon sends a probe, which is about held if that is not nil.
func probeDaemon(release string, held *execgate.Held) error {
	socket, err := dialDaemon()
	if errors.Is(err, os.ErrNotExist) {
		return errors.New("not running")
	} else if err != nil {
		return err
	}
	_ = socket.SetDeadline(time.Now().Add(30 * time.Second))
	return probe(&recorderConn{Conn: protocol.NewConn(socket)}, release, held)
}

// probe sends a probe, and closes conn.
func probe(conn *recorderConn, release string, held *execgate.Held) error {
	defer conn.close()
	req := protocol.Request{Version: protocol.Version, Release: release, Probe: true}
	if held != nil {
		req.PID = held.PID()
	}
	_, err := conn.request(req, held)
	return err
}

// ProbeHolding returns an error, with its remedy, if a run that the eBPF sensor records could not
// hold its calls for undo. It tries that on a process that runs no command, with the recorder
// that such a run would have: the daemon's, or else one with this process's privileges.
func ProbeHolding(release string) error {
	user, _ := findSudoUser() // after an error no run starts
	held, err := execgate.Start(func(cmd *exec.Cmd) {
		if user != nil {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user.credential()}
		}
	})
	if err != nil {
		return err
	}
	defer held.Abort()
	if os.Geteuid() != 0 && ProbeDaemon(release) == nil {
		return probeDaemon(release, held)
	}
	conn, err := spawnOwn()
	if err != nil {
		return err
	}
	return probe(conn, release, held)
}
