//go:build linux

package ebpf

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"tattle/internal/run/backend"
	"tattle/internal/run/join"
	"tattle/internal/run/protocol"
	"tattle/internal/sys/cgroup"
)

// setUpCgroup creates a cgroup for a held process, or opens the cgroup to attach to.
// group is nil when attaching to a pid, and watchdog whenever attaching. Moving a process is
// slow, so it goes on in the background while the sensor loads; the caller waits for it with moved.
func setUpCgroup(o backend.Options, s *backend.Session) (group *cgroup.Group, watchdog *watchdog, moved func() error, err error) {
	if o.Attach {
		if o.Cgroup != "" {
			group, err = openTargetCgroup(o.Cgroup)
		}
		return group, nil, func() error { return nil }, err
	}
	parent, err := parentCgroup(o.PID)
	if err != nil {
		return nil, nil, nil, err
	}
	name := join.CgroupPrefix + o.RunID
	watchdog, err = startWatchdog(filepath.Join(parent.Path, name), maxStall(o))
	if err != nil {
		return nil, nil, nil, err
	}
	created, err := cgroup.Create(name, o.PID)
	if err != nil {
		watchdog.stop()
		return nil, nil, nil, err
	}
	s.Cgroup = created.Path
	s.Cleanup = func() error {
		defer watchdog.stop()
		return cgroup.Teardown(created.Path)
	}
	added := make(chan error, 1)
	go func() { added <- created.Add(o.PID) }()
	return created, watchdog, func() error { return <-added }, nil
}

// publish lets the processes in the run's cgroup, if it has one, find out that they are recorded.
func publish(o backend.Options, s *backend.Session) {
	if s.Cgroup == "" {
		return
	}
	o.Description.Sensor, o.Description.Tap = protocol.EBPF, s.Tap
	published, err := join.Publish(s.Cgroup, o.UID, o.Description)
	if err != nil {
		s.Notices = append(s.Notices, "a `tattle run` inside this run cannot join it: "+err.Error())
		return
	}
	teardown := s.Cleanup
	s.Cleanup = func() error { return errors.Join(published.Close(), teardown()) }
}

// parentCgroup returns the cgroup below which a cgroup for pid's run would be created.
func parentCgroup(pid int) (*cgroup.Group, error) {
	g, err := cgroup.Of(pid)
	if err == nil {
		err = unix.Access(g.Path, unix.W_OK)
	}
	if err != nil {
		return nil, fmt.Errorf("the eBPF sensor needs a cgroup v2 that it can write (%w): mount one, or use --sensor ptrace", err)
	}
	return g, nil
}

func openTargetCgroup(path string) (*cgroup.Group, error) {
	g, err := cgroup.Open(path)
	if err == nil && slices.Contains(g.Processes(), os.Getpid()) {
		err = fmt.Errorf("tattle itself is in %s, and would record its own work: attach to a cgroup below it, or use --pid", path)
	}
	return g, err
}
