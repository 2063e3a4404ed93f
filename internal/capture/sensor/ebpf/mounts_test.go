//go:build linux

package ebpf

import (
	"slices"
	"strings"
	"testing"
	"time"
)

const mountinfo = `21 1 8:2 /@ / rw - btrfs /dev/sda2 rw
22 21 8:2 /@home /home rw shared:1 - btrfs /dev/sda2 rw
23 21 8:2 /@home/me/src /srv/my\040code rw - btrfs /dev/sda2 rw
24 21 259:300 / /data rw - ext4 /dev/nvme0n1 rw
`

// components is the opposite of join.
func components(path string) []byte {
	names := strings.Split(path, "/")[1:]
	slices.Reverse(names)
	return []byte(strings.Join(names, "\x00") + "\x00")
}

func TestForeignPathsComeHome(t *testing.T) {
	v := &view{mounts: parseMounts(mountinfo), mountsAt: time.Now().Add(time.Hour)}
	for _, c := range []struct {
		device             uint32
		seen, origin, want string
	}{
		{8<<20 | 2, "/x/id", "/@home/me/.ssh/id", "/home/me/.ssh/id"},
		{8<<20 | 2, "/etc/passwd", "/@/etc/passwd", "/etc/passwd"},
		{8<<20 | 2, "/work/a", "/@home/me/src/a", "/home/me/src/a"},
		{8<<20 | 2, "/srv/my code/a", "/@home/me/src/a", "/srv/my code/a"},
		{8<<20 | 2, "/x/a", "/@homely/a", "/x/a"},
		{259<<20 | 300, "/mnt/a", "/a", "/data/a"},
		{77, "/tmp/a", "/a", "/tmp/a"},
	} {
		if got := v.exact(&operand{known: true, path: components(c.seen), origin: components(c.origin), device: c.device}); got != c.want {
			t.Errorf("%s, which is %s on its device: got %s, want %s", c.seen, c.origin, got, c.want)
		}
	}
}

func TestSandboxesAreBounded(t *testing.T) {
	v := &view{sandboxes: map[uint32]*sandbox{}}
	for i := range uint32(2 * maxSandboxes) {
		v.learn(&record{bpfHeader: bpfHeader{MntNs: i + 2, Time: uint64(i)}})
		v.learn(&record{bpfHeader: bpfHeader{MntNs: 1, Time: uint64(i), Values: [3]uint32{i}}})
	}
	if len(v.sandboxes) != maxSandboxes || len(v.sandboxes[1].mounts) != 2*maxSandboxes {
		t.Errorf("%d tables are kept, and the one in use has %d mounts", len(v.sandboxes), len(v.sandboxes[1].mounts))
	}
}

func FuzzParseMounts(f *testing.F) {
	f.Add(mountinfo)
	f.Fuzz(func(t *testing.T, text string) {
		if got, most := len(parseMounts(text)), strings.Count(text, " - "); got > most {
			t.Errorf("%d mounts from %d lines", got, most)
		}
	})
}
