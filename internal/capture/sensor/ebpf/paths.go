//go:build linux

package ebpf

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

const (
	// mountsMaxAge bounds how often a miss makes a view read its mounts again.
	mountsMaxAge = time.Second
	// maxSandboxes bounds the tables kept. The programs remember fewer as sent.
	maxSandboxes = 1024
)

// A view names files as they are known in the mount namespace where the run
// began, its home. A sandbox that mounts ~/.ssh at /x still reads ~/.ssh.
type view struct {
	namespace       uint32
	root, mountinfo *os.File // both outlive the process that they were opened through

	mounts   []mount
	mountsAt time.Time

	sandboxes map[uint32]*sandbox
}

// A mount is one line of mountinfo.
type mount struct {
	id                  uint64
	device              uint32 // in the kernel's own encoding
	root, point, fsType string
}

// A sandbox is the mount table of a foreign namespace, each mount after those that it hides.
type sandbox struct {
	version uint32
	used    event.MonoTime // the time of its last record
	mounts  []binding
}

// A binding is a mount point in a sandbox, and the same directory at home if it is there.
type binding struct{ point, home string }

// openView takes the home of a process.
func openView(pid int) (*view, error) {
	dir := "/proc/" + strconv.Itoa(pid)
	v := &view{sandboxes: map[uint32]*sandbox{}}
	var errs [3]error
	v.namespace, errs[0] = inode(dir + "/ns/mnt")
	v.root, errs[1] = os.OpenFile(dir+"/root", unix.O_PATH, 0)
	v.mountinfo, errs[2] = os.Open(dir + "/mountinfo")
	if err := errors.Join(errs[:]...); err != nil {
		v.close()
		return nil, fmt.Errorf("process %d does not exist, or has ended", pid)
	}
	return v, nil
}

func (v *view) close() {
	v.root.Close()
	v.mountinfo.Close()
}

func inode(path string) (uint32, error) {
	var st unix.Stat_t
	err := unix.Stat(path, &st)
	return uint32(st.Ino), err
}

// join makes a path of components that come leaf first, each closed by a NUL.
func join(components []byte) string {
	if len(components) == 0 {
		return "/"
	}
	var b strings.Builder
	b.Grow(len(components))
	for end := len(components); end > 0; {
		start := bytes.LastIndexByte(components[:end-1], 0) + 1
		b.WriteByte('/')
		b.Write(components[start : end-1])
		end = start
	}
	return b.String()
}

// below returns what follows dir in a clean path, from its slash on.
func below(name, dir string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(name, strings.TrimSuffix(dir, "/"))
	return rest, ok && (rest == "" || rest[0] == '/')
}

// exact returns the path of the file that the kernel gave for an operand, or "".
func (v *view) exact(o *operand) string {
	switch {
	case !o.known:
		return ""
	case o.magic == unix.PIPEFS_MAGIC:
		return fmt.Sprintf("pipe:[%d]", o.inode)
	case o.magic == unix.SOCKFS_MAGIC:
		return fmt.Sprintf("socket:[%d]", o.inode)
	case o.magic == unix.NSFS_MAGIC:
		return fmt.Sprintf("ns:[%d]", o.inode)
	case o.magic == unix.ANON_INODE_FS_MAGIC, o.magic == unix.PID_FS_MAGIC:
		return "anon_inode:" + string(o.path)
	case o.magic != 0 && len(o.path) <= len("/"):
		return fmt.Sprintf("inode:[%d]", o.inode) // opened by handle, and its name is not in memory
	case o.magic != 0:
		return path.Join("/", string(o.path)) // a memfd
	case o.has(bpfMARK_CUT):
		return "…" + join(o.path)
	}
	if home := v.home(o); home != "" {
		return home
	}
	return join(o.path)
}

// home finds a file under a foreign mount in the home namespace, or returns "".
func (v *view) home(o *operand) (found string) {
	if o.device == 0 {
		return ""
	}
	seen, origin := join(o.path), join(o.origin)
	for fresh := false; ; fresh = true {
		shortest := math.MaxInt
		for _, m := range v.mounts {
			rest, ok := below(origin, m.root)
			if !ok || m.device != o.device {
				continue
			}
			// Of several mounts, take the one that the sandbox copied, or else the
			// original, which shows the most.
			name := path.Join(m.point, rest)
			if name == seen {
				return name
			}
			if len(m.root) < shortest {
				found, shortest = name, len(m.root)
			}
		}
		if found != "" || fresh || !v.refresh() {
			return found
		}
	}
}

// refresh reads the home's mounts unless it has just done so.
func (v *view) refresh() bool {
	if time.Since(v.mountsAt) < mountsMaxAge {
		return false
	}
	v.mountsAt = time.Now()
	text, err := io.ReadAll(io.NewSectionReader(v.mountinfo, 0, math.MaxInt64))
	if err == nil {
		v.mounts = parseMounts(string(text))
	}
	return err == nil
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func parseMounts(text string) (mounts []mount) {
	for line := range strings.Lines(text) {
		var m mount
		var parent, major, minor uint32
		f := strings.Split(line, " ")
		dash := slices.Index(f, "-")
		if _, err := fmt.Sscanf(line, "%d %d %d:%d", &m.id, &parent, &major, &minor); err != nil || dash < 5 || dash+1 == len(f) {
			continue
		}
		m.device = major<<20 | minor
		m.root, m.point, m.fsType = mountEscapes.Replace(f[3]), mountEscapes.Replace(f[4]), f[dash+1]
		mounts = append(mounts, m)
	}
	return mounts
}

// learn takes one mount of a sandbox's table.
func (v *view) learn(r *record) {
	s := v.sandboxes[r.MntNs]
	if s == nil {
		if len(v.sandboxes) == maxSandboxes {
			delete(v.sandboxes, slices.MinFunc(slices.Collect(maps.Keys(v.sandboxes)), func(a, b uint32) int {
				return cmp.Compare(v.sandboxes[a].used, v.sandboxes[b].used)
			}))
		}
		s = new(sandbox)
		v.sandboxes[r.MntNs] = s
	}
	if s.version != r.Values[1] {
		*s = sandbox{version: r.Values[1]}
	}
	s.used = event.MonoTime(r.Time)
	// Two threads may send the same table at once.
	if o := &r.operands[0]; int(r.Values[0]) >= len(s.mounts) {
		s.mounts = append(s.mounts, binding{join(o.path), v.home(o)})
	}
}

// infer returns the path that a name leads to from an operand's directory.
// namespace is the caller's, or 0 at home.
func (v *view) infer(base *operand, namespace uint32, l lookup) string {
	dir := v.exact(base)
	if !path.IsAbs(dir) {
		return dir + "/" + l.name
	}
	// A leading ".." stays at the root, which may be a chroot's.
	if base.covered == 0 && path.IsAbs(l.name) && dir != "/" {
		l.name = path.Clean(l.name)
	}
	s := v.sandboxes[namespace]
	if s == nil || base.device == 0 {
		return v.resolve(dir, l)
	}
	s.used = l.time
	seen := path.Join(join(base.path), l.name)
	for _, b := range slices.Backward(s.mounts) {
		if rest, ok := below(seen, b.point); ok {
			if b.home == "" {
				break
			}
			l.name = rest
			return v.resolve(b.home, l)
		}
	}
	return seen
}
