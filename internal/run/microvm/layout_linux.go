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

	"tattle/internal/config"
	"tattle/internal/policy"
	"tattle/internal/run/microvm/channel"
)

// maxShares is what the machine's virtio slots leave after the port, the card and the disk.
const maxShares = 21

// standIn is the id of the agent, and of QEMU, when tattle is root. Debian reserves
// it, and unlike nobody's it is not what an unmapped owner shows as.
const standIn = 65533

// systemFolders are what a guest sees of this machine, unless it has a root of its own.
var systemFolders = []string{"/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"}

// passedVariables hold no secrets, and reach the guest unasked. So does LC_*.
var passedVariables = []string{"PATH", "SHELL", "TERM", "COLORTERM", "NO_COLOR", "LANG", "LANGUAGE", "TZ"}

// A layout is a Plan, with what only the host needs to know.
type layout struct {
	channel.Plan
	sources map[string]source // by the share's path
	disk    string
	store   string
}

// A source is the folder behind a share.
type source struct {
	dir   string
	users bool // it is the user's own, and not the system's
}

func resolved(path string) string {
	if actual, err := filepath.EvalSymlinks(path); err == nil {
		return actual
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}

// newLayout decides what the guest sees. o's config is complete.
func newLayout(argv []string, o *Options, roots policy.Roots, store string) (*layout, error) {
	v := o.Config.VM
	l := &layout{sources: map[string]source{}, store: resolved(store)}
	l.Hostname, l.Dir, l.Links = "tattle", roots.Workspace, map[string]string{}
	l.Network, l.Syscalls, l.Setup = v.Network != noNetwork, v.Syscalls == "all", v.Setup
	l.User = channel.User{UID: os.Geteuid(), GID: os.Getegid(), Name: "agent", Home: roots.Home}
	if l.User.UID == 0 {
		l.User.UID, l.User.GID = standIn, standIn
	} else if account, err := user.Current(); err == nil {
		l.User.Name = account.Username
	}
	l.Env = environment(v, l.User, o.Notice)
	stored, err := json.Marshal(o.Config)
	if err != nil {
		return nil, fmt.Errorf("encode config: %w", err)
	}
	l.Launch = channel.Launch{
		Argv: argv, Config: stored, Sensor: o.Sensor, Tap: o.Tap, Content: o.Content,
		Enforce: o.Enforce, Quiet: o.Quiet, Wait: o.Wait,
	}
	if err := cmp.Or(l.addRoot(v.Root), l.addMounts(v.Mounts)); err != nil {
		return nil, err
	}
	if v.Root == "" {
		l.addProgram(argv[0], true)
	}
	if slices.ContainsFunc(l.Shares, func(s channel.Share) bool { return s.Path != "/" && policy.Within(l.store, s.Path) }) {
		l.Covered = l.store
	}
	slices.SortFunc(l.Shares, func(a, b channel.Share) int { return strings.Compare(a.Path, b.Path) })
	if len(l.Shares) > maxShares {
		return nil, fmt.Errorf("a guest takes %d folders, the system's among them, and this one has %d: mount their parents", maxShares, len(l.Shares))
	}
	return l, nil
}

func environment(v config.VM, u channel.User, notice func(string)) []string {
	values := map[string]string{"HOME": u.Home, "USER": u.Name, "LOGNAME": u.Name}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); slices.Contains(passedVariables, name) || strings.HasPrefix(name, "LC_") {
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

// share adds a share, in place of any at the same path.
func (l *layout) share(s channel.Share, from source) {
	l.Shares = append(slices.DeleteFunc(l.Shares, func(other channel.Share) bool { return other.Path == s.Path }), s)
	l.sources[s.Path] = from
}

// shows reports whether the guest has a path of the host's already.
func (l *layout) shows(path string) bool {
	return slices.ContainsFunc(l.Shares, func(s channel.Share) bool { return policy.Within(path, s.Path) })
}

// expand makes a path of the config's absolute.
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
	root = resolved(l.expand(root))
	switch info, err := os.Stat(root); {
	case err != nil:
		return fmt.Errorf("vm.root: %w", err)
	case info.IsDir():
		l.share(channel.Share{Path: "/", Mode: config.Overlay, Scratch: true}, source{dir: root})
	default:
		l.disk, l.Disk = root, true
	}
	return nil
}

func (l *layout) addSystem() error {
	for _, dir := range systemFolders {
		switch target, err := os.Readlink(dir); {
		case err == nil:
			l.Links[dir] = target
		case errors.Is(err, os.ErrNotExist):
		case !policy.Within(l.User.Home, dir):
			l.share(channel.Share{Path: dir, Mode: config.Overlay, Scratch: true}, source{dir: dir})
		case dir != "/opt": // a guest can do without that one
			return fmt.Errorf("your home is in %s, which a guest would see: name another root in vm.root", dir)
		}
	}
	return nil
}

// addMounts takes the kind's one mount, and then the user's.
func (l *layout) addMounts(mounts []config.Mount) error {
	named := map[string]bool{}
	for i, m := range mounts {
		path := l.expand(m.Path)
		dir := resolved(path)
		if info, err := os.Stat(dir); err != nil || !info.IsDir() || dir == "/" {
			return fmt.Errorf("cannot mount %s: a mount is an existing folder, other than /", path)
		}
		if path != dir {
			l.Links[path] = dir
		}
		named[dir] = i > 0
		l.share(channel.Share{Path: dir, Mode: cmp.Or(m.Mode, config.ReadOnly)}, source{dir, true})
	}
	for _, s := range l.Shares {
		chosen, mounted := named[s.Path]
		switch {
		case mounted && !chosen && policy.Within(l.User.Home, s.Path):
			return fmt.Errorf("from %s the guest would see your whole home: start in a project's folder, or name this one in vm.mounts", s.Path)
		case s.Mode == config.ReadWrite && (policy.Within(l.store, s.Path) || policy.Within(s.Path, l.store)):
			return fmt.Errorf("the guest could alter its own record in %s: mount %s as an overlay, or use another --store", l.store, s.Path)
		}
	}
	return nil
}

// overlays lists the folders whose changes are kept.
func (l *layout) overlays() (paths []string) {
	for _, s := range l.Shares {
		if s.Mode == config.Overlay && !s.Scratch {
			paths = append(paths, s.Path)
		}
	}
	return paths
}
