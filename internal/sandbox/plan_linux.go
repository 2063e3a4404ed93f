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

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"tattle/internal/catalog"
	"tattle/internal/config"
	"tattle/internal/policy"
	"tattle/internal/sys/glob"
)

// maxProtected bounds how many paths one list of a policy may match. Each needs a mount.
const maxProtected = 10_000

// A layout is the mounts that enforce a policy's rules on files. Its paths exist, and
// contain no symbolic link before their last element.
type layout struct {
	ReadOnlyRoot bool     // everything but Writable is read-only
	Writable     []string // none is below another, and the same goes for Hidden
	ReadOnly     []string
	Hidden       []string
	// Pinned lists the directories and links that must not be renamed or removed, because they
	// lead to a protected path. Each key is a directory above all the paths in its list.
	Pinned    map[string][]string
	Replaced  map[string]string // the content that the run sees in a file
	Sandboxes bool              // the run may create mount namespaces
	Dir       string            // the working directory

	notices []string // for the user, and not sent to the process that mounts
}

// Notices returns what the user should know about how the policy's paths were taken.
func (s *Sandbox) Notices() []string { return s.layout.notices }

// A planner looks at the file system, with the user's rights, to make a layout.
type planner struct {
	layout
	roots        policy.Roots
	mounts       []*mountinfo.Info
	writable     pathSet
	links        []string // links and placeholders to pin
	placeholders *placeholders
}

// plan computes the layout. Sensors report resolved paths, so it also adds those to the policy.
func (s *Sandbox) plan() (err error) {
	p := &planner{roots: s.Roots, writable: pathSet{}, placeholders: &s.placeholders}
	p.Sandboxes, p.Dir, p.Replaced = s.policy.Trust.AllowsSandboxes(), s.Roots.Workspace, map[string]string{}
	if p.mounts, err = mountinfo.GetMounts(nil); err != nil {
		return fmt.Errorf("cannot enforce files: %w", err)
	}
	files := &s.policy.Files
	if files.Write, err = p.allowWrites(files.Write); err != nil {
		return fmt.Errorf("cannot enforce files.write: %w", err)
	}
	deny := slices.Clip(files.Deny)
	if _, err := os.Stat(s.KeptContents); err == nil && filepath.IsAbs(s.KeptContents) {
		deny = append(deny, literalPattern(s.Roots, s.KeptContents))
	}
	if files.Deny, err = p.protect(deny, &p.Hidden, withEntries); err != nil {
		return fmt.Errorf("cannot enforce files.deny: %w", err)
	}
	readOnly := slices.Clip(files.ReadOnly)
	for _, name := range s.TattleFiles {
		path, _ := filepath.Abs(name) // the working directory is known by now
		resolved, _, _ := resolve(path)
		// Skip a config that comes through a pipe, and a store that contains the workspace.
		if info, err := os.Stat(resolved); err == nil && (info.IsDir() || info.Mode().IsRegular()) && !glob.Within(p.Dir, resolved) && !glob.Within(path, "/dev") {
			readOnly = append(readOnly, literalPattern(s.Roots, path))
		}
	}
	if files.ReadOnly, err = p.protect(readOnly, &p.ReadOnly, changeableFiles); err != nil {
		return fmt.Errorf("cannot enforce files.read_only: %w", err)
	}
	p.hideSockets(catalog.CommandSockets(strconv.Itoa(os.Getuid())), s.policy.Trust.Sockets)
	p.protectDevices()
	s.hidden = slices.DeleteFunc(outermost(p.Hidden), isPlaceholder)
	if s.policy.Hosts.Allow != nil {
		p.hideSockets(catalog.ResolverSockets(), s.policy.Trust.Sockets)
	}
	if err := p.finish(); err != nil {
		return fmt.Errorf("cannot enforce files: %w", err)
	}
	s.layout = p.layout
	return nil
}

