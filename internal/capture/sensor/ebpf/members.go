//go:build linux

package ebpf

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"
)

// ownPIDNamespace returns the namespace in which the recorder counts pids.
func ownPIDNamespace() (uint32, error) {
	ns, err := inode("/proc/self/ns/pid")
	if self, _ := os.Readlink("/proc/self"); err != nil || self != strconv.Itoa(os.Getpid()) {
		return 0, errors.New("/proc is missing, or shows another pid namespace: mount this namespace's own, as `unshare --mount-proc` does")
	}
	return ns, nil
}

// enrol tells the programs, which are already running, whom to watch.
func (s *Sensor) enrol(o Options) error {
	if o.PID != 0 && !o.Running {
		// Before the cgroup, which would have the gate itself watched.
		if err := s.scope.members.Put(uint32(o.PID), bpfMemberStateMEMBER_PENDING); err != nil {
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
	if !o.Running {
		return nil
	}

	// A process's children are listed after it is enrolled, and from then on
	// the programs see to new ones.
	seen := map[int]bool{}
	for queue := o.processes(); len(queue) > 0; queue = childrenOf(seen) {
		for _, pid := range queue {
			if pid == os.Getpid() && o.Cgroup != nil {
				return errors.New("tattle is itself inside that cgroup: run it from outside")
			}
			seen[pid] = true
			if err := s.adopt(pid); err != nil {
				return explain(err)
			}
		}
	}
	return nil
}

// adopt watches a process that was born before the sensor.
func (s *Sensor) adopt(pid int) error {
	if err := s.scope.members.Update(uint32(pid), bpfMemberStateMEMBER_ACTIVE, ebpf.UpdateAny); err != nil {
		return err
	}
	s.decoder.processOf(uint32(pid)).program, _ = os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)) // it may have ended
	return nil
}

// childrenOf lists the processes that are not in a set and whose parents are.
// The recorder is never among them, or it would record its own writing.
func childrenOf(parents map[int]bool) (children []int) {
	entries, _ := os.ReadDir("/proc") // ownPIDNamespace has read it
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || parents[pid] || pid == os.Getpid() {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // it may have ended
		var state rune
		var parent int
		// The name in brackets may hold anything.
		_, err = fmt.Sscanf(string(stat[strings.LastIndexByte(string(stat), ')')+1:]), " %c %d", &state, &parent)
		if err == nil && parents[parent] {
			children = append(children, pid)
		}
	}
	return children
}

// processes lists what the options name: the process, and those of the cgroup.
// The programs adopt whom the list misses.
func (o Options) processes() (pids []int) {
	if o.PID != 0 {
		pids = append(pids, o.PID)
	}
	if o.Cgroup != nil {
		pids = append(pids, o.Cgroup.Processes()...)
	}
	return pids
}
