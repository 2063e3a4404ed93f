package microvm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"tattle/internal/changes/contents"
	"tattle/internal/config"
	"tattle/internal/policy"
	"tattle/internal/run/microvm/channel"
	"tattle/internal/sys/debuglog"
	"tattle/internal/sys/glob"
	"tattle/internal/sys/inherited"
	"tattle/internal/sys/realpath"
)

// maxShares is the number of virtio slots left after the serial port, the NIC and the disk.
const maxShares = 21

// unprivilegedID is the uid and gid of the agent, and of QEMU, when tattle is root. Debian
// reserves it. It is not nobody's id, because files with an unmapped owner appear under that.
const unprivilegedID = 65533

// systemDirs are shared with every guest, unless vm.root is set.
var systemDirs = []string{"/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"}

// inheritedVariables hold no secrets, and are always passed to the guest, as is LC_*.
var inheritedVariables = []string{"PATH", "SHELL", "TERM", "COLORTERM", "NO_COLOR", "LANG", "LANGUAGE", "TZ"}

// A layout is a Plan, with what only the host needs to know.
type layout struct {
	channel.Plan
	sources map[string]source // by the share's path
	disk    string
	store   string
}

// A source is the directory behind a share.
type source struct {
	dir       string
	userOwned bool // it belongs to the user, and is not a system directory
}

// newLayout decides what the guest sees. o's config must have been through withDefaults.
func newLayout(argv []string, o *Options, roots policy.Roots, store string) (*layout, error) {
	v := o.Config.VM
	l := &layout{sources: map[string]source{}, store: realpath.Resolve(store)}
	l.Hostname, l.Dir, l.Links = "tattle", roots.Workspace, map[string]string{}
	l.Network, l.Syscalls, l.Setup = v.Network != noNetwork, v.Syscalls == "all", v.Setup
	l.User = channel.User{UID: os.Geteuid(), GID: os.Getegid(), Name: "agent", Home: roots.Home}
	if l.User.UID == 0 {
		l.User.UID, l.User.GID = unprivilegedID, unprivilegedID
	} else if account, err := user.Current(); err == nil {
		l.User.Name = account.Username
	}
	l.Debug = debuglog.Enabled()
	l.Env = environment(v, l.User, o.Notice)
	stored, err := json.Marshal(o.Config)
	if err != nil {
		return nil, fmt.Errorf("encode config: %w", err)
	}
	l.Launcher = channel.LauncherOptions{
		Argv: argv, Config: stored, Sensor: o.Sensor, Tap: o.Tap, Content: o.Content,
		Enforce: o.Enforce, Quiet: o.Quiet, Wait: o.Wait, Description: o.Describe(),
		Ignored: uint64(inherited.AtStart.Ignored), Blocked: uint64(inherited.AtStart.Blocked), Closed: inherited.AtStart.Closed,
	}
	if err := cmp.Or(l.addRoot(v.Root), l.addMounts(v.Mounts)); err != nil {
		return nil, err
	}
	if v.Root == "" {
		l.addProgram(argv[0], true)
	}
	l.hide(l.store)
	if _, err := os.Stat(contents.DefaultDir()); err == nil {
		l.hide(realpath.Resolve(contents.DefaultDir()))
	}
	slices.SortFunc(l.Shares, func(a, b channel.Share) int { return strings.Compare(a.Path, b.Path) })
	if len(l.Shares) > maxShares {
		return nil, fmt.Errorf("a guest takes %d directories, the system's among them, and this one has %d: mount their parents", maxShares, len(l.Shares))
	}
	return l, nil
}

// hide covers dir in the guest, if it would be seen there.
func (l *layout) hide(dir string) {
	covered := slices.ContainsFunc(l.Hidden, func(hidden string) bool { return glob.Within(dir, hidden) })
	if !covered && slices.ContainsFunc(l.Shares, func(s channel.Share) bool { return s.Path != "/" && glob.Within(dir, s.Path) }) {
		l.Hidden = append(l.Hidden, dir)
	}
}