// allowWrites plans files.write. It returns the patterns, with the resolved paths added.
func (p *planner) allowWrites(patterns []config.Path) ([]config.Path, error) {
	globs := policy.CompileGlobs(p.roots, patterns)
	patterns = slices.Clip(patterns)
	directories := pathSet{} // the paths that were written with a final slash
	for _, g := range globs {
		for _, path := range expand(p.roots, g) {
			resolved, links, err := resolve(path)
			if err != nil {
				return nil, err
			}
			// A link must not make its target writable if a glob matched it by chance, or if
			// it is in the workspace, where an earlier run may have planted it.
			if g.Rest != "" && len(links) > 0 && glob.Within(links[len(links)-1], g.Dir) && !globs.Match(resolved) {
				continue
			}
			if i := slices.IndexFunc(links, p.inWorkspace); i >= 0 && !globs.Match(resolved) && !p.inWorkspace(resolved) {
				return nil, fmt.Errorf("%s is a link out of the workspace: if you mean %s, name that", links[i], resolved)
			}
			if !globs.Match(resolved) {
				patterns = append(patterns, literalPattern(p.roots, resolved))
			}
			p.Writable = append(p.Writable, resolved)
			directories[resolved] = directories[resolved] || strings.HasSuffix(g.Pattern, "/")
		}
	}
	p.Writable = slices.DeleteFunc(outermost(p.Writable), func(path string) bool { return !p.ensureExists(path, directories[path]) })
	for _, path := range p.Writable {
		p.writable[path] = true
	}
	p.ReadOnlyRoot = globs != nil && !p.writable["/"]
	return patterns, nil
}

// ensureExists reports whether a writable path exists, after creating it if it is a missing
// directory. The run could not create it, as its parent is read-only. Unless isDir is set,
// the name is all there is to go by, so the user is told of the guess.
func (p *planner) ensureExists(path string, isDir bool) bool {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err == nil
	}
	notice := func(format string, args ...any) {
		p.notices = append(p.notices, "files.write: "+p.roots.Shorten(path)+" does not exist, "+fmt.Sprintf(format, args...))
	}
	if !isDir && filepath.Ext(strings.TrimPrefix(filepath.Base(path), ".")) != "" {
		notice("and the run cannot create it: create the file first, or end a directory's name with /")
		return false
	}
	if err := p.placeholders.mkdirAll(path); err != nil {
		notice("and cannot be created: %v", err)
		return false
	}
	if !isDir {
		notice("so it is made as a directory: if it is a file, create it first; if not, end its name with /")
	}
	return true
}

func (p *planner) inWorkspace(path string) bool {
	return p.Dir != "/" && glob.Within(path, p.Dir)
}

// protect adds the paths that the patterns name to a list of the layout. It returns the
// patterns, with the resolved paths, their hard links and their bind mounts added. exposed
// selects the files that a hard link would leave open.
func (p *planner) protect(patterns []config.Path, list *[]string, exposed func([]string) []string) ([]config.Path, error) {
	globs := policy.CompileGlobs(p.roots, patterns)
	patterns = slices.Clip(patterns)
	var paths []string
	for _, g := range globs {
		if g.Dir == "" {
			return nil, fmt.Errorf("%s needs a home directory: set HOME", g.Pattern)
		}
		for _, path := range expand(p.roots, g) {
			resolved, links, err := resolve(path)
			if err != nil {
				return nil, err
			} else if resolved == "/" {
				return nil, fmt.Errorf("%s is the whole file system: for that, use files.write", g.Pattern)
			}
			paths, p.links = append(paths, resolved), append(p.links, links...)
		}
	}
	if paths = outermost(paths); len(paths) > maxProtected {
		return nil, fmt.Errorf("it matches %d paths, and the most is %d: name their directories", len(paths), maxProtected)
	}
	for _, path := range slices.Concat(paths, p.hardLinks(exposed(paths))) {
		path, err := p.mountPoint(path)
		if err != nil {
			return nil, err
		} else if path == "" {
			continue
		}
		for _, place := range append(bindAliases(p.mounts, path), path) {
			if *list = append(*list, place); !globs.Match(place) && !isPlaceholder(place) {
				patterns = append(patterns, literalPattern(p.roots, place))
			}
		}
	}
	return patterns, nil
}

