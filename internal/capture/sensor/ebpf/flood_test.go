//go:build linux && kernel

package ebpf

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

var (
	// flooder opens distinct paths, each a prefix and a number. Flooder "a" also
	// opens the file "key" half way.
	flooder = registerHelper("flood", func(args []string) {
		n := must(strconv.Atoi(args[1]))
		for i := range n {
			if i == n/2 && args[0] == "a" {
				touch("key")
			}
			_, _ = unix.Open(args[0]+strconv.Itoa(i), unix.O_RDONLY, 0) // it does not exist
		}
	})
	twoFlooders = registerHelper("flood-twice", func(args []string) {
		a, b := spawn(flooder, "a", args[0]), spawn(flooder, "b", args[0])
		check(a.Wait())
		check(b.Wait())
	})
)

// A floodCounter checks that each flooder's paths arrive once each and in order.
type floodCounter struct {
	dir                 string
	next                [2]int
	seen, keys, skipped int
	lost                int64
}

func (c *floodCounter) add(e *event.Raw) {
	name, inside := strings.CutPrefix(e.Target, c.dir+"/")
	switch {
	case e.Kind == event.Gap:
		c.lost += e.Count
	case name == "key":
		c.keys++
	case inside:
		i, next := must(strconv.Atoi(name[1:])), &c.next[name[0]-'a']
		if c.seen++; i != *next {
			c.skipped++
		}
		*next = i + 1
	}
}

func awaitFrozen(path string) {
	for !strings.Contains(string(must(os.ReadFile(path+"/cgroup.events"))), "frozen 1") {
		time.Sleep(5 * time.Millisecond)
	}
}

func TestFloodIsSlowedAndNotLost(t *testing.T) {
	c, each, ringSize := floodCounter{dir: scratch(t, "key")}, 1_000_000, uint32(defaultRingSize)
	if testing.Short() {
		each, ringSize = 5000, 1<<20 // still more than the ring holds
	}
	held, release := startAtGate(t, c.dir)
	group := newCgroup(t, held.PID())
	// The reader stalls at first, so only backpressure can prevent an overflow.
	stall := sync.OnceFunc(func() { awaitFrozen(group.Path) })
	finish := runSensor(newSensor(t, Options{PID: held.PID(), Cgroup: group, MaxStall: time.Hour, ringSize: ringSize}), func(e *event.Raw) {
		stall()
		c.add(e)
	})
	release(twoFlooders, strconv.Itoa(each))
	check(held.Cmd.Wait())
	finish()
	if c.seen != 2*each || c.keys != 1 || c.skipped != 0 || c.lost != 0 {
		t.Errorf("got %+v, want %d seen, 1 key, and none skipped or lost", c, 2*each)
	}
}

func TestWhatCannotBeSlowedIsCounted(t *testing.T) {
	const paths = 5000
	c := floodCounter{dir: scratch(t)}
	held, release := startAtGate(t, c.dir)
	s := newSensor(t, Options{PID: held.PID(), ringSize: 64 << 10}) // with no cgroup to freeze
	release(flooder, "b", strconv.Itoa(paths))
	check(held.Cmd.Wait())
	runSensor(s, c.add)()
	// The process's exit is dropped as well.
	if c.lost == 0 || c.seen+int(c.lost) < paths || c.seen+int(c.lost) > paths+1 {
		t.Errorf("got %+v, want some lost, and %d or %d seen and lost together", c, paths, paths+1)
	}
}

func TestABlockedReaderDoesNotKeepTheRunFrozen(t *testing.T) {
	const paths = 5000
	c := floodCounter{dir: scratch(t)}
	held, release := startAtGate(t, c.dir)
	s := newSensor(t, Options{PID: held.PID(), Cgroup: newCgroup(t, held.PID()), MaxStall: 200 * time.Millisecond, ringSize: 64 << 10})
	exited := make(chan struct{})
	finish := runSensor(s, func(e *event.Raw) {
		<-exited
		c.add(e)
	})
	release(flooder, "b", strconv.Itoa(paths))
	check(held.Cmd.Wait())
	close(exited)
	finish()
	if c.lost == 0 || c.seen+int(c.lost) < paths {
		t.Errorf("got %+v, want some lost, and at least %d seen and lost together", c, paths)
	}
}

func TestCloseThaws(t *testing.T) {
	held, release := startAtGate(t, scratch(t))
	group := newCgroup(t, held.PID())
	s := newSensor(t, Options{PID: held.PID(), Cgroup: group, MaxStall: time.Hour, ringSize: 64 << 10})
	release(flooder, "b", fmt.Sprint(1<<40))
	awaitFrozen(group.Path)
	check(s.Close())
	if state := string(must(os.ReadFile(group.Path + "/cgroup.freeze"))); state != "0\n" {
		t.Errorf("cgroup.freeze after Close: got %q, want 0", state)
	}
}

func TestManySensorsAtOnce(t *testing.T) {
	n := 100
	if testing.Short() {
		n = 3
	}
	dir := scratch(t)
	var starts, checks []func()
	for i := range n {
		held, release := startAtGate(t, dir)
		finish := collect(newSensor(t, Options{PID: held.PID(), Cgroup: newCgroup(t, held.PID())}))
		starts = append(starts, func() {
			release(toucher, strconv.Itoa(i))
			check(held.Cmd.Wait())
		})
		checks = append(checks, func() { expect(t, summarize(dir, finish()), fmt.Sprintf("read %d ENOENT", i)) })
	}
	for _, steps := range [][]func(){starts, checks} {
		var wg sync.WaitGroup
		for _, step := range steps {
			wg.Go(step)
		}
		wg.Wait()
	}
}
