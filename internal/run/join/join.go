//go:build linux

// Package join tells a process which run is recording it, so that a `tattle run` inside a run
// can join that one.
//
// A command that joins starts no recorder, so a wrong answer would leave it unrecorded. The answer
// therefore comes from the kernel or from the sensor, and never from the environment, which can be
// cleared, copied, or kept by a process that outlives its run. Under ptrace, the tracer answers a
// system call. Under eBPF, the run's cgroup has the description in an extended attribute, and the
// recorder holds a lock there for as long as it lives.
package join

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor/ptrace"
	"tattle/internal/run/protocol"
	"tattle/internal/sys/cgroup"
)

// CgroupPrefix begins the name of a run's cgroup. The run's id follows.
const CgroupPrefix = "tattle-"

const (
	maxSize   = 64 << 10 // of an extended attribute
	attribute = "user.tattle"
	// describedFile has the attribute. It is a read-only file, so its owner gains no control over the cgroup.
	describedFile = "cgroup.stat"
	// lockedFile has the lock. Only root can open it for writing, as a write lock requires.
	lockedFile = "cgroup.freeze"
)

// Find returns the innermost run that is recording this process, or nil.
func Find() *protocol.Description {
	if text := ptrace.Description(maxSize); text != nil {
		return decode(text, protocol.Description{Sensor: protocol.Ptrace})
	}
	if own, _ := os.ReadFile("/proc/self/cgroup"); !bytes.Contains(own, []byte("/"+CgroupPrefix)) {
		return nil
	}
	group, err := cgroup.Own()
	if err != nil {
		return nil
	}
	for dir := group.Path; dir != "/"; dir = filepath.Dir(dir) {
		if id, ok := strings.CutPrefix(filepath.Base(dir), CgroupPrefix); ok && isLocked(dir) {
			text := make([]byte, maxSize)
			n, _ := unix.Getxattr(filepath.Join(dir, describedFile), attribute, text) // another user may not read it
			return decode(text[:max(n, 0)], protocol.Description{ID: id, Sensor: protocol.EBPF})
		}
	}
	return nil
}

// Encode returns d as Find reads it. It leaves out what does not fit.
func Encode(d protocol.Description) []byte {
	text, _ := json.Marshal(d) // it holds only plain values
	if len(text) >= maxSize {
		d.Policy = nil
		text, _ = json.Marshal(d)
	}
	if len(text) >= maxSize {
		text, _ = json.Marshal(protocol.Description{ID: d.ID, Sensor: d.Sensor})
	}
	return text
}

// decode returns the description in text, or else fallback.
func decode(text []byte, fallback protocol.Description) *protocol.Description {
	var d protocol.Description
	if json.Unmarshal(text, &d) != nil {
		return &fallback
	}
	return &d
}

// Publish makes Find return d to the processes of the cgroup at dir, until the result is closed or
// this process ends. Only the user uid can read more than the run's id.
func Publish(dir string, uid int, d protocol.Description) (io.Closer, error) {
	lock, err := os.OpenFile(filepath.Join(dir, lockedFile), os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(lock.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		lock.Close()
		return nil, fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	// Without the attribute, which needs Linux 5.7, a command that asks for nothing can still join.
	if file := filepath.Join(dir, describedFile); cmp.Or(os.Chmod(file, 0o400), os.Chown(file, uid, -1)) == nil {
		_ = unix.Setxattr(file, attribute, Encode(d), 0)
	}
	return lock, nil
}

func isLocked(dir string) bool {
	f, err := os.Open(filepath.Join(dir, lockedFile))
	if err != nil {
		return false
	}
	defer f.Close()
	holder := unix.Flock_t{Type: unix.F_RDLCK}
	return unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &holder) == nil && holder.Type == unix.F_WRLCK
}
