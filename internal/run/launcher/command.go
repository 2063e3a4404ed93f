//go:build linux

package launcher

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"tattle/internal/run/shim"
)

// A CommandError says that the command could not be started.
type CommandError struct {
	Status int // as a shell gives it: 127 if it is missing, else 126
	text   string
}

func (e *CommandError) Error() string { return e.text }

// findProgram returns the file that a command executes. program is as in Options. For a shim,
// that is the program behind it.
func findProgram(program string, argv []string) (string, error) {
	path, err := lookPath(cmp.Or(program, argv[0]))
	if err != nil {
		return "", err
	}
	if s := shim.Of(path); s != "" {
		if path, err = shim.Program(s); err != nil {
			return "", &CommandError{127, err.Error()}
		}
	}
	return path, nil
}

// WithoutShim returns argv for a microVM, whose guest looks the program up by itself and has no
// shims. program is as in Options.
func WithoutShim(program string, argv []string) ([]string, error) {
	if path, _ := lookPath(argv[0]); program == "" && shim.Of(path) == "" {
		return argv, nil // a set-up command may install a missing program
	}
	path, err := findProgram(program, argv)
	return append([]string{path}, argv[1:]...), err
}

// lookPath looks a command up as a shell does.
func lookPath(name string) (string, error) {
	if strings.Contains(name, "/") {
		return name, checkExecutable(name)
	}
	dirs, ok := os.LookupEnv("PATH")
	if !ok {
		dirs = "/usr/local/bin:/usr/bin:/bin"
	}
	var lastErr error = &CommandError{127, fmt.Sprintf("%s: command not found", name)}
	for dir := range strings.SplitSeq(dirs, ":") {
		path := filepath.Join(dir, name)
		if !strings.Contains(path, "/") {
			path = "./" + path
		}
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			continue
		}
		if lastErr = checkExecutable(path); lastErr == nil {
			return path, nil
		}
	}
	return "", lastErr
}

func checkExecutable(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return &CommandError{127, path + ": no such file"}
	case err != nil:
		return &CommandError{126, fmt.Sprintf("%s: %v", path, errors.Unwrap(err))}
	case info.IsDir():
		return &CommandError{126, path + " is a directory, not a command"}
	case !info.Mode().IsRegular() || unix.Access(path, unix.X_OK) != nil:
		return &CommandError{126, path + " is not executable: see its mode with ls -l"}
	}
	return nil
}

// execError explains why the kernel refused a command that lookPath had accepted.
func execError(path string, errno error) *CommandError {
	if errors.Is(errno, unix.ENOENT) {
		return &CommandError{127, path + ": its interpreter is missing: see its #! line, and that line's ending"}
	}
	return &CommandError{126, fmt.Sprintf("%s: %v", path, errno)}
}

// isText reports whether a file starts as text, to tell a script without a #! line from
// a binary for another architecture.
func isText(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, 128)
	n, _ := f.Read(head)
	return !bytes.Contains(head[:n], []byte{0})
}

// inheritedFiles returns the descriptors above 2 that this process inherited, such as a
// shell's <(…), in the form of exec.Cmd.ExtraFiles. It marks them close-on-exec, so that
// no helper process gets them. They stay open until the command has started, so that Exec can
// pass them on after a failed Start.
var inheritedFiles = sync.OnceValue(func() []*os.File {
	var files []*os.File
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd < 3 || err != nil || flags&unix.FD_CLOEXEC != 0 {
			continue
		}
		unix.CloseOnExec(fd)
		for len(files) <= fd-3 {
			files = append(files, nil)
		}
		files[fd-3] = os.NewFile(uintptr(fd), "inherited")
	}
	return files
})
