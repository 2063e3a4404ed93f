//go:build linux

package ebpf

import (
	"maps"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// maxExitedPIDs bounds innerPIDs.exited.
const maxExitedPIDs = 4096

// An innerPID is a process's pid in its own pid namespace.
type innerPID struct{ ns, pid uint32 }

// innerPIDs maps the pids of nested pid namespaces to the recorder's.
type innerPIDs struct {
	live map[innerPID]uint32
	// exited keeps recent exits. A call is reported when it returns, and by then the
	// process that it killed may have exited.
	exited *simplelru.LRU[innerPID, uint32]
}

func newInnerPIDs() innerPIDs {
	exited, _ := simplelru.NewLRU[innerPID, uint32](maxExitedPIDs, nil) // fails only for a size below 1
	return innerPIDs{live: map[innerPID]uint32{}, exited: exited}
}

func (m innerPIDs) add(inner innerPID, outer uint32) {
	if inner.pid == 1 { // a new namespace, which may reuse an old one's inode number
		maps.DeleteFunc(m.live, func(old innerPID, _ uint32) bool { return old.ns == inner.ns })
		for _, old := range m.exited.Keys() {
			if old.ns == inner.ns {
				m.exited.Remove(old)
			}
		}
	}
	m.live[inner] = outer
}

func (m innerPIDs) markExited(inner innerPID, outer uint32) {
	if known, ok := m.live[inner]; ok && known == outer {
		delete(m.live, inner)
		m.exited.Add(inner, outer)
	}
}

func (m innerPIDs) toOuter(inner innerPID) (outer uint32, ok bool) {
	if outer, ok := m.live[inner]; ok {
		return outer, true
	}
	return m.exited.Peek(inner)
}
