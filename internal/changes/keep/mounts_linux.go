package keep

import (
	"cmp"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"tattle/internal/sys/glob"
)

// A remote file system is one that a server or a process answers for, so any access to it
// can hang. Those of FUSE have ordinary leases. The others refuse leases, or leave them to
// the server.
var (
	fuseTypes    = []string{"fuse", "fuseblk", "virtiofs"}
	networkTypes = []string{"9p", "nfs", "nfs4", "cifs", "smb3", "ceph", "afs", "lustre", "gpfs", "vboxsf", "autofs"}
)

// kernelTypes are never touched, wherever they are mounted. A read there can block or consume
// data, and /proc shows a root recorder's own entries to its threads, whatever their rights.
var kernelTypes = []string{
	"proc", "sysfs", "cgroup", "cgroup2", "debugfs", "tracefs", "securityfs", "selinuxfs", "configfs", "efivarfs", "pstore", "bpf",
	"binfmt_misc", "fusectl", "mqueue",
}

type mount struct {
	point           string
	kernel          bool
	remote, overlay bool
	noLeases        bool
	hungUntil       time.Time // it is left alone until then
}

// A mountTable finds a path's file system without touching it.
type mountTable struct {
	info   *os.File // mountinfo
	fd     int
	mounts []*mount // innermost first; nil if they must be read again
}

func openMountTable() (*mountTable, error) {
	// With os.Open the runtime would poll the file, and take the notice of each change.
	fd, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("open /proc/self/mountinfo", err)
	}
	return &mountTable{info: os.NewFile(uintptr(fd), "mountinfo"), fd: fd}, nil
}

// refresh forgets the table if anything has been mounted or unmounted.
func (t *mountTable) refresh() {
	if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(t.fd), Events: unix.POLLPRI}}, 0); n > 0 {
		t.mounts = nil
	}
}

func (t *mountTable) find(path string) *mount {
	if t.mounts == nil {
		t.read()
	}
	for _, m := range t.mounts {
		if glob.Within(path, m.point) {
			return m
		}
	}
	return t.mounts[len(t.mounts)-1]
}

func (t *mountTable) read() {
	infos, err := mountinfo.GetMountsFromReader(io.NewSectionReader(t.info, 0, 64<<20), nil)
	if err != nil {
		slog.Debug("could not read the mounts, so all count as local", "error", err)
	}
	for _, info := range slices.Backward(infos) { // a later mount hides an earlier one
		kind, _, _ := strings.Cut(info.FSType, ".")
		network := slices.Contains(networkTypes, kind)
		t.mounts = append(t.mounts, &mount{
			point: info.Mountpoint, kernel: slices.Contains(kernelTypes, kind),
			remote: network || slices.Contains(fuseTypes, kind), overlay: kind == "overlay", noLeases: network,
		})
	}
	t.mounts = append(t.mounts, &mount{point: "/"}) // a chroot's root is not listed
	slices.SortStableFunc(t.mounts, func(a, b *mount) int { return cmp.Compare(len(b.point), len(a.point)) })
}
