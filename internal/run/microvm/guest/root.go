//go:build linux

package guest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/changes/overlay"
	"tattle/internal/config"
	"tattle/internal/run/microvm/channel"
	"tattle/internal/sandbox/network"
)

// Both directories are in the initramfs, which is out of reach once the new root is entered.
const (
	newRoot   = "/new"
	layersDir = "/layers"
)

// restrictedFlags keep a host's setuid programs and device nodes from making the agent root.
const restrictedFlags = unix.MS_NOSUID | unix.MS_NODEV

type mount struct{ fsType, path, options string }

var (
	kernelMounts = []mount{{"proc", "proc", ""}, {"sysfs", "sys", ""}, {"devtmpfs", "dev", ""}}
	otherMounts  = []mount{
		{"cgroup2", "sys/fs/cgroup", ""}, {"devpts", "dev/pts", "ptmxmode=666,mode=620"},
		{"tmpfs", "dev/shm", ""}, {"tmpfs", "run", "mode=755"},
	}
	deviceLinks = map[string]string{
		"/dev/fd": "/proc/self/fd", "/dev/stdin": "fd/0", "/dev/stdout": "fd/1", "/dev/stderr": "fd/2",
	}
)

func mountAll(root string, mounts []mount) error {
	for _, m := range mounts {
		if err := mountAt(m.fsType, filepath.Join(root, m.path), m.fsType, unix.MS_NOSUID, m.options); err != nil {
			return err
		}
	}
	return nil
}

func mountAt(source, path, fsType string, flags uintptr, options string) error {
	if err := cmp.Or(os.MkdirAll(path, 0o755), unix.Mount(source, path, fsType, flags, options)); err != nil {
		return fmt.Errorf("mount %s on %s: %w", cmp.Or(fsType, source), strings.TrimPrefix(path, newRoot), err)
	}
	return nil
}

// setUpRoot builds the root file system that the plan describes, enters it, and sets the clock,
// host name and network. It returns the overlays whose changes go to the host.
func setUpRoot(p *channel.Plan) ([]overlay.Overlay, error) {
	now := unix.NsecToTimeval(p.Now.UnixNano())
	err := cmp.Or(unix.Settimeofday(&now), unix.Sethostname([]byte(p.Hostname)),
		mountAt("tmpfs", layersDir, "tmpfs", restrictedFlags, "size=75%"), mountRoot(p),
		mountAll(newRoot, kernelMounts), mountAll(newRoot, otherMounts), makeStandardDirs(p))
	if err != nil {
		return nil, err
	}
	var overlays []overlay.Overlay
	for i, share := range p.Shares {
		if share.Path == "/" {
			continue
		}
		if err := mkdirAll(share.Path, p.User); err != nil {
			return nil, err
		}
		upper, err := mountShare(i, share)
		if err != nil {
			return nil, err
		}
		if share.Mode == config.Overlay && !share.Discard {
			// Open both now, so that they stay reachable whatever the agent renames.
			o := overlay.Overlay{Path: share.Path}
			if o.Upper, err = os.OpenRoot(upper); err != nil {
				return nil, err
			}
			if o.Merged, err = os.OpenRoot(filepath.Dir(upper) + "/merged"); err != nil {
				return nil, err
			}
			overlays = append(overlays, o)
		}
	}
	for _, dir := range p.Hidden {
		if err := mountAt("tmpfs", newRoot+dir, "tmpfs", restrictedFlags, "mode=0"); err != nil {
			return nil, err
		}
	}
	for _, path := range p.Copied {
		err := cmp.Or(mkdirAll(filepath.Dir(path), p.User), os.WriteFile(newRoot+path, nil, 0o755),
			unix.Mount(channel.CopiedDir+path, newRoot+path, "", unix.MS_BIND, ""))
		if err != nil {
			return nil, fmt.Errorf("place %s: %w", path, err)
		}
	}
	for _, links := range []map[string]string{deviceLinks, p.Links} {
		for path, target := range links {
			// A share may have the link already.
			_ = cmp.Or(mkdirAll(filepath.Dir(path), p.User), os.Symlink(target, newRoot+path))
		}
	}
	// Move the mount over /, because a process that is only chrooted cannot create a user namespace.
	if err := cmp.Or(unix.Chdir(newRoot), unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot(".")); err != nil {
		return nil, fmt.Errorf("enter the root: %w", err)
	}
	return overlays, cmp.Or(writeEtcFiles(p), setUpNetwork(p.Network))
}

func mountRoot(p *channel.Plan) error {
	dir := layersDir + "/root"
	switch {
	case p.Disk:
		if err := mountDisk(dir + "/lower"); err != nil {
			return err
		}
		return mountOverlay(dir, newRoot)
	case len(p.Shares) > 0 && p.Shares[0].Path == "/":
		_, err := mountShare(0, p.Shares[0])
		return err
	}
	return cmp.Or(os.Mkdir(dir, 0o755), mountAt(dir, newRoot, "", unix.MS_BIND, ""))
}

