package uprobe

import (
	"time"

	"github.com/cilium/ebpf/ringbuf"

	"tattle/internal/sys/cgroup"
)

// A valve freezes the run while the ring is filling up. The kernel delays the
// packets of tapped connections by itself, but it cannot slow a pipe, and TCP
// takes a long time to notice that it may go on.
type valve struct {
	group *cgroup.Group
	ring  *ringbuf.Reader
	shut  bool
}

// adjust is told how many bytes wait in the ring.
func (v *valve) adjust(waiting int) {
	switch {
	case waiting == 0:
		v.open()
	case !v.shut && waiting > v.ring.BufferSize()/8 && v.group != nil && v.group.Ours:
		v.shut = v.group.Freeze(true) == nil // without it, losses are still counted
	}
}

func (v *valve) open() {
	if v.shut {
		v.shut = false
		_ = v.group.Freeze(false) // fails only if the cgroup has gone
	}
}

// during minds the ring while f, which may block, keeps its reader away.
func (v *valve) during(f func()) {
	const patience = time.Millisecond
	done, stopped := make(chan struct{}), make(chan struct{})
	minder := time.AfterFunc(patience, func() {
		defer close(stopped)
		for {
			v.adjust(v.ring.AvailableBytes())
			select {
			case <-done:
				return
			case <-time.After(patience):
			}
		}
	})
	f()
	if !minder.Stop() {
		close(done)
		<-stopped
	}
}
