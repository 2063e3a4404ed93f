//go:build linux

package ebpf

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/moby/sys/mountinfo"
)

const runMountinfo = `21 1 8:2 /@ / rw - btrfs /dev/sda2 rw
22 21 8:2 /@home /home rw shared:1 - btrfs /dev/sda2 rw
23 21 8:2 /@home/me/src /srv/my\040code rw - btrfs /dev/sda2 rw
24 21 259:300 / /data rw - ext4 /dev/nvme0n1 rw
`

// components is the inverse of joinComponents.
func components(path string) []byte {
	names := strings.Split(path, "/")[1:]
	slices.Reverse(names)
	return []byte(strings.Join(names, "\x00") + "\x00")
}

func TestForeignPathsAreTranslated(t *testing.T) {
	mounts, err := mountinfo.GetMountsFromReader(strings.NewReader(runMountinfo), nil)
	if err != nil {
		t.Fatal(err)
	}
	paths := &pathResolver{mounts: mounts, mountsReadAt: time.Now().Add(time.Hour)}
	for _, c := range []struct {
		name                string
		device              uint32
		local, fsPath, want string
	}{
		{"bind mount", 8<<20 | 2, "/x/id", "/@home/me/.ssh/id", "/home/me/.ssh/id"},
		{"same path", 8<<20 | 2, "/etc/passwd", "/@/etc/passwd", "/etc/passwd"},
		{"the widest of two mounts", 8<<20 | 2, "/work/a", "/@home/me/src/a", "/home/me/src/a"},
		{"the copied one of two mounts", 8<<20 | 2, "/srv/my code/a", "/@home/me/src/a", "/srv/my code/a"},
		{"root that is only a string prefix", 8<<20 | 2, "/x/a", "/@homely/a", "/x/a"},
		{"large device numbers", 259<<20 | 300, "/mnt/a", "/a", "/data/a"},
		{"device that the run has not mounted", 77, "/tmp/a", "/a", "/tmp/a"},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := &operand{known: true, path: components(c.local), fsPath: components(c.fsPath), device: c.device}
			if got := paths.kernelPath(o); got != c.want {
				t.Errorf("kernelPath of %s, which is %s on its device: got %s, want %s", c.local, c.fsPath, got, c.want)
			}
		})
	}
}

func TestForeignTablesAreBounded(t *testing.T) {
	paths := testDecoder(t).paths
	for i := range uint32(2 * maxForeignTables) {
		paths.addForeignMount(&record{bpfHeader: bpfHeader{MntNs: i + 2}})
		paths.addForeignMount(&record{bpfHeader: bpfHeader{MntNs: 1, Values: [3]uint32{i}}})
	}
	if got := paths.foreign.Len(); got != maxForeignTables {
		t.Errorf("got %d tables, want %d", got, maxForeignTables)
	}
	if inUse, _ := paths.foreign.Peek(1); inUse == nil || len(inUse.mounts) != 2*maxForeignTables {
		t.Errorf("the table in use was evicted, want it kept with all %d mounts", 2*maxForeignTables)
	}
}