func mountDisk(path string) error {
	const disk = "/dev/vda"
	for fsType, options := range map[string]string{"ext4": "norecovery", "squashfs": ""} {
		if retryUntilExists(func() error { return mountAt(disk, path, fsType, unix.MS_RDONLY, options) }) == nil {
			return nil
		}
	}
	return errors.New("vm.root holds no ext2, ext3, ext4 or squashfs file system: give a raw image with no partition table")
}

// mountShare mounts one share. For an overlay, it returns the upper directory.
func mountShare(index int, s channel.Share) (upper string, err error) {
	const plan9 = "trans=virtio,version=9p2000.L,msize=512000,cache="
	tag, path := channel.MountTag(index), newRoot+s.Path
	switch s.Mode {
	case config.ReadWrite:
		return "", mountAt(tag, path, "9p", restrictedFlags, plan9+"mmap")
	case config.ReadOnly:
		return "", mountAt(tag, path, "9p", restrictedFlags|unix.MS_RDONLY, plan9+"loose")
	}
	dir := filepath.Join(layersDir, tag)
	if err := mountAt(tag, dir+"/lower", "9p", unix.MS_RDONLY, plan9+"loose"); err != nil {
		return "", err
	}
	return dir + "/upper", mountOverlay(dir, path)
}

// mountOverlay mounts a writable overlay of dir/lower at path. It is also mounted at dir/merged,
// where later mounts below path do not cover it.
func mountOverlay(dir, path string) error {
	var top unix.Stat_t
	upper := dir + "/upper"
	err := cmp.Or(unix.Stat(dir+"/lower", &top), os.Mkdir(dir+"/work", 0o700), os.Mkdir(upper, 0o700),
		unix.Chown(upper, int(top.Uid), int(top.Gid)), unix.Chmod(upper, top.Mode&0o7777))
	if err != nil {
		return fmt.Errorf("make an overlay: %w", err)
	}
	options := fmt.Sprintf("lowerdir=%[1]s/lower,upperdir=%[1]s/upper,workdir=%[1]s/work,redirect_dir=on,metacopy=off,index=off", dir)
	return cmp.Or(mountAt("overlay", dir+"/merged", "overlay", restrictedFlags, options), mountAt(dir+"/merged", path, "", unix.MS_BIND, ""))
}

func makeStandardDirs(p *channel.Plan) error {
	for _, dir := range []string{"/home", "/media", "/mnt", "/srv"} {
		_ = os.Mkdir(newRoot+dir, 0o755) // sandboxes mount on these; a root may have its own
	}
	for _, dir := range []string{newRoot + "/tmp", newRoot + "/var/tmp"} {
		if err := cmp.Or(os.MkdirAll(dir, 0o755), unix.Chmod(dir, 0o1777)); err != nil {
			return err
		}
	}
	home := newRoot + p.User.Home
	return cmp.Or(mkdirAll(p.User.Home, p.User), os.Chown(home, p.User.UID, p.User.GID), mkdirAll(p.Dir, p.User))
}

// mkdirAll creates a directory and its parents in the new root. The agent owns those in its home.
func mkdirAll(dir string, u channel.User) error {
	if _, err := os.Lstat(newRoot + dir); err == nil || dir == "/" {
		return nil
	}
	if err := cmp.Or(mkdirAll(filepath.Dir(dir), u), os.Mkdir(newRoot+dir, 0o755)); err != nil {
		return err
	}
	if strings.HasPrefix(dir, u.Home+"/") {
		return os.Chown(newRoot+dir, u.UID, u.GID)
	}
	return nil
}

// writeEtcFiles replaces the files in /etc whose host versions would be wrong in the guest.
func writeEtcFiles(p *channel.Plan) error {
	// The first entry for an id or a name is the one that counts.
	users, _ := os.ReadFile("/etc/passwd") // a root may have neither
	groups, _ := os.ReadFile("/etc/group")
	u := p.User
	for path, text := range map[string]string{
		"/etc/hosts":       "127.0.0.1 localhost " + p.Hostname + "\n::1 localhost\n",
		"/etc/resolv.conf": "nameserver " + network.Gateway.String() + "\n",
		"/etc/passwd":      fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n%s", u.Name, u.UID, u.GID, u.Home, users),
		"/etc/group":       fmt.Sprintf("%s%s:x:%d:\n", groups, u.Name, u.GID),
	} {
		os.Remove(path) // it may be a dangling link
		if err := cmp.Or(os.MkdirAll("/etc", 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	return nil
}

func setUpNetwork(hasNIC bool) error {
	if hasNIC {
		return network.Configure("eth0")
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	lo, _ := unix.NewIfreq("lo") // the name fits
	lo.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo)
}
