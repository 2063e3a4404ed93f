//go:build linux

package launcher

import (
	"errors"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor/ptrace"
	"tattle/internal/journal"
	"tattle/internal/run/protocol"
	"tattle/internal/run/recorder"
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

// A Check says whether one means of recording is at hand, or why not.
type Check struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

// Survey finds the Status, by trying each means. store is as in Options.
func Survey(store string) Status {
	var name unix.Utsname
	_ = unix.Uname(&name) // cannot fail
	s := Status{Kernel: unix.ByteSliceToString(name.Release[:]) + " " + unix.ByteSliceToString(name.Machine[:])}
	check := func(name string, err error, fine string) bool {
		if err != nil {
			fine = err.Error()
		}
		s.Checks = append(s.Checks, Check{name, err == nil, fine})
		return err == nil
	}
	root, stores := os.Geteuid() == 0, journal.Stores(store)
	byUs := check(protocol.EBPF, recorder.Probe(), "this user can load the sensor")
	byDaemon := check("daemon", ProbeDaemon(), "records with eBPF, at "+Socket()) && !root
	if byDaemon && !byUs {
		s.Checks[0].Detail = "not by this user, and no need: the daemon loads the sensor"
	}
	_, err := exec.LookPath("sudo")
	if err != nil {
		err = errors.New("not installed")
	}
	bySudo := check("sudo", err, "installed, for run --sudo")
	byPtrace := check(protocol.Ptrace, ptrace.Probe(), "works, with no privilege")

	s.Store = stores[0].Dir
	invoker, _ := sudoInvoker() // with a faulty one, nothing is protected
	if s.Protected = store == "" && (byDaemon || invoker != nil); s.Protected {
		s.Store = stores[1].Dir
	}
	switch {
	case byUs || byDaemon:
		s.Sensor, s.Tap = protocol.EBPF, protocol.Uprobe
		return s
	case byPtrace:
		s.Sensor, s.Tap = protocol.Ptrace, protocol.Proxy
	}
	if !root {
		s.Advice = "For eBPF and a record that the agent cannot alter, have root run `tattle setup` once."
		if bySudo {
			s.Advice = "For eBPF and a record that the agent cannot alter, run `sudo tattle setup` once, or use `tattle run --sudo`."
		}
	}
	return s
}

// ProbeDaemon says why the daemon cannot record with eBPF.
func ProbeDaemon() error {
	socket, err := dialDaemon()
	if errors.Is(err, os.ErrNotExist) {
		return errors.New("not running")
	} else if err != nil {
		return err
	}
	defer socket.Close()
	_ = socket.SetDeadline(time.Now().Add(30 * time.Second))
	l := link{Conn: protocol.NewConn(socket)}
	_, err = l.request(protocol.Request{Version: protocol.Version, Probe: true})
	return err
}
