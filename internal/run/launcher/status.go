//go:build linux

package launcher

import (
	"errors"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/journal"
	"tattle/internal/run/backend/ebpf"
	"tattle/internal/run/backend/ptrace"
	"tattle/internal/run/protocol"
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
func ProbeDaemon(release string) error {
	socket, err := dialDaemon()
	if errors.Is(err, os.ErrNotExist) {
		return errors.New("not running")
	} else if err != nil {
		return err
	}
	defer socket.Close()
	_ = socket.SetDeadline(time.Now().Add(30 * time.Second))
	conn := recorderConn{Conn: protocol.NewConn(socket)}
	_, err = conn.request(protocol.Request{Version: protocol.Version, Release: release, Probe: true})
	return err
}
