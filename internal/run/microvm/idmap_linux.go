package microvm

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/execgate"
)

// openShare opens a directory for QEMU. When tattle is root, QEMU and the agent run as
// unprivilegedID. The user's directories are then opened through a detached ID-mapped mount,
// which shows their owner's files as belonging to unprivilegedID.
func openShare(from source, writable bool) (*os.File, error) {
	dir, err := os.OpenFile(from.dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil || !from.userOwned || os.Geteuid() != 0 {
		return dir, err
	}
	mapped, err := idmappedMount(dir)
	if err != nil && !writable {
		return dir, nil // world-readable files are still usable
	}
	dir.Close()
	if err != nil {
		return nil, fmt.Errorf("root cannot lend %s to an unprivileged guest (ID-mapped mount: %w): run tattle as an ordinary user", from.dir, err)
	}
	return mapped, nil
}

// idmappedMount returns a detached mount of dir that maps its owner to unprivilegedID.
func idmappedMount(dir *os.File) (*os.File, error) {
	var owner unix.Stat_t
	if err := unix.Fstat(int(dir.Fd()), &owner); err != nil {
		return nil, err
	}
	// The kernel takes the mapping as a user namespace, and creating one needs a process.
	holder, err := execgate.Start(func(cmd *exec.Cmd) {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: int(owner.Uid), HostID: unprivilegedID, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: int(owner.Gid), HostID: unprivilegedID, Size: 1}},
		}
	})
	if err != nil {
		return nil, err
	}
	defer holder.Abort()
	mapping, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", holder.PID()))
	if err != nil {
		return nil, err
	}
	defer mapping.Close()
	const recursive = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	fd, err := unix.OpenTree(int(dir.Fd()), "", recursive|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return nil, err
	}
	if err := unix.MountSetattr(fd, "", recursive, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(mapping.Fd())}); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), dir.Name()), nil
}
