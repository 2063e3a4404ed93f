//go:build kernel || full

package undo

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/sys/reexec"
)

// An operation is one thing that a process does to the files. Its paths are relative to the
// home directory, in which ../tmp is temporary.
type operation struct {
	kind, path string
	other      string // the second path, or a symbolic link's target
	number     int    // makes a content unique, and picks a mode or a size
}

func (o operation) String() string { return fmt.Sprintln(o.kind, o.path, o.other, o.number) }

var roots = []string{"project", "documents", "../tmp"}

// randomPath returns one of a few dozen paths, so that operations often meet. The names d
// and e are usually directories, and x, y and z files.
func randomPath(r *rand.Rand, dir bool) string {
	pick := func(names ...string) string { return names[r.IntN(len(names))] }
	p := pick(roots[0], roots[0], roots[0], roots[1], roots[1], roots[2])
	if dir != (r.IntN(12) == 0) {
		return path.Join(p, pick("", "", "d", "e"), pick("d", "e"))
	}
	return path.Join(p, pick("", "d", "e"), pick("", "", "d", "e"), pick("x", "y", "z"))
}

// The kinds of operation, each as often as it should occur. Those ending in dir take directories.
var kinds = strings.Fields(`overwrite overwrite append patch truncate create replace mmap hold tmpfile reopen
	unlink unlink rename rename exchange link symlink chmod fchmod
	mkdir mkdir rmdir renamedir renamedir exchangedir symlinkdir chmoddir removedir`)

func randomOperation(r *rand.Rand, kinds []string) operation {
	kind := kinds[r.IntN(len(kinds))]
	dir := strings.HasSuffix(kind, "dir")
	o := operation{kind, randomPath(r, dir), randomPath(r, dir), r.IntN(1_000_000)}
	if strings.HasPrefix(kind, "symlink") && r.IntN(2) == 0 {
		o.other = path.Base(o.other)
	}
	return o
}

// randomTree returns the operations that build a tree in empty roots.
func randomTree(r *rand.Rand) []operation {
	var ops []operation
	for _, stage := range []struct {
		kinds string
		count int
	}{{"mkdir", 25}, {"overwrite", 45}, {"link link link symlink symlinkdir chmod fchmod", 20}} {
		for range stage.count {
			ops = append(ops, randomOperation(r, strings.Fields(stage.kinds)))
		}
	}
	return ops
}

// The operator helper performs the operations on its standard input, and prints those that
// succeed. Most fail at times, because of what others have done.
var operator = reexec.Register("operator", func([]string) error {
	p := performer{home: os.Getenv("HOME"), dirs: map[string]int{}, later: map[int]func(){}}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); p.step++ {
		var o operation
		if _, err := fmt.Sscan(lines.Text(), &o.kind, &o.path, &o.other, &o.number); err != nil {
			return err
		}
		if p.perform(o) == nil {
			fmt.Print(o)
		}
		if finish := p.later[p.step]; finish != nil {
			delete(p.later, p.step)
			finish()
		}
	}
	for _, finish := range p.later {
		finish()
	}
	return nil
})

type performer struct {
	home  string
	step  int
	dirs  map[string]int // descriptors, which follow a directory when it is moved
	later map[int]func() // writes to finish after that step
}

// at returns a path as the arguments of a system call: absolute, or from a directory that
// the process may have opened long ago.
func (p *performer) at(name string, fromDir bool) (dirfd int, text string) {
	dir := path.Join(p.home, path.Dir(name))
	if _, ok := p.dirs[dir]; fromDir && !ok {
		if fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY, 0); err == nil {
			p.dirs[dir] = fd
		}
	}
	if fd, ok := p.dirs[dir]; fromDir && ok {
		return fd, path.Base(name)
	}
	return unix.AT_FDCWD, path.Join(p.home, name)
}

