//go:build linux

package ebpf

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"

	"tattle/internal/sys/proc"

	"github.com/cilium/ebpf"
)

// initialPIDNamespace is the kernel's PROC_PID_INIT_INO.
const initialPIDNamespace = 0xEFFFFFFC

// ownPIDNamespace returns the inode of the recorder's pid namespace. Events use its pids.
func ownPIDNamespace() (uint32, error) {
	ns, err := inode("/proc/self/ns/pid")
	if self, _ := os.Readlink("/proc/self"); err != nil || self != strconv.Itoa(os.Getpid()) {
		return 0, errors.New("/proc is missing, or shows another pid namespace: mount this namespace's own, as `unshare --mount-proc` does")
	}
	return ns, nil
}

// fillScope tells the programs, which are already attached, which processes to
// record.
func (s *Sensor) fillScope(o Options) error {
	if o.PID != 0 && !o.Attach {
		// This comes before the cgroup is set, or the exec gate itself would be
		// recorded.
		if err := s.scope.members.Put(uint32(o.PID), bpfMEMBER_PENDING); err != nil {
			return explain(err)
		}
	}
	if o.Cgroup != nil {
		dir, err := os.Open(o.Cgroup.Path)
		if err != nil {
			return fmt.Errorf("open cgroup: %w", err)
		}
		defer dir.Close()
		if err := s.scope.cgroup.Put(uint32(0), uint32(dir.Fd())); err != nil {
			return explain(err)
		}
	}
	if !o.Attach {
		return nil
	}

	// Each process is added before its children are listed. From then on the
	// programs add its new children, so none is missed.
	seen := map[int]bool{}
	for queue := o.processes(); len(queue) > 0; queue = childrenOf(seen) {
		for _, pid := range queue {
			if pid == os.Getpid() && o.Cgroup != nil {
				return errors.New("tattle is itself inside that cgroup: run it from outside")
			}
			seen[pid] = true
			if err := s.addRunning(pid); err != nil {
				return explain(err)
			}
		}
	}
	return nil
}

// Unobserved runs f while nothing is recorded, so that the process at the exec gate can execute
// programs other than the command. o must be the options of New, and Run must not have begun.
func (s *Sensor) Unobserved(o Options, f func() error) error {
	if o.Cgroup != nil {
		if err := s.scope.cgroup.Delete(uint32(0)); err != nil {
			return err
		}
	}
	if err := s.scope.members.Delete(uint32(o.PID)); err != nil {
		return err
	}
	err := f()
	return cmp.Or(s.fillScope(o), err)
}

// addRunning adds a process that started before the sensor.
func (s *Sensor) addRunning(pid int) error {
	if err := s.scope.members.Update(uint32(pid), bpfMEMBER_ACTIVE, ebpf.UpdateAny); err != nil {
		return err
	}
	s.decoder.processOf(uint32(pid)).program, _ = os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)) // it may have ended
	return nil
}

// childrenOf lists the processes that are not in parents, but whose parent is. It
// leaves out the recorder, which would otherwise record its own writes.
func childrenOf(parents map[int]bool) (children []int) {
	entries, _ := os.ReadDir("/proc") // ownPIDNamespace has read it
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || parents[pid] || pid == os.Getpid() {
			continue
		}
		if status, err := proc.StatusOf(pid); err == nil && parents[status.PPID] { // it may have exited
			children = append(children, pid)
		}
	}
	return children
}

// processes lists PID and the cgroup's processes. The programs add any process in
// the cgroup that the list misses.
func (o Options) processes() (pids []int) {
	if o.PID != 0 {
		pids = append(pids, o.PID)
	}
	if o.Cgroup != nil {
		pids = append(pids, o.Cgroup.Processes()...)
	}
	return pids
}