// environment returns the agent's environment in the guest.
func environment(v config.VM, u channel.User, notice func(string)) []string {
	values := map[string]string{"HOME": u.Home, "USER": u.Name, "LOGNAME": u.Name}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); slices.Contains(inheritedVariables, name) || strings.HasPrefix(name, "LC_") {
			values[name] = value
		}
	}
	if v.Root != "" {
		values["PATH"], values["SHELL"] = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "/bin/sh"
	}
	for _, variable := range v.Env {
		name, value, given := strings.Cut(string(variable), "=")
		if !given {
			value, given = os.LookupEnv(name)
		}
		if given {
			values[name] = value
		} else {
			notice(name + " is not set here, so the guest does not get it")
		}
	}
	var env []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, name+"="+values[name])
	}
	return env
}

// addShare adds a share, in place of any at the same path.
func (l *layout) addShare(s channel.Share, from source) {
	l.Shares = append(slices.DeleteFunc(l.Shares, func(other channel.Share) bool { return other.Path == s.Path }), s)
	l.sources[s.Path] = from
}

// isShared reports whether a host path is within a share.
func (l *layout) isShared(path string) bool {
	return slices.ContainsFunc(l.Shares, func(s channel.Share) bool { return glob.Within(path, s.Path) })
}

// expand makes a path from the config absolute.
func (l *layout) expand(path string) string {
	for _, prefix := range []string{"~", "$HOME"} {
		if path == prefix || strings.HasPrefix(path, prefix+"/") {
			return filepath.Join(l.User.Home, path[len(prefix):])
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(l.Dir, path)
}

func (l *layout) addRoot(root string) error {
	if root == "" {
		return l.addSystem()
	}
	root = realpath.Resolve(l.expand(root))
	switch info, err := os.Stat(root); {
	case err != nil:
		return fmt.Errorf("vm.root: %w", err)
	case info.IsDir():
		l.addShare(channel.Share{Path: "/", Mode: config.Overlay, Discard: true}, source{dir: root})
	default:
		l.disk, l.Disk = root, true
	}
	return nil
}

func (l *layout) addSystem() error {
	for _, dir := range systemDirs {
		switch target, err := os.Readlink(dir); {
		case err == nil:
			l.Links[dir] = target
		case errors.Is(err, os.ErrNotExist):
		case !glob.Within(l.User.Home, dir):
			l.addShare(channel.Share{Path: dir, Mode: config.Overlay, Discard: true}, source{dir: dir})
		case dir != "/opt": // a guest can do without that one
			return fmt.Errorf("your home is in %s, which a guest would see: name another root in vm.root", dir)
		}
	}
	return nil
}

// addMounts adds a share for each mount. mounts[0] is the kind's mount of the working
// directory, and the rest are the user's.
func (l *layout) addMounts(mounts []config.Mount) error {
	explicit := map[string]bool{}
	for i, m := range mounts {
		path := l.expand(m.Path)
		dir := realpath.Resolve(path)
		if info, err := os.Stat(dir); err != nil || !info.IsDir() || dir == "/" {
			return fmt.Errorf("cannot mount %s: a mount is an existing directory, other than /", path)
		}
		if path != dir {
			l.Links[path] = dir
		}
		explicit[dir] = i > 0
		l.addShare(channel.Share{Path: dir, Mode: cmp.Or(m.Mode, config.ReadOnly)}, source{dir, true})
	}
	for _, s := range l.Shares {
		byUser, mounted := explicit[s.Path]
		switch {
		case mounted && !byUser && glob.Within(l.User.Home, s.Path):
			return fmt.Errorf("from %s the guest would see your whole home: start in a project's directory, or name this one in vm.mounts", s.Path)
		case s.Mode == config.ReadWrite && (glob.Within(l.store, s.Path) || glob.Within(s.Path, l.store)):
			return fmt.Errorf("the guest could alter its own record in %s: mount %s as an overlay, or use another --store", l.store, s.Path)
		}
	}
	return nil
}

// overlays lists the directories whose changes are sent to the host.
func (l *layout) overlays() (paths []string) {
	for _, s := range l.Shares {
		if s.Mode == config.Overlay && !s.Discard {
			paths = append(paths, s.Path)
		}
	}
	return paths
}
