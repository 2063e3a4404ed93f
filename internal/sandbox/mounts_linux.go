package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// yard is where the covers are made. It is taken away again before the command starts.
const yard = "/proc/fs"

// mount builds a layout. It runs in the held process, in its new namespaces.
func (l *layout) mount() error {
	// A mount that is made outside later must not turn up in here, writable.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	// The limits are taken while they are still writable.
	limits, err := clone("/proc/sys/user")
	if err != nil {
		return err
	}
	defer unix.Close(int(limits))
	if err := l.seal(); err != nil {
		return err
	}
	if err := unix.Mount("tattle", yard, "tmpfs", 0, "mode=0700"); err != nil {
		return fmt.Errorf("mount a tmpfs: %w", err)
	}
	// Nobody can open a device on this file system, not even root, and 0:0 is the one that
	// anybody may make. Its mode lets a program that asks first go on to an open, which is recorded.
	if err := errors.Join(unix.Mkdir(yard+"/folder", 0), unix.Mknod(yard+"/file", unix.S_IFCHR|0o644, 0)); err != nil {
		return fmt.Errorf("make covers: %w", err)
	}
	for _, step := range []func() error{l.pin, l.freeze, l.replace, l.hide} {
		if err := step(); err != nil {
			return err
		}
	}
	// A name is pinned only in the namespaces that have its mount, so the run gets no
	// others. This comes last, as each copy of a tree counts as one.
	if !l.Sandboxes {
		if err := os.WriteFile(fmt.Sprintf("/proc/self/fd/%d/max_mnt_namespaces", limits), []byte("0"), 0); err != nil {
			return fmt.Errorf("forbid further mount namespaces (policy.trust.sandboxes allows them): %w", err)
		}
	}
	// The old working directory may lie beneath the new mounts.
	return errors.Join(unix.Unmount(yard, unix.MNT_DETACH), os.Chdir(l.Dir))
}

// seal makes all but the writable paths read-only.
func (l *layout) seal() error {
	if !l.Sealed {
		return nil
	}
	var trees []tree
	for _, path := range l.Writable {
		t, err := clone(path)
		if err != nil {
			return err
		}
		trees = append(trees, t)
	}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return fmt.Errorf("make the file system read-only: %w", err)
	}
	// Programs set themselves up through /proc/self. This fails if it was read-only before.
	_ = unix.MountSetattr(unix.AT_FDCWD, "/proc", 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
	for i, t := range trees {
		if err := t.attach(l.Writable[i]); err != nil {
			return err
		}
	}
	return nil
}

// pin uses the kernel's rule that a mount point cannot be renamed. The pins are
// then buried under a copy of the tree that has none, as a file cannot be renamed
// across a mount that is in sight, and bubblewrap trips over one on a symbolic link.
func (l *layout) pin() error {
	for top, pins := range l.Pinned {
		unpinned, err := clone(top)
		if err != nil {
			return err
		}
		for _, path := range slices.Backward(pins) {
			if err := cover(path); err != nil {
				return err
			}
		}
		if err := unpinned.attach(top); err != nil {
			return err
		}
	}
	return nil
}

func (l *layout) freeze() error {
	for _, path := range l.ReadOnly {
		if err := bindReadOnly(path, path); err != nil {
			return err
		}
	}
	return nil
}

func (l *layout) replace() error {
	n := 0
	for path, content := range l.Replaced {
		n++
		file := yard + "/" + strconv.Itoa(n)
		if err := errors.Join(os.WriteFile(file, []byte(content), 0o644), bindReadOnly(file, path)); err != nil {
			return err
		}
	}
	return nil
}

func (l *layout) hide() error {
	for _, path := range l.Hidden {
		if err := cover(path); err != nil {
			return err
		}
	}
	return nil
}

func cover(path string) error {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		return bindReadOnly(yard+"/folder", path)
	}
	return bindReadOnly(yard+"/file", path)
}

// A tree is a copy of the mounts at and below a path, not yet attached anywhere.
type tree int

// clone, like attach, takes a symbolic link for itself.
func clone(path string) (tree, error) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW)
	return tree(fd), pathError("copy the mounts at", path, err)
}

func (t tree) attach(path string) error {
	defer unix.Close(int(t))
	return pathError("mount on", path, unix.MoveMount(int(t), "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH))
}

func bindReadOnly(source, target string) error {
	t, err := clone(source)
	if err != nil {
		return err
	}
	if err := unix.MountSetattr(int(t), "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return pathError("make read-only", target, err)
	}
	return t.attach(target)
}

func pathError(op, path string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.ENOSYS):
		return fmt.Errorf("%s %s: %w: this needs Linux 5.12 or later", op, path, err)
	}
	return fmt.Errorf("%s %s: %w", op, path, err)
}
