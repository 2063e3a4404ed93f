package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"tattle/internal/config"
	"tattle/internal/policy"
)

// maxProtected is how many paths a policy may come to. Each takes a mount.
const maxProtected = 10_000

// A layout is a policy's rules on files as mounts. Its paths exist, and lead
// through no symbolic link.
type layout struct {
	Sealed   bool     // all is read-only but Writable
	Writable []string // outermost only, like Hidden
	ReadOnly []string
	Hidden   []string
	// Pinned lists folders and links that must keep their names, under a folder above them all.
	Pinned    map[string][]string
	Replaced  map[string]string // the content that the run sees in a file
	Sandboxes bool
	Dir       string
}

// A planner looks at the file system, with the user's rights, to make a layout.
type planner struct {
	layout
	roots    policy.Roots
	mounts   []mounted
	writable pathSet
	links    []string // on the way to a protected path
	held     *placeholders
}

// plan lays out g's policy. Sensors see resolved paths, so it adds those spellings to the policy.
func (g *Guard) plan() (err error) {
	p := &planner{roots: g.Roots, writable: pathSet{}, held: &g.held}
	p.Sandboxes, p.Dir, p.Replaced = g.policy.Trust.AllowsSandboxes(), g.Roots.Workspace, map[string]string{}
	if p.mounts, err = readMounts(); err != nil {
		return fmt.Errorf("cannot enforce files: %w", err)
	}
	files := &g.policy.Files
	if files.Write, err = p.allowWrites(files.Write); err != nil {
		return fmt.Errorf("cannot enforce files.write: %w", err)
	}
	if files.Deny, err = p.protect(files.Deny, &p.Hidden); err != nil {
		return fmt.Errorf("cannot enforce files.deny: %w", err)
	}
	readOnly := slices.Clip(files.ReadOnly)
	for _, name := range g.Own {
		path, _ := filepath.Abs(name) // the working directory is known by now
		resolved, _, _ := follow(path)
		// A config may come through a pipe, and a store be kept above the workspace.
		if info, err := os.Stat(resolved); err == nil && (info.IsDir() || info.Mode().IsRegular()) && !policy.Within(p.Dir, resolved) && !policy.Within(path, "/dev") {
			readOnly = append(readOnly, pattern(g.Roots, path))
		}
	}
	if files.ReadOnly, err = p.protect(readOnly, &p.ReadOnly); err != nil {
		return fmt.Errorf("cannot enforce files.read_only: %w", err)
	}
	p.shutDoors(builtin().Doors, g.policy.Trust.Sockets)
	p.shutHardware()
	g.hidden = slices.DeleteFunc(outermost(p.Hidden), isHeld)
	if g.policy.Hosts.Allow != nil {
		p.shutDoors(builtin().Resolvers, g.policy.Trust.Sockets)
	}
	if err := p.finish(); err != nil {
		return fmt.Errorf("cannot enforce files: %w", err)
	}
	g.layout = p.layout
	return nil
}

func (p *planner) allowWrites(patterns []config.Path) ([]config.Path, error) {
	globs := policy.CompileGlobs(p.roots, patterns)
	patterns = slices.Clip(patterns)
	for _, g := range globs {
		for _, path := range expand(p.roots, g) {
			resolved, links, err := follow(path)
			if err != nil {
				return nil, err
			}
			// A link that a glob happens to match must not open up what it points to,
			// nor one that an earlier run may have left in the workspace.
			if g.Rest != "" && len(links) > 0 && policy.Within(links[len(links)-1], g.Dir) && !globs.Match(resolved) {
				continue
			}
			if i := slices.IndexFunc(links, p.inProject); i >= 0 && !globs.Match(resolved) && !p.inProject(resolved) {
				return nil, fmt.Errorf("%s is a link out of the workspace: if you mean %s, name that", links[i], resolved)
			}
			if !globs.Match(resolved) {
				patterns = append(patterns, pattern(p.roots, resolved))
			}
			p.Writable = append(p.Writable, resolved)
		}
	}
	p.Writable = slices.DeleteFunc(outermost(p.Writable), func(path string) bool {
		// The run could not make it, as the folder above is read-only.
		if filepath.Ext(strings.TrimPrefix(filepath.Base(path), ".")) == "" {
			return p.held.mkdirAll(path) != nil
		}
		_, err := os.Lstat(path)
		return err != nil
	})
	for _, path := range p.Writable {
		p.writable[path] = true
	}
	p.Sealed = globs != nil && !p.writable["/"]
	return patterns, nil
}

