package harness

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// Nobody is the user and group of a command without privilege.
const Nobody = 65534

// WithoutRoot gives all that the Box holds to Nobody, and returns argv as a command
// that runs as that user. tattle finds no daemon in the Box.
func (b *Box) WithoutRoot(argv ...string) []string {
	b.t.Helper()
	b.must(filepath.WalkDir(b.Dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, Nobody, Nobody)
	}))
	b.Inside(makeTunUsable)
	id := strconv.Itoa(Nobody)
	return append([]string{
		"setpriv", "--reuid", id, "--regid", id, "--clear-groups", "env", "TATTLE_SOCKET=" + filepath.Join(b.Dir, "no-daemon"),
	}, argv...)
}

// makeTunUsable gives the Box a /dev/net/tun with the mode that udev sets. On a machine
// without udev the device is root's alone, and outside the Box it stays so.
func makeTunUsable() error {
	const path = "/dev/net/tun"
	var device unix.Stat_t
	if unix.Stat(path, &device) != nil || device.Mode&0o006 == 0o006 {
		return nil
	}
	if err := unix.Mount("tmpfs", filepath.Dir(path), "tmpfs", 0, "mode=0755"); err != nil {
		return os.NewSyscallError("mount", err)
	}
	return errors.Join(unix.Mknod(path, unix.S_IFCHR, int(device.Rdev)), os.Chmod(path, 0o666))
}