func (p *performer) perform(o operation) error {
	dirfd, name := p.at(o.path, o.number%3 == 0)
	otherfd, other := p.at(o.other, false)
	content := fmt.Appendf(nil, "%s %d\n", o.kind, o.number)
	// Every mode lets the owner read, since tattle has no more rights than the user.
	mode := func(modes ...uint32) uint32 { return modes[o.number%len(modes)] }
	open := func(name string, flags int, use func(fd int) error) error {
		fd, err := unix.Openat(dirfd, name, flags, 0o644)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return use(fd)
	}
	write := func(fd int) error {
		_, err := unix.Write(fd, content)
		return err
	}
	procPath := func(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }
	const delay = 3 // operations
	switch o.kind {
	case "overwrite":
		return open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC, write)
	case "append":
		return open(name, unix.O_WRONLY|unix.O_APPEND, write)
	case "patch":
		return open(name, unix.O_RDWR, write)
	case "create":
		return open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, write)
	case "truncate":
		return unix.Truncate(path.Join(p.home, o.path), int64(o.number%24))
	case "replace": // as editors save
		temporary := fmt.Sprint(name, ".", o.number)
		return open(temporary, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, func(fd int) error {
			_ = write(fd) // an empty file does as well
			return unix.Renameat(dirfd, temporary, dirfd, name)
		})
	case "mmap": // the write comes after the descriptor is closed
		return open(name, unix.O_RDWR, func(fd int) error {
			memory, err := unix.Mmap(fd, 0, len(content), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
			if err == nil {
				p.later[p.step+delay] = func() { storeAndUnmap(memory, content) }
			}
			return err
		})
	case "hold":
		fd, err := unix.Openat(dirfd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_APPEND, 0o644)
		if err == nil {
			p.later[p.step+delay] = func() { _, _ = write(fd), unix.Close(fd) }
		}
		return err
	case "tmpfile":
		return open(path.Dir(name), unix.O_WRONLY|unix.O_TMPFILE, func(fd int) error {
			_ = write(fd)
			return unix.Linkat(unix.AT_FDCWD, procPath(fd), dirfd, name, unix.AT_SYMLINK_FOLLOW)
		})
	case "reopen":
		return open(name, unix.O_RDONLY, func(fd int) error { return open(procPath(fd), unix.O_WRONLY|unix.O_TRUNC, write) })
	case "unlink":
		return unix.Unlinkat(dirfd, name, 0)
	case "rmdir":
		return unix.Unlinkat(dirfd, name, unix.AT_REMOVEDIR)
	case "removedir":
		return os.RemoveAll(path.Join(p.home, o.path))
	case "mkdir":
		return unix.Mkdirat(dirfd, name, mode(0o755, 0o700))
	case "rename", "renamedir":
		return unix.Renameat(dirfd, name, otherfd, other)
	case "exchange", "exchangedir":
		return unix.Renameat2(dirfd, name, otherfd, other, unix.RENAME_EXCHANGE)
	case "link":
		return unix.Linkat(dirfd, name, otherfd, other, 0)
	case "symlink", "symlinkdir":
		// No target has "..", so no chain of links leads out of the roots, wherever it is moved.
		if !strings.Contains(o.other, "/") {
			other = o.other
		}
		return unix.Symlinkat(other, dirfd, name)
	case "chmod", "chmoddir":
		return unix.Fchmodat(dirfd, name, mode(0o500, 0o700, 0o750, 0o755, 0o775), 0)
	case "fchmod":
		return open(name, unix.O_WRONLY, func(fd int) error { return unix.Fchmod(fd, mode(0o400, 0o600, 0o640, 0o664)) })
	}
	panic("unknown operation " + o.kind)
}

// storeAndUnmap writes through a mapping. If the file has been truncated, it does nothing.
func storeAndUnmap(memory, content []byte) {
	debug.SetPanicOnFault(true)
	defer func() { _, _ = recover(), unix.Munmap(memory) }()
	copy(memory, content)
}