func (p *planner) inProject(path string) bool {
	return p.Dir != "/" && policy.Within(path, p.Dir)
}

// protect adds what the patterns name to a list of the layout.
func (p *planner) protect(patterns []config.Path, list *[]string) ([]config.Path, error) {
	globs := policy.CompileGlobs(p.roots, patterns)
	patterns = slices.Clip(patterns)
	var paths []string
	for _, g := range globs {
		if g.Dir == "" {
			return nil, fmt.Errorf("%s needs a home folder: set HOME", g.Pattern)
		}
		for _, path := range expand(p.roots, g) {
			resolved, links, err := follow(path)
			if err != nil {
				return nil, err
			} else if resolved == "/" {
				return nil, fmt.Errorf("%s is the whole file system: for that, use files.write", g.Pattern)
			}
			paths, p.links = append(paths, resolved), append(p.links, links...)
		}
	}
	if paths = outermost(paths); len(paths) > maxProtected {
		return nil, fmt.Errorf("it matches %d paths, and the most is %d: name their folders", len(paths), maxProtected)
	}
	for _, path := range paths {
		path, err := p.mountPoint(path)
		if err != nil {
			return nil, err
		} else if path == "" {
			continue
		}
		for _, place := range append(aliases(p.mounts, path), path) {
			if *list = append(*list, place); !globs.Match(place) && !isHeld(place) {
				patterns = append(patterns, pattern(p.roots, place))
			}
		}
	}
	return patterns, nil
}

// mountPoint returns what to mount on to protect a path, or "" if it is missing
// or out of reach, and the run could not change that.
func (p *planner) mountPoint(path string) (string, error) {
	nearest := path
	info, err := os.Lstat(nearest)
	for ; err != nil; info, err = os.Lstat(nearest) {
		nearest = filepath.Dir(nearest)
	}
	_, err = os.Lstat(path)
	switch {
	case isHeld(nearest):
		return nearest, p.held.put(nearest) // another run's, which may be about to end
	case err == nil:
		return path, nil
	case errors.Is(err, fs.ErrPermission) && isOurs(info):
		return "", fmt.Errorf("%s cannot be reached, but the run could change the mode of %s: make that searchable, or deny it", path, nearest)
	case !info.IsDir():
		p.links = append(p.links, nearest) // or a folder could take this file's place
		return "", nil
	case !p.changeable(nearest) || slices.ContainsFunc(p.Hidden, func(dir string) bool { return policy.Within(path, dir) }):
		return "", nil
	}
	if err := p.held.put(path); err != nil {
		return "", fmt.Errorf("keep %s from being made: %w", path, err)
	}
	return path, nil
}

func isOurs(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid() }

// changeable reports whether the run could add to a folder, or take from it.
func (p *planner) changeable(dir string) bool {
	if p.Sealed && !p.writable.covers(dir) {
		return false
	}
	err := unix.Access(dir, unix.W_OK)
	if info, statErr := os.Stat(dir); statErr == nil && errors.Is(err, unix.EACCES) {
		return isOurs(info)
	}
	return err == nil
}