// mountPoint returns the path to mount on in order to protect path, and creates a
// placeholder if one is needed. It returns "" if path is missing or unreachable, and the
// run could not change that.
func (p *planner) mountPoint(path string) (string, error) {
	nearest := path
	info, err := os.Lstat(nearest)
	for ; err != nil; info, err = os.Lstat(nearest) {
		nearest = filepath.Dir(nearest)
	}
	_, err = os.Lstat(path)
	switch {
	case isPlaceholder(nearest):
		return nearest, p.placeholders.put(nearest) // take a share, as the run that made it may be about to end
	case err == nil:
		return path, nil
	case errors.Is(err, fs.ErrPermission) && ownedByUser(info):
		return "", fmt.Errorf("%s cannot be reached, but the run could change the mode of %s: make that searchable, or deny it", path, nearest)
	case !info.IsDir():
		p.links = append(p.links, nearest) // pin this file, or a directory could replace it
		return "", nil
	case !p.changeable(nearest) || slices.ContainsFunc(p.Hidden, func(dir string) bool { return glob.Within(path, dir) }):
		return "", nil
	}
	if err := p.placeholders.put(path); err != nil {
		return "", fmt.Errorf("keep %s from being made: %w", path, err)
	}
	return path, nil
}

func ownedByUser(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid() }

// changeable reports whether the run could create or remove entries in a directory.
func (p *planner) changeable(dir string) bool {
	if p.ReadOnlyRoot && !p.writable.covers(dir) {
		return false
	}
	err := unix.Access(dir, unix.W_OK)
	if info, statErr := os.Stat(dir); statErr == nil && errors.Is(err, unix.EACCES) {
		return ownedByUser(info)
	}
	return err == nil
}

// hideSockets hides the sockets that the patterns name, except for the trusted ones.
func (p *planner) hideSockets(patterns []string, trusted []config.Path) {
	open := pathSet{}
	for _, g := range policy.CompileGlobs(p.roots, trusted) {
		for _, path := range expand(p.roots, g) {
			resolved, _, _ := resolve(path)
			open[resolved] = true
		}
	}
	for _, socket := range patterns {
		for _, path := range expand(p.roots, p.roots.Glob(socket)) {
			if resolved, err := filepath.EvalSymlinks(path); err == nil && !open.covers(resolved) {
				p.Hidden = append(append(p.Hidden, resolved), bindAliases(p.mounts, resolved)...)
			}
		}
	}
}

// protectDevices protects the files through which the mounts could be bypassed with file
// permissions alone: it hides block devices, and for root makes the kernel's settings read-only.
func (p *planner) protectDevices() {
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
	if !p.Sandboxes { // a nested sandbox can mount its own /proc only if nothing is mounted over a part of ours
		settings = append(settings, "/proc/sys", "/proc/sysrq-trigger")
	}
	for _, path := range settings {
		if _, err := os.Stat(path); err == nil && os.Getuid() == 0 {
			p.ReadOnly = append(p.ReadOnly, path)
		}
	}
}

// finish drops the paths that are below other protected paths, and pins the ancestors of the rest.
func (p *planner) finish() error {
	// A placeholder must go on looking like a missing file, so it is pinned and not hidden.
	for _, list := range []*[]string{&p.Hidden, &p.ReadOnly} {
		*list = slices.DeleteFunc(outermost(*list), func(path string) bool {
			if isPlaceholder(path) {
				p.links = append(p.links, path)
			}
			return isPlaceholder(path)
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
	p.copySSHConfig(hidden)
	return nil
}

// pinAll pins each link, and each ancestor of a protected path, that the run could rename.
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
		p.Pinned[top] = slices.DeleteFunc(slices.Clone(pins), func(pin string) bool { return pin == top || !glob.Within(pin, top) })
	}
}

// copySSHConfig replaces the files that ssh's system-wide config includes by copies that
// the user owns. In an unprivileged user namespace root's files appear to belong to
// nobody, and ssh refuses to run with such a file.
func (p *planner) copySSHConfig(hidden pathSet) {
	included, _ := filepath.Glob("/etc/ssh/ssh_config.d/*.conf")
	more, _ := filepath.Glob("/etc/crypto-policies/back-ends/openssh.config")
	for _, path := range append(included, more...) {
		resolved, _ := filepath.EvalSymlinks(path)
		if text, err := os.ReadFile(resolved); err == nil && os.Getuid() != 0 && !hidden.covers(resolved) {
			p.Replaced[resolved] = string(text)
		}
	}
}
