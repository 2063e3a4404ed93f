//go:build linux

package ptrace

import (
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A mounted is one line of a mountinfo file.
type mounted struct {
	device string
	root   string // the part of the device that is shown
	point  string // where
}

// A mountTable is a namespace's mounts.
type mountTable struct {
	byID  map[uint64]mounted
	order []mounted
	age   int // the tracer's count of changes when it was read
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// refresh reads the table again if the run has changed any mount since.
func (m *mountTable) refresh(file string, age int) {
	if m.byID != nil && m.age == age {
		return
	}
	*m = mountTable{byID: map[uint64]mounted{}, age: age}
	text, _ := os.ReadFile(file) // without it paths stay as they are
	for line := range strings.Lines(string(text)) {
		if f := strings.SplitN(line, " ", 6); len(f) == 6 {
			id, _ := strconv.ParseUint(f[0], 10, 64)
			m.byID[id] = mounted{f[2], mountEscapes.Replace(f[3]), mountEscapes.Replace(f[4])}
			m.order = append(m.order, m.byID[id])
		}
	}
}

// rebase moves p from below one folder to below another.
func rebase(p, from, to string) (string, bool) {
	rest, ok := strings.CutPrefix(p+"/", strings.TrimSuffix(from, "/")+"/")
	return path.Join(to, rest), ok
}

// outside returns the path by which the run's own mount namespace knows a file
// of t's, so that a sandbox's bind mount hides nothing. A file that is not
// visible there keeps its path.
func (t *thread) outside(p string) string {
	if !t.process.confined || !hasPlace(p) {
		return p
	}
	// The file may not exist, but the nearest folder that does is on the same mount.
	v := t.view()
	var st unix.Statx_t
	for at := p; unix.Statx(unix.AT_FDCWD, v.locate(at), unix.AT_SYMLINK_NOFOLLOW|unix.AT_STATX_DONT_SYNC, unix.STATX_MNT_ID, &st) != nil; at = path.Dir(at) {
		if at == "/" {
			return p
		}
	}
	ours, theirs := &t.tracer.mounts, &t.process.mounts
	ours.refresh("/proc/self/mountinfo", t.tracer.mountChanges)
	if _, shared := ours.byID[st.Mnt_id]; shared {
		return p
	}
	theirs.refresh(t.dir+"mountinfo", t.tracer.mountChanges)
	inner, listed := theirs.byID[st.Mnt_id]
	onDevice, below := rebase(p, path.Join(v.root, inner.point), inner.root)
	if !listed || !below {
		return p
	}
	found := p
	for _, m := range ours.order {
		if m.device != inner.device {
			continue
		}
		if known, ok := rebase(onDevice, m.root, m.point); ok && known == p {
			return p
		} else if ok && found == p {
			found = known
		}
	}
	return found
}