func (p *planner) shutDoors(doors []string, trusted []config.Path) {
	open := pathSet{}
	for _, g := range policy.CompileGlobs(p.roots, trusted) {
		for _, path := range expand(p.roots, g) {
			resolved, _, _ := follow(path)
			open[resolved] = true
		}
	}
	for _, door := range doors {
		for _, path := range expand(p.roots, p.roots.Glob(strings.ReplaceAll(door, "$UID", strconv.Itoa(os.Getuid())))) {
			if resolved, err := filepath.EvalSymlinks(path); err == nil && !open.covers(resolved) {
				p.Hidden = append(append(p.Hidden, resolved), aliases(p.mounts, resolved)...)
			}
		}
	}
}

// shutHardware covers what a file's owner or group may use with no capability to
// get beneath the mounts: disks, and for root the kernel's settings.
func (p *planner) shutHardware() {
	_ = filepath.WalkDir("/dev", func(path string, entry fs.DirEntry, err error) error {
		if path == "/dev/shm" {
			return fs.SkipDir
		}
		if err == nil && entry.Type() == fs.ModeDevice && (unix.Access(path, unix.R_OK) == nil || unix.Access(path, unix.W_OK) == nil) {
			p.Hidden = append(p.Hidden, path)
		}
		return nil
	})
	settings := []string{"/sys"}
	if !p.Sandboxes { // a sandbox can mount its own /proc only if no part of ours is covered
		settings = append(settings, "/proc/sys", "/proc/sysrq-trigger")
	}
	for _, path := range settings {
		if _, err := os.Stat(path); err == nil && os.Getuid() == 0 {
			p.ReadOnly = append(p.ReadOnly, path)
		}
	}
}

// finish drops what is covered twice, and pins the way to the rest.
func (p *planner) finish() error {
	// A placeholder goes on looking missing, and need only stay where it is.
	for _, list := range []*[]string{&p.Hidden, &p.ReadOnly} {
		*list = slices.DeleteFunc(outermost(*list), func(path string) bool {
			if isHeld(path) {
				p.links = append(p.links, path)
			}
			return isHeld(path)
		})
	}
	hidden := pathSet{}
	for _, path := range p.Hidden {
		hidden[path] = true
	}
	if hidden.covers(p.Dir) {
		return fmt.Errorf("the working directory %s is denied", p.Dir)
	}
	p.ReadOnly = slices.DeleteFunc(p.ReadOnly, hidden.covers)
	p.pinAll()
	p.adoptSSHConfig(hidden)
	return nil
}

func (p *planner) pinAll() {
	starts := slices.Clone(p.links)
	for _, path := range slices.Concat(p.Hidden, p.ReadOnly) {
		starts = append(starts, filepath.Dir(path))
	}
	pins, seen := []string{}, pathSet{"/": true, "/proc": true, "/dev": true}
	for _, path := range starts {
		for ; !seen[path]; path = filepath.Dir(path) {
			if seen[path] = true; p.changeable(filepath.Dir(path)) {
				pins = append(pins, path)
			}
		}
	}
	slices.Sort(pins)
	p.Pinned = map[string][]string{}
	var tops []string
	for _, pin := range pins {
		if filepath.Dir(pin) == "/" {
			tops = append(tops, pin)
		} else {
			tops = append(tops, filepath.Dir(pin))
		}
	}
	for _, top := range outermost(tops) {
		p.Pinned[top] = slices.DeleteFunc(slices.Clone(pins), func(pin string) bool { return pin == top || !policy.Within(pin, top) })
	}
}

// adoptSSHConfig shows the run copies of the files that ssh's system-wide config
// includes. Without root, root's files seem to be nobody's, and ssh stops at that.
func (p *planner) adoptSSHConfig(hidden pathSet) {
	included, _ := filepath.Glob("/etc/ssh/ssh_config.d/*.conf")
	more, _ := filepath.Glob("/etc/crypto-policies/back-ends/openssh.config")
	for _, path := range append(included, more...) {
		resolved, _ := filepath.EvalSymlinks(path)
		if text, err := os.ReadFile(resolved); err == nil && os.Getuid() != 0 && !hidden.covers(resolved) {
			p.Replaced[resolved] = string(text)
		}
	}
}
